"""Training through each interface, as the manual describes it.

A trainer creates its objective and estimator once, so a second ``fit`` reuses those objects.
"""

from dataclasses import replace

import catboost as cb
import lightgbm as lgb
import xgboost as xgb

import boostloss as bl

from .data import CATEGORY_COLUMN
from .params import LOGGING_AND_THREAD_PARAMS

EARLY_STOPPING_ROUNDS = 10
DEFAULT_ROUND_COUNT = 100


def apply_built_in_weights(split, compute_weights):
    weights = 1 if split.weights is None else split.weights
    return replace(split, weights=weights * compute_weights(split.y))


class Trainer:
    """Trains the custom objective of ``pair``, or its built-in one if ``is_built_in``."""

    def __init__(self, case, pair, *, is_built_in):
        self.case, self.loss, self.is_built_in = case, pair.loss, is_built_in
        self.train, self.validation = case.dataset.train, case.dataset.validation
        self.params = make_params(case)
        if is_built_in and pair.compute_built_in_weights:
            self.train = apply_built_in_weights(self.train, pair.compute_built_in_weights)
            self.validation = apply_built_in_weights(self.validation, pair.compute_built_in_weights)
        self.adapter = getattr(bl, case.framework)
        self.metric = None if is_built_in else self.adapter.metric(self.loss)
        objective_params = pair.built_in_params if is_built_in else self.make_objective_params()
        self.params = objective_params | self.params
        if self.params["objective"] == "l1":
            self.params.pop("linear_tree", None)  # LightGBM rejects this combination.
        self.model = None

    def make_objective_params(self):
        params = self.adapter.params(self.loss, self.train.y, self.train.weights)
        return {"objective": self.adapter.objective(self.loss), **params}


class XGBoostTrainer(Trainer):
    def fit(self, init_model=None):
        # XGBoost documents that its callbacks keep their state, so each fit needs new ones.
        callbacks = make_callbacks(self.case)
        if self.case.interface == "native":
            self.fit_native_booster(init_model, callbacks)
            return
        if self.model is None:
            self.model = xgb.XGBRegressor(eval_metric=self.metric, **self.params)
        self.model.callbacks = callbacks
        fit_params = {"sample_weight": self.train.weights, "verbose": False}
        if self.case.early_stopping:
            fit_params["eval_set"] = [(self.validation.X, self.validation.y)]
            fit_params["sample_weight_eval_set"] = [self.validation.weights]
        self.model.fit(self.train.X, self.train.y, xgb_model=init_model, **fit_params)
        self.booster = self.model.get_booster()

    def fit_native_booster(self, init_model, callbacks):
        params = self.params.copy()
        params.pop("enable_categorical", None)
        train, validation = (
            xgb.DMatrix(split.X, split.y, weight=split.weights, enable_categorical=True)
            for split in (self.train, self.validation)
        )
        self.model = self.booster = xgb.train(
            num_boost_round=params.pop("n_estimators", DEFAULT_ROUND_COUNT),
            obj=None if self.is_built_in else params.pop("objective"),
            early_stopping_rounds=params.pop("early_stopping_rounds", None),
            params=params,
            dtrain=train,
            evals=[(validation, "validation")] if self.case.early_stopping else [],
            custom_metric=self.metric,
            callbacks=callbacks,
            xgb_model=init_model,
            verbose_eval=False,
        )

    def predict(self, X):
        if self.case.interface != "native":
            return self.model.predict(X)
        end = self.booster.best_iteration + 1 if self.case.early_stopping else 0
        matrix = xgb.DMatrix(X, enable_categorical=True)
        return self.booster.predict(matrix, iteration_range=(0, end))

    def count_rounds(self):
        return self.booster.num_boosted_rounds()


class LightGBMTrainer(Trainer):
    def fit(self, init_model=None):
        train, validation = self.train, self.validation
        fit_params = {"init_model": init_model, "callbacks": make_callbacks(self.case)}
        if self.case.interface == "native":
            train_set, validation_set = (
                lgb.Dataset(split.X, split.y, weight=split.weights) for split in (train, validation)
            )
            if self.case.early_stopping:
                fit_params |= {"valid_sets": [validation_set], "feval": self.metric}
            self.model = self.booster = lgb.train(self.params, train_set, **fit_params)
            return
        if self.model is None:
            self.model = lgb.LGBMRegressor(**self.params)
        if self.case.early_stopping:
            fit_params["eval_set"] = [(validation.X, validation.y)]
            fit_params |= {"eval_sample_weight": [validation.weights], "eval_metric": self.metric}
        self.model.fit(train.X, train.y, sample_weight=train.weights, **fit_params)
        self.booster = self.model.booster_

    def predict(self, X):
        return self.model.predict(X)

    def count_rounds(self):
        return self.booster.current_iteration()


