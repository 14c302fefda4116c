import numpy as np
import pytest

import boostloss as bl
from boostloss._autodiff.decompositions import PRIMITIVES
from boostloss._autodiff.differentiation import differentiate
from boostloss._autodiff.tracer import trace
from tests.formula_checks import assert_traced_derivatives


@pytest.mark.parametrize("name", sorted(PRIMITIVES - {"where"}))
def test_primitive_derivatives_match_finite_differences(name):
    ufunc, shift = getattr(np, name), 1.1 * (name == "arccosh")
    assert_traced_derivatives(lambda y, p: ufunc(*[p * y / 17 + shift, y - p * p / 3][: ufunc.nin]))


@pytest.mark.parametrize(
    ("function", "operations"),
    [
        (lambda y, p: (p - y) ** 2, ["subtract", "add"]),
        (lambda y, p: np.abs(p - y) + 0 * np.exp(p) + np.log(y), ["subtract", "sign"]),
        (lambda y, p: np.exp(p - y) - (p - y) - 1, ["subtract", "exp", "subtract"]),
    ],
)
def test_derivative_graphs_are_simplified(function, operations):
    nodes = differentiate(trace(lambda y, p: [function(y, p)], 2), 1).nodes
    assert [node[0] for node in nodes if node[0] in PRIMITIVES] == operations


@pytest.mark.parametrize(
    "function",
    [
        lambda y, p: np.where(p > y, np.sqrt(p - y), np.log1p(y - p) + (y - p) ** 1.5),
        lambda y, p: np.maximum(p - y, 0) ** 0.3 + np.sqrt(np.clip(y - p, 0, None)),
        lambda y, p: np.abs(p - y) ** 1.5 + np.hypot(p - y, 0),
        lambda y, p: np.select([p > y, p < y], [(p - y) / (p > y), np.sqrt(y - p)]),
        lambda y, p: np.maximum(3 * (y - p), p - y) + 10 * (p < y),
    ],
)
def test_kinks_and_unselected_branches_have_finite_derivatives(function):
    loss = bl.from_function(function)
    assert np.sign(loss.gradient([3, 3, 3], [0, 3, 9])).tolist() == [-1, 0, 1]
    assert np.isfinite(loss.hessian([3, 3, 3], [0, 3, 9])).all()


@pytest.mark.parametrize("formula", [lambda x: np.maximum(0, x), lambda x: np.minimum(x, 0)])
def test_tie_with_constant_selects_variable(formula):
    graph = differentiate(trace(lambda x: [formula(x)], 1), 0)
    assert graph.evaluate(np, np.zeros(1))[0] == 1
