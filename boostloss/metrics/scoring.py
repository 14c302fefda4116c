"""scikit-learn scorers."""

from inspect import signature
from typing import Any

from numpy.typing import ArrayLike

from boostloss._validation import check_column_names
from boostloss.metrics.definition import Metric
from boostloss.metrics.lookup import MetricLike, as_metric


def scorer(metric: MetricLike, **kwargs: Any) -> Any:
    """Return a scikit-learn scorer, for which greater is better.

    Errors are negated, and a signed metric such as the bias scores minus its absolute value.
    With metadata routing enabled, the scorer requests ``sample_weight`` if its metric takes
    weights. A loss that names columns reads them from the frame ``X``.

    Parameters
    ----------
    metric : str, function or Loss
        A metric's name, a metric function or a loss.
    **kwargs : Any
        The metric's keyword arguments, such as ``quantile`` or ``y_train``.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, to pass as ``scoring``.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> model = DummyRegressor().fit([[0], [1]], [1, 3])
    >>> scorer("bias")(model, [[0], [1]], [4, 4])
    -0.5
    """
    from sklearn import config_context
    from sklearn.metrics import make_scorer

    metric = as_metric(metric, **kwargs)
    if metric.forecast_type in ("interval", "quantiles"):
        raise ValueError(
            f"{metric.name} requires several quantiles, but a scorer receives one prediction per "
            "row. Score each quantile with scorer('pinball', quantile=...)."
        )
    has_history = "y_train" in metric.kwargs or "y_reference" in metric.kwargs
    if metric.required_input in ("history", "reference") and not has_history:
        raise ValueError(
            f"{metric.name} requires y_train, but a scorer receives only the test fold. Pass "
            f"the history that precedes every test fold: scorer({metric.name!r}, y_train=history)."
        )
    if metric.columns:
        return ColumnScorer(metric)
    score_function = ScoreFunction(metric)
    sklearn_scorer = make_scorer(score_function, greater_is_better=metric.direction == "higher")
    if "sample_weight" in score_function.__signature__.parameters:
        with config_context(enable_metadata_routing=True):
            sklearn_scorer.set_score_request(sample_weight=True)
    return sklearn_scorer


class ScoreFunction:
    """The function that a ``scorer`` passes to scikit-learn's ``make_scorer``.

    It has the name and signature of its metric, and returns the absolute value of a signed one.
    """

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.__name__ = metric.name
        self.__signature__ = signature(metric.function)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, **kwargs: ArrayLike | None) -> float:
        kwargs = {key: value for key, value in kwargs.items() if value is not None}
        score = self.metric(y_true, y_pred, **kwargs)
        return abs(score) if self.metric.direction == "zero" else score

    def __reduce__(self) -> tuple[Any, ...]:
        return ScoreFunction, (self.metric,)


class ColumnScorer:
    """The scorer of a loss that reads columns of ``X``, which ``make_scorer`` does not forward."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    def __call__(
        self, estimator: Any, X: Any, y_true: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        check_column_names(X, self.metric.columns, "X")
        return -self.metric(y_true, estimator.predict(X), sample_weight=sample_weight, columns=X)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def __reduce__(self) -> tuple[Any, ...]:
        return scorer, (self.metric,)

    def __repr__(self) -> str:
        return f"scorer({self.metric.name})"
