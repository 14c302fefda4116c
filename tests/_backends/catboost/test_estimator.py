import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import boostloss as bl
from tests.estimator_helpers import (
    NO_FOLDS,
    count_rounds_after_best,
    create_regressor,
    fit_with_eval_set,
)
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


@pytest.mark.parametrize("seed", range(4))
def test_ordered_boosting(seed):
    trees = make_regressor(
        "catboost", 10, boosting_type="Ordered", random_seed=seed, learning_rate=0.4
    )
    assert (
        bl.BoostedRegressor(trees)
        .fit(*make_zero_inflated_data(500))
        .score(*make_zero_inflated_data(500, seed=1))
        > 0.15
    )


def test_list_params_are_cloned():
    X, y = make_lognormal_data(300)
    frame = pd.DataFrame({"x": X[:, 0], "category": np.where(X[:, 2] > 0, "a", "b")})
    model = create_regressor("catboost", 30, params={"cat_features": ["category"]})
    assert cross_val_score(model, frame, y, cv=2, error_score="raise").min() > 0


def test_stopping_params():
    model = fit_with_eval_set("catboost", {"rounds": 100})
    assert model.n_rounds_ == np.argmin(model.evals_result_[0]) + 1 < 100
    every_round = fit_with_eval_set(
        "catboost", {"rounds": 100}, {"use_best_model": False}, **NO_FOLDS
    )
    assert every_round.n_rounds_ == 100
    assert (
        fit_with_eval_set("catboost", {"rounds": 100, "best_model_min_trees": 99}).n_rounds_ >= 99
    )
    assert (
        len(fit_with_eval_set("catboost", {"od_pval": 0.5, "learning_rate": 0.5}).evals_result_[0])
        < 300
    )
    assert (
        count_rounds_after_best(
            fit_with_eval_set("catboost", {"eval_fraction": 0.3, "od_wait": 4}, {"eval_set": None})
        )
        == 4
    )
