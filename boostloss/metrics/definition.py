"""The ``Metric`` class, and the decorator that turns a formula into a public function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from boostloss._pickle_compat import pack_state, unpack_state, upgrade_metric
from boostloss._validation import check_sample_weight
from boostloss.losses.loss import Loss
from boostloss.metrics.array_batch import ArrayBatch
from boostloss.metrics.batch import Batch, Score, Values

type Direction = Literal["lower", "higher", "zero", "level"]
type RequiredInput = Literal["order", "history", "reference"]
type ForecastType = Literal["point", "quantile", "quantiles", "interval", "stock"]
type Formula = Callable[..., Values | Score]
"""Maps a batch and keyword arguments to a score for each model and series."""


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric with bound keyword arguments, as returned by ``as_metric`` and ``custom``.

    Call it on arrays. ``penalty(scores)`` converts its scores so that lower is better.
    """

    name: str
    function: Callable[..., float] = field(repr=False)
    """The metric as a function of arrays."""
    formula: Formula = field(repr=False)
    """The metric as a function of a batch."""
    direction: Direction = "lower"
    """The optimum: the lowest score, the highest, zero, or an interval's nominal level."""
    required_input: RequiredInput | None = None
    """The input besides labels and forecasts: time order, history, or a reference forecast."""
    kwargs: Mapping[str, Any] = field(default_factory=dict, repr=False)
    forecast_type: ForecastType = field(default="point", repr=False)
    """The type of forecast that it scores. ``"stock"`` accepts a point forecast or a quantile."""
    quantiles: tuple[float, ...] = field(default=(), repr=False)
    """The quantile levels that it scores in a panel; empty for the point forecast."""
    is_ratio: bool = field(default=False, repr=False)
    """Whether it is a ratio whose denominator may be 0 in one series, so summaries pool series."""
    is_user_defined: bool = field(default=False, repr=False)
    """Whether it wraps a user's function, whose score cannot be decomposed into means."""
    loss: Loss | None = field(default=None, repr=False)
    """The loss that it wraps, if any."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The data columns that its loss reads."""
        return () if self.loss is None else self.loss.columns

    def __call__(self, *arrays: ArrayLike, **kwargs: Any) -> float:
        return self.function(*arrays, **{**self.kwargs, **kwargs})

    def compute_score(self, batch: Batch) -> Score:
        return Score.from_result(self.formula(batch, **self.kwargs))

    def penalty(self, scores: ArrayLike) -> Values:
        """Convert scores so that lower is better."""
        values = np.asarray(scores, np.float64)
        if self.direction == "lower":
            return values
        if self.direction == "higher":
            return -values
        if self.direction == "zero":
            return np.abs(values)
        if not self.quantiles:
            raise ValueError(
                f"penalty() of {self.name} requires the interval's nominal level, which is known "
                "only in evaluate and compare. Use abs(scores - level / 100)."
            )
        # A single quantile is an interval with no lower bound.
        lower = self.quantiles[-2] if len(self.quantiles) > 1 else 0.0
        upper = self.quantiles[-1]
        return np.abs(values - (upper - lower))

    def using(self, **kwargs: Any) -> Self:
        """Return a copy with these keyword arguments bound. Scalar ones appear in its name."""
        if not kwargs:
            return self
        arguments = (f"{key}={value!s}" for key, value in kwargs.items() if np.isscalar(value))
        name = f"{self.name}({','.join(arguments)})".removesuffix("()")
        return replace(self, name=name, kwargs={**self.kwargs, **kwargs})

    def __getstate__(self) -> dict[str, Any]:
        """Return public objects and plain data only, so that pickles survive private renames."""
        state = {
            "source": self.function if self.loss is None else self.loss,
            "is_user_defined": self.is_user_defined,
            "name": self.name,
            "direction": self.direction,
            "required_input": self.required_input,
            "kwargs": dict(self.kwargs),
            "quantiles": self.quantiles,
        }
        return pack_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unpack_state(state, upgrade_metric)
        source, name = state["source"], state["name"]
        if state["is_user_defined"]:
            metric = wrap_function(source, name, state["direction"], state["required_input"])
        elif isinstance(source, Loss):
            metric = wrap_loss(source)
        else:
            metric = BUILT_IN_METRICS[source.__name__]
        metric = replace(metric, name=name, kwargs=state["kwargs"], quantiles=state["quantiles"])
        vars(self).update(vars(metric))


BUILT_IN_METRICS: dict[str, Metric] = {}
"""The metrics of ``@register_metric``, by name, in the order of ``evaluate``'s default rows."""

_OPTIONAL_ARRAYS: dict[RequiredInput | None, tuple[str, ...]] = {
    None: ("sample_weight",),
    "order": (),
    "history": ("sample_weight", "y_train"),
    "reference": ("sample_weight", "y_train", "y_reference"),
}
_BATCH_CONSTRUCTORS: dict[ForecastType, Callable[..., ArrayBatch]] = {
    "interval": ArrayBatch.from_intervals,
    "quantiles": ArrayBatch.from_quantiles,
}


