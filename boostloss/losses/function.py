"""A loss from one NumPy function of the label and the prediction."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property
from inspect import Parameter, signature
from itertools import product
from typing import Any

import numpy as np

from boostloss._autodiff.differentiation import differentiate
from boostloss._autodiff.graph import Graph
from boostloss._autodiff.tracer import trace
from boostloss._pickle_compat import unpack_state, upgrade_function_loss
from boostloss._typing import Array, Namespace
from boostloss._validation import Labels, WorkerLabels, create_missing_columns_error
from boostloss.losses import probing
from boostloss.losses.argument_order import check_argument_order
from boostloss.losses.domain import Domain
from boostloss.losses.loss import Loss, Shape
from boostloss.losses.naming import sanitize_name

_PLACEHOLDER_VALUES = (0.5, 2.0, 1e3, 0.0)
"""Values to try for a column before its actual values are known.

They represent a fraction, a price, a capacity, and a false flag.
"""


def from_function(function: Callable[..., Array], *, name: str | None = None) -> Loss:
    """Make a loss of ``function(y, p)``: elementwise NumPy that is minimal where ``p == y``.

    The function is called once and its operations are traced, so later changes to the variables
    that it reads have no effect. Its exact derivatives follow from that graph, and two losses are
    equal if their graphs are. ``name`` is what logs and tables call the loss: by default the
    function's name, or for a lambda a checksum. In ``loss.name``, characters that MLflow rejects
    are replaced.

    The label comes first. Parameter names in the opposite order, such as ``(y_pred, y_true)``,
    raise ``ValueError``.

    A parameter after ``(y, p)`` that has no default names a column, such as a price or a capacity
    for each row. It may hold numbers or booleans.

    The function can use:

    - the operators, also in place, ``abs``, ``sign``, ``copysign``, ``square``, ``sqrt``,
      ``cbrt``, ``power``, ``hypot`` and rounding;
    - comparisons, ``&``, ``|``, ``~``, ``logical_and`` and similar, booleans as numbers,
      ``isclose``, ``isnan`` and ``isfinite``;
    - ``where``, ``select``, ``maximum``, ``minimum``, ``clip``, ``heaviside``, ``nan_to_num``,
      ``x[condition] = ...`` and ``divide(..., out=, where=)``;
    - ``exp``, ``expm1``, ``logaddexp``, the logarithms, the trigonometric and hyperbolic
      functions and their inverses, and SciPy's ``xlogy`` and ``expit``;
    - ``zeros_like``, ``ones_like``, ``full_like``, ``astype`` and ``copy``.

    The unselected branch of a ``where`` may be NaN, and ``log(cosh(x))`` does not overflow. Any
    other call raises immediately. So does a function that branches with ``if``, reduces over rows,
    converts its arguments or holds an array, or that is invalid at every label from 0.1 to 10,000.

    The domain is found by probing labels and predictions. It has no upper bound, so clip
    ``p`` in a function that needs one. When the loss is given labels, it raises unless it is finite
    and minimal at ``p == y``. Every label is checked at ``p == y``. The extreme labels and a sample
    of the others are also checked at nearby predictions and at the mean. So on labels in the
    thousands, ``linex`` below overflows unless its error is divided by a scale.

    >>> linex = from_function(lambda y, p: np.exp(p - y) - (p - y) - 1)
    >>> linex.gradient([0, 0], [0, 1]).round(3)
    array([0.   , 1.718])
    >>> cost = from_function(lambda y, p, price: np.maximum(price * (y - p), p - y))
    >>> cost.value([10, 10], [8, 8], columns={"price": [1, 5]})
    array([ 2., 10.])
    """
    columns = _get_column_names(function)
    positional_names = list(signature(function).bind_partial("y", "p").arguments)
    if len(positional_names) == 2:  # With *args, the two values share one name.
        check_argument_order(*positional_names)

    def call_function(y: Array, p: Array, *values: Array) -> Array:
        return _call_with_columns(function, y, p, dict(zip(columns, values, strict=True)))

    graph = trace(lambda *tracers: [call_function(*tracers)], 2 + len(columns))
    if name is None:
        name = _create_default_name(function, graph, columns)
    if not isinstance(name, str) or name.split() != [name] or ":" in name:
        raise ValueError(
            f"name must be a string with no space or colon, as the frameworks' logs require, "
            f"but is {name!r}."
        )
    loss = FunctionLoss(graph, name, column_names=columns)
    if ("input", 0) not in graph.nodes or ("input", 1) not in graph.nodes:
        raise ValueError(f"{loss!r} must depend on both y and p, and be minimal at p == y.")
    _check_traced_values(loss, call_function)
    return _with_domain(loss)


class FunctionLoss(Shape):
    """The loss that :func:`from_function` returns. It holds no code, and compares by its graph."""

    graph: Graph
    """Its inputs are the label, the prediction, and then the columns."""
    display_name: str = field(compare=False)
    """The name in logs and tables."""
    domain: Domain = field(default=Domain(), compare=False)
    column_names: tuple[str, ...] = ()
    placeholder_values: tuple[float, ...] = field(default=(), compare=False)
    """A value for each column at which the function is a valid loss, or empty if none was found."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column_names

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"graph": tuple(self.graph), "domain": tuple(self.domain)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unpack_state(state, upgrade_function_loss)
        vars(self).update(state, graph=Graph(*state["graph"]), domain=Domain(*state["domain"]))

    def with_column_values(self, columns: Mapping[str, Array], averaged: bool) -> Shape:
        if not self.column_names:
            return self
        values = tuple(columns[name] for name in self.column_names)
        return _AveragedFunctionLoss(self, values) if averaged else _BoundFunctionLoss(self, values)

    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        return self.graph.evaluate(xp, y, p, *self._get_column_values())[0]

    def _build_graph(self, order: int) -> Graph:
        return differentiate(self.graph, 1, order)

    def _get_column_values(self) -> tuple[Array, ...]:
        if self.column_names:
            raise create_missing_columns_error(self.column_names)
        return ()

    def check_validity(self, labels: Labels) -> None:
        if not self.column_names:
            probing.check_validity(self, labels)
        elif isinstance(labels, WorkerLabels) and labels.columns:
            probing.check_validity_with_columns(self, labels)

    @cached_property
    def allows_zero_labels(self) -> bool:
        if self.column_names and not self.placeholder_values:
            return True  # Not known yet: check_validity checks each row with its columns.
        p = np.array([1.0, 0.0] if self.domain.min_prediction < 0 else [1.0])
        with np.errstate(all="ignore"):
            (values,) = self.graph.evaluate(np, np.zeros_like(p), p, *self.placeholder_values)
        return super().allows_zero_labels and bool(np.isfinite(values).all())

    @property
    def name(self) -> str:
        return sanitize_name(self.display_name)

    def __repr__(self) -> str:
        return f"from_function({self.display_name})"


