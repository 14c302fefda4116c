import doctest
from dataclasses import dataclass

import numpy as np
import pytest

import boostloss as bl
from tests.sample_losses import Huber


def test_zero_and_unit_factors_simplify():
    assert 1.0 * bl.MAAPE() + 0.0 * bl.Squared() == bl.MAAPE()
    assert sum([bl.MAAPE(), bl.Squared()]) == bl.MAAPE() + bl.Squared()
    assert np.float64(2) * bl.MAAPE() == bl.MAAPE() * 2


def test_auto_threshold_is_one_for_small_counts():
    counts = np.random.default_rng(0).poisson(0.7, 500)
    assert bl.ScaledSquared().resolve(counts) == bl.ScaledSquared(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bl.MAAPE().value([1, np.nan], [1, 1]), "labels.*NaN.*row 1"),
        (lambda: bl.MAAPE().value([1, None], [1, 1]), "labels"),
        (lambda: bl.MAAPE().value([1, 1], [np.inf, 1]), "predictions.*infinite"),
        (lambda: bl.MAAPE().value([1, 1], [1]), "length"),
        (lambda: bl.MAAPE().value([], []), "empty"),
        (lambda: bl.MAAPE().value(["a"], [1]), "numbers"),
        (lambda: bl.ScaledSquared().resolve([0, 0]), "all zero.*threshold=1"),
        (lambda: bl.ScaledSquared().resolve([1, 2], [1, -1]), "negative"),
        (lambda: bl.ScaledSquared().resolve([1, 2], [0, 0]), "all zero"),
        (lambda: bl.MAPE().value([0, 1], [0, 1]), "zero.*threshold"),
        (lambda: bl.ScaledSquared(0).value([0, 1], [0, 1]), "zero.*threshold"),
        (lambda: bl.MAAPE(-1), "threshold.*negative"),
        (lambda: bl.MAAPE(np.inf), "threshold.*finite"),
        (lambda: bl.MAAPE(np.nan), "threshold.*finite"),
        (lambda: bl.MAAPE("big"), "threshold.*'auto'"),
        (lambda: bl.Squared(0), "scale"),
        (lambda: -1 * bl.MAAPE(), "factor.*negative"),
        (lambda: bl.MAAPE() - bl.Squared(), "negative"),
        (lambda: bl.MAAPE().asymmetric(under=0), "positive"),
        (lambda: bl.MAAPE() + bl.Squared, r"Pass Squared\(\)"),
        (lambda: bl.check_gradients(bl.MAAPE), r"Pass MAAPE\(\)"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_subclass_accepts_decorator_and_unannotated_default():
    @dataclass(frozen=True)
    class DecoratedLoss(Huber):
        extra: int = 1

    class UndecoratedLoss(Huber):
        threshold = 5.0

    assert DecoratedLoss(2, extra=3).resolve([1]).extra == 3
    assert UndecoratedLoss().value([0], [1]) == Huber(5).value([0], [1])


def test_mixed_sum_estimates_none():
    for loss in (
        bl.Squared().asymmetric(2),
        bl.Squared() + bl.Absolute(),
        bl.Pinball(0.1) + bl.Pinball(0.9),
    ):
        assert loss.estimates is None


@pytest.mark.parametrize("method", [bl.Loss.resolve, bl.Loss.asymmetric])
def test_method_doctests(method):
    # pytest does not collect these, since their class's __module__ is not theirs.
    (example,) = doctest.DocTestFinder().find(method)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed


def test_asymmetric_factors_compose():
    loss = bl.Squared(1).asymmetric(under=2, over=3).asymmetric(under=5, over=7)
    assert loss.value([1, 1], [0, 2]).tolist() == [10, 21]


def test_hessian_at_label_uses_over_factor():
    assert bl.Squared(1).asymmetric(under=2, over=3).hessian([1], [1]).tolist() == [6]
