"""``fill_zeros``: add rows with zero demand for the periods that a table of sales omits."""

from collections.abc import Iterable, Sequence, Sized
from decimal import Decimal
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from boostloss._validation import check_output_size
from boostloss.evaluation.calendar import Calendar
from boostloss.evaluation.frames import (
    Column,
    Frame,
    build_column,
    build_frame,
    cast_column,
    factorize_column,
    take_rows,
)
from boostloss.evaluation.frequency import FREQ_EXAMPLES, ArrayGrid, Grid, infer_grids
from boostloss.evaluation.table import ColumnNames, SortedTable
from boostloss.evaluation.timestamps import DAY, TimeType, encode_times, to_datetimes
from boostloss.metrics.batch import Integers

_MAX_OUTPUT_ROWS = 250_000_000
"""Four times the M5 data set. With three columns, the peak memory is then about 14 GB."""
_MIN_DIFFS_TO_INFER_STEP = 3
"""Fewer differences between consecutive rows may have a common divisor by chance."""


class _OutputLayout(NamedTuple):
    """The result as a matrix, with a row for each series and a column for each period."""

    times: Column
    time_indices: Integers
    """For each element of the matrix, the index of its time in ``times``."""
    period_indices: Integers
    """For each timestamp of the table, its column in the matrix."""
    is_excluded: NDArray[np.bool_] | None = None
    """For each of ``times``, whether it is after the last row or skipped by the time zone."""


def fill_zeros(
    df: Any,
    periods: Iterable[Any] | None = None,
    *,
    freq: Any = None,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
) -> Any:
    """Give every series a row in every period, with a demand of 0 in the new ones.

    Any other column is filled in if it has one value for each series, or none at all for some.
    Otherwise it is missing in the new rows.

    Parameters
    ----------
    df : pandas or polars DataFrame
        An id, a time and the demand, in any order of rows, and no cutoff.
    periods : iterable, optional
        All the times, as ``pd.date_range`` or ``pl.date_range`` lists them. By default they run
        from the first time in ``df`` to the last, at the frequency ``freq``.
    freq : str, int or pandas offset, optional
        The frequency, as for ``evaluate``. It is inferred if every time matches it, most of its
        periods have a row, and no weekday or time of day is always skipped.
    id_col, time_col, target_col : str
        The names of those columns. ``id_col`` may be a list.

    Returns
    -------
    DataFrame
        Of the same type as ``df`` and with its columns, sorted by id and time. Times given as
        strings or objects are returned as datetimes.

    Raises
    ------
    ValueError
        If the result would have more than 250,000,000 rows. This is checked before allocation.

    Examples
    --------
    >>> import pandas as pd
    >>> sales = pd.DataFrame({"unique_id": list("aab"), "ds": [1, 3, 2], "y": [4, 5, 6]})
    >>> fill_zeros(sales)["y"].tolist()
    [4, 0, 5, 0, 6, 0]
    """
    table = SortedTable(
        df, "df", ColumnNames.from_arguments(id_col, time_col, target_col, "cutoff")
    )
    if table.cutoffs is not None:
        raise ValueError("df has a 'cutoff' column. Pass the sales, not a table of forecasts.")
    if periods is not None and freq is not None:
        raise ValueError(f"periods and freq={freq!r} are both given. Pass only one of them.")
    if periods is None:
        layout = _build_layout_from_freq(table, freq)
    else:
        layout = _build_layout_from_periods(table, periods)
    frame = table.frame
    period_count = layout.time_indices.shape[1]
    output_rows = layout.period_indices[table.get_time_codes()]
    output_rows += (table.series * period_count).repeat(table.lengths)
    # The row of df that each output row copies. The sentinel len(frame) marks a new row.
    source_rows = np.full(layout.time_indices.size, len(frame))
    source_rows[output_rows] = table.get_row_indices(np.arange(len(frame)))
    first_rows = table.get_row_indices(table.starts)
    series = table.series.repeat(period_count)

    columns = {}
    for name in frame.columns:
        column = frame.get_column(name)
        if name == time_col:
            columns[name] = take_rows(layout.times, layout.time_indices.ravel())
        elif name == target_col:
            columns[name] = take_rows(_append_zero_demand(table), source_rows)
        elif name in table.names.ids or _is_static(table, column):
            columns[name] = take_rows(take_rows(column, first_rows), series)
        else:
            is_original = source_rows < len(frame)
            values = take_rows(column, source_rows * is_original)
            columns[name] = _mask_column(frame, values, is_original)
    if layout.is_excluded is not None and layout.is_excluded.any():
        kept_rows = np.flatnonzero(~layout.is_excluded[layout.time_indices])
        columns = {name: take_rows(column, kept_rows) for name, column in columns.items()}
    return build_frame(frame, columns).to_native()


