"""The estimators' backend for ``XGBRegressor``."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from scipy.special import logit
from xgboost import Booster
from xgboost.callback import EarlyStopping, LearningRateScheduler, TrainingCallback

from boostloss._backends import base
from boostloss._backends.base import (
    Backend,
    BoosterObjective,
    BuiltInObjective,
    ObjectiveSpec,
    Params,
    UnsupportedParameter,
)
from boostloss._backends.dataset import Dataset
from boostloss._backends.features import find_categorical_indices
from boostloss._backends.xgboost.objective import (
    XGBoostStateReader,
    create_thread_pool,
    format_logged_name,
)
from boostloss._backends.xgboost.private_api import reset_early_stopping
from boostloss._backends.xgboost.surrogate import XGBoostObjective, scale_penalties
from boostloss._objective import least_squares

_OBJECTIVES = {"squared": "reg:squarederror", "logistic": "binary:logistic"}
_PENALTY_ALIASES = {
    "reg_lambda": ("reg_lambda", "lambda"),
    "reg_alpha": ("reg_alpha", "alpha"),
    "gamma": ("min_split_loss", "gamma"),
}
_INTERCEPT_NAMES = ("base_score", "base_margin", "base_margin_eval_set", "xgb_model")
_RANDOM_FOREST = UnsupportedParameter(("num_parallel_tree",), base.RANDOM_FOREST_HINT, allowed=(1,))


class XGBoostBackend(Backend):
    unsupported_parameters = (
        UnsupportedParameter(("objective",), base.OBJECTIVE_HINT, (_OBJECTIVES["squared"],)),
        UnsupportedParameter(("eval_metric",), base.METRIC_HINT),
        UnsupportedParameter(_INTERCEPT_NAMES, base.INTERCEPT_HINT),
        UnsupportedParameter(("boost_from_average",), base.INTERCEPT_HINT, allowed=(1,)),
        UnsupportedParameter(("scale_pos_weight",), base.WEIGHT_HINT, allowed=(1,)),
        UnsupportedParameter(("sample_weight_eval_set",), "Use eval_sample_weight."),
        UnsupportedParameter(("booster",), "Use a tree booster.", forbidden=("gblinear",)),
    )
    round_count_names, default_round_count = ("n_estimators",), 100
    learning_rate_names, default_learning_rate = ("learning_rate", "eta"), 0.3
    early_stopping_names = ("early_stopping_rounds",)
    logging_names = ("verbose", "verbosity")
    tree_size_names = ("max_depth", "max_leaves")
    column_fraction_names = (("colsample_bytree",), ("colsample_bylevel",), ("colsample_bynode",))
    penalty_exponents: ClassVar = {("gamma",): 2, ("reg_alpha",): 1}
    max_step_names = ("max_delta_step",)
    shallow_tree_params: ClassVar = {"max_depth": 3}
    silent_params: ClassVar = {"verbosity": 0}

    def __init__(
        self, estimator: Any, early_stopping_rounds: int | None, fit_params: Params
    ) -> None:
        super().__init__(estimator, early_stopping_rounds, fit_params)
        for name, aliases in _PENALTY_ALIASES.items():  # The objective scales them by one name.
            if (value := self._get_param(aliases, None)) is not None:
                self.params = base.omit_params(self.params, aliases) | {name: value}
        if "feature_weights" in self.fit_params:
            self.params["feature_weights"] = self.fit_params.pop("feature_weights")
        self._check_fit_params()

    def prepare_training(self, train: Dataset, eval_sets: list[Dataset]) -> None:
        super().prepare_training(train, eval_sets)
        if find_categorical_indices(train.table):
            self.params["enable_categorical"] = True
        # From 3.5 the default is one-hot splits at any cardinality, which underfit.
        self.params.setdefault("max_cat_to_onehot", 4)
        self.thread_pool = create_thread_pool(self._get_param(("n_jobs", "nthread"), None))

    def without_monitoring(self) -> Self:
        clone = super().without_monitoring()
        clone.fit_params["verbose"] = False
        return clone

    def check_objective_support(self, is_custom: bool) -> None:
        if is_custom and self.round_count == 1:
            _RANDOM_FOREST.check_params(self.params)

    def fit_custom_objective(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        objective = spec.get_objective(XGBoostObjective)
        objective.check_gain_range()
        params = self._convert_penalties(spec.margin_per_label)
        params |= scale_penalties([objective], params) | {"base_score": 0.0}
        params["objective"] = BoosterObjective(objective, train.labels, XGBoostStateReader)
        model = self._fit_model(params, train, eval_sets, spec)
        model.objective = _OBJECTIVES["squared"]
        self.add_margin_offset(model, spec.link.intercept)
        return model

    def fit_least_squares(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        objective = spec.get_objective(XGBoostObjective)
        objective.check_gain_range()
        # Tiny labels need the gradient scale here too, so it is applied through the weights.
        weights = least_squares.compute_weights(spec.loss, train.y, train.weights)
        train = train.with_weights(weights * objective.gradient_scale)
        overrides = scale_penalties([objective], self.params) | {"base_score": spec.link.intercept}
        return self._fit_model(self.params | overrides, train, eval_sets, spec.without_intercept())

    def fit_built_in_objective(
        self, objective: BuiltInObjective, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        mean = train.compute_mean(train.y)
        overrides = {"objective": _OBJECTIVES[objective], "base_score": mean}
        model = self._fit_model(self._get_built_in_params(train) | overrides, train, eval_sets)
        if objective == "logistic":
            _set_params(model, base_score=float(logit(mean)), objective=_OBJECTIVES["squared"])
        return model

    def add_margin_offset(self, model: Any, offset: float) -> None:
        _set_params(model, base_score=model.base_score + offset)

    @staticmethod
    def predict_margin(model: Any, X: Any) -> Any:
        return model.predict(X, output_margin=True)

    def count_rounds(self, model: Any) -> int:
        return int(model.get_booster().num_boosted_rounds())

    def _is_early_stopping_callback(self, callback: Any) -> bool:
        return isinstance(callback, EarlyStopping)

    def _is_scheduler(self, callback: Any) -> bool:
        return isinstance(callback, LearningRateScheduler)

    def _fit_model(
        self,
        params: Params,
        train: Dataset,
        eval_sets: list[Dataset],
        spec: ObjectiveSpec | None = None,
    ) -> Any:
        """Fit one model. Its metric is the loss of ``spec``, or else the objective's default."""
        callbacks: list[Any] = []
        overrides = {"callbacks": callbacks, "disable_default_eval_metric": spec is not None}
        params = params | overrides
        if isinstance(objective := params.get("objective"), BoosterObjective):
            callbacks.append(_BoosterBindingCallback(objective))
        if spec is not None:
            scorer = spec.create_scorer(eval_sets, self.thread_pool)
            params["eval_metric"] = _Metric(spec.metric_name, scorer)
            callbacks.append(params["eval_metric"])
        if self.early_stopping_rounds:
            params["early_stopping_rounds"] = self.early_stopping_rounds
        for callback in self.callbacks:
            is_stateful = self._is_early_stopping_callback(callback)
            callbacks.append(reset_early_stopping(callback) if is_stateful else callback)
        has_dropout = bool(params.get("rate_drop") or params.get("one_drop"))
        callbacks.append(_BestModelCallback(has_dropout))

        model = self.estimator_class(**params)
        model.fit(
            train.X,
            train.y,
            sample_weight=train.weights,
            eval_set=[(data.X, data.y) for data in eval_sets] or None,
            sample_weight_eval_set=[data.weights for data in eval_sets] or None,
            verbose=self.user_eval_set_count > 0 and self.fit_params.get("verbose", True),
        )
        model.eval_metric = model.callbacks = None
        return model


