"""Rank correlations between metrics, and their principal components."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from textwrap import fill
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from numpy.typing import NDArray

from boostloss.evaluation.aggregation import aggregate_scores
from boostloss.evaluation.api import prepare_comparison
from boostloss.evaluation.ranking import compute_rank_range
from boostloss.evaluation.scoring import Metrics, score_cells
from boostloss.evaluation.segments import BLOCK_SIZE
from boostloss.metrics.batch import Integers, Values, divide_or_nan
from boostloss.plots.drawing import (
    GREY,
    LITERAL_TEXT,
    PALETTE,
    ROTATED_TEXT,
    draw_heatmap,
    get_or_create_axes,
    measure_texts,
    wrap_text,
)

_AXIS_LIMIT = 1.15
"""The axis limit of the loadings plot. The metrics' names are listed to the right of it."""
_CLUSTER_DISTANCE = 0.11
"""Arrows whose tips are closer than this share one number, since two would overlap."""

type Over = Literal["totals", "series"]


class _MetricCorrelation(NamedTuple):
    """Spearman correlations between the metrics that distinguish some models."""

    metrics: list[str]
    matrix: Values
    coverage: Values
    """For each metric, the fraction of series in which it ranks the models."""
    excluded_metrics: list[str]
    description: str
    """What was ranked, for the title."""


def metric_correlation(
    df: Any,
    metrics: Metrics | None = None,
    *,
    over: Over = "totals",
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot the Spearman correlation between the model ranks of each pair of metrics.

    The forecast of all zeros is one of the models. ``over="totals"`` ranks the models once, by
    their summary scores. ``over="series"`` ranks them within each series, and averages the
    correlations over the series in which both metrics distinguish some models; it takes no ``agg``
    or ``weights``.

    Every metric is oriented so that +1 means agreement on which model is better. Metrics that agree
    are adjacent.

    Parameters
    ----------
    df : pandas or polars DataFrame
        The forecasts, as for ``compare``.
    metrics : list or dict, optional
        The metrics, as for ``compare``.
    over : {"totals", "series"}
        Rank the models once, or within each series.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.
    **options : Any
        Other arguments of ``compare``, except ``by``.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage  # Slow to import.

    correlation = _compute_correlation(df, metrics, over, **options)
    order = leaves_list(
        linkage(np.nan_to_num(correlation.matrix), "average", optimal_ordering=True)
    )
    matrix = correlation.matrix[np.ix_(order, order)]
    names = _format_labels(correlation)
    metric_count = len(order)
    texts = [[_format_correlation(rho) for rho in row] for row in matrix]

    character_count, line_count = measure_texts(names)
    side_inches = max((0.3 + 0.22 * (line_count - 1)) * metric_count, 3.5) + 0.06 * character_count
    ax = get_or_create_axes(ax, side_inches + 1.6, side_inches + 0.8)
    image = draw_heatmap(ax, matrix, texts, cmap="RdBu", vmin=-1, vmax=1)
    ax.set_xticks(
        range(metric_count),
        [wrap_text(correlation.metrics[i]) for i in order],
        **ROTATED_TEXT,
        **LITERAL_TEXT,
    )
    ax.set_yticks(range(metric_count), [names[i] for i in order], **LITERAL_TEXT)
    ax.figure.colorbar(image, ax=ax, label="Spearman correlation", shrink=0.6, ticks=[-1, 0, 1])
    ax.set_title(f"Agreement between metrics\n{correlation.description}", wrap=True)
    ax.set_xlabel(_format_footnote(correlation), color=GREY, fontsize="small", **LITERAL_TEXT)
    return ax


def metric_loadings(
    df: Any,
    metrics: Metrics | None = None,
    *,
    over: Over = "series",
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot the metrics' loadings on the first two principal components of their correlations.

    The correlations are those of ``metric_correlation``. Arrows that point the same way belong to
    metrics that prefer the same models, and a short arrow to one that the two components describe
    poorly. Arrows that end together share a number, which the list explains.

    Parameters
    ----------
    df : pandas or polars DataFrame
        The forecasts, as for ``compare``.
    metrics : list or dict, optional
        The metrics, as for ``compare``.
    over : {"totals", "series"}
        Rank the models once, or within each series.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.
    **options : Any
        Other arguments of ``compare``, except ``by``.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    correlation = _compute_correlation(df, metrics, over, **options)
    loadings, variance_ratios = _compute_loadings(correlation.matrix)
    names = _format_labels(correlation)

    character_count, line_count = measure_texts(names)
    right = _AXIS_LIMIT + 0.2 + 0.037 * character_count
    inches_per_unit = max(2.2, 0.075 * line_count * len(names))
    ax = get_or_create_axes(
        ax, 0.8 + inches_per_unit * (_AXIS_LIMIT + right), 1.5 + inches_per_unit * 2 * _AXIS_LIMIT
    )
    guide_style: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "alpha": 0.8}
    ax.add_patch(Circle((0, 0), 1, fill=False, **guide_style))
    ax.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], **guide_style)
    origin = np.zeros(len(names))
    clusters = _cluster_loadings(loadings)
    colours = np.empty(len(names), object)
    spacing = min(0.1 * line_count, 2 * _AXIS_LIMIT / len(names))
    heights = spacing * (len(names) / 2 - 0.5 - np.arange(len(names)))
    for number, (members, colour) in enumerate(zip(clusters, cycle(PALETTE)), 1):
        colours[members] = colour
        tip = loadings[members].mean(axis=0)
        label_box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": colour}
        label_position = tip * (1 + 0.06 / max(np.hypot(*tip), 0.06))
        for x, y in (label_position, (_AXIS_LIMIT + 0.08, heights[0])):
            ax.text(x, y, str(number), ha="center", va="center", size="x-small", bbox=label_box)
        for member, height in zip(members, heights, strict=False):
            ax.text(
                _AXIS_LIMIT + 0.17, height, names[member], va="center", size="small", **LITERAL_TEXT
            )
        heights = heights[members.size :]
    arrow_style: dict[str, Any] = {"angles": "xy", "units": "xy", "scale": 1, "width": 0.008}
    ax.quiver(origin, origin, *loadings.T, color=list(colours), headwidth=4, **arrow_style)

    ticks = [-1, -0.5, 0, 0.5, 1]
    ax.set(
        xticks=ticks,
        yticks=ticks,
        aspect="equal",
        xlim=(-_AXIS_LIMIT, right),
        ylim=(-_AXIS_LIMIT, _AXIS_LIMIT),
    )
    ax.spines[:].set_visible(False)
    ax.grid(visible=False)
    ax.set_title(f"Principal components of the metrics\n{correlation.description}", wrap=True)
    first, second = (f"Component {i + 1} ({variance_ratios[i]:.0%} of variance)" for i in range(2))
    ax.set_xlabel(f"{first}\n{_format_footnote(correlation)}".strip(), **LITERAL_TEXT)
    ax.set_ylabel(second)
    return ax


