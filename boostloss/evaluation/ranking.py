"""Rank the models, test the best against the runner-up, and diagnose what a ranking hides."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostloss.evaluation.aggregation import GroupScores, WeightedSums, average_by_group
from boostloss.evaluation.grouping import GroupedCells
from boostloss.evaluation.panel import Panel
from boostloss.evaluation.scoring import score_cells
from boostloss.evaluation.segments import sum_by_code
from boostloss.metrics.batch import Batch, Integers, Score, Values, divide_or_nan
from boostloss.metrics.definition import BUILT_IN_METRICS, Metric

_MIN_TESTED_SERIES = 10
"""With fewer series, there is no significance test."""
_SIGNIFICANCE_LEVEL = 0.05
_HALF_LEVEL_SERIES_COUNT = 30
"""The test on n series has the significance level ``0.05 n / (n + 30)``.

On a few skewed differences the t-test rejects too often, by an amount that falls as 1 / n. At a
level of 0.05 its false positive rate is up to 16% with ten series. This adjustment and the skewness
correction keep it under 6%: see ``python -m benchmarks.significance``.
"""
_TIE_TOLERANCE = 1e-12
"""Scores tie within this relative difference, which the order of summation can cause."""
_MIN_SERIES_PER_DOMINANT = 10
_MAX_DOMINANT_COUNT = 5
_MAX_DOMINANT_FRACTION = 0.01
"""Dominant series number at most a tenth of the group, and at most the larger of 5 and 1%."""


def compute_rank_range(penalties: Values) -> tuple[Values, Values]:
    """Return the minimum and the maximum rank of each score's tie, along the first axis.

    Scores that differ only by rounding tie, and the rank of NaN is NaN.
    """
    values = np.ascontiguousarray(np.moveaxis(penalties, 0, -1))
    order = values.argsort(axis=-1)
    ascending = np.take_along_axis(values, order, axis=-1)
    is_tied = np.isclose(ascending[..., 1:], ascending[..., :-1], rtol=_TIE_TOLERANCE, atol=0)
    # In sorted order, a tie's minimum rank is that of its first member, and its maximum rank is
    # that of its last member.
    best, worst = np.broadcast_to(np.arange(1.0, len(penalties) + 1), (2, *values.shape)).copy()
    best[..., 1:][is_tied] = 0
    worst[..., :-1][is_tied] = np.inf
    ranks = np.empty((2, *values.shape))
    np.put_along_axis(ranks[0], order, np.maximum.accumulate(best, -1), -1)
    np.put_along_axis(ranks[1], order[..., ::-1], np.minimum.accumulate(worst[..., ::-1], -1), -1)
    ranks[:, np.isnan(values)] = np.nan
    return np.moveaxis(ranks[0], -1, 0), np.moveaxis(ranks[1], -1, 0)


class PairedComparison(NamedTuple):
    """One metric's two best models in each group, their difference and its confidence interval."""

    best: Integers
    """The model's index, or -1 if the metric is undefined or the best models tie."""
    runner_up: Integers
    difference: Values
    low: Values
    high: Values


def compare_top_models(
    metric: Metric, result: GroupScores, cells: GroupedCells
) -> PairedComparison:
    """Find the two best models of each group, and test their difference over series."""
    penalties = metric.penalty(result.scores)
    # A last row of NaN is the runner-up if there is only one model.
    penalties = np.vstack([penalties, np.full_like(penalties[:1], np.nan)])
    pair = np.argsort(penalties, axis=0, kind="stable")[:2]
    first, second = np.take_along_axis(penalties, pair, axis=0)
    _, max_ranks = compute_rank_range(penalties)
    has_best = (max_ranks == 1).any(axis=0)
    has_runner_up = has_best & ~np.isnan(second)
    with np.errstate(invalid="ignore"):
        difference = second - first
    low, high = np.full((2, difference.size), np.nan)
    is_testable = has_runner_up & np.isfinite(difference)
    if result.sums is not None and is_testable.any():
        # Select the terms of those two models, and sum them over the cutoffs of each series.
        models = np.where(is_testable, pair, 0)[:, cells.groups]
        terms = result.sums.terms[:, models, np.arange(cells.series.size)]
        terms = sum_by_code(cells.series, terms)
        groups = cells.series_groups
        is_tested = is_testable[groups] & terms[-1].any(axis=0)
        sums = WeightedSums(result.sums.combine, terms[..., is_tested])
        low, high = _compute_group_intervals(metric, sums, groups[is_tested], difference.size)
    return PairedComparison(
        best=np.where(has_best, pair[0], -1),
        runner_up=np.where(has_runner_up, pair[1], -1),
        difference=difference,
        low=low,
        high=high,
    )


