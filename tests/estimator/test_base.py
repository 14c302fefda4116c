import doctest
import pickle

import numpy as np
import pytest

import boostloss as bl
from tests.estimator_helpers import (
    ESTIMATOR_CLASSES,
    create_regressor,
    cycle_frameworks,
    fit_regressor,
)
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


def test_weight_scale_invariance():
    X, y = make_zero_inflated_data(800)
    weights = np.random.default_rng(0).uniform(0.5, 2, 800)
    small, large = (fit_regressor(X, y, weights=k * weights).predict(X) for k in (2**-12, 2**12))
    assert np.array_equal(small, large)


@cycle_frameworks(estimator_class=[bl.BoostedRegressor, bl.BoostedDistribution])
def test_importances_include_zero_classifier(framework, estimator_class):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = (X[:, 0] > 0) * np.exp(0.7 * X[:, 1] + 0.1 * rng.normal(size=1500))
    params = {"importance_type": "gain"} if framework == "lightgbm" else {}
    *useful, noise = (
        estimator_class(make_regressor(framework, 20, **params)).fit(X, y).feature_importances_
    )
    assert min(useful) > 5 * noise


@cycle_frameworks(estimator_class=ESTIMATOR_CLASSES)
def test_fit_is_deterministic(framework, estimator_class):
    X, y = make_zero_inflated_data(400)
    first, second = (
        estimator_class(make_regressor(framework, 5)).fit(X, y).predict(X) for _ in range(2)
    )
    assert np.array_equal(first, second)


def test_zero_weight_rows_are_ignored():
    X, y = make_lognormal_data(3000)
    weights = np.tile([1, 0], 1500)
    model = create_regressor("lightgbm").fit(X, np.where(weights, y, 0), weights)
    assert model.gate_ is None
    assert bl.metrics.maape(y, model.predict(X)) < 0.26


def test_fit_does_not_modify_inputs(framework):
    X, y = make_zero_inflated_data(500)
    X = np.asfortranarray(X, np.float32)
    trees, weights = make_regressor(framework, 10), np.ones(500)
    before = pickle.dumps((trees, X, y, weights))
    bl.BoostedRegressor(trees, early_stopping_rounds=3).fit(X, y, weights, eval_set=(X, y)).predict(
        X
    )
    assert X.flags.writeable
    assert pickle.dumps((trees, X, y, weights)) == before


def test_set_params_replaces_loss():
    assert create_regressor("lightgbm").set_params(loss__threshold=2).loss == bl.MAAPE(2)


@cycle_frameworks(scale=[2.0**-140, 2.0**140])
def test_extreme_weight_scale_invariance(framework, scale):
    (X, y), weights = make_zero_inflated_data(400), np.random.default_rng(0).uniform(size=400)
    model = bl.BoostedRegressor(make_regressor(framework, 10))
    expected = model.fit(X, y, weights).predict(X)
    assert np.array_equal(model.fit(X, y, scale * weights).predict(X), expected)


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_docstring_example(estimator_class):
    """pytest does not collect these examples, since the classes' ``__module__`` is the package."""
    name = estimator_class.__name__
    parser = doctest.DocTestParser()
    example = parser.get_doctest(estimator_class.__doc__, {name: estimator_class}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
