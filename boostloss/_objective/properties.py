"""The properties of a loss that training depends on, measured from its gradient.

The loss's class is not used, so a function and a named loss with one formula get the same result.
"""

from typing import NamedTuple, Self

import numpy as np

from boostloss._objective import label_histogram as ranges
from boostloss._objective.influence import InfluenceRange
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._typing import Array, Floats, Namespace
from boostloss._validation import (
    Columns,
    WorkerLabels,
    sample_column_rows,
    sample_row_indices,
    take_rows,
)
from boostloss.losses.loss import Loss
from boostloss.losses.smoothness import compute_side_gradients

# The relative errors at which the gradient is evaluated.
_TINY_ERROR = 1e-4
"""Small enough to distinguish a kink from a parabola, and well above rounding errors."""
_SMALL_ERROR = 0.03
"""The error of an accurate forecast."""
_OUTLIER_RATIO = 1e4
"""A ratio of label and prediction that noise does not produce."""

# The thresholds for ratios of two gradients. Each lies well between the values of common losses.
_NEGLIGIBLE_RATIO = 0.05
"""A gradient below this fraction of that near the label counts as zero."""
_KINK_RATIO = 1 / 3
"""From a tiny error to a small one, a kink's gradient is constant and a parabola's grows 300x."""
_STEEP_RATIO = 3.0
_QUADRATIC_RATIO = 100.0
"""From twice the label to an outlier, a square's gradient grows 10,000x, unlike a line's."""
_MIN_DECAY = 2.0
"""The gradient decays with ``|y|`` if it decreases by more than this factor."""
_MIN_DECAY_ACROSS_ROWS = 5.0
"""A loss with columns is relative if rows with small labels have this many times the gradient."""
_ASYMMETRY_RATIO = 1.01
_PEAK_RATIO = 0.9

_LABEL_GROUP_COUNT = 10
"""Rows are split into this many groups by ``|y|``, and the first is compared with the last."""
_MAX_PROBE_PER_LABEL = 100.0
"""Gradients are evaluated up to this multiple of the largest labels, to find where a decay ends."""
_MIN_DECAY_END_PER_LABEL = 10.0
_GRID_POINT_COUNT = 200
_ROUNDING_TOLERANCE = 1e-5
"""A label below this fraction of the lower quartile is a zero with a rounding error."""
_MIN_MAGNITUDE_PER_TAIL = 1.5
"""With labels of both signs, ``min_magnitude`` is at least this multiple of the shorter tail."""
_MAX_BOUND_PER_QUARTILE = 10.0
"""That bound is at most this multiple of the lower quartile of ``|y|``, or the largest segment
would set the step size of all others. For normal labels with mean 0, the multiple is 7.5."""
_RESOLUTION_PER_SPREAD = 0.01
_MIN_RESOLUTION = 1e-12
"""Well above the precision of float64."""
_MAX_RESOLUTION = 2e-3
"""This increases no loss measurably."""
_CONSTANT_LABEL_RESOLUTION = 1e-6
"""For labels that are nearly all equal. It is near the precision of float32."""
_SAMPLE_SIZE = 1024
"""A loss that is asymmetric in fewer than one of this many rows is trained as symmetric."""
_MIN_ZERO_FRACTION = 0.01
_MAX_GAP_FOR_WEIGHTS = 30.0
"""Across a narrower gap in ``|y|``, leaves mix small and large rows, and the preconditioner can
multiply the test loss of a relative square by 1,000."""


