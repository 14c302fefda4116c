"""Map ``BoostedRegressor``'s prediction of a non-zero label to the prediction of minimum risk.

The final prediction is the main model's times a factor from a small table. The factor depends on
that prediction and on the zero classifier's margin, and is 0 where a zero is likely. The table is
computed from the same hurdle model that ``BoostedDistribution`` uses.
"""

from typing import Any, TypedDict

import numpy as np

from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset
from boostloss._objective.cost_groups import assign_cost_groups
from boostloss._objective.link import Link
from boostloss._typing import Floats
from boostloss._validation import sample_column_rows, sample_row_indices
from boostloss.estimator.cross_fitting import OutOfFold
from boostloss.estimator.hurdle import fit_hurdle_stage
from boostloss.estimator.main_model import MainModel
from boostloss.estimator.residual_quantiles import ResidualQuantileTable
from boostloss.estimator.risk import Distributions, RiskMinimizer
from boostloss.estimator.target_transform import TargetTransformer
from boostloss.losses.loss import Loss
from boostloss.losses.smoothness import compute_loss_or_inf, has_kink, has_two_minima

_MAX_SMALL_COUNT = 10
_SMALL_COUNT_FRACTION = 0.1
"""Rounding matters if this fraction of the labels are at most ``_MAX_SMALL_COUNT`` steps."""
_NO_SHRINKAGE_ZERO_FRACTION = 0.1
"""From this fraction of zeros, the residual quantiles alone set the level of the predictions."""
_MIN_INTEGER_FRACTION = 0.9
"""Predictions are rounded if more than this fraction of the table's optima are whole steps."""
_SAMPLE_SIZE = 10_000
_LABEL_SAMPLE_SIZE = 100_000
_PREDICTION_BIN_COUNT = 64
_LOG_ODDS = np.sinh(np.linspace(-3.3, 3.3, 191))
"""Bin centers at even indices, and bin edges at odd ones. They are densest near 0."""
_MAX_FACTOR = 4.0
_MIN_RELATIVE_GAP = 1e-5
"""Predictions that are closer than this may differ only by float32 rounding."""
_MAX_EXACT_INTEGER = 2**53


class MultiplierTable(TypedDict):
    """The type of ``decision_``. Its values are plain, so it can be served without boostloss."""

    size_edges: Floats
    """The edges between the table's rows, as predictions of the main model."""
    gate_edges: Floats
    """The edges between its columns, as margins of the zero classifier."""
    factors: Floats
    step: float
    """Predictions are rounded to multiples of this, unless it is 0."""


def apply_multipliers(table: MultiplierTable, p: Floats, margins: Floats | float) -> Floats:
    """Return the final predictions, from the main model's and the zero classifier's margins."""
    row_indices = table["size_edges"].searchsorted(p)
    column_indices = table["gate_edges"].searchsorted(margins)
    factors = table["factors"][row_indices, column_indices]
    return _round_to_step(p * factors, table["step"]) + 0.0  # Adding 0 turns -0.0 into 0.0.


