"""The surrogate objective for LightGBM, which estimates row counts from Hessians."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boostloss._backends.lightgbm import hessian_correction as correction
from boostloss._objective import label_histogram as ranges
from boostloss._objective.booster_state import BoosterState
from boostloss._objective.config import BackendConfig
from boostloss._objective.objective import SurrogateObjective
from boostloss._objective.scaling import GradientHistogram
from boostloss._objective.surrogate import Schedule
from boostloss._typing import Floats
from boostloss._validation import WorkerLabels


class LightGBMObjective(SurrogateObjective):
    config = BackendConfig(
        mean_hessian=2.0,  # There is no L2 penalty by default, and users who set one set it high.
        preconditioner_exponent=0.75,  # Leaf-wise growth would neglect the small rows.
        requires_split=True,
    )

    def create_schedule(self, state: BoosterState) -> Schedule:
        """Add a bound on the residual scale, which decays as fast as boosting can reduce errors.

        Rows that the intercept fits exactly would otherwise hold nearly all of the Hessian sum, and
        no other group could be split off.
        """
        schedule = super().create_schedule(state)
        if not state.learning_rate:
            return schedule
        bound = self._initial_residual_scale * math.exp(-state.cumulative_learning_rate)
        return schedule._replace(min_residual_scale=min(bound, self.config.max_relative_error))

    def check_distributed_labels(self, state: BoosterState) -> None:
        """Raise if the labels require the Hessian correction, which needs global statistics."""
        deficit = self._compute_deficits(self.final_histogram, state).max()
        if deficit > correction.MAX_DEFICIT:
            raise ValueError(
                "Distributed LightGBM cannot fit y, which has groups of very different magnitudes. "
                f"One has 1/{deficit:.0f} of the Hessian sum that min_data_in_leaf requires "
                f"(limit: 1/{correction.MAX_DEFICIT:g}), and the correction needs an all-reduce. "
                "Divide y by a per-series scale, train on one machine, or use xgboost.dask."
            )

    @cached_property
    def _initial_residual_scale(self) -> float:
        label = self.label_histogram.compute_geometric_mean(ranges.INTERQUARTILE)
        return min(self.label_histogram.spread / max(label, self.properties.min_magnitude), 1.0) / 2

    def _compute_first_derivatives(
        self, labels: WorkerLabels, raw_prediction: Floats, state: BoosterState
    ) -> Floats:
        if not self.properties.is_least_squares:
            return super()._compute_first_derivatives(labels, raw_prediction, state)
        # The first tree is that of the built-in squared error, plus the intercept.
        at_intercept = np.full_like(raw_prediction, self.intercept - self.link.intercept)
        derivatives = self._compute_derivatives(labels, at_intercept, state)
        margin = self._get_constant_margin(raw_prediction)
        return self._initial_step.add_offset(derivatives, margin, state)

    def _correct_hessians(
        self,
        derivatives: Floats,
        raw_prediction: Floats,
        histogram: GradientHistogram,
        state: BoosterState,
    ) -> GradientHistogram:
        deficits = self._compute_deficits(histogram, state)
        if not deficits.max() > 1:
            return histogram
        if not correction.can_isolate_groups(state, self.label_histogram.row_count):
            correction.check_convergence(histogram, deficits, state)
            return histogram
        low, high = correction.find_unscaled_range(deficits)
        is_rescaled = ~self._is_below_magnitude(raw_prediction, high)
        if low:
            is_rescaled |= self._is_below_magnitude(raw_prediction, low)
        row_indices = np.flatnonzero(is_rescaled)
        magnitudes = self._compute_relative_magnitudes(raw_prediction[row_indices])
        correction.rescale_group_hessians(derivatives, row_indices, magnitudes, deficits)
        return histogram._replace(hessian=histogram.hessian * deficits)

    def _compute_deficits(self, histogram: GradientHistogram, state: BoosterState) -> Floats:
        return correction.compute_deficits(histogram, state.min_leaf_rows, self.properties.has_kink)

    def _is_below_magnitude(
        self, raw_prediction: Floats, relative_magnitude: float
    ) -> NDArray[np.bool_]:
        """Compare margins, which avoids the inverse link for every row."""
        limit = relative_magnitude * self.properties.min_magnitude
        low, high = (self.link.to_margin(p) - self.link.intercept for p in (-limit, limit))
        return (low < raw_prediction) & (raw_prediction < high)
