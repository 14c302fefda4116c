"""A loss that reads columns, as a function, an objective and a metric."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb

import boostloss as bl
from tests.estimator_helpers import (
    COLUMN_FRAMEWORKS,
    COST,
    assert_coverage_by_price,
    create_base_estimator,
    create_objective_model,
    make_market_data,
)

Y, P, COLUMNS = [10, 10, 10], [8, 8, 13], {"price": [1, 5, 5]}


@pytest.mark.parametrize("frame_class", [dict, pd.DataFrame, pl.DataFrame])
def test_values_and_derivatives(frame_class):
    columns = frame_class(COLUMNS)
    assert COST.value(Y, P, columns=columns).tolist() == [2, 10, 3]
    assert COST.gradient(Y, P, columns=columns).tolist() == [-1, -5, 1]
    assert COST.hessian(Y, P, columns=columns).tolist() == [0, 0, 0]


def test_columns_ignore_index_labels():
    frame = pd.DataFrame(COLUMNS, index=[2, 1, 0])
    assert COST.value(pd.Series(Y), P, columns=frame).tolist() == [2, 10, 3]


def test_default_parameter_is_not_column():
    loss = bl.from_function(lambda y, p, capacity, power=2: (abs(p - y) / capacity) ** power)
    assert loss.columns == ("capacity",)
    assert loss.value([4], [1], columns={"capacity": [6]}) == pytest.approx([0.25])


def test_boolean_column():
    censored = bl.from_function(lambda y, p, sold_out: np.where(sold_out & (p > y), 0, abs(p - y)))
    values = censored.value([5, 5, 5], [7, 7, 2], columns={"sold_out": [True, False, True]})
    assert values.tolist() == [0, 2, 3]


def test_pickled_sum_passes_gradient_check():
    relative = bl.from_function(lambda y, p, capacity: ((p - y) / capacity) ** 2)
    total = pickle.loads(pickle.dumps(2 * COST + relative + bl.Absolute(scale=1)))
    columns = COLUMNS | {"capacity": [2, 1, 3]}
    assert total.value(Y, P, columns=columns).tolist() == [7, 26, 10]
    assert total.gradient(Y, P, columns=columns) == pytest.approx([-4, -15, 3 + 2 / 3])
    bl.check_gradients(total, columns=columns)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (None, "'price'.*columns="),
        ({"prize": [1, 2, 3]}, "'price'.*Is it 'prize'"),
        ({"price": [1, 2]}, "'price'.*length"),
        ({"price": ["1", "2", "3"]}, "'price' holds text"),
        ({"price": [1, None, 3]}, "'price'"),
        (pd.DataFrame({"price": pd.array([True, None, False])}), "'price'"),
        (pl.DataFrame({"price": [1, None, 3]}), "'price'"),
        (np.ones((3, 1)), "'price'.*frame"),
    ],
)
def test_invalid_column_raises(columns, message):
    with pytest.raises(ValueError, match=message):
        COST.value(Y, P, columns=columns)
    with pytest.raises(ValueError, match=message):
        bl.lightgbm.objective(COST, Y, columns=columns)
    with pytest.raises(ValueError, match=message):
        bl.xgboost.metric(COST, Y, columns=columns)


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
def test_objective_coverage_by_price(framework):
    X, y = make_market_data()
    assert_coverage_by_price(create_objective_model(framework, COST, y, X).fit(X, y).predict)


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
def test_non_feature_column_corrects_censoring(framework):
    X, true_demand = make_market_data()
    stock = np.random.default_rng(2).uniform(10, 60, len(true_demand))
    sales, flags = np.minimum(true_demand, stock), {"sold_out": true_demand >= stock}
    censored = bl.from_function(
        lambda y, p, sold_out: np.where(sold_out & (p > y), 0, (p - y) ** 2)
    )
    actual = create_objective_model(framework, censored, sales, flags).fit(X, sales).predict(X)
    naive = create_base_estimator(framework).fit(X, sales).predict(X)
    assert np.abs(actual - true_demand).mean() < 0.95 * np.abs(naive - true_demand).mean()


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
def test_pickled_metric_uses_bound_columns(framework):
    (X, y), (X_valid, y_valid) = make_market_data(800), make_market_data(300, seed=1)
    metric = getattr(bl, framework).metric(COST, y_valid, columns=X_valid)
    model = create_objective_model(framework, COST, y, X, rounds=5)
    if framework == "xgboost":
        model = pickle.loads(pickle.dumps(model.set_params(eval_metric=metric)))
        model.fit(X, y, eval_set=[(X_valid, y_valid)], verbose=False)
    else:
        model, metric = pickle.loads(pickle.dumps((model, metric)))
        model.fit(X, y, eval_set=[(X_valid, y_valid)], eval_metric=metric)
    (log,) = model.evals_result_.values()
    expected = COST.value(y_valid, model.predict(X_valid), columns=X_valid).mean()
    assert log["cost"][-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
def test_mismatched_rows_raise(framework):
    X, y = make_market_data(600)
    model = create_objective_model(framework, COST, y, X, rounds=3)
    for rows in slice(400), slice(None, None, -1):
        with pytest.raises(ValueError, match=r"'price'.*BoostedRegressor"):
            model.fit(X[rows], y[rows])


def test_native_cross_validation_raises():
    X, y = make_market_data(600)
    with pytest.raises(ValueError, match="BoostedRegressor"):
        xgb.cv({}, xgb.DMatrix(X, y), 2, obj=bl.xgboost.objective(COST, y, columns=X))
    params = {"objective": bl.lightgbm.objective(COST, y, columns=X), "verbose": -1}
    with pytest.raises(ValueError, match="BoostedRegressor"):
        lgb.cv(params, lgb.Dataset(X, y), 2, stratified=False)


def test_objective_copies_columns():
    X, y = make_market_data(600)
    columns = {"price": X["price"].to_numpy().copy()}
    first, second = (
        create_objective_model("lightgbm", COST, y, values, rounds=5) for values in (X, columns)
    )
    columns["price"][:] = 1
    assert (first.fit(X, y).predict(X) == second.fit(X, y).predict(X)).all()


def test_shuffled_index_raises():
    X, y = make_market_data(100)
    with pytest.raises(ValueError, match=r"'price'.*another order"):
        bl.lightgbm.objective(COST, pd.Series(y), columns=X.sample(frac=1, random_state=0))


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
def test_evaluate_excludes_loss_column_from_models(frame_class):
    rows = {"unique_id": [1, 1, 2, 2], "ds": [2, 1, 1, 2], "y": [10] * 4, "price": [1, 5, 2, 2]}
    frame = frame_class(rows | {"low": [8, 9, 8, 8], "high": [11] * 4})
    scores = bl.evaluate(frame, COST)
    assert list(scores.columns) == ["unique_id", "metric", "low", "high"]
    assert list(scores["low"]) == [3.5, 4]
    assert "price" not in str(bl.compare(frame, [COST, "mae"]))


@pytest.mark.parametrize("price", [[1, None], ["low", "high"], ["1", "2"]])
def test_evaluate_invalid_column_raises(price):
    frame = pd.DataFrame({"unique_id": 1, "ds": [1, 2], "y": 3, "model": 2, "price": price})
    for invalid in frame, frame.drop(columns="price"):
        with pytest.raises(ValueError, match="'price'"):
            bl.evaluate(invalid, COST)
