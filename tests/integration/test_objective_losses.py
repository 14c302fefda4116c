"""Any loss trains, however it is written."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import boostloss as bl
from tests.frameworks import (
    L1_OBJECTIVES,
    compute_mean_loss,
    fit_objective_model,
    make_built_in_model,
    make_lognormal_data,
    make_objective_model,
    make_regressor,
)
from tests.objective_helpers import parametrize_pairwise
from tests.sample_losses import AUTODIFF_LOSSES, FUNCTIONS, NAMED

# Labels of about 2 suit the functions that have a fixed unit.
(X, Y), (X_TEST, Y_TEST) = (
    (X, y / 10) for X, y in (make_lognormal_data(600, seed, 0.15) for seed in (0, 1))
)


def create_model(interface, framework, loss):
    params = {"learning_rate": 0.2, "max_depth": 3}
    if interface == "objective":
        return make_objective_model(framework, loss, Y, 40, **params)
    return bl.BoostedRegressor(make_regressor(framework, 40, **params), loss)


def fit_and_predict(interface, framework, loss):
    return create_model(interface, framework, loss).fit(X, Y).predict(X_TEST)


@parametrize_pairwise("loss", [*NAMED, *FUNCTIONS, *AUTODIFF_LOSSES], ids=repr, by_interface=True)
def test_loss_is_half_of_best_constant(interface, framework, loss):
    loss, candidates = loss.resolve(Y), np.quantile(Y, np.linspace(0.05, 0.95, 19))
    constant = min(compute_mean_loss(loss, Y_TEST, np.full_like(Y_TEST, p)) for p in candidates)
    p = fit_and_predict(interface, framework, loss)
    if (
        interface == "objective"
    ):  # A sum of trees can leave the domain on a new row, as the docs warn.
        p = np.where(p > loss.domain.min_prediction, p, Y.min())
    assert compute_mean_loss(loss, Y_TEST, p) < 0.5 * constant


@parametrize_pairwise(
    ("named", "formula"),
    [
        (bl.Absolute(), lambda y, p: np.abs(y - p)),
        (bl.Pinball(0.8), lambda y, p: np.maximum(0.8 * (y - p), 0.2 * (p - y))),
        (bl.LogCosh(scale=1), lambda y, p: np.logaddexp(p - y, y - p) - np.log(2)),
        (bl.SMAPE(), lambda y, p: 2 * np.abs(y - p) / (np.abs(y) + np.abs(p))),
        (bl.SquaredLog(), lambda y, p: (np.log1p(p) - np.log1p(y)) ** 2),
        (bl.Tweedie(2), lambda y, p: np.log(p / y) + y / p - 1),
    ],
    by_interface=True,
)
def test_function_matches_named_loss(interface, framework, named, formula):
    actual, expected = (
        compute_mean_loss(named.resolve(Y), Y_TEST, fit_and_predict(interface, framework, loss))
        for loss in (bl.from_function(formula), named)
    )
    assert actual == pytest.approx(expected, rel=0.01)


@parametrize_pairwise(
    ("loss", "scaled_loss"),
    [
        (bl.MAAPE(), 1e6 * bl.MAAPE()),
        (bl.Tweedie(), 1e-6 * bl.Tweedie()),
        (FUNCTIONS[0], 1000 * FUNCTIONS[0]),
        (bl.Absolute(scale=1), bl.Absolute(scale=1e4)),
        (bl.Pinball(0.9, scale=1), bl.Pinball(0.9, scale=1e-3)),
        (bl.Squared(scale=1), bl.Squared(scale=300)),
    ],
    ids=repr,
    by_interface=True,
)
def test_loss_scale_invariance(interface, framework, loss, scaled_loss):
    expected = fit_and_predict(interface, framework, loss)
    np.testing.assert_allclose(
        fit_and_predict(interface, framework, scaled_loss), expected, rtol=1e-4
    )


REDESCENDING_SHAPES = {
    "cap_1_percent": lambda r: np.minimum(np.abs(r), 0.01),
    "cap_10_percent": lambda r: np.minimum(np.abs(r), 0.1),
    "capped_square": lambda r: np.minimum(r**2, 0.05**2),
    "tukey": lambda r: 1 - np.maximum(1 - (r / 0.2) ** 2, 0) ** 3,
    "welsch": lambda r: 1 - np.exp(-((r / 0.05) ** 2)),
    "dead_zone": lambda r: np.clip(np.abs(r), 0.05, 0.1) - 0.05,
}


@parametrize_pairwise(
    ("shape", "is_relative", "label_scale"),
    [(shape, *case) for shape in REDESCENDING_SHAPES for case in [(True, 1e5), (False, 1e-2)]],
)
def test_redescending_loss_matches_l1(framework, shape, is_relative, label_scale):
    (X, y), (X_test, y_test) = (
        make_lognormal_data(1500, 0, 0.05),
        make_lognormal_data(3000, 1, 0.05),
    )
    l1_prediction = label_scale * make_built_in_model(framework, L1_OBJECTIVES[framework]).fit(
        X, y
    ).predict(X_test)
    y, y_test, compute_loss = label_scale * y, label_scale * y_test, REDESCENDING_SHAPES[shape]
    median = np.median(y)
    loss = bl.from_function(lambda y, p: compute_loss((p - y) / (y if is_relative else median)))
    regressor = bl.BoostedRegressor(make_regressor(framework), loss, validation_fraction=None)
    for model in fit_objective_model(framework, loss, X, y), regressor.fit(X, y):
        actual = compute_mean_loss(loss, y_test, model.predict(X_test))
        assert actual < 1.08 * compute_mean_loss(loss, y_test, l1_prediction)


def test_lambda_supports_parallel_search():
    under = 3
    loss = bl.from_function(lambda y, p: np.where(p < y, under * (y - p), p - y))
    for interface, parameter in (
        ("objective", "n_estimators"),
        ("estimator", "estimator__n_estimators"),
    ):
        model = create_model(interface, "lightgbm", loss)
        serial, parallel = (
            GridSearchCV(model, {parameter: [2, 20]}, cv=2, n_jobs=jobs, error_score="raise").fit(
                X, Y
            )
            for jobs in (1, 2)
        )
        assert parallel.best_params_ == {parameter: 20}
        assert parallel.best_score_ == serial.best_score_
