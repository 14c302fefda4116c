"""Trace NumPy code into a graph, by running it on tracers in place of arrays.

The code may call other functions and read variables: only operations on tracers are recorded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from boostloss._autodiff.decompositions import DECOMPOSITIONS, PRIMITIVES, compute_log_cosh
from boostloss._autodiff.graph import CONDITIONS, Graph, Tape

_REDUCTIONS = ("mean", "average", "sum", "median", "std", "var", "max", "min", "any", "all", "dot")


class UntraceableError(TypeError):
    """A formula uses an operation that a graph cannot represent."""


def trace(formula: Callable[..., Sequence[Any]], input_count: int) -> Graph:
    """Return the graph of ``formula(*inputs)``, which must return a sequence of outputs."""
    tape = Tape()
    results = formula(*(Tracer(tape, tape.append_node("input", i)) for i in range(input_count)))
    return tape.build_graph([_to_numeric_index(tape, result) for result in results])


class Tracer(NDArrayOperatorsMixin):
    """A symbolic array with one value per row. Like an array, it supports in-place updates."""

    def __init__(self, tape: Tape, index: int) -> None:
        self.tape = tape
        self.index = index

    @property
    def constant(self) -> float | None:
        return self.tape.get_constant(self.index)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **kwargs: Any) -> Any:
        """Record an operator, or a ufunc such as ``np.exp``."""
        if method != "__call__":
            _raise_unsupported(f"{ufunc.__name__}.{method}")
        (out,) = kwargs.pop("out", [None])
        mask = kwargs.pop("where", True)
        dtype = np.dtype(kwargs.pop("dtype", float))
        if dtype.kind != "f" or kwargs:
            _raise_unsupported(f"{ufunc.__name__} with dtype={dtype} and the arguments {kwargs}")
        if out is None and mask is not True:
            raise UntraceableError(
                f"{ufunc.__name__}(where=...) leaves the other rows undefined. Use np.where."
            )
        result = self._record_call(ufunc.__name__, *operands)
        if out is None:
            return result
        out[mask] = result
        return out

    def __array_function__(self, function: Any, types: Any, operands: Any, kwargs: Any) -> Any:
        """Record a NumPy function that is not a ufunc, such as ``np.where``."""
        if not function.__name__.endswith("_like"):
            return self._record_call(function.__name__, *operands, **kwargs)
        if function is np.full_like:
            fill = operands[1] if len(operands) > 1 else kwargs.get("fill_value")
        else:
            fill = 1.0 if function is np.ones_like else 0.0
        return Tracer(self.tape, _get_node_index(self.tape, fill))

    def _record_call(self, name: str, *operands: Any, **kwargs: Any) -> Any:
        """Record a call of the NumPy function with this name."""
        if name in DECOMPOSITIONS:
            return DECOMPOSITIONS[name](*operands, **kwargs)
        if name not in PRIMITIVES or (name == "where" and len(operands) != 3):
            _raise_unsupported(name)
        tape = self.tape
        indices = [_get_node_index(tape, operand) for operand in operands]
        are_conditions = [_is_condition(tape, index) for index in indices]
        if name in ("add", "multiply") and all(are_conditions):
            # As in NumPy, the sum of two booleans is their "or", and the product their "and".
            name = "logical_or" if name == "add" else "logical_and"
        elif name == "multiply" and any(are_conditions):
            # Record condition * x as a where, so that x may be NaN where the condition is false.
            condition, other = operands if are_conditions[0] else reversed(operands)
            return self._record_call("where", condition, other, 0.0)
        elif name == "log" and tape.nodes[indices[0]][0] == "cosh":
            # Replace log(cosh(x)) by a form that cannot overflow.
            _, argument = tape.nodes[indices[0]]
            return compute_log_cosh(Tracer(tape, argument), np)

        indices = []
        for position, operand in enumerate(operands):
            takes_condition = name.startswith("logical") or (name == "where" and position == 0)
            convert = _to_condition_index if takes_condition else _to_numeric_index
            indices.append(convert(tape, operand))
        return Tracer(tape, tape.apply_operation(name, *indices))

    def record_operation(self, operation: str, *operands: Any) -> Tracer:
        """Record an operation that is not one of NumPy's."""
        indices = [_get_node_index(self.tape, operand) for operand in operands]
        return Tracer(self.tape, self.tape.append_node(operation, *indices))

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return Tracer(self.tape, _to_condition_index(self.tape, self))
        number: Any = Tracer(self.tape, _to_numeric_index(self.tape, self))
        if kind == "f" or _is_condition(self.tape, self.index):
            return number
        return np.trunc(number)  # A cast to integers rounds towards zero.

    def copy(self) -> Tracer:
        return Tracer(self.tape, self.index)

    def clip(self, *bounds: Any, **kwargs: Any) -> Any:
        return self._record_call("clip", self, *bounds, **kwargs)

    def round(self, decimals: int = 0) -> Any:
        return self._record_call("round", self, decimals)

    def __getitem__(self, mask: Any) -> Tracer:
        """Return all the rows. In ``a[mask] = b[mask]``, the assignment applies the mask."""
        self._check_mask(mask)
        return self.copy()

    def __setitem__(self, mask: Any, values: Any) -> None:
        if mask is not True:
            self._check_mask(mask)
            values = self._record_call("where", mask, values, self)
        self.index = _get_node_index(self.tape, values)

    def _check_mask(self, mask: Any) -> None:
        if isinstance(mask, Tracer):
            node = self.tape.nodes[mask.index]
            # Any input after the label and the prediction is a column, which may hold booleans.
            is_column = node[0] == "input" and node[1] > 1
            if is_column or node[0] in CONDITIONS:
                return
        _raise_unsupported("an index other than a condition")

    def __bool__(self) -> bool:
        raise UntraceableError(
            "A loss cannot branch on its data with if, and, or, max() or min(). "
            "Use np.where(condition, a, b), &, |, np.maximum and np.minimum."
        )

    def __float__(self) -> float:
        raise UntraceableError(
            "A loss operates on arrays, so it cannot call float() or the math module on them. "
            "Use NumPy's functions, such as np.exp for math.exp."
        )

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise UntraceableError(
            "A loss cannot convert or stack its arrays, as np.asarray, np.array and np.vectorize "
            "do. They are arrays of floats already: pass them directly to elementwise functions, "
            "such as np.maximum(a, b) for np.max([a, b], axis=0)."
        )

    def __len__(self) -> int:
        _raise_unsupported("len()")

    def __iter__(self) -> NoReturn:
        _raise_unsupported("a loop over rows")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _raise_unsupported(f".{name}")


