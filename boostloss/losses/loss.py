"""The base classes. A ``Loss`` is a sum of ``Term``s, each of which is a weighted ``Shape``.

A shape is one formula of the label and the prediction, such as MAAPE, and is a loss by itself.
Its ``min_denominator`` is the lower bound on what the error is divided by: the ``threshold`` of a
relative loss, or the ``scale`` of an absolute one. A value of ``"auto"`` is computed from the
labels, and a loss is *resolved* once it has no ``"auto"`` left.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import FrozenInstanceError, dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostloss._autodiff.differentiation import differentiate
from boostloss._autodiff.graph import Graph
from boostloss._autodiff.tracer import trace
from boostloss._pickle_compat import pack_state, unpack_state, upgrade_sum_loss
from boostloss._typing import Array, Namespace
from boostloss._validation import (
    Columns,
    Labels,
    LocalLabels,
    check_labels_and_predictions,
    check_non_negative,
    create_labels,
    read_columns,
)
from boostloss.losses.domain import Domain
from boostloss.losses.naming import format_name, format_value, sanitize_name

HUGE_ERROR = 1e18
"""Represents an infinite scaled error. Its square still fits in float32."""
_THRESHOLD_QUANTILE = 0.1
"""An automatic threshold is this quantile of the non-zero ``|y|``."""


class Loss(ABC):
    """An immutable loss of a label ``y`` and a prediction ``p``, minimal where they are equal.

    Losses can be added and scaled, as in ``0.7 * MAAPE() + 0.3 * Squared()``. They can be compared,
    hashed, pickled and cloned. The repr of a loss class is the code that builds it.

    To write one, use ``from_function``, or subclass :class:`RelativeLoss` or :class:`AbsoluteLoss`.
    """

    __array_ufunc__ = None  # Makes ``np.float64(2) * loss`` a loss rather than an array.

    @property
    @abstractmethod
    def terms(self) -> tuple[Term, ...]:
        """The weighted shapes whose sum is this loss."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name under which frameworks log this loss, such as ``scaled_mae_threshold_5.0``.

        It contains only letters, digits, ``_``, ``.`` and ``-``, which MLflow accepts.
        """

    @property
    @abstractmethod
    def domain(self) -> Domain:
        """The labels and predictions for which this loss is defined."""

    @property
    def estimates(self) -> str | None:
        """The statistic of the labels that minimises this loss, such as ``"mean"``, if known."""
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that this loss reads, beside the label and the prediction."""
        names = [name for term in self.terms for name in term.shape.columns]
        return tuple(dict.fromkeys(names))

    def value(self, y: ArrayLike, p: ArrayLike, *, columns: Any = None) -> NDArray[np.float64]:
        """Return the loss of each row, in float64.

        ``columns`` is a frame or a mapping that holds any columns that the loss reads.
        """
        return self._check_and_evaluate(0, y, p, columns)

    def gradient(self, y: ArrayLike, p: ArrayLike, *, columns: Any = None) -> NDArray[np.float64]:
        """Return the exact first derivative in ``p`` of each row's loss; 0 at ``p == y``."""
        return self._check_and_evaluate(1, y, p, columns)

    def hessian(self, y: ArrayLike, p: ArrayLike, *, columns: Any = None) -> NDArray[np.float64]:
        """Return the exact second derivative in ``p`` of each row's loss. It can be negative."""
        return self._check_and_evaluate(2, y, p, columns)

    def bind(self, columns: Mapping[str, Array]) -> Loss:
        """Fix the values of the columns, which gives a loss of ``y`` and ``p`` alone.

        The values must broadcast against ``y`` and ``p``.
        """
        if not self.columns:
            return self
        return self.map_shapes(lambda shape: shape.with_column_values(columns, averaged=False))

    def average_over_columns(self, columns: Columns) -> Loss:
        """Return a loss of ``y`` and ``p`` alone: the mean over these rows of its columns.

        It is used to measure properties of the loss as a whole, such as its asymmetry.
        """
        if not self.columns:
            return self
        return self.map_shapes(lambda shape: shape.with_column_values(columns, averaged=True))

    @abstractmethod
    def evaluate(self, y: Array, p: Array, xp: Namespace, order: int = 0) -> Array:
        """Return the value (order 0) or a derivative of a resolved loss, with no input checks."""

    @property
    def is_resolved(self) -> bool:
        """Whether every threshold and scale is a number."""
        return all(term.shape.min_denominator != "auto" for term in self.terms)

    @property
    @abstractmethod
    def allows_zero_labels(self) -> bool:
        """Whether the loss is finite at a label of zero."""

    def resolve(self, y: ArrayLike | Labels, sample_weight: ArrayLike | None = None) -> Loss:
        """Replace each ``"auto"`` by the number that these labels give.

        A threshold becomes the 10% quantile of the non-zero ``|y|``, and a scale the mean ``|y|``.
        Raises unless the loss is defined on the labels, and minimal at ``p == y``.

        >>> from boostloss import ScaledSquared
        >>> ScaledSquared().resolve([0, 0, 2, 3, 50])
        ScaledSquared(threshold=2.0)
        """
        labels = create_labels(y, sample_weight)
        loss = self._with_auto_resolved(labels)
        for term in loss.terms:
            term.shape.check_validity(labels)
        return loss

    def _with_auto_resolved(self, labels: Labels) -> Loss:
        """Check that the labels lie in the domain, and replace each ``"auto"`` by a number."""
        self.domain.check_labels(labels, self)
        if not self.allows_zero_labels and labels.statistics.zero_weight:
            raise self.create_zero_label_error()
        if self.is_resolved:
            return self
        if labels.is_all_zero:
            raise ValueError(
                f"The labels are all zero, so {self!r} cannot compute an automatic "
                "threshold or scale. Pass a number, such as threshold=1."
            )
        return self.map_shapes(lambda shape: shape.with_auto_denominator(labels))

    def create_zero_label_error(self) -> ValueError:
        """Return the error to raise when this loss meets a zero label and is not finite there."""
        if all(
            term.shape.allows_zero_labels or term.shape.min_denominator == 0 for term in self.terms
        ):
            hint = "Give it a positive threshold, such as threshold=1 or threshold='auto'."
        else:
            hint = (
                "Keep its divisors and the arguments of its logs above 0, as in np.maximum(y, 1)."
            )
        return ValueError(
            f"{self!r} is not finite at a label of zero (y = 0), and there are such labels. {hint}"
        )

    def map_shapes(self, transform: Callable[[Shape], Shape]) -> Loss:
        """Return the same sum, with ``transform`` applied to each of its shapes."""
        return _build_sum(*(term._replace(shape=transform(term.shape)) for term in self.terms))

    def asymmetric(self, under: float = 1.0, over: float = 1.0) -> Loss:
        """Multiply the loss by ``under`` where ``p < y``, and by ``over`` elsewhere.

        >>> from boostloss import MAPE
        >>> MAPE().asymmetric(under=3).value([10, 10], [9, 11]).round(2)
        array([0.3, 0.1])
        """
        under = check_non_negative(under, "under")
        over = check_non_negative(over, "over")
        if under == 0 or over == 0:
            raise ValueError(
                f"under and over must both be positive, but got under={under}, over={over}. With "
                "a factor of 0, a constant forecast has zero loss. Use a small factor instead."
            )
        terms = [
            term._replace(under=term.under * under, over=term.over * over) for term in self.terms
        ]
        return _build_sum(*terms)

    def __add__(self, other: Loss) -> Loss:
        return _build_sum(*self.terms, *check_loss(other).terms)

    def __radd__(self, other: Literal[0]) -> Loss:
        return self if other == 0 else check_loss(other) + self  # The built-in sum starts at 0.

    def __sub__(self, other: Loss) -> Loss:
        return self + -1 * check_loss(other)  # This raises, since a factor must not be negative.

    def __mul__(self, factor: float) -> Loss:
        factor = check_non_negative(factor, "The factor of a loss")
        return _build_sum(*(term._replace(factor=term.factor * factor) for term in self.terms))

    __rmul__ = __mul__

    def __sklearn_clone__(self) -> Self:
        return self

    def _check_and_evaluate(
        self, order: int, y: ArrayLike, p: ArrayLike, source: Any
    ) -> NDArray[np.float64]:
        """Check a user's arguments, and return the value (order 0) or a derivative."""
        y, p = (
            array.astype(np.float64, copy=False) for array in check_labels_and_predictions(y, p)
        )
        labels = LocalLabels(y, columns=read_columns(source, self.columns, len(y)))
        loss = self._with_auto_resolved(labels)
        with np.errstate(all="ignore"):
            values = np.asarray(loss.bind(labels.broadcast_columns).evaluate(y, p, np, order))
        self.domain.check_predictions(p, values, self)
        if not np.isfinite(values).all():
            # If the loss is not valid on these labels, this raises an error that explains why.
            loss.resolve(labels)
        return values


