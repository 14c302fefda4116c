import numpy as np
import pytest

from boostloss import metrics as m
from tests.metrics import oracles

Y, P = [3, 1, 200, 2], [1, 2, 100, 250]
DEMAND = [0, 0, 5, 6, 0, 5, 0, 0, 0, 8, 0, 0, 6, 0]
EARLY = [0, 0, 5, 6, 0, 5, 0, 0, 8, 0, 0, 0, 6, 0]
LATE = [0, 0, 5, 6, 0, 5, 0, 0, 0, 0, 8, 0, 6, 0]


def test_spec_matches_reference_on_long_series():
    rng = np.random.default_rng(0)
    y, p = rng.poisson(0.5, 400), rng.uniform(0, 1, 400)
    assert m.spec(y, p, a1=0.6) == pytest.approx(
        oracles.compute_spec(y.tolist(), p.tolist(), a1=0.6)
    )


def test_spec_is_exact_on_million_periods():
    y = np.tile([0.0, 3.0], 500_000)
    assert m.spec(y, np.roll(y, -1)) == 0.25 * 3 / 2


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rate", [0.1, 0.7, 1 / 3])
def test_nos_ignores_rounding_error(dtype, rate):
    y = np.zeros(3000)
    y[29::30] = round(30 * rate)
    assert m.nos(y, np.full(3000, rate, dtype)) == 0


def test_nos_detects_small_relative_shortage():
    assert m.nos([1e9, 1], [1e9, 0]) == 1


@pytest.mark.parametrize(
    ("name", "y", "p", "kwargs", "expected"),
    [
        ("spec", DEMAND, EARLY, {}, 0.142857142857),
        ("spec", DEMAND, EARLY, {"a1": 0.1, "a2": 0.9}, 0.514285714286),
        ("spec", DEMAND, LATE, {}, 0.428571428571),
        ("spec", DEMAND, [0] * 14, {}, 61.553571428571),
        ("spec", DEMAND, [2] * 14, {}, 1.75),
        ("spec", [0], [-2], {}, 1.5),
        ("spec", [-1, 3], [-1, 3], {}, 0),
        ("cfe", [0, 0, 0], [1, 1, 1], {}, -3),
        ("pis", [0, 0, 0], [1, 1, 1], {}, 6),
    ],
)
def test_reference_values(name, y, p, kwargs, expected):
    assert getattr(m, name)(y, p, **kwargs) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: m.spec(Y, P, a1=-1), ValueError, "a1"),
    ],
)
def test_invalid_arguments_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()
