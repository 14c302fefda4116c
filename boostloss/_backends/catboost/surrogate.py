"""The surrogate objective for CatBoost, which passes a few hundred rows at a time.

An objective is told neither the round nor the parameters, and has no sums over all rows.
"""

import numpy as np

from boostloss._jit.binning import compute_binned_mean
from boostloss._objective import label_histogram as ranges
from boostloss._objective.booster_state import BoosterState
from boostloss._objective.config import BackendConfig
from boostloss._objective.objective import SurrogateObjective
from boostloss._objective.surrogate import Schedule, Surrogate, compute_relaxation
from boostloss._typing import Array, Floats, Namespace

_RELAXATION = 1.5
"""The factor on steps near a kink, at a high learning rate or while predictions must grow."""
_MIN_HESSIAN_PER_BINNED_MEAN = 0.3
"""See ``CatBoostSurrogate``. Without this bound, leaves of large labels overfit."""
_ZERO_FRACTION_WEIGHT = 0.3
"""That preconditioner is at most ``(_ZERO_FRACTION_WEIGHT * zero_fraction) ** -0.5``."""
_GAP_PER_PENALTY_FACTOR = 50.0
_ROWS_PER_PENALTY_FACTOR = 5.0
"""Smaller gaps, and smaller groups at a gap, get no extra penalty. More would slow a small group's
convergence from 0."""

# The initial step.
_PROBE_FRACTION = 1e-12
"""The first step, as a fraction of the intercept. No later prediction is that small by accident."""
_DOMINANT_HESSIAN = 1e14
"""It makes any penalty negligible."""
_LOWER_HALF_WEIGHT = 0.01
_CONSTANT_TOLERANCE = 1e-3
"""Predictions within this relative range count as constant."""

# The checks.
_MIN_BATCH_SIZE = 20
_MAX_MEDIAN_RATIO = 2.0
"""The median of a larger batch must be within this factor of the range of the known labels."""
_MAX_MEAN_PER_SPREAD = 8.0
"""For labels that are more spreads away from 0, a prediction near 0 is never acceptable."""
_NEAR_ZERO_FRACTION = 0.1
"""This fraction of the intercept replaces a prediction of 0, where a loss may be infinite."""
_MAX_LOSS_INCREASE = 0.2
"""The fraction of the intercept's loss that rows in empty leaves may add at worst."""


class CatBoostSurrogate(Surrogate):
    """Approximates the split scores of weighted least squares, as CatBoost's ignore the Hessian.

    With weights ``1 / y ** 2``, ``sum(gradient) ** 2 / row_count`` has the right size once the
    gradient is multiplied by the magnitude. That also weakens the L2 penalty on large predictions,
    so the Hessian gets a lower bound, and zero labels limit the factor. The bound never shortens a
    row's step below the magnitude, or distant rows would not converge.
    """

    def __call__(
        self, y: Array, p: Array, weight: Array, schedule: Schedule, xp: Namespace
    ) -> tuple[Array, Array]:
        gradient, hessian = super().__call__(y, p, weight, schedule, xp)
        if not (self.properties.is_least_squares and self.properties.is_relative):
            return gradient, hessian
        magnitude = self.properties.compute_magnitude(p, xp)
        relative_magnitude = self.properties.compute_relative_magnitude(p, xp)
        error = self.config.max_relative_error * magnitude
        probe_label = self._compute_probe_label(p, magnitude, xp)
        hessian_at_p = self._compute_abs_gradient(probe_label, xp.copysign(error, p), xp) / error
        mean_ratio = compute_binned_mean(hessian / hessian_at_p, weight, relative_magnitude)
        min_hessian = _MIN_HESSIAN_PER_BINNED_MEAN * mean_ratio * hessian_at_p
        hessian = xp.maximum(hessian, xp.minimum(min_hessian, xp.abs(gradient) / magnitude))
        zero_term = _ZERO_FRACTION_WEIGHT * self.properties.zero_fraction * relative_magnitude**2
        factor = relative_magnitude / xp.sqrt(xp.maximum(mean_ratio, 1.0) + zero_term)
        return gradient * factor, hessian * factor