class _BoundFunctionLoss(Shape):
    """A function together with the values of its columns."""

    function: FunctionLoss
    values: tuple[Array, ...] = field(compare=False)

    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        return self.function.graph.evaluate(xp, y, p, *self.values)[0]

    def _get_graph(self, order: int) -> Graph:
        return self.function._get_graph(order)

    def _get_column_values(self) -> tuple[Array, ...]:
        return self.values

    @property
    def domain(self) -> Domain:
        return self.function.domain

    @property
    def allows_zero_labels(self) -> bool:
        return self.function.allows_zero_labels

    @property
    def name(self) -> str:
        return self.function.name

    def __repr__(self) -> str:
        return repr(self.function)


class _AveragedFunctionLoss(_BoundFunctionLoss):
    """The mean of a function over some rows of its columns. It runs in NumPy alone."""

    def evaluate(self, y: Array, p: Array, xp: Namespace, order: int = 0) -> Array:
        # A new last axis runs over the rows of the columns.
        y = np.expand_dims(y, -1)
        p = np.expand_dims(p, -1)
        return super().evaluate(y, p, np, order).mean(axis=-1)


def _create_default_name(
    function: Callable[..., Array], graph: Graph, columns: Sequence[str]
) -> str:
    name: str = getattr(function, "__name__", "")
    if name.isidentifier():
        return name
    # A lambda is named by a checksum of its formula, so that two in one table can be told apart.
    # The text is spelled out, so that renaming a field of Graph changes no logged name.
    formula = f"Graph(steps={graph.nodes}, outputs={graph.outputs})" + "".join(columns)
    return f"loss_{zlib.crc32(formula.encode()):08x}"


