"""Raise the Hessians of groups that LightGBM would otherwise never give a leaf.

LightGBM estimates a leaf's row count from its fraction of the Hessian sum. Rows with large labels
have small Hessians, and so have rows with large errors. The estimate for the rows above or below
some magnitude can then be less than ``min_data_in_leaf``, and they would never be fitted.

A group's *deficit* is the Hessian sum that it requires, divided by its actual sum.
"""

import numpy as np
from numpy.typing import NDArray

from boostloss._objective.booster_state import BoosterState
from boostloss._objective.scaling import BINS_PER_LOG2, SAMPLE_SIZE, GradientHistogram, assign_bins
from boostloss._typing import Floats

MAX_DEFICIT = 4.0
"""Above this deficit, a group's estimated row count is too low in every row sample."""
_LEAVES_PER_GROUP = 2
"""A group requires the Hessian sum of this many leaves of minimum size."""
_GAP_FRACTION = 0.03
"""A factor of 2 in magnitude is a gap if it holds less than this fraction of the rows above it."""
_MIN_IMBALANCE = 0.95
"""Gradients are unbalanced if ``abs(sum(gradient)) / sum(abs(gradient))`` exceeds this."""
_STANDARD_ERROR_COUNT = 5.0
"""Under a loss with a kink, a lower ratio suffices if it is this many standard errors above 0."""
_CONVERGED_CUMULATIVE_RATE = 5.0
"""After this cumulative learning rate, no large group's gradients should still be unbalanced."""
_LARGE_GROUP_FRACTION = 0.2
_SMALL_LEAF_ROW_COUNT = 50
_SMALL_LEAF_FRACTION = 0.02
"""A leaf is small if it has at most that many rows, or at most this fraction of them."""
_WITHIN_GROUP_EXPONENT = 0.25
"""Differences between a group's gradients are multiplied by only this power of the deficit."""


def compute_deficits(histogram: GradientHistogram, min_leaf_rows: float, has_kink: bool) -> Floats:
    """Return the deficit of each bin's group, or 1 if it has none."""
    # Groups at the lower end are the upper groups of the reversed histogram.
    sums = np.array(histogram)
    both_directions = GradientHistogram(*np.array([sums, sums[:, ::-1]]).swapaxes(0, 1))
    upper, lower = _compute_upper_deficits(both_directions, min_leaf_rows, has_kink)
    return np.asarray(np.maximum(upper, lower[::-1]))


def _compute_upper_deficits(
    histograms: GradientHistogram, min_leaf_rows: float, has_kink: bool
) -> Floats:
    above = histograms.sum_upper_bins()
    rows_above, total_rows = above.row_count, above.row_count[:, :1]
    rows_below = total_rows - rows_above
    half_magnitude_bins = np.arange(rows_above.shape[1]) - BINS_PER_LOG2
    rows_just_below = rows_above.take(half_magnitude_bins, axis=1, mode="clip") - rows_above

    # At a kink all gradients have about one size, so n random signs sum to about sqrt(n).
    sampled_rows = rows_above * np.minimum(SAMPLE_SIZE / total_rows, 1)
    significant_imbalance = _STANDARD_ERROR_COUNT / np.sqrt(np.maximum(sampled_rows, 1))
    threshold = np.minimum(significant_imbalance, _MIN_IMBALANCE) if has_kink else _MIN_IMBALANCE

    is_group = (rows_just_below < _GAP_FRACTION * rows_above) | _is_unbalanced(above, threshold)
    is_group &= (histograms.hessian > 0) & (rows_below > 0)
    is_group &= np.minimum(rows_above, rows_below) >= min_leaf_rows

    # A tree may first split off all higher rows, so the estimate is based on the rows below.
    required_rows = _LEAVES_PER_GROUP * min_leaf_rows
    required_fraction = required_rows / np.maximum(rows_below, required_rows + 1)
    required_hessian = required_fraction * above.hessian[:, :1]
    deficits = np.divide(
        required_hessian, above.hessian, out=np.ones(is_group.shape), where=is_group
    )
    return np.maximum.accumulate(np.maximum(deficits, 1), axis=1)


def can_isolate_groups(state: BoosterState, row_count: float) -> bool:
    """Return whether every tree can give a group its own leaves, so that rescaling it is safe.

    A tree that lacks a feature, or has large leaves, would apply the group's steps to small rows.
    """
    max_rows = max(_SMALL_LEAF_ROW_COUNT, _SMALL_LEAF_FRACTION * row_count)
    return state.min_leaf_rows <= max_rows and not state.has_column_sampling


def rescale_group_hessians(
    derivatives: Floats, row_indices: NDArray[np.intp], magnitudes: Floats, deficits: Floats
) -> None:
    """Multiply the Hessians by the deficits in place, and preserve each group's Newton step.

    Differences within a group are scaled far less, since its splits would include small rows.
    ``magnitudes`` are those of ``row_indices``, which include all rows with a deficit.
    """
    bins = assign_bins(magnitudes, len(deficits))
    gradient, hessian = derivatives.take(row_indices, axis=1)

    bin_groups = (deficits != np.append(1, deficits[:-1])).cumsum()
    group_gradient, group_hessian = (
        np.bincount(bin_groups[bins], values, bin_groups[-1] + 1)[bin_groups]
        for values in (gradient, hessian)
    )
    group_step = group_gradient / np.where(group_hessian > 0, group_hessian, 1)
    gradient_factor = deficits**_WITHIN_GROUP_EXPONENT
    hessian_factor = (deficits - gradient_factor) * group_step
    derivatives[0, row_indices] = gradient_factor[bins] * gradient + hessian_factor[bins] * hessian
    derivatives[1, row_indices] = deficits[bins] * hessian


def check_convergence(histogram: GradientHistogram, deficits: Floats, state: BoosterState) -> None:
    """Raise if a large group cannot get a leaf, and is still unbalanced late in training."""
    above = histogram.sum_upper_bins()
    is_unfitted = _is_unbalanced(above, _MIN_IMBALANCE) & (deficits > MAX_DEFICIT)
    fraction = above.row_count[is_unfitted].max(initial=0) / above.row_count[0]
    is_late = state.cumulative_learning_rate > _CONVERGED_CUMULATIVE_RATE
    if fraction > _LARGE_GROUP_FRACTION and is_late:
        raise ValueError(
            f"LightGBM gives no leaf to the {fraction:.0%} of rows with the largest predictions, "
            "as it estimates row counts from Hessians. Omit column sampling and use a small "
            "min_data_in_leaf, or use boostloss.BoostedRegressor, which trains with a log link."
        )


def find_unscaled_range(deficits: Floats) -> tuple[float, float]:
    """Return the range of magnitudes without a deficit. It starts at 0 if no small row has one.

    Only the two tails are ever rescaled, so the many rows within this range can be skipped.
    """
    bins = np.flatnonzero(deficits == 1)
    if not bins.size:
        return 0.0, 0.0
    low, high = 2 ** ((bins[[0, -1]] + 1 / 2) / BINS_PER_LOG2)
    return 0.0 if deficits[0] == 1 else low, high


def _is_unbalanced(sums: GradientHistogram, threshold: Floats | float) -> NDArray[np.bool_]:
    return np.abs(sums.gradient) > threshold * sums.abs_gradient
