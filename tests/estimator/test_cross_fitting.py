import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st

import boostloss as bl
from boostloss._backends import get_backend_class
from boostloss._backends.dataset import Dataset
from boostloss.estimator.cross_fitting import split_folds
from tests.estimator_helpers import ESTIMATOR_CLASSES, cycle_frameworks, fit_regressor
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


def test_feature_constant_in_training_fold(framework):
    X, y = (np.arange(600)[:, None] > 560) * 1.0, np.random.default_rng(0).poisson(3, 600)
    assert set(fit_regressor(X, y, framework=framework).predict(X)) <= {2, 3, 4}


@given(st.lists(st.integers(0, 30), min_size=5, max_size=200), st.floats(0.05, 0.6))
def test_split_keeps_groups_together(ids, fraction):
    groups = np.array([*ids, 31])
    data = Dataset(np.arange(len(groups))[:, None], groups % 3.0, groups=groups)
    for fold in split_folds(data, 1000, fraction):
        assert len(fold.train) + len(fold.held_out) == len(groups)
        assert 0 < len(fold.held_out) < len(groups)
        assert not set(fold.train.groups) & set(fold.held_out.groups)


@given(st.integers(5, 400), st.floats(0.01, 0.99), st.integers(1, 500))
def test_folds_are_disjoint_and_complete(row_count, fraction, held_out_count):
    data = Dataset(np.arange(row_count)[:, None], np.arange(row_count) % 7.0)
    folds = split_folds(data, held_out_count, fraction)
    held_out = np.concatenate([fold.held_out.X[:, 0] for fold in folds])
    assert len(np.unique(held_out)) == len(held_out)
    for fold in folds:
        assert 0 < len(fold.held_out) < row_count
        assert abs(len(fold.held_out) - fraction * row_count) <= 1.5
        assert sorted([*fold.train.X[:, 0], *fold.held_out.X[:, 0]]) == list(range(row_count))


def test_folds_are_stratified():
    data = Dataset(np.zeros((1000, 1)), 1.0 * (np.arange(1000) < 10))
    assert [fold.held_out.y.sum() for fold in split_folds(data, 1000)] == [2] * 5


@cycle_frameworks(
    estimator_class=ESTIMATOR_CLASSES, data=[make_lognormal_data, make_zero_inflated_data]
)
def test_total_is_independent_of_row_order(framework, estimator_class, data):
    X, y = data(4000)
    model = estimator_class(
        make_regressor(framework, 12, learning_rate=0.4, max_depth=4), bl.Pinball(0.8)
    )
    totals = [
        model.fit(X[order], y[order]).predict(X).sum()
        for order in (np.arange(len(y)), y.argsort(), X[:, 1].argsort())
    ]
    assert totals == pytest.approx([totals[0]] * 3, rel=0.05)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_round_selection_uses_learning_rate_schedule(name):
    rates = [0.01] * 60  # At the wrapped estimator's own rate, a few rounds would be best.
    if name == "xgboost":
        params, arguments = {"callbacks": [xgboost.callback.LearningRateScheduler(rates)]}, {}
    else:
        params, arguments = {}, {"callbacks": [lightgbm.reset_parameter(learning_rate=rates)]}
    model = bl.BoostedRegressor(make_regressor(name, 60, learning_rate=0.5, **params), bl.Squared())
    assert model.fit(*make_lognormal_data(500), **arguments).n_rounds_ > 50


@cycle_frameworks(estimator_class=ESTIMATOR_CLASSES)
def test_large_dataset_is_not_refitted(framework, estimator_class, monkeypatch):
    trees = make_regressor(framework, 15, learning_rate=0.4)
    (X, y), (X_new, y_new) = make_zero_inflated_data(320_000), make_zero_inflated_data(5000, seed=1)
    small = estimator_class(trees, bl.MAAPE(1)).fit(X[:500], y[:500])

    backend_class, row_counts = get_backend_class(trees), []
    fit_model = backend_class._fit_model

    def count_rows(self, params, data, *arguments):
        row_counts.append(len(data))
        return fit_model(self, params, data, *arguments)

    monkeypatch.setattr(backend_class, "_fit_model", count_rows)
    model = estimator_class(trees, bl.MAAPE(1)).fit(X, y)
    assert (
        len(y) < sum(row_counts) < 1.6 * len(y)
    )  # All rows for the classifier, half for the rest.
    assert model.evals_result_ == []
    assert model.score(X_new, y_new) > small.score(X_new, y_new)
