import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boostloss as bl
from tests.estimator_helpers import (
    DATASETS,
    LEVELS,
    compute_interval_width,
    create_true_distribution,
    fit_distribution,
    make_distribution_data,
)
from tests.frameworks import make_lognormal_data, make_regressor


@given(st.sampled_from(DATASETS), st.lists(st.floats(0.002, 0.998), min_size=2, max_size=30))
def test_quantiles_are_monotone(dataset, levels):
    quantiles = fit_distribution(dataset).predict_quantiles(
        make_distribution_data(dataset, 50, 1)[0], sorted(levels)
    )
    assert np.diff(quantiles).min() >= 0


@pytest.mark.parametrize("dataset", DATASETS)
def test_cdf_inverts_quantiles(dataset):
    model, X = fit_distribution(dataset), make_distribution_data(dataset, 300, 1)[0]
    quantiles = model.predict_quantiles(X, LEVELS)
    assert (model.predict_cdf(X, quantiles) >= LEVELS - 1e-9).all()
    assert (model.predict_cdf(X, np.nextafter(quantiles, -np.inf)) <= LEVELS + 1e-9).all()
    assert model.predict_cdf(X, [-1e30, 1e30]).tolist() == [[0, 1]] * 300
    probability, nonzero = create_true_distribution(dataset, X)
    expected = probability * nonzero.cdf(quantiles) + (1 - probability) * (quantiles >= 0)
    assert np.abs(model.predict_cdf(X, quantiles) - expected).mean() < 0.03


def test_rescaling_preserves_mean():
    (X, y), validation = make_lognormal_data(2000), make_lognormal_data(2000, seed=1, noise=0.9)
    model = bl.BoostedDistribution(make_regressor("lightgbm", 40))
    mean, initial_width = model.fit(X, y).predict(X), compute_interval_width(model, X)
    model.fit(X, y, eval_set=validation)
    assert compute_interval_width(model, X) > 1.8 * initial_width
    assert model.predict(X).sum() == pytest.approx(mean.sum(), rel=0.01)
    assert model.sample(X, 50, 0).mean() == pytest.approx(mean.mean(), rel=0.02)