def _compute_group_intervals(
    metric: Metric, sums: WeightedSums, groups: Integers, group_count: int
) -> Values:
    """Return the interval of a paired t-test over each group's series, with shape (2, groups).

    The last axis of ``sums`` runs over the series, which are sorted by their ``groups``.
    """
    intervals = np.full((2, group_count), np.nan)
    counts = np.bincount(groups, minlength=group_count)
    for count in np.unique(counts[counts >= _MIN_TESTED_SERIES]):
        # Groups with the same number of series are tested in one call.
        terms = sums.terms[..., counts[groups] == count]
        terms = terms.reshape(*terms.shape[:-1], -1, count)
        with warnings.catch_warnings():
            # SciPy warns if the difference is the same in every series, which is valid here.
            warnings.simplefilter("ignore", RuntimeWarning)
            best, runner_up = _compute_pseudo_values(metric, WeightedSums(sums.combine, terms))
            intervals[:, counts == count] = _compute_paired_interval(runner_up, best)
    return intervals


def _compute_paired_interval(larger: Values, smaller: Values) -> tuple[Values, Values]:
    """Return the paired t-test's interval, widened on the side of the differences' long tail.

    A sample usually lacks the rarest values of that tail. With n pairs, the skewness g of their
    differences, the standard error s and the t quantile q, the Cornish-Fisher expansion shifts that
    bound of the interval by::

        s * g * (2 * q**2 + 1) / (6 * sqrt(n))
    """
    from scipy import stats  # Slow to import, and small panels never need it.

    n = larger.shape[-1]
    alpha = _SIGNIFICANCE_LEVEL * n / (n + _HALF_LEVEL_SERIES_COUNT)
    low, high = stats.ttest_rel(larger, smaller, axis=-1).confidence_interval(1 - alpha)
    quantile = stats.t.isf(alpha / 2, n - 1)
    standard_error = (high - low) / (2 * quantile)
    skewness = np.nan_to_num(stats.skew(larger - smaller, axis=-1, bias=False))
    shift = standard_error * skewness * (2 * quantile**2 + 1) / (6 * np.sqrt(n))
    return low + np.minimum(shift, 0), high + np.maximum(shift, 0)


def _compute_pseudo_values(metric: Metric, sums: WeightedSums) -> Values:
    """Return the jackknife pseudo-value of each of n series.

    With S the penalty of all series, and S[i] that of all but series i::

        value[i] = S + (n - 1) * (mean(S[:]) - S[i])

    For a plain mean, these are the series' own scores. For a root or a ratio, their mean is S and
    their standard error estimates that of S.
    """
    totals = sums.terms.sum(axis=-1, keepdims=True)
    overall = metric.penalty(sums.compute_score(totals))
    leave_one_out = metric.penalty(sums.compute_score(totals - sums.terms))
    n = sums.terms.shape[-1]
    values: Values = overall + (n - 1) * (leave_one_out.mean(-1, keepdims=True) - leave_one_out)
    return values


