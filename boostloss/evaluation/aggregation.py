"""Reduce the cells of each group to one score, for both ``evaluate`` and ``compare``."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple, Self

import numpy as np

from boostloss.evaluation.grouping import GroupedCells
from boostloss.evaluation.panel import Panel
from boostloss.evaluation.scoring import score_cells
from boostloss.evaluation.segments import sort_by_code, sum_by_code
from boostloss.metrics.batch import Integers, Score, Values, divide_or_nan
from boostloss.metrics.definition import Metric

type Aggregation = Literal["mean", "median", "pooled"]

_FLAT_FRACTION = 0.1
"""A nearly flat history has a naive MSE below this fraction of its group's lower quartile."""
_MAX_FLAT_RELATIVE_MSE = 1e-3
"""A history whose RMS change exceeds about 3% of its mean is never flat relative to that mean."""


class WeightedSums(NamedTuple):
    """A score in a form that is additive over cells."""

    combine: Callable[..., Values]
    terms: Values
    """Along the first axis: each of the score's means times the weight, and then the weight."""

    @classmethod
    def from_score(cls, score: Score, weights: Values) -> Self:
        terms = np.stack(np.broadcast_arrays(*score.means, 1.0))
        terms[:, np.isnan(terms).any(axis=0) | (weights == 0)] = 0
        terms *= weights
        return cls(score.combine, terms)

    def compute_score(self, totals: Values) -> Values:
        """Return the score of some cells, given the sums of their ``terms``."""
        return Score(self.combine, *divide_or_nan(totals[:-1], totals[-1])).value


class GroupScores(NamedTuple):
    """One metric's scores, with the shape (models, groups)."""

    scores: Values
    n_undefined: Integers
    """For each group, the number of series with a cell that is excluded for some model."""
    sums: WeightedSums | None
    """The terms of the scores, if they are additive."""
    n_flat: Integers | None = None
    """For each group, the number of series that are down-weighted for a nearly flat history."""


def aggregate_scores(
    panel: Panel,
    metrics: Sequence[Metric],
    cells: GroupedCells,
    agg: Aggregation | None,
    *,
    robust: bool = False,
) -> Iterator[GroupScores]:
    """Aggregate each metric's defined scores by group.

    With ``agg=None`` this is the mean over the cells, with any square root applied after
    aggregation. ``robust`` then also down-weights nearly flat histories in scaled metrics.
    """
    if agg not in (None, "mean", "median", "pooled"):
        raise ValueError(f"agg must be 'mean', 'median' or 'pooled', not {agg!r}.")
    if agg == "median" and panel.options.weights is not None:
        raise ValueError("agg='median' requires weights=None. Pass agg='mean' or 'pooled'.")
    # A user's function can be pooled only by calling it on all the rows of a group.
    row_pooled = [
        metric
        for metric in metrics
        if metric.is_user_defined
        and metric.required_input != "order"
        and _is_pooled(metric, cells, agg)
    ]
    by_group = score_cells(panel, row_pooled, cells.merge_by_group()) if row_pooled else iter(())
    by_cell = score_cells(panel, [metric for metric in metrics if metric not in row_pooled], cells)
    get_history_weights = cache(partial(_compute_history_weights, panel, cells))
    for metric in metrics:
        if metric in row_pooled:
            scores = next(by_group).value
            yield GroupScores(scores, _count_undefined(cells, scores[:, cells.groups]), None)
            continue
        score = next(by_cell)
        is_pooled = _is_pooled(metric, cells, agg)
        weights = cells.weights * cells.segments.lengths if is_pooled else cells.weights
        if (
            robust
            and agg is None
            and metric.required_input == "history"
            and not metric.is_user_defined
        ):
            history_weights = get_history_weights(metric.kwargs["seasonality"])
            result = average_by_group(score, cells, weights * history_weights)
            yield result._replace(n_flat=cells.count_series(history_weights < 1))
        elif is_pooled or agg is None:
            yield average_by_group(score, cells, weights)
        elif score.is_root and panel.table.cutoffs is not None:
            yield _aggregate_series_roots(score, cells, agg)
        elif agg == "mean":
            yield average_by_group(Score.from_result(score.value), cells, cells.weights)
        else:
            values = score.value
            medians = _compute_medians(cells.groups, values)
            yield GroupScores(medians, _count_undefined(cells, values), None)


