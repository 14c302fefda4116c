import numpy as np

from boostloss._autodiff.decompositions import PRIMITIVES
from boostloss._jit.kernels import FusedKernel
from boostloss._jit.threads import BLOCK_SIZE
from tests.formula_checks import count_loop_loads
from tests.sample_losses import (
    AUTODIFF_LOSSES,
    COMPOSITE_FORMULAS,
    FUNCTIONS,
    NAMED,
)


def assert_compiles(evaluate_formula, outputs):
    y, p = np.random.default_rng(0).uniform(0.2, 4, (2, 200))
    before = count_loop_loads()
    out, finite = FusedKernel(evaluate_formula, outputs=outputs, dtype=np.float64)([y, p])
    assert finite
    assert count_loop_loads() == before + 1
    np.testing.assert_allclose(out, evaluate_formula(y, p, np), rtol=1e-11, atol=1e-13)


def test_losses_and_derivatives_compile():
    losses = [loss.resolve([1, 2]) for loss in NAMED + AUTODIFF_LOSSES + FUNCTIONS]
    assert_compiles(
        lambda y, p, xp: [loss.evaluate(y, p, xp, order) for loss in losses for order in range(3)],
        3 * len(losses),
    )


def test_primitives_and_decompositions_compile():
    def evaluate_formula(y, p, xp):
        ufuncs = [getattr(xp, name) for name in sorted(PRIMITIVES - {"where", "arccosh"})]
        results = [ufunc(*[p / 5, y][: ufunc.nin]) for ufunc in ufuncs]
        return [xp.arccosh(1 + p), *results, *(function(y, p) for function in COMPOSITE_FORMULAS)]

    assert_compiles(evaluate_formula, len(evaluate_formula(np.ones(1), np.ones(1), np)))


def test_short_inputs_run_compiled():
    """CatBoost's chunks can have a remainder of a few rows, over a hundred times a round."""
    calls = []

    def evaluate_formula(x, xp):
        calls.append(x)
        return (2 * x,)

    kernel = FusedKernel(evaluate_formula, outputs=1, dtype=np.float64)
    for count in [*range(1, 40), BLOCK_SIZE + 1]:
        x = np.arange(float(count))
        doubled, finite = kernel([x])
        assert finite
        assert np.array_equal(doubled[0], 2 * x)
        assert not kernel([np.r_[x[1:], np.nan]])[1]
    assert len(calls) == 1  # The one that traced it.
