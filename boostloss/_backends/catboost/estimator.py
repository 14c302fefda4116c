"""The estimators' backend for ``CatBoostRegressor``."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import narwhals as nw
import numpy as np
from catboost import CatBoost, CatBoostError, Pool
from narwhals.dependencies import is_pandas_dataframe

from boostloss._backends import base
from boostloss._backends.base import (
    Backend,
    BuiltInObjective,
    ObjectiveSpec,
    Params,
    UnsupportedParameter,
)
from boostloss._backends.catboost.objective import (
    BatchMetric,
    BatchObjective,
    check_no_columns,
    restore_keyboard_interrupt,
)
from boostloss._backends.catboost.private_api import set_fitted_params, set_regression_objective
from boostloss._backends.catboost.surrogate import CatBoostObjective
from boostloss._backends.dataset import Dataset
from boostloss._backends.features import find_categorical_indices, replace_columns
from boostloss._objective import least_squares
from boostloss._typing import Floats
from boostloss._validation import sample_row_indices
from boostloss.losses.loss import Loss

_OBJECTIVE_NAMES = ("loss_function", "objective")
_COLUMN_TYPE_NAMES = ("cat_features", "text_features", "embedding_features")
_SAMPLING_NAMES = ("subsample", "mvs_reg", "bagging_temperature")
_LEARNING_RATE_PROBE_NAMES = (
    *("l2_leaf_reg", "reg_lambda", "leaf_estimation_method", "leaf_estimation_iterations"),
    *("use_best_model", "thread_count"),
)
"""The parameters with which CatBoost's automatic learning rate is measured."""
_PADDING_ROW_COUNT = 20
_PADDING_WEIGHT = 1e-9
"""Negligible, but positive: with weights of 0, ordered boosting divides 0 by 0."""
_LEAF_METHOD = UnsupportedParameter(("leaf_estimation_method",), "Use 'Newton'.", ("newton",))
_GPU = UnsupportedParameter(("task_type",), "The loss runs on the CPU only.", forbidden=("gpu",))