def _get_column_names(function: Callable[..., Array]) -> tuple[str, ...]:
    """Return the parameters after the label and the prediction that have no default."""
    try:
        bound_arguments = signature(function).bind_partial("y", "p").arguments
    except TypeError:
        raise TypeError(
            f"Expected a function of labels and predictions, f(y, p), but got {function!r}."
        ) from None
    return tuple(
        name
        for name, parameter in signature(function).parameters.items()
        if name not in bound_arguments
        and parameter.default is Parameter.empty
        and parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    )


def _call_with_columns(
    function: Callable[..., Array], y: Array, p: Array, columns: dict[str, Array]
) -> Array:
    """Call the user's function, with each column by position unless it is keyword-only."""
    parameters = signature(function).parameters
    by_keyword = {
        name: columns[name] for name in columns if parameters[name].kind is Parameter.KEYWORD_ONLY
    }
    by_position = [columns[name] for name in columns if name not in by_keyword]
    return function(y, p, *by_position, **by_keyword)


def _with_domain(loss: FunctionLoss) -> FunctionLoss:
    """Return the loss with its domain set.

    The values of any columns are not known yet, so placeholders are tried until some give a valid
    loss. ``check_validity`` checks the actual values later.
    """
    if not loss.column_names:
        return replace(loss, domain=probing.find_domain(loss))
    # Each column gets a different value, since a function may divide by the difference of two.
    # Both sort orders are tried, since it may need one column to exceed another.
    factors = 1 + np.arange(len(loss.column_names)) / 10
    for value, direction in product(_PLACEHOLDER_VALUES, (1, -1)):
        placeholder_values = tuple((value * factors[::direction]).tolist())
        with suppress(ValueError):
            domain = probing.find_domain(_BoundFunctionLoss(loss, placeholder_values))
            return replace(loss, domain=domain, placeholder_values=placeholder_values)
    return loss


def _check_traced_values(loss: FunctionLoss, call_function: Callable[..., Array]) -> None:
    """Raise unless the traced graph and the function itself agree on a few rows."""
    y = np.array([0.3, 1.0, 2.0, 7.0, 40.0])
    p = np.array([0.6, 0.2, 5.0, 6.0, 45.0])
    columns = [np.roll([0.2, 0.5, 0.7, 0.9, 3.0], i) for i in range(len(loss.column_names))]
    with np.errstate(all="ignore"):
        try:
            values = call_function(y, p, *columns)
        except (TypeError, IndexError):
            # The function may use a column as a mask, or negate it with ~, which needs booleans.
            columns = [
                column > 0.6 if _is_used_as_boolean(loss.graph, input_index) else column
                for input_index, column in enumerate(columns, start=2)
            ]
            values = call_function(y, p, *columns)
        values = np.asarray(values, np.float64)
        (traced,) = loss.graph.evaluate(np, y, p, *(column.astype(float) for column in columns))
    if values.shape != y.shape or (np.isfinite(values) & ~np.isclose(values, traced)).any():
        raise ValueError(
            f"{loss!r} must return one value for each row, which depends on that row alone and is "
            "the same in every call. Use np.where to choose among formulas."
        )


def _is_used_as_boolean(graph: Graph, input_index: int) -> bool:
    """Return whether an input is used as a condition, which is traced as ``input != 0``."""
    return any(
        node[0] == "not_equal" and graph.nodes[node[1]] == ("input", input_index)
        for node in graph.nodes
    )
