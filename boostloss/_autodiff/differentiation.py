"""Exact derivatives of a graph, as another graph.

This is forward-mode differentiation: each node's derivative is computed beside its value. So a
``where`` selects among the derivatives as it does among the values, and a NaN in its unselected
branch cannot reach the result. In reverse mode it would.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boostloss._autodiff.graph import CONDITIONS, LEAF_OPERATIONS, Graph, Tape
from boostloss._autodiff.tracer import Tracer

type Rules = dict[str, Callable[..., Any]]
"""For each operation, its derivative as a function of its result ``f``, its operands, and their
derivatives."""


def differentiate(graph: Graph, input_index: int, order: int = 1) -> Graph:
    """Return the first or second derivative of each output in input ``input_index``."""
    for _ in range(order):
        graph = _differentiate_once(graph, input_index, _RULES if order == 1 else _ONE_SIDED_RULES)
    return graph


def _differentiate_once(graph: Graph, input_index: int, rules: Rules) -> Graph:
    tape = Tape()
    values = [Tracer(tape, tape.append_node(*node)) for node in graph.nodes]
    zero = Tracer(tape, tape.append_constant(0))
    one = Tracer(tape, tape.append_constant(1))
    tangents: list[Tracer] = []
    for value, (operation, *indices) in zip(values, graph.nodes, strict=True):
        if operation in LEAF_OPERATIONS:
            tangents.append(one if (operation, *indices) == ("input", input_index) else zero)
        elif operation in _PIECEWISE_CONSTANT or all(
            tangents[index].constant == 0 for index in indices
        ):
            tangents.append(zero)
        else:
            operands = [values[i] for i in indices] + [tangents[i] for i in indices]
            tangents.append(rules[operation](value, *operands))
    return tape.build_graph([tangents[index].index for index in graph.outputs])


def _mask_singularity(x: Any, tangent: Any) -> Any:
    """Return 0 where ``x`` is 0, where a root has an infinite derivative, and else ``tangent``.

    A loss reaches that point at a kink or where it is clipped, where 0 is a subgradient.
    """
    return np.where(x == 0, 0.0, tangent)


def _differentiate_power(f: Any, x: Any, n: Any, dx: Any, dn: Any) -> Any:
    tangent = n * x ** (n - 1) * dx + f * np.log(x) * dn
    may_be_root = n.constant is None or not n.constant >= 1
    return _mask_singularity(x, tangent) if may_be_root else tangent


def _differentiate_extremum(f: Any, a: Any, b: Any, da: Any, db: Any) -> Any:
    """Return the derivative of a maximum or a minimum, which is that of the selected operand."""
    # In a tie with a constant, choose the other operand. Otherwise maximum(0, p) would have a
    # derivative of 0 at p == 0, and training could never move p away from there.
    if da.constant == 0:
        return np.where(f == b, db, da)
    return np.where(f == a, da, db)


_PIECEWISE_CONSTANT = CONDITIONS | {"sign", "floor", "rint"}
"""The operations whose derivative is 0 wherever it exists."""
_RULES: Rules = {
    "add": lambda f, a, b, da, db: da + db,
    "subtract": lambda f, a, b, da, db: da - db,
    "multiply": lambda f, a, b, da, db: da * b + a * db,
    "divide": lambda f, a, b, da, db: (da - f * db) / b,
    "negative": lambda f, x, dx: -dx,
    "power": _differentiate_power,
    "sqrt": lambda f, x, dx: _mask_singularity(x, 0.5 * dx / f),
    "hypot": lambda f, a, b, da, db: _mask_singularity(f, a / f * da + b / f * db),
    "absolute": lambda f, x, dx: np.sign(x) * dx,
    "copysign": lambda f, a, b, da, db: np.copysign(1.0, a) * np.copysign(1.0, b) * da,
    "maximum": _differentiate_extremum,
    "minimum": _differentiate_extremum,
    "where": lambda f, condition, a, b, _, da, db: np.where(condition, da, db),
    "exp": lambda f, x, dx: f * dx,
    "expm1": lambda f, x, dx: (f + 1) * dx,
    "log": lambda f, x, dx: dx / x,
    "log1p": lambda f, x, dx: dx / (1 + x),
    "log2": lambda f, x, dx: dx / (x * math.log(2)),
    "log10": lambda f, x, dx: dx / (x * math.log(10)),
    "logaddexp": lambda f, a, b, da, db: 0.5 * (da + db + np.tanh(0.5 * (a - b)) * (da - db)),
    "sin": lambda f, x, dx: np.cos(x) * dx,
    "cos": lambda f, x, dx: -np.sin(x) * dx,
    "tan": lambda f, x, dx: (1 + f * f) * dx,
    "arcsin": lambda f, x, dx: dx / np.sqrt(1 - x * x),
    "arccos": lambda f, x, dx: -dx / np.sqrt(1 - x * x),
    "arctan": lambda f, x, dx: dx / (1 + x * x),
    "arctan2": lambda f, a, b, da, db: _mask_singularity(
        a * a + b * b, (b * da - a * db) / (a * a + b * b)
    ),
    "sinh": lambda f, x, dx: np.cosh(x) * dx,
    "cosh": lambda f, x, dx: np.sinh(x) * dx,
    "tanh": lambda f, x, dx: (1 - f * f) * dx,
    "arcsinh": lambda f, x, dx: dx / np.hypot(1.0, x),
    "arccosh": lambda f, x, dx: dx / np.sqrt(x * x - 1),
    "arctanh": lambda f, x, dx: dx / (1 - x * x),
}
# For second derivatives, abs takes a one-sided derivative at its kink. With 0 there, the
# second derivative of abs(x) ** 2 at 0 would come out as 0, and not as 2.
_ONE_SIDED_RULES: Rules = _RULES | {"absolute": lambda f, x, dx: np.copysign(1.0, x) * dx}