@dataclass_transform(frozen_default=True)
class Shape(Loss):
    """One function of ``y`` and ``p``. Subclasses become frozen dataclasses."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _denominator_field: ClassVar[str] = ""
    """The name of the field that holds ``min_denominator``, or empty if there is none."""

    def __init_subclass__(cls) -> None:
        # A new default for an inherited field counts even without an annotation.
        for name in vars(cls).keys() & getattr(cls, "__dataclass_fields__", {}).keys():
            cls.__annotations__.setdefault(name, Any)
        dataclass(frozen=True, repr=False)(cls)
        # Remove the two methods that dataclass has just added. If they stayed, a user's own
        # @dataclass(frozen=True) on the subclass would raise. Those below keep it frozen.
        del cls.__setattr__, cls.__delattr__

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"Cannot set {name!r}: a loss is immutable. Create a new one.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getstate__(self) -> dict[str, Any]:
        """Omit cached properties, so that equal losses give equal pickles."""
        state = {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
        return pack_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack_state(state))

    @abstractmethod
    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        """Return the loss of each row."""

    def compute_gradient(self, y: Array, p: Array, xp: Namespace) -> Array:
        """Return the first derivative in ``p``, by default from automatic differentiation."""
        (gradient,) = self._get_graph(1).evaluate(xp, y, p, *self._get_column_values())
        # At a kink the graph gives a one-sided derivative, but at the minimum it must be 0.
        return xp.where(p == y, 0.0, gradient)

    def compute_hessian(self, y: Array, p: Array, xp: Namespace) -> Array:
        """Return the second derivative in ``p``, by default from automatic differentiation."""
        return self._get_graph(2).evaluate(xp, y, p, *self._get_column_values())[0]

    def evaluate(self, y: Array, p: Array, xp: Namespace, order: int = 0) -> Array:
        if order == 0:
            return self.compute_value(y, p, xp)
        if order == 1:
            return self.compute_gradient(y, p, xp)
        # The Hessian may be a constant, or depend on only y or p. The zeros give it the full shape.
        return self.compute_hessian(y, p, xp) + xp.zeros_like(p - y)

    @cached_property
    def _graph_cache(self) -> dict[int, Graph]:
        return {}

    def _get_graph(self, order: int) -> Graph:
        """Return the graph of the derivative of this ``order``, which is built on first use."""
        if order not in self._graph_cache:
            self._graph_cache[order] = self._build_graph(order)
        return self._graph_cache[order]

    def _build_graph(self, order: int) -> Graph:
        return trace_derivative(self.compute_value, 2, order)

    def _get_column_values(self) -> tuple[Array, ...]:
        """Return the inputs of the graphs after ``y`` and ``p``."""
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def with_column_values(self, columns: Mapping[str, Array], averaged: bool) -> Shape:
        """Implement ``bind`` for one shape, or ``average_over_columns`` if ``averaged`` is true."""
        return self

    def check_validity(self, labels: Labels) -> None:
        """Raise if a user's formula is not finite on ``labels``, or not minimal at ``p == y``."""

    @property
    def domain(self) -> Domain:
        return Domain()

    @property
    def allows_zero_labels(self) -> bool:
        return self.domain.min_label <= 0

    @property
    def min_denominator(self) -> float | Literal["auto"] | None:
        """The lower bound on the denominator, if any: the threshold or the scale."""
        return getattr(self, self._denominator_field, None)

    @property
    def has_threshold(self) -> bool:
        """Whether the error is relative to the label, down to a threshold."""
        return self._denominator_field == "threshold"

    def with_min_denominator(self, value: float) -> Self:
        return replace(self, **{self._denominator_field: value})

    def with_auto_denominator(self, labels: Labels) -> Self:
        """Return this shape with a number in place of ``"auto"``. An explicit number is kept."""
        return (
            self.with_min_denominator(self.compute_auto_denominator(labels))
            if self.min_denominator == "auto"
            else self
        )

    def compute_auto_denominator(self, labels: Labels) -> float:
        """Return the threshold or scale that ``"auto"`` resolves to."""
        if self.has_threshold:
            return labels.compute_abs_quantile(_THRESHOLD_QUANTILE)
        return labels.mean_abs_label

    @cached_property
    def is_bounded(self) -> bool:
        """Whether the loss saturates far from the label."""
        shape = self if self.min_denominator is None else self.with_min_denominator(1.0)
        p = np.array([-HUGE_ERROR / 10, -HUGE_ERROR, HUGE_ERROR / 10, HUGE_ERROR])
        with np.errstate(all="ignore"):
            below, far_below, above, far_above = shape.evaluate(np.ones(4), p, np).tolist()
        # A bounded loss does not grow when an error that is already huge grows tenfold.
        far_total = far_below + far_above
        return math.isfinite(far_total) and math.isclose(below + above, far_total)

    @property
    def terms(self) -> tuple[Term, ...]:
        return (Term(self),)

    @property
    def name(self) -> str:
        return format_name(type(self).__name__, **self._get_changed_params())

    def __post_init__(self) -> None:
        if self._denominator_field and not (
            isinstance(self.min_denominator, str) and self.min_denominator == "auto"
        ):
            value = check_non_negative(
                self.min_denominator, f"{self._denominator_field}, unless it is 'auto',"
            )
            object.__setattr__(self, self._denominator_field, value)

    def __repr__(self) -> str:
        params = [f"{name}={value!r}" for name, value in self._get_changed_params().items()]
        return f"{type(self).__name__}({', '.join(params)})"

    def _get_changed_params(self) -> dict[str, Any]:
        """Return the parameters that differ from their defaults, in the order of the signature."""
        return {
            param.name: getattr(self, param.name)
            for param in sorted(fields(self), key=lambda param: param.kw_only is True)
            if getattr(self, param.name) != param.default
        }


