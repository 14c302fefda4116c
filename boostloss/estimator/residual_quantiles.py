"""The distribution of a non-zero label, given its location and scale.

    transform(y) = location + scale * z

The distribution of ``z`` is nonparametric: it is that of the out-of-fold residuals of the nearest
neighbors in location and scale.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from boostloss._backends.dataset import Dataset, compute_effective_sample_size
from boostloss._typing import Floats
from boostloss.estimator.target_transform import TargetTransformer

_SCORES = np.linspace(-4.0, 4.0, 64)
"""Quantiles are stored at the levels of these normal scores, which are densest in the tails."""
LEVELS: Floats = ndtr(_SCORES)
QUADRATURE_WEIGHTS: Floats = np.diff(ndtr((_SCORES[1:] + _SCORES[:-1]) / 2), prepend=0, append=1)
"""The probability mass of each level."""
MAX_HELD_OUT_COUNT = 30_000
"""Further held-out rows would only resolve levels beyond the outermost."""

_LOCATION_KNOT_QUANTILES = np.linspace(0, 1, 25)
_SCALE_KNOT_QUANTILES = np.linspace(0.02, 0.98, 6)
_DISTANCE_PER_LOG_SCALE = 2.0
"""A scale that is 65% larger is as distant as one standard deviation of the labels."""
_NEIGHBOR_COUNT = 400
_NEIGHBOR_FRACTION = 0.1
"""A knot uses ``_NEIGHBOR_COUNT`` rows, or this fraction of all rows if that is more."""
_MIN_NEIGHBOR_COUNT = 100
_NEIGHBOR_RADIUS = 0.6
"""Rows beyond this distance from a knot are used only to reach the minimum count."""
_MIN_TAIL_COUNT = 4
"""A tail quantile uses enough neighbors to leave this many beyond it."""
_LOG_RANGE_FACTOR = 1.5
"""A quantile's log residual is at most this multiple of the most extreme neighbor's."""
_BISECTION_COUNT = 16


class _Residuals(NamedTuple):
    """The held-out errors divided by their scale, after the transform and in logarithms."""

    z: Floats
    logs: Floats
    weights: Floats

    def take_rows(self, indices: NDArray[np.intp]) -> "_Residuals":
        return _Residuals(*(values[indices] for values in self))


class ResidualQuantileTable(NamedTuple):
    """``quantiles[i, j]`` has those of ``z`` at ``location_knots[i]`` and ``scale_knots[j]``."""

    transformer: TargetTransformer
    location_knots: Floats
    scale_knots: Floats
    quantiles: Floats
    log_scale_bin_width: float = 0.06
    """The resolution of risk minimization. It is stored, so a loaded model predicts as it did."""

    @classmethod
    def from_held_out(
        cls, transformer: TargetTransformer, held_out: Dataset, location: Floats, scale: Floats
    ) -> "ResidualQuantileTable":
        """Fit to transformed held-out labels, given their out-of-fold location and scale."""
        z = (held_out.y - location) / scale
        design_effect = len(z) / _count_effective_rows(held_out, z)
        log_residuals = (transformer.to_log(held_out.y) - transformer.to_log(location)) / scale
        order = z.argsort()
        residuals = _Residuals(z, log_residuals, held_out.weights_or_ones).take_rows(order)

        location_knots = _select_knots(location, _LOCATION_KNOT_QUANTILES)
        scale_knots = _select_knots(scale, _SCALE_KNOT_QUANTILES)
        location, log_scale = location[order], np.log(scale[order])
        estimates = np.empty((3, len(location_knots), len(scale_knots), len(LEVELS)))
        for i, j in np.ndindex(estimates.shape[1:3]):
            location_distance = location - location_knots[i]
            scale_distance = _DISTANCE_PER_LOG_SCALE * (log_scale - np.log(scale_knots[j]))
            distance = np.sqrt(location_distance**2 + scale_distance**2, dtype=np.float32)
            estimates[:, i, j] = _compute_neighbor_quantiles(residuals, distance, design_effect)

        # A residual of a distant row could move a label across a gap that no row has crossed.
        quantiles, log_bounds = estimates[0], _LOG_RANGE_FACTOR * estimates[1:]
        knot_location, knot_scale = location_knots[:, None, None], scale_knots[:, None]
        bounds = transformer.from_log(transformer.to_log(knot_location) + knot_scale * log_bounds)
        quantiles = quantiles.clip(*(bounds - knot_location) / knot_scale)
        return cls(transformer, location_knots, scale_knots, np.sort(quantiles))

    def compute_quantile_grid(self, location: Floats, scale: Floats) -> Floats:
        """Return each row's quantiles of the transformed label at ``LEVELS``."""
        by_knot = self.quantiles.reshape(-1, len(LEVELS))
        z = self._interpolate_knots(location, scale, lambda knot: by_knot.take(knot, axis=0))
        return np.asarray(location[:, None] + scale[:, None] * z)

    def compute_mean(self, location: Floats, scale: Floats) -> Floats:
        labels = self.transformer.to_label(self.compute_quantile_grid(location, scale))
        return np.asarray((labels * QUADRATURE_WEIGHTS).sum(axis=1))

    def compute_quantiles(self, location: Floats, scale: Floats, levels: Floats) -> Floats:
        """Return the labels at each row's own levels."""
        scores = ndtri(levels.clip(LEVELS[0], LEVELS[-1]))
        fractional_index = (scores - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        index = np.minimum(fractional_index.astype(np.intp), len(LEVELS) - 2)

        def get_adjacent_quantiles(knot: NDArray[np.intp]) -> Floats:
            return np.asarray(self.quantiles.take(knot[:, None] * len(LEVELS) + [index, index + 1]))

        below, above = self._interpolate_knots(location, scale, get_adjacent_quantiles)
        z = np.minimum(below + (fractional_index - index) * (above - below), above)
        return self.transformer.to_label(location[:, None] + scale[:, None] * z)

    def compute_cdf(self, location: Floats, scale: Floats, values: Floats) -> Floats:
        """Return P(y <= value) for each row's own values, by inverting the quantiles."""
        edges = np.r_[-np.inf, self.transformer.edges, np.inf]
        limits = edges[self.transformer.labels.searchsorted(values, "right")]
        grid = self.compute_quantile_grid(location, scale)
        count_below = (grid[:, None, :] <= limits[:, :, None]).sum(axis=2)

        index = np.clip(count_below - 1, 0, len(LEVELS) - 2)
        below = np.take_along_axis(grid, index, axis=1)
        above = np.take_along_axis(grid, index + 1, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):  # Only beyond the outermost levels.
            scores = _SCORES[index] + (_SCORES[1] - _SCORES[0]) * (limits - below) / (above - below)
        return np.select([count_below == 0, count_below == len(LEVELS)], [0, 1], ndtr(scores))

    def rescale_residuals(self, factor: float) -> "ResidualQuantileTable":
        """Scale ``z`` about its median, and shift it so that the mean label is unchanged."""
        knots = np.meshgrid(self.location_knots, self.scale_knots, indexing="ij")
        location, scale = (knot.ravel() for knot in knots)
        target_means = self.compute_mean(location, scale).reshape(knots[0].shape)[..., None]
        median = np.median(self.quantiles, axis=-1, keepdims=True)
        scaled = median + factor * (self.quantiles - median)

        # Bisect for the shift. Where the mean already matches, the shift stays at 0.
        shift = np.zeros_like(median)
        step = np.abs(scaled - self.quantiles).max(axis=-1, keepdims=True) / 2
        for _ in range(_BISECTION_COUNT):
            means = self._replace(quantiles=scaled + shift).compute_mean(location, scale)
            shift += step * np.sign(target_means - means.reshape(shift.shape))
            step /= 2
        return self._replace(quantiles=scaled + shift)

    def _interpolate_knots(
        self, location: Floats, scale: Floats, get_values: Callable[[NDArray[np.intp]], Floats]
    ) -> Floats:
        """Interpolate bilinearly. ``get_values`` takes a row-major knot index for each row."""
        total: Floats = np.zeros(())
        for i, location_weight in _find_adjacent_knots(location, self.location_knots):
            for j, scale_weight in _find_adjacent_knots(scale, self.scale_knots):
                weight = location_weight * scale_weight
                total = total + weight[:, None] * get_values(i * len(self.scale_knots) + j)
        return total


def _select_knots(values: Floats, levels: Floats) -> Floats:
    return np.asarray(np.unique(np.quantile(values, levels, method="nearest")))


def _find_adjacent_knots(values: Floats, knots: Floats) -> list[tuple[NDArray[np.intp], Floats]]:
    """Return the index and interpolation weight of the knot below and above each value."""
    fractional_index = np.interp(values, knots, np.arange(len(knots)))
    below = fractional_index.astype(np.intp)
    above = np.minimum(below + 1, len(knots) - 1)
    weight_above: Floats = fractional_index - below
    return [(below, 1 - weight_above), (above, weight_above)]


def _count_effective_rows(held_out: Dataset, z: Floats) -> float:
    """Return the effective sample size, with the copies of a row merged into one."""
    if held_out.groups is None:
        return held_out.effective_sample_size
    _, distinct_indices = np.unique(held_out.groups + 1j * z, return_inverse=True)
    return compute_effective_sample_size(np.bincount(distinct_indices, held_out.weights_or_ones))


def _compute_neighbor_quantiles(
    residuals: _Residuals, distance: Floats, design_effect: float
) -> Floats:
    """Return the quantiles of the sorted ``z`` among the nearest rows. The tails use more rows.

    Two further rows of the result hold the range of the log residuals of the same neighbors.
    ``design_effect`` is the number of rows per effective row.
    """
    sorted_distances = np.sort(distance)
    min_count = _MIN_NEIGHBOR_COUNT * design_effect
    max_count = max(_NEIGHBOR_COUNT * design_effect, _NEIGHBOR_FRACTION * len(distance))
    center_count = np.clip(sorted_distances.searchsorted(_NEIGHBOR_RADIUS), min_count, max_count)
    tail_counts = _MIN_TAIL_COUNT * design_effect / np.minimum(LEVELS, 1 - LEVELS)
    tail_counts = 2 ** np.ceil(np.log2(tail_counts))  # So that many levels share their neighbors.
    counts = np.maximum(center_count, tail_counts).clip(1, len(distance)).astype(int)

    quantiles = np.empty((3, len(LEVELS)))
    for count in np.unique(counts)[::-1]:  # Each neighborhood contains the next smaller one.
        neighbors = np.flatnonzero(distance <= sorted_distances[count - 1])
        residuals, distance = residuals.take_rows(neighbors), distance[neighbors]
        z, logs, weights = residuals
        is_used = counts == count
        weight_below = weights.cumsum() - weights / 2
        quantiles[0, is_used] = np.interp(LEVELS[is_used] * weights.sum(), weight_below, z)
        quantiles[1:, is_used] = [logs.min(initial=0)], [logs.max(initial=0)]
    return quantiles
