import numpy as np
import pytest

import boostloss as bl
from boostloss.estimator import multiplier_table
from tests.estimator_helpers import fit_regressor
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_regressor,
    make_zero_inflated_data,
)


def test_small_counts_reach_global_minimum():
    X = np.random.default_rng(0).uniform(size=(14_000, 3))
    y, loss = np.random.default_rng(1).poisson(1 + 0.6 * X[:, 0]), bl.MAAPE(1)
    p = fit_regressor(X[:4000], y[:4000], loss, "lightgbm").predict(X[4000:])
    assert np.array_equal(p, p.round())
    assert compute_mean_loss(loss, y[4000:], p) <= 1.01 * compute_mean_loss(
        loss, y[4000:], np.ones(10_000)
    )


@pytest.mark.parametrize("unit", [1, 6, 1e-3])
def test_counts_are_rounded_to_step(unit):
    X, y = make_zero_inflated_data(1500)
    model = fit_regressor(X[y > 0], unit * y[y > 0])
    p = model.predict(X) / unit
    assert model.gate_ is None
    assert p == pytest.approx(p.round())
    assert len(np.unique(p)) > 5


@pytest.mark.parametrize(
    "loss",
    [
        bl.MAAPE(1),
        bl.MAAPE(1).asymmetric(under=9),
        bl.MAPE(1),
        bl.SMAPE(),
        bl.Pinball(0.9),
        bl.from_function(lambda y, p: 1 - np.exp(-((y - p) ** 2) / 4)),
        0.7 * bl.MAAPE(1) + 0.3 * bl.Squared(scale=2),
    ],
    ids=range(7),
)
def test_group_predictions_minimize_loss(loss):
    rng, group = np.random.default_rng(0), np.arange(6000) % 2
    y = (rng.random(6000) < 0.2 + 0.5 * group) * (1.0 + rng.poisson(2 + 3 * group))
    predictions = fit_regressor(group[:, None], y, loss).predict([[0], [1]])
    for labels, p in zip((y[::2], y[1::2]), predictions, strict=True):
        best = min(
            compute_mean_loss(loss, labels, np.full(3000, c)) for c in np.arange(0, 12, 0.25)
        )
        assert compute_mean_loss(loss, labels, np.full(3000, p)) < 1.015 * best


def test_weights_affect_table():
    X, y = np.arange(1000)[:, None] % 2, np.random.default_rng(0).choice([0.0, 3.0], 1000)
    assert not fit_regressor(X, y, bl.MAAPE(1), weights=np.where(y, 1, 3)).predict(X).any()
    assert (fit_regressor(X, y, bl.MAAPE(1), weights=np.where(y, 3, 1)).predict(X) == 3).all()


@pytest.mark.parametrize("zeros", [0, 30, 200, 400])
def test_continuity_in_zero_count(zeros):
    (X, y), X_test = make_lognormal_data(2000), make_lognormal_data(seed=1)[0]
    order = np.argsort(X[:, 2] + np.random.default_rng(2).logistic(size=2000))
    params = {"rounds": 50, "learning_rate": 0.1, "num_leaves": 7}
    predictions = []
    for count in zeros, zeros + 1:
        y[order[:count]] = 0
        predictions.append(fit_regressor(X, y, bl.MAAPE(1), params=params).predict(X_test))
    before, after = predictions
    assert np.mean((before == 0) != (after == 0)) < 0.04
    assert after.sum() == pytest.approx(before.sum(), rel=0.05)


def test_single_zero_preserves_level():
    X, y = make_lognormal_data(300)
    model = bl.BoostedRegressor(make_regressor("lightgbm", 50), validation_fraction=None)
    before = model.fit(X, y).predict(X)
    y[-1] = 0
    assert np.median(model.fit(X, y).predict(X) / before) == pytest.approx(1, 0.01)


def test_monotone_constraints_hold(framework):
    X, y = make_zero_inflated_data(1500)
    signs = (1, 1, 0, 0) if framework == "xgboost" else [1, 1, 0, 0]
    model = fit_regressor(X, y, bl.MAAPE(1), framework, params={"monotone_constraints": signs})
    for column in 0, 1:
        grid = X[:20].repeat(50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 20)
        steps = np.diff(model.predict(grid).reshape(20, 50))
        assert steps.min() >= 0
        assert steps.max() > 0


def test_no_table_for_smooth_loss_or_large_counts():
    X, y = make_lognormal_data(500)
    for model in (
        fit_regressor(*make_zero_inflated_data(500), bl.Squared()),
        fit_regressor(X, (100 * y).round()),
    ):
        assert (model.decision_, model.gate_) == (None, None)


def test_step_is_greatest_common_divisor():
    X, y = make_zero_inflated_data(800)
    p = fit_regressor(X, 5 * (y + (y > 0))).predict(X)
    assert not (p % 5).any()
    assert len(np.unique(p)) > 3


def test_monotone_factors_increase_with_gate_margin(monkeypatch):
    def tabulate_optima(minimizer, location, probabilities):
        return np.resize([2.0, 1.0, 3.0], probabilities.shape)

    monkeypatch.setattr(multiplier_table, "_tabulate_optima", tabulate_optima)
    params = {"monotone_constraints": [1, 1, 0, 0]}
    (factors,) = fit_regressor(*make_zero_inflated_data(300), bl.MAAPE(1), params=params).decision_[
        "factors"
    ]
    assert factors[:5] / factors[0] == pytest.approx([1, 1, 1.5, 1.5, 1.5])
