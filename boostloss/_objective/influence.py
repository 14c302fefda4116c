"""The range of errors in which a redescending loss, such as a capped one, has a gradient."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from boostloss._typing import Array, Floats, Namespace

_MIN_ERROR_PER_SPREAD = 1e-7
_MIN_ERROR_PER_LABEL = 1e-13
"""The grid of errors starts at the larger of these two. float64 resolves the second to 0.2%."""
_MAX_ERROR_PER_LABEL = 1e5
_GRID_POINT_COUNT = 512
"""Consecutive errors differ by at most 9%."""


class InfluenceRange(NamedTuple):
    """The absolute errors at which the gradient is at least half of its maximum.

    Each bound is ``max(absolute, relative * magnitude)``. That is exact for a loss of the absolute
    error, of the relative error, and of the relative error with a threshold.
    """

    min_absolute: float
    min_relative: float
    max_absolute: float
    max_relative: float

    @classmethod
    def from_gradient(
        cls,
        compute_abs_gradient: Callable[[Floats, Floats], Floats],
        small_label: float,
        large_label: float,
        label_spread: float,
    ) -> Self | None:
        """Return the narrower of the ranges above and below the label, or None if both are open."""

        def find_bounds(label: float) -> tuple[float, float]:
            min_error = max(
                _MIN_ERROR_PER_SPREAD * min(label, label_spread or label),
                _MIN_ERROR_PER_LABEL * label,
            )
            errors = np.geomspace(min_error, _MAX_ERROR_PER_LABEL * label, _GRID_POINT_COUNT)
            bounds = [(0.0, math.inf)]
            for sign in (1, -1):
                gradients = compute_abs_gradient(np.full_like(errors, label), label + sign * errors)
                inside = errors[gradients >= gradients.max() / 2]
                # A maximum at or beyond p = 0 is an edge of the domain, and no cap.
                is_closed = inside[-1] < (errors[-1] if sign > 0 else label / 2)
                if is_closed:
                    bounds.append((float(inside[0]), float(inside[-1])))
            return min(bounds, key=lambda pair: pair[1])

        min_absolute, max_absolute = find_bounds(small_label)
        min_at_large, max_at_large = find_bounds(large_label)
        if math.inf in (max_absolute, max_at_large):
            return None
        return cls(
            min_absolute, min_at_large / large_label, max_absolute, max_at_large / large_label
        )

    def compute_max_error(self, magnitude: Array, xp: Namespace) -> Array:
        return xp.maximum(self.max_relative * magnitude, self.max_absolute)

    def clip_error(self, error: Array, magnitude: Array, xp: Namespace) -> Array:
        """Return the nearest absolute error within the range, for a label of this magnitude."""
        min_error = xp.maximum(self.min_relative * magnitude, self.min_absolute)
        return xp.minimum(xp.maximum(error, min_error), self.compute_max_error(magnitude, xp))
