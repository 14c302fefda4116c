"""Numerical tests for kinks, jumps and multiple minima of a loss, as a function of ``p``."""

import numpy as np

from boostloss._typing import Array, Floats
from boostloss.losses.loss import Loss

_PROBE_RELATIVE_ERROR = 1e-4
_INTERVAL_COUNT = 128
_BISECTION_COUNT = 30
_MIN_JUMP_FRACTION = 1e-3
"""A jump retains this fraction of the change across an interval, however often it is bisected."""
_RELATIVE_TOLERANCE = 1e-9
_PROBE_PREDICTION_COUNT = 33
_PROBE_PROBABILITIES = np.linspace(0.1, 0.9, 9)


def has_kink(loss: Loss, y: float) -> bool:
    """Return whether the loss increases linearly with the error near ``p == y``."""

    def compute_increase(relative_error: float) -> float:
        p = y * (1 + relative_error * np.array([0, -1, 1]))
        at_label, below, above = compute_loss_or_inf(loss, np.array(y), p)
        return float(below + above - 2 * at_label)

    # Doubling the error doubles a linear increase, and quadruples a quadratic one.
    with np.errstate(invalid="ignore"):
        increase = compute_increase(_PROBE_RELATIVE_ERROR)
        return compute_increase(2 * _PROBE_RELATIVE_ERROR) < 3 * increase


def has_two_minima(loss: Loss, y: float) -> bool:
    """Return whether the expected loss of a label that is 0 or ``y`` can have two local minima."""
    p = np.linspace(0, y, _PROBE_PREDICTION_COUNT)
    probability = _PROBE_PROBABILITIES[:, None]
    risk = probability * compute_loss_or_inf(loss, np.array(y), p)
    risk += (1 - probability) * compute_loss_or_inf(loss, 0 * p, p)
    with np.errstate(invalid="ignore"):
        differences = np.diff(risk)
    tolerance = _RELATIVE_TOLERANCE * np.abs(risk[:, 1:])  # A user's loss may be negative.
    has_increased = np.logical_or.accumulate(differences > tolerance, axis=1)
    return bool((has_increased & (differences < -tolerance)).any())


def has_jump(loss: Loss, labels: Floats) -> bool:
    """Return whether the loss is discontinuous in ``p`` for one of these non-zero labels.

    Each interval of a grid is bisected repeatedly, keeping the half in which the loss changes
    more. The change tends to 0 unless the interval contains a jump.
    """
    y = labels[:, None]
    grid = np.linspace(labels.min(initial=0), labels.max(initial=0), _INTERVAL_COUNT)
    edges = np.union1d(grid, labels)
    low, high = edges[:-1] + 0 * y, edges[1:] + 0 * y

    def compute_change(low: Floats, high: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            change: Floats = compute_loss_or_inf(loss, y, high) - compute_loss_or_inf(loss, y, low)
        return np.abs(change)

    initial_change = compute_change(low, high)
    tolerance = _RELATIVE_TOLERANCE * np.abs(compute_loss_or_inf(loss, y, low))
    for _ in range(_BISECTION_COUNT):
        middle = (low + high) / 2
        is_in_lower_half = compute_change(low, middle) > compute_change(middle, high)
        low = np.where(is_in_lower_half, low, middle)
        high = np.where(is_in_lower_half, middle, high)
    return bool((compute_change(low, high) > _MIN_JUMP_FRACTION * initial_change + tolerance).any())


def compute_side_gradients(loss: Loss, y: Floats, relative_error: float) -> tuple[Floats, Floats]:
    """Return the gradients at ``y * (1 - relative_error)`` and at ``y * (1 + relative_error)``."""
    with np.errstate(all="ignore"):
        under = loss.evaluate(y, y * (1 - relative_error), np, 1)
        return under, loss.evaluate(y, y * (1 + relative_error), np, 1)


def compute_loss_or_inf(loss: Loss, y: Array, p: Array) -> Array:
    """Return the loss of each row, or infinity where it is undefined."""
    with np.errstate(all="ignore"):
        values = loss.evaluate(y, p, np, 0)
    is_defined = np.isfinite(values) & (p >= loss.domain.min_prediction)
    return np.where(is_defined, values, np.inf)