class LossProperties(NamedTuple):
    """Magnitudes are in the label's unit."""

    min_magnitude: float
    """Few labels have a lower ``|y|``, or the loss does not depend on it."""
    resolution: float
    """A negligible relative error. Rows with a lower one would dominate their leaf's Hessian."""
    influence_range: InfluenceRange | None
    """None unless the gradient falls to half of its maximum as the error grows."""
    decay_start: float
    decay_end: float
    """Between these values of ``|p|``, the gradient near the label decays about as ``1 / |p|``."""
    is_relative: bool
    """Whether it still decays at the largest labels."""
    is_redescending: bool
    """Whether the gradient vanishes far from the label, so that such rows would not be fitted."""
    has_kink: bool
    """Whether the gradient jumps at the label, as that of absolute error does."""
    is_steep: bool
    """Whether, at one prediction, a large over-forecast has a far higher gradient than a small."""
    is_weighted_square: bool
    """Whether the loss is best trained as squared error with weights.

    That holds for a smooth loss that grows like a square, and for one with a kink if some labels
    are about zero. A preconditioner would overfit the large rows, and one large over-forecast can
    outweigh all other rows. Labels with a wide gap and no zeros get the preconditioner, or the
    large ones would never be fitted.
    """
    zero_fraction: float
    """The weighted fraction of labels that are near zero relative to ``min_magnitude``."""
    is_flat_at_zero: bool
    """Whether a label of zero has no gradient, as in published MAAPE."""
    is_asymmetric: bool
    """Whether the gradients just below and just above the label differ in size for any row.

    If not, the row kernel evaluates only one.
    """

    @classmethod
    def from_loss(
        cls, loss: Loss, histogram: LabelHistogram, labels: WorkerLabels | None = None
    ) -> Self:
        """Measure the loss. One that reads columns is averaged over those of ``labels``."""
        if labels is None or not labels.columns:
            return cls._from_mean_loss(loss, histogram, {})
        properties = cls._from_mean_loss(loss, histogram, labels.columns)
        small_label, decay = _measure_decay_across_rows(loss, labels)
        if properties.is_relative or decay < _MIN_DECAY_ACROSS_ROWS:
            return properties
        # An error divided by a capacity is relative, although no single row's loss shows that.
        return properties._replace(
            decay_start=small_label,
            decay_end=small_label * decay,
            is_relative=True,
            is_weighted_square=False,
        )

    @classmethod
    def _from_mean_loss(cls, loss: Loss, histogram: LabelHistogram, columns: Columns) -> Self:
        row_loss = loss.bind(sample_column_rows(columns, _SAMPLE_SIZE))
        loss = loss.average_over_columns(sample_column_rows(columns))
        lower_quartile = histogram.compute_geometric_mean(ranges.LOWER_QUARTILE)
        # If the labels are all zero, the unit is arbitrary.
        low = histogram.compute_geometric_mean(ranges.LOWEST) or 1.0
        low = max(low, _ROUNDING_TOLERANCE * lower_quartile)
        high = histogram.compute_geometric_mean(ranges.HIGHEST) or 1.0
        probe = _GradientProbe(loss, histogram, low, high)

        grid = np.geomspace(low, _MAX_PROBE_PER_LABEL * high, _GRID_POINT_COUNT)
        if not (probe.sum_one_sided_gradients(grid).any() or probe(grid, grid[::-1]).any()):
            raise ValueError(
                f"{loss!r} is flat: its gradient is 0 for labels from {low:.3g} to {high:.3g}. "
                "Expected a loss with a positive factor that increases with the error."
            )
        decay_start, decay_end, decay = _find_decay_range(grid, probe.sum_one_sided_gradients(grid))
        has_decay = decay > _MIN_DECAY

        min_magnitude = min(decay_start, _MIN_DECAY_END_PER_LABEL * high) if has_decay else low
        # If labels have both signs, errors do not shrink with the prediction.
        shorter_tail = min(
            -histogram.compute_mean(ranges.LOWER_TAIL), histogram.compute_mean(ranges.UPPER_TAIL)
        )
        max_bound = _MAX_BOUND_PER_QUARTILE * lower_quartile
        min_magnitude = max(min_magnitude, min(_MIN_MAGNITUDE_PER_TAIL * shorter_tail, max_bound))

        error = min_magnitude / 2
        gradient_at_small_label = probe(min_magnitude, min_magnitude + error)
        is_flat_at_zero = probe(0.0, error) < _NEGLIGIBLE_RATIO * gradient_at_small_label
        if is_flat_at_zero and not histogram.values.any():
            raise ValueError(
                f"y is all zero, where {loss!r} has no gradient. "
                "Pass a positive threshold, such as threshold=1."
            )

        y = histogram.compute_geometric_mean(ranges.INTERQUARTILE)
        y = max(y, decay_start if has_decay else low)
        outlier = y * _OUTLIER_RATIO
        tiny_error = _TINY_ERROR * min(y, float(probe.compute_small_error(y)) / _SMALL_ERROR)
        gradient_jump = probe(y, y - tiny_error) + probe(y, y + tiny_error)
        has_kink = bool(gradient_jump > _KINK_RATIO * probe.sum_one_sided_gradients(y))
        with np.errstate(all="ignore"):
            under_ratio = probe(outlier, y) / probe.sum_one_sided_gradients(y)
            over_ratio = probe(y, outlier) / probe.sum_one_sided_gradients(outlier)
        is_quadratic = probe(y, outlier) > _QUADRATIC_RATIO * probe(y, 2 * y)
        zero_fraction = histogram.compute_zero_fraction(min_magnitude)
        has_wide_gap = histogram.compute_max_gap(min_magnitude) > _MAX_GAP_FOR_WEIGHTS
        prefers_weights = zero_fraction > _MIN_ZERO_FRACTION or not (has_kink or has_wide_gap)
        resolution = _RESOLUTION_PER_SPREAD * histogram.spread / y
        if resolution < _MIN_RESOLUTION:
            resolution = _CONSTANT_LABEL_RESOLUTION
        return cls(
            min_magnitude=min_magnitude,
            resolution=min(resolution, _MAX_RESOLUTION),
            influence_range=probe.influence_range,
            decay_start=decay_start,
            decay_end=decay_start * decay,
            is_relative=has_decay and decay_end > _MIN_DECAY_END_PER_LABEL * high,
            is_redescending=bool(under_ratio < _NEGLIGIBLE_RATIO or over_ratio < _NEGLIGIBLE_RATIO),
            has_kink=has_kink,
            is_steep=bool(over_ratio > _STEEP_RATIO),
            is_weighted_square=bool(is_quadratic and prefers_weights),
            zero_fraction=zero_fraction,
            is_flat_at_zero=bool(is_flat_at_zero),
            is_asymmetric=_is_asymmetric(row_loss, probe.sign * y, tiny_error / y),
        )

    @property
    def is_least_squares(self) -> bool:
        """Whether training reproduces the built-in squared error with weights."""
        return self.is_weighted_square and not self.has_kink

    def compute_magnitude(self, p: Array, xp: Namespace) -> Array:
        """Return the denominator of this prediction's relative error."""
        return xp.maximum(xp.abs(p), self.min_magnitude)

    def compute_relative_magnitude(self, p: Array, xp: Namespace) -> Array:
        """Return the magnitude in multiples of ``min_magnitude``."""
        return xp.maximum(xp.abs(p) * (1 / self.min_magnitude), 1.0)