def count_dominant_series(metric: Metric, result: GroupScores, cells: GroupedCells) -> Integers:
    """Return each group's minimum number of series that sum to over half of some model's score.

    The count is 0 unless it is small, and the score is a sum of non-negative errors.
    """
    # The terms of a pooled bias have both signs.
    is_error = metric.direction == "lower" or (metric.direction == "zero" and not metric.is_ratio)
    if result.sums is None or not is_error or (result.sums.terms[0] < 0).any():
        return np.zeros(cells.group_count, np.int64)
    groups = cells.series_groups
    series_counts = np.bincount(groups)
    starts = series_counts.cumsum() - series_counts
    limits = np.minimum(
        series_counts // _MIN_SERIES_PER_DOMINANT,
        np.maximum(_MAX_DOMINANT_FRACTION * series_counts, _MAX_DOMINANT_COUNT),
    )
    counts = np.full(series_counts.size, np.inf)
    for terms in sum_by_code(cells.series, result.sums.terms[0, :-1]):  # The last is all zeros.
        with np.errstate(invalid="ignore"):
            fractions = np.nan_to_num(divide_or_nan(terms, np.bincount(groups, terms)[groups]))
        is_candidate = np.maximum.reduceat(fractions, starts) * limits > 0.5
        if is_candidate.any():  # This skips the sort for most metrics.
            cumulative = np.append(0, fractions[np.lexsort((-fractions, groups))].cumsum())
            stops = cumulative.searchsorted(cumulative[starts] + 0.5, "right")
            counts = np.minimum(counts, np.where(is_candidate, stops - starts, np.inf))
    return np.where(counts <= limits, counts, 0).astype(np.int64)


def compute_bias_checks(panel: Panel, cells: GroupedCells) -> tuple[Values, dict[str, float]]:
    """Return ``report.CHECKS`` with shape (models, checks, groups), and the bias over all groups.

    The checks are in units of demand, so ``cells`` must be unweighted.
    """
    unserved_metric = replace(BUILT_IN_METRICS["bias"], formula=_score_unserved_demand)
    bias, unserved = score_cells(panel, [BUILT_IN_METRICS["bias"], unserved_metric], cells)
    sizes = cells.segments.lengths.astype(np.float64)
    is_slow, is_fast = _split_by_demand_rate(panel, cells, bias.means[0])
    checks = [(bias, sizes), (bias, sizes * is_slow), (bias, sizes * is_fast), (unserved, sizes)]
    ungrouped = cells._replace(groups=np.zeros_like(cells.groups))
    total_bias = average_by_group(bias, ungrouped, sizes).scores[:, 0]
    return (
        np.stack([average_by_group(score, cells, weights).scores for score, weights in checks], 1),
        dict(zip(panel.models, total_bias.tolist(), strict=True)),
    )


def _score_unserved_demand(batch: Batch) -> Score:
    """Return the fraction of the demand in periods with a forecast of at most 0."""
    demand = np.maximum(batch.y, 0)
    return Score(divide_or_nan, batch.mean(demand * (batch.p <= 0)), batch.mean(demand))


def _split_by_demand_rate(panel: Panel, cells: GroupedCells, forecasts: Values) -> Values:
    """Return masks of the cells of slow and of fast series, both zero if all rates are equal.

    The rate is from the history, or else from the models' mean forecast. Splitting on the scored
    demand would cause selection bias: an unbiased forecast would be too high for the slow half.
    """
    if panel.has_history:
        rates = panel.compute_history_means()
    else:
        sizes = cells.segments.lengths
        totals = np.bincount(cells.windows, np.nansum(forecasts, axis=0) * sizes)
        rates = divide_or_nan(totals, np.bincount(cells.windows, sizes))
    # Single precision makes rates equal if they differ only by rounding.
    rates = np.nan_to_num(rates).astype(np.float32)
    median = np.median(rates)
    is_fast = rates > median if median < rates.max() else rates == median
    masks: Values = np.stack([~is_fast, is_fast])[:, cells.windows] * float(not is_fast.all())
    return masks
