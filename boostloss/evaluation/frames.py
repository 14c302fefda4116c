"""Read pandas or polars columns into NumPy, and build frames of the same library."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss.evaluation.segments import encode_keys, find_representatives
from boostloss.metrics.batch import Integers

type Frame = nw.DataFrame[Any]
type Column = nw.Series[Any]

_RUN_SAMPLE_SIZE = 1000
"""The number of leading rows that decide whether to run-length encode a column."""


class InvalidRowsError(ValueError):
    """Some rows of a column are invalid. ``SortedTable`` re-raises this with their series ids."""

    def __init__(self, problem: str, is_invalid: NDArray[np.bool_], hint: str) -> None:
        super().__init__(f"{problem}. {hint}")
        self.problem = problem
        self.row_indices = np.flatnonzero(is_invalid)
        self.hint = hint


class EncodedColumn(NamedTuple):
    """The sorted distinct values of a column, and each row's index into them."""

    values: Column
    codes: Integers


def read_frame(native: Any, name: str, columns: Iterable[str] = ()) -> Frame:
    """Wrap the argument ``name``, which must be a non-empty frame with these ``columns``."""
    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"{name} must be a pandas or polars DataFrame, not {type(native)}.")
    check_columns(frame, name, columns)
    if frame.is_empty():
        raise ValueError(f"{name} is empty. Pass at least one row.")
    return frame


def check_columns(frame: Frame, name: str, columns: Iterable[str]) -> None:
    if missing := [column for column in columns if column not in frame.columns]:
        raise ValueError(
            f"{name} has no column {format_list(missing)}; it has "
            f"{format_list(frame.columns, 12)}. Pass "
            "other names as id_col, time_col, target_col, cutoff_col or models, and move an "
            "index into columns with reset_index()."
        )


def format_list(values: Sequence[Any], max_count: int = 3) -> str:
    """Format the first ``max_count`` values, and count the rest."""
    text = ", ".join(map(repr, values[:max_count]))
    return text if len(values) <= max_count else f"{text} and {len(values) - max_count} more"


def find_duplicates(values: Iterable[Any]) -> list[Any]:
    return [value for value, count in Counter(values).items() if count > 1]


