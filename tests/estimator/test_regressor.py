import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import boostloss as bl
from tests.estimator_helpers import create_regressor
from tests.frameworks import (
    L1_OBJECTIVES,
    make_built_in_model,
    make_lognormal_data,
    make_regressor,
    make_zero_inflated_data,
)


@pytest.mark.parametrize("fraction", [0, 1, -0.1, 20, "auto"])
def test_invalid_validation_fraction_raises(fraction):
    with pytest.raises((TypeError, ValueError), match="validation_fraction"):
        bl.BoostedRegressor(make_regressor("lightgbm"), validation_fraction=fraction).fit(
            *make_lognormal_data(50)
        )


@pytest.mark.parametrize("value", [0.0, 7.0, -7.0])
def test_constant_labels(framework, value):
    X, _ = make_lognormal_data(100)
    model = create_regressor(framework, loss=bl.MAAPE(1)).fit(X, np.full(100, value))
    assert model.predict(X) == pytest.approx(np.full(100, value), abs=1e-3)


def test_frame_with_categories_and_nan(framework):
    X, y = make_zero_inflated_data()
    category = pd.Categorical(np.where(X[:, 2] > 0, "large", "small"))
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "category": category, "missing": X[:, 3]})
    frame.loc[::7, "missing"] = np.nan
    frame.index = frame.index[::-1]
    y = pd.Series(y * np.where(X[:, 2] > 0, 20, 1), frame.index).astype(int)
    model = create_regressor(framework).fit(frame, y, eval_set=[(frame[:100], y[:100])])
    assert list(model.feature_names_in_) == list(frame)
    assert model.feature_importances_.shape == (4,)
    assert bl.metrics.maape(y, model.predict(frame)) < 0.5
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a", "category", "missing"]])


@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.coo_matrix, np.ndarray.tolist, pl.DataFrame]
)
def test_input_types_match_array(framework, convert):
    X, y = make_zero_inflated_data(600)
    X = np.abs(X) + 1
    expected = create_regressor(framework, 10).fit(X, y).predict(X)
    actual = create_regressor(framework, 10).fit(convert(X), y.tolist()).predict(convert(X))
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_polars_categories():
    X, y = make_lognormal_data(600)
    frame = pl.DataFrame(
        {"x": X[:, 0], "category": pl.Series(np.where(X[:, 2] > 0, "a", "b")).cast(pl.Categorical)}
    )
    y = y * np.where(X[:, 2] > 0, 5, 1)
    assert bl.metrics.maape(y, create_regressor("lightgbm").fit(frame, y).predict(frame)) < 0.35


def test_verbose_is_forwarded(capfd):
    X, y = make_lognormal_data(200)
    create_regressor("xgboost", 2).fit(X, y, eval_set=(X, y), verbose=True)
    assert "validation_0-maape:" in capfd.readouterr().out
    create_regressor("lightgbm", 2).fit(
        *make_zero_inflated_data(200), eval_set=make_zero_inflated_data(200), verbose=1
    )
    assert "valid_0's maape_non_zero:" in capfd.readouterr().out
    create_regressor("catboost", 2, params={"verbose": 1}).fit(
        *make_zero_inflated_data(200), log_cout=sys.stdout
    )
    assert capfd.readouterr().out.count("learn:") == 2


def test_invalid_input_raises(framework):
    X, y = make_lognormal_data(100)
    for model, labels, message in [
        (bl.BoostedRegressor(Ridge()), y, "does not support Ridge"),
        (bl.BoostedRegressor(type(make_regressor(framework))), y, "got the class"),
        (
            bl.BoostedRegressor(make_built_in_model(framework, L1_OBJECTIVES[framework])),
            y,
            "conflicts",
        ),
        (create_regressor(framework, link="log"), y - 20, "link='log'.*has negative"),
        (create_regressor(framework, link="logit"), y, "link must be"),
        (create_regressor(framework, loss=bl.MAAPE), y, r"Pass MAAPE\(\)"),
        (create_regressor(framework, early_stopping_rounds=3), y, "eval_set"),
        (create_regressor(framework), 0 * y, "all zero"),
        (create_regressor(framework), y * np.nan, "NaN"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.fit(X, labels)
        with pytest.raises(NotFittedError):
            model.predict(X)


def test_eval_labels_outside_domain_raise(framework):
    X, y = make_lognormal_data(100)
    with pytest.raises(ValueError, match="label of zero"):
        create_regressor(framework, 2, bl.ScaledSquared(0), link="identity").fit(
            X, y, eval_set=(X, y // 9)
        )
