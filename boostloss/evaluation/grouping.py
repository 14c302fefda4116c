"""Apply ``by`` and ``weights``: split the windows into weighted cells, each within one group."""

from numbers import Number
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss.evaluation.frames import (
    Column,
    EncodedColumn,
    build_column,
    encode_column,
    encode_combinations,
    find_duplicates,
    format_list,
    read_frame,
    read_numbers,
    to_keys,
)
from boostloss.evaluation.panel import Panel
from boostloss.evaluation.segments import Segments, encode_keys, find_representatives, sum_by_code
from boostloss.evaluation.table import SortedTable
from boostloss.metrics.batch import Integers, Values, divide_or_nan
from boostloss.metrics.demand import DEMAND_CLASSES


class GroupedCells(NamedTuple):
    """The non-empty cells of the cross-tabulation of windows and groups, each scored separately."""

    segments: Segments
    """The rows of each cell that have known demand and a positive row weight."""
    windows: Integers
    groups: Integers
    series: Integers
    """One index for all the cutoffs of a series in a group. The indices ascend with the groups."""
    keys: dict[str, Column]
    """The values of the ``by`` columns for each group."""
    splits_windows: bool
    """Whether ``by`` varies within windows, as the step does. If not, the cells are the windows."""
    weights: Values
    """The weight of each cell as a series, which is the mean weight of its rows."""
    row_weights: Floats | None
    unknown_counts: Integers

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def series_groups(self) -> Integers:
        """The group of each index in ``series``, in ascending order."""
        return self.groups[find_representatives(self.series)]

    def sum_by_group(self, values: NDArray[Any]) -> Values:
        """Sum the last axis of ``values`` over the cells of each group."""
        return sum_by_code(self.groups, values)

    def count_series(self, mask: NDArray[np.bool_] | None = None) -> Integers:
        """Count the distinct series in each group, or only those with a cell in ``mask``."""
        groups = self.series_groups
        if mask is not None:
            groups = groups[np.bincount(self.series, mask) > 0]
        return np.bincount(groups, minlength=self.group_count)

    def merge_by_group(self) -> Self:
        """Return one cell for each group."""
        cell_order = np.argsort(self.groups, kind="stable")
        row_counts = self.segments.lengths * (self.weights > 0)
        lengths = row_counts[cell_order]
        offsets = self.segments.starts[cell_order] - (lengths.cumsum() - lengths)
        order = self.segments.get_row_indices(np.arange(lengths.sum()) + offsets.repeat(lengths))
        row_weights = self.row_weights
        if row_weights is None and np.ptp(self.weights):
            row_weights = np.zeros(order.max() + 1)
            row_weights[order] = self.weights[cell_order].repeat(lengths)
        sizes = self.sum_by_group(row_counts).astype(np.int64)
        groups = np.arange(sizes.size)
        segments = Segments(sizes.cumsum() - sizes, sizes, order)
        return self._replace(
            segments=segments, windows=groups, groups=groups, series=groups, row_weights=row_weights
        )


def split_into_cells(panel: Panel, *, weighted: bool = True) -> GroupedCells:
    """Group by ``panel.by``, and exclude the rows of unknown demand or of weight zero."""
    table = panel.table
    windows = np.arange(table.starts.size)
    weights, row_weights = np.ones(windows.size), None
    if weighted and panel.options.weights is not None:
        weights, row_weights = _read_weights(panel, panel.options.weights)
    keys, groups, splits_windows = _encode_groups(panel)
    segments: Segments = table
    unknown_counts = np.zeros_like(windows)
    if splits_windows or panel.is_unknown is not None or row_weights is not None:
        order = table.get_row_indices(np.arange(panel.y.size))
        cells = windows.repeat(table.lengths)
        if splits_windows:
            group_count = int(groups.max()) + 1
            pairs, cells = encode_keys(cells * group_count + table.to_sorted_order(groups))
            windows, groups = np.divmod(pairs, group_count)
            cell_order = np.argsort(cells, kind="stable")
            order, cells = order[cell_order], cells[cell_order]
        is_unknown = np.isnan(panel.y[order])
        unknown_counts = np.bincount(cells[is_unknown], minlength=windows.size)
        is_scored = ~is_unknown
        if row_weights is not None:
            is_scored &= row_weights[order] > 0
        order, cells = order[is_scored], cells[is_scored]
        lengths = np.bincount(cells, minlength=windows.size)
        segments = Segments(lengths.cumsum() - lengths, lengths, order)
        weights = weights[windows]
        if row_weights is not None:
            weight_sums = np.bincount(cells, row_weights[order], windows.size)
            weights = np.nan_to_num(divide_or_nan(weight_sums, lengths))
    _, series = encode_keys(groups * table.series_count + table.series[windows])
    return GroupedCells(
        segments,
        windows,
        groups,
        series,
        keys,
        splits_windows,
        weights,
        row_weights,
        unknown_counts,
    )


