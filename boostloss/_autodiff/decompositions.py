"""The NumPy functions that a formula may call.

A graph holds only the ``PRIMITIVES``. Each function in ``DECOMPOSITIONS`` is written in primitives,
so it needs no derivative rule, compiled instruction or PyTorch equivalent of its own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boostloss._autodiff.graph import CONDITIONS

PRIMITIVES = CONDITIONS | {
    *("add", "subtract", "multiply", "divide", "negative", "power", "sqrt", "hypot"),
    *("absolute", "sign", "copysign", "floor", "rint", "maximum", "minimum", "where"),
    *("exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
}
_MAX_FLOAT = float(np.finfo(np.float64).max)


def compute_log_cosh(x: Any, xp: Any) -> Any:
    """Return ``log(cosh(x))``, without the overflow of ``cosh`` beyond 710."""
    return xp.abs(x) + xp.log1p(0.5 * xp.expm1(-2 * xp.abs(x)))


def _decompose_clip(
    x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    for lower in a_min, min:
        if lower is not None:
            x = np.maximum(x, lower)
    for upper in a_max, max:
        if upper is not None:
            x = np.minimum(x, upper)
    return x


def _decompose_select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    # Iterate in reverse, so that the first true condition takes precedence.
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, choice, result)
    return result


def _decompose_nan_to_num(
    x: Any, *, nan: float = 0.0, posinf: float = _MAX_FLOAT, neginf: float = -_MAX_FLOAT
) -> Any:
    return _decompose_select([np.isnan(x), x == math.inf, x == -math.inf], [nan, posinf, neginf], x)


def _decompose_round(x: Any, decimals: int = 0) -> Any:
    return np.rint(x * 10.0**decimals) / 10.0**decimals


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "greater": lambda a, b: np.less(b, a),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "bitwise_xor": np.logical_xor,
    "logical_xor": lambda a, b: np.logical_not(a) != np.logical_not(b),
    "invert": np.logical_not,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "isclose": lambda a, b, rtol=1e-5, atol=1e-8: abs(a - b) <= atol + rtol * abs(b),
    "signbit": lambda x: np.copysign(1.0, x) < 0,
    "positive": lambda x: x.copy(),
    "copy": lambda x: x.copy(),
    "astype": lambda x, dtype: x.astype(dtype),
    "fabs": np.absolute,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "float_power": np.power,
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "exp2": lambda x: 2.0**x,
    "fmax": lambda a, b: np.where(np.isnan(b) | (a >= b), a, b),
    "fmin": lambda a, b: np.where(np.isnan(b) | (a <= b), a, b),
    "heaviside": lambda x, middle: np.where(x == 0, middle, x > 0),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.copysign(np.floor(abs(x)), x),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "round": _decompose_round,
    "around": _decompose_round,
    "clip": _decompose_clip,
    "select": _decompose_select,
    "nan_to_num": _decompose_nan_to_num,
    # From scipy.special.
    "xlogy": lambda x, y: np.where(x == 0, 0.0, x * np.log(y)),
    "expit": lambda x: np.exp(-np.logaddexp(0.0, -x)),
}
