import math

import numpy as np
import pytest

import boostloss as bl
from boostloss import metrics as m

Y, P = [3, 1, 200, 2], [1, 2, 100, 250]


@pytest.mark.parametrize("row_count", [50, 70_000])
@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("smape", bl.SMAPE()),
        ("pinball", bl.Pinball(scale=1)),
        ("maape", bl.MAAPE()),
        ("scaled_mae", bl.MAPE("auto")),
        ("scaled_mse", bl.ScaledSquared()),
    ],
)
def test_loss_metrics_match_weighted_mean_loss(name, loss, row_count):
    rng = np.random.default_rng(1)
    y, p, weights = (
        rng.poisson(2, row_count),
        rng.gamma(2, 1, row_count),
        rng.uniform(0, 2, row_count),
    )
    expected = np.average(loss.resolve(y, weights).value(y, p), weights=weights)
    assert getattr(m, name)(y, p, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "y", "p", "kwargs", "expected"),
    [
        ("maape", [0, 0, 2, 4], [0, 1, 1, 4], {}, 0.5086109839),
        ("maape", [-2, 2], [-1, 1], {}, 0.4636476090),
        ("maape", [0, 2], [1, 2], {"threshold": 1}, math.pi / 8),
        ("maape", [0, 2], [2, 2], {"threshold": "auto"}, math.pi / 8),
        ("mape", [0, 2], [1, 1], {"threshold": "auto"}, 0.5),
        ("scaled_mae", [0, 2, 8], [1, 2, 0], {}, 0.5),
        ("scaled_mse", [0, 2, 8, 8], [1, 2, 0, 8], {}, 0.3125),
    ],
)
def test_reference_values(name, y, p, kwargs, expected):
    assert getattr(m, name)(y, p, **kwargs) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: m.mape([0, 1], [1, 1]), ValueError, "threshold"),
        (lambda: m.rmspe([0, 1], [1, 1]), ValueError, "threshold"),
        (lambda: m.rmsle([1, 1], [1, -1]), ValueError, "above -1, but row 1"),
        (lambda: m.rmsle([1, -3], [1, 1]), ValueError, "labels above -1"),
        (lambda: m.scaled_mse([0, 0], [1, 1]), ValueError, "all zero"),
        (lambda: m.scaled_mae(Y, P, threshold=-1), ValueError, "threshold"),
        (lambda: m.maape(Y, P, threshold=np.inf), ValueError, "threshold"),
    ],
)
def test_invalid_arguments_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()
