"""With enough rows and rounds, each group reaches the minimum loss of a constant."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import boostloss as bl
from tests.frameworks import (
    compute_mean_loss,
    fit_objective_model,
    make_objective_model,
    make_regressor,
    make_segmented_data,
)
from tests.objective_helpers import parametrize_pairwise

GROUP = np.arange(4500) % 3
X = GROUP[:, None]
NORMAL = np.random.default_rng(0).normal(size=len(GROUP))
NOISES = {"0.1%": [0.001] * 3, "5%": [0.05] * 3, "50%": [0.5] * 3, "mixed": [0.5, 0.001, 0.05]}
LOSSES = [bl.MAAPE(), bl.MAPE().asymmetric(under=9), bl.Pinball(0.05), bl.MAAPE() + bl.Squared()]
LEARNING_RATES = {"xgboost": 0.3, "lightgbm": 0.1, "catboost": 0.1}


def fit_and_predict(interface, framework, loss, y):
    if interface == "objective":
        model = make_objective_model(framework, loss, y, 200, max_depth=2)
    else:
        model = bl.BoostedRegressor(make_regressor(framework, 200, max_depth=2), loss)
    return model.fit(X, y).predict(X)


@parametrize_pairwise(
    ("loss", "noise"),
    [(loss, noise) for i, loss in enumerate(LOSSES) for noise in list(NOISES)[i % 2 :: 2]],
    ids=str,
    by_interface=True,
)
def test_groups_reach_best_constant(interface, framework, noise, loss):
    y = 10 * 5.0**GROUP * np.exp(np.take(NOISES[noise], GROUP) * NORMAL)
    loss, p = loss.resolve(y), fit_and_predict(interface, framework, loss, y)
    for group in range(3):
        labels = y[group == GROUP]
        candidates = np.quantile(labels, np.linspace(0.005, 0.995, 100))
        minimum = min(
            compute_mean_loss(loss, labels, np.full_like(labels, constant))
            for constant in candidates
        )
        assert compute_mean_loss(loss, labels, p[group == GROUP]) < 1.01 * minimum


@parametrize_pairwise(("under", "over"), [(9, 1), (1, 19)], by_interface=True)
def test_asymmetric_cost_reaches_quantile_level(interface, framework, under, over):
    y = 10 * 5.0**GROUP + NORMAL  # The noise does not grow with the level.
    covered = y <= fit_and_predict(interface, framework, bl.Absolute().asymmetric(under, over), y)
    fractions = np.bincount(GROUP, covered) / np.bincount(GROUP)
    assert fractions == pytest.approx([under / (under + over)] * 3, abs=0.015)


@parametrize_pairwise(
    "loss",
    [bl.MAAPE(), bl.ScaledSquared(), bl.MAPE().asymmetric(under=4), bl.MAAPE() + bl.Squared()],
    ids=repr,
)
def test_groups_reach_loss_minimum(framework, loss):
    X, y, group = make_segmented_data([10, 30], rows=3000, noise=0.4)
    loss = loss.resolve(y)
    p = make_objective_model(framework, loss, y, 150).fit(X[:, :1], y).predict(X[:, :1])
    for rows in group == 0, group == 1:

        def compute_group_loss(constant, rows=rows):
            return compute_mean_loss(loss, y[rows], np.full(rows.sum(), constant))

        assert (
            compute_group_loss(p[rows][0])
            < 1.002 * minimize_scalar(compute_group_loss, bounds=(1, 60)).fun
        )


def create_quantile_model(framework, level):
    params = {
        "xgboost": {"objective": "reg:quantileerror", "quantile_alpha": level},
        "lightgbm": {"objective": "quantile", "alpha": level},
        "catboost": {"loss_function": f"Quantile:alpha={level}"},
    }
    return make_regressor(framework, learning_rate=LEARNING_RATES[framework], **params[framework])


@parametrize_pairwise(
    ("is_skewed", "level", "limit"),
    [
        (False, 0.05, 1.2),
        (False, 0.9, 1.15),
        (False, 0.99, 1.45),
        (True, 0.99, 1.45),
        (True, 0.05, 1.2),
        (True, 0.9, 1.15),
    ],
)
def test_pinball_matches_built_in(framework, level, limit, is_skewed):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(14_000, 4))
    y = X[:, 0] + 0.5 * rng.normal(size=len(X))
    y, loss = np.exp(y) if is_skewed else 60 + 8 * y, bl.Pinball(level, scale=1)
    models = (
        fit_objective_model(
            framework, loss, X[:4000], y[:4000], learning_rate=LEARNING_RATES[framework]
        ),
        create_quantile_model(framework, level).fit(X[:4000], y[:4000]),
    )
    actual, expected = (
        compute_mean_loss(loss, y[4000:], model.predict(X[4000:])) for model in models
    )
    assert actual < limit * expected


def test_lightgbm_splits_from_extreme_quantile():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = np.exp(X[:, 0] + 2 * rng.normal(size=3000))
    p = fit_objective_model("lightgbm", bl.Pinball(0.99), X, y).predict(X)
    assert np.mean(y <= p) == pytest.approx(0.99, abs=0.01)


def test_asymmetry_varies_by_row(framework):
    def compute_cost(y, p):
        shortage = np.where(y > 50, 9.0, 1 / 9)
        return np.maximum(shortage * (y - p), p - y)

    group = np.arange(4000) % 2
    y = 20 + 60 * group + np.random.default_rng(0).normal(size=4000)
    p = fit_objective_model(
        framework, bl.from_function(compute_cost), group[:, None], y, 200
    ).predict(group[:, None])
    assert np.bincount(group, y <= p) / 2000 == pytest.approx([0.1, 0.9], abs=0.015)
