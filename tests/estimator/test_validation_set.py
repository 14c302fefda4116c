import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_matrix

import boostloss as bl
from tests.estimator_helpers import (
    ESTIMATOR_CLASSES,
    VALID,
    X,
    compute_interval_width,
    cycle_frameworks,
    fit_with_eval_set,
    make_low_dispersion_data,
    y,
)
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data

both_estimators = pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)


def make_signed_data(rows=1500, seed=0):
    X, y = make_low_dispersion_data(rows, seed)
    return X, y - 95


def test_training_subset_preserves_upper_quantile():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 3)), rng.lognormal(size=2000)
    model = bl.BoostedDistribution(make_regressor("lightgbm", 60, min_child_samples=2))
    model.fit(X[:600], y[:600], eval_set=(X[400:600], y[400:600]))
    assert np.mean(y[600:] <= model.predict_quantiles(X[600:], 0.9)[:, 0]) > 0.86


@cycle_frameworks(
    estimator_class=ESTIMATOR_CLASSES,
    data=[make_lognormal_data, make_zero_inflated_data, make_low_dispersion_data],
)
def test_multiplicative_shift_is_removed(framework, estimator_class, data):
    (X, y), (X_valid, y_valid) = data(1500), data(1000, seed=1)
    model = estimator_class(
        make_regressor(framework, 40, learning_rate=0.3), early_stopping_rounds=5
    )
    expected, *predictions = (
        model.fit(X, y, eval_set=(X_valid, factor * y_valid), verbose=False).predict(X)
        for factor in (1, 0.5, 2)
    )
    for p in predictions:
        assert p.sum() == pytest.approx(expected.sum(), rel=0.03)
        assert p.std() == pytest.approx(expected.std(), rel=0.1)


@both_estimators
def test_additive_shift_is_removed(estimator_class):
    (X, y), (X_valid, y_valid) = make_signed_data(), make_signed_data(seed=1)
    model = estimator_class(make_regressor("lightgbm"), early_stopping_rounds=5)
    expected, p = (model.fit(X, y, eval_set=(X_valid, y_valid + c)).predict(X) for c in (0, -12))
    assert np.abs(p - expected).mean() < 0.5


def test_distribution_stops_on_eval_set(framework):
    model = bl.BoostedDistribution(make_regressor(framework, 500), early_stopping_rounds=5)
    model.fit(*make_lognormal_data(600), eval_set=make_lognormal_data(600, seed=1), verbose=False)
    assert model.n_rounds_ == np.argmin(model.evals_result_[-1]) + 1 < 500
    assert model.n_calibration_rows_ == 600


@pytest.mark.parametrize(("noise", "level"), [(2.5, 1), (10, 1), (10, 2)])
def test_eval_set_calibrates_interval_width(noise, level):
    (X, y), (X_valid, y_valid) = (
        make_low_dispersion_data(3000),
        make_low_dispersion_data(2000, 1, noise),
    )
    model = bl.BoostedDistribution(make_regressor("lightgbm", 60, num_leaves=7))
    model.fit(X, y, eval_set=(X_valid, level * y_valid))
    X_new, y_new = make_low_dispersion_data(4000, 2, noise)
    low, high = model.predict_quantiles(X_new, [0.05, 0.95]).T
    assert bl.metrics.coverage(y_new, low, high) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("frame", [np.asarray, csr_matrix, pd.DataFrame, pl.DataFrame])
def test_training_rows_are_excluded_from_calibration(frame):
    X, y = make_lognormal_data(1000)
    model = bl.BoostedDistribution(make_regressor("lightgbm", 30, min_child_samples=2))
    expected = compute_interval_width(model.fit(frame(X[:600]), y[:600]), frame(X))
    for rows in np.s_[599::-3], np.s_[:]:
        model.fit(frame(X[:600]), y[:600], eval_set=(frame(X[rows]), y[rows]))
        assert compute_interval_width(model, frame(X)) == pytest.approx(expected, rel=0.08)


def test_small_or_all_zero_eval_set_preserves_width():
    (X, y), (X_valid, y_valid) = make_zero_inflated_data(600), make_zero_inflated_data(8, seed=1)
    model = bl.BoostedDistribution(make_regressor("lightgbm", 10, learning_rate=0.3))
    expected = compute_interval_width(model.fit(X, y), X)
    for labels in y_valid, 0 * y_valid:
        model.fit(X, y, eval_set=(X_valid, labels), verbose=False)
        assert compute_interval_width(model, X) == pytest.approx(expected, rel=0.2)


def test_eval_x_and_eval_y():
    arguments = {"eval_set": None, "eval_X": (X, VALID[0]), "eval_y": (y, VALID[1])}
    assert len(fit_with_eval_set("lightgbm", {"rounds": 2}, arguments).evals_result_) == 2
    for invalid in {"eval_set": VALID}, {"eval_y": None}, {"eval_y": y}:
        with pytest.raises(ValueError, match="eval_X and eval_y"):
            fit_with_eval_set("lightgbm", {}, arguments | invalid)