def average_by_group(score: Score, cells: GroupedCells, weights: Values) -> GroupScores:
    """Average each of the means of ``score`` over each group, and then combine them."""
    sums = WeightedSums.from_score(score, weights)
    scores = sums.compute_score(cells.sum_by_group(sums.terms))
    return GroupScores(scores, _count_undefined(cells, scores[:, cells.groups], *score.means), sums)


def _is_pooled(metric: Metric, cells: GroupedCells, agg: Aggregation | None) -> bool:
    """Return whether to score all the rows of a group as one sample.

    The mean of a ratio is pooled, or it would exclude the series with zero demand. So is the mean
    over groups that split windows, since the RMSE of a single step is its absolute error.
    """
    return agg == "pooled" or (agg != "median" and (metric.is_ratio or cells.splits_windows))


def _aggregate_series_roots(score: Score, cells: GroupedCells, agg: Aggregation) -> GroupScores:
    """Pool the cutoffs of each series, apply the square root, and then aggregate over series."""
    series = cells.series
    sums = WeightedSums.from_score(score, cells.weights * cells.segments.lengths)
    roots = sums.compute_score(sum_by_code(series, sums.terms))
    n_undefined = _count_undefined(cells, score.value)
    if agg == "median":
        return GroupScores(_compute_medians(cells.series_groups, roots), n_undefined, None)
    # The cells of a series share its weight, so that it counts once however many cutoffs it has.
    weights = cells.weights / np.bincount(series)[series]
    result = average_by_group(Score.from_result(roots[:, series]), cells, weights)
    return result._replace(n_undefined=n_undefined)


def _count_undefined(cells: GroupedCells, *values: Values) -> Integers:
    """Count the series of each group that have a cell that is NaN for some model."""
    is_missing = np.logical_or.reduce([np.isnan(means) for means in values])
    # A model that lacks a quantile is NaN in every cell, and is ignored here.
    is_scored = ~is_missing.all(axis=1)
    return cells.count_series(
        is_missing[is_scored].any(axis=0) if is_scored.any() else is_missing[0]
    )


def _compute_medians(groups: Integers, values: Values) -> Values:
    """Return the median of each model's values in each group, ignoring NaN."""
    medians = []
    for model_values in values:
        ascending, starts, counts = sort_by_code(groups, model_values)
        lower = ascending[starts + np.maximum(counts - 1, 0) // 2]
        upper = ascending[starts + counts // 2]
        medians.append((lower + upper) / 2)
    return np.array(medians)


def _compute_lower_quartiles(groups: Integers, values: Values) -> Values:
    """Return, for each element, the lower quartile of its group's values, ignoring NaN."""
    ascending, starts, counts = sort_by_code(groups, values)
    return np.asarray(ascending[starts + np.maximum(counts - 1, 0) // 4][groups])


def _compute_history_weights(panel: Panel, cells: GroupedCells, seasonality: int) -> Values:
    """Return each cell's weight in a scaled metric: 1 unless its history is nearly flat.

    With s the naive MSE of a history, m its mean of abs(y), and Q1 the group's lower quartile::

        threshold = max(0.1 * Q1(s), m**2 * min(0.1 * Q1(s / m**2), 0.001))
        weight = min(s / threshold, 1) ** 2

    The second term finds a large, flat series among small ones. The square takes
    ``weight * MSE / s`` to 0 with s, which is continuous with the exclusion of constant histories.
    The weights depend on neither the scored demand nor the forecasts, so a metric keeps its optimal
    forecast, and a model's score does not depend on the other models.
    """
    scales = panel.get_naive_errors(seasonality).mse[cells.windows]
    scales = np.where(scales > 0, scales, np.nan)
    squared_means = panel.get_history("scales").compute_mean_demand()[cells.windows] ** 2
    relative_thresholds = np.minimum(
        _FLAT_FRACTION
        * _compute_lower_quartiles(cells.groups, divide_or_nan(scales, squared_means)),
        _MAX_FLAT_RELATIVE_MSE,
    )
    thresholds = np.maximum(
        _FLAT_FRACTION * _compute_lower_quartiles(cells.groups, scales),
        relative_thresholds * squared_means,
    )
    return np.asarray(np.fmin(divide_or_nan(scales, thresholds), 1) ** 2)