def _build_layout_from_periods(table: SortedTable, periods: Iterable[Any]) -> _OutputLayout:
    if isinstance(periods, str) or not isinstance(periods, Iterable):
        raise TypeError(
            f"periods must be an iterable of times, as pd.date_range returns, not {periods!r}. For "
            f"a frequency, pass freq={periods!r}."
        )
    periods = periods if isinstance(periods, Sized) else list(periods)
    _check_row_count(table, len(periods))
    values = periods if isinstance(periods, np.ndarray) else list(periods)
    times = encode_times(build_column(table.frame, values))
    table.check_time_type(table.names.time, times.time_type, "periods")
    is_in_periods = np.isin(table.timestamps, times.timestamps)
    table.raise_for_invalid_positions(
        table.names.time,
        "times that are not in periods",
        np.flatnonzero(~is_in_periods[table.get_time_codes()]),
        "Pass every period as periods=, and sum the sales in each.",
    )
    time_indices = np.tile(np.arange(times.timestamps.size), (table.series_count, 1))
    period_indices = times.timestamps.searchsorted(table.timestamps)
    return _OutputLayout(times.values, time_indices, period_indices)


def _build_layout_from_freq(table: SortedTable, freq: Any) -> _OutputLayout:
    """Build a layout in which each series keeps its shift, such as the weekday of its weeks."""
    calendar = Calendar([table], freq)
    local_times = calendar.to_local(table.timestamps)
    grid = _infer_grid(table, calendar) if freq is None else calendar.periods
    period_indices = grid.get_indices(local_times)
    first_index, last_index = int(period_indices[0]), int(period_indices[-1])
    _check_row_count(table, last_index - first_index + 1)
    starts = grid.get_times(np.arange(first_index, last_index + 1))
    period_indices -= first_index
    series_shifts = (local_times - starts[period_indices])[table.get_time_codes(table.starts)]
    shifts, shift_codes = np.unique(series_shifts, return_inverse=True)
    times = shifts[:, None] + starts
    time_indices = shift_codes[:, None] * starts.size + np.arange(starts.size)
    is_excluded = times > local_times[-1]
    timestamps = calendar.to_utc(np.minimum(times, local_times[-1]).ravel())
    # A period that the zone skips entirely, as Samoa did 2011-12-30, resolves to the next one.
    is_excluded[:, :-1] |= (np.diff(timestamps.reshape(times.shape)) <= 0) & ~is_excluded[:, 1:]
    time_column = _build_time_column(table, timestamps)
    return _OutputLayout(time_column, time_indices, period_indices, is_excluded.ravel())


def _check_row_count(table: SortedTable, period_count: int) -> None:
    series_count = table.series_count
    check_output_size(
        series_count * period_count,
        f"The row count of fill_zeros for {series_count:,} series and {period_count:,} periods",
        f"Check freq or periods, and the earliest and latest time in column {table.names.time!r}. "
        "If they are correct, fill the series in batches with the same periods=.",
        _MAX_OUTPUT_ROWS,
    )


