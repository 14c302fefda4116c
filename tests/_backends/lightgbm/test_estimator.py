import subprocess
import sys

import lightgbm
import numpy as np
import pytest

import boostloss as bl
from tests.estimator_helpers import (
    VALID,
    X,
    count_rounds_after_best,
    create_regressor,
    fit_regressor,
    fit_with_eval_set,
)
from tests.frameworks import make_lognormal_data, make_zero_inflated_data


# LightGBM 4.6 triggers the second warning in scikit-learn for any array.
@pytest.mark.filterwarnings("error", "ignore:X does not have valid feature names")
def test_dart_disables_early_stopping():
    assert (
        fit_regressor(*make_zero_inflated_data(200), params={"boosting_type": "dart"}).n_rounds_
        == 20
    )


def test_dense_subset_of_sparse_table():
    """The non-zero rows are twice as dense as the table. A subprocess survives heap corruption."""
    script = """
import lightgbm, numpy as np, boostloss as bl
rng = np.random.default_rng(1)
rate = rng.lognormal(3, 1, (30_000, 1)) * (rng.random((30_000, 1)) < 0.45)
y, *lags = rng.poisson(rate, (30_000, 9)).T * 1.0
X = np.column_stack(lags)
for params in {"force_row_wise": True}, {"force_col_wise": True}, {}:
    params |= {"n_jobs": 1, "verbose": -1}
    trees = lightgbm.LGBMRegressor(n_estimators=10, learning_rate=0.4, **params)
    for estimator_class in bl.BoostedRegressor, bl.BoostedDistribution:
        assert estimator_class(trees, bl.MAAPE(1)).fit(X, y).score(X, y) > 0.7
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_linear_trees_include_intercept():
    X, y = make_lognormal_data()
    model = create_regressor("lightgbm", params={"linear_tree": True}, validation_fraction=None)
    model.fit(X, y, eval_set=(X, y))
    assert bl.metrics.maape(y, model.predict(X)) == pytest.approx(model.evals_result_[0][-1], 1e-4)


@pytest.mark.parametrize("early_stopping_rounds", [None, 5])
def test_early_stopping_min_delta(early_stopping_rounds):
    params = {"early_stopping_round": 5, "early_stopping_min_delta": 10.0}
    assert (
        fit_with_eval_set("lightgbm", params, early_stopping_rounds=early_stopping_rounds).n_rounds_
        == 1
    )


@pytest.mark.parametrize("boosting", ["gbdt", "dart"])
def test_early_stopping_callback_truncates_model(boosting):
    callback = {"callbacks": [lightgbm.early_stopping(5, verbose=False)]}
    model = fit_with_eval_set("lightgbm", {"boosting_type": boosting, "rounds": 60}, callback)
    saved = lightgbm.Booster(model_str=model.estimator_.booster_.model_to_string())
    p = np.exp(saved.predict(VALID[0])) - model.shift_
    assert (count_rounds_after_best(model), saved.num_trees()) == (
        5 * (boosting == "gbdt"),
        model.n_rounds_,
    )
    assert p == pytest.approx(model.predict(VALID[0]))
    assert bl.metrics.maape(VALID[1], p) == pytest.approx(
        model.evals_result_[0][model.n_rounds_ - 1], rel=1e-5
    )


@pytest.mark.parametrize("alias_params", [{"boosting_type": "DART"}, {"boost": "dart"}], ids=str)
def test_boosting_type_aliases_and_case(alias_params):
    expected = fit_with_eval_set("lightgbm", {"rounds": 20, "boosting_type": "dart"}).predict(X)
    assert np.array_equal(
        fit_with_eval_set("lightgbm", {"rounds": 20, **alias_params}).predict(X), expected
    )
    with pytest.raises(ValueError, match="does not support"):
        fit_with_eval_set("lightgbm", {"boosting_type": "RF"})
