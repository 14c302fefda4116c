"""Build tables of totals, over groups of series or over a lead time, to be scored as series."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from boostloss.evaluation.frames import (
    Column,
    EncodedColumn,
    Frame,
    build_column,
    build_frame,
    encode_column,
    encode_combinations,
    take_rows,
)
from boostloss.evaluation.segments import encode_keys, find_representatives
from boostloss.evaluation.table import SortedTable
from boostloss.metrics.batch import Integers

_SAME_SERIES_HINT = "A total and its history must cover the same series."


class SeriesGroups:
    """The series of ``components``, grouped by ``columns``. Without columns, there is one group."""

    def __init__(self, components: SortedTable, columns: Sequence[str]) -> None:
        self.components = components
        keys = {name: self._encode_group_column(name) for name in columns}
        if not keys:
            label = build_column(components.frame, ["total"])
            codes = np.zeros(components.series_count, np.int64)
            keys = {components.names.ids[0]: EncodedColumn(label, codes)}
        self._ids, self._groups = encode_combinations(keys)
        self._names = components.names._replace(ids=list(self._ids))
        self.total_windows: Integers = self._groups[components.series]
        """For each window of ``components``, the window of the total that includes it."""
        if (cutoffs := components.cutoffs) is not None:
            pairs = self.total_windows * cutoffs.timestamps.size + cutoffs.codes
            _, self.total_windows = encode_keys(pairs)

    def sum_forecasts(self, sum_columns: Sequence[str], key_columns: Sequence[str]) -> SortedTable:
        table = self.components
        groups = self._groups[table.series]
        frame = _sum_windows(table, self.total_windows, groups, self._ids, sum_columns, key_columns)
        return SortedTable(frame, table.name, self._names)

    def sum_history(self, train: SortedTable, forecasts: SortedTable) -> SortedTable:
        groups = self._groups[self.components.find_series(train)]
        ids = {name: build_column(train.frame, ids.to_list()) for name, ids in self._ids.items()}
        frame = _sum_windows(train, groups, groups, ids, [train.names.target], [])
        return SortedTable(frame, train.name, self._names, forecasts)

    def check_same_series(self, train: SortedTable, has_history: NDArray[np.bool_]) -> None:
        """Check that each total sums the same series as its history, in all of its periods."""
        table = self.components
        table.raise_for_invalid_positions(
            table.names.target,
            f"no history in {train.name}",
            table.starts[~has_history],
            f"{_SAME_SERIES_HINT} Give a new series a history of zeros, or remove it.",
        )
        representatives = find_representatives(self.total_windows)[self.total_windows]
        for positions in (table.starts, table.stops - 1):
            times = table.get_times(positions)
            table.raise_for_invalid_positions(
                table.names.time,
                "other periods than the rest of a total",
                positions[times != times[representatives]],
                f"{_SAME_SERIES_HINT} Forecast them all for the same periods.",
            )
        if (cutoffs := table.cutoff_times) is not None:
            first_times = train.get_times(train.starts)[train.find_series(table)]
            for cutoff in np.unique(cutoffs):
                is_forecast = np.zeros(table.series_count, bool)
                is_forecast[table.series[cutoffs == cutoff]] = True
                is_in_total = np.isin(self._groups, self._groups[is_forecast])
                absent = np.flatnonzero(is_in_total & (first_times <= cutoff) & ~is_forecast)
                table.raise_for_invalid_positions(
                    table.names.cutoff,
                    "fewer cutoffs than the rest of a total",
                    table.starts[table.series.searchsorted(absent)],
                    f"{_SAME_SERIES_HINT} Forecast them all from the same cutoffs, or remove the "
                    "series that end early.",
                )

    def _encode_group_column(self, name: str) -> EncodedColumn:
        """Encode the column ``name``, with one code for each series."""
        table = self.components
        values, codes = table.read_column(encode_column, name)
        series = table.broadcast_to_rows(table.series)
        rows = find_representatives(series)
        _check_constant_column(table, name, series, rows)
        return EncodedColumn(values, codes[rows])


def sum_over_lead_time(
    table: SortedTable, lead_time: int, sum_columns: Sequence[str], key_columns: Sequence[str]
) -> SortedTable:
    """Sum each ``lead_time`` periods from the start of each window, labelled by the first time.

    The demand of an incomplete last total is NaN.
    """
    offsets = np.arange(len(table.frame)) - table.starts.repeat(table.lengths)
    is_first = offsets % lead_time == 0
    firsts = np.flatnonzero(is_first)
    rows = table.get_row_indices(firsts)
    ids = {name: take_rows(table.frame.get_column(name), rows) for name in table.names.ids}
    is_incomplete = np.diff(firsts, append=offsets.size) < lead_time
    totals = is_first.cumsum() - 1
    frame = _sum_positions(table, totals, firsts, ids, sum_columns, key_columns, is_incomplete)
    return SortedTable(frame, table.name, table.names)


def _sum_windows(
    table: SortedTable,
    total_windows: Integers,
    groups: Integers,
    group_ids: Mapping[str, Column],
    sum_columns: Sequence[str],
    key_columns: Sequence[str],
) -> Frame:
    """Sum the windows with equal ``total_windows``, period by period."""
    keys = total_windows.repeat(table.lengths) * table.timestamps.size + table.get_time_codes()
    _, totals = encode_keys(keys)
    representatives = find_representatives(totals)
    groups = groups.repeat(table.lengths)[representatives]
    ids = {name: take_rows(column, groups) for name, column in group_ids.items()}
    return _sum_positions(table, totals, representatives, ids, sum_columns, key_columns)


def _sum_positions(
    table: SortedTable,
    totals: Integers,
    representatives: Integers,
    ids: Mapping[str, Column],
    sum_columns: Sequence[str],
    key_columns: Sequence[str],
    is_unknown: NDArray[np.bool_] | None = None,
) -> Frame:
    """Sum the positions with equal ``totals``. The keys are those at ``representatives``."""
    names = table.names
    totals = table.to_row_order(totals)
    rows = table.get_row_indices(representatives)
    for name in key_columns:
        _check_constant_column(table, name, totals, rows)
    times = [names.time] if table.cutoffs is None else [names.time, names.cutoff]
    keys = {name: take_rows(table.frame.get_column(name), rows) for name in [*times, *key_columns]}
    sums = {}
    for name in sum_columns:
        values = table.read_floats(name, "Convert it to numbers, or name the models with models=.")
        sums[name] = np.bincount(totals, values).astype(values.dtype)
    if is_unknown is not None:
        sums[names.target][is_unknown] = np.nan
    return build_frame(table.frame, {**keys, **sums, **ids})


def _check_constant_column(table: SortedTable, name: str, groups: Integers, rows: Integers) -> None:
    """Check that the column ``name`` is constant within ``groups``, given one row of each."""
    codes = table.read_column(encode_column, name).codes
    if (mismatches := np.flatnonzero(codes != codes[rows][groups])).size:
        hint = "It must be constant within each series and each total."
        table.raise_row_error(name, "more than one value", mismatches, hint)
