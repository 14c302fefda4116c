"""The training derivatives, through the public objectives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boostloss as bl
from tests.sample_losses import LOSSES


def compute_derivatives(framework, loss, y, p, weights=None):
    objective = getattr(bl, framework).objective(loss, y)
    if framework == "catboost":
        return -objective.calc_ders_range(p, y, weights).T
    return objective(y, p, weights)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@settings(max_examples=12)  # Each example compiles a kernel.
@given(
    framework=st.sampled_from(["xgboost", "lightgbm", "catboost"]),
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1e-9, 1.0, 1e9]),
    spread=st.sampled_from([0.1, 3.0]),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_hessians_are_positive_and_finite(framework, loss, seed, scale, spread, dtype):
    rng = np.random.default_rng(seed)
    y = scale * rng.choice([-1, 1], 200) * rng.lognormal(0, spread, 200)
    y[:30] *= not loss.allows_zero_labels
    p = np.where(rng.random(200) < 0.2, y, scale * rng.normal(scale=200) * rng.lognormal(0, 4, 200))
    y, p = y.astype(dtype), p.astype(dtype)
    gradient, hessian = compute_derivatives(framework, loss, y, p)
    assert np.all((hessian > 0) & np.isfinite(hessian))
    assert np.array_equal(np.sign(gradient), np.sign(p - y))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_steps_are_scale_equivariant_at_float32_limits(scale):
    y, p = np.random.default_rng(0).lognormal(size=(2, 100)).astype("f4")
    gradient, hessian = compute_derivatives("lightgbm", bl.MAAPE(), y, p)
    scaled = compute_derivatives("lightgbm", bl.MAAPE(), y * scale, p * scale)
    np.testing.assert_allclose(scaled[0] / scale, gradient, rtol=1e-3)
    np.testing.assert_allclose(scaled[1], hessian, rtol=1e-3)


@pytest.mark.parametrize("framework", ["xgboost", "lightgbm"])  # CatBoost gets a preconditioner.
def test_scaled_squared_equals_weighted_l2(framework):
    y, p = np.random.default_rng(0).lognormal(2, 0.5, size=(2, 300))
    weights = np.maximum(y, 5) ** -2
    weights /= weights.mean()
    gradient, hessian = compute_derivatives(framework, bl.ScaledSquared(5), y, p)
    np.testing.assert_allclose(hessian, weights, rtol=1e-5)
    np.testing.assert_allclose(gradient, weights * (p - y), rtol=1e-5)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_squared_error_has_exact_steps(name):
    y, p = np.random.default_rng(0).lognormal(2, 0.5, size=(2, 300))
    gradient, hessian = compute_derivatives(name, bl.Squared(), y, p)
    np.testing.assert_allclose(gradient / hessian, p - y, rtol=1e-5)
    assert np.ptp(hessian) <= 1e-6 * hessian[0]


def test_zero_label_has_gradient_without_threshold(framework):
    y = np.array([0.0, 2, 3, 4])
    gradient, _ = compute_derivatives(framework, bl.MAAPE(), y, y + 1)
    assert gradient[0] > 0.2 * gradient[1]


def test_outlier_step_is_bounded(framework):
    y = np.append(np.linspace(1, 9, 500), 1e9)
    gradient, hessian = compute_derivatives(framework, bl.MAAPE(), y, np.minimum(y, 5) * 1.1)
    assert 5 < -gradient[-1] / hessian[-1] < 15 * 5.5