def _set_params(model: Any, **params: Any) -> None:
    """Update a fitted model. Before 3.5, ``set_params`` fails on constraints given by name."""
    model.get_booster().set_param(params)
    for name, value in params.items():
        setattr(model, name, value)


class _BoosterBindingCallback(TrainingCallback):
    def __init__(self, objective: BoosterObjective) -> None:
        self.objective = objective

    def before_training(self, model: Any) -> Any:
        self.objective.booster = model
        return model


class _Metric(TrainingCallback):
    """The loss on each evaluation set.

    Before 3.5, XGBoost rounds a metric to six decimals. As a callback, this restores the exact
    values before early stopping reads them.
    """

    def __init__(self, name: str, scorer: Callable[[Any], float]) -> None:
        self.__name__ = format_logged_name(name)
        self.scorer = scorer
        self.exact_values: list[float] = []

    def __call__(self, y: Any, raw_prediction: Any, sample_weight: Any = None) -> float:
        self.exact_values.append(self.scorer(raw_prediction))
        return self.exact_values[-1]

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        for log in evals_log.values():
            log[self.__name__][-1] = self.exact_values.pop(0)
        return False


class _BestModelCallback(TrainingCallback):
    """Truncates the model at ``best_iteration``, whether a parameter or a callback set it."""

    def __init__(self, has_dropout: bool) -> None:
        self.has_dropout = has_dropout
        self.snapshot: Booster | None = None

    def before_training(self, model: Any) -> Any:
        self.full_model = model  # A user's callback may return a slice of it.
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        # DART reweights earlier trees, so a slice of a later model is not the one that was scored.
        if self.has_dropout and model.attr("best_iteration") == str(epoch - 1):
            self.snapshot = model.copy()
        return False

    def after_training(self, model: Any) -> Any:
        if model.attr("best_iteration") is None:
            return model
        round_count = model.best_iteration + 1
        if round_count == self.full_model.num_boosted_rounds():
            return self.full_model
        if self.snapshot and self.snapshot.num_boosted_rounds() == round_count:
            return self.snapshot
        truncated = self.full_model[:round_count]
        truncated.set_attr(**self.full_model.attributes())
        return truncated