def register_metric(
    *,
    direction: Direction = "lower",
    required_input: RequiredInput | None = None,
    forecast_type: ForecastType = "point",
    is_ratio: bool = False,
) -> Callable[[Formula], Callable[..., float]]:
    """Register a formula under its name, and replace it with a function of arrays."""
    is_interval = forecast_type == "interval"
    required_arrays = ("y_true", "lower", "upper") if is_interval else ("y_true", "y_pred")
    optional_arrays = _OPTIONAL_ARRAYS[required_input]
    create_batch = _BATCH_CONSTRUCTORS.get(forecast_type, ArrayBatch)

    def register_formula(formula: Formula) -> Callable[..., float]:
        name = formula.__name__
        public_signature = _build_signature(formula, required_arrays, optional_arrays)

        @wraps(formula)
        def score_arrays(*args: Any, **kwargs: Any) -> float:
            try:
                kwargs = public_signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise TypeError(f"{name}{public_signature}: {error}") from None
            array_names = kwargs.keys() & {*required_arrays, *optional_arrays}
            batch = create_batch(**{key: kwargs.pop(key) for key in array_names})
            check_metric_kwargs(kwargs)
            return _average_outputs(formula, batch, **kwargs)

        score_arrays.__signature__ = public_signature  # type: ignore[attr-defined]
        BUILT_IN_METRICS[name] = Metric(
            name,
            score_arrays,
            formula,
            direction,
            required_input,
            forecast_type=forecast_type,
            is_ratio=is_ratio,
        )
        return score_arrays

    return register_formula


def wrap_loss(loss: Loss) -> Metric:
    """Return the metric that computes the weighted mean of ``loss``."""

    def score_batch(batch: Batch) -> Values:
        return batch.compute_mean_loss(loss)

    def score_arrays(
        y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        return _average_outputs(score_batch, ArrayBatch(y_true, y_pred, sample_weight))

    def score_arrays_with_columns(
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        columns: Any = None,
    ) -> float:
        values = loss.resolve(y_true, sample_weight).value(y_true, y_pred, columns=columns)
        weights = check_sample_weight(sample_weight, len(values))
        return float(np.average(values, axis=0, weights=weights).mean())

    function = score_arrays_with_columns if loss.columns else score_arrays
    return Metric(loss.name, function, score_batch, loss=loss)


def wrap_function(
    function: Callable[..., float],
    name: str,
    direction: Direction,
    required_input: RequiredInput | None,
) -> Metric:
    """Return the metric that applies a user's ``function(y_true, y_pred)`` to each series."""
    formula = partial(_score_each_series, function, name)
    return Metric(name, function, formula, direction, required_input, is_user_defined=True)


def check_metric_kwargs(kwargs: Mapping[str, Any]) -> None:
    """Validate the keyword arguments that several metrics share."""
    for name in ("seasonality", "lead_time"):
        value = kwargs.get(name, 1)
        if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{name} must be an integer number of periods >= 1, got {value!r}.")
    if "quantile" in kwargs:
        _check_range("quantile", kwargs["quantile"], 0, 1, example=0.9)
    if "level" in kwargs:
        _check_range("level", kwargs["level"], 1, 100, example=80)
    if "quantiles" in kwargs:
        quantiles = kwargs["quantiles"]
        if np.ndim(quantiles) != 1 or not len(quantiles):
            raise ValueError(f"quantiles must be a list such as [0.1, 0.9], got {quantiles!r}.")
        for index, quantile in enumerate(quantiles):
            _check_range(f"quantiles[{index}]", quantile, 0, 1, example=0.9)


def _check_range(name: str, value: object, low: int, high: int, example: float) -> None:
    if not (isinstance(value, Real) and low < float(value) < high):
        raise ValueError(
            f"{name} must be strictly between {low} and {high}, such as {example}, got {value!r}."
        )


def _build_signature(
    formula: Formula, required_arrays: tuple[str, ...], optional_arrays: tuple[str, ...]
) -> Signature:
    """Return scikit-learn's positional parameters, followed by the rest as keyword-only."""
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in required_arrays]
    for name in optional_arrays:
        is_positional = name == "sample_weight"
        kind = Parameter.POSITIONAL_OR_KEYWORD if is_positional else Parameter.KEYWORD_ONLY
        parameters.append(Parameter(name, kind, default=None))
    _batch, *formula_parameters = signature(formula).parameters.values()
    return Signature([*parameters, *formula_parameters], return_annotation=float)


def _average_outputs(formula: Formula, batch: ArrayBatch, **kwargs: Any) -> float:
    """Apply ``formula``, and average its scores uniformly over outputs, as scikit-learn does."""
    with np.errstate(all="ignore"):
        scores = Score.from_result(formula(batch, **kwargs)).value
    return float(scores.sum()) / scores.size


def _score_each_series(
    function: Callable[..., float], name: str, batch: Batch, /, **kwargs: Any
) -> Values:
    """Call a user's function once for each model and series, without the padding."""
    weights = np.ones_like(batch.y) if batch.weights is None else batch.weights
    lengths = np.count_nonzero(weights, axis=-1)
    scores = np.empty(batch.p.shape[:-1])
    try:
        for model_index, series_index in np.ndindex(scores.shape):
            rows = np.s_[series_index, : lengths[series_index]]
            # Pass copies, since the function may modify its arguments.
            y = batch.y[rows].copy()
            p = batch.p[model_index][rows].copy()
            weight_kwargs = {"sample_weight": weights[rows].copy()} if batch.is_weighted else {}
            scores[model_index, series_index] = float(function(y, p, **weight_kwargs, **kwargs))
    except Exception as error:
        error.add_note(
            f"Raised by the metric {name}, which is called as function(y_true, y_pred) on the "
            "arrays of one series or pooled group, with sample_weight if its rows have weights, "
            "and must return one number."
        )
        raise
    return scores
