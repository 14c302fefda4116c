"""Assertions and inputs that the tests of tracing, differentiation and compilation share."""

import numpy as np

from boostloss._autodiff.differentiation import differentiate
from boostloss._autodiff.tracer import trace
from boostloss._jit import compiler

Y, P = np.random.default_rng(0).uniform(0.2, 4, (2, 60))


def assert_derivatives(function, evaluate_derivative):
    """Compare ``evaluate_derivative(order)`` with finite differences of ``function`` at Y and P."""
    np.testing.assert_allclose(evaluate_derivative(0), function(Y, P), rtol=1e-12, atol=1e-14)
    left, center, right = (np.asarray(function(Y, P + step), float) for step in (-1e-4, 0, 1e-4))
    gradient, hessian = (right - left) / 2e-4, (right - 2 * center + left) / 1e-8
    np.testing.assert_allclose(evaluate_derivative(1), gradient, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(evaluate_derivative(2), hessian, rtol=1e-3, atol=1e-4)


def assert_traced_derivatives(function):
    graph = trace(lambda y, p: [function(y, p)], 2)
    assert_derivatives(function, lambda order: differentiate(graph, 1, order).evaluate(np, Y, P)[0])


def count_loop_loads():
    cache_info = compiler._load_loop.cache_info()
    return cache_info.hits + cache_info.misses