def select_table_loss(loss: Loss, train: Dataset) -> Loss:
    """Return the loss to build the table for. One table serves all rows, so it reads no columns.

    The median row's loss is used if all rows have the same cost ratio, as for an error divided by
    a capacity. It is also used if the loss has two minima, since trees alone would then be worse
    than a constant zero. Otherwise the loss keeps its columns, and the table only rounds.
    """
    if not (loss.columns and train.y.any()):
        return loss
    rows = sample_column_rows(train.columns)
    label = float(np.median(train.drop_zero_labels().sample_rows(_SAMPLE_SIZE).y))
    median_loss = loss.bind(
        {name: float(values[len(values) // 2]) for name, values in rows.items()}
    )
    is_uniform = not np.ptp(assign_cost_groups(loss, rows, label))
    return median_loss if is_uniform or has_two_minima(median_loss, label) else loss


def is_table_required(loss: Loss, train: Dataset) -> bool:
    """Return whether the optimal prediction jumps to zero or between counts, unlike a tree sum."""
    nonzero_labels = train.y[train.y != 0]
    if not nonzero_labels.size:
        return False
    y = nonzero_labels[sample_row_indices(nonzero_labels.size, _LABEL_SAMPLE_SIZE)]
    median = float(np.quantile(y, 0.5, method="nearest"))
    if loss.columns:  # The table cannot hold each row's own costs, so it only rounds.
        mean_loss = loss.average_over_columns(sample_column_rows(train.columns))
        return has_kink(mean_loss, median) and _has_small_counts(y)
    if nonzero_labels.size < len(train):
        return has_kink(loss, median) or has_two_minima(loss, median)
    return has_kink(loss, median) and _has_small_counts(y)


def fit_multiplier_table(
    loss: Loss, backend: Backend, train: Dataset, main: MainModel
) -> tuple[MultiplierTable, Any, float]:
    """Return the table, the zero classifier or None, and the classifier's importance weight."""
    assert main.out_of_fold is not None
    nonzero = train.drop_zero_labels()
    step = find_step(nonzero.y)
    if loss.columns:
        return _fit_rounding_table(loss, main.link, main.out_of_fold, step), None, 0.0
    transformer = TargetTransformer.from_dataset(nonzero)
    held_out, margins = main.out_of_fold
    residual_quantiles = ResidualQuantileTable.from_held_out(
        transformer,
        transformer.transform_dataset(held_out),
        location=transformer.transform(main.link.compute_prediction(margins)),
        scale=np.ones(len(held_out)),
    )

    def predict_nonzero(X: Any) -> tuple[Floats, Floats]:
        p = main.predict(X)
        return transformer.transform(p), p

    # Factors that differ by prediction would violate monotone constraints.
    bin_count = 1 if backend.has_monotone_constraints else _PREDICTION_BIN_COUNT
    sample_X = train.sample_rows(_SAMPLE_SIZE).X
    size_edges, bin_medians = _bin_predictions(main.predict(sample_X), bin_count)
    location = transformer.transform(bin_medians)

    hurdle = fit_hurdle_stage(backend, train, predict_nonzero, sample_X)
    gate_edges: Floats = np.empty(0)
    probabilities: Floats = np.ones((len(location), 1))
    if hurdle.classifier is not None:
        intercept, slope, _ = hurdle.platt_coefficients
        margins = (_LOG_ODDS - intercept) / slope
        gate_edges = margins[1::2]
        probabilities = hurdle.compute_probability(margins[::2], location[:, None])

    minimizer = RiskMinimizer(loss, residual_quantiles, {})
    optima = _tabulate_optima(minimizer, location, probabilities)
    nonzero_optima = _tabulate_optima(minimizer, location, np.ones((len(location), 1)))

    # As zeros become rare, the prediction at P(y != 0) = 1 is shrunk towards the main model's.
    weight = min(train.compute_mean(train.y == 0) / _NO_SHRINKAGE_ZERO_FRACTION, 1.0)
    if _has_small_counts(nonzero.y):
        weight = 1.0
    denominators = weight * bin_medians[:, None] + (1 - weight) * nonzero_optima
    factors = np.divide(optima, denominators, out=(optima != 0) * 1.0, where=denominators != 0)
    factors = factors.clip(0, _MAX_FACTOR)
    if backend.has_monotone_constraints:
        factors = np.maximum.accumulate(factors, axis=1)

    if np.mean(np.isclose(optima, _round_to_step(optima, step), atol=0)) <= _MIN_INTEGER_FRACTION:
        step = 0.0
    table = MultiplierTable(
        size_edges=size_edges, gate_edges=gate_edges, factors=factors, step=step
    )
    return table, hurdle.classifier, hurdle.importance_weight


def find_step(y: Floats) -> float:
    """Return the unit of which these non-zero labels are integer multiples, or 0 if there is none.

    >>> [find_step(np.array(y)) for y in ([2.0, 5.0], [12.0, 18.0], [0.5, 2.0], [1.0, 1.7])]
    [1.0, 6.0, 0.5, 0.0]
    """
    min_abs_y = float(np.abs(y).min())
    multiples = y / min_abs_y
    if np.allclose(multiples, multiples.round(), rtol=4 * np.finfo(y.dtype).eps, atol=0):
        return min_abs_y
    is_integer = np.array_equal(y, y.round()) and np.abs(y).max() < _MAX_EXACT_INTEGER
    return float(np.gcd.reduce(y.astype(np.int64))) if is_integer else 0.0


def _round_to_step(values: Floats, step: float) -> Floats:
    return step * np.round(values / step) if step else values


def _fit_rounding_table(
    loss: Loss, link: Link, out_of_fold: OutOfFold, step: float
) -> MultiplierTable:
    """Return a table that only rounds to ``step``, and only if that lowers the held-out loss."""
    held_out, margins = out_of_fold
    loss = loss.bind(held_out.labels.broadcast_columns)
    p = link.compute_prediction(margins)
    rounded_loss, unrounded_loss = (
        held_out.compute_mean(compute_loss_or_inf(loss, held_out.y, predictions))
        for predictions in (_round_to_step(p, step), p)
    )
    return MultiplierTable(
        size_edges=np.empty(0),
        gate_edges=np.empty(0),
        factors=np.ones((1, 1)),
        step=step if rounded_loss <= unrounded_loss else 0.0,
    )


def _has_small_counts(y: Floats) -> bool:
    return bool(np.quantile(np.abs(y), _SMALL_COUNT_FRACTION) <= _MAX_SMALL_COUNT * find_step(y))


def _bin_predictions(p: Floats, bin_count: int) -> tuple[Floats, Floats]:
    """Return the edges of bins of about equal frequency, and the median of each bin."""
    p = np.sort(p)
    # Edges lie in gaps, so that rounding errors in serving move no frequent value across one.
    gaps = np.flatnonzero(np.diff(p) > _MIN_RELATIVE_GAP * np.abs(p[1:])) + 1
    gap_indices = gaps.searchsorted(np.arange(1, bin_count) * len(p) / bin_count)
    starts = gaps[np.unique(np.minimum(gap_indices, len(gaps) - 1))] if len(gaps) else gaps
    medians = np.array([np.median(values) for values in np.split(p, starts)])
    return (p[starts - 1] + p[starts]) / 2, medians


def _tabulate_optima(minimizer: RiskMinimizer, location: Floats, probabilities: Floats) -> Floats:
    """Return the optimal prediction for each location and each of its values of P(y != 0)."""
    bins = Distributions(location, np.ones_like(location), {})
    bin_indices = np.indices(probabilities.shape)[0].ravel()
    optima = minimizer.predict_bins(bins, bin_indices, probabilities.ravel())
    return optima.reshape(probabilities.shape)
