"""Common parameters and label defects, compared with built-in L1 under the same conditions."""

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.frameworks import (
    L1_OBJECTIVES,
    compute_mean_loss,
    make_lognormal_data,
    make_objective_model,
    make_regressor,
)
from tests.objective_helpers import each_booster_framework, each_interface, parametrize_pairwise

LOSS, ROWS = bl.MAAPE(), 2000
X, LOGNORMAL = make_lognormal_data(2 * ROWS)
NOISE = np.random.default_rng(1).normal(size=2 * ROWS)
NARROW = 1000 + 10 * X[:, 0] + 5 * X[:, 1] + 3 * NOISE
TRAIN, TEST = slice(ROWS), slice(ROWS, None)


def compute_test_loss(interface, framework, y, y_train=None, loss=LOSS, X=X, **params):
    """Return the loss on the second half, after training on the first half or on ``y_train``."""
    y_train, params = y[TRAIN] if y_train is None else y_train, {"max_depth": 4, **params}
    if interface == "objective":
        model = make_objective_model(framework, loss, y_train, **params)
    elif interface == "estimator":
        model = bl.BoostedRegressor(make_regressor(framework, **params), loss)
    else:
        model = make_regressor(framework, objective=L1_OBJECTIVES[framework], **params)
    return compute_mean_loss(loss, y[TEST], model.fit(X[TRAIN], y_train).predict(X[TEST]))


def compute_ratio_to_l1(interface, *arguments, **params):
    return compute_test_loss(interface, *arguments, **params) / compute_test_loss(
        "l1", *arguments, **params
    )


def corrupt_labels(y, count, value):
    return np.concatenate([np.full(count, value), y[count:ROWS]])


def make_panel():
    """Return series with scales from 0.1 to 100,000. One feature is the scale, with noise."""
    scale = 10 ** np.random.default_rng(2).uniform(-1, 5, 2 * ROWS)
    return np.column_stack([scale * np.exp(0.05 * NOISE), X]), scale * LOGNORMAL**0.6


@each_interface
@pytest.mark.parametrize(
    ("framework", "unit", "params"),
    [
        ("xgboost", 1, {"min_child_weight": 100}),
        ("xgboost", 1, {"reg_lambda": 100}),
        ("xgboost", 1e-3, {"reg_alpha": 10}),
        ("xgboost", 1e-2, {"gamma": 1}),
        ("lightgbm", 1e-2, {"min_split_gain": 0.1}),
        ("lightgbm", 1, {"min_child_weight": 100}),
        ("lightgbm", 1, {"reg_lambda": 100}),
        ("lightgbm", 1e-3, {"reg_alpha": 10}),
        ("lightgbm", 1, {"use_quantized_grad": True}),
    ],
    ids=str,
)
def test_regularization_and_quantization(interface, framework, unit, params):
    assert compute_ratio_to_l1(interface, framework, unit * LOGNORMAL, **params) < 1.05


@pytest.mark.parametrize("penalty", ["reg_lambda", "reg_alpha"])
def test_lightgbm_penalty_on_narrow_labels(penalty):
    assert compute_ratio_to_l1("objective", "lightgbm", NARROW, **{penalty: 30}) < 1.1


def test_lightgbm_penalty_with_unbalanced_gradients():
    y = 1000 * np.exp(0.1 * X[:, 0] + 0.4 * NOISE)
    assert compute_ratio_to_l1("objective", "lightgbm", y, reg_lambda=1000) < 1.05


@each_interface
@each_booster_framework
def test_column_sampling_on_mixed_scales(interface, framework):
    X, y = make_panel()
    assert compute_ratio_to_l1(interface, framework, y, X=X, colsample_bytree=0.8) < 1


@each_interface
def test_placeholder_labels(interface, framework):
    assert (
        compute_ratio_to_l1(
            interface, framework, LOGNORMAL, corrupt_labels(LOGNORMAL, 20, 99_999_999)
        )
        < 1.05
    )


