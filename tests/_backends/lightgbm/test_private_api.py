"""Contract tests for the undocumented behavior of LightGBM that the backend relies on."""

import lightgbm
import numpy as np
import pytest

from boostloss._backends.lightgbm import private_api
from boostloss._backends.lightgbm.objective import LEARNING_RATE_NAMES, METRIC_NAMES
from boostloss._backends.lightgbm.private_api import (
    add_to_first_tree,
    get_aliases,
    set_regression_objective,
)
from tests.frameworks import make_lognormal_data, make_regressor

X, y = make_lognormal_data(200)


def test_aliases_are_in_order_of_precedence():
    assert get_aliases("learning_rate") == ("learning_rate", "eta", "shrinkage_rate")
    assert get_aliases("learning_rate") == LEARNING_RATE_NAMES
    assert get_aliases("metric") == METRIC_NAMES


@pytest.mark.parametrize("linear_tree", [False, True])
def test_add_to_first_tree_shifts_predictions(linear_tree):
    booster = make_regressor("lightgbm", 3, linear_tree=linear_tree).fit(X, y).booster_
    expected = booster.predict(X) + 2.5
    root_value = booster.dump_model()["tree_info"][0]["tree_structure"]["internal_value"]
    add_to_first_tree(booster, 2.5)
    loaded = lightgbm.Booster(model_str=booster.model_to_string())
    assert loaded.predict(X) == pytest.approx(expected)
    root = loaded.dump_model()["tree_info"][0]["tree_structure"]
    assert root["internal_value"] == pytest.approx(root_value + 2.5, rel=1e-5)


def test_set_regression_objective_removes_sigmoid():
    booster = make_regressor("lightgbm", 3, objective="cross_entropy").fit(X, y > 20).booster_
    expected = booster.predict(X, raw_score=True)
    set_regression_objective(booster)
    loaded = lightgbm.Booster(model_str=booster.model_to_string())
    assert loaded.predict(X) == pytest.approx(expected)
    assert loaded.params["objective"] == loaded.dump_model()["objective"] == "regression"


def test_library_exports_c_api():
    assert hasattr(private_api.get_library(), "LGBM_BoosterCreate")


def test_effective_params_use_last_alias():
    booster = lightgbm.Booster({"lambda_l2": 1, "verbose": -1}, lightgbm.Dataset(X, y))
    booster.reset_parameter({"reg_lambda": 7})
    params = private_api.read_effective_params(booster)
    assert (params["lambda_l2"], params["boosting"], params["extra_trees"]) == ("7", "gbdt", "0")


def test_stack_inspection_finds_booster_and_arguments():
    calls = []

    def record_call():
        boosters = private_api.find_training_booster(), private_api.find_evaluating_booster()
        is_requested = [private_api.is_metric_requested(name) for name in ("l1", "l2")]
        context = private_api.find_fitting_estimator(), private_api.find_stopping_rounds()
        calls.append((*boosters, *context, is_requested))

    def compute_derivatives(y, p):
        record_call()
        return p - y, np.ones_like(p)

    def compute_metric(y, p):
        record_call()
        return "unused", 0.0, False

    model = make_regressor("lightgbm", 1, objective=compute_derivatives, early_stopping_round=4)
    model.fit(X, y, eval_X=X[:50], eval_y=y[:50], eval_metric=["l1", compute_metric])
    record_call()
    for call in calls[:2]:
        assert (call[2], set(call[3]), call[4]) == (model, {4}, [True, False])
    assert [call[:2] for call in calls[:2]] == [(model.booster_, None), (None, model.booster_)]
    assert calls[2] == (None, None, None, [], [False, False])
