import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import expit

import boostloss as bl
from boostloss._backends import create_backend, predict_margin
from boostloss._backends.dataset import Dataset
from tests.estimator_helpers import (
    NO_FOLDS,
    VALID,
    X,
    count_rounds_after_best,
    fit_with_eval_set,
    y,
)
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


def prepare_backend(framework, train, rounds=40, **params):
    backend = create_backend(make_regressor(framework, rounds, **params), None, {})
    backend.prepare_training(train, [])
    return backend.without_monitoring()


class CountingCallback(xgboost.callback.TrainingCallback):
    """A callback for any of the three frameworks."""

    calls = 0

    def after_iteration(self, *arguments):
        self.calls += 1
        return len(arguments) == 1  # True continues CatBoost, and stops XGBoost.

    __call__ = after_iteration


def test_squared_objective_matches_framework(framework):
    X, y = make_lognormal_data(400)
    model = prepare_backend(framework, Dataset(X, y)).fit_built_in_objective(
        "squared", Dataset(X, y), []
    )
    assert predict_margin(model, X) == pytest.approx(
        make_regressor(framework, 40).fit(X, y).predict(X)
    )


@pytest.mark.parametrize("period", [2, 10])
def test_fit_uses_subset_labels_and_weights(framework, period):
    X = np.arange(400.0)[:, None] % 2
    full_dataset = Dataset(X, np.ones(400))
    backend = prepare_backend(framework, full_dataset, 60, learning_rate=0.5)
    is_left_out = np.arange(400) // 2 % period == 0
    y = np.where(is_left_out, 20, X[:, 0])
    weights = np.where(is_left_out, 3.0, 1.0)
    for data in Dataset(X, y, weights), Dataset(X, y).filter_rows(~is_left_out), Dataset(X, y):
        expected = data.compute_mean(data.y)
        model = backend.fit_built_in_objective("squared", data, [])
        assert predict_margin(model, X).mean() == pytest.approx(expected, rel=0.01)


