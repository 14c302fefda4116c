"""Compare boostloss with the built-in objectives on random data and hyperparameters."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean

from .runner import TIMEOUT_SECONDS, run_case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=1200, help="number of cases")
    parser.add_argument("--start", type=int, default=0, help="index of the first case")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="concurrent cases")
    parser.add_argument("--timeout", type=float, default=TIMEOUT_SECONDS, help="seconds per case")
    parser.add_argument("--verbose", action="store_true", help="print every case")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # The subprocesses inherit it.

    indices = range(options.start, options.start + options.cases)
    run_index = partial(run_case, options.seed, timeout=options.timeout)
    counts, cpu_seconds = Counter(), []
    with ThreadPoolExecutor(options.jobs) as executor:
        for result in executor.map(run_index, indices):
            counts[result.outcome.status] += 1
            if result.cpu_seconds is not None:
                cpu_seconds.append(result.cpu_seconds)
            if options.verbose or result.outcome.status == "failed":
                print(result.format_report(), flush=True)
    print(", ".join(f"{count} {status}" for status, count in counts.most_common()))
    if cpu_seconds:
        print(f"{fmean(cpu_seconds):.2f} CPU seconds per case")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