def to_list(names: str | Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def to_keys(columns: Iterable[Column]) -> list[Any]:
    """Return the values of one column, or the rows of several columns as tuples."""
    first, *others = (column.to_list() for column in columns)
    return list(zip(first, *others, strict=True)) if others else first


def encode_combinations(columns: Mapping[str, EncodedColumn]) -> tuple[dict[str, Column], Integers]:
    """Return the sorted distinct rows of ``columns``, and each row's index into them."""
    first, *others = columns.values()
    codes = encode_keys(first.codes)[1]
    for other in others:
        codes = encode_keys(codes * len(other.values) + other.codes)[1]
    rows = find_representatives(codes)
    keys = {name: take_rows(column.values, column.codes[rows]) for name, column in columns.items()}
    return keys, codes


def read_numbers(column: Column) -> Floats:
    """Return the values as floats, with NaN for nulls. A float column is not copied."""
    dtype = column.dtype
    if dtype.is_temporal():
        raise ValueError(f"its dtype is {dtype}")
    if dtype != nw.Float32 and dtype != nw.Float64:
        if column.null_count():  # A cast fails on some null types.
            values = np.full(len(column), np.nan)
            values[~column.is_null().to_numpy()] = read_numbers(column.drop_nulls())
            return values
        try:
            if dtype in (nw.Categorical, nw.Enum):
                column = column.cast(nw.String)  # A direct cast can return the category codes.
            column = column.cast(nw.Float64)
        except Exception as error:  # Each library raises its own exception types.
            raise ValueError(str(error).splitlines()[0]) from error
    return np.asarray(column.to_numpy())


def has_strings(column: Column) -> bool:
    """Return whether any value is a string, even a numeric one such as "1"."""
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return False
    return any(isinstance(value, str | bytes) for value in column.to_list())


def encode_column(column: Column) -> EncodedColumn:
    """Encode the distinct values of ``column`` in sorted order. Nulls raise an error."""
    run_starts = _find_run_starts(column) if _has_long_runs(column) else None
    values, codes = factorize_column(column if run_starts is None else column[run_starts])
    if codes.min() < 0:
        is_missing = factorize_column(column)[1] < 0
        raise InvalidRowsError("missing values", is_missing, "Fill them in, or remove those rows.")
    order = _argsort_values(values)
    if (np.diff(order) < 0).any():
        values = values[order]
        # Overwriting the codes in place avoids a large allocation.
        np.argsort(order).take(codes, out=codes, mode="clip")
    if run_starts is not None:
        codes = codes.repeat(np.diff(run_starts, append=len(column)))
    return EncodedColumn(values, codes)


def factorize_column(column: Column) -> tuple[Column, Integers]:
    """Return the distinct values in any order, and each row's index into them or -1 if null."""
    native = column.to_native()
    if column.implementation.is_pandas():
        codes, distinct = native.factorize()
        values = type(native)(distinct, dtype=native.dtype, name=native.name)
        return nw.from_native(values, series_only=True), codes.astype(np.int64, copy=False)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if not column.null_count():
        codes = _compute_codes(column)
        return column[find_representatives(codes)], codes
    codes = np.full(len(column), -1)
    values = column.drop_nulls()
    if len(values):
        values, codes[~column.is_null().to_numpy()] = factorize_column(values)
    return values, codes


def take_rows(column: Column, rows: NDArray[Any]) -> Column:
    """Select ``rows`` of ``column``, with a default pandas index."""
    if not column.implementation.is_pandas():
        return nw.maybe_reset_index(column[rows])
    # Selecting from the index too, and then copying the values to drop it, is three times slower.
    native = column.to_native()
    values = native.to_numpy() if isinstance(native.dtype, np.dtype) else native.array
    selected = type(native)(values.take(rows), dtype=native.dtype, name=native.name, copy=False)
    result: Column = nw.from_native(selected, series_only=True)
    return result


def cast_column(column: Column, like: Column) -> Column:
    """Cast to the dtype of ``like``. A narwhals dtype keeps only the name of a pandas time zone."""
    if not like.implementation.is_pandas():
        return column.cast(like.dtype)
    converted: Column = nw.from_native(
        column.to_native().astype(like.to_native().dtype), series_only=True
    )
    return converted


def build_frame(like: Frame, columns: Mapping[str, Column | NDArray[Any]]) -> Frame:
    """Build a frame in the library of ``like``, from arrays and columns with a default index."""
    natives = {
        name: column.to_native() if isinstance(column, nw.Series) else column
        for name, column in columns.items()
    }
    if like.implementation.is_pandas():  # narwhals would copy every column.
        native = nw.get_native_namespace(like).DataFrame(natives, copy=False)
        frame: Frame = nw.from_native(native, eager_only=True)
        return frame
    return nw.from_dict(natives, backend=like.implementation)


def build_column(like: Frame, values: Sequence[Any] | NDArray[Any]) -> Column:
    """Build a column in the library of ``like``. An array keeps its dtype."""
    if isinstance(values, np.ndarray):
        return build_frame(like, {"values": values})["values"]
    return nw.new_series("", list(values), backend=like.implementation)


def _has_object_dtype(column: Column) -> bool:
    return column.implementation.is_pandas() and column.to_native().dtype == object


def _compute_codes(column: Column) -> Integers:
    """Encode a column without nulls. narwhals has only rank, which is slower than polars' calls."""
    if not column.implementation.is_polars():
        return np.asarray(column.rank("dense").to_numpy(), np.int64) - 1
    if column.dtype in (nw.String, nw.Categorical, nw.Enum):
        categories = column.cast(nw.Categorical) if column.dtype == nw.String else column
        return encode_keys(categories.to_native().to_physical().to_numpy().astype(np.int64))[1]
    native = column.to_native()
    return np.array(native.unique().sort().search_sorted(native, "left").to_numpy(), np.int64)


def _has_long_runs(column: Column) -> bool:
    """Return whether most strings equal the previous one, as the ids of a sorted frame do."""
    if len(column) <= _RUN_SAMPLE_SIZE:
        return False
    if not (_has_object_dtype(column) or column.dtype == nw.String):
        return False
    return 2 * _find_run_starts(column[:_RUN_SAMPLE_SIZE]).size < _RUN_SAMPLE_SIZE


def _find_run_starts(column: Column) -> Integers:
    """Return the rows that may differ from the previous row."""
    if _has_object_dtype(column):
        values = column.to_numpy()  # NumPy compares objects several times faster than pandas.
        try:
            is_changed = values[1:] != values[:-1]
        except TypeError:  # pandas.NA has no truth value.
            return np.arange(len(column))
    else:
        is_changed = (column[1:] != column[:-1]).fill_null(True).to_numpy()
    return np.flatnonzero(np.concatenate([[True], is_changed]))


def _argsort_values(distinct: Column) -> Integers:
    """Return the sort order. Categories sort by value, and objects of mixed types by type first."""
    if not (_has_object_dtype(distinct) or distinct.dtype in (nw.Categorical, nw.Enum, nw.Object)):
        ascending = distinct.alias("value").to_frame().with_row_index("row").sort("value")
        return np.asarray(ascending["row"].to_numpy(), np.int64)
    values = distinct.to_list()
    if len(set(map(type, values))) > 1:
        values = [(type(value).__name__, value) for value in values]
    return np.array(sorted(range(len(values)), key=values.__getitem__))
