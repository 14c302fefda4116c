"""Lower a formula to operations that can be vectorised.

A call to the C library for ``exp`` or ``log`` would process one row at a time. Each lowering here
reduces its argument to a small range, evaluates a polynomial there, and undoes the reduction. The
results are accurate to about 1e-15. The arguments are tracers, so a call appends graph nodes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from boostloss._autodiff.decompositions import PRIMITIVES
from boostloss._autodiff.graph import Graph
from boostloss._autodiff.tracer import trace
from boostloss._jit.binning import compute_binned_mean

LANES = 16
"""The rows per vector. They fill several registers, whose divisions overlap in the pipeline."""

# log(2) in two parts. The first ends in zero bits, so its product with an exponent is exact.
_LOG_TWO_HIGH = float.fromhex("0x1.62e42feep-1")
_LOG_TWO_LOW = 1.9082149292705877e-10
_MAX_EXP_ARGUMENT = 750.0
"""Beyond this magnitude, ``exp`` is 0 or infinite in float64."""
_LOG_RESCALING_BITS = 64.0
"""``log`` first scales by 2 to this power, which is enough to make any subnormal number normal."""
_MAX_SMALL_POWER = 4

_TAN_22_5_DEGREES = math.sqrt(2) - 1
_TAN_67_5_DEGREES = 1 + math.sqrt(2)
_ARCTAN_DEGREE = 10

_EXPM1_SERIES = [1 / math.factorial(n) for n in range(1, 13)]
"""The Taylor coefficients of ``(exp(x) - 1) / x``, enough for ``|x| <= log(2) / 2``."""
_LOG_SERIES = [2 / (2 * k + 1) for k in range(10)]
"""The Taylor coefficients of ``2 * atanh(x) / x`` in powers of ``x ** 2``, for ``|x| < 0.18``."""


def lower_formula(
    formula: Callable[..., Sequence[Any]],
    input_count: int,
    lowerings: Mapping[str, Callable[..., Any]],
) -> Graph:
    """Return the graph of ``formula(*inputs, xp)``, with ``lowerings`` replacing NumPy functions.

    Raises ``TypeError`` or ``AttributeError`` on an operation that a graph cannot represent.
    """
    graph = trace(lambda *tracers: formula(*tracers, np), input_count)
    functions = {name: getattr(np, name) for name in PRIMITIVES} | dict(lowerings)
    xp = SimpleNamespace(compute_binned_mean=compute_binned_mean, **functions)
    return trace(lambda *tracers: graph.evaluate(xp, *tracers), input_count)


def lower_small_power(x: Any, n: Any, fallback: Callable[[Any, Any], Any] = np.power) -> Any:
    """Return ``x ** n`` as products and square roots, if ``n`` is a small multiple of 1/4.

    Any other exponent is left to ``fallback(x, n)``.
    """
    if not isinstance(n, float) or abs(n) > _MAX_SMALL_POWER or (4 * n) % 1:
        return fallback(x, n)
    integer_part, quarters = divmod(round(4 * abs(n)), 4)
    factors = [x] * integer_part
    if quarters >= 2:
        factors.append(np.sqrt(x))
    if quarters % 2:
        factors.append(np.sqrt(np.sqrt(x)))
    product = math.prod(factors, start=1.0)
    return product if n > 0 else 1 / product


def lower_power(x: Any, n: Any) -> Any:
    """Return ``x ** n``, as ``exp(n * log(x))`` if ``n`` is a non-integer constant.

    An integer exponent allows a negative base, which has no logarithm.
    """
    if isinstance(n, float) and n % 1:
        return lower_small_power(x, n, lambda x, n: lower_exp(n * lower_log(x)))
    return lower_small_power(x, n)


def lower_arctan(x: Any) -> Any:
    """Subtract 0, 45 or 90 degrees, so that the series gets an angle within 22.5 degrees of 0.

    For ``x > 0``, ``atan(x) = pi / 4 + atan((x - 1) / (x + 1)) = pi / 2 + atan(-1 / x)``.
    """
    abs_x = np.abs(x)
    is_high = abs_x > _TAN_67_5_DEGREES
    is_middle = abs_x > _TAN_22_5_DEGREES
    base_angle = np.where(is_high, math.pi / 2, np.where(is_middle, math.pi / 4, 0.0))
    numerator = np.where(is_high, -1.0, np.where(is_middle, abs_x - 1, abs_x))
    denominator = np.where(is_high, abs_x, np.where(is_middle, abs_x + 1, 1.0))
    reduced = numerator / denominator
    remaining_angle = reduced * _evaluate_polynomial(reduced * reduced, _fit_arctan_series())
    return np.copysign(base_angle + remaining_angle, x)


def lower_exp(x: Any) -> Any:
    exponent, remainder = _reduce_exp_argument(x)
    # Near overflow and underflow, 2 ** exponent is not a normal float, but its two halves are.
    half = np.floor(0.5 * exponent)
    return (remainder + 1) * _record_power_of_two(half) * _record_power_of_two(exponent - half)


def lower_expm1(x: Any) -> Any:
    """Return ``exp(x) - 1``. Near 0 the series gives it directly, so no digits cancel."""
    exponent, remainder = _reduce_exp_argument(x)
    return np.where(exponent == 0, remainder, lower_exp(x) - 1)


def lower_tanh(x: Any) -> Any:
    """Return ``tanh(|x|) = -m / (m + 2)`` with ``m = expm1(-2 * |x|)``, which cannot overflow."""
    m = lower_expm1(-2 * np.abs(x))
    return np.copysign(m / (m + 2), x)


def lower_log(x: Any) -> Any:
    """Split ``x`` into a power of 2 and a mantissa ``m`` between ``sqrt(1 / 2)`` and ``sqrt(2)``.

    The series then gives ``log(m) = 2 * atanh((m - 1) / (m + 1))``.
    """
    # Scale towards 1 first, since the exponent's bits cannot be used at either end of the range.
    scaled = x * np.where(x < 1, 2.0**_LOG_RESCALING_BITS, 2.0**-_LOG_RESCALING_BITS)
    exponent = x.record_operation("exponent", scaled * math.sqrt(2))
    mantissa = scaled * _record_power_of_two(-exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _evaluate_polynomial(ratio * ratio, _LOG_SERIES)
    unscaled_exponent = exponent + np.where(x < 1, -_LOG_RESCALING_BITS, _LOG_RESCALING_BITS)
    result = unscaled_exponent * math.log(2) + ratio * series

    # NumPy's results for 0, infinity, negative numbers and NaN.
    special_result = np.where(x == 0, -math.inf, np.where(x > 0, x, math.nan))
    return np.where((x > 0) & (x < math.inf), result, special_result)


def lower_log1p(x: Any) -> Any:
    """Return ``log(1 + x)``, corrected to first order for the rounding of ``1 + x``."""
    rounded = 1 + x
    correction = (x - (rounded - 1)) / rounded  # This is NaN where the logarithm is infinite.
    return lower_log(rounded) + np.where(np.isnan(correction), 0.0, correction)


def lower_logaddexp(a: Any, b: Any) -> Any:
    """Return ``log(exp(a) + exp(b))``. ``a == b`` is a special case, as ``inf - inf`` is NaN."""
    return np.maximum(a, b) + lower_log1p(lower_exp(np.where(a == b, 0.0, -np.abs(a - b))))


def _reduce_exp_argument(x: Any) -> tuple[Any, Any]:
    """Return an integer ``k`` and a small ``r`` for which ``exp(x) = 2 ** k * (1 + r)``."""
    x = np.clip(x, -_MAX_EXP_ARGUMENT, _MAX_EXP_ARGUMENT)
    k = np.rint(x * (1 / math.log(2)))
    reduced = x - k * _LOG_TWO_HIGH - k * _LOG_TWO_LOW
    return k, reduced * _evaluate_polynomial(reduced, _EXPM1_SERIES)


def _record_power_of_two(k: Any) -> Any:
    """Return ``2 ** k`` for an integer ``k``. ``instructions`` builds it from bits."""
    return k.record_operation("power_of_two", k)


def _evaluate_polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Evaluate by Horner's rule. The constant term is the first coefficient."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


@cache
def _fit_arctan_series() -> list[float]:
    """Return the coefficients of ``atan(x) / x`` in powers of ``x ** 2``.

    They interpolate at Chebyshev points, since a Taylor series would need twice as many terms.
    """
    fit = np.polynomial.Chebyshev.interpolate(
        lambda square: np.arctan(square**0.5) / square**0.5,
        deg=_ARCTAN_DEGREE,
        domain=[0, _TAN_22_5_DEGREES**2],
    )
    return [float(c) for c in fit.convert(kind=np.polynomial.Polynomial).coef]


CPU_LOWERINGS: dict[str, Callable[..., Any]] = {
    "power": lower_power,
    "arctan": lower_arctan,
    "exp": lower_exp,
    "expm1": lower_expm1,
    "tanh": lower_tanh,
    "log": lower_log,
    "log1p": lower_log1p,
    "logaddexp": lower_logaddexp,
}
"""The replacements for NumPy's functions in a compiled CPU loop."""
