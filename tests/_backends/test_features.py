from datetime import date, timedelta
from decimal import Decimal

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from scipy.sparse import csr_matrix

import boostloss as bl
from tests.estimator_helpers import cycle_frameworks
from tests.frameworks import make_regressor

SHOP_MEANS = {"a": 1, "b": 300, "c": 10, "d": 1000, None: 50}

NOISE = np.exp(0.1 * np.random.default_rng(0).normal(size=500))


def to_pandas(shops):
    return pd.DataFrame({"shop": pd.Categorical(shops, pd.Series(shops).dropna().unique())})


def to_polars(shops):
    return pl.DataFrame({"shop": pl.Series(shops, dtype=pl.Categorical)})


def to_arrow(shops):
    return pa.table(to_pandas(shops))


def fit_cyclic_labels(framework, X, means, **params):
    y = np.resize(means, 500) * NOISE
    if framework == "catboost":
        params["one_hot_max_size"] = 9  # Its target statistics only separate high from low.
    if framework == "lightgbm":
        params["min_data_per_group"] = 20  # The default exceeds a shop's 80 rows.
    trees = make_regressor(framework, 40, learning_rate=0.5, **params)
    model = bl.BoostedRegressor(trees, early_stopping_rounds=5)
    return model.fit(X[:400], y[:400], eval_set=(X[400:], y[400:]))


NULLABLE_PRICES = [1, None, 4, 2] * 125

DECIMALS = [price and Decimal(price) for price in NULLABLE_PRICES]


@pytest.mark.parametrize("frame_class", [to_pandas, to_polars, to_arrow])
def test_categories_are_matched_by_value(framework, frame_class):
    model = fit_cyclic_labels(
        framework, frame_class(list(SHOP_MEANS) * 100), list(SHOP_MEANS.values())
    )
    new_data = ["d", None, "b", "new"]
    for X in to_pandas(new_data), to_polars(new_data), pd.DataFrame({"shop": new_data}):
        before = repr(X)
        assert model.predict(X) == pytest.approx([1000, 50, 300, 50], rel=0.1)
        assert repr(X) == before
    with pytest.raises(ValueError, match=r"'shop'.*same type"):
        model.predict(to_pandas([1, 2]))


def test_saved_model_matches_categories_by_value(framework, tmp_path):
    model = fit_cyclic_labels(framework, to_pandas(list("abcd") * 125), [1, 300, 10, 1000])
    new_data, path = to_pandas(["d", "b"]), str(tmp_path / "model.json")
    getattr(model.estimator_, "booster_", model.estimator_).save_model(path)
    if framework == "lightgbm":
        margin = lightgbm.Booster(model_file=path).predict(new_data)
    else:
        native = xgboost.XGBRegressor() if framework == "xgboost" else catboost.CatBoostRegressor()
        native.load_model(path)
        margin = native.predict(new_data)
    assert np.exp(margin) - model.shift_ == pytest.approx([1000, 300], rel=0.1)


@pytest.mark.parametrize("dtype", [float, "Int64"])
def test_integer_categories_with_missing_values(framework, dtype):
    X = pd.DataFrame({"shop": pd.Series([7, 3, None, 5] * 125, dtype=dtype).astype("category")})
    model = fit_cyclic_labels(framework, X, [1, 300, 10, 1000])
    assert model.predict(pd.DataFrame({"shop": [5, 3]})) == pytest.approx([1000, 300], rel=0.1)
    assert model.predict(X[2:3]) == pytest.approx([10], rel=0.1)


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("values", [["x", None, "y"], [4, None, 9]])
def test_declared_cat_features_with_missing_values(frame_class, values):
    X = frame_class({"shop": (values * 200)[:500]})
    model = fit_cyclic_labels("catboost", X, [1, 300, 10], cat_features=["shop"])
    assert model.predict(X[:3]) == pytest.approx([1, 300, 10], rel=0.1)
    assert model.predict(frame_class({"shop": values[2:]})) == pytest.approx([10], rel=0.1)


