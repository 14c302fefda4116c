import pickle

import catboost as cb
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import boostloss as bl
from tests.frameworks import compute_mean_loss, fit_objective_model, make_objective_model

LOSS = bl.MAAPE()
X, NOISE = np.random.default_rng(0).normal(size=(2, 9000, 4))
NARROW = 500 + 25 * X[:, 0] + 5 * NOISE[:, 0]
TRAIN, TEST = slice(1000), slice(1000, None)


def test_objective_without_labels_raises():
    with pytest.raises(ValueError, match=r"objective\(loss, y\)"):
        bl.catboost.objective(LOSS)


def test_initial_model_supports_saving_and_shap(tmp_path):
    frame = pd.DataFrame({"shop": np.where(X[TRAIN, 1] > 0, "a", "b"), "x": X[TRAIN, 0]})
    model = fit_objective_model("catboost", LOSS, frame, NARROW[TRAIN], 30, cat_features=["shop"])
    expected = model.predict(frame)
    assert compute_mean_loss(LOSS, NARROW[TRAIN], expected) < 0.02
    model.save_model(str(tmp_path / "model.cbm"))
    saved = cb.CatBoostRegressor().load_model(str(tmp_path / "model.cbm"))
    for loaded in saved, pickle.loads(pickle.dumps(model)):
        assert np.array_equal(loaded.predict(frame), expected)
        assert loaded.feature_names_ == ["shop", "x"]
    values = model.get_feature_importance(cb.Pool(frame, cat_features=["shop"]), type="ShapValues")
    assert values.sum(axis=1) == pytest.approx(expected)


def test_initial_model_is_shared_by_parallel_folds():
    y = NARROW[TRAIN]
    scores = cross_val_score(
        make_objective_model("catboost", LOSS, y, 50),
        X[TRAIN],
        y,
        params={"init_model": bl.catboost.initial_model(LOSS, y)},
        cv=2,
        n_jobs=2,
        error_score="raise",
    )
    assert scores.min() > 0.9


def test_cv_requires_baseline():
    y = NARROW[TRAIN]
    params = make_objective_model("catboost", LOSS, y, 50).get_params()
    del params["loss_function"]
    with pytest.raises(cb.CatBoostError, match="baseline"):
        cb.cv(cb.Pool(X[TRAIN], y), params)
    pool = cb.Pool(X[TRAIN], y, baseline=np.full(1000, 500.0))
    assert cb.cv(pool, params)["test-maape-mean"].min() < 0.015


@pytest.mark.parametrize("grow_policy", ["Depthwise", "Lossguide"])
def test_initial_model_supports_grow_policy(grow_policy):
    y = NARROW[TRAIN]
    init_model = bl.catboost.initial_model(LOSS, y, grow_policy=grow_policy)
    model = make_objective_model("catboost", LOSS, y, grow_policy=grow_policy).fit(
        X[TRAIN], y, init_model=init_model
    )
    assert np.abs(model.predict(X[TEST]) - NARROW[TEST]).max() < 100


def test_initial_model_is_equivalent_to_baseline():
    y = NARROW[TRAIN]
    baseline = np.full(len(y), bl.catboost.initial_model(LOSS, y).get_scale_and_bias()[1])
    deterministic = {"bootstrap_type": "No", "random_strength": 0}
    model = make_objective_model("catboost", LOSS, y, 10, **deterministic).fit(
        X[TRAIN], y, baseline=baseline
    )
    actual = fit_objective_model("catboost", LOSS, X[TRAIN], y, 10, **deterministic).predict(
        X[TRAIN]
    )
    assert actual == pytest.approx(model.predict(X[TRAIN]) + baseline)
