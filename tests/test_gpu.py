"""Results on a GPU equal those on the CPU. Without a GPU, these tests are skipped."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import xgboost
from scipy import special

import boostloss as bl
from boostloss._autodiff.decompositions import PRIMITIVES
from boostloss._autodiff.graph import CONDITIONS
from boostloss._backends.xgboost.objective import XGBoostStateReader
from boostloss._jit.kernels import FusedKernel
from boostloss._jit.threads import BLOCK_SIZE
from tests.sample_losses import AUTODIFF_LOSSES, COMPOSITE_FORMULAS, FUNCTIONS, LOSSES, NAMED

cupy = pytest.importorskip("cupy")
if not cupy.is_available():
    pytest.skip("There is no GPU.", allow_module_level=True)

from boostloss._jit.cuda import Kernel  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*mismatched devices")
every_loss = pytest.mark.parametrize("loss", LOSSES + NAMED + AUTODIFF_LOSSES + FUNCTIONS, ids=repr)


class NumPyOnlyLoss(bl.AbsoluteLoss):
    def shape(self, r, xp):
        return r * special.erf(r) + (np.exp(-r * r) - 1) / np.sqrt(np.pi)

    def slope(self, r, xp):
        return special.erf(r)

    def curvature(self, r, xp):
        return 2 * np.exp(-r * r) / np.sqrt(np.pi)


def make_data(row_count=2 * BLOCK_SIZE + 777):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((row_count, 4), np.float32)
    y = np.exp(3 + X[:, 0] + np.sin(X[:, 1]) + 0.3 * rng.standard_normal(row_count))
    return X, y, rng.integers(0, 4, row_count).astype(float)


def train_booster(loss, X, y, weights=None, obj=None, **params):
    params |= {"device": "cuda", **bl.xgboost.params(loss, y)}
    matrix = xgboost.DMatrix(X, y, weight=weights)
    return xgboost.train(params, matrix, 8, obj=obj or bl.xgboost.objective(loss))


@pytest.fixture
def hide_cupy(monkeypatch):
    """Return a function that hides CuPy, so that the GPU's trees get the CPU's derivatives."""
    return lambda: monkeypatch.setattr(
        "boostloss._backends.xgboost.objective.find_spec", lambda name: None
    )


def test_cpu_fit_does_not_import_cupy():
    code = """
import sys, numpy, xgboost, boostloss as bl
X = numpy.random.default_rng(0).random((1000, 2))
bl.BoostedRegressor(xgboost.XGBRegressor(n_estimators=3)).fit(X, X[:, 0])
assert "cupy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def create_primitive_loss(name):
    function = getattr(np, name)
    return lambda y, p: function(*(y / 5, p / 5)[: function.nin]) + 0 * p


@pytest.mark.parametrize(
    "function",
    [
        *COMPOSITE_FORMULAS,
        *(
            create_primitive_loss(name)
            for name in sorted(PRIMITIVES - CONDITIONS - {"where", "arccosh"})
        ),
        lambda y, p: np.arccosh(1 + p),
    ],
)
def test_kernel_matches_numpy(function):
    def evaluate_row(y, p, xp):
        return (function(y, p),)

    columns = np.random.default_rng(0).uniform(0.1, 4, (2, 1000)).astype(np.float32)
    expected, _ = FusedKernel(evaluate_row, outputs=1, dtype=np.float32)(columns)
    actual, is_finite = Kernel(evaluate_row, 2, 0, 1000)(list(cupy.asarray(columns)))
    assert is_finite
    np.testing.assert_allclose(actual.get(), expected, rtol=1e-6, atol=1e-12)


