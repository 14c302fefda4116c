"""Contract tests for the undocumented behavior of XGBoost that the backend relies on."""

import numpy as np
import pandas as pd
import pytest
import xgboost

from boostloss._backends.xgboost import private_api
from boostloss._backends.xgboost.private_api import reset_early_stopping
from tests.frameworks import make_lognormal_data, make_regressor


def test_reset_early_stopping_restores_initial_state():
    X, y = make_lognormal_data(100)
    callback = xgboost.callback.EarlyStopping(rounds=2, maximize=False)
    make_regressor("xgboost", 20, callbacks=[callback]).fit(X, y, eval_set=[(X, -y)], verbose=False)
    initial_state = vars(xgboost.callback.EarlyStopping(rounds=2, maximize=False))
    assert vars(callback) != initial_state
    assert vars(reset_early_stopping(callback)) == initial_state


def test_slice_keeps_categories():
    X = pd.DataFrame({"city": pd.Categorical(["Köln", "Oslo", "東京"] * 20)})
    model = make_regressor("xgboost", 3, enable_categorical=True).fit(X, X["city"].cat.codes)
    booster = xgboost.Booster(model_file=model.get_booster()[:2].save_raw("json"))
    reordered = X.assign(city=X["city"].cat.reorder_categories(["東京", "Köln", "Oslo"]))
    expected = booster.inplace_predict(X)
    assert len(np.unique(expected)) == 3
    assert np.array_equal(booster.inplace_predict(reordered), expected)


@pytest.mark.parametrize("booster_type", ["gbtree", "dart"])
def test_parse_config_reads_canonical_names(booster_type):
    X, y = make_lognormal_data(50)
    params = {"booster": booster_type, "learning_rate": 0.25, "reg_lambda": 7, "base_score": 2}
    params |= {"num_parallel_tree": 3, "nthread": 1}
    booster = xgboost.train(params, xgboost.DMatrix(X, y), 1)
    config = private_api.parse_config(booster.save_config())
    assert config._replace(tree_params={}) == ("reg:squarederror", [2.0], {}, 3, 1, "cpu")
    assert [float(config.tree_params[name]) for name in ("eta", "lambda")] == [0.25, 7]


def test_parse_config_of_linear_model_has_no_tree_params():
    booster = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(*make_lognormal_data(50)), 1)
    config = private_api.parse_config(booster.save_config())
    assert (config.tree_params, config.parallel_tree_count) == ({}, 1)


def test_stack_inspection_finds_booster_and_arguments():
    matrix, calls = xgboost.DMatrix(*make_lognormal_data(50)), []
    initial_model = xgboost.train({}, matrix, 1)

    def record_call():
        boosters = private_api.find_training_booster(), private_api.find_evaluating_booster()
        booster_types = tuple(type(booster) for booster in boosters)
        arguments = private_api.find_round_count(), *private_api.find_continued_model()
        calls.append((*booster_types, *arguments))

    xgboost.train(
        {},
        matrix,
        1,
        obj=lambda p, _: record_call() or (p, np.ones_like(p)),
        custom_metric=lambda *_: record_call() or ("unused", 0.0),
        evals=[(matrix, "train")],
        xgb_model=initial_model,
        verbose_eval=False,
    )
    record_call()
    assert calls == [
        (xgboost.Booster, type(None), 1, initial_model, matrix),
        (type(None), xgboost.Booster, 1, initial_model, matrix),
        (type(None), type(None), None, None, None),
    ]
