import signal
from contextlib import suppress

import catboost as cb
import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from boostloss._backends.catboost.objective import BatchMetric, BatchObjective
from tests.frameworks import (
    compute_mean_loss,
    fit_objective_model,
    make_lognormal_data,
    make_objective_model,
    make_regressor,
)

LOSS = bl.MAAPE()
X, NOISE = np.random.default_rng(0).normal(size=(2, 9000, 4))
NARROW = 500 + 25 * X[:, 0] + 5 * NOISE[:, 0]
TRAIN, TEST = slice(1000), slice(1000, None)


@pytest.mark.parametrize(
    "loss",
    [LOSS, bl.from_function(lambda y, p: np.maximum(abs(p - y) - 1, 0))],
    ids=["kink", "band"],
)
def test_zero_gradients_do_not_raise(loss):
    group = (X[TRAIN, :1] > 0) * 1.0
    y = np.where(group[:, 0], 900.0, 12.0)
    for model in (
        fit_objective_model("catboost", loss, group, y, 400, learning_rate=0.3),
        bl.BoostedRegressor(
            cb.CatBoostRegressor(400, 0.3, silent=True, allow_writing_files=False), loss
        ).fit(group, y),
    ):
        assert model.predict(group) == pytest.approx(y, abs=1.2)


@pytest.mark.parametrize(
    ("grow_policy", "change"),
    [
        *(("SymmetricTree", change) for change in ("none", "labels", "rows", "eval_set")),
        ("Depthwise", "none"),
        ("Lossguide", "labels"),
    ],
)
def test_continued_training_adds_each_tree_once(grow_policy, change, tmp_path):
    X, y = make_lognormal_data(600)
    rows = slice(300, 600) if change == "rows" else slice(300)
    new_X, new_y = X[rows], y[rows] * (1.5 if change == "labels" else 1)
    fit_params = {"eval_set": (X, y), "use_best_model": False} if change == "eval_set" else {}

    def fit_model(X, y, init_model):
        model = make_objective_model("catboost", LOSS, y, 5, grow_policy=grow_policy)
        return model.fit(X, y, init_model=init_model, **fit_params)

    model = fit_model(X[:300], y[:300], bl.catboost.initial_model(LOSS, y, grow_policy=grow_policy))
    path = str(tmp_path / "model.cbm")
    for expected_tree_count in 11, 16, 21:
        model.save_model(path)
        model = fit_model(new_X, new_y, model)
        assert model.tree_count_ == expected_tree_count
        assert np.array_equal(model.predict(X), fit_model(new_X, new_y, path).predict(X))
        logged_loss = model.evals_result_["learn"][LOSS.name][-1]
        assert compute_mean_loss(LOSS, new_y, model.predict(new_X)) == pytest.approx(
            logged_loss, rel=1e-5
        )


def test_model_as_own_init_model():
    X, y = make_lognormal_data(300)
    model = fit_objective_model("catboost", LOSS, X, y, 5)
    assert model.fit(X, y, init_model=model).tree_count_ == 11


@pytest.mark.parametrize("pool_type", ["baseline", "text"])
def test_continued_training_with_baseline_or_text(pool_type):
    X, y = make_lognormal_data(300)
    frame = pd.DataFrame({"x": X[:, 0], "note": [f"a{i % 7} b{i % 5} c" for i in range(300)]})
    if pool_type == "text":
        pool = cb.Pool(frame, y, text_features=["note"])
    else:
        pool = cb.Pool(X, y, baseline=np.full(300, 10.0))
    first = make_objective_model("catboost", LOSS, y, 5).fit(pool)
    assert (
        make_objective_model("catboost", LOSS, y, 5).fit(pool, init_model=first).tree_count_ == 10
    )


def test_subclass_can_copy_parameters_in_fit():
    class LoggingRegressor(cb.CatBoostRegressor):
        def __init__(self, log, **params):
            super().__init__(**params)
            self.log = log

        def fit(self, features, labels, init_model):
            self.log.append(self.get_params())
            return super().fit(features, labels, init_model=init_model)

    y = NARROW[TRAIN]
    params = make_objective_model("catboost", LOSS, y, 5).get_params()
    first = LoggingRegressor([], **params).fit(X[TRAIN], y, bl.catboost.initial_model(LOSS, y))
    expected = fit_objective_model("catboost", LOSS, X[TRAIN], y, 5).predict(X[TEST])
    assert np.array_equal(first.predict(X[TEST]), expected)
    assert LoggingRegressor([], **params).fit(X[TRAIN], y, first).tree_count_ == 11


@pytest.mark.parametrize("is_discarded", [False, True])
@pytest.mark.parametrize("method", ["calc_ders_range", "evaluate"])
def test_sigint_raises_keyboard_interrupt(method, is_discarded, monkeypatch, request):
    cls = BatchMetric if method == "evaluate" else BatchObjective
    original_method = getattr(cls, method)

    def send_sigint(*arguments):
        with suppress(KeyboardInterrupt if is_discarded else ()):
            signal.raise_signal(signal.SIGINT)
        return original_method(*arguments)

    monkeypatch.setattr(cls, method, send_sigint)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    X, y = make_lognormal_data(200)
    with pytest.raises(KeyboardInterrupt):
        fit_objective_model("catboost", bl.MAAPE(), X, y, 2)
    with pytest.raises(KeyboardInterrupt):
        bl.BoostedRegressor(make_regressor("catboost", 2), bl.MAAPE()).fit(X, y)