def _infer_grid(table: SortedTable, calendar: Calendar) -> Grid:
    """Return the periods if they are unambiguous. A wrong frequency would add false zeros."""
    times = calendar.row_times
    if times.size == 1:
        return ArrayGrid(times)
    is_uniform = np.ptp(np.diff(times)) == 0
    grids: list[Grid] = (
        [ArrayGrid(times)] if is_uniform else infer_grids(times, calendar.time_type, times[0])
    )
    if not grids:
        reason = "the times match no frequency, or may be dates written as integers"
    elif 2 * times.size <= np.ptp(grids[0].get_indices(times)) + 1:
        reason = "most periods would have no row in any series"
    elif _has_unobserved_phase(calendar, grids[0]):
        reason = "some weekday or time of day never has a row"
    elif _has_coarser_step(table, calendar, grids[0]):
        reason = "the series are interleaved, and each has a longer step"
    else:
        return grids[0]
    raise ValueError(
        f"freq is None, and cannot be inferred from column {table.names.time!r} of df: {reason}. "
        f"Pass freq, {FREQ_EXAMPLES}, or list every period as periods=. First sum transactions "
        "by period, and convert integers such as 20240131 to dates."
    )


def _has_unobserved_phase(calendar: Calendar, grid: Grid) -> bool:
    """Return whether some weekday or time of day of ``grid`` never has a row."""
    first_index, last_index = grid.get_indices(calendar.row_times[[0, -1]])
    starts = grid.get_times(np.arange(first_index, last_index + 1))
    if np.diff(starts).min() > DAY:
        return False
    cycles = calendar.iter_cycles()
    return any(not np.isin(starts % cycle, phases).all() for cycle, phases in cycles)


def _has_coarser_step(table: SortedTable, calendar: Calendar, grid: Grid) -> bool:
    diffs = table.diff_within_windows(grid.get_indices(calendar.to_local(table.timestamps)))
    if diffs.size < _MIN_DIFFS_TO_INFER_STEP or diffs.min() == 1:
        return False
    return bool(np.gcd.reduce(diffs) > 1)


def _build_time_column(table: SortedTable, timestamps: Integers) -> Column:
    """Convert ``timestamps`` to the dtype of the time column, or to datetimes if it has strings."""
    column = table.frame.get_column(table.names.time)
    dtype = column.dtype
    if table.time_type == TimeType.INTEGER:
        times = build_column(table.frame, timestamps)
        return times.cast(dtype) if dtype.is_numeric() else times
    if table.zone is not None:
        return cast_column(table.zone.build_column(timestamps), column)
    times = build_column(table.frame, to_datetimes(timestamps))
    if table.time_type == TimeType.AWARE:
        return times.dt.replace_time_zone("UTC")
    are_midnights = not (timestamps % DAY).any()
    is_representable = dtype == nw.Datetime or (dtype == nw.Date and are_midnights)
    return times.cast(dtype) if is_representable else times


def _append_zero_demand(table: SortedTable) -> Column:
    """Return the target column with a 0 of its own dtype appended."""
    demand = table.frame.get_column(table.names.target)
    if not demand.dtype.is_numeric():
        demand = build_column(table.frame, table.read_floats(table.names.target))
    zero = Decimal(0) if demand.dtype == nw.Decimal else 0
    extended = take_rows(demand, np.append(np.arange(len(demand)), 0))
    return extended.scatter([len(demand)], zero)


def _is_static(table: SortedTable, column: Column) -> bool:
    """Return whether ``column`` is constant within each series, counting null as a value."""
    return table.get_window_constants(factorize_column(column)[1]) is not None


def _mask_column(like: Frame, values: Column, is_kept: NDArray[np.bool_]) -> Column:
    """Return ``values`` with nulls where ``is_kept`` is false."""
    frame = build_frame(like, {"value": values, "is_kept": is_kept})
    return frame.select(nw.when(nw.col("is_kept")).then(nw.col("value")))["value"]
