"""Split a pass over many rows among threads, within the framework's thread limit.

The threads are joined before the pass returns, so none exists when the process forks. The calling
thread runs only Python code meanwhile, so it receives ``KeyboardInterrupt`` as usual.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import Future
from itertools import pairwise
from threading import Thread
from typing import NamedTuple, Self

BLOCK_SIZE = 1 << 14
"""The rows per block. A block and NumPy's temporaries fit in the CPU cache."""
MIN_BLOCKS_PER_THREAD = 8
"""About a millisecond of compiled code, which is ten times the cost of starting a thread."""


class ThreadPool(NamedTuple):
    """A maximum number of threads. The default is the calling thread alone."""

    size: int = 1

    @classmethod
    def from_limits(cls, library: ctypes.CDLL, *thread_counts: int | None) -> Self:
        """Use the minimum of ``thread_counts``, the CPU count and ``library``'s OpenMP limits.

        A count below 1 means no limit. ``cpu_count`` includes the affinity and the cgroup quota.
        """
        from joblib import cpu_count  # Importing boostloss alone does not need joblib.

        limits = [cpu_count(), *thread_counts]
        # The runtime's value includes threadpoolctl's limit. Not every build exports the function.
        if hasattr(library, "omp_get_max_threads"):
            limits.append(library.omp_get_max_threads())
        for variable in "OMP_NUM_THREADS", "OMP_THREAD_LIMIT":
            outermost_limit = os.environ.get(variable, "").partition(",")[0].strip()
            if outermost_limit.isdecimal():
                limits.append(int(outermost_limit))
        return cls(min(limit for limit in limits if limit and limit > 0))

    def map_over_rows[Result](
        self, function: Callable[[int, int], Result], row_count: int
    ) -> list[Result]:
        """Call ``function(start, stop)`` on block-aligned spans that cover the rows."""
        block_count = row_count // BLOCK_SIZE
        thread_count = min(self.size, block_count // MIN_BLOCKS_PER_THREAD)
        if thread_count < 2:
            return [function(0, row_count)]
        edges = [block_count * i // thread_count * BLOCK_SIZE for i in range(thread_count)] + [
            row_count
        ]
        first_span, *other_spans = pairwise(edges)

        def run_span(future: Future[Result], start: int, stop: int) -> None:
            try:
                future.set_result(function(start, stop))
            except BaseException as error:  # future.result() raises it in the calling thread.
                future.set_exception(error)

        # ThreadPoolExecutor would reject tasks from a fit that outlives the main thread.
        futures: list[Future[Result]] = [Future() for _ in other_spans]
        threads = [
            Thread(target=run_span, args=(future, *span))
            for future, span in zip(futures, other_spans, strict=True)
        ]
        for thread in threads:
            thread.start()
        try:
            first_result = function(*first_span)
        finally:
            for thread in threads:
                thread.join()
        return [first_result, *(future.result() for future in futures)]


SINGLE_THREAD = ThreadPool()