class CatBoostObjective(SurrogateObjective):
    config = BackendConfig(
        mean_hessian=20.0,  # Symmetric trees have many small leaves, which the penalty dominates.
        max_relative_error=0.15,  # They also overfit less and need more rounds.
        is_batched=True,
        sign=-1.0,
    )
    surrogate_class = CatBoostSurrogate

    def create_schedule(self, state: BoosterState) -> Schedule:
        """Return one schedule for all rounds."""
        histogram = self.label_histogram
        has_wide_range = histogram.spread > histogram.compute_geometric_mean(ranges.LOWER_TAIL)
        is_additive = not self.link.is_multiplicative
        has_low_intercept = self.properties.is_relative and has_wide_range and is_additive
        relaxation = _RELAXATION * compute_relaxation(state.learning_rate)
        relaxation = min(relaxation, _RELAXATION if has_low_intercept else 1.0)
        return Schedule(self._compute_static_scale(state), relaxation=relaxation)

    def compute_batch_derivatives(
        self, y: Floats, raw_prediction: Floats, weights: Floats | None, schedule: Schedule
    ) -> Floats:
        row_arrays = [] if weights is None else [weights]
        derivatives = self._run_kernel(y, raw_prediction, row_arrays, schedule)
        if not self._has_initial_step:
            return derivatives
        state = _infer_initial_state(raw_prediction, derivatives, self.intercept)
        if state is None:
            return derivatives
        derivatives = self._compute_initial_step(y, raw_prediction, weights, state)
        if not self.intercept:
            return derivatives
        # On equal gradients CatBoost splits at random, which gives several times more empty leaves.
        # These weights make it split near the median label, and change no leaf value.
        median = self.label_histogram.compute_mean(ranges.MEDIAN)
        return derivatives * np.where(y > median, 1.0, _LOWER_HALF_WEIGHT)

    def check_zero_start(self) -> None:
        """Raise if empty leaves, whose value is 0, are harmful in the tree that adds the intercept.

        Up to one in ``row_count`` new rows falls into such a leaf.
        """
        histogram = self.label_histogram
        y = histogram.quantiles
        with np.errstate(all="ignore"):
            at_zero, at_intercept, at_label = (
                self.loss.evaluate(y, p + 0 * y, np).mean()
                for p in (_NEAR_ZERO_FRACTION * self.intercept, self.intercept, y)
            )
            increase = (at_zero - at_intercept) / histogram.row_count
            is_harmful = increase > _MAX_LOSS_INCREASE * (at_intercept - at_label)
        mean = histogram.compute_mean(ranges.INTERQUARTILE)
        is_far_from_zero = abs(mean) > _MAX_MEAN_PER_SPREAD * histogram.spread
        if self.intercept and histogram.spread and (is_harmful or is_far_from_zero):
            raise ValueError(
                "CatBoost starts a custom objective at 0, and a few new rows would stay there, far "
                f"from y. Pass the initial prediction of {self.intercept:.6g}: "
                "fit(X, y, init_model=boostloss.catboost.initial_model(loss, y)). In catboost.cv, "
                "give the Pool that number as its baseline."
            )

    def check_batch_labels(self, y: Floats) -> None:
        """Raise if a batch has another scale than the labels that the objective was created for."""
        abs_y = np.abs(y[y != 0])
        known = np.abs(self.label_histogram.values[self.label_histogram.values != 0])
        if abs_y.size <= _MIN_BATCH_SIZE or not known.size:
            return
        median = np.median(abs_y)
        if not known.min() / _MAX_MEDIAN_RATIO < median < _MAX_MEDIAN_RATIO * known.max():
            raise ValueError(
                f"This objective was created for y from {known.min():.3g} to {known.max():.3g}, "
                f"but received labels with a median of {median:.3g}. Create a new "
                "boostloss.catboost.objective(loss, y)."
            )

    def _compute_static_scale(self, state: BoosterState) -> float:
        """Do not divide by the mean weight, since CatBoost multiplies its penalty by that."""
        top_hessian = self.final_histogram.top_hessian * self._compute_gap_penalty_factor()
        return self._compute_scale(self.final_histogram, top_hessian, state)

    def _compute_gap_penalty_factor(self) -> float:
        """Return how much stronger the penalty may be for the largest rows, if beyond a gap.

        A symmetric tree need not split at the gap. It can then have a tiny leaf of large rows,
        whose step would give a huge error to any small new row in it. The penalty damps such
        leaves, while leaves with many of the large rows still converge.
        """
        histogram = self.label_histogram
        magnitudes = np.sort(self.properties.compute_magnitude(histogram.quantiles, np))
        gaps = magnitudes[1:] / magnitudes[:-1]
        rows_below = histogram.row_count * np.arange(1, len(magnitudes)) / len(magnitudes)
        group_sizes = np.minimum(rows_below, histogram.row_count - rows_below)
        factors = np.minimum(gaps / _GAP_PER_PENALTY_FACTOR, group_sizes / _ROWS_PER_PENALTY_FACTOR)
        return float(max(factors.max(), 1.0))


def _infer_initial_state(
    raw_prediction: Floats, derivatives: Floats, intercept: float
) -> BoosterState | None:
    """Return the state of a model that has not reached the intercept, or else None.

    A tiny first step from 0 measures the learning rate, and a second step adds the remainder.
    """
    margin = raw_prediction.item(0)
    is_near_zero = not abs(margin) > 2 * _PROBE_FRACTION * abs(intercept)
    if not is_near_zero or np.ptp(raw_prediction) > _CONSTANT_TOLERANCE * abs(margin):
        return None
    if not intercept:
        return BoosterState(learning_rate=1.0)
    if not margin:
        return BoosterState(learning_rate=1 / _PROBE_FRACTION, min_leaf_hessian=_DOMINANT_HESSIAN)
    # Rows with zero labels can be this close to 0 later, but their steps are toward 0.
    mean_step = -derivatives[0].sum() / derivatives[1].sum()
    if margin / intercept < 0 or mean_step / margin < 1:
        return None
    learning_rate = margin / intercept / _PROBE_FRACTION
    return BoosterState(learning_rate=learning_rate, min_leaf_hessian=_DOMINANT_HESSIAN)
