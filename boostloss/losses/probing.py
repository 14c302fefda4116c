"""Find where a user's function is a valid loss, by evaluating it at probe points.

A function is *valid* at a label if its value and gradient are finite at nearby predictions, and its
value is nowhere lower than at ``p == y``. A *violation* is a point at which that does not hold.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss._validation import Labels, WorkerLabels
from boostloss.losses.domain import Domain
from boostloss.losses.loss import Loss

_POWERS_OF_TEN = [10.0**exponent for exponent in range(-12, 13)]
_DESCENDING_VALUES = [*reversed(_POWERS_OF_TEN), *(-power for power in _POWERS_OF_TEN)]
"""The values at which to look for a lower bound: from 1e12 down to 1e-12, and on to -1e12."""
_PROBE_LABELS = (1.0, 10.0, 0.1, 100.0, 1e3, 1e4)
"""A function must be valid at one of these at least."""
_RELATIVE_ERRORS = np.array([0, -1e-6, 1e-6, -1e-4, 1e-4, -1e-2, 1e-2])
"""The errors at which a label is checked, as fractions of that label."""
_COLUMN_RELATIVE_ERRORS = np.array([-1e-2, 1e-2])
"""Fewer errors for a loss that reads columns, since it is checked at every row."""
_ROUNDING_ERROR = 1e-12
_SAMPLED_ROWS_PER_BLOCK = 64
_BATCH_SIZE = 1 << 13
_BINS_PER_SIGN = 128


def find_domain(loss: Loss) -> Domain:
    """Return the domain, by a downward search from a label at which ``loss`` is valid."""
    violations = {
        y: _describe_violation(loss, y, y * (1 + _RELATIVE_ERRORS)) for y in _PROBE_LABELS
    }
    if all(violations.values()):
        raise ValueError(violations[1.0])
    label = next(y for y, violation in violations.items() if not violation)
    min_prediction = _find_min_prediction(loss, label)
    return Domain(_find_min_label(loss, label, min_prediction), min_prediction)


def check_validity(loss: Loss, labels: Labels) -> None:
    """Raise, with an example, unless the loss is valid at these labels."""
    label_scale = labels.mean_abs_label or 1.0
    counts, sums = labels.sum_blocks(partial(_bin_first_violation, loss, label_scale))
    if counts.any():
        first_bin = np.flatnonzero(counts)[0]
        y = float(sums[first_bin] / counts[first_bin])
        # Several blocks may share the bin, and then the loss may be valid at their mean label.
        raise ValueError(
            _describe_violation(loss, y, _create_probe_predictions(np.array(y), label_scale))
            or f"{loss!r} is not finite, or not minimal at p == y, for labels near {y:.6g}."
        )


def check_validity_with_columns(loss: Loss, labels: WorkerLabels) -> None:
    """Raise unless a loss that reads columns is valid in every row, since any may be invalid."""
    label_scale = labels.mean_abs_label or 1.0
    y = labels.y.astype(np.float64).reshape(len(labels.y), -1)
    weights = np.ones(len(y)) if labels.weights is None else labels.weights
    for start in range(0, len(y), _BATCH_SIZE):
        rows = start + np.flatnonzero(weights[start : start + _BATCH_SIZE])
        columns = {name: labels.columns[name][rows, None].astype(float) for name in loss.columns}
        p = y[rows] + np.multiply.outer(
            _COLUMN_RELATIVE_ERRORS, np.maximum(np.abs(y[rows]), label_scale)
        )
        not_finite, below_minimum = _find_violations(loss.bind(columns), y[rows], p)
        violations = np.argwhere(not_finite | below_minimum)
        if not violations.size:
            continue
        side, i, output = violations[0]
        if not_finite[side, i, output]:
            problem = "or its gradient is not finite"
        else:
            problem = "is lower than at p == y"
        values = ", ".join(f"{name} = {column[i, 0]:.6g}" for name, column in columns.items())
        raise ValueError(
            f"{loss!r} {problem} in row {rows[i]}, where y = {y[rows[i], output]:.6g}, p = "
            f"{p[side, i, output]:.6g} and {values}. A loss must be finite, and least at p == y, "
            "in every row. Correct that column or the function."
        )


def _find_min_prediction(loss: Loss, label: float) -> float:
    """Return the bound that predictions must exceed, given a label at which the loss is valid."""
    bound, _ = _find_lower_bound(partial(_is_in_domain, loss, label), label)
    other_bound, _ = _find_lower_bound(partial(_is_in_domain, loss, 3 * label), 3 * label)
    # A domain has one bound for all labels. If the bound moves with the label, as it does for
    # 1 / (y + p), then only positive predictions are safe.
    moves_with_label = not math.isclose(bound, other_bound)
    if moves_with_label or (bound < 0 and not _is_in_domain(loss, label, 0.0)):
        return 0.0
    return bound


def _find_min_label(loss: Loss, label: float, min_prediction: float) -> float:
    """Return the lowest label that the loss allows, given one at which it is valid."""

    def is_valid_label(y: float) -> bool:
        higher_prediction = y + (abs(y) / 2 or 1)
        return y >= min_prediction and _is_in_domain(loss, y, higher_prediction)

    _, min_label = _find_lower_bound(is_valid_label, label)
    # A loss such as y * (p - y) ** 2 has the wrong sign at every negative label. Just below 0 it is
    # so small that this looks like a rounding error, and the search goes a little too far.
    if -1e-3 < min_label < 0:
        min_label = 0.0
    if min_label == 0 and not is_valid_label(0):
        return math.nextafter(0, 1)
    return min_label


def _find_lower_bound(is_valid: Callable[[float], bool], valid: float) -> tuple[float, float]:
    """Search downwards from ``valid``, and return the first invalid and the last valid float.

    Both are 0 if the boundary is within 1e-12 of 0, and both are ``-inf`` if there is none.
    """
    for invalid in _DESCENDING_VALUES:
        if invalid < valid and not is_valid(invalid):
            break
        valid = min(valid, invalid)
    else:
        return -math.inf, -math.inf
    if valid == -invalid:
        return 0.0, 0.0
    # Bisect until no float is left between the two.
    while invalid < (middle := (valid + invalid) / 2) < valid:
        if is_valid(middle):
            valid = middle
        else:
            invalid = middle
    return invalid, valid


def _is_in_domain(loss: Loss, y: float, p: float) -> bool:
    """Return whether ``loss`` is valid here. An overflow depends on scale, so it is no bound."""
    overflows: list[Any] = []
    with np.errstate(all="ignore", over="call", call=lambda *flags: overflows.append(flags)):
        value, value_at_label = loss.evaluate(np.array([y, y]), np.array([p, y]), np)
    return bool(overflows or (np.isfinite(value) and not _is_lower(value, value_at_label)))


def _create_probe_predictions(y: Floats, label_scale: float) -> Floats:
    """Return predictions along a new first axis: some near each label, and a constant one."""
    near = y + np.multiply.outer(_RELATIVE_ERRORS, np.maximum(np.abs(y), label_scale))
    return np.concatenate([near, [np.copysign(label_scale, y)]])


def _bin_first_violation(
    loss: Loss, label_scale: float, y: Floats, weights: Floats
) -> NDArray[np.float64]:
    """Report the first label of a block at which the loss is not valid, as a histogram.

    The results of all blocks are summed, which would conflate their labels. So the label goes into
    a bin for its sign and its power of two. The first row holds counts, and the second sums.
    """
    histogram = np.zeros((2, 2 * _BINS_PER_SIGN))
    y = y[weights > 0].astype(np.float64)
    if not y.size:
        return histogram
    # Every label is checked at p == y. Only a few are checked at other predictions.
    with np.errstate(all="ignore"):
        undefined = y[~np.isfinite(loss.evaluate(y, y, np)) & (y > loss.domain.min_prediction)]
    extremes = [y.min(), y.max(), y[np.abs(y).argmin()]]
    sample = y[:: 1 + y.size // _SAMPLED_ROWS_PER_BLOCK]
    y = np.concatenate([undefined[:1], extremes, sample])
    not_finite, below_minimum = _find_violations(loss, y, _create_probe_predictions(y, label_scale))
    invalid_labels = y[(not_finite | below_minimum).any(axis=0)]
    if invalid_labels.size:
        label = invalid_labels[0]
        _, exponent = math.frexp(label)
        distance = np.clip(exponent + _BINS_PER_SIGN // 2, 1, _BINS_PER_SIGN - 1)
        histogram[:, _BINS_PER_SIGN + int(np.sign(label) * distance)] = 1, label
    return histogram


def _find_violations(loss: Loss, y: Any, p: Floats) -> tuple[Any, Any]:
    """Return masks of a non-finite value or gradient, and of a value below that at ``p == y``."""
    with np.errstate(all="ignore"):
        values = loss.evaluate(y, p, np)
        gradients = loss.evaluate(y, p, np, order=1)
        not_finite = ~(np.isfinite(values) & np.isfinite(gradients))
        below_minimum = _is_lower(values, loss.evaluate(y, y, np))
    is_in_domain = p > loss.domain.min_prediction
    return not_finite & is_in_domain, below_minimum & is_in_domain


def _is_lower(values: Any, value_at_label: Any) -> Any:
    """Return whether ``values`` lie below ``value_at_label`` by more than rounding error."""
    tolerance = _ROUNDING_ERROR * (1 + np.abs(value_at_label))
    return (values < value_at_label - tolerance) & np.isfinite(value_at_label)


def _describe_violation(loss: Loss, y: float, p: Floats) -> str | None:
    """Return the error message for ``y`` and predictions ``p``, or None if ``loss`` is valid."""
    not_finite, below_minimum = _find_violations(loss, np.array(y), p)
    if not_finite.any():
        return (
            f"{loss!r} or its gradient is not finite at y = {y:.6g}, p = {p[not_finite][0]:.6g}. "
            "Keep its divisors and the arguments of logs and roots positive, with np.maximum or "
            "np.abs. If an exponential overflows, divide the error by a scale."
        )
    if below_minimum.any():
        return (
            f"{loss!r} is not minimal at p == y: for y = {y:.6g} it is lower at p = "
            f"{p[below_minimum][-1]:.9g}. Check its signs, and that its arguments are (y, p). "
            "To favour one side, weight errors on the other side more, as asymmetric() does."
        )
    return None
