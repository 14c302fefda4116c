"""A loss that reads columns, in the estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import boostloss as bl
from tests.estimator_helpers import (
    COLUMN_FRAMEWORKS,
    COST,
    PRICES,
    assert_coverage_by_price,
    create_base_estimator,
    create_objective_model,
    make_market_data,
)


def test_invalid_column_value_raises():
    X, y = make_market_data(500)
    X.loc[77, "price"] = -2.0
    with pytest.raises(ValueError, match="price"):
        bl.BoostedRegressor(create_base_estimator("lightgbm"), COST).fit(X, y)


def test_distribution_coverage_by_price(framework):
    model = bl.BoostedDistribution(create_base_estimator(framework, 30, learning_rate=0.3)).fit(
        *make_market_data(8000)
    )
    assert_coverage_by_price(lambda X: model.predict(X, loss=COST))


def test_distribution_accepts_non_feature_column():
    X, y = make_market_data()
    model = bl.BoostedDistribution(create_base_estimator("lightgbm", 30, learning_rate=0.3)).fit(
        X[["a", "b"]], y
    )
    X = X.head(300).assign(price=np.geomspace(0.1, 20, 300))
    level = (X["price"] / (X["price"] + 1)).to_numpy()
    quantiles = model.predict_quantiles(X[["a", "b"]], level[:, None])[:, 0]
    errors = np.abs(model.predict(X, loss=COST) / quantiles - 1)
    assert errors.mean() < 0.01
    assert errors.max() < 0.1  # Among the largest labels, neighbors are several percent apart.


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
@pytest.mark.parametrize("zeros", [False, True])
def test_constant_column_matches_constant_loss(framework, zeros):
    X, y = make_market_data(1500)
    X, y = X.assign(price=4.0), np.round(y * (X["b"] > 0).to_numpy()) if zeros else y
    constant_loss = bl.from_function(lambda y, p: np.maximum(4 * (y - p), p - y))
    for build in (
        lambda loss: create_objective_model(framework, loss, y, X, rounds=30),
        lambda loss: bl.BoostedRegressor(create_base_estimator(framework, 30), loss),
    ):
        actual, expected = (build(loss).fit(X, y).predict(X) for loss in (COST, constant_loss))
        assert actual == pytest.approx(expected, rel=1e-5)


def test_catboost_column_loss_raises():
    X, y = make_market_data(300)
    with pytest.raises(ValueError, match="BoostedDistribution"):
        bl.catboost.objective(COST, y)
    with pytest.raises(ValueError, match="BoostedDistribution"):
        bl.BoostedRegressor(create_base_estimator("catboost"), COST).fit(X, y)


def test_array_input_raises():
    X, y = make_market_data(300)
    with pytest.raises(ValueError, match=r"'price'.*frame"):
        bl.BoostedRegressor(create_base_estimator("lightgbm"), COST).fit(X.to_numpy(), y)
    model = bl.BoostedDistribution(create_base_estimator("lightgbm", 5)).fit(X.to_numpy(), y)
    with pytest.raises(ValueError, match=r"'price'.*frame"):
        model.predict(X.to_numpy(), loss=COST)


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
def test_columns_align_with_weights_and_eval_sets(framework):
    (X, y), (X_valid, y_valid) = make_market_data(), make_market_data(1000, seed=2)
    weights = (np.arange(len(y)) % 10 > 0) * 1.0
    model = bl.BoostedRegressor(create_base_estimator(framework), COST, validation_fraction=None)
    model.fit(X, y, weights, eval_set=(X_valid, y_valid), verbose=False)
    expected = COST.value(y_valid, model.predict(X_valid), columns=X_valid).mean()
    assert model.evals_result_[0][-1] == pytest.approx(expected, rel=1e-4)
    assert_coverage_by_price(pickle.loads(pickle.dumps(model)).predict)


def test_eval_set_columns_with_constant_training_column():
    (X, y), (X_valid, y_valid) = make_market_data(500), make_market_data(500, seed=2)
    model = bl.BoostedRegressor(
        create_base_estimator("lightgbm", 5), COST, validation_fraction=None
    )
    model.fit(X.assign(price=2.0), y, eval_set=(X_valid, y_valid))
    expected = COST.value(y_valid, model.predict(X_valid), columns=X_valid).mean()
    assert model.evals_result_[0][-1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("interface", ["objective", "regressor"])
def test_capacity_normalized_loss(framework, power, interface):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": rng.normal(size=3000), "capacity": rng.choice([1, 30, 1e3], 3000)})
    y = X["capacity"] * np.clip(0.4 + 0.25 * X["wind"] + 0.08 * rng.normal(size=3000), 0, 1)
    loss = bl.from_function(lambda y, p, capacity: abs((p - y) / capacity) ** power)
    model = bl.BoostedRegressor(create_base_estimator(framework), loss)
    model = create_objective_model(framework, loss, y, X) if interface == "objective" else model
    errors = abs(model.fit(X, y).predict(X) - y) / X["capacity"]
    assert errors.groupby(X["capacity"]).mean().max() < 0.08


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
@pytest.mark.parametrize("by_side", [False, True])
def test_bounded_column_loss_beats_zero(framework, by_side):
    def compute_weighted_loss(y, p, price):
        factor = np.where(p < y, price, 1) if by_side else price
        return factor * np.arctan(abs(p - y) / np.maximum(abs(y), 1))

    X, y = make_market_data(6000)
    X = X.assign(price=X["price"].clip(1, 2))
    y = y * (X["b"] + np.random.default_rng(1).logistic(size=6000) > 0).to_numpy()
    loss = bl.from_function(compute_weighted_loss)
    model = bl.BoostedRegressor(create_base_estimator(framework), loss).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.02  # The best constant, 0, scores 0.


def test_grid_search_and_scorer():
    X, y = make_market_data(1500)
    model = bl.BoostedRegressor(create_base_estimator("lightgbm", 30), COST)
    train, test = next(KFold(2).split(X))
    p = model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
    scores = cross_val_score(model, X, y, cv=2, scoring=bl.metrics.scorer(COST))
    assert scores[0] == pytest.approx(-COST.value(y[test], p, columns=X.iloc[test]).mean())
    search = GridSearchCV(model, {"estimator__n_estimators": [1, 30]}, cv=2).fit(X, y)
    assert search.best_params_ == {"estimator__n_estimators": 30}
    assert 0.3 < search.best_score_ < 1


def test_mlforecast_static_feature_column():
    mlforecast = pytest.importorskip("mlforecast")
    rng = np.random.default_rng(0)
    sales = pd.DataFrame({"unique_id": np.arange(30).repeat(100), "ds": np.tile(range(100), 30)})
    sales = sales.assign(y=rng.normal(50, 10, 3000), price=np.tile(PRICES, 10).repeat(100))
    model = bl.BoostedRegressor(create_base_estimator("lightgbm"), COST)
    forecaster = mlforecast.MLForecast({"order": model}, freq=1, lags=[1])
    orders = forecaster.fit(sales, static_features=["price"]).predict(1)["order"].to_numpy()
    assert orders.reshape(10, 3).mean(axis=0) == pytest.approx([41.6, 50, 62.8], abs=2)
