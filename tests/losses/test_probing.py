import math
from functools import partial

import dask.array as da
import numpy as np
import pytest

import boostloss as bl
from tests.formula_checks import Y
from tests.sample_losses import compute_fair_loss

INF, TINY = math.inf, math.nextafter(0, 1)


@pytest.mark.parametrize(
    ("function", "domain"),
    [
        (lambda y, p: np.exp(y - p) - (y - p) - 1, (-INF, -INF)),
        (lambda y, p: np.abs(p - y) / np.abs(y), (-INF, -INF)),
        (lambda y, p: np.abs(p - y) / y, (TINY, -INF)),
        (lambda y, p: np.abs(p - y) / np.maximum(y, p), (0, -INF)),
        (lambda y, p: y * (p - y) ** 2, (0, -INF)),
        (lambda y, p: p - y * np.log(p), (0, 0)),
        (lambda y, p: (np.sqrt(p) - np.sqrt(y)) ** 2, (0, 0)),
        (lambda y, p: np.abs(p - y) / (y + p), (0, 0)),
        (lambda y, p: np.abs(p - y) / np.abs(p), (0, 0)),
        (lambda y, p: np.log((p + 3) / (y + 3)) ** 2, (math.nextafter(-3, 0), -3)),
        (lambda y, p: np.abs(np.log(p - 5) - np.log(y - 5)), (math.nextafter(5, 6), 5)),
    ],
)
def test_domain_bounds(function, domain):
    assert bl.from_function(function).domain == domain


@pytest.mark.parametrize("collect", [np.array, partial(da.from_array, chunks=300)])
@pytest.mark.parametrize(
    ("function", "label", "message"),
    [
        (lambda y, p: abs(p - y) / abs(y), 0, "not finite at a label of zero.*np.maximum"),
        (lambda y, p: abs(p - y) / (abs(y) + abs(p)), 0, "not finite at a label of zero"),
        (lambda y, p: np.log(p / y) ** 2, 0, "above 0"),
        (lambda y, p: (np.sqrt(p) - np.sqrt(y)) ** 2, -1, "at least 0"),
        (lambda y, p: abs(p - y) / abs(y - 2.25), 2.25, "not finite at y = 2.25"),
        (lambda y, p: np.exp(y - p) - (y - p) - 1, 5000, "not finite at y = 5000.*scale"),
        (lambda y, p: abs(p - y) * (50 - y), 70, "not minimal at p == y: for y = 70"),
    ],
)
def test_single_invalid_label_raises(function, label, message, collect):
    loss, y = bl.Squared(1) * 1e-9 + bl.from_function(function), np.linspace(1, 4, 1001)
    assert loss.resolve(collect(y)) == loss
    y[617] = label
    with pytest.raises(ValueError, match=message):
        loss.resolve(collect(y))
    assert loss.resolve(collect(y), collect(1.0 * (y != label))) == loss


@pytest.mark.parametrize("unit", [1e-9, 1e-3, 1, 1e9])
@pytest.mark.parametrize(
    "function",
    [
        compute_fair_loss,
        lambda y, p: p - y * np.log(p),
        lambda y, p: 1e6 * (y * np.log(y / p) - y + p),
        lambda y, p: y**0.99 / -0.0099 + y * p**-0.01 / 0.01 + p**0.99 / 0.99,
        lambda y, p: p * p - 2 * p * y + y * y,
    ],
)
def test_rounding_error_is_tolerated(function, unit):
    loss = bl.from_function(function)
    assert loss.resolve(unit * Y**3) == loss
