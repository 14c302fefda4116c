"""Contract tests for the undocumented behavior of CatBoost that the backend relies on."""

import json

import numpy as np
from catboost import CatBoost

from boostloss._backends.catboost.private_api import (
    set_fitted_params,
    set_regression_objective,
    wrap_running_fit,
)
from tests.frameworks import make_lognormal_data, make_regressor

X, y = make_lognormal_data(200)


def test_set_fitted_params_keeps_trees():
    model = make_regressor("catboost", 3, loss_function="MAE").fit(X, y)
    expected, params = model.predict(X), model.get_params()
    set_fitted_params(model, loss_function="RMSE")
    assert model.get_params() == params | {"loss_function": "RMSE"}
    assert np.array_equal(model.predict(X), expected)


def test_set_regression_objective_updates_saved_metadata(tmp_path):
    params = make_regressor("catboost", 3).get_params() | {"loss_function": "CrossEntropy"}
    model = CatBoost(params).fit(X, 1.0 * (y > 20))
    expected = model.predict(X)
    set_regression_objective(model)
    model.save_model(str(tmp_path / "model.cbm"))
    loaded = CatBoost().load_model(str(tmp_path / "model.cbm"))
    assert json.loads(loaded.get_metadata()["params"])["loss_function"]["type"] == "RMSE"
    assert "class_params" not in loaded.get_metadata()
    assert np.array_equal(loaded.predict(X), expected)


def test_wrap_running_fit_intercepts_training_once():
    calls = []

    def train_two_rounds(train, pool, params, init_model):
        calls.append((pool.num_row(), params["iterations"], init_model))
        train(params | {"iterations": 2}, init_model)

    class ConstantMetric:
        no_jit = True

        def __deepcopy__(self, memo):
            wrap_running_fit(train_two_rounds)
            return self

        def evaluate(self, approxes, y, weights):
            return 0.0, 1.0

        def get_final_error(self, loss_sum, weight_sum):
            return loss_sum

        def is_max_optimal(self):
            return False

    model = make_regressor("catboost", 5, eval_metric=ConstantMetric()).fit(X, y)
    assert (calls, model.tree_count_) == ([(200, 5, None)], 2)
    assert "_train" not in vars(model)