def test_booleans_with_missing_values(framework):
    flags, shops = [True, None, False, True] * 125, ["a"] * 500
    for X in (
        pd.DataFrame({"promo": pd.array(flags, dtype="boolean")}),
        pd.DataFrame({"promo": flags}),
        to_polars(shops).with_columns(promo=pl.Series(flags)),
    ):
        model = fit_cyclic_labels(framework, X, [100, 10, 1, 100])
        assert model.predict(X[:3]) == pytest.approx([100, 10, 1], rel=0.1)
        assert model.predict(X[1:2]) == pytest.approx([10], rel=0.1)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"price": pd.Series(NULLABLE_PRICES, dtype=object)}),
        pd.DataFrame({"price": pd.array(NULLABLE_PRICES, "int64[pyarrow]")}),
        pd.DataFrame({"price": DECIMALS}),
        pl.DataFrame({"price": DECIMALS}),
        pl.DataFrame({"price": pl.Series(NULLABLE_PRICES, dtype=pl.Int128)}),
        pl.DataFrame({"price": NULLABLE_PRICES, "unused": [None] * 500}),
    ],
    ids=["objects", "arrow", "decimals", "polars decimals", "128 bits", "only nulls"],
)
def test_numeric_dtypes_are_converted(framework, X):
    before = repr(X), str(X.dtypes)
    model = fit_cyclic_labels(framework, X, [100, 10, 1, 30])
    assert model.predict(X[:4]) == pytest.approx([100, 10, 1, 30], rel=0.1)
    assert (repr(X), str(X.dtypes)) == before


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("value", ["north", date(2024, 1, 1), timedelta(1), [1, 2]], ids=repr)
def test_unsupported_dtype_raises(framework, frame_class, value):
    """In a polars frame, these would abort the process in LightGBM and CatBoost."""
    if framework == "catboost" and frame_class is pd.DataFrame and isinstance(value, timedelta):
        pytest.skip("CatBoost reads it as a number.")
    valid, invalid = (
        frame_class({"price": [1, 2] * 250, "extra": [element] * 500}) for element in (0.5, value)
    )
    error = (ValueError, catboost.CatBoostError)
    with pytest.raises(error, match=r"'extra' of X.*drop the column|feature_idx=1"):
        fit_cyclic_labels(framework, invalid, [1, 10])
    with pytest.raises(error, match=r"'extra' of X.*drop the column|feature_idx=1"):
        fit_cyclic_labels(framework, valid, [1, 10]).predict(invalid)


def test_unsorted_sparse_indices(framework):
    """XGBoost writes out of bounds on such a matrix."""
    dense = np.random.default_rng(0).normal(size=(500, 3))
    unsorted = csr_matrix(dense)[:, [2, 1, 0]]
    indices, y = unsorted.indices.copy(), np.exp(dense[:, 0])
    assert (np.diff(indices[:3]) < 0).all()
    predictions = [
        bl.BoostedRegressor(make_regressor(framework, 10)).fit(X, y).predict(X)
        for X in (unsorted, csr_matrix(dense[:, ::-1]))
    ]
    np.testing.assert_array_equal(*predictions)
    np.testing.assert_array_equal(unsorted.indices, indices)


@cycle_frameworks(estimator_class=[bl.BoostedRegressor, bl.BoostedDistribution])
def test_masked_arrays(framework, estimator_class):
    X = np.ma.masked_equal([[1.0], [-999.0], [3.0], [2.0]] * 125, -999)
    y = np.resize([1, 100, 10, 1], 500) * NOISE
    model = estimator_class(make_regressor(framework, 5))
    with pytest.raises(ValueError, match="masked"):
        model.fit(X, np.ma.masked_greater(y, 50))
    filled = X.filled(np.nan)
    assert np.array_equal(model.fit(X, y).predict(X), model.fit(filled, y).predict(filled))


def test_unicode_categories_with_early_stopping(framework):
    X = to_pandas(["Köln", "東京"] * 250).rename(columns={"shop": "Städte"})
    assert fit_cyclic_labels(framework, X, [1, 300]).predict(X[:2]) == pytest.approx(
        [1, 300], rel=0.1
    )


@pytest.mark.parametrize("categories", [["north", "south", None], [10, 20, None]])
def test_arrow_dictionary_column(framework, categories):
    table = pa.table({"region": pa.array(categories * 60).dictionary_encode()})
    X, y = table.to_pandas(types_mapper=pd.ArrowDtype), np.tile([2.0, 5.0, 9.0], 60)
    model = bl.BoostedRegressor(make_regressor(framework, 30, learning_rate=0.3))
    expected = model.fit(table.to_pandas(), y).predict(table.to_pandas())
    assert np.ptp(expected) > 2
    assert model.fit(X, y).predict(X[::-1]) == pytest.approx(expected[::-1])
