import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.sparse import csr_matrix
from sklearn.model_selection import GroupKFold, cross_val_score

import boostloss as bl
from boostloss._backends.dataset import Dataset
from boostloss.estimator.groups import find_duplicates
from tests.estimator_helpers import cycle_frameworks
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


def compute_coverage(model, X, y):
    return bl.metrics.coverage(y, *model.predict_quantiles(X, [0.05, 0.95]).T)


def make_customer_data(customer_count, rows_per_customer, seed):
    """Two features identify the customer, whose random effect is most of the noise."""
    rng = np.random.default_rng(seed)
    customers = np.arange(customer_count).repeat(rows_per_customer)
    X = np.c_[rng.normal(size=(customer_count, 2))[customers], rng.normal(size=len(customers))]
    effects = rng.normal(size=customer_count)[customers]
    return X, np.exp(0.5 * X[:, 0] + effects + 0.1 * rng.normal(size=len(X))), customers


def add_category(X):
    return pd.DataFrame(X).assign(sign=pd.Categorical(np.where(X[:, 0] > 0, "up", "down")))


@pytest.mark.parametrize("convert", [np.asarray, csr_matrix, pl.DataFrame, add_category])
@pytest.mark.parametrize("make_data", [make_lognormal_data, make_zero_inflated_data])
def test_find_duplicates(convert, make_data):
    X, y = make_data(300)
    X[::7, 1] = np.nan
    assert find_duplicates(Dataset(convert(X), y)) is None
    indices = np.random.default_rng(0).integers(300, size=900)
    ids = find_duplicates(Dataset(convert(X[indices]), y[indices]))
    assert np.array_equal(ids[:, None] == ids, indices[:, None] == indices)


@pytest.mark.parametrize("has_noise", [False, True])
def test_coincidental_ties_are_not_duplicates(has_noise):
    rng = np.random.default_rng(0)
    product = rng.integers(150, size=1500)
    mean = rng.lognormal(size=150)[product]
    y = 1.0 * rng.poisson(mean) if has_noise else mean
    ids = find_duplicates(Dataset(1.0 * product[:, None], y))
    assert ids is None or len(np.unique(ids)) > 0.99 * len(y)


@cycle_frameworks(copy_count=[3, 20])
def test_coverage_with_duplicates(framework, copy_count):
    X, y = make_lognormal_data(250)
    model = bl.BoostedDistribution(make_regressor(framework, 40, learning_rate=0.3))
    model.fit(np.tile(X, (copy_count, 1)), np.tile(y, copy_count))
    assert compute_coverage(model, *make_lognormal_data(2000, seed=1)) == pytest.approx(
        0.9, abs=0.07
    )


def test_coverage_on_new_groups():
    X, y, customers = make_customer_data(150, 8, seed=0)
    model = bl.BoostedDistribution(make_regressor("lightgbm", 40, learning_rate=0.3))
    X_new, y_new, _ = make_customer_data(2000, 1, seed=1)
    coverage = compute_coverage(model.fit(X, y, groups=customers), X_new, y_new)
    assert coverage == pytest.approx(0.9, abs=0.07)


def test_regressor_stops_before_memorizing_groups():
    X, y, customers = make_customer_data(150, 8, seed=0)
    X_new, y_new, _ = make_customer_data(2000, 1, seed=1)
    model = bl.BoostedRegressor(make_regressor("lightgbm"), bl.SquaredLog())
    ungrouped_score = model.fit(X, y).score(X_new, y_new)
    assert model.fit(X, y, groups=customers).score(X_new, y_new) > ungrouped_score + 0.1


@pytest.mark.parametrize("convert", [list, pd.Series, pd.Categorical, pl.Series])
def test_group_id_types(convert):
    X, y, customers = make_customer_data(30, 5, seed=0)
    model = bl.BoostedRegressor(make_regressor("lightgbm", 10))
    expected = model.fit(X, y, groups=customers).predict(X)
    names = convert([f"customer {99 - index}" for index in customers])
    assert np.array_equal(model.fit(X, y, groups=names).predict(X), expected)


@cycle_frameworks(estimator_class=[bl.BoostedRegressor, bl.BoostedDistribution], group_count=[2, 3])
def test_few_groups(framework, estimator_class, group_count):
    X, y = make_zero_inflated_data(600)
    model = estimator_class(make_regressor(framework, 20), bl.MAAPE(1))
    assert (
        model.fit(X, y, groups=np.arange(600) % group_count).score(*make_zero_inflated_data(500, 1))
        > 0.15
    )


@pytest.mark.parametrize(
    "groups",
    [[0, 1], [7] * 20, [np.nan, *range(19)], [None, *"ab" * 9, "a"], pd.array([None, *range(19)])],
    ids=["length", "constant", "nan", "none", "nullable"],
)
def test_invalid_groups(groups):
    with pytest.raises(ValueError, match="groups has"):
        bl.BoostedRegressor(make_regressor("lightgbm")).fit(*make_lognormal_data(20), groups=groups)


@pytest.mark.parametrize(
    ("encode", "has_noise"),
    [
        (lambda ids: np.eye(60)[ids], False),
        (lambda ids: csr_matrix(np.eye(60, dtype=int)[ids]), False),
        (lambda ids: np.eye(60)[ids], True),
        (lambda ids: np.c_[ids, np.sqrt(ids)], True),
    ],
    ids=["one_hot", "sparse_one_hot", "noisy_one_hot", "noisy_attribute"],
)
def test_products_with_constant_labels_are_learned(encode, has_noise):
    rng = np.random.default_rng(0)
    ids = rng.integers(60, size=1800)
    mean = np.where(ids % 2, 0, 5 + ids / 7)
    X, y = encode(ids), rng.poisson(mean) if has_noise else mean
    trees = make_regressor("lightgbm", 40, learning_rate=0.3, min_child_samples=5)
    assert np.abs(bl.BoostedDistribution(trees).fit(X, y).predict(X) - mean).mean() < 1


def test_duplicates_on_integer_grid():
    cells = np.indices((10, 20)).reshape(2, -1).T * 1.0
    y, indices = np.random.default_rng(0).normal(size=200), np.arange(200).repeat(5)
    ids = find_duplicates(Dataset(cells[indices], y[indices]))
    assert np.array_equal(ids, 5 * indices)


def test_routed_groups_reach_splitter_only():
    X, y = make_lognormal_data(400)
    model = bl.BoostedRegressor(make_regressor("lightgbm", 20))
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": np.arange(400) % 2}
        assert cross_val_score(model, X, y, cv=GroupKFold(2), params=params).min() > 0
