"""The labels and predictions for which a loss is defined."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss._validation import Labels


class Domain(NamedTuple):
    """Labels must be at least ``min_label``, and predictions above ``min_prediction``."""

    min_label: float = -math.inf
    min_prediction: float = -math.inf

    def check_labels(self, labels: Labels, loss: object) -> None:
        """Raise if a label of positive weight lies outside the domain."""
        if self.min_label == -math.inf:
            return
        count = labels.sum_blocks(partial(_count_below, self.min_label))[0]
        if count == 0:
            return
        # A strict bound such as y > -1 is stored as the next float above -1.
        excluded = math.nextafter(self.min_label, -math.inf)
        if excluded.is_integer():
            bound = f"above {excluded:g}, as it is not finite at y = {excluded:g}"
        else:
            bound = f"of at least {self.min_label:g}"
        raise ValueError(
            f"{loss!r} needs labels {bound}. Clip or drop the {count:.0f} that lie "
            "outside this range, or choose a loss that is defined there."
        )

    def check_predictions(self, p: Floats, values: Floats, loss: object) -> None:
        """Raise if a prediction lies outside the domain.

        A prediction exactly at the bound is allowed if the loss, in ``values``, is finite there.
        """
        bound = self.min_prediction
        if bound == -math.inf:
            return
        is_outside = (p < bound) | ((p == bound) & ~np.isfinite(values))
        if is_outside.any():
            row = np.nonzero(is_outside)[0][0]
            raise ValueError(
                f"{loss!r} needs predictions above {bound:g}, but row {row} has "
                f"{p[is_outside][0]:g}. Clip the predictions to a little above {bound:g}."
            )


def _count_below(bound: float, y: Floats, weights: Floats) -> NDArray[np.float64]:
    is_below = (y.astype(np.float64) < bound) & (weights > 0)
    return np.array([np.count_nonzero(is_below)], np.float64)
