import lightgbm as lgb
import numpy as np
import pytest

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
def test_quantization_without_leaf_renewal_raises(is_wrapped):
    model = make_regressor(
        "lightgbm",
        40,
        objective=create_objective("lightgbm", LOSS, is_wrapped),
        use_quantized_grad=True,
    )
    with pytest.raises(ValueError, match=r"use_quantized_grad.*lightgbm\.params"):
        model.fit(X, Y)
    assert has_low_loss(model.set_params(**bl.lightgbm.params(LOSS, Y)))


def test_quantized_linear_trees_raise():
    params = bl.lightgbm.params(LOSS, Y) | {"linear_tree": True, "use_quantized_grad": True}
    with pytest.raises(ValueError, match=r"use_quantized_grad=True and linear_tree=True"):
        make_objective_model("lightgbm", LOSS, Y, **params).fit(X, Y)


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.parametrize("by_callback", [False, True])
def test_early_stopping_on_default_l2_raises(is_wrapped, by_callback):
    def fit_with_eval_set(**params):
        params |= {} if by_callback else {"early_stopping_round": 3}
        model = make_regressor(
            "lightgbm", 5, objective=create_objective("lightgbm", LOSS, is_wrapped), **params
        )
        callbacks = [lgb.early_stopping(3, verbose=False)] if by_callback else None
        metric = bl.lightgbm.metric(LOSS)
        model.fit(
            X,
            Y,
            eval_set=[make_lognormal_data(100, seed=1)],
            eval_metric=metric,
            callbacks=callbacks,
        )
        return set(model.evals_result_["valid_0"])

    with pytest.raises(ValueError, match=r"l2.*lightgbm\.params.*metric='l2'"):
        fit_with_eval_set()
    assert fit_with_eval_set(**bl.lightgbm.params(LOSS, Y)) == {"maape"}
    assert fit_with_eval_set(metric="l2") == {"l2", "maape"}


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_default_l2_without_early_stopping_is_allowed():
    model = make_regressor("lightgbm", 5, objective=bl.lightgbm.objective(LOSS))
    assert model.fit(X, Y, eval_set=[make_lognormal_data(100, seed=1)]).booster_.num_trees() == 5


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_requested_l2_is_allowed():
    model = make_regressor(
        "lightgbm", 5, objective=bl.lightgbm.objective(LOSS), early_stopping_round=3
    )
    assert model.fit(
        X, Y, eval_set=[make_lognormal_data(100, seed=1)], eval_metric="l2"
    ).best_iteration_


@pytest.mark.parametrize("stopping_rounds", [1, 10])
def test_no_split_raises_before_early_stopping(stopping_rounds):
    params = {
        "objective": bl.lightgbm.objective(LOSS),
        "metric": "l1",
        "extra_trees": True,
        "feature_pre_filter": False,
        "early_stopping_round": stopping_rounds,
        "num_threads": 1,
        "verbose": -1,
    }
    with pytest.raises(ValueError, match="no split"):
        lgb.train(params, lgb.Dataset(X[:35], Y[:35]), valid_sets=[lgb.Dataset(X, Y)])


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_no_split_raises(is_wrapped):
    model = make_regressor(
        "lightgbm",
        objective=create_objective("lightgbm", LOSS, is_wrapped),
        feature_pre_filter=False,
    )
    with pytest.raises(ValueError, match=r"no split.*min_data_in_leaf"):
        model.fit(X[:35], Y[:35])
    assert model.set_params(min_child_samples=3).fit(X[:35], Y[:35]).predict(X).all()


def test_large_min_data_in_leaf_raises():
    X, y = make_lognormal_data(100)
    with pytest.raises(ValueError, match="no split"):
        make_objective_model(
            "lightgbm", LOSS, y, min_child_samples=80, feature_pre_filter=False
        ).fit(X, y)


def test_column_sampling_retries_split():
    X, y = make_lognormal_data(200)
    X = np.column_stack([X[:, 0], *(np.arange(200) % 12 == k for k in range(8))])
    model = make_objective_model(
        "lightgbm", LOSS, y, 40, colsample_bytree=0.3, feature_pre_filter=False
    )
    assert all(model.set_params(random_state=s).fit(X, y).predict(X).all() for s in range(3))


def test_call_without_booster_raises():
    dataset, objective = lgb.Dataset(X, Y).construct(), bl.lightgbm.objective(LOSS)
    with pytest.raises(ValueError, match=r"no booster.*Booster\.update"):
        objective(Y / 2, dataset)
    params = {"objective": "none", "verbose": -1}
    booster = lgb.Booster(params, lgb.Dataset(X, Y))
    for _ in range(5):
        booster.update(fobj=objective)
    trained = lgb.train(params | {"objective": objective}, lgb.Dataset(X, Y), 5)
    assert np.array_equal(booster.predict(X), trained.predict(X))


def test_reset_parameter_is_tracked(monkeypatch):
    states = record_states(monkeypatch)
    updates = [{}, {"eta": 0.5, "reg_lambda": 7}, {"shrinkage_rate": 0.2}, {"learning_rate": 1 / 3}]
    params = {"learning_rate": 1 / 3, "lambda_l2": 1, "verbose": -1, "num_threads": 1}
    booster = lgb.Booster(params, lgb.Dataset(X, Y))
    objective = bl.lightgbm.objective(LOSS)
    for update in updates:
        booster.reset_parameter(update).update(fobj=objective)
    assert [state.learning_rate for state in states] == [1 / 3, 0.5, 0.2, 1 / 3]
    assert [state.l2_penalty for state in states] == [1, 7, 7, 7]
    assert states[-1].cumulative_learning_rate == pytest.approx(1 / 3 + 0.5 + 0.2)
    with pytest.raises(ValueError, match="max_delta_step"):
        booster.reset_parameter({"max_leaf_output": 1e-3}).update(fobj=objective)


@pytest.mark.parametrize(("bagging_freq", "expected"), [(1, 40), (0, 10)])
def test_min_leaf_rows_accounts_for_bagging(bagging_freq, expected, monkeypatch):
    states = record_states(monkeypatch)
    params = {"min_child_samples": 10, "subsample": 0.25, "subsample_freq": bagging_freq}
    make_objective_model("lightgbm", LOSS, Y, 1, **params).fit(X, Y)
    assert states[0].min_leaf_rows == expected


@pytest.mark.parametrize("name", ["feature_fraction", "feature_fraction_bynode"])
def test_column_sampling_is_detected(name, monkeypatch):
    states = record_states(monkeypatch)
    for fraction in 0.5, 1.0:
        make_objective_model("lightgbm", LOSS, Y, 1, **{name: fraction}).fit(X, Y)
    assert [state.has_column_sampling for state in states] == [True, False]


def test_dart_ignores_draws_before_first_round():
    """Requesting the training scores sets dart's flag, and changes when it first draws."""

    def predict_after_training(*, evaluates_first):
        params = {"objective": "none", "boosting": "dart", "num_threads": 1, "verbose": -1}
        booster = lgb.Booster(params, lgb.Dataset(X, Y))
        if evaluates_first:
            booster.eval_train(lambda *_: ("unused", 0.0, False))
        objective = bl.lightgbm.objective(LOSS)
        for _ in range(20):
            booster.update(fobj=objective)
        return booster.predict(X)

    expected = predict_after_training(evaluates_first=True)
    for _ in range(5):
        np.testing.assert_array_equal(predict_after_training(evaluates_first=False), expected)
