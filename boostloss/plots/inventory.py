"""The plot of one series' forecasts, and of the resulting stock or shortage."""

import math
import re
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes

from boostloss.evaluation.api import prepare_evaluation
from boostloss.evaluation.frames import Frame, format_list, read_frame, to_keys
from boostloss.evaluation.panel import PanelOptions
from boostloss.evaluation.scoring import score_cells
from boostloss.evaluation.table import ColumnNames, SortedTable
from boostloss.metrics.batch import Errors
from boostloss.plots.drawing import (
    GREY,
    ROTATED_TEXT,
    add_legend,
    cycle_line_styles,
    enlarge_for_legends,
    get_or_create_axes,
    set_wrapped_title,
    split_axes,
    wrap_text,
)

_MIDNIGHT = re.compile(r"[ T]00:00:00([+-]\d\d:\d\d)?$")
_MAX_FILLED_MODELS = 3
"""With more models, the filled areas would hide each other."""
_MAX_UPPER_LEGEND_MODELS = 6
"""With more models, only the lower legend lists them."""


def stock(
    df: Any,
    series: Any = None,
    *,
    models: str | Sequence[str] | None = None,
    freq: Any = None,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
    ax: Axes | None = None,
) -> Axes:
    """Plot one series' demand and forecasts, and below them each model's cumulative error.

    If each forecast were delivered in its period, the cumulative error would be the shortage above
    zero and the stock below. The legend gives each model's CFE, PIS and SPEC. The errors take the
    lower half of ``ax``.

    Parameters
    ----------
    df : pandas or polars DataFrame
        The forecasts, as for ``evaluate``, with one cutoff at most for the series.
    series : Any, optional
        The id of the series, a tuple if it has several columns. A frame of one series needs none.
    models : list of str, optional
        The models to draw; by default all.
    freq : str, int or pandas offset, optional
        The frequency, as for ``evaluate``.
    id_col, time_col, target_col, cutoff_col : str
        The names of those columns. ``id_col`` may be a list.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The upper axes. The lower ones are the last in their figure's ``axes``.
    """
    names = ColumnNames.from_arguments(id_col, time_col, target_col, cutoff_col)
    rows = _select_series(read_frame(df, "df", names.required), names.ids, series)
    options = PanelOptions(
        models=models,
        freq=freq,
        id_col=id_col,
        time_col=time_col,
        target_col=target_col,
        cutoff_col=cutoff_col,
    )
    panel, cells, metrics = prepare_evaluation(rows, ["cfe", "pis", "spec"], options)
    table = panel.table
    if table.starts.size > 1:
        raise ValueError(
            f"Column {cutoff_col!r} of df has {table.starts.size} cutoffs for this series, "
            "expected one cutoff."
        )
    metric_scores = score_cells(panel, metrics, cells)
    scores = dict(
        zip(panel.models, np.hstack([score.value for score in metric_scores]), strict=True)
    )
    forecasts = {
        model: panel.get_values(columns[None])
        for model, columns in panel.models.items()
        if None in columns
    }
    y = table.to_sorted_order(panel.y).astype(np.float64)
    edges = np.arange(y.size + 1) - 0.5

    is_new_figure = ax is None
    ax = get_or_create_axes(ax, 7, 6)
    lower = split_axes(ax)
    ax.use_sticky_edges = False  # A forecast of zeros must not be hidden by the axis.
    demand = ax.stairs(y, edges, fill=True, color=GREY, alpha=0.4)
    lines = []
    error_lines = []
    for forecast, style in zip(forecasts.values(), cycle_line_styles(), strict=False):
        p = table.to_sorted_order(forecast).astype(np.float64)
        cumulative_error = Errors(y, p).cumulative_error
        lines.append(ax.stairs(p, edges, baseline=None, linewidth=1.6, **style))
        error_lines.append(
            lower.stairs(cumulative_error, edges, baseline=None, linewidth=1.6, **style)
        )
        if len(forecasts) <= _MAX_FILLED_MODELS:
            lower.stairs(cumulative_error, edges, fill=True, color=style["color"], alpha=0.12)

    lower.axhline(0, color=GREY, linewidth=0.8)
    low, high = lower.get_ylim()
    margin = 0.15 * (high - low)
    lower.set_ylim(min(low, 0) - margin, max(high, 0) + margin)
    for text, height, alignment in (("↑ shortage", 0.98, "top"), ("↓ stock", 0.02, "bottom")):
        lower.text(0.01, height, text, transform=lower.transAxes, va=alignment, color=GREY)
    set_wrapped_title(ax, ", ".join(str(column[0]) for column in table.ids.values()))
    ax.set_ylabel("Units per period")
    lower.set(ylabel="Cumulative error", xlim=edges[[0, -1]])
    _label_periods(lower, table)
    if len(forecasts) <= _MAX_UPPER_LEGEND_MODELS:
        add_legend(ax, [demand, *lines], ["demand", *map(wrap_text, forecasts)])
    else:
        add_legend(ax, [demand], ["demand"])
    summaries = [
        f"{wrap_text(model)}: {' / '.join(map(_format_score, scores[model]))}"
        for model in forecasts
    ]
    add_legend(lower, error_lines, summaries, title="CFE / PIS / SPEC")
    if is_new_figure:
        enlarge_for_legends(ax.figure)
    return ax


def _select_series(frame: Frame, columns: list[str], series: Any) -> Frame:
    distinct = frame.select(columns).drop_nulls().unique(maintain_order=True)
    ids = to_keys(map(distinct.get_column, columns))
    if series is None and len(ids) <= 1:
        return frame
    if series not in ids:
        raise ValueError(
            f"Column {format_list(columns)} of df has the series {format_list(ids)}, and series is "
            f"{series!r}. Pass the id of the one to draw."
        )
    parts = zip(columns, series if len(columns) > 1 else [series], strict=True)
    return frame.filter(*((nw.col(name) == part).fill_null(False) for name, part in parts))


def _label_periods(ax: Axes, table: SortedTable) -> None:
    """Label equally wide periods. On a time axis, a period before a gap would look larger."""
    column = table.frame[table.names.time][table.get_row_indices(np.arange(len(table.frame)))]
    times = [str(time) for time in column.to_list()]
    if all(_MIDNIGHT.search(time) for time in times):
        times = [_MIDNIGHT.sub("", time) for time in times]
    step = math.ceil(len(times) / 7)
    rotation = ROTATED_TEXT if max(map(len, times)) > 4 else {}
    ax.set_xticks(range(0, len(times), step), times[::step], fontsize="small", **rotation)


def _format_score(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 100 else f"{score:.3g}"
