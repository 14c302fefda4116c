"""The first tree of a custom objective, which adds the intercept to a booster that starts at 0."""

import numpy as np

from boostloss._objective import label_histogram as ranges
from boostloss._objective.booster_state import BoosterState
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._typing import Floats

_RELATIVE_TOLERANCE = 1e-5
"""float32 gradients do not resolve a smaller relative difference reliably."""
_MAX_TARGET_PER_LARGE_LABEL = 5.0
"""This limit holds even if a tenth of the labels are outliers."""
_MIN_TARGET_PER_SMALL_LABEL = 1e-3
"""It keeps predictions non-zero. With threshold=0, MAAPE of an exact 0 can be lower than in any
later round, and early stopping would select round 0."""
_DAMPING_EXPONENT = 0.25
"""Large targets are divided by this power of their size, since a leaf may hold small rows too."""


class InitialStep:
    """The derivatives of squared error for a tree that moves every row to the intercept.

    If ``splits_by_label`` is true, a damped residual is added to each row's target.
    """

    def __init__(
        self,
        intercept: float,
        histogram: LabelHistogram,
        requires_split: bool,
        splits_by_label: bool,
    ) -> None:
        self.intercept = intercept
        self.row_count = histogram.row_count
        self.splits_by_label = splits_by_label
        self.bounds = histogram.compute_mean(ranges.LOWEST), histogram.compute_mean(ranges.HIGHEST)
        if self.bounds[1] - self.bounds[0] <= _RELATIVE_TOLERANCE * abs(intercept):
            self.bounds = histogram.values[0], histogram.values[-1]  # Nearly all labels are equal.
        # From an extreme quantile, all damped residuals would be similar, and no split would gain.
        low, high = map(histogram.compute_mean, (ranges.LOWER_QUARTILE, ranges.UPPER_QUARTILE))
        self.center = float(np.clip(intercept, min(low, 0), max(high, 0)))
        self.small_label = histogram.compute_geometric_mean(ranges.SMALL) or 1.0
        large_label = histogram.compute_geometric_mean(ranges.LARGE) or 1.0
        self.min_target = 0.0 if intercept else _MIN_TARGET_PER_SMALL_LABEL * self.small_label
        self.max_target = _MAX_TARGET_PER_LARGE_LABEL * large_label

        targets = self._compute_targets(histogram.quantiles)
        self.variance = float(targets.var())
        self.mean_target = requires_split * float(targets.mean())

    def __call__(self, y: Floats, margin: float, state: BoosterState) -> Floats:
        offset = self._compute_offset(margin, state)
        derivatives = np.stack([-offset - self._compute_targets(y), np.ones(len(y))])
        return np.asarray(derivatives * self._compute_hessian(offset, state))

    def add_offset(self, derivatives: Floats, margin: float, state: BoosterState) -> Floats:
        """Add the step to derivatives at the intercept. The ranking of splits is unchanged."""
        offset = self._compute_offset(margin, state)
        gradient, hessian = derivatives.astype(np.float64)
        factor = self._compute_hessian(offset, state) / state.gradient_scale
        return np.asarray(np.stack([gradient - offset * hessian, hessian]) * factor)

    def _compute_offset(self, margin: float, state: BoosterState) -> float:
        """Return the leaf value that moves a constant margin to the intercept."""
        return (self.intercept - margin) / (state.learning_rate or 1.0)

    def _compute_hessian(self, offset: float, state: BoosterState) -> float:
        """Just outweigh the penalties. With more, the tree would split on rounding errors."""
        mean_step = offset + self.mean_target
        penalty = state.l2_penalty * mean_step**2 + 2 * state.l1_penalty * abs(mean_step)
        penalty += state.split_penalty
        variance = self.variance or _RELATIVE_TOLERANCE * self.row_count * offset**2 or 1.0
        min_hessian = 2 * state.min_leaf_hessian / self.row_count
        return state.gradient_scale + penalty / variance + min_hessian

    def _compute_targets(self, y: Floats) -> Floats:
        if not self.splits_by_label:
            return np.zeros(len(y))
        residuals = np.clip(y.astype(np.float64), *self.bounds) - self.center
        abs_targets = np.clip(np.abs(residuals), self.min_target, self.max_target)
        damping = (1 + abs_targets / self.small_label) ** _DAMPING_EXPONENT
        return np.asarray(np.copysign(abs_targets, residuals) / damping)
