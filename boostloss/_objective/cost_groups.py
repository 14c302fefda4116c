"""Speed up convergence where the cost asymmetry, and so the target quantile, differs by row.

All rows start from one prediction. A group with a low shortage cost starts furthest from its
optimum and contributes little to the loss, so early stopping would end the fit before it converges.
Rows are therefore grouped by their cost ratio, and each group's mean step is scaled up:

    gradient += extra * hessian * sum(gradient) / sum(hessian)

The sums are over the row's group. An estimator's loss columns are features, so trees can separate
the groups. Each group's gradients then sum to 0 at the optimum, which is therefore unchanged.
"""

import numpy as np
from numpy.typing import NDArray

from boostloss._objective.booster_state import BoosterState
from boostloss._objective.objective import SurrogateObjective
from boostloss._typing import Array
from boostloss._validation import Columns, LocalLabels, sample_row_indices
from boostloss.losses.loss import Loss
from boostloss.losses.smoothness import compute_side_gradients

_PROBE_RELATIVE_ERROR = 0.01
_GROUPS_PER_LOG2 = 2
_MAX_LOG2_RATIO = 10
_GROUP_COUNT = 2 * _MAX_LOG2_RATIO * _GROUPS_PER_LOG2 + 1
_GROUP_LEARNING_RATE = 0.5
"""The fraction of its Newton step that a group takes in each round. More could overshoot."""
_SAMPLE_SIZE = 30_000


def assign_cost_groups(loss: Loss, columns: Columns, label: float) -> NDArray[np.intp]:
    """Return each row's group, from the ratio of its gradients just below and above ``label``."""
    loss = loss.bind(columns)
    y = np.full(len(next(iter(columns.values()))), label)
    under, over = compute_side_gradients(loss, y, _PROBE_RELATIVE_ERROR)
    with np.errstate(all="ignore"):
        log_ratio = np.nan_to_num(np.log2(np.abs(under / over)))
    log_ratio = log_ratio.clip(-_MAX_LOG2_RATIO, _MAX_LOG2_RATIO)
    return np.asarray(np.rint(_GROUPS_PER_LOG2 * (log_ratio + _MAX_LOG2_RATIO)), np.intp)


class CostGroups:
    """Each row's group. ``row_groups`` is None if all rows have about the same cost ratio."""

    def __init__(self, objective: SurrogateObjective, labels: LocalLabels) -> None:
        self.row_groups: Array = None
        if labels.columns:
            initial_prediction = objective.surrogate.initial_prediction
            label = float(objective.properties.compute_magnitude(initial_prediction, np))
            groups = assign_cost_groups(objective.loss, labels.columns, label)
            self.row_groups = groups if np.ptp(groups) else None

    def scale_group_steps(self, derivatives: Array, state: BoosterState) -> Array:
        """Update the gradients in place, except in the first round, which may fit the intercept."""
        if self.row_groups is None or not (state.round_index and state.learning_rate):
            return derivatives
        groups = self.row_groups
        sample = sample_row_indices(len(groups), _SAMPLE_SIZE)
        gradients, hessians = (
            np.bincount(groups[sample], values[sample], _GROUP_COUNT) for values in derivatives
        )
        extra = max(_GROUP_LEARNING_RATE / state.learning_rate - 1, 0)
        extra_steps = extra * gradients / np.where(hessians > 0, hessians, np.inf)
        derivatives[0] += derivatives[1] * extra_steps.astype(np.float32).take(groups)
        return derivatives
