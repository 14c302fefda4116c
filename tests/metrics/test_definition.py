import inspect
import pickle
from dataclasses import replace

import pytest

from boostloss import metrics as m

Y, P = [3, 1, 200, 2], [1, 2, 100, 250]
HISTORY = [1, 4, 0, 7]


@pytest.mark.parametrize("name", [*m.names(), "pinball", "coverage"])
def test_metric_function_has_signature_and_pickles(name):
    function = getattr(m, name)
    assert list(inspect.signature(function).parameters)[:2] in (
        ["y_true", "y_pred"],
        ["y_true", "lower"],
    )
    assert pickle.loads(pickle.dumps(function)) is function
    assert pickle.loads(pickle.dumps(m.as_metric(function))).name == name
    assert name in m.__all__


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: m.mase(Y, P, y_train=HISTORY, seasonality=0), ValueError, "seasonality"),
        (lambda: m.mase(Y, P, y_train=HISTORY, seasonality=1.5), ValueError, "seasonality"),
        (lambda: m.spec(Y, P, sample_weight=Y), TypeError, "spec.*sample_weight"),
        (lambda: m.as_metric("coverage").penalty([0.8]), ValueError, "nominal level"),
    ],
)
def test_invalid_kwargs_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "expected"), [("mae", [-2, 3]), ("fill_rate", [2, -3]), ("bias", [2, 3])]
)
def test_penalty_follows_direction(name, expected):
    assert m.as_metric(name).penalty([-2, 3]).tolist() == expected


def test_using_binds_kwargs_and_names_scalars():
    metric = m.as_metric("mase").using(y_train=HISTORY, seasonality=2)
    assert metric.name == "mase(seasonality=2)"
    assert metric(Y, P) == m.mase(Y, P, y_train=HISTORY, seasonality=2)
    assert metric(Y, P, seasonality=1) == m.mase(Y, P, y_train=HISTORY)


@pytest.mark.parametrize(("quantiles", "expected"), [((0.1, 0.9), 0.1), ((0.9,), 0.2)])
def test_coverage_penalty_is_distance_from_nominal_level(quantiles, expected):
    metric = replace(m.as_metric("coverage"), quantiles=quantiles)
    assert metric.penalty(0.7) == pytest.approx(expected)