@every_loss
@pytest.mark.parametrize("weighted", [False, True])
def test_derivatives_match_cpu(loss, weighted, monkeypatch):
    X, y, weights = make_data()
    objective, rounds = bl.xgboost.objective(loss), []

    def compare_derivatives(p, matrix):
        actual = objective(p, matrix)
        with monkeypatch.context() as patch:
            patch.setattr(
                XGBoostStateReader, "get_device_objectives", lambda _, on_host, __: on_host
            )
            expected = np.array(objective(p, matrix))
        np.testing.assert_allclose(cupy.stack(actual).get(), expected, rtol=1e-6, atol=1e-9)
        rounds.append(actual)
        return actual

    train_booster(loss, X, y, weights if weighted else None, compare_derivatives)
    assert len(rounds) == 8


@pytest.mark.parametrize("row_count", [50, BLOCK_SIZE, 3 * BLOCK_SIZE + 1])
@pytest.mark.parametrize("output_count", [1, 2])
def test_model_matches_cpu(row_count, output_count, hide_cupy):
    X, y, weights = make_data(row_count)
    y = y if output_count == 1 else np.column_stack([y, y[::-1]])
    model = train_booster(bl.MAAPE(), X, y, weights)
    hide_cupy()
    assert model.save_raw() == train_booster(bl.MAAPE(), X, y, weights).save_raw()


def test_sklearn_interface_and_cv_match_cpu(hide_cupy):
    X, y, _ = make_data()
    loss = bl.MAAPE()
    objective, params = (
        bl.xgboost.objective(loss),
        {"device": "cuda", **bl.xgboost.params(loss, y)},
    )

    def compute_results():
        model = xgboost.XGBRegressor(objective=objective, n_estimators=8, **params)
        model = pickle.loads(pickle.dumps(model.fit(cupy.asarray(X), cupy.asarray(y))))
        metric = bl.xgboost.metric(loss)
        scores = xgboost.cv(params, xgboost.DMatrix(X, y), 5, obj=objective, custom_metric=metric)
        return model.predict(X), scores

    actual = compute_results()
    hide_cupy()
    for result, expected in zip(actual, compute_results(), strict=True):
        np.testing.assert_array_equal(result, expected)


def test_weight_change_during_fit_is_detected(hide_cupy):
    X, y, weights = make_data()
    objective = bl.xgboost.objective(bl.MAAPE())

    def roll_weights(p, matrix):
        matrix.set_weight(np.roll(matrix.get_weight(), 1))
        return objective(p, matrix)

    model = train_booster(bl.MAAPE(), X, y, weights, roll_weights)
    hide_cupy()
    assert model.save_raw() == train_booster(bl.MAAPE(), X, y, weights, roll_weights).save_raw()


def test_nonfinite_margins_raise():
    X, y, _ = make_data(100)
    objective = bl.xgboost.objective(bl.MAAPE())
    with pytest.raises(ValueError, match="NaN"):
        train_booster(bl.MAAPE(), X, y, obj=lambda p, matrix: objective(p * np.nan, matrix))


def test_numpy_only_loss_runs_on_cpu(hide_cupy):
    X, y, _ = make_data()
    model = train_booster(NumPyOnlyLoss(), X, y)
    hide_cupy()
    assert model.save_raw() == train_booster(NumPyOnlyLoss(), X, y).save_raw()


@pytest.mark.parametrize(
    "loss", [*LOSSES, *NAMED, *AUTODIFF_LOSSES, *FUNCTIONS, NumPyOnlyLoss()], ids=repr
)
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_criterion_matches_cpu(loss, dtype):
    torch = pytest.importorskip("torch")
    X, y, weights = (torch.as_tensor(array).float() for array in make_data(500))
    dtype = getattr(torch, dtype)
    is_half = dtype.itemsize == 2
    criterion, results = bl.torch.Criterion(loss, y.cuda() / 20), []
    for device in "cuda", "cpu":
        p = (y / 20 * (0.3 * X[:, 3]).exp()).to(device, dtype).requires_grad_()
        with torch.autocast(device, dtype if is_half else None, enabled=is_half):
            values = [criterion(p, (y / 20).to(device), w) for w in (None, weights.to(device))]
        assert {value.device.type for value in values} == {device}
        results.append([*values, *(torch.autograd.grad(500 * value, p)[0] for value in values)])
    torch.testing.assert_close(*results, check_device=False)
