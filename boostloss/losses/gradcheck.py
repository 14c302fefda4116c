"""Check a loss's derivatives against finite differences."""

from typing import Any

import numpy as np

from boostloss._typing import Floats
from boostloss._validation import check_column_names, read_columns, sample_column_rows
from boostloss.losses.function import FunctionLoss
from boostloss.losses.loss import Loss, Shape, check_loss
from boostloss.losses.scaled import ScaledShape

_DIFFERENCE_STEP = 1e-6
_COLUMN_SAMPLE_SIZE = 16
"""A loss that reads columns is checked at this many of their rows."""
_ABS_ERRORS = np.geomspace(1e-3, 30, 200)
"""The predictions that are checked lie this far below and above the label."""


def check_gradients(loss: Loss, *, columns: Any = None) -> None:
    """Raise ``AssertionError`` unless the loss is consistent with its derivatives.

    For each term of the loss, each derivative must lie between the backward and the forward finite
    difference. This holds next to a kink too. The loss must also not decrease as the error grows.

    A loss that reads columns is checked at some rows of the frame or mapping ``columns``. Without
    one, it is checked at a value such as 0.5 for each column.

    >>> from boostloss import MAAPE, Squared
    >>> check_gradients(0.7 * MAAPE() + 0.3 * Squared())
    """
    for term in check_loss(loss).terms:
        for shape in _bind_sample_rows(term.shape, columns):
            with np.errstate(all="ignore"):
                if isinstance(shape, ScaledShape):
                    _check_derivatives(
                        shape, 0.0
                    )  # At a label of 0 and a denominator of 1, p equals r.
                else:
                    for offset in 0.3, 1.0, 20.0:
                        _check_derivatives(shape, max(shape.domain.min_label, 0) + offset)


def _bind_sample_rows(shape: Shape, source: Any) -> list[Shape]:
    """Return one copy of ``shape`` for each sampled row of its columns, bound to that row."""
    if not (isinstance(shape, FunctionLoss) and shape.columns):
        return [shape]
    names = shape.columns
    if source is None and shape.placeholder_values:
        rows = [shape.placeholder_values]
    else:
        check_column_names(source, names)
        columns = read_columns(source, names, row_count=np.size(source[names[0]]))
        sample = sample_column_rows(columns, _COLUMN_SAMPLE_SIZE)
        rows = list(zip(*(column.tolist() for column in sample.values()), strict=True))
    return [
        shape.with_column_values(dict(zip(names, row, strict=True)), averaged=False) for row in rows
    ]


def _check_derivatives(shape: Shape, y: float) -> None:
    """Check both derivatives and the sign of the gradient, at predictions around one label."""
    is_scaled = isinstance(shape, ScaledShape)
    resolved = (
        shape.with_min_denominator(1.0) if is_scaled or shape.min_denominator == "auto" else shape
    )
    p = y + np.concatenate([-_ABS_ERRORS, _ABS_ERRORS])
    p = p[p > shape.domain.min_prediction + 1e-2]
    step = _DIFFERENCE_STEP * np.maximum(np.abs(p - y), 1)

    def evaluate_loss(p: Floats, order: int) -> Floats:
        return np.asarray(resolved.evaluate(np.full_like(p, y), p, np, order))

    for order, name, method in (1, "gradient", "slope"), (2, "Hessian", "curvature"):
        backward, center, forward = (
            evaluate_loss(p + side * step, order - 1) for side in (-1, 0, 1)
        )
        low, high = np.sort([(center - backward) / step, (forward - center) / step], axis=0)
        derivative = evaluate_loss(p, order)
        # The second term allows for rounding in the finite differences.
        tolerance = 1e-5 * np.abs(derivative) + 1e-14 * (1 + np.abs(center)) / step
        is_between = (low - tolerance <= derivative) & (derivative <= high + tolerance)
        overflows = np.isinf(backward + forward)
        mismatches = np.flatnonzero(~(is_between & np.isfinite(derivative)) & ~overflows)
        if mismatches.size:
            index = mismatches[mismatches.size // 2]
            point = (
                f"r = {p[index]:.4g}, {method}()"
                if is_scaled
                else f"y = {y}, p = {p[index]:.4g}, it"
            )
            raise AssertionError(
                f"The {name} of {shape!r} is wrong: at {point} gives {derivative[index]:.6g}, "
                f"but finite differences give {(low[index] + high[index]) / 2:.6g}."
            )

    outward_gradients = evaluate_loss(p, 1) * np.sign(p - y)
    if np.any(outward_gradients < -1e-12 * np.median(np.abs(outward_gradients))):
        raise AssertionError(
            f"{shape!r} decreases as the error grows. A loss must have its minimum at p = y, and "
            "its gradient must have the sign of p - y."
        )
