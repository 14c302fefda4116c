"""Deterministic, evenly spaced samples of rows."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostloss._validation.columns import Columns

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_COLUMN_SAMPLE_SIZE = 64
"""The number of rows that represent the columns when a property of a loss is measured."""
_MAX_ROWS_TO_SORT = 8192


@lru_cache(maxsize=64)
def sample_row_indices(row_count: int, max_count: int) -> NDArray[np.intp]:
    """Split the rows into at most ``max_count`` equal strata, and return one index from each.

    The offset within each stratum advances by the golden ratio. A fixed offset could alias with a
    seasonal period, and select only Mondays, say. The result is cached, so do not modify it.
    """
    sample_size = min(row_count, max_count)
    edges = np.arange(sample_size + 1) * row_count // max(sample_size, 1)
    fractions = (np.arange(sample_size) * _GOLDEN_RATIO) % 1
    return np.asarray(edges[:-1] + fractions * np.diff(edges), np.intp)


def take_rows(columns: Columns, rows: NDArray[Any] | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def sample_column_rows(columns: Columns, count: int = _COLUMN_SAMPLE_SIZE) -> Columns:
    """Return a representative sample in float64: evenly spaced rows in lexicographic order."""
    if not columns:
        return {}
    row_count = len(next(iter(columns.values())))
    columns = take_rows(columns, sample_row_indices(row_count, _MAX_ROWS_TO_SORT))
    order = np.lexsort(list(columns.values()))
    indices = order[sample_row_indices(len(order), count)]
    return {name: values[indices].astype(np.float64) for name, values in columns.items()}
