"""Convert a metric's name, a function or a loss to a ``Metric``."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from inspect import signature
from typing import Any, Literal

from boostloss.losses.loss import Loss, check_loss
from boostloss.metrics.definition import (
    BUILT_IN_METRICS,
    Metric,
    check_metric_kwargs,
    wrap_function,
    wrap_loss,
)

type MetricLike = str | Loss | Metric | Callable[..., float]


def names() -> list[str]:
    """Return the names of the built-in metrics of a point forecast."""
    return [
        name
        for name, metric in BUILT_IN_METRICS.items()
        if metric.forecast_type in ("point", "stock")
    ]


def as_metric(metric: MetricLike, **kwargs: Any) -> Metric:
    """Look up a name, or wrap a loss or a function, and bind its keyword arguments.

    Parameters
    ----------
    metric : str, function or Loss
        A metric's name, a function of ``(y_true, y_pred)``, a ``functools.partial`` of one, or a
        loss.
    **kwargs : Any
        The metric's keyword arguments. Scalar ones appear in its name.

    Returns
    -------
    Metric
        Call it on arrays, or pass it to ``evaluate``, ``compare`` or ``scorer``.

    Examples
    --------
    >>> shortage_cost = as_metric("spec", a1=0.9, a2=0.1)
    >>> shortage_cost
    Metric(name='spec(a1=0.9,a2=0.1)', direction='lower', required_input='order')
    >>> shortage_cost([1, 0], [0, 1])
    0.45
    """
    if isinstance(metric, partial) and not metric.args:
        return as_metric(metric.func, **{**metric.keywords, **kwargs})
    base_metric = _find_metric(metric)
    if kwargs:
        try:
            signature(base_metric.function).bind_partial(None, None, **kwargs)
        except TypeError as error:
            raise TypeError(
                f"Invalid keyword argument for the metric {base_metric.name}: {error}."
            ) from None
    if not base_metric.is_user_defined:
        check_metric_kwargs(kwargs)
    return base_metric.using(**kwargs)


def custom(
    function: Callable[..., float],
    *,
    name: str | None = None,
    best: Literal["lower", "higher", "zero"] = "lower",
    ordered: bool = False,
) -> Metric:
    """Wrap your own ``function(y_true, y_pred)``, which receives one series in time order.

    A plain function can be passed as a metric too. Lower is then taken to be better, unless it is
    one of scikit-learn's scores.

    Parameters
    ----------
    function : callable
        Returns one number. Where rows have weights, it also receives ``sample_weight``.
    name : str, optional
        Its name in results; by default the function's.
    best : {"lower", "higher", "zero"}
        Whether the lowest score, the highest, or the one nearest to zero is best.
    ordered : bool
        Whether it depends on time order. If so, ``evaluate`` rejects series with missing
        periods, and never pools the rows of several series.

    Returns
    -------
    Metric
        Pass it to ``evaluate``, ``compare`` or ``scorer``.

    Examples
    --------
    >>> custom(lambda y, p: (p >= y).mean(), name="service", best="higher")
    Metric(name='service', direction='higher', required_input=None)
    """
    if best not in ("lower", "higher", "zero"):
        raise ValueError(f"best must be 'lower', 'higher' or 'zero', got {best!r}.")
    name = name or str(getattr(function, "__name__", type(function).__name__))
    return wrap_function(function, name, best, "order" if ordered else None)


def _find_metric(metric: Any) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, str):
        if metric.lower() not in BUILT_IN_METRICS:
            suggestions = get_close_matches(metric.lower(), BUILT_IN_METRICS) or BUILT_IN_METRICS
            raise ValueError(
                f"Unknown metric {metric!r}, expected one of: {', '.join(suggestions)}."
            )
        return BUILT_IN_METRICS[metric.lower()]
    if isinstance(metric, Loss) or (isinstance(metric, type) and issubclass(metric, Loss)):
        return wrap_loss(check_loss(metric))
    if not callable(metric):
        raise TypeError(f"metric must be a name, a loss or a function, got {metric!r}.")
    for built_in in BUILT_IN_METRICS.values():
        if built_in.function is metric:
            return built_in
    return custom(metric, best="higher" if _is_sklearn_score(metric) else "lower")


def _is_sklearn_score(function: Callable[..., float]) -> bool:
    """Detect scikit-learn's ``*_score`` functions, for which higher is better."""
    module = str(getattr(function, "__module__", ""))
    name = str(getattr(function, "__name__", ""))
    return module.startswith("sklearn.") and name.endswith("_score")
