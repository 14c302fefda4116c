"""A monotone transform that makes the non-zero labels roughly normal, and maps back to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from boostloss._backends.dataset import Dataset
from boostloss._typing import Floats

_MAX_LABEL_COUNT = 1 << 14
"""This many evenly spaced labels are less than 0.001 standard deviations apart."""
_LOOKUP_SIZE = 2 * _MAX_LABEL_COUNT
_MIN_LOOKUP_EDGE_COUNT = 8
_WIDE_LOG_STD = 1.5
"""Above this standard deviation of the logarithms, the normal score's weight falls from 1/2."""
_POINT_MASS_RATIO = 20
"""A label is a point mass if it is this many times as frequent as its neighbor."""
_MAX_SCALE_QUANTILE = 0.9
_SCALE_QUANTILE_PER_MINORITY_FRACTION = 3
"""``asinh_scale`` is the quantile of abs(y) at this multiple of the rarer sign's fraction."""
_RELATIVE_ZERO_TOLERANCE = 1e-10
"""A label below this multiple of the large labels is a zero with rounding error."""


@dataclass(frozen=True)
class TargetTransformer:
    """Maps a label to the mean of its standardized logarithm and its normal score.

        transform(y) = (standardized asinh(y / asinh_scale) + normal quantile of the rank of y) / 2

    The logarithm suits multiplicative effects. The normal score separates labels near a bound, and
    limits outliers. Each transformed value maps back to a training label, so bounds, ties, integers
    and gaps between modes need no special cases.
    """

    labels: Floats
    """Distinct training labels, in ascending order."""
    transformed_labels: Floats
    edges: Floats
    """The transformed values at which ``to_label`` changes from one label to the next."""
    asinh_scale: float
    """Below this magnitude the logarithm becomes linear, so that it can pass through zero."""

    @classmethod
    def from_dataset(cls, data: Dataset) -> "TargetTransformer":
        labels, weights = count_distinct_labels(data)
        fractions = weights / weights.sum()
        asinh_scale = _select_asinh_scale(labels, fractions)

        logs = np.arcsinh(labels / asinh_scale)
        logs -= fractions @ logs
        log_std = np.sqrt(fractions @ logs**2) or 1.0
        standardized_logs = logs / log_std
        # Normal scores would close the gaps between segments, and let residuals cross them.
        score_weight = 1 / (1 + max(log_std / _WIDE_LOG_STD, 1) ** 3)
        min_rank = 0.5 / len(data)  # Keeps the score of a label of tiny weight finite.
        ranks = np.clip(fractions.cumsum() - fractions / 2, min_rank, 1 - min_rank)
        transformed = (1 - score_weight) * standardized_logs + score_weight * ndtri(ranks)

        # A point mass, such as a capacity, would lose probability to a rare label at a midpoint.
        boundary_ranks = np.clip(fractions.cumsum()[:-1], min_rank, 1 - min_rank)
        boundaries = (1 - score_weight) * _compute_midpoints(standardized_logs)
        boundaries += score_weight * ndtri(boundary_ranks)
        is_beside_mass = np.abs(np.diff(np.log(fractions))) > np.log(_POINT_MASS_RATIO)
        edges = np.where(is_beside_mass, boundaries, _compute_midpoints(transformed))

        if len(labels) > _MAX_LABEL_COUNT:
            grid = np.linspace(transformed[0], transformed[-1], _MAX_LABEL_COUNT)
            nearest = np.unique(_compute_midpoints(transformed).searchsorted(grid))
            labels, transformed = labels[nearest], transformed[nearest]
            edges = _compute_midpoints(transformed)
        return cls(labels, transformed, edges, asinh_scale)

    def transform(self, values: Floats) -> Floats:
        """Transform any values, which are clipped to the range of the labels."""
        logs = self._compute_log(values)
        return np.asarray(np.interp(logs, self._label_logs, self.transformed_labels))

    def transform_dataset(self, data: Dataset) -> Dataset:
        return data.with_labels(self.transform(data.y))

    def inverse_transform(self, transformed: Floats) -> Floats:
        """Invert :meth:`transform`, interpolating between the labels."""
        return np.asarray(self.asinh_scale * np.sinh(self.to_log(transformed)))

    def to_log(self, transformed: Floats) -> Floats:
        """Return ``asinh(y / asinh_scale)`` for transformed values."""
        return np.asarray(np.interp(transformed, self.transformed_labels, self._label_logs))

    def from_log(self, logs: Floats) -> Floats:
        """Invert :meth:`to_log`. The result is infinite beyond the range of the labels."""
        return np.asarray(
            np.interp(logs, self._label_logs, self.transformed_labels, -np.inf, np.inf)
        )

    def to_label(self, transformed: Floats) -> Floats:
        """Return the training label that is nearest to each transformed value."""
        if transformed.size < _LOOKUP_SIZE // 4 or len(self.edges) < _MIN_LOOKUP_EDGE_COUNT:
            return self.labels[self.edges.searchsorted(transformed)]
        # A lookup table is several times as fast. Only a bucket with several edges needs a search.
        indices = self._lookup_table[self._find_buckets(transformed)]
        edges = np.append(self.edges, np.inf)
        indices += edges[indices] < transformed
        needs_search = edges[indices] < transformed
        indices[needs_search] = self.edges.searchsorted(transformed[needs_search])
        return self.labels[indices]

    def round_to_label(self, values: Floats) -> Floats:
        return self.labels[_compute_midpoints(self.labels).searchsorted(values)]

    @cached_property
    def _label_logs(self) -> Floats:
        return self._compute_log(self.labels)

    @cached_property
    def _lookup_table(self) -> NDArray[np.intp]:
        """The number of edges below each bucket."""
        counts = np.bincount(self._find_buckets(self.edges), minlength=_LOOKUP_SIZE + 1)
        return counts.cumsum() - counts

    def _find_buckets(self, transformed: Floats) -> NDArray[np.intp]:
        """Return indices of the buckets that divide the transformed range evenly."""
        low, high = self.transformed_labels[[0, -1]]
        buckets = (transformed - low) * (_LOOKUP_SIZE / (high - low))
        return np.asarray(buckets.clip(0, _LOOKUP_SIZE), np.intp)

    def _compute_log(self, values: Floats) -> Floats:
        return np.arcsinh(np.asarray(values, np.float64) / self.asinh_scale)


