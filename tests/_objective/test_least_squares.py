import pickle

import numpy as np
import pytest

import boostloss as bl
from boostloss._objective import least_squares
from tests.estimator_helpers import NO_FOLDS, X, y
from tests.frameworks import make_regressor


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_least_squares_matches_weighted_built_in(framework, unit):
    loss, sample_weight = bl.ScaledSquared(10 * unit), np.random.default_rng(0).uniform(1, 2, 400)
    weights = sample_weight / np.maximum(np.abs(y - 20), 10) ** 2
    expected = make_regressor(framework, 20).fit(X, y - 20, sample_weight=weights / weights.mean())
    model = bl.BoostedRegressor(make_regressor(framework, 20), loss, **NO_FOLDS)
    labels = unit * (y - 20)
    p = model.fit(
        X, labels, sample_weight, eval_set=(X, labels), eval_sample_weight=sample_weight[::-1]
    ).predict(X)
    assert p / unit == pytest.approx(expected.predict(X), abs=1e-3)
    logged = np.average(loss.value(labels, p), weights=sample_weight[::-1])
    assert [log[-1] for log in model.evals_result_] == pytest.approx([logged], rel=1e-4)
    assert b"boostloss" not in pickle.dumps(model.estimator_)


def test_recover_sample_weight_inverts_compute_weights():
    labels, sample_weight = np.array([0.5, 2.0, 8.0]), np.array([0.5, 1.0, 1.5])
    loss = bl.ScaledSquared(1).resolve(labels)
    weights = least_squares.compute_weights(loss, labels, sample_weight)
    expected = sample_weight / [1, 4, 64]
    assert weights == pytest.approx(expected / expected.mean())
    assert least_squares.recover_sample_weight(loss, labels, weights) == pytest.approx(
        sample_weight
    )


def test_is_least_squares():
    labels = np.arange(1.0, 101)
    assert least_squares.is_least_squares(bl.Squared(1), labels)
    assert not least_squares.is_least_squares(bl.Squared(1).asymmetric(under=2), labels)
    assert not least_squares.is_least_squares(bl.Absolute(1), labels)
    assert not least_squares.is_least_squares(bl.Squared(1), np.ones(100))
    assert not least_squares.is_least_squares(bl.ScaledSquared(1), labels**3)