class CatBoostTrainer(Trainer):
    def make_objective_params(self):
        objective = bl.catboost.objective(self.loss, self.train.y, self.train.weights)
        return {"objective": objective, "eval_metric": self.metric}

    def fit(self, init_model=None):
        train, is_native = self.train, self.case.interface == "native"
        if init_model is None and not self.is_built_in:
            policy = self.params.get("grow_policy", "SymmetricTree")
            init_model = bl.catboost.initial_model(
                self.loss, train.y, train.weights, grow_policy=policy
            )
        if self.model is None:
            self.model = (
                cb.CatBoost(self.params) if is_native else cb.CatBoostRegressor(**self.params)
            )
        fit_params = {"init_model": init_model}
        if self.case.early_stopping:
            fit_params["eval_set"] = self.make_pool(self.validation)
        if is_native:
            self.model.fit(self.make_pool(train), **fit_params)
        else:
            self.model.fit(train.X, train.y, sample_weight=train.weights, **fit_params)

    def make_pool(self, split):
        cat_features = self.params.get("cat_features")
        return cb.Pool(split.X, split.y, weight=split.weights, cat_features=cat_features)

    def predict(self, X):
        return self.model.predict(X)

    def count_rounds(self):
        return self.model.tree_count_


class EstimatorTrainer:
    def __init__(self, case, pair):
        self.case, self.loss = case, pair.loss
        params = make_params(case)
        rounds = None
        if case.early_stopping == "estimator":
            rounds = params.pop("early_stopping_rounds")
        self.fit_params = {"verbose": False} if case.framework == "xgboost" else {}
        if callbacks := make_callbacks(case):
            (params if case.framework == "xgboost" else self.fit_params)["callbacks"] = callbacks
        if case.early_stopping:
            self.fit_params["eval_set"] = [(case.dataset.validation.X, case.dataset.validation.y)]
        estimator = REGRESSOR_CLASSES[case.framework](**params)
        if case.interface == "regressor":
            self.model = bl.BoostedRegressor(estimator, self.loss, early_stopping_rounds=rounds)
        else:
            self.model = bl.BoostedDistribution(estimator, early_stopping_rounds=rounds)

    def fit(self):
        train = self.case.dataset.train
        self.model.fit(train.X, train.y, train.weights, **self.fit_params)

    def predict(self, X):
        if self.case.interface == "regressor":
            return self.model.predict(X)
        return self.model.predict(X, loss=self.loss)


TRAINER_CLASSES = {
    "xgboost": XGBoostTrainer,
    "lightgbm": LightGBMTrainer,
    "catboost": CatBoostTrainer,
}
REGRESSOR_CLASSES = {
    "xgboost": xgb.XGBRegressor,
    "lightgbm": lgb.LGBMRegressor,
    "catboost": cb.CatBoostRegressor,
}


def make_trainer(case, pair, *, is_built_in=False):
    if is_built_in or case.interface in ("native", "sklearn"):
        return TRAINER_CLASSES[case.framework](case, pair, is_built_in=is_built_in)
    return EstimatorTrainer(case, pair)


def make_params(case):
    params = LOGGING_AND_THREAD_PARAMS[case.framework] | case.budget_params | case.params
    if case.data_spec.features == "categorical":
        params |= {
            "xgboost": {"enable_categorical": True},
            "lightgbm": {},
            "catboost": {"cat_features": [CATEGORY_COLUMN]},
        }[case.framework]
    if case.early_stopping in ("parameter", "estimator"):
        params["early_stopping_rounds"] = EARLY_STOPPING_ROUNDS
    elif case.early_stopping and case.framework == "catboost":
        # CatBoost has no early stopping callback. Its overfitting detector is the alternative.
        params |= {"od_type": "Iter", "od_wait": EARLY_STOPPING_ROUNDS}
    return params


def make_callbacks(case):
    if case.early_stopping != "callback" or case.framework == "catboost":
        return None
    if case.framework == "xgboost":
        return [xgb.callback.EarlyStopping(rounds=EARLY_STOPPING_ROUNDS)]
    return [lgb.early_stopping(EARLY_STOPPING_ROUNDS, verbose=False)]
