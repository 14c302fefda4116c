"""Scale the derivatives so that the framework's leaf sizes and penalties keep their meaning.

Those parameters are designed for squared error, whose Hessian is 1 in every row. A relative loss
has Hessians of about ``1 / y ** 2``, which any penalty would dominate.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from boostloss._objective.booster_state import BoosterState
from boostloss._objective.config import BackendConfig
from boostloss._typing import Floats

SAMPLE_SIZE = 2048
"""The rows from which a round's histogram is estimated. About 40 of them are top rows."""
BINS_PER_LOG2 = 16
_BIN_COUNT = 48 * BINS_PER_LOG2
"""That is 14 orders of magnitude. Larger predictions share the last bin."""
_TOP_FRACTION = 0.02
"""The top rows are this fraction with the largest predictions. No penalty may dominate them."""
_TOP_ROW_COUNT = 40
"""They get Hessians of at least ``penalty / (penalty + _TOP_ROW_COUNT)``."""
_PENALTY_SAFETY_FACTOR = 5.0
"""If all gradients have one sign, an average row outweighs the penalties by this factor."""
_IMBALANCE_EXPONENT = 4
"""That factor decreases with this power of ``sum(gradient) / sum(abs(gradient))``."""


class GradientHistogram(NamedTuple):
    """Sums over the rows, by bin of the prediction's magnitude. It is additive across workers."""

    row_count: Floats
    gradient: Floats
    hessian: Floats
    abs_gradient: Floats

    @classmethod
    def from_rows(
        cls, magnitudes: Floats, weights: Floats, gradient: Floats, hessian: Floats
    ) -> Self:
        bins = assign_bins(magnitudes)
        columns = weights, gradient, hessian, np.abs(gradient)
        return cls(*np.array([np.bincount(bins, column, _BIN_COUNT) for column in columns]))

    @classmethod
    def from_sums(cls, sums: Floats) -> Self:
        """Drop all trailing empty bins but one, so that reverse cumulative sums start at 0."""
        empty_bin_count = (sums[0, ::-1] > 0).argmax()
        return cls(*sums[:, : _BIN_COUNT + 1 - empty_bin_count])

    @property
    def top_hessian(self) -> float:
        """The mean Hessian of the rows with the largest predictions."""
        counts = self.row_count[::-1].cumsum()
        top_count = _TOP_FRACTION * counts[-1]
        hessian_sum = np.interp(top_count, counts, self.hessian[::-1].cumsum())
        return float(hessian_sum / top_count) or np.inf

    def sum_upper_bins(self) -> Self:
        """Return, for each bin, the sums over that bin and all higher ones."""
        return type(self)(*np.array(self)[..., ::-1].cumsum(axis=-1)[..., ::-1])


def assign_bins(relative_magnitudes: Floats, bin_count: int = _BIN_COUNT) -> NDArray[np.intp]:
    bins = np.minimum(BINS_PER_LOG2 * np.log2(relative_magnitudes), bin_count - 1)
    return np.asarray(bins, np.intp)


def compute_scale(
    histogram: GradientHistogram, top_hessian: float, state: BoosterState, config: BackendConfig
) -> float:
    """Return the factor for all rows. It sets the mean Hessian, or more if a penalty dominates."""
    row_count = float(histogram.row_count.sum())
    hessian = float(histogram.hessian.sum())
    penalty = max(max(state.l2_penalty, state.min_leaf_hessian) / state.gradient_scale, 1)
    target_top_hessian = penalty / (penalty + _TOP_ROW_COUNT)
    scale = (
        state.gradient_scale
        * config.mean_hessian
        * max(row_count / hessian, target_top_hessian / top_hessian)
    )

    # Gradients and gains have the label's unit. Under absolute error, both are 1 for one row.
    if mean_gradient := float(histogram.abs_gradient.sum()) / row_count:
        gain = mean_gradient**2 * row_count / hessian
        scale = max(scale, min(state.l1_penalty, state.gradient_scale) / mean_gradient)
        scale = max(scale, min(state.split_penalty, state.gradient_scale) / gain)
        if config.requires_split:
            # While all gradients have one sign, a penalty outweighs the gain of every split. A tree
            # without a split predicts 0, so the model would not reach the labels.
            imbalance = float(histogram.gradient.sum()) / row_count / mean_gradient
            penalty = max(state.l2_penalty / hessian * row_count, state.l1_penalty / mean_gradient)
            scale = max(scale, _PENALTY_SAFETY_FACTOR * imbalance**_IMBALANCE_EXPONENT * penalty)
    return float(scale)
