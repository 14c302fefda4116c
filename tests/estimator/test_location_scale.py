import tracemalloc

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.estimator_helpers import create_distribution, cycle_frameworks
from tests.frameworks import make_lognormal_data


@cycle_frameworks(validation=["none", "training", "independent"])
def test_coverage_with_overfitted_trees(framework, validation):
    train, (X, y) = make_lognormal_data(1000), make_lognormal_data(4000, seed=1)
    sets = {"none": None, "training": train, "independent": make_lognormal_data(1000, seed=2)}
    model = create_distribution(framework, 20, {"max_depth": 8, "learning_rate": 0.7})
    model.fit(*train, eval_set=sets[validation], verbose=False)
    low, high = model.predict_quantiles(X, [0.1, 0.9]).T
    assert bl.metrics.coverage(y, low, high) == pytest.approx(0.8, abs=0.05)


def test_interval_width_with_id_feature():
    rng, shop = np.random.default_rng(0), np.repeat(np.arange(20), 150)
    X = pd.DataFrame({"shop": pd.Categorical(shop)})
    y = rng.lognormal(3, 2, 20)[shop] * rng.lognormal(0, 0.1, 3000)
    low, high = create_distribution().fit(X, y).predict_quantiles(X, [0.1, 0.9]).T
    assert np.median(high / low) == pytest.approx(np.exp(2 * 1.28 * 0.1), rel=0.05)


def test_fit_copies_one_fold_at_a_time():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 100)), rng.lognormal(size=20_000)
    model = create_distribution(rounds=2, params={"max_bin": 7}).fit(
        X[:200], y[:200]
    )  # Excludes the imports.
    tracemalloc.start()
    model.fit(X[500:], y[500:], eval_set=(X[:500], y[:500]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * X.nbytes


def test_coverage_in_high_variance_segment(framework):
    rng = np.random.default_rng(0)
    X = rng.random((45_000, 3))
    is_noisy = X[:, 0] > 0.92
    y = 50 + 8 * X[:, 1] + np.where(is_noisy, 4, 1) * rng.normal(size=len(X))
    model = create_distribution(framework, 30, {"learning_rate": 0.4}).fit(X[:5000], y[:5000])
    X, y = X[5000:][is_noisy[5000:]], y[5000:][is_noisy[5000:]]
    assert bl.metrics.coverage(y, *model.predict_quantiles(X, [0.05, 0.95]).T) > 0.85