def _raise_unsupported(name: str) -> NoReturn:
    if name.lstrip(".") in _REDUCTIONS or name.endswith(".reduce"):
        raise UntraceableError(
            f"A loss cannot use {name}, which reduces over rows. Return one value per row, and "
            "compute statistics of y beforehand. Elementwise, use np.maximum and np.minimum."
        )
    raise UntraceableError(
        f"A loss cannot use {name}. Write it with NumPy's elementwise functions, such as np.where, "
        "np.abs, np.exp and np.zeros_like, or subclass AbsoluteLoss and define slope()."
    )


def _get_node_index(tape: Tape, operand: Any) -> int:
    """Return the node index of a tracer, or of a new constant node for a scalar."""
    if isinstance(operand, Tracer):
        return operand.index
    if isinstance(operand, np.ndarray | np.generic) and operand.size == 1:
        operand = operand.item()
    if not isinstance(operand, Real):
        raise UntraceableError(
            f"A loss can use only its arguments and scalars, but got a "
            f"{type(operand).__name__}. To give each row its own number, add a parameter "
            "that names a column."
        )
    return tape.append_constant(float(operand))


def _is_condition(tape: Tape, index: int) -> bool:
    return tape.nodes[index][0] in CONDITIONS


def _to_numeric_index(tape: Tape, operand: Any) -> int:
    """Return the operand's node index, with a condition converted to 0 or 1."""
    index = _get_node_index(tape, operand)
    if _is_condition(tape, index):
        return tape.apply_operation(
            "where", index, tape.append_constant(1), tape.append_constant(0)
        )
    return index


def _to_condition_index(tape: Tape, operand: Any) -> int:
    """Return the operand's node index, with a number converted to ``number != 0``."""
    index = _get_node_index(tape, operand)
    return (
        index
        if _is_condition(tape, index)
        else tape.apply_operation("not_equal", index, tape.append_constant(0))
    )
