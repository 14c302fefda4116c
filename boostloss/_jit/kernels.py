"""Run a formula over all rows in one pass: as a compiled loop if possible, or else in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boostloss._jit.binning import sample_block_rows
from boostloss._jit.compiler import CompiledLoop, can_compile, compile_graph
from boostloss._jit.lowering import CPU_LOWERINGS, LANES, lower_formula
from boostloss._jit.threads import BLOCK_SIZE, SINGLE_THREAD, ThreadPool
from boostloss._typing import Array, Floats
from boostloss._validation import check_finite

type Formula = Callable[..., Sequence[Array]]
"""``formula(*columns, *scalars, xp)`` returns a tuple of results, each with one value per row."""


class FusedKernel:
    """A formula that is evaluated in float64, a block of rows at a time, and stored as ``dtype``.

    The blocks are the same for any number of threads, and so is the result.
    """

    def __init__(self, formula: Formula, *, outputs: int, dtype: type[np.floating[Any]]) -> None:
        self.formula = formula
        self.outputs = outputs
        self.dtype = np.dtype(dtype)
        self._loops: dict[tuple[Any, ...], CompiledLoop | None] = {}

    def __call__(
        self, columns: Sequence[Floats], *scalars: float, thread_pool: ThreadPool = SINGLE_THREAD
    ) -> tuple[Floats, bool]:
        """Return the outputs as the rows of one array, and whether every value was finite.

        The columns must be flat.
        """
        columns = [*map(np.ascontiguousarray, columns)]
        row_count = len(columns[0])
        for column in columns:
            if column.size != row_count:
                raise ValueError(
                    "Expected labels, predictions and weights of equal length, but got "
                    f"{row_count} and {column.size} values."
                )
        dtypes = tuple([column.dtype for column in columns])
        if dtypes not in self._loops:
            self._loops[dtypes] = self._compile_loop(dtypes, len(scalars))
        loop = self._loops[dtypes]

        out = np.empty((self.outputs, row_count), self.dtype)
        if loop and LANES <= row_count < BLOCK_SIZE:
            # CatBoost's threads make many such short calls, and would only queue for the GIL.
            return out, loop.call_holding_gil(
                0, row_count, row_count, sample_block_rows(row_count), out, *columns, *scalars
            )

        def run_span(start: int, stop: int) -> bool:
            if loop:
                return _run_compiled_loop(loop, start, stop, out, columns, scalars)
            return self._run_numpy(start, stop, out, columns, scalars)

        return out, all(thread_pool.map_over_rows(run_span, row_count))

    def _run_numpy(
        self,
        start: int,
        stop: int,
        out: Floats,
        columns: Sequence[Floats],
        scalars: Sequence[float],
    ) -> bool:
        is_finite = True
        for first in range(start, stop, BLOCK_SIZE):
            rows = slice(first, first + BLOCK_SIZE)
            block = [column[rows].astype(np.float64, copy=False) for column in columns]
            with np.errstate(all="ignore"):
                for i, values in enumerate(self.formula(*block, *scalars, np)):
                    out[i, rows] = values
            is_finite &= all(np.isfinite(values).all() for values in (*block, out[:, rows]))
        return is_finite

    def _compile_loop(self, dtypes: tuple[Any, ...], scalar_count: int) -> CompiledLoop | None:
        if not (can_compile() and all(dtype in (np.float32, np.float64) for dtype in dtypes)):
            return None
        try:
            graph = lower_formula(self.formula, len(dtypes) + scalar_count, CPU_LOWERINGS)
        except (TypeError, AttributeError):
            return None  # A user's formula calls something only NumPy has.
        return compile_graph(graph, self.dtype, dtypes, scalar_count)


def _run_compiled_loop(
    loop: CompiledLoop,
    start: int,
    stop: int,
    out: Floats,
    columns: Sequence[Floats],
    scalars: Sequence[float],
) -> bool:
    """Run the full blocks in one call, and the remaining rows in another."""

    def run_blocks(start: int, stop: int, block: int) -> bool:
        return loop.call_releasing_gil(
            start, stop, block, sample_block_rows(block), out, *columns, *scalars
        )

    remainder = (stop - start) % BLOCK_SIZE
    remainder_start = stop - remainder
    is_finite = remainder_start == start or run_blocks(start, remainder_start, BLOCK_SIZE)
    if remainder >= LANES:
        is_finite &= run_blocks(remainder_start, stop, remainder)
    elif remainder:
        rows = slice(remainder_start, stop)
        is_finite &= _run_on_repeated_rows(
            loop, out[:, rows], [column[rows] for column in columns], scalars
        )
    return is_finite


def _run_on_repeated_rows(
    loop: CompiledLoop, out: Floats, columns: Sequence[Floats], scalars: Sequence[float]
) -> bool:
    """Run fewer than ``LANES`` rows by repeating each, which changes no bin mean."""
    repeat_count = LANES // out.shape[1] + 1
    repeated_out = out.repeat(repeat_count, axis=1)
    repeated_columns = [column.repeat(repeat_count) for column in columns]
    row_count = repeated_out.shape[1]
    is_finite = loop.call_holding_gil(
        0, row_count, row_count, np.arange(row_count), repeated_out, *repeated_columns, *scalars
    )
    out[:] = repeated_out[:, ::repeat_count]
    return is_finite


class SumKernel:
    """Sums ``formula(y, p, *extra_columns, xp)`` over rows, in float64 and constant memory."""

    _BATCH_SIZE = 4 * BLOCK_SIZE

    def __init__(self, formula: Formula) -> None:
        self._kernel = FusedKernel(formula, outputs=1, dtype=np.float64)

    def __call__(
        self, y: Floats, p: Floats, *extra_columns: Floats, thread_pool: ThreadPool = SINGLE_THREAD
    ) -> float:
        def compute_block_sums(start: int, stop: int) -> list[float]:
            sums = []
            for first in range(start, stop, self._BATCH_SIZE):
                rows = slice(first, min(first + self._BATCH_SIZE, stop))
                (values,), is_finite = self._kernel(
                    [column[rows] for column in (y, p, *extra_columns)]
                )
                if not is_finite:
                    check_finite(p, "p (the predictions)")
                sums += [
                    values[i : i + BLOCK_SIZE].sum() for i in range(0, len(values), BLOCK_SIZE)
                ]
            return sums

        spans = thread_pool.map_over_rows(compute_block_sums, len(y))
        return float(sum(block_sum for span in spans for block_sum in span))
