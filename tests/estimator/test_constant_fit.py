import numpy as np
import pytest
from sklearn.metrics import d2_tweedie_score, r2_score

import boostloss as bl
from boostloss.estimator.constant_fit import compute_d2_score
from tests.estimator_helpers import (
    VALID,
    create_regressor,
    cycle_frameworks,
    fit_with_eval_set,
    make_low_dispersion_data,
    y,
)
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_regressor,
    make_zero_inflated_data,
)


@cycle_frameworks(
    loss=[
        bl.Pinball(0.02),
        bl.Pinball(0.99),
        bl.from_function(lambda y, p: abs(p - y) + 20 * (p < y)),
    ]
)
def test_asymmetric_loss_is_near_optimal(framework, loss):
    (X, y), (X_new, y_new) = (
        make_low_dispersion_data(3000),
        make_low_dispersion_data(10_000, seed=1),
    )
    model = bl.BoostedRegressor(make_regressor(framework, 60, learning_rate=0.2), loss).fit(X, y)
    mean = 100 + 10 * X_new[:, 0]
    min_loss = min(compute_mean_loss(model.loss_, y_new, mean + c) for c in np.arange(-15, 15, 0.5))
    assert compute_mean_loss(model.loss_, y_new, model.predict(X_new)) < 1.35 * min_loss


@cycle_frameworks(stopping_rounds=[None, 10])
def test_tweedie_preserves_total(framework, stopping_rounds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, 4))
    mean = np.exp(-2 + 0.8 * X[:, 0])
    y = rng.poisson(mean)
    model = bl.BoostedRegressor(
        make_regressor(framework, 60), bl.Tweedie(), early_stopping_rounds=stopping_rounds
    )
    validation = (X[3000:4000], y[3000:4000]) if stopping_rounds else None
    model.fit(X[:3000], y[:3000], eval_set=validation, verbose=False)
    assert model.predict(X[4000:]).sum() == pytest.approx(mean[4000:].sum(), rel=0.15)


@cycle_frameworks(zeros=[False, True], validation=[False, True])
def test_bias_correction_of_scaled_squared(framework, zeros, validation):
    (X, y), valid, (X_test, y_test) = (
        make_lognormal_data(n, n, noise=0.8) for n in (600, 601, 5000)
    )
    y, y_valid, y_test = (np.floor(v / 8) if zeros else v for v in (y, valid[1], y_test))
    model = create_regressor(framework, 40, bl.ScaledSquared(), {"learning_rate": 0.3})
    p = model.fit(X, y, eval_set=(valid[0], y_valid) if validation else None).predict(X_test)
    best = min(
        compute_mean_loss(model.loss_, y_test, factor * p) for factor in np.linspace(0.2, 2, 37)
    )
    assert compute_mean_loss(model.loss_, y_test, p) < 1.04 * best
    served = np.maximum(np.exp(model.estimator_.predict(X_test)) - model.shift_, 0)
    assert served == pytest.approx(p, rel=1e-4, abs=1e-5)


def test_score_is_d2():
    weights = np.random.default_rng(0).uniform(size=300)
    model = fit_with_eval_set("lightgbm", {"rounds": 20}, loss=bl.Squared())
    expected = r2_score(VALID[1], model.predict(VALID[0]), sample_weight=weights)
    assert model.score(*VALID, weights) == pytest.approx(expected)
    model = bl.BoostedRegressor(make_regressor("lightgbm", 20)).fit(*make_zero_inflated_data(400))
    for features, labels in make_zero_inflated_data(300, seed=1), VALID:
        constant = min(bl.metrics.maape(labels, np.full(300, c)) for c in labels)
        expected = 1 - bl.metrics.maape(labels, model.predict(features)) / constant
        assert model.score(features, labels) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("power", [1, 1.5])
@pytest.mark.parametrize("nonzero_fraction", [0.5, 0.01])
def test_d2_matches_sklearn_for_tweedie(power, nonzero_fraction):
    labels = y * (np.arange(400) < 400 * nonzero_fraction)
    expected = d2_tweedie_score(labels, y / 2, power=power)
    assert compute_d2_score(bl.Tweedie(power), labels, y / 2) == pytest.approx(expected)
