import numpy as np
import pytest
from catboost import CatBoostError

import boostloss as bl
from tests.frameworks import (
    compute_mean_loss,
    fit_objective_model,
    make_lognormal_data,
    make_objective_model,
    make_segmented_data,
)

LOSS = bl.MAAPE()
X, NOISE = np.random.default_rng(0).normal(size=(2, 9000, 4))
NARROW = 500 + 25 * X[:, 0] + 5 * NOISE[:, 0]
TRAIN, TEST = slice(1000), slice(1000, None)
X_WIDE, Y_WIDE = make_lognormal_data(500)


@pytest.mark.parametrize("loss", [LOSS, bl.Squared(), bl.Pinball(0.9)], ids=repr)
def test_narrow_labels_require_initial_model(loss):
    with pytest.raises(ValueError, match=r"init_model=boostloss\.catboost\.initial_model"):
        make_objective_model("catboost", loss, NARROW).fit(X, NARROW)
    p = fit_objective_model("catboost", loss, X[TRAIN], NARROW[TRAIN]).predict(X[TEST])
    assert np.abs(p - NARROW[TEST]).max() < 100


@pytest.mark.parametrize("rate", [0.01, 0.3, 1.0])
def test_second_tree_reaches_intercept(rate):
    (X, y), loss = make_lognormal_data(), bl.Pinball(0.9)
    p = make_objective_model("catboost", loss, y, 2, learning_rate=rate).fit(X, y).predict(X)
    assert p == pytest.approx(np.full(len(y), np.quantile(y, 0.9)), rel=0.03)


@pytest.mark.parametrize(("high", "fraction"), [(1e4, 0.5), (1e4, 0.2), (1e5, 0.7)])
def test_large_labels_do_not_degrade_small_labels(high, fraction):
    is_high = np.arange(len(X)) % 10 < 10 * fraction
    features = np.column_stack([is_high, X])
    y = np.where(is_high, high, 1) * np.exp(0.2 * X[:, 0] + 0.05 * NOISE[:, 0])
    model = fit_objective_model("catboost", bl.MAPE(), features[:3000], y[:3000], 200)
    assert compute_mean_loss(bl.MAPE(), y[3000:], model.predict(features[3000:])) < 0.07


def test_scaled_squared_reaches_labels_above_zeros():
    X, y, group = make_segmented_data([0, 10], 4000)
    loss = bl.ScaledSquared(1)
    predictions = fit_objective_model("catboost", loss, X, y, 60, learning_rate=0.15).predict(X)
    assert predictions[group == 1].mean() == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_label_scale_mismatch_raises(factor):
    with pytest.raises(CatBoostError, match=r"Create a new boostloss\.catboost\.objective"):
        make_objective_model("catboost", LOSS, Y_WIDE, 5).fit(X_WIDE, factor * Y_WIDE)


def test_similar_label_scale_is_accepted():
    model = make_objective_model("catboost", LOSS, Y_WIDE, 60).fit(X_WIDE, 3 * Y_WIDE)
    assert compute_mean_loss(LOSS, 3 * Y_WIDE, model.predict(X_WIDE)) < 0.3
