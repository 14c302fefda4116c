"""The estimators' accuracy across losses and label scales."""

import numpy as np
import pytest

import boostloss as bl
from tests.estimator_helpers import MAGNITUDES, create_regressor, cycle_frameworks
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_regressor,
    make_segmented_data,
    make_zero_inflated_data,
)
from tests.sample_losses import LOSSES


@cycle_frameworks(loss=LOSSES)
def test_each_loss_beats_constant(framework, loss):
    (X, y), (X_test, y_test) = make_lognormal_data(), make_lognormal_data(seed=1)
    model = create_regressor(framework, loss=loss).fit(X, y)
    assert model.loss_ == loss.resolve(y)
    constant = compute_mean_loss(model.loss_, y_test, np.full(len(y_test), np.median(y)))
    assert compute_mean_loss(model.loss_, y_test, model.predict(X_test)) < 0.6 * constant


@cycle_frameworks(link=["log", "identity"], data=[make_lognormal_data, make_zero_inflated_data])
def test_label_scale_equivariance(framework, link, data):
    (X, y), (X_test, y_test) = data(), data(4000, seed=1)
    scores = [
        bl.metrics.maape(
            y_test * k, create_regressor(framework, link=link).fit(X, y * k).predict(X_test)
        )
        for k in (1, 1e-6, 1e9)
    ]
    assert scores == pytest.approx([scores[0]] * 3, rel=0.01)


@cycle_frameworks(link=["log", "identity"], fractions=[[0.1, 0.3, 0.6], [0.6, 0.3, 0.1]])
def test_distant_levels_are_fitted(framework, link, fractions):
    magnitudes = [2, 600, 2e5]
    X, y, group = make_segmented_data(magnitudes, fractions=fractions)
    p = create_regressor(framework, 200, link=link).fit(X, y).predict(X)
    assert [p[group == i].mean() for i in range(3)] == pytest.approx(magnitudes, rel=0.02)


def test_scaled_squared_fits_mixed_signs_and_magnitudes(framework):
    magnitudes = [-2, 600, 2e5]
    X, y, group = make_segmented_data(magnitudes)
    p = create_regressor(framework, 200, bl.ScaledSquared()).fit(X, y).predict(X)
    assert [p[group == i].mean() for i in range(3)] == pytest.approx(magnitudes, rel=0.03)


@cycle_frameworks(case=[(200, 0.25), (600, 0.25), (900, 1.0)])
def test_distribution_mean_in_each_segment(framework, case):
    row_count, noise = case
    X, y, segment = make_segmented_data(MAGNITUDES, row_count, noise=noise)
    p = bl.BoostedDistribution(make_regressor(framework)).fit(X[:, :1], y).predict(X[:, :1])
    assert np.bincount(segment, p) == pytest.approx(np.bincount(segment, y), rel=0.15)
