import math
import pickle
from functools import partial

import numpy as np
import pytest
from scipy import special

import boostloss as bl
from tests.formula_checks import P, Y
from tests.sample_losses import compute_fair_loss


@pytest.mark.parametrize(
    ("named", "function"),
    [
        (bl.Absolute(1), lambda y, p: np.sqrt((y - p) ** 2)),
        (bl.Squared(1), lambda y, p: np.abs(y - p) ** 2),
        (bl.Pinball(0.9, scale=1), lambda y, p: (y - p) * (0.9 - (y < p))),
        (bl.Huber(1), lambda y, p: np.where(abs(y - p) < 1, abs(y - p) ** 2 / 2, abs(y - p) - 0.5)),
        (bl.LogCosh(1e-3), lambda y, p: np.log(np.cosh((p - y) / 1e-3))),
        (bl.SMAPE(), lambda y, p: 2 * np.abs(y - p) / (np.abs(y) + np.abs(p))),
        (bl.MAAPE(1), lambda y, p: np.arctan(np.abs(y - p) / np.maximum(np.abs(y), 1))),
        (bl.SquaredLog(), lambda y, p: (np.log1p(p) - np.log1p(y)) ** 2),
        (bl.Tweedie(), lambda y, p: 4 * (y * p**-0.5 + p**0.5 - 2 * y**0.5)),
        (bl.Tweedie(1), lambda y, p: 2 * (special.xlogy(y, y / p) - y + p)),
        (bl.Tweedie(2), lambda y, p: 2 * (np.log(p / y) + y / p - 1)),
    ],
)
def test_function_matches_named_loss(named, function):
    loss, y, p = bl.from_function(function), np.r_[Y, 2], np.r_[P, 2]
    assert loss.domain == named.domain
    assert loss.is_bounded == named.is_bounded
    np.testing.assert_allclose(loss.value(y, p), named.value(y, p), rtol=1e-9, atol=1e-13)
    np.testing.assert_allclose(loss.gradient(y, p), named.gradient(y, p), rtol=1e-9)
    # SMAPE has no second derivative at its kink, which is the last row.
    rows = slice(-1 if isinstance(named, bl.SMAPE) else None)
    np.testing.assert_allclose(loss.hessian(y, p)[rows], named.hessian(y, p)[rows], atol=1e-8)


def test_closures_compare_by_graph():
    def make_shortage_loss(cost):
        return bl.from_function(lambda y, p: np.where(p < y, cost * (y - p), p - y))

    loss = pickle.loads(pickle.dumps(make_shortage_loss(np.float64(4))))
    assert {loss, make_shortage_loss(4), make_shortage_loss(5)} == {
        make_shortage_loss(4),
        make_shortage_loss(5),
    }
    assert loss.gradient([2, 2], [1, 3]).tolist() == [-4, 1]
    assert loss.name == make_shortage_loss(4).name != make_shortage_loss(5).name
    assert bl.from_function(compute_fair_loss).name == "compute_fair_loss"
    assert bl.from_function(compute_fair_loss) == bl.from_function(
        partial(compute_fair_loss), name="other"
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, p: p - y if p > y else y - p, "branch.*np.where"),
        (lambda y, p: max(p - y, y - p), "branch.*np.maximum"),
        (lambda y, p: math.exp(p - y), "math module.*np.exp"),
        (lambda y, p: np.mean((p - y) ** 2), "mean.*one value per row"),
        (lambda y, p: abs(p - y) / y.max(), "max.*beforehand"),
        (lambda y, p: special.erf(abs(p - y)), "erf.*elementwise"),
        (lambda y, p: np.cumsum(abs(p - y)), "cumsum"),
        (lambda y, p: abs(np.asarray(p) - y), "asarray"),
        (lambda y, p: abs(p - y) / len(y), "len"),
        (lambda y, p: [abs(a - b) for a, b in zip(y, p, strict=True)], "loop"),
        (lambda y, p: abs(p - y) * np.ones(7), "names a column"),
        (lambda y, p: abs(p - y)[1:], "index"),
        (lambda y, p: abs(p - y)[p > y], "one value for each row"),
        (lambda y, p: (p - y, 1), "tuple"),
        (lambda y, p: None, "NoneType"),
        (lambda y, p: p**2, "both y and p"),
        (lambda y, p: p - y, "not minimal at p == y: for y = 1 "),
        (lambda y, p: -abs(p - y), "not minimal"),
        (lambda y, p: (p - 1.1 * y) ** 2, "not minimal.*asymmetric"),
        (lambda y, p: (p - y - 0.5) ** 2, "not minimal"),
        (lambda y, p: (p - y) ** 1.5, "not finite at y = 1, p = 0.99.*np.abs"),
        (lambda y, p: np.log(abs(p - y)), "not finite at y = 1, p = 1"),
        (lambda error: error**2, r"f\(y, p\)"),
        ("mae", r"f\(y, p\)"),
    ],
)
def test_invalid_function_raises(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.from_function(function)


@pytest.mark.parametrize(("order", "expected"), [(0, [3, 12]), (1, [-6, 12]), (2, [6, 6])])
def test_average_over_columns(order, expected):
    loss = bl.from_function(lambda y, p, price: price * (p - y) ** 2)
    averaged = loss.average_over_columns({"price": np.array([1.0, 2, 6])})
    assert averaged.evaluate(np.ones(2), np.array([0.0, 3]), np, order).tolist() == expected
