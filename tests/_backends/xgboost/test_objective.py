import numpy as np
import pytest
import xgboost as xgb

import boostloss as bl
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_objective_model,
    make_regressor,
)
from tests.objective_helpers import create_objective, record_states

LOSS = bl.MAAPE()
X, Y = make_lognormal_data(500)


def has_low_loss(model, y=Y):
    return compute_mean_loss(LOSS, y, model.fit(X, y).predict(X)) < 0.3


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize(
    "built_in_objective", ["reg:tweedie", "reg:gamma", "count:poisson", "reg:absoluteerror"]
)
def test_incompatible_objective_raises(is_wrapped, built_in_objective):
    with pytest.raises(ValueError, match=f"{built_in_objective}.*Omit it"):
        xgb.train(
            {"objective": built_in_objective},
            xgb.DMatrix(X, Y),
            2,
            obj=create_objective("xgboost", LOSS, is_wrapped),
        )


def test_squared_error_objective_has_no_effect():
    matrix, params = xgb.DMatrix(X, Y), bl.xgboost.params(LOSS, Y)
    actual, expected = (
        xgb.train(params | built_in_objective, matrix, 5, obj=bl.xgboost.objective(LOSS)).predict(
            matrix
        )
        for built_in_objective in ({"objective": "reg:squarederror"}, {})
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_random_forest_raises(is_wrapped):
    with pytest.raises(ValueError, match=r"forest.*XGBRegressor"):
        xgb.XGBRFRegressor(
            n_estimators=5, objective=create_objective("xgboost", LOSS, is_wrapped)
        ).fit(X, Y)
    assert has_low_loss(
        make_objective_model("xgboost", LOSS, Y, 30, num_parallel_tree=2, subsample=0.8)
    )


def test_call_without_booster_raises():
    matrix, objective = xgb.DMatrix(X, Y), bl.xgboost.objective(LOSS)
    params = bl.xgboost.params(LOSS, Y)
    booster = xgb.Booster(params, [matrix])
    for arguments in (np.zeros(len(Y)), matrix), (Y, np.zeros(len(Y))):
        with pytest.raises(ValueError, match=r"no booster.*Booster\.update"):
            objective(*arguments)
    for i in range(5):
        booster.update(matrix, i, fobj=objective)
    trained = xgb.train(params, matrix, 5, obj=objective)
    assert np.array_equal(booster.predict(matrix), trained.predict(matrix))


def test_set_param_is_tracked(monkeypatch):
    states = record_states(monkeypatch)
    matrix, objective = xgb.DMatrix(X, Y), bl.xgboost.objective(LOSS)
    booster = xgb.Booster({"eta": 0.25, "nthread": 1, "base_score": 0}, [matrix])
    for iteration, update in enumerate([{}, {"learning_rate": 0.5, "reg_lambda": 7}, {}]):
        booster.set_param(update)
        booster.update(matrix, iteration, fobj=objective)
    assert [(state.learning_rate, state.l2_penalty) for state in states] == [
        (0.25, 1),
        (0.5, 7),
        (0.5, 7),
    ]
    assert states[-1].cumulative_learning_rate == 0.75
    booster.set_param("max_delta_step", 1e-3)
    with pytest.raises(ValueError, match="max_delta_step"):
        booster.update(matrix, 3, fobj=objective)


@pytest.mark.parametrize("source", ["estimator", "booster", "path", "buffer"])
def test_continued_model_keeps_base_score(source, tmp_path):
    first = make_regressor("xgboost", 30).fit(X, Y)
    first.save_model(path := tmp_path / "model.json")
    booster = first.get_booster()
    sources = {"estimator": first, "booster": booster, "path": path, "buffer": booster.save_raw()}
    with pytest.raises(ValueError, match=r"base_score is \[0.0\], but xgb_model"):
        make_objective_model("xgboost", LOSS, Y, 3).fit(X, Y, xgb_model=sources[source])
    second = make_objective_model("xgboost", LOSS, Y, 3, base_score=None)
    second.fit(X, Y, xgb_model=sources[source])
    assert compute_mean_loss(LOSS, Y, second.predict(X)) < compute_mean_loss(
        LOSS, Y, first.predict(X)
    )
