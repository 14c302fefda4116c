import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import boostloss as bl
from boostloss._autodiff.tracer import trace
from tests import sample_losses
from tests.sample_losses import AUTODIFF_LOSSES, FUNCTIONS, LOSSES, NAMED

EVERY_LOSS = list(dict.fromkeys([*LOSSES, *NAMED, *AUTODIFF_LOSSES, *FUNCTIONS]))
UNIT_FREE = [
    loss for loss in EVERY_LOSS if all(t.shape.min_denominator is not None for t in loss.terms)
]
every_loss = pytest.mark.parametrize("loss", EVERY_LOSS, ids=repr)


def draw_rows(loss, seed, row_count=50):
    rng = np.random.default_rng(seed)
    y = rng.choice([-1, 1], row_count) * rng.lognormal(0, 2, row_count)
    if loss.domain.min_label > -np.inf:
        return np.abs(y), np.abs(y) * rng.lognormal(size=row_count)
    p = y * (1 + rng.normal(size=row_count))
    # SMAPE is flat where the signs differ, and Linex overflows on a long tail.
    if any(isinstance(term.shape, bl.SMAPE) for term in loss.terms):
        return y, np.copysign(p, y)
    return (np.arcsinh(y), np.arcsinh(p)) if loss in FUNCTIONS else (y, p)


@every_loss
def test_derivatives_match_finite_differences(loss):
    y, p = draw_rows(loss, 0, row_count=2000)
    loss = loss.resolve(y)
    step = 1e-5 * np.abs(p)
    for function, derivative in (loss.value, loss.gradient), (loss.gradient, loss.hessian):
        # Beside a kink, only the difference that leads away from it is right.
        center = function(y, p)
        sides = np.array([-step, step])
        near, far = (np.array([function(y, p + n * side) for side in sides]) for n in (1, 2))
        expected = (4 * near - far - 3 * center) / (2 * sides)
        rounding = 1e-13 * (1 + np.abs(y) + np.abs(center)) / step
        error = np.abs(derivative(y, p) - expected)
        assert (error <= 1e-4 * np.abs(expected) + rounding).any(axis=0).all()


@every_loss
def test_minimum_is_at_label(loss):
    y, p = draw_rows(loss, 0, row_count=2000)
    assert not loss.value(y, y).any()
    assert not loss.gradient(y, y).any()
    assert np.all(loss.value(y, p) > 0)
    assert np.all(np.sign(loss.gradient(y, p)) == np.sign(p - y))


@pytest.mark.parametrize(
    ("dtype", "magnitude"), [("f4", 1e-30), ("f4", 1e30), ("f8", 1e-140), ("f8", 1e140)]
)
@pytest.mark.parametrize("loss", UNIT_FREE, ids=repr)
def test_scale_invariance(loss, dtype, magnitude):
    y, p = draw_rows(loss, 0)
    loss = loss.resolve(y)
    scaled = loss.map_shapes(
        lambda shape: shape.with_min_denominator(shape.min_denominator * magnitude)
    )
    scaled_rows = (y * magnitude).astype(dtype), (p * magnitude).astype(dtype)
    assert scaled.value(*scaled_rows) == pytest.approx(loss.value(y, p), rel=1e-3)
    assert scaled.gradient(*scaled_rows) * magnitude == pytest.approx(loss.gradient(y, p), rel=1e-3)
    assert scaled.hessian(*scaled_rows) * magnitude**2 == pytest.approx(
        loss.hessian(y, p), rel=1e-3, abs=1e-9
    )


@pytest.mark.parametrize("loss", LOSSES + NAMED, ids=repr)
def test_overflow_is_not_nan(loss):
    y, p = [1e-300, 1.0, 1e300], [1e300, -1e300, 1e-300]
    p = p if loss.domain.min_prediction == -np.inf else np.abs(p)
    for method in loss.value, loss.gradient, loss.hessian:
        assert not np.isnan(method(y, p)).any()


@every_loss
def test_check_gradients_passes(loss):
    assert bl.check_gradients(loss) is None


@every_loss
def test_loss_is_immutable_and_copyable(loss):
    stored = pickle.dumps(loss)
    loss.hessian([1, 2], [2, 1])
    assert pickle.dumps(loss) == stored
    copies = [pickle.loads(stored), copy.deepcopy(loss), clone(loss)]
    if loss not in FUNCTIONS:
        copies.append(eval(repr(loss), vars(bl) | ({} if loss in NAMED else vars(sample_losses))))
    for other in copies:
        assert other == loss
        assert hash(other) == hash(loss)
    assert sum(other == loss for other in EVERY_LOSS) == 1
    with pytest.raises(AttributeError):
        loss.threshold = 5


@every_loss
def test_resolve_is_idempotent(loss):
    y, p = draw_rows(loss, 1)
    resolved = loss.resolve(y)
    assert "auto" not in repr(resolved)
    assert resolved.resolve(100 * y) == resolved
    assert np.array_equal(resolved.value(y, p), loss.value(y, p))


@pytest.mark.parametrize("order", [0, 1, 2])
@every_loss
def test_evaluate_broadcasts_and_traces(loss, order):
    y, p = (np.abs(values[:5]) for values in draw_rows(loss, 2))
    loss = loss.resolve(y)
    table = loss.evaluate(y[:, None], p, np, order)
    assert table.shape == (5, 5)
    np.testing.assert_allclose(table.diagonal(), loss.evaluate(y, p, np, order), rtol=1e-14)
    graph = trace(lambda y, p: [loss.evaluate(y, p, np, order)], 2)
    np.testing.assert_allclose(graph.evaluate(np, y, p)[0], table.diagonal(), rtol=1e-13)
