"""The estimators' backend for ``LGBMRegressor``."""

import math
from copy import copy
from typing import Any, ClassVar, Self

import lightgbm
import numpy as np
from lightgbm.callback import CallbackEnv, EarlyStopException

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
from boostloss._backends.lightgbm.objective import LightGBMStateReader, create_thread_pool
from boostloss._backends.lightgbm.private_api import (
    add_to_first_tree,
    get_aliases,
    set_regression_objective,
)
from boostloss._backends.lightgbm.surrogate import LightGBMObjective
from boostloss._objective import least_squares
from boostloss._objective.callbacks import format_metric_name

_OBJECTIVES = {"squared": "regression", "logistic": "cross_entropy"}
_METRIC_NAMES = (*get_aliases("metric"), "eval_metric")
_NO_METRIC_ALIASES = ("none", "na", "null", "custom", "")
_SQUARED_ERROR_ALIASES = (
    *("regression", "regression_l2", "l2", "mean_squared_error", "mse"),
    *("l2_root", "root_mean_squared_error", "rmse"),
)
_BINNING_NAMES = ("feature_pre_filter", "min_data_in_bin", "use_missing", "zero_as_missing")
_MAX_LOG_ODDS_STEP = 5.0
"""LightGBM has no default L2 penalty, so the Newton step of a leaf with a rare class diverges."""
_PROBE_ROW_COUNT = 32
"""A sample of this size usually shows that some feature has two bins."""