@each_interface
@each_booster_framework
def test_zeros_among_narrow_labels(interface, framework):
    assert compute_ratio_to_l1(interface, framework, NARROW, corrupt_labels(NARROW, 10, 0)) < 1.1


@each_interface
@each_booster_framework
def test_small_skewed_errors(interface, framework):
    y = 500 + 20 * X[:, 0] + 3 * np.random.default_rng(3).exponential(size=2 * ROWS) ** 2
    assert compute_ratio_to_l1(interface, framework, y, loss=bl.MAPE()) < 1.05


@each_interface
def test_signed_labels(interface, framework):
    assert (
        compute_ratio_to_l1(interface, framework, 3 + 10 * X[:, 0] + 5 * X[:, 1] + 2 * NOISE) < 1.1
    )


@each_booster_framework
def test_late_rounds_are_stable(framework):
    X, y = make_panel()
    model = make_objective_model(framework, LOSS, y[TRAIN], 120).fit(X[TRAIN], y[TRAIN])

    def predict_at_round(round_count):
        if framework == "xgboost":
            return model.predict(X[TEST], iteration_range=(0, round_count))
        return model.predict(X[TEST], num_iteration=round_count)

    curve = np.array(
        [
            compute_mean_loss(LOSS, y[TEST], predict_at_round(round_count))
            for round_count in range(80, 121)
        ]
    )
    assert (curve[1:] / curve[:-1]).max() < 1.03


@each_interface
@pytest.mark.parametrize("value", [0, 1e7])
def test_loss_is_continuous_in_outlier_count(interface, value):
    """The counts straddle 1% and 2% of the rows, where the labels' trimmed means begin."""
    counts = 0, 1, 20, 21, 40, 41
    losses = [
        compute_test_loss(
            interface, "lightgbm", LOGNORMAL, corrupt_labels(LOGNORMAL, n, value), rounds=50
        )
        for n in counts
    ]
    assert max(losses) < 1.05 * min(losses)


@each_interface
def test_scaled_squared_on_sparse_long_tailed_counts(interface, framework):
    rng = np.random.default_rng(4)
    is_nonzero = X[:, 0] + rng.logistic(size=2 * ROWS) > 0.5
    y = is_nonzero * np.ceil(np.exp(1 + X[:, 1] + NOISE))
    loss = bl.ScaledSquared().resolve(y[TRAIN])
    weights = 1 / np.maximum(y[TRAIN], loss.threshold) ** 2
    baseline = make_regressor(framework, max_depth=4)
    baseline.fit(X[TRAIN], y[TRAIN], sample_weight=weights / weights.mean())
    expected = compute_mean_loss(loss, y[TEST], baseline.predict(X[TEST]))
    assert compute_test_loss(interface, framework, y, loss=loss) < 1.1 * expected


def test_outliers_do_not_shift_quantile():
    y = 1000 + NOISE + 300 * (np.arange(2 * ROWS) % 50 == 0)
    group = np.arange(2 * ROWS)[:, None] % 4 // 2
    loss = bl.Pinball(0.25)
    p = make_objective_model("xgboost", loss, y, 200).fit(group, y).predict(group)
    assert np.mean(y <= p) == pytest.approx(0.25, abs=0.015)


@parametrize_pairwise(
    "function",
    [lambda y, p: np.minimum(np.abs(p - y), 10), lambda y, p: 1 - np.exp(-(((p - y) / 10) ** 2))],
    by_interface=True,
)
def test_loss_with_absolute_cap(interface, framework, function):
    assert (
        compute_ratio_to_l1(interface, framework, LOGNORMAL, loss=bl.from_function(function)) < 1.1
    )


def test_log_link_fits_many_series():
    series = np.arange(2 * ROWS) % 40
    y = 10 ** np.random.default_rng(5).uniform(-1, 5, 40)[series] * np.exp(0.05 * NOISE)
    ids = pd.DataFrame({"series": pd.Categorical(series)})
    assert compute_test_loss("estimator", "lightgbm", y, X=ids, min_data_per_group=40) < 0.06
