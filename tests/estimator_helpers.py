"""Data, models and parametrizations that the tests of the estimators share."""

import subprocess
import sys
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import boostloss as bl
from tests.frameworks import make_lognormal_data, make_regressor

FRAMEWORKS = ["xgboost", "lightgbm", "catboost"]
ESTIMATOR_CLASSES = [bl.BoostedRegressor, bl.BoostedDistribution]
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.9, 0.95])
DATASETS = ["heavy tail", "both signs", "negative", "narrow", "counts", "zeros between signs"]
MAGNITUDES = np.array([2, 300, 50_000])
(X, y), VALID = make_lognormal_data(400), make_lognormal_data(300, seed=1)
NO_FOLDS = {"validation_fraction": None}
COST = bl.from_function(lambda y, p, price: np.maximum(price * (y - p), p - y), name="cost")
PRICES = [0.25, 1.0, 9.0]
COLUMN_FRAMEWORKS = ["xgboost", "lightgbm"]


def cycle_frameworks(**parameters):
    """Parametrize a test of framework-independent code, with one framework for each case."""
    cases = list(product(*parameters.values()))
    indices = range(max(len(cases), len(FRAMEWORKS)))
    rows = [(FRAMEWORKS[(i + i // 3) % 3], *cases[i % len(cases)]) for i in indices]
    return pytest.mark.parametrize(("framework", *parameters), rows)


def create_default_base_estimator(framework, rounds, params):
    """Default to few rounds at a high learning rate, since an estimator fits many models."""
    defaults = {"rounds": 20, "learning_rate": 0.3} if rounds is None else {"rounds": rounds}
    return make_regressor(framework, **defaults | (params or {}))


def fit_regressor(X, y, loss=None, framework="lightgbm", weights=None, params=None, **arguments):
    model = bl.BoostedRegressor(create_default_base_estimator(framework, None, params), loss)
    return model.fit(X, y, weights, **arguments)


def create_distribution(framework="lightgbm", rounds=None, params=None, **options):
    return bl.BoostedDistribution(
        create_default_base_estimator(framework, rounds, params), **options
    )


def create_true_distribution(dataset, X):
    """Return P(y != 0), and the distribution of a non-zero label."""
    size, certainty = np.exp(1 + 0.7 * X[:, :1]), np.ones((len(X), 1))
    probability = stats.logistic.cdf(2 * X[:, 1:2])
    return {
        "heavy tail": (certainty, stats.lognorm(np.where(X[:, 1:2] > 0, 1.2, 0.3), scale=size)),
        "both signs": (certainty, stats.t(4, 3 * X[:, :1], np.exp(0.5 * X[:, 1:2]))),
        "negative": (certainty, stats.weibull_max(2, 0, size)),
        "narrow": (certainty, stats.norm(1e6 + X[:, :1], 0.5)),
        "counts": (probability, stats.poisson(size, 1)),
        "zeros between signs": (probability, stats.norm(2 * X[:, :1], 1)),
    }[dataset]


def make_distribution_data(dataset, row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (row_count, 3))
    probability, nonzero = create_true_distribution(dataset, X)
    y = nonzero.rvs((row_count, 1), random_state=rng) * (rng.random((row_count, 1)) < probability)
    return X, y[:, 0]


@cache
def fit_distribution(dataset):
    X, y = make_distribution_data(dataset, 5000, 0)
    return create_distribution(rounds=60, params={"num_leaves": 12}).fit(X, y)


def make_low_dispersion_data(row_count=1500, seed=0, noise=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    return X, 100 + 10 * X[:, 0] + noise * rng.normal(size=row_count)


def compute_interval_width(model, X):
    low, high = model.predict_quantiles(X, [0.05, 0.95]).T
    return np.mean(high - low)


def create_regressor(framework, rounds=None, loss=None, params=None, **options):
    return bl.BoostedRegressor(
        create_default_base_estimator(framework, rounds, params), loss, **options
    )


def fit_with_eval_set(framework, params, arguments=None, loss=None, **options):
    trees = make_regressor(framework, **{"rounds": 300, "learning_rate": 0.3} | params)
    model = bl.BoostedRegressor(trees, loss, **options)
    return model.fit(X, y, **{"eval_set": VALID} | (arguments or {}))


def count_rounds_after_best(model):
    return len(model.evals_result_[-1]) - model.n_rounds_


def make_market_data(row_count=20_000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=row_count),
            "b": rng.normal(size=row_count),
            "price": rng.choice(PRICES, row_count),
        }
    )
    return X, np.exp(3 + 0.5 * X["a"] + 0.3 * rng.normal(size=row_count)).to_numpy()


def create_base_estimator(framework, rounds=200, **params):
    return make_regressor(framework, rounds, max_depth=4, **params)


def create_objective_model(framework, loss, y, columns=None, rounds=200, weights=None, **params):
    adapter = getattr(bl, framework)
    return create_base_estimator(
        framework,
        rounds,
        objective=adapter.objective(loss, y, weights, columns=columns),
        **adapter.params(loss, y, weights, columns=columns) | params,
    )


def assert_coverage_by_price(predict):
    X, y = make_market_data(30_000, seed=1)
    covered = pd.Series(y <= predict(X)).groupby(X["price"]).mean()
    assert covered.tolist() == pytest.approx([price / (price + 1) for price in PRICES], abs=0.03)


def run_python(code, directory=None):
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=directory, capture_output=True, text=True
    )
    assert not result.returncode, result.stderr
    return result.stdout.strip()