class LightGBMBackend(Backend):
    unsupported_parameters = (
        UnsupportedParameter(get_aliases("objective"), base.OBJECTIVE_HINT, _SQUARED_ERROR_ALIASES),
        UnsupportedParameter(("reg_sqrt",), base.OBJECTIVE_HINT, allowed=(False,)),
        UnsupportedParameter(_METRIC_NAMES, base.METRIC_HINT, allowed=_NO_METRIC_ALIASES),
        UnsupportedParameter(("init_score", "eval_init_score", "init_model"), base.INTERCEPT_HINT),
        UnsupportedParameter(("boost_from_average",), base.INTERCEPT_HINT, allowed=(True,)),
        UnsupportedParameter(("class_weight",), base.WEIGHT_HINT),
        UnsupportedParameter(
            get_aliases("boosting"), base.RANDOM_FOREST_HINT, forbidden=("rf", "random_forest")
        ),
    )
    # LGBMRegressor always has n_estimators, and any other alias overrides it.
    round_count_names = tuple(
        sorted(get_aliases("num_iterations"), key=lambda name: name == "n_estimators")
    )
    default_round_count = 100
    learning_rate_names, default_learning_rate = get_aliases("learning_rate"), 0.1
    early_stopping_names = get_aliases("early_stopping_round")
    stopping_criterion_names = ("early_stopping_min_delta",)
    logging_names = (*get_aliases("verbosity"), "eval_names")
    tree_size_names = (*get_aliases("num_leaves"), "max_depth")
    monotone_names = get_aliases("monotone_constraints")
    column_fraction_names = get_aliases("feature_fraction"), get_aliases("feature_fraction_bynode")
    penalty_exponents: ClassVar = {get_aliases("min_gain_to_split"): 2, get_aliases("lambda_l1"): 1}
    max_step_names = get_aliases("max_delta_step")
    shallow_tree_params: ClassVar = {"num_leaves": 7, "max_depth": 3}
    silent_params: ClassVar = {"verbose": -1}

    def __init__(
        self, estimator: Any, early_stopping_rounds: int | None, fit_params: Params
    ) -> None:
        super().__init__(estimator, early_stopping_rounds, fit_params)
        self._check_fit_params("categorical_feature", "feature_name", "eval_metric", "eval_names")
        self.params = base.omit_params(self.params, get_aliases("objective") + _METRIC_NAMES)
        self.params["feature_pre_filter"] = False  # It can remove every feature.
        self.round_limit: int | None = None

    @property
    def supports_early_stopping(self) -> bool:
        return str(self._get_param(get_aliases("boosting"), "gbdt")).lower() != "dart"

    def with_round_count(self, round_count: int) -> Self:
        """Stop by a callback if there is a scheduler, whose list must match ``n_estimators``."""
        if not any(map(self._is_scheduler, self.callbacks)):
            return super().with_round_count(round_count)
        clone = copy(self)
        clone.round_limit = round_count
        return clone

    def fit_custom_objective(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        objective = spec.get_objective(LightGBMObjective)
        params = self._convert_penalties(spec.margin_per_label) | {"metric": "None"}
        params.setdefault("quant_train_renew_leaf", True)
        if any(map(self._has_splittable_feature, (train.sample_rows(_PROBE_ROW_COUNT), train))):
            params["objective"] = BoosterObjective(objective, train.labels, LightGBMStateReader)
        else:  # LightGBM then rejects any custom objective. The model is its intercept.
            params["objective"] = _OBJECTIVES["squared"]
            train = train.with_labels(np.zeros(len(train)))
        model = _to_regressor(self._fit_model(params, train, eval_sets, spec))
        self.add_margin_offset(model, spec.link.intercept)
        return model

    def fit_least_squares(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        params = self.params | {"objective": _OBJECTIVES["squared"], "metric": "None"}
        train = train.with_weights(least_squares.compute_weights(spec.loss, train.y, train.weights))
        return self._fit_model(params, train, eval_sets, spec.without_intercept())

    def fit_built_in_objective(
        self, objective: BuiltInObjective, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        overrides: Params = {"objective": _OBJECTIVES[objective], "metric": _OBJECTIVES[objective]}
        if objective == "logistic" and not self.params.keys() & self.max_step_names:
            overrides["max_delta_step"] = _MAX_LOG_ODDS_STEP
        model = self._fit_model(self._get_built_in_params(train) | overrides, train, eval_sets)
        return model if objective == "squared" else _to_regressor(model)

    def add_margin_offset(self, model: Any, offset: float) -> None:
        add_to_first_tree(model.booster_, offset)

    @staticmethod
    def predict_margin(model: Any, X: Any) -> Any:
        return model.predict(X, raw_score=True)

    def count_rounds(self, model: Any) -> int:
        return int(model.booster_.current_iteration())

    def _is_early_stopping_callback(self, callback: Any) -> bool:
        return hasattr(callback, "stopping_rounds")

    def _is_scheduler(self, callback: Any) -> bool:
        return isinstance(callback, type(lightgbm.reset_parameter()))

    def _has_splittable_feature(self, data: Dataset) -> bool:
        """Return whether LightGBM finds two bins in any feature of these rows."""
        if len(data) == 1:
            return False
        params = {name: self.params[name] for name in self.params.keys() & _BINNING_NAMES}
        binned = lightgbm.Dataset(
            data.X,
            params=params | {"verbose": -1, "num_threads": 1},
            categorical_feature=self.fit_params.get("categorical_feature", "auto"),
            feature_name=self.fit_params.get("feature_name", "auto"),
        ).construct()
        return any(binned.feature_num_bin(index) > 1 for index in range(binned.num_feature()))

    def _fit_model(
        self,
        params: Params,
        train: Dataset,
        eval_sets: list[Dataset],
        spec: ObjectiveSpec | None = None,
    ) -> Any:
        """Fit one model, which bins its own rows.

        A subset of a ``lightgbm.Dataset`` inherits the sparsity of its parent. If the subset is
        denser, row-wise histograms overflow their index and corrupt the heap.
        """
        if len(train) == 1:  # LGBMRegressor requires two rows. The objective is then built-in.
            train = train.take_rows(np.zeros(2, np.intp))
        callbacks = list(self.callbacks)
        if period := self.fit_params.get("verbose"):  # As in the other two frameworks.
            callbacks.append(lightgbm.log_evaluation(int(period)))
        if isinstance(params["objective"], BoosterObjective):
            callbacks.append(_BoosterBindingCallback(params["objective"]))
        if not self.supports_early_stopping:
            callbacks.append(_DartSeedCallback(self.learning_rate))
        if self.round_limit:
            callbacks.append(_RoundLimitCallback(self.round_limit))
        if self.early_stopping_rounds:
            params = base.omit_params(params, self.early_stopping_names)
            min_delta = self._get_param(self.stopping_criterion_names, 0.0)
            callbacks.append(_EarlyStoppingCallback(self.early_stopping_rounds, min_delta))
        arguments = base.omit_params(self.fit_params, ("verbose", "eval_metric"))
        if eval_sets:
            arguments["eval_X"] = tuple(data.X for data in eval_sets)
            # LightGBM would replace a set that holds the training arrays by the training set.
            arguments["eval_y"] = tuple(data.y.view() for data in eval_sets)
            arguments["eval_sample_weight"] = [data.weights for data in eval_sets]
        if eval_sets and spec is not None:
            thread_pool = create_thread_pool(self._get_param(get_aliases("num_threads"), None))
            name = format_metric_name(spec.metric_name)
            scorer = spec.create_scorer(eval_sets, thread_pool)
            arguments["eval_metric"] = lambda y, margins: (name, scorer(margins), False)
        model = self.estimator_class(**params)
        return model.fit(
            train.X, train.y, sample_weight=train.weights, callbacks=callbacks, **arguments
        )


class _BoosterBindingCallback:
    before_iteration = True

    def __init__(self, objective: BoosterObjective) -> None:
        self.objective = objective

    def __call__(self, env: Any) -> None:
        self.objective.booster = env.model


class _DartSeedCallback:
    """DART reads an uninitialized flag in its first round, so one seed can give two models.

    Evaluating the training set initializes that flag, and resetting a parameter restores the seed.
    """

    before_iteration = True
    order = -math.inf  # A learning rate scheduler must run after it.

    def __init__(self, learning_rate: float) -> None:
        self.learning_rate = learning_rate

    def __call__(self, env: Any) -> None:
        if env.iteration == env.begin_iteration:
            env.model.eval_train(lambda *_: ("unused", 0.0, False))
            env.model.reset_parameter({"learning_rate": self.learning_rate})


class _EarlyStoppingCallback:
    """Monitors only the last evaluation set, as the other frameworks do."""

    def __init__(self, stopping_rounds: int, min_delta: float) -> None:
        self.callback = lightgbm.early_stopping(stopping_rounds, verbose=False, min_delta=min_delta)
        self.order = self.callback.order

    def __call__(self, env: CallbackEnv) -> None:
        iterations = env.iteration, env.begin_iteration, env.end_iteration
        last_result = (env.evaluation_result_list or [])[-1:]
        self.callback(CallbackEnv(env.model, env.params, *iterations, last_result))


class _RoundLimitCallback:
    order = math.inf  # All other callbacks must see the last round.

    def __init__(self, round_limit: int) -> None:
        self.round_limit = round_limit

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration + 1 == self.round_limit:
            raise EarlyStopException(env.iteration, env.evaluation_result_list or [])


def _to_regressor(model: Any) -> Any:
    """Give the model an objective that exporters such as ONNX's know. Margins are unchanged."""
    set_regression_objective(model.booster_)
    return model.set_params(objective=_OBJECTIVES["squared"])