def _encode_groups(panel: Panel) -> tuple[dict[str, Column], Integers, bool]:
    """Return the groups' keys, their codes, and whether the codes are per row or per window."""
    table = panel.table
    if not panel.by:
        return {}, np.zeros_like(table.starts), False
    encoded = {name: _encode_group_column(panel, name) for name in panel.by}
    splits_windows = any(is_per_row for _, is_per_row in encoded.values())
    columns = {}
    for name, ((values, codes), is_per_row) in encoded.items():
        if splits_windows and not is_per_row:
            codes = table.broadcast_to_rows(codes)
        columns[name] = EncodedColumn(values, codes)
    return *encode_combinations(columns), splits_windows


def _encode_group_column(panel: Panel, name: str) -> tuple[EncodedColumn, bool]:
    """Return the encoded column ``name``, and whether its codes are per row or per window."""
    table = panel.table
    if name == "step" and name not in table.frame.columns:
        steps, codes = encode_keys(panel.compute_steps())
        return EncodedColumn(build_column(table.frame, steps.tolist()), codes), True
    if name == "demand_class" and name not in table.frame.columns:
        demand = panel.get_classification_history().compute_demand_statistics()
        is_new = (demand.period_count == 0) & panel.has_history
        codes = np.where(is_new, len(DEMAND_CLASSES), demand.classes)
        return EncodedColumn(build_column(table.frame, [*DEMAND_CLASSES, "new"]), codes), False
    column = table.read_column(encode_column, name)
    window_codes = table.get_window_constants(column.codes)
    return (column, True) if window_codes is None else (column._replace(codes=window_codes), False)


def _read_weights(panel: Panel, weights: Any) -> tuple[Values, Floats | None]:
    """Return the weight of each window, and of each row if weights vary within a window."""
    table, groups = panel.table, panel.series_groups
    if isinstance(weights, str):
        row_weights = np.nan_to_num(
            panel.get_values(weights)
        )  # NaN is valid where demand is unknown.
        _check_weights(table, np.minimum.reduceat(table.to_sorted_order(row_weights), table.starts))
        if (constants := table.get_window_constants(row_weights)) is None:
            return np.ones(table.starts.size), row_weights
        window_weights = constants.astype(np.float64)
    elif groups is None or _is_keyed_by_totals(groups.components, weights):
        window_weights = _look_up_weights(table, weights)
    else:
        hint = "For weights by total, pass a frame with the total_by columns and 'weight'."
        component_weights = _look_up_weights(groups.components, weights, hint)
        window_weights = sum_by_code(groups.total_windows, component_weights)
    if not window_weights.any():
        raise ValueError("weights are all zero. Give at least one series a positive weight.")
    return window_weights, None


def _is_keyed_by_totals(components: SortedTable, weights: Any) -> bool:
    """Detect a frame without the id columns. The keys of a mapping are always series ids."""
    if not hasattr(weights, "columns"):
        return False
    return not set(components.names.ids) <= set(read_frame(weights, "weights").columns)


def _look_up_weights(table: SortedTable, weights: Any, hint: str = "") -> Values:
    """Return the weight of each window, from a frame or a mapping."""
    key_columns = table.get_key_columns()
    ids = table.names.ids
    if hasattr(weights, "columns"):
        frame = read_frame(weights, "weights", [*ids, "weight"])
        names = [name for name in key_columns if name in frame.columns]
        keys = to_keys(frame.get_column(name) for name in names)
        values = read_numbers(frame["weight"]).tolist()
    elif hasattr(weights, "items"):
        names = ids
        keys = [key for key, _ in weights.items()]
        values = [value if isinstance(value, Number) else np.nan for _, value in weights.items()]
    else:
        raise TypeError(
            f"weights must be a column name, a mapping from ids, or a frame with the columns "
            f"{format_list(ids)} and 'weight', not {type(weights)}."
        )
    weight_by_key = dict(zip(keys, values, strict=True))
    if len(weight_by_key) < len(keys):
        raise ValueError(
            f"weights repeats the series {format_list(find_duplicates(keys))}. Give each "
            "one weight."
        )
    window_keys = to_keys(key_columns[name] for name in names)
    window_weights = np.array([weight_by_key.get(key, np.nan) for key in window_keys], np.float64)
    _check_weights(table, window_weights, hint)
    return window_weights


def _check_weights(table: SortedTable, window_weights: Floats, hint: str = "") -> None:
    is_invalid = ~(np.isfinite(window_weights) & (window_weights >= 0))
    if is_invalid.any():
        ids = [table.series_keys[series] for series in np.unique(table.series[is_invalid])]
        raise ValueError(
            f"weights are negative, missing or infinite for the series {format_list(ids)}. "
            f"Give every series a finite weight >= 0; 0 excludes it. {hint}".rstrip()
        )