def test_logistic_objective_returns_log_odds(framework, capfd):
    train, validation = (
        Dataset(X, 1.0 * (y > 0))
        for X, y in (make_zero_inflated_data(1000), make_zero_inflated_data(500, 1))
    )
    backend = prepare_backend(
        framework, train, 1000, **{"verbose": 1} if framework == "catboost" else {}
    )
    model = (
        backend.with_shallow_trees()
        .with_early_stopping()
        .fit_built_in_objective("logistic", train, [validation])
    )
    assert backend.count_rounds(model) == np.argmin(backend.get_history(model)[0]) + 1 < 300
    assert (
        np.abs(expit(predict_margin(model, validation.X)) - expit(2 * validation.X[:, 0])).mean()
        < 0.08
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("label", [1e-6, 1 - 1e-6])
def test_constant_labels(framework, label):
    data = Dataset(make_lognormal_data(100)[0], np.full(100, label))
    for objective, inverse in ("logistic", expit), ("squared", np.asarray):
        model = prepare_backend(framework, data, 3).fit_built_in_objective(objective, data, [data])
        assert inverse(predict_margin(model, data.X)) == pytest.approx(data.y, abs=1e-3)


@pytest.mark.parametrize("estimator_class", [bl.BoostedRegressor, bl.BoostedDistribution])
def test_constant_features_in_non_zero_rows(framework, estimator_class):
    X, y = [[0], [1]] * 60, [0, 7] * 60
    params = {"boosting_type": "Ordered"} if framework == "catboost" else {}
    model = estimator_class(make_regressor(framework, 20, **params), bl.MAAPE()).fit(X, y)
    assert model.predict([[0], [1]]) == pytest.approx([0, 7])


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_constant_features(name):
    y = np.arange(100.0, 201)
    model = bl.BoostedRegressor(make_regressor(name, 20), bl.Absolute()).fit(np.zeros((101, 2)), y)
    assert model.predict([[0, 0]]) == pytest.approx(150, abs=3)


@pytest.mark.parametrize(
    ("framework", "name", "value"),
    [
        ("xgboost", "eval_metric", "mae"),
        ("xgboost", "base_score", 3.0),
        ("xgboost", "scale_pos_weight", 2),
        ("xgboost", "booster", "gblinear"),
        ("xgboost", "num_parallel_tree", 20),
        ("lightgbm", "application", "huber"),
        ("lightgbm", "metrics", ["l1"]),
        ("lightgbm", "reg_sqrt", True),
        ("lightgbm", "boost_from_average", False),
        ("lightgbm", "class_weight", "balanced"),
        ("lightgbm", "boosting_type", "rf"),
        ("catboost", "custom_metric", ["MAE"]),
        ("catboost", "boost_from_average", False),
        ("catboost", "save_snapshot", True),
        ("catboost", "target_border", 5),
        ("catboost", "task_type", "GPU"),
        ("catboost", "leaf_estimation_method", "Exact"),
    ],
)
def test_unsupported_param_raises(framework, name, value):
    with pytest.raises(ValueError, match=f"does not support {name}"):
        fit_with_eval_set(framework, {name: value, "rounds": 1})


@pytest.mark.parametrize(
    ("framework", "name"),
    [
        *(("xgboost", name) for name in ("base_margin", "xgb_model", "sample_weight_eval_set")),
        *(("lightgbm", name) for name in ("init_score", "init_model", "eval_metric")),
        *(("catboost", name) for name in ("baseline", "graph", "early_stopping_rounds")),
    ],
)
def test_unsupported_fit_param_raises(framework, name):
    with pytest.raises(ValueError, match=f"does not support {name}"):
        fit_with_eval_set(framework, {}, {name: y})


@pytest.mark.parametrize(
    ("framework", "params"),
    [
        ("xgboost", {"learning_rate": None, "eta": 0.2}),
        ("xgboost", {"eta": 0.9}),
        ("xgboost", {"lambda": 30, "alpha": 5, "min_split_loss": 9}),
        ("xgboost", {"lambda": 30, "reg_lambda": 3, "gamma": 90, "min_split_loss": 1}),
        ("lightgbm", {"eta": 0.9, "num_round": np.int64(7)}),
        ("lightgbm", {"num_trees": 3, "num_iterations": 5}),
        ("catboost", {"learning_rate": None}),
        ("catboost", {"learning_rate": None, "l2_leaf_reg": 1}),
        ("catboost", {"learning_rate": None, "use_best_model": False}),
        ("catboost", {"learning_rate": None, "eta": 0.2, "n_estimators": None, "num_trees": 4}),
    ],
    ids=str,
)
def test_aliases_and_defaults_match_framework(framework, params):
    params = {"rounds": 10, "learning_rate": 0.3} | params
    fit_params = {"eval_set": VALID} if framework == "catboost" else {}
    expected = make_regressor(framework, **params).fit(X, y, **fit_params).predict(X)
    model = fit_with_eval_set(framework, params, loss=bl.Squared(scale=1), validation_fraction=None)
    assert model.predict(X) == pytest.approx(np.maximum(expected, 0), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("framework", "params", "stopping_rounds"),
    [
        ("xgboost", {"early_stopping_rounds": np.int64(4)}, 4),
        ("lightgbm", {"n_iter_no_change": np.int64(4)}, 4),
        ("catboost", {"od_wait": np.int64(4)}, 4),
        ("catboost", {"od_type": "Iter"}, 20),
    ],
    ids=str,
)
def test_early_stopping_rounds_overrides_wrapped_param(framework, params, stopping_rounds):
    assert count_rounds_after_best(fit_with_eval_set(framework, params)) == stopping_rounds
    assert (
        count_rounds_after_best(
            fit_with_eval_set(framework, params, early_stopping_rounds=np.int64(7))
        )
        == 7
    )
    with pytest.raises(ValueError, match="eval_set"):
        fit_with_eval_set(framework, params, {"eval_set": None})


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_eval_set_alone_does_not_stop_training(name):
    assert fit_with_eval_set(name, {"rounds": 100}, **NO_FOLDS).n_rounds_ == 100


def test_callbacks_run_for_main_model_only(framework):
    callbacks = {"callbacks": [CountingCallback()]}
    params, arguments = (callbacks, {}) if framework == "xgboost" else ({}, callbacks)
    bl.BoostedRegressor(make_regressor(framework, 5, **params)).fit(
        *make_zero_inflated_data(400), **arguments
    )
    assert callbacks["callbacks"][0].calls == 5


def test_unknown_fit_param_raises(framework):
    with pytest.raises(TypeError, match="evalset"):
        fit_with_eval_set(framework, {"rounds": 2}, {"evalset": VALID})


@pytest.mark.parametrize("estimator_class", [bl.BoostedRegressor, bl.BoostedDistribution])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_refit_with_stopping_callback(name, estimator_class):
    if name == "xgboost":
        params, arguments = {"callbacks": [xgboost.callback.EarlyStopping(rounds=3)]}, {}
        make_regressor(name, **params).fit(X, y / 1e6, eval_set=[(X, y / 1e6)], verbose=False)
    else:
        params, arguments = {}, {"callbacks": [lightgbm.early_stopping(3, verbose=False)]}
    model = estimator_class(make_regressor(name, **params))
    first, second = (model.fit(X, y, eval_set=VALID, **arguments).predict(X) for _ in range(2))
    assert model.n_rounds_ > 10
    assert np.array_equal(first, second)


@pytest.mark.parametrize("create_generator", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_random_state_is_not_advanced(name, create_generator):
    generator = create_generator(3)
    model = bl.BoostedRegressor(
        make_regressor(name, 5, colsample_bytree=0.5, random_state=generator)
    )
    assert np.array_equal(model.fit(X, y).predict(X), model.fit(X, y).predict(X))
    assert generator.random() == create_generator(3).random()


@pytest.mark.parametrize("estimator_class", [bl.BoostedRegressor, bl.BoostedDistribution])
@pytest.mark.parametrize(
    ("framework", "params", "unit"),
    [
        ("xgboost", {"gamma": 5000}, 1e4),
        ("xgboost", {"alpha": 5000}, 1e4),
        ("xgboost", {"max_delta_step": 1e-3}, 1e-5),
        ("lightgbm", {"min_split_gain": 5000}, 1e4),
        ("lightgbm", {"lambda_l1": 5000}, 1e4),
    ],
    ids=str,
)
def test_penalties_in_label_units(estimator_class, framework, params, unit):
    (X, y), (X_new, y_new) = make_zero_inflated_data(800), make_zero_inflated_data(1000, seed=1)
    actual, expected = (
        estimator_class(make_regressor(framework, 10, learning_rate=0.3, **tree_params), bl.MAAPE())
        .fit(X, unit * y)
        .score(X_new, unit * y_new)
        for tree_params in (params, {})
    )
    assert actual == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("framework", "name"),
    [("xgboost", "colsample_bytree"), ("lightgbm", "feature_fraction"), ("catboost", "rsm")],
)
def test_column_sampling_extends_early_stopping(framework, name):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1600, 20))
    y = 50 + 10 * X[:, 7] + rng.normal(size=1600)
    trees = make_regressor(framework, learning_rate=0.4, max_depth=2, **{name: 0.1})
    model = bl.BoostedRegressor(trees, bl.Squared()).fit(X[:800], y[:800])
    expected = trees.fit(X[:800], y[:800]).score(X[800:], y[800:])
    assert model.score(X[800:], y[800:]) > expected - 0.03


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_short_learning_rate_list_with_early_stopping(name):
    rates = [0.3] * 6
    if name == "xgboost":
        params, arguments = {"callbacks": [xgboost.callback.LearningRateScheduler(rates)]}, {}
    else:
        params, arguments = {}, {"callbacks": [lightgbm.reset_parameter(learning_rate=rates)]}
    assert (
        fit_with_eval_set(
            name, {"rounds": 6, **params}, arguments, early_stopping_rounds=2
        ).n_rounds_
        == 6
    )
