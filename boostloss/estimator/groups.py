"""Find the rows that must share a fold: the user's groups, or duplicated rows.

A model memorizes a training row, so its error on a held-out copy of that row is far too small.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import column_or_1d

from boostloss._backends.dataset import Dataset
from boostloss._validation import copy_to_host

type Hashes = NDArray[np.uint64]

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_COPY_FRACTION = 0.05
_MAX_COPY_COUNT = 50
"""A row that is more frequent than either of these will recur in new data."""
_MIN_RECURRING_FRACTION = 1 / 3
"""Features are discrete if this fraction of the distinct rows shares a feature vector."""
_MIN_GRID_DENSITY = 0.1
"""Integer features form a grid if this fraction of all their combinations occurs."""
_MISSING_VALUE = -np.pi
"""Replaces NaN in a projection, where NaN would hide the row's other values."""


def encode_groups(groups: Any, row_count: int) -> NDArray[np.intp]:
    """Return an integer for each of the user's group ids, numbered by first occurrence."""
    series = nw.from_native(groups, series_only=True, pass_through=True)
    has_null = isinstance(series, nw.Series) and series.is_null().any()
    ids = column_or_1d(np.asarray(copy_to_host(groups), object if has_null else None))
    if len(ids) != row_count:
        raise ValueError(f"groups has {len(ids)} values, but X has {row_count} rows.")
    if has_null or (ids != ids).any() or (ids.dtype == object and any(id is None for id in ids)):
        raise ValueError("groups has missing values. Give every row a group id.")
    codes: dict[Any, int] = {}
    encoded = np.array([codes.setdefault(id, len(codes)) for id in ids.tolist()], np.intp)
    if len(codes) < 2:
        raise ValueError("groups has 1 distinct value, but holding one out requires at least 2.")
    return encoded


def find_duplicates(data: Dataset) -> NDArray[np.intp] | None:
    """Return an id that the copies of a row share, or None if no row is duplicated.

    Discrete data also has coincidentally equal rows, and so will new data. Holding all of those
    out together would remove the evidence for their label, so they keep separate ids.
    """
    feature_hashes = _hash_features(data)
    row_hashes = _update_hashes(feature_hashes, data.y)
    if np.diff(np.sort(row_hashes)).all():
        return None
    _, first_rows, distinct_indices, counts = np.unique(
        row_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    has_other_labels = _count_occurrences(feature_hashes[first_rows]) > 1
    has_common_label = _count_occurrences(data.y[first_rows]) > 1
    distinct_rows = data.take_rows(np.sort(first_rows))
    is_grid = _is_grid(distinct_rows)
    has_discrete_features = is_grid or has_other_labels.mean() > _MIN_RECURRING_FRACTION
    is_coincidence = has_common_label & (has_other_labels | has_discrete_features)
    if _is_lookup_table(distinct_rows, len(np.unique(feature_hashes[first_rows])), is_grid):
        is_coincidence |= ~has_other_labels
    is_coincidence |= counts > min(_MAX_COPY_FRACTION * len(data), _MAX_COPY_COUNT)
    if (is_coincidence | (counts == 1)).all():
        return None
    row_indices = np.arange(len(data))
    return np.where(is_coincidence[distinct_indices], row_indices, first_rows[distinct_indices])


def hash_rows(data: Dataset) -> Hashes:
    """Return a hash of each row's features and label, in the frameworks' float32 precision."""
    return _update_hashes(_hash_features(data), data.y)


def _hash_features(data: Dataset) -> Hashes:
    hashes = np.zeros(len(data), np.uint64)
    for column in _iterate_numeric_columns(data.X):
        hashes = _update_hashes(hashes, column)
    return hashes


def _update_hashes(hashes: Hashes, column: NDArray[Any]) -> Hashes:
    with np.errstate(over="ignore"):
        bits = (np.asarray(column, np.float32) + np.float32(0)).view(np.uint32)  # -0.0 becomes 0.0.
    hashes = (hashes ^ bits) * _HASH_MULTIPLIER
    return np.asarray(hashes ^ (hashes >> np.uint64(32)))


def _iterate_numeric_columns(X: Any) -> Iterator[NDArray[Any]]:
    """Yield columns of numbers that are equal in two rows if the rows of ``X`` are.

    Categories become their codes, and other objects a checksum of their text. A sparse matrix
    gives two random projections.
    """
    if issparse(X):
        X = csr_matrix((np.nan_to_num(X.data, nan=_MISSING_VALUE), X.indices, X.indptr), X.shape)
        yield from (X @ np.random.default_rng(0).random((X.shape[1], 2))).T
    elif is_pandas_dataframe(X):
        for _, column in X.items():
            if column.dtype.name == "category":
                yield column.cat.codes.to_numpy()
            elif column.dtype.kind in "biuf":
                yield column.to_numpy(np.float64, na_value=np.nan)
            else:
                yield _hash_text(column)
    elif hasattr(X, "columns"):  # Other frames hold only numbers after convert_dtypes.
        frame = nw.from_native(X, eager_only=True)
        yield from (column.cast(nw.Float64).to_numpy() for column in frame.iter_columns())
    else:
        for column in X.T:
            yield column.astype(np.float64) if X.dtype.kind in "biuf" else _hash_text(column)


def _hash_text(values: Iterable[Any]) -> NDArray[np.uint32]:
    return np.array([zlib.crc32(ascii(value).encode()) for value in values], np.uint32)


def _count_occurrences(values: NDArray[Any]) -> NDArray[np.intp]:
    """Return, for each element, the number of elements that equal it."""
    _, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[indices]


def _is_grid(distinct_rows: Dataset) -> bool:
    """Return whether the features are integers or categories with few unused combinations."""
    combination_count = 1
    for column in _iterate_numeric_columns(distinct_rows.X):
        values = np.unique(column)
        combination_count *= len(values)
        is_integer = np.array_equal(values, np.round(values), equal_nan=True)
        if not is_integer or combination_count > len(distinct_rows) / _MIN_GRID_DENSITY:
            return False
    return True


def _is_lookup_table(distinct_rows: Dataset, vector_count: int, is_grid: bool) -> bool:
    """Return whether the ``vector_count`` feature vectors encode one id, as a code or one-hot.

    A model cannot predict a held-out id, so all its rows must not share a fold.
    """
    X = distinct_rows.X
    if X.shape[1] >= vector_count - 1:
        columns = [X.data] if issparse(X) else _iterate_numeric_columns(X)
        return all(np.isin(column, [0, 1]).all() for column in columns)
    return is_grid and any(
        len(np.unique(column)) == vector_count for column in _iterate_numeric_columns(X)
    )
