import re

import numpy as np
import pytest

import boostloss as bl
from tests.frameworks import make_lognormal_data, make_objective_model, make_regressor
from tests.sample_losses import NAMED


class ConfigurableLoss(bl.RelativeLoss):
    option: object = None

    def shape(self, r, xp):
        return r * r


class RenamedLoss(ConfigurableLoss):
    name = "cost (EUR): net/gross"


def compute_error(y, p):
    return np.abs(p - y)


def assert_valid_in_mlflow(metric_name):
    """MLflow's rule on Windows, the stricter one, for the key that autologging builds."""
    key = f"validation_0-{metric_name}"
    assert re.fullmatch(r"[/\w.\- ]*", key)
    assert not key.endswith((".", " "))
    assert len(key.encode()) <= 250


LONG_SUM = sum(bl.Pinball(quantile / 20) for quantile in range(1, 20))
OPTIONS = [(1, 2), [1, 2], "a b", "a:b", "a_b", "a/../b", "b.", {"a": 1}, -1e20, "é" * 300, True]


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (bl.MAAPE(), "maape"),
        (bl.MAAPE(threshold=1), "maape_threshold_1.0"),
        (bl.MAPE(threshold="auto"), "scaled_mae_threshold_auto"),
        (bl.Pinball(0.9), "pinball_quantile_0.9_scale_auto"),
        (bl.Huber(1e-6), "huber_scale_1e-06"),
        (1e16 * bl.Squared(scale=1e20), "1e16_squared_scale_1e20"),
        (0.7 * bl.MAAPE() + 0.3 * bl.Squared(), "0.7_maape_plus_0.3_squared"),
        (bl.SMAPE().asymmetric(under=3), "smape_under_3.0_over_1.0"),
        (ConfigurableLoss(option=np.float64(0.5)), "ConfigurableLoss_option_0.5"),
        (bl.from_function(compute_error), "compute_error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_name_format(loss, expected):
    assert loss.name == expected


def test_names_are_valid_and_distinct():
    losses = [
        *NAMED,
        *(2 * loss.asymmetric(over=1e17) for loss in NAMED),
        *(ConfigurableLoss(option=option) for option in OPTIONS),
        *(bl.from_function(compute_error, name=name) for name in ("a(b)", "a[b]", "..", "x" * 300)),
        LONG_SUM,
        LONG_SUM + bl.MAAPE(),
        RenamedLoss() + bl.MAAPE(),
    ]
    assert len({loss.name for loss in losses}) == len(losses)
    for loss in losses:
        assert_valid_in_mlflow(f"mean_{loss.name}_non_zero")


@pytest.mark.parametrize("framework", ["xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize("interface", ["objective", "estimator"])
@pytest.mark.parametrize(
    "loss", [bl.MAAPE(1e-5), LONG_SUM, RenamedLoss()], ids=["exponent", "long", "overridden"]
)
def test_logged_names_are_valid(framework, interface, loss):
    X, y = make_lognormal_data(200)
    loss = loss.resolve(y)
    if interface == "estimator":
        estimator = bl.BoostedRegressor(make_regressor(framework, 2), loss)
        model = estimator.fit(X, y, eval_set=(X, y)).estimator_
    elif framework == "xgboost":
        model = make_objective_model(framework, loss, y, 2, eval_metric=bl.xgboost.metric(loss))
        model.fit(X, y, eval_set=[(X, y)], verbose=False)
    elif framework == "lightgbm":
        model = make_objective_model(framework, loss, y, 2)
        model.fit(X, y, eval_set=[(X, y)], eval_metric=bl.lightgbm.metric(loss))
    else:
        model = make_objective_model(framework, loss, y, 2)
        model.fit(X, y, init_model=bl.catboost.initial_model(loss, y))
    logged_names = {name for history in model.evals_result_.values() for name in history}
    assert logged_names
    for name in logged_names:
        assert_valid_in_mlflow(name)
    assert isinstance(loss, RenamedLoss) or loss.name in logged_names