class _GradientProbe:
    """The absolute gradient as a function of ``|y|`` and ``|p|``, with the sign of most labels."""

    def __init__(self, loss: Loss, histogram: LabelHistogram, low: float, high: float) -> None:
        self.loss = loss
        is_negative = histogram.compute_mean(ranges.INTERQUARTILE) < 0
        self.sign = -1 if is_negative and loss.domain.min_label == -np.inf else 1
        self.influence_range = InfluenceRange.from_gradient(
            self, low, _MAX_PROBE_PER_LABEL * high, histogram.spread
        )

    def __call__(self, y: Floats | float, p: Floats | float) -> Array:
        shape = np.broadcast(y, p).shape
        y, p = (self.sign * np.atleast_1d(values) for values in (y, p))
        with np.errstate(all="ignore"):
            gradient = self.loss.evaluate(y, p, np, 1)
        return np.where(np.isnan(gradient), np.inf, np.abs(gradient)).reshape(shape)

    def sum_one_sided_gradients(self, y: Floats | float) -> Array:
        """Sum the absolute gradients at a small error on each side of a label."""
        error = self.compute_small_error(y)
        return self(y, y + error) + self(y, y - error)

    def compute_small_error(self, y: Floats | float) -> Array:
        """Return the error of an accurate forecast, clipped to the influence range."""
        if self.influence_range is None:
            return _SMALL_ERROR * y
        return self.influence_range.clip_error(_SMALL_ERROR * y, y, np)


def _measure_decay_across_rows(loss: Loss, labels: WorkerLabels) -> tuple[float, float]:
    """Return a small label, and the ratio of the gradients at small and at large labels."""
    sample = np.flatnonzero(labels.y)
    sample = sample[sample_row_indices(len(sample), _SAMPLE_SIZE)]
    if len(sample) < _LABEL_GROUP_COUNT:
        return 1.0, 1.0
    y = labels.y[sample].astype(np.float64)
    smallest, *_, largest = np.array_split(np.abs(y).argsort(), _LABEL_GROUP_COUNT)
    loss = loss.bind(take_rows(labels.columns, sample))
    under, over = compute_side_gradients(loss, y, _SMALL_ERROR)
    with np.errstate(all="ignore"):
        gradients = np.abs(under) + np.abs(over)
        decay = np.median(gradients[smallest]) / np.median(gradients[largest])
    return float(np.median(np.abs(y[smallest]))), float(decay) if np.isfinite(decay) else 1.0


def _is_asymmetric(loss: Loss, y: float, relative_error: float) -> bool:
    under, over = map(np.abs, compute_side_gradients(loss, np.array([y]), relative_error))
    return bool((np.maximum(under, over) > _ASYMMETRY_RATIO * np.minimum(under, over)).any())


def _find_decay_range(labels: Floats, gradients: Floats) -> tuple[float, float, float]:
    """Return the labels between which the gradient decreases the most, and by what factor."""
    is_usable = (gradients > 0) & (gradients < np.inf)
    if not is_usable.any():
        return float(labels[0]), float(labels[0]), 1.0
    labels, gradients = labels[is_usable], gradients[is_usable]
    decays = np.maximum.accumulate(gradients) / gradients
    end = int(decays.astype(np.float32).argmax())  # The cast removes rounding errors.
    peak = gradients[: end + 1].max()

    # The decay starts where a curve proportional to 1 / label intersects the peak's level.
    last_at_peak = int(np.flatnonzero(gradients[: end + 1] >= _PEAK_RATIO * peak)[-1])
    after_peak = min(last_at_peak + 1, end)
    start = max(labels[after_peak] * gradients[after_peak] / peak, labels[0])
    return float(start), float(labels[end]), float(peak / gradients[end])
