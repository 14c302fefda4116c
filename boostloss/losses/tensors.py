"""Run a loss's graphs on PyTorch tensors, on their own device.

Autograd differentiates a simple formula by itself. Any other uses ``_DerivativeFunction``,
whose backward pass uses the loss's exact derivative.
"""

import operator
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boostloss._autodiff.decompositions import PRIMITIVES
from boostloss._autodiff.differentiation import differentiate
from boostloss._autodiff.graph import CONDITIONS, Graph, get_operands
from boostloss._autodiff.tracer import trace
from boostloss.losses.loss import Loss

_PIECEWISE = ("where", "maximum", "minimum", "copysign", "sqrt", "power", "hypot", "arctan2")
"""Operations for which autograd may give NaN, or a gradient other than 0 at ``p == y``."""


def to_numpy(values: Any) -> Any:
    """Convert a tensor to a NumPy array of float64, and return anything else as it is."""
    return values.detach().cpu().double().numpy() if isinstance(values, Tensor) else values


class TensorFormula:
    """A loss's value and derivatives on tensors."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.graphs_in_p = [self._trace_derivative(order) for order in range(3)]
        """The value and its two derivatives in ``p``. One that cannot be traced is None."""
        self.graphs_in_y = [
            None if graph is None else differentiate(graph, 0) for graph in self.graphs_in_p
        ]
        """The derivative in ``y`` of each of those, for a target that requires a gradient."""
        value_graph = self.graphs_in_p[0]
        self.is_autograd_safe = value_graph is not None and _is_autograd_safe(value_graph)

    def __call__(self, y: Tensor, p: Tensor, *columns: Tensor) -> Tensor:
        if self.is_autograd_safe and not y.requires_grad:
            # Plain autograd is three times as fast on a small batch.
            return self.differentiate_in_p(y, p, 0, *columns)
        values: Tensor = _DerivativeFunction.apply(y, p, self, 0, *columns)
        return values

    def _trace_derivative(self, order: int) -> Graph | None:
        try:
            return trace(partial(self._evaluate_loss, order), 2 + len(self.loss.columns))
        except Exception:  # A user's code may raise any error when it is given a tracer.
            if order == 1:
                # This raises if there is no gradient in NumPy either.
                self.loss.gradient([1.0], [2.0], columns=dict.fromkeys(self.loss.columns, 1.0))
            return None

    def _evaluate_loss(self, order: int, y: Any, p: Any, *columns: Any) -> list[Any]:
        loss = self.loss.bind(dict(zip(self.loss.columns, columns, strict=True)))
        return [loss.evaluate(y, p, np, order)]

    def differentiate_in_p(self, y: Tensor, p: Tensor, order: int, *columns: Tensor) -> Tensor:
        if graph := self.graphs_in_p[order]:
            return _evaluate_graph(graph, y, p, *columns)
        # A user's shape calls something that only takes NumPy arrays.
        (values,) = self._evaluate_loss(order, *map(to_numpy, (y, p, *columns)))
        return torch.as_tensor(values, dtype=p.dtype, device=p.device)

    def differentiate_in_y(self, y: Tensor, p: Tensor, order: int, *columns: Tensor) -> Tensor:
        if not (graph := self.graphs_in_y[order]):
            raise TypeError(f"{self.loss!r} has no derivative in the target. Pass target.detach().")
        values = _evaluate_graph(graph, y, p, *columns)
        # The value has its minimum at p == y, so its derivative is 0 there even at a kink.
        return values.where(p != y, 0.0) if order == 0 else values


class _DerivativeFunction(torch.autograd.Function):
    """The value or a derivative, whose backward pass is the loss's own next derivative."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        y: Tensor, p: Tensor, formula: TensorFormula, order: int, *columns: Tensor
    ) -> Tensor:
        return formula.differentiate_in_p(y, p, order, *columns)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        y, p, ctx.formula, ctx.order, *columns = inputs
        ctx.save_for_backward(y, p, *columns)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        y, p, *columns = ctx.saved_tensors
        formula = ctx.formula
        order = ctx.order
        y_gradient = None
        p_gradient = None
        if ctx.needs_input_grad[0]:
            y_gradient = gradients[0] * formula.differentiate_in_y(y, p, order, *columns)
        if ctx.needs_input_grad[1]:
            # The first derivative gets a backward pass of its own if autograd is recording, as it
            # is for a double backward. In every other case, plain tensor operations are enough.
            needs_backward = order == 0 and torch.is_grad_enabled()
            apply_derivative: Any = (
                _DerivativeFunction.apply if needs_backward else _DerivativeFunction.forward
            )
            p_gradient = gradients[0] * apply_derivative(y, p, formula, order + 1, *columns)
        # The formula, the order and the columns have no gradients.
        return y_gradient, p_gradient, None, None, *(None for _ in columns)


def _is_autograd_safe(graph: Graph) -> bool:
    """Return whether the prediction reaches the value through no piecewise operation."""
    depends_on_p: set[int] = set()
    for index, node in enumerate(graph.nodes):
        reads_p = node[0] not in CONDITIONS and not depends_on_p.isdisjoint(get_operands(node))
        if node == ("input", 1) or reads_p:
            depends_on_p.add(index)
    return not any(graph.nodes[index][0] in _PIECEWISE for index in depends_on_p)


def _evaluate_graph(graph: Graph, y: Tensor, p: Tensor, *columns: Tensor) -> Tensor:
    (values,) = graph.evaluate(_NAMESPACES[p.dtype], y, p, *columns)
    return values if isinstance(values, Tensor) else torch.full_like(p, values)


def _call_on_tensors(function: Callable[..., Tensor], dtype: torch.dtype, *operands: Any) -> Tensor:
    """Call a function that takes only tensors, on operands that may be Python scalars.

    Each number becomes a tensor directly on the device, which avoids a copy from the CPU.
    """
    device = [x.device for x in operands if isinstance(x, Tensor)].pop()
    create_one = partial(torch.ones, (), dtype=dtype, device=device)
    return function(*[x if isinstance(x, Tensor) else create_one() * x for x in operands])


def _create_namespace(dtype: torch.dtype) -> SimpleNamespace:
    """Return the PyTorch functions that a graph calls, under their NumPy names."""
    functions = {name: getattr(torch, name, None) for name in PRIMITIVES} | _NUMPY_EQUIVALENTS
    for name in "minimum", "where", "copysign", "hypot", "logaddexp", "arctan2":
        functions[name] = partial(_call_on_tensors, getattr(torch, name), dtype)
    maximum = partial(_call_on_tensors, torch.maximum, dtype)
    max_float = torch.finfo(dtype).max

    def compute_maximum(x: Any, bound: Any) -> Any:
        """Return the maximum, with a fast path for a scalar bound such as a threshold."""
        is_scalar = isinstance(bound, float) and abs(bound) < max_float
        return x.clamp_min(bound) if is_scalar else maximum(x, bound)

    return SimpleNamespace(**functions | {"maximum": compute_maximum})


_NUMPY_EQUIVALENTS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "rint": torch.round,
    "sign": lambda x: x.sign().where(x == x, x),  # PyTorch's own turns NaN into 0.
}
_NAMESPACES = {dtype: _create_namespace(dtype) for dtype in (torch.float32, torch.float64)}
