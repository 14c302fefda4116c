"""Time the losses and both estimators relative to built-in L2, each fit in a subprocess."""

import argparse
import json
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.reporting import print_table
from benchmarks.timed_fit import ESTIMATORS, LOSSES
from benchmarks.timing import make_lognormal_data, run_python

FRAMEWORKS = ["xgboost", "lightgbm", "catboost"]
METHODS_BY_VARIANT = {
    "positive": ["weighted L2", "L1", "no-op objective", "boost-loss", *LOSSES, *ESTIMATORS],
    "empty cache": ["MAAPE"],
    "weights, eval set": ["MAAPE", *ESTIMATORS],
    "zeros": ESTIMATORS,
    "zeros, eval set": ESTIMATORS,
}
"""The methods timed on each variant of the data, in addition to built-in L2."""
DEFAULT_METHODS = [
    "no-op objective",
    "boost-loss",
    "MAAPE",
    "ScaledSquared",
    "from_function",
    *ESTIMATORS,
]


def write_split(stem: Path, row_count: int, seed: int) -> None:
    """Write the features, the labels, and the non-zero mask of the "zeros" variants."""
    X, y = make_lognormal_data(row_count, seed=seed)
    is_nonzero = X[:, 0] + X[:, 1] + np.random.default_rng(seed).logistic(size=row_count) > 0
    for i, array in enumerate([X, y, is_nonzero]):
        np.save(f"{stem}-{i}", array)


def measure_cases(row_count: int, cases: list[tuple[str, str, str]], repeats: int) -> pd.DataFrame:
    """Return each measurement's minimum. Interleaving exposes all cases to the same load."""
    records = []
    with tempfile.TemporaryDirectory() as directory:
        write_split(Path(directory, "train"), row_count, seed=0)
        write_split(Path(directory, "valid"), row_count // 4, seed=1)
        for _, (framework, variant, method) in product(range(repeats), cases):
            measurements = json.loads(
                run_python("-m", "benchmarks.timed_fit", directory, framework, method, variant)
            )
            records.append(
                {"framework": framework, "data": variant, "method": method, **measurements}
            )
    return pd.DataFrame(records).groupby(["framework", "data", "method"], sort=False).min()


def print_report(row_count: int, measurements: pd.DataFrame) -> None:
    built_in = measurements.xs("built-in", level="method").reindex(
        measurements.index.droplevel("method")
    )
    ratios = measurements / built_in.to_numpy()
    is_built_in = measurements.index.get_level_values("method") == "built-in"
    ratios[is_built_in] = measurements[is_built_in]
    ratios["peak"] = (measurements["peak"] - built_in["peak"].to_numpy()) / row_count
    if row_count < 1_000_000:
        del ratios["peak"]  # The libraries' memory dominates.
    table = ratios.map("{:.2f}".format).groupby(["data", "method"], sort=False).agg(" / ".join)
    table = table.replace(r"^nan.*", "", regex=True)
    table.index = [f"{method} ({variant})" for variant, method in table.index]
    title = "times over the built-in's, which are in seconds; peak is extra bytes per row"
    print_table(f"{row_count:,} rows: {title}", table, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 100_000])
    parser.add_argument("--frameworks", nargs="+", default=FRAMEWORKS, choices=FRAMEWORKS)
    parser.add_argument(
        "--data", nargs="+", default=[*METHODS_BY_VARIANT], choices=METHODS_BY_VARIANT
    )
    parser.add_argument(
        "--methods", nargs="+", default=DEFAULT_METHODS, choices=METHODS_BY_VARIANT["positive"]
    )
    parser.add_argument(
        "--all-methods", dest="methods", action="store_const", const=METHODS_BY_VARIANT["positive"]
    )
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    cases = [
        (framework, variant, method)
        for framework, variant in product(args.frameworks, args.data)
        for method in [
            "built-in",
            *(name for name in METHODS_BY_VARIANT[variant] if name in args.methods),
        ]
    ]
    for row_count in args.rows:
        print_report(row_count, measure_cases(row_count, cases, args.repeats))


if __name__ == "__main__":
    main()