def _format_labels(correlation: _MetricCorrelation) -> list[str]:
    """Return the metrics' names, with their coverage if it is below half of the series."""
    return [
        wrap_text(name if fraction >= 0.5 else f"{name} ({100 * fraction:.2g}% of series)")
        for name, fraction in zip(correlation.metrics, correlation.coverage, strict=True)
    ]


def _format_footnote(correlation: _MetricCorrelation) -> str:
    excluded_metrics = ", ".join(correlation.excluded_metrics)
    if not excluded_metrics:
        return ""
    return fill(f"Undefined, or equal for all models: {excluded_metrics}", 60)


def _format_correlation(rho: float) -> str:
    """Format ``rho`` with two decimals and no leading zero, to fit small cells."""
    if np.isnan(rho):
        return "-"
    return f"{rho:z.2f}".replace("1.00", "1").replace("0.", ".")


def _cluster_loadings(loadings: Values) -> list[Integers]:
    """Return the indices of each cluster of nearby arrow tips, clockwise from the left."""
    from scipy.cluster.hierarchy import fcluster, linkage

    labels = fcluster(linkage(loadings, "centroid"), _CLUSTER_DISTANCE, "distance")
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return sorted(clusters, key=lambda members: -np.arctan2(*loadings[members].mean(axis=0)[::-1]))


