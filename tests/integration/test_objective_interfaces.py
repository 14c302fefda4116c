"""The native, scikit-learn and cross-validation interfaces of each framework."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import catboost as cb
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import boostloss as bl
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_objective_model,
    make_zero_inflated_data,
)
from tests.objective_helpers import parametrize_pairwise
from tests.sample_losses import LOSSES

LOSS = bl.MAAPE("auto")
LIGHTGBM = {"verbose": -1, "num_threads": 1}
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "border_count": 63}


def train_native_booster(
    name, X, y, round_count, loss=LOSS, objective=None, weights=None, init_model=None, valid=None
):
    """Return the model, a function that predicts with it, and the history of ``valid``."""
    adapter, log = getattr(bl, name), {}
    objective = objective or adapter.objective(loss, y if name == "catboost" else None)
    if name == "xgboost":
        model = xgb.train(
            {"eta": 0.1, "nthread": 1, **adapter.params(loss, y)},
            xgb.DMatrix(X, y, weight=weights),
            round_count,
            obj=objective,
            xgb_model=init_model,
            evals=[(xgb.DMatrix(*valid[:2], weight=valid[2]), "valid")] if valid else [],
            early_stopping_rounds=10 if valid else None,
            evals_result=log,
            verbose_eval=False,
            custom_metric=bl.xgboost.metric(loss),
        )
        trees = (0, model.best_iteration + 1 if valid else 0)
        return model, lambda X: model.inplace_predict(X, iteration_range=trees), log.get("valid")
    if name == "lightgbm":
        model = lgb.train(
            {"objective": objective, **LIGHTGBM, **adapter.params(loss, y)},
            lgb.Dataset(X, y, weight=weights),
            round_count,
            feval=adapter.metric(loss),
            init_model=init_model,
            valid_sets=[lgb.Dataset(*valid[:2], weight=valid[2])] if valid else None,
            callbacks=[lgb.early_stopping(10, verbose=False), lgb.record_evaluation(log)]
            if valid
            else [],
        )
        return model, model.predict, log.get("valid_0")
    model = cb.train(
        cb.Pool(X, y, weight=weights),
        {"objective": objective, "eval_metric": adapter.metric(loss), "eta": 0.1, **CATBOOST},
        iterations=round_count,
        init_model=init_model,
        eval_set=cb.Pool(*valid[:2], weight=valid[2]) if valid else None,
        early_stopping_rounds=10 if valid else None,
    )
    return model, model.predict, model.get_evals_result().get("validation")


def test_native_and_sklearn_agree(framework):
    X, y = make_lognormal_data()
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    _, predict, _ = train_native_booster(framework, X, y, 20, weights=weights)
    wrapper = make_objective_model(framework, LOSS, y, 20).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(wrapper.predict(X), predict(X), rtol=1e-5)


@parametrize_pairwise(
    ("data", "loss"),
    [
        (make_lognormal_data, bl.MAAPE()),
        (make_lognormal_data, bl.MAPE()),
        (make_zero_inflated_data, bl.MAPE(1)),
        (make_zero_inflated_data, bl.MAAPE()),
    ],
)
def test_early_stopping_selects_best_round(framework, data, loss):
    (X, y), (X_valid, y_valid) = data(3000), data(600, seed=1)
    weights = np.random.default_rng(0).uniform(0, 2, 600)
    _, predict, log = train_native_booster(
        framework, X, y, 500, loss, valid=(X_valid, y_valid, weights)
    )
    (history,) = log.values()
    assert np.argmin(history) > 3
    assert len(history) == min(np.argmin(history) + 11, 500)
    actual = np.average(loss.value(y_valid, predict(X_valid)), weights=weights)
    assert actual == pytest.approx(min(history), abs=2e-6)


def test_metric_names_are_unique(framework):
    X, y = make_lognormal_data(200)
    objective = getattr(bl, framework).objective(LOSS, y)
    names = [
        next(iter(train_native_booster(framework, X, y, 1, loss, objective, valid=(X, y, None))[2]))
        for loss in LOSSES
    ]
    assert len(set(names)) == len(LOSSES)
    assert names[0] == "maape"


def test_cross_validation(framework):
    X, y = make_lognormal_data()
    adapter = getattr(bl, framework)
    if framework == "xgboost":
        params, objective = adapter.params(LOSS, y), adapter.objective(LOSS)
        log = xgb.cv(
            params, xgb.DMatrix(X, y), 30, obj=objective, custom_metric=bl.xgboost.metric(LOSS)
        )
    elif framework == "lightgbm":
        params = {"objective": adapter.objective(LOSS), **LIGHTGBM}
        log = lgb.cv(params, lgb.Dataset(X, y), 60, stratified=False, feval=adapter.metric(LOSS))
    else:
        params = {"objective": adapter.objective(LOSS, y), "eval_metric": adapter.metric(LOSS)}
        params |= {"eta": 0.1, **CATBOOST}
        log = cb.cv(cb.Pool(X, y), params, iterations=60, logging_level="Silent")
    (test_losses,) = (log[key] for key in log if key.endswith("mean") and "train" not in key)
    assert list(test_losses)[-1] < 0.28


def test_continued_training_preserves_trees(framework):
    (X, y), (X_new, y_new) = make_lognormal_data(), make_lognormal_data(seed=1)
    old, predict_old, _ = train_native_booster(framework, X, y, 10)
    before = predict_old(X)
    new, predict, _ = train_native_booster(framework, X_new, 2 * y_new, 40, init_model=old)
    first_ten = {
        "xgboost": lambda: new.inplace_predict(X, iteration_range=(0, 10)),
        "lightgbm": lambda: new.predict(X, num_iteration=10),
        "catboost": lambda: new.predict(X, ntree_end=10),
    }
    np.testing.assert_allclose(first_ten[framework](), before, rtol=1e-6)
    assert compute_mean_loss(LOSS, 2 * y, predict(X)) < 0.3


def test_objective_is_shared_across_threads():
    jobs = [
        (name, *make_lognormal_data(800, seed), 10.0**seed)
        for name in ("xgboost", "lightgbm")
        for seed in range(3)
    ]
    shared = {"xgboost": bl.xgboost.objective(LOSS), "lightgbm": bl.lightgbm.objective(LOSS)}

    def fit_job(job, objectives=shared):
        name, X, y, factor = job
        return train_native_booster(name, X, y * factor, 15, objective=objectives.get(name))[1](X)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fit_job, jobs * 2))
    for job, result in zip(jobs * 2, results, strict=True):
        assert np.array_equal(result, fit_job(job, {}))


def test_clone_pickle_and_parallel_search(framework):
    X, y = make_lognormal_data(600)
    model = make_objective_model(framework, LOSS, y, 30)
    fitted = pickle.loads(pickle.dumps(clone(model))).fit(X, y)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), model.fit(X, y).predict(X))
    grid = {"n_estimators": [2, 30]}
    search = GridSearchCV(model, grid, scoring="neg_mean_absolute_error", cv=2, n_jobs=2)
    assert search.set_params(error_score="raise").fit(X, y).best_params_ == {"n_estimators": 30}


@pytest.mark.parametrize(
    ("framework", "params"),
    [
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}),
        ("lightgbm", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("lightgbm", {"extra_trees": True, "min_child_samples": 150}),
    ],
    ids=str,
)
def test_randomized_trees_find_splits(framework, params):
    X, y = make_lognormal_data(500)
    for seed in range(10):
        model = make_objective_model(framework, bl.MAAPE(), y, 8, random_state=seed, **params)
        assert model.fit(X, y).predict(X).std() > 0
