import numpy as np
import pandas as pd
import pytest
import xgboost

import boostloss as bl
from tests.estimator_helpers import (
    VALID,
    X,
    count_rounds_after_best,
    create_regressor,
    fit_with_eval_set,
    y,
)
from tests.frameworks import make_lognormal_data, make_regressor


def test_high_cardinality_categories():
    rng = np.random.default_rng(0)
    shop = rng.integers(200, size=4000)
    X, y = pd.DataFrame({"shop": pd.Categorical(shop)}), rng.lognormal(0, 1, 200)[shop]
    model = bl.BoostedRegressor(make_regressor("xgboost", 15, learning_rate=0.3)).fit(X, y)
    assert bl.metrics.maape(y, model.predict(X)) < 0.05


def test_early_stopping_uses_unrounded_metric():
    (X, y), valid = make_lognormal_data(), make_lognormal_data(seed=1)
    model = create_regressor("xgboost", 200, bl.ScaledSquared(), early_stopping_rounds=10)
    model.fit(X, 1e4 + np.log(y), eval_set=(valid[0], 1e4 + np.log(valid[1])), verbose=False)
    assert 0 < min(model.evals_result_[0]) < 2e-9


def test_penalty_aliases_are_scaled():
    def fit_predict(**params):
        model = bl.BoostedRegressor(make_regressor("xgboost", 20, **params))
        return model.fit(X, 100 + np.log(y)).predict(X)

    aliases = {"min_split_loss": 1e-5, "alpha": 1e-3, "lambda": 9}
    assert np.array_equal(
        fit_predict(gamma=1e-5, reg_alpha=1e-3, reg_lambda=9), fit_predict(**aliases)
    )


@pytest.mark.parametrize("dart", [{}, {"booster": "dart", "rate_drop": 0.2}], ids=str)
@pytest.mark.parametrize("save_best", [False, True])
def test_early_stopping_callback_truncates_model(dart, save_best):
    callback = xgboost.callback.EarlyStopping(rounds=5, save_best=save_best)
    model = fit_with_eval_set("xgboost", {"callbacks": [callback], **dart})
    saved = xgboost.Booster(model_file=model.estimator_.get_booster().save_raw())
    p = np.exp(saved.predict(xgboost.DMatrix(VALID[0]))) - model.shift_
    assert (count_rounds_after_best(model), saved.num_boosted_rounds()) == (5, model.n_rounds_)
    assert p == pytest.approx(model.predict(VALID[0]), rel=1e-5)
    assert bl.metrics.maape(VALID[1], p) == pytest.approx(min(model.evals_result_[0]), rel=1e-5)


def test_monotone_constraints_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    trees = make_regressor("xgboost", 20, monotone_constraints={"b": 1})
    model = bl.BoostedRegressor(trees).fit(frame, y * (X[:, 2] < 1))
    assert np.diff(model.predict(frame.assign(a=0.0, c=0.0, d=0.0).sort_values("b"))).min() >= 0


def test_feature_types_use_partition_splits():
    model = bl.BoostedRegressor(
        make_regressor("xgboost", 2, feature_types=["c"], enable_categorical=True)
    )
    model.fit(np.arange(400.0)[:, None] % 50, y)
    assert model.estimator_.max_cat_to_onehot == 4