class CatBoostBackend(Backend):
    unsupported_parameters = (
        UnsupportedParameter(_OBJECTIVE_NAMES, base.OBJECTIVE_HINT, allowed=("rmse",)),
        UnsupportedParameter(("target_border",), "It would binarize the labels. Omit it."),
        UnsupportedParameter(("eval_metric", "custom_metric"), base.METRIC_HINT),
        UnsupportedParameter(("baseline", "init_model"), base.INTERCEPT_HINT),
        UnsupportedParameter(("boost_from_average",), base.INTERCEPT_HINT, allowed=(True,)),
        UnsupportedParameter(("graph", "column_description"), "Pass X as a frame or an array."),
        UnsupportedParameter(
            ("save_snapshot",),
            "CatBoost would silently resume from the snapshot of another loss. Omit it.",
            allowed=(False,),
        ),
    )
    round_count_names = ("iterations", "n_estimators", "num_boost_round", "num_trees")
    default_round_count = 1000
    learning_rate_names, default_learning_rate = ("learning_rate", "eta"), 0.03
    early_stopping_names = ("early_stopping_rounds", "od_wait", "od_pval")
    stopping_criterion_names = (
        "od_type",
        "use_best_model",
        "best_model_min_trees",
        "eval_fraction",
    )
    logging_names = (
        *("verbose", "verbose_eval", "silent", "logging_level", "metric_period"),
        *("plot", "plot_file", "output_borders"),
    )
    tree_size_names = ("depth", "max_depth", "max_leaves", "num_leaves")
    column_fraction_names = (("rsm", "colsample_bylevel"),)
    shallow_tree_params: ClassVar = {"depth": 4}  # Symmetric trees need one more level.
    silent_params: ClassVar = {"silent": True, "allow_writing_files": False}
    supports_text = True

    def __init__(
        self, estimator: Any, early_stopping_rounds: int | None, fit_params: Params
    ) -> None:
        super().__init__(estimator, early_stopping_rounds, fit_params)
        self.params = base.omit_params(self.params, (*_OBJECTIVE_NAMES, "boost_from_average"))
        self.params.setdefault("allow_const_label", True)
        self.column_types = {
            name: self.fit_params.pop(name, self.params.get(name)) for name in _COLUMN_TYPE_NAMES
        }

    @property
    def has_early_stopping_param(self) -> bool:
        return super().has_early_stopping_param or self.params.get("od_type") == "Iter"

    def has_early_stopping(self, eval_sets: list[Dataset]) -> bool:
        """Account for ``use_best_model``, which is on by default with any evaluation set."""
        params = self.params | self.fit_params
        has_eval_set = bool(eval_sets or params.get("eval_fraction"))
        uses_best_model = has_eval_set and bool(params.get("use_best_model", True))
        return self.has_early_stopping_param or uses_best_model

    def without_early_stopping(self) -> Self:
        clone = super().without_early_stopping()
        clone.params["use_best_model"] = False
        return clone

    def with_early_stopping(self) -> Self:
        clone = super().with_early_stopping()
        clone.params["use_best_model"] = True
        return clone

    def prepare_training(self, train: Dataset, eval_sets: list[Dataset]) -> None:
        super().prepare_training(train, eval_sets)
        if self._get_param(self.learning_rate_names, None) is None:
            self.params["learning_rate"] = self._probe_learning_rate(len(train), bool(eval_sets))

    def check_column_support(self, loss: Loss) -> None:
        check_no_columns(loss)

    def check_objective_support(self, is_custom: bool) -> None:
        _GPU.check_params(self.params)
        if is_custom:
            _LEAF_METHOD.check_params(self.params)

    def fit_custom_objective(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        overrides = {
            "loss_function": BatchObjective(spec.get_objective(CatBoostObjective), self.params),
            "eval_metric": BatchMetric(spec.loss, spec.link, spec.metric_name),
        }
        model = self.estimator_class(**self._get_model_params(train) | overrides)
        model = self._fit_model(model, train, eval_sets)
        model.set_scale_and_bias(1.0, spec.link.intercept)
        set_fitted_params(model, loss_function="RMSE", eval_metric="RMSE")
        return model

    def fit_least_squares(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        metric = _LeastSquaresMetric(spec.loss, spec.without_intercept().link, spec.metric_name)
        train, *eval_sets = [
            data.with_weights(least_squares.compute_weights(spec.loss, data.y, data.weights))
            for data in (train, *eval_sets)
        ]
        params = self._get_model_params(train)
        model = self.estimator_class(**params, loss_function="RMSE", eval_metric=metric)
        model = self._fit_model(model, train, eval_sets)
        set_fitted_params(model, eval_metric="RMSE")
        return model

    def fit_built_in_objective(
        self, objective: BuiltInObjective, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        params = self._get_model_params(train)
        if objective == "squared":
            model = self.estimator_class(**params, loss_function="RMSE")
            return self._fit_model(model, train, eval_sets)
        # CatBoostRegressor rejects this objective, whose default is ten Newton steps per leaf.
        overrides = {"loss_function": "CrossEntropy", "boost_from_average": True}
        params = {"leaf_estimation_iterations": 1} | params | overrides
        model = self._fit_model(CatBoost(params), train, eval_sets)
        set_regression_objective(model)
        return model

    def add_margin_offset(self, model: Any, offset: float) -> None:
        model.set_scale_and_bias(1.0, model.get_scale_and_bias()[1] + offset)

    @staticmethod
    def predict_margin(model: Any, X: Any) -> Any:
        X = _fill_missing_categories(X, model.get_cat_feature_indices())
        return model.predict(X, prediction_type="RawFormulaVal")

    def count_rounds(self, model: Any) -> int:
        return int(model.tree_count_)

    def get_history(self, model: Any) -> list[list[float]]:
        # A built-in objective is logged beside the custom metric.
        logs = [log for name, log in model.evals_result_.items() if name != "learn"]
        return [log[min(log, key=lambda metric: metric == "RMSE")] for log in logs]

    @restore_keyboard_interrupt()
    def _probe_learning_rate(self, row_count: int, has_eval_set: bool) -> float:
        """Return the rate that CatBoost selects for RMSE. It selects none for a custom loss."""
        user_params = self.params | self.fit_params
        params = {
            name: user_params[name] for name in user_params.keys() & _LEARNING_RATE_PROBE_NAMES
        }
        model = CatBoost(
            {**params, **self.silent_params, "iterations": self.round_count, "depth": 1}
        )
        y = np.arange(row_count) % 2.0
        eval_set = None
        if has_eval_set or user_params.get("eval_fraction") or user_params.get("use_best_model"):
            eval_set = Pool(y[:2, None], y[:2])
        model.fit(y[:, None], y, eval_set=eval_set, callbacks=[_SingleRoundCallback()])
        return float(model.learning_rate_)

    def _get_model_params(self, train: Dataset) -> Params:
        params = self.params
        if not np.ptp(train.y):
            # Rows are sampled by their gradients, which are then all zero.
            params = base.omit_params(params, _SAMPLING_NAMES) | {"bootstrap_type": "No"}
        if not self.early_stopping_rounds:
            return params
        params = base.omit_params(params, (*self.early_stopping_names, "od_type"))
        return params | {"early_stopping_rounds": self.early_stopping_rounds}

    @restore_keyboard_interrupt()
    def _fit_model(self, model: Any, train: Dataset, eval_sets: list[Dataset]) -> Any:
        """Fit one model, which bins its own rows, since a quantized Pool has fixed labels."""
        arguments = self.fit_params | {
            "eval_set": [self._create_pool(data) for data in eval_sets] or None,
            "callbacks": self.callbacks or None,
        }
        try:
            model.fit(self._create_pool(train), **arguments)
        except CatBoostError as error:
            has_constant_features = "features are either constant or ignored" in str(error)
            if train.row_indices is None or not has_constant_features:
                raise
            model.fit(self._create_pool(_add_padding_rows(train)), **arguments)
        return model.copy()  # The original retains per-row training state.

    @restore_keyboard_interrupt()
    def _create_pool(self, data: Dataset) -> Pool:
        X, declared = data.X, self.column_types["cat_features"]
        categorical = find_categorical_indices(X) if declared is None else list(declared)
        column_types = self.column_types | {"cat_features": categorical or None}
        X = _fill_missing_categories(X, categorical)
        return Pool(X, data.y, weight=data.weights, **column_types)


class _LeastSquaresMetric(BatchMetric):
    """CatBoost also scores the training set, so every set carries the least-squares weights."""

    def evaluate(
        self, approxes: Sequence[Floats], y: Floats, weights: Floats | None
    ) -> tuple[float, float]:
        sample_weight = least_squares.recover_sample_weight(self.loss, y, weights)
        return super().evaluate(approxes, y, sample_weight)


class _SingleRoundCallback:
    def after_iteration(self, info: Any) -> bool:
        return False


def _add_padding_rows(data: Dataset) -> Dataset:
    """Add other rows of the table to a subset whose features are constant, which CatBoost rejects.

    The subset stays in one leaf of every tree, so its prediction does not depend on the padding.
    """
    assert data.row_indices is not None
    padding_indices = sample_row_indices(data.table.shape[0], _PADDING_ROW_COUNT)
    row_indices = np.union1d(data.row_indices, padding_indices)
    subset_indices = row_indices.searchsorted(data.row_indices)
    y = np.full(len(row_indices), data.y[0])
    y[subset_indices] = data.y
    weights = np.full(len(row_indices), _PADDING_WEIGHT)
    weights[subset_indices] = data.weights_or_ones
    return Dataset(data.table, y, weights, row_indices)


def _fill_missing_categories(X: Any, categorical: list[Any]) -> Any:
    """Replace missing categories, which CatBoost rejects, by the category "nan"."""
    if not (categorical and hasattr(X, "columns")):
        return X
    X = X if is_pandas_dataframe(X) else nw.from_native(X, eager_only=True).to_pandas()
    columns = {}
    for index in (X.columns.get_loc(key) if isinstance(key, str) else key for key in categorical):
        column: Any = X.iloc[:, index]
        if column.hasnans or column.dtype.kind == "f":
            column = column.astype("category")
            names = np.array([*map(_format_category, column.cat.categories), "nan"], object)
            columns[index] = names[column.cat.codes]
    return replace_columns(X, columns)


def _format_category(value: Any) -> str:
    """Return the text that CatBoost hashes. pandas promotes integers beside a NaN to float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
