"""The surrogate objective for XGBoost, which stores gains in float32 and ignores tiny ones."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from boostloss._objective import label_histogram as ranges
from boostloss._objective.config import BackendConfig
from boostloss._objective.objective import SurrogateObjective

_MIN_GAIN = 1e-6
"""XGBoost never makes a split with a lower gain."""
_STEP_SAFETY_FACTOR = 8.0
"""A step should be this many times the minimum whose gain XGBoost accepts."""
_ESTIMATOR_SAFETY_FACTOR = 128.0
"""An estimator scales the penalties along with the derivatives, so it can use a higher factor."""
_MAX_SQUARED_SCALE = 256.0
"""Gains are quadratic in the steps. Up to this factor, the gradient scale is squared too."""
_MIN_STEP, _MAX_STEP = 1e-14, 1e19
"""A gain is a squared sum of gradients, which must fit in float32, also for small steps."""
_MAX_BASE_SCORE_PER_LABEL = 1e3
"""Added to a number this many times larger, a label keeps four of float32's seven digits."""
_PENALTY_NAMES = ("reg_lambda", "reg_alpha", "min_child_weight", "gamma")


class XGBoostObjective(SurrogateObjective):
    # With min_child_weight=1, most rows can still form a leaf alone.
    config = BackendConfig(mean_hessian=1.4)

    @cached_property
    def gradient_scale(self) -> float:
        """The power of 4 that raises the gains of tiny labels above the minimum gain."""
        histogram = self.label_histogram
        label = histogram.compute_geometric_mean(ranges.SMALL) or self.properties.min_magnitude
        relative_step = min(label, histogram.spread or label) / label
        step = relative_step * self.step_control.get_margin_unit(label)
        if not self.is_standalone:
            step /= _ESTIMATOR_SAFETY_FACTOR
        deficit = max(1.0, _STEP_SAFETY_FACTOR * math.sqrt(_MIN_GAIN) / step)
        scale = float(2 ** math.floor(math.log2(deficit))) ** 2
        return scale * min(scale, _MAX_SQUARED_SCALE)

    def check_gain_range(self) -> None:
        low = self.properties.min_magnitude
        high = self.label_histogram.compute_geometric_mean(ranges.HIGHEST)
        low_step, high_step = map(self.step_control.get_margin_unit, (low, high))
        if (
            low_step < _MIN_STEP
            or high_step * math.sqrt(self.label_histogram.row_count) > _MAX_STEP
        ):
            raise ValueError(
                f"XGBoost stores gains in float32, which cannot hold those of y from {low:.1e} to "
                f"{high:.1e}. Express y in a unit that brings it nearer to 1."
            )

    def check_base_score(self, base_score: float) -> None:
        low = self.properties.min_magnitude
        if abs(base_score) > max(_MAX_BASE_SCORE_PER_LABEL * low, self.label_histogram.values[-1]):
            raise ValueError(
                f"base_score is {base_score:g}, which is too large to resolve labels of {low:.2g} "
                "in float32. Add the parameters of boostloss.xgboost.params(loss, y)."
            )


def get_gradient_scale(objectives: Sequence[XGBoostObjective]) -> float:
    """Return one scale for all outputs, since they share the penalties."""
    return max(objective.gradient_scale for objective in objectives)


def scale_penalties(
    objectives: Sequence[XGBoostObjective], params: dict[str, Any]
) -> dict[str, float]:
    """Return the penalties multiplied by the gradient scale, or none if that is 1."""
    scale = get_gradient_scale(objectives)
    penalties = {"reg_lambda": 1.0, "min_child_weight": 1.0}
    penalties |= {name: params[name] for name in _PENALTY_NAMES if name in params}
    return {name: scale * value for name, value in penalties.items() if scale > 1}