def _compute_correlation(
    df: Any, metrics: Metrics | None, over: Over, **options: Any
) -> _MetricCorrelation:
    """Correlate the ranks that metrics give the models: on their totals, or series by series."""
    if over not in ("totals", "series"):
        raise ValueError(f"over must be 'totals' or 'series', got {over!r}.")
    if unsupported := options.keys() & ({"by"} if over == "totals" else {"by", "agg", "weights"}):
        raise TypeError(f"over={over!r} does not accept the argument {min(unsupported)!r}.")
    agg = options.pop("agg", None)
    panel, cells, selected_metrics = prepare_comparison(metrics, df=df, **options)
    names = [str(metric.name) for metric in selected_metrics]
    model_count = len(panel.models)
    series_count = cells.groups.size
    if over == "totals":
        summaries = [
            (summary.scores, summary.n_undefined)
            for summary in aggregate_scores(panel, selected_metrics, cells, agg, robust=True)
        ]
        scores: Iterable[Values] = (totals for totals, _ in summaries)
        defined_fraction = (
            1 - np.concatenate([undefined for _, undefined in summaries]) / cells.count_series()
        )
        description = f"totals of {model_count} models"
        series_count = 1  # The totals are ranked as one series would be.
    else:
        scores = (score.value for score in score_cells(panel, selected_metrics, cells))
        defined_fraction = np.ones(len(names))  # has_ranks accounts for undefined scores.
        description = f"{model_count} models within each of {series_count:,} series"

    # To save memory, keep only the ranks, as small integers. The scores are computed lazily.
    ranks = np.empty((len(names), series_count, model_count), np.min_scalar_type(-2 * model_count))
    for index, (metric, values) in enumerate(zip(selected_metrics, scores, strict=True)):
        for chunk in _chunk_series(series_count, model_count):
            ranks[index, chunk] = _compute_centred_ranks(metric.penalty(values[:, chunk])).T
    has_ranks = np.asarray(ranks.any(axis=-1), np.float64)
    is_included = has_ranks.sum(axis=1) > 0
    if is_included.sum() < 2:
        raise ValueError(
            "metrics must contain two metrics that are defined and distinguish some models, but "
            f"{is_included.sum()} of {names} do. Pass more metrics, or other models."
        )
    sums = sum(
        _sum_spearman_correlations(ranks[is_included, chunk])
        for chunk in _chunk_series(series_count, model_count)
    )
    return _MetricCorrelation(
        metrics=[name for name, included in zip(names, is_included, strict=True) if included],
        matrix=np.clip(
            divide_or_nan(sums, has_ranks[is_included] @ has_ranks[is_included].T), -1, 1
        ),
        coverage=(defined_fraction * has_ranks.mean(axis=1))[is_included],
        excluded_metrics=[
            name for name, included in zip(names, is_included, strict=True) if not included
        ],
        description=description,
    )


def _compute_loadings(matrix: Values) -> tuple[Values, Values]:
    """Return the loadings on the first two components, and their explained variance ratios."""
    # Two metrics that are never defined for the same series count as unrelated.
    variances, vectors = np.linalg.eigh(np.nan_to_num(matrix))
    variances = np.maximum(variances, 0)[::-1]
    leading_vectors = vectors[:, ::-1][:, :2]  # eigh returns the largest last.
    loadings = leading_vectors * np.sqrt(variances[:2])
    # The sign of a component is arbitrary. Choose the one that makes its loadings sum to above 0.
    signs = np.where(loadings.sum(axis=0) < 0, -1, 1)
    return loadings * signs, variances[:2] / variances.sum()


def _chunk_series(series_count: int, model_count: int) -> Iterator[slice]:
    chunk_size = max(BLOCK_SIZE // model_count, 1)
    return (slice(start, start + chunk_size) for start in range(0, series_count, chunk_size))


def _compute_centred_ranks(penalties: Values) -> Values:
    """Return twice each model's offset from the mean rank; zeros where any score is NaN."""
    min_rank, max_rank = compute_rank_range(penalties)  # Tied models share their mean rank.
    return np.where(np.isnan(penalties).any(axis=0), 0, min_rank + max_rank - len(penalties) - 1)


def _sum_spearman_correlations(ranks: NDArray[Any]) -> Values:
    """Sum Spearman's rho over the series. It is the cosine between two metrics' centred ranks."""
    values = ranks.astype(np.float64)
    unit_vectors = np.nan_to_num(
        divide_or_nan(values, np.linalg.norm(values, axis=-1, keepdims=True))
    )
    flat = unit_vectors.reshape(len(ranks), -1)
    return np.asarray(flat @ flat.T)