class Term(NamedTuple):
    """A shape times ``factor``, and times ``under`` where ``p < y`` or ``over`` elsewhere."""

    shape: Shape
    factor: float = 1.0
    under: float = 1.0
    over: float = 1.0

    def evaluate(self, y: Array, p: Array, xp: Namespace, order: int) -> Array:
        values = self.shape.evaluate(y, p, xp, order)
        under = self.factor * self.under
        over = self.factor * self.over
        if under != over:
            return xp.where(p < y, under, over) * values
        return values if over == 1 else over * values

    def format_code(self) -> str:
        """Return the Python expression that builds this term."""
        code = repr(self.shape)
        if (self.under, self.over) != (1, 1):
            code += f".asymmetric(under={self.under!r}, over={self.over!r})"
        return code if self.factor == 1 else f"{self.factor!r} * {code}"

    def format_name(self) -> str:
        """Return this term's part of ``Loss.name``."""
        name = self.shape.name
        if (self.under, self.over) != (1, 1):
            name = format_name(name, under=self.under, over=self.over)
        return name if self.factor == 1 else f"{format_value(self.factor)}_{name}"


@dataclass(frozen=True, repr=False)
class SumLoss(Loss):
    """A weighted sum of losses, which ``+``, ``*`` and ``asymmetric`` return."""

    terms: tuple[Term, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return pack_state({"terms": [tuple(term) for term in self.terms]})

    def __setstate__(self, state: dict[str, Any]) -> None:
        terms = unpack_state(state, upgrade_sum_loss)["terms"]
        object.__setattr__(self, "terms", tuple(Term(*term) for term in terms))

    def evaluate(self, y: Array, p: Array, xp: Namespace, order: int = 0) -> Array:
        first, *others = (term.evaluate(y, p, xp, order) for term in self.terms)
        return sum(others, first)

    @property
    def domain(self) -> Domain:
        domains = [term.shape.domain for term in self.terms]
        return Domain(
            min_label=max(domain.min_label for domain in domains),
            min_prediction=max(domain.min_prediction for domain in domains),
        )

    @property
    def estimates(self) -> str | None:
        # Asymmetry moves the minimum away from the statistic that the shape estimates.
        statistics = {
            term.shape.estimates if term.under == term.over else None for term in self.terms
        }
        # Other statistics depend on a parameter: two terms of "quantile" may mean two levels.
        is_known = len(self.terms) == 1 or statistics in ({"mean"}, {"median"})
        return statistics.pop() if is_known else None

    @property
    def allows_zero_labels(self) -> bool:
        return all(term.shape.allows_zero_labels for term in self.terms)

    @property
    def name(self) -> str:
        return sanitize_name("_plus_".join(term.format_name() for term in self.terms))

    def __repr__(self) -> str:
        return " + ".join(term.format_code() for term in self.terms)


def check_loss(loss: object) -> Loss:
    """Return ``loss``, or raise ``TypeError`` if it is not a ``Loss`` instance."""
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise TypeError(f"Got the class {loss.__name__}, not an instance. Pass {loss.__name__}().")
    if not isinstance(loss, Loss):
        raise TypeError(f"Expected a loss, such as boostloss.MAAPE(), but got {loss!r}.")
    return loss


def _build_sum(*terms: Term) -> Loss:
    """Build a loss from terms. A single term with no weights is returned as its plain shape."""
    # Terms with a factor of 0 are dropped, so that w * A + (1 - w) * B equals B when w is 0.
    terms = tuple(term for term in terms if term.factor) or terms[:1]
    first_shape = terms[0].shape
    return first_shape if terms == (Term(first_shape),) else SumLoss(terms)


def trace_derivative(formula: Callable[..., Array], input_count: int, order: int) -> Graph:
    """Trace ``formula(*inputs, xp)``, and differentiate it in its last input."""
    graph = trace(lambda *tracers: [formula(*tracers, np)], input_count)
    return differentiate(graph, input_count - 1, order)