def count_distinct_labels(data: Dataset) -> tuple[Floats, Floats]:
    """Return the distinct labels in ascending order, and the total weight of each."""
    if data.weights is None:
        labels, counts = np.unique(data.y, return_counts=True)
        return labels.astype(np.float64), counts.astype(np.float64)
    labels, indices = np.unique(data.y, return_inverse=True)
    return labels.astype(np.float64), np.bincount(indices, data.weights)


def _select_asinh_scale(labels: Floats, fractions: Floats) -> float:
    """Return min(abs(y)) for labels of one sign, and a higher quantile as the other sign grows."""
    minority_fraction = min(fractions[labels < 0].sum(), fractions[labels > 0].sum())
    order = np.abs(labels).argsort(kind="stable")
    abs_y = np.abs(labels)[order]
    cdf = fractions[order].cumsum()
    large_label = abs_y[cdf.searchsorted(_MAX_SCALE_QUANTILE)]
    quantile = min(_SCALE_QUANTILE_PER_MINORITY_FRACTION * minority_fraction, _MAX_SCALE_QUANTILE)
    min_scale = abs_y[abs_y.searchsorted(_RELATIVE_ZERO_TOLERANCE * large_label)]
    return float(max(abs_y[cdf.searchsorted(quantile)], min_scale))


def _compute_midpoints(values: Floats) -> Floats:
    return (values[1:] + values[:-1]) / 2
