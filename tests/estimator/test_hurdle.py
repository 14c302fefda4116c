import numpy as np
import pytest
from scipy.special import expit

import boostloss as bl
from boostloss._backends import create_backend
from boostloss._backends.dataset import Dataset
from boostloss.estimator.hurdle import HurdleStage, fit_hurdle_stage
from tests.estimator_helpers import create_distribution, create_regressor, fit_regressor
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


@pytest.mark.parametrize("validation", ["none", "training", "independent"])
def test_overfitted_classifier_predicts_zero(validation):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 5)), (rng.random(3000) < 0.3) * rng.integers(1, 9, 3000)
    train, other = (X[:1500], y[:1500]), (X[1500:], y[1500:])
    sets = {"none": None, "training": train, "independent": other}
    overfitting_params = {"num_leaves": 200, "min_child_samples": 1, "learning_rate": 0.5}
    model = fit_regressor(*train, bl.MAAPE(1), params=overfitting_params, eval_set=sets[validation])
    assert np.mean(model.predict(rng.normal(size=(2000, 5))) == 0) > 0.99


def test_signed_labels_with_zeros():
    X, y = make_lognormal_data(3000)
    y = np.where(X[:, 2] > 0, 0, y * np.sign(X[:, 3]))
    p = fit_regressor(X, y, bl.MAAPE(1)).predict(X)
    assert np.mean(np.sign(p) == np.sign(y)) > 0.97


def test_binary_labels(framework):
    X, y = make_zero_inflated_data(600)
    model = create_distribution(framework, 25).fit(X, y > 0)
    assert set(model.sample(X, 5, 0).ravel()) == {0, 1}
    assert model.predict(X).mean() == pytest.approx(np.mean(y > 0), abs=0.02)


def test_regressor_predicts_exact_zeros(framework):
    (X, y), (X_test, y_test) = make_zero_inflated_data(), make_zero_inflated_data(seed=1)
    model = create_regressor(framework).fit(X, y)
    p = model.predict(X_test)
    assert model.gate_ is not None
    assert np.mean(p[X_test[:, 0] < -1] == 0) > 0.95
    assert np.mean(p[X_test[:, 0] > 1.5] > 0) > 0.95
    assert bl.metrics.maape(y_test, p) < 0.9 * bl.metrics.maape(y_test, 0 * p)


def test_rare_zeros_are_detected():
    X, y = make_lognormal_data(12_000)
    y[X[:, 0] < -1.5] = 0
    model = create_regressor("lightgbm").fit(X, y)
    assert np.mean((model.predict(X) == 0) == (y == 0)) > 0.99


def test_degenerate_demand(framework):
    promotion = np.arange(400) % 2.0
    model = create_regressor(framework).fit(promotion[:, None], 7 * promotion)
    assert model.predict([[0.0], [1.0]]) == pytest.approx([0, 7], rel=1e-3)
    X, y = make_zero_inflated_data(400)
    assert np.mean(create_regressor(framework).fit(X, np.arange(400) == 5).predict(X) == 0) > 0.99
    model = create_regressor(framework, early_stopping_rounds=3).fit(X, y, eval_set=(X, 0 * y))
    assert model.n_rounds_ == 20


def test_importance_weight_is_fraction_of_variance():
    X = np.random.default_rng(0).choice([0.0, 1.0], (2000, 2))
    train = Dataset(X, X[:, 0])
    backend = create_backend(make_regressor("lightgbm", 20, learning_rate=0.5), None, {})
    backend.prepare_training(train, [])
    stage = fit_hurdle_stage(backend, train, lambda X: (X[:, 1], 1 + 2 * X[:, 1]), X)
    # Var(probability) * E[p^2] = 0.25 * 5, and Var(p) * E[probability^2] = 1 * 0.5.
    assert stage.importance_weight == pytest.approx(1.25 / 1.75, abs=0.02)


def test_probability_includes_location_term():
    stage = HurdleStage(None, np.array([1.0, 2.0, 3.0]))
    assert stage.compute_probability(0.5, np.array([0.0, -1.0])) == pytest.approx(expit([2, -1]))


@pytest.mark.parametrize("learning_rate", [0.1, 0.3])
def test_single_zero_does_not_diverge(framework, learning_rate):
    X, y = make_lognormal_data(2000)
    y[X[:, 2].argmin()] = 0
    trees = make_regressor(framework, 20, learning_rate=learning_rate)
    model = bl.BoostedRegressor(trees, bl.MAAPE(1)).fit(X, y)
    assert np.abs(model.gate_.predict(X)).max() < 50
    assert np.mean(model.predict(X) == 0) < 0.01
