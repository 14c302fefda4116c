import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from scipy.special import erf

import boostloss as bl
from boostloss._jit.kernels import FusedKernel
from boostloss._jit.threads import BLOCK_SIZE
from tests.formula_checks import count_loop_loads
from tests.frameworks import make_lognormal_data, make_objective_model, make_segmented_data
from tests.sample_losses import (
    LOSSES,
    Huber,
    LogCosh,
)


@pytest.fixture
def disable_compilation(monkeypatch):
    return lambda: monkeypatch.setattr(FusedKernel, "_compile_loop", lambda *_: None)


def make_rows(count=3000, sigma=3):
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1, 1, 1], count) * rng.lognormal(0, sigma, count)
    return y.astype("f4"), y * rng.normal(1, 1, count), rng.integers(0, 3, count).astype("f4")


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_compiled_callbacks_match_numpy(loss, disable_compilation):
    def evaluate_callbacks():
        return bl.lightgbm.objective(loss)(*make_rows()), bl.lightgbm.metric(loss)(*make_rows())[1]

    before = count_loop_loads()
    compiled_derivatives, compiled_metric = evaluate_callbacks()
    assert count_loop_loads() >= before + 2
    disable_compilation()
    derivatives, metric = evaluate_callbacks()
    assert compiled_metric == pytest.approx(metric, rel=1e-12)
    tolerance = 1e-5 if isinstance(loss, LogCosh) else 0
    np.testing.assert_allclose(compiled_derivatives, derivatives, rtol=tolerance)


@pytest.mark.parametrize("count", [*range(1, 20), 63, 64, 65, 999, BLOCK_SIZE + 3, BLOCK_SIZE + 8])
def test_remainder_rows_match_numpy(count, disable_compilation):
    y, p, weights = make_rows(2 * count)

    def compute_derivatives():
        objective = bl.catboost.objective(bl.MAAPE(), make_rows()[0])
        return objective.calc_ders_range(p[::2], y[::2], weights[::2])

    compiled = compute_derivatives()
    disable_compilation()
    np.testing.assert_array_equal(compiled, compute_derivatives())


@pytest.mark.parametrize("dtype", ["i8", "u1", "f2", ">f8", "g", "O"])
def test_label_dtype_does_not_change_derivatives(dtype):
    y = np.arange(1.0, 101)
    compute_derivatives = bl.catboost.objective(bl.MAAPE(), y).calc_ders_range
    np.testing.assert_array_equal(
        compute_derivatives(y[::-1], y.astype(dtype), None), compute_derivatives(y[::-1], y, None)
    )


def test_row_weight_broadcasts_over_outputs():
    y = np.arange(1.0, 501).reshape(50, 5, 2)
    value = bl.xgboost.metric(bl.MAAPE())(y, 1.1 * y, sample_weight=np.arange(50))
    assert value == pytest.approx(np.arctan(0.1))


def test_compilation_does_not_change_model(framework, disable_compilation):
    X, y, _ = make_segmented_data([1, 500], noise=0.3)

    expected = make_objective_model(framework, bl.MAAPE(), y, 20).fit(X, y).predict(X)
    disable_compilation()
    assert np.array_equal(
        make_objective_model(framework, bl.MAAPE(), y, 20).fit(X, y).predict(X), expected
    )


def test_untraceable_slope_falls_back_to_numpy(disable_compilation):
    class Erf(Huber):
        def slope(self, r, xp):
            return erf(r)

    before, derivatives = count_loop_loads(), bl.xgboost.objective(Erf())(*make_rows())
    assert count_loop_loads() == before
    disable_compilation()
    np.testing.assert_array_equal(bl.xgboost.objective(Erf())(*make_rows()), derivatives)


def test_invalid_predictions_raise():
    y, p, weights = make_rows(sigma=0.5)
    with pytest.raises(ValueError, match="length"):
        bl.catboost.objective(bl.MAAPE(), y).calc_ders_range(p[:-1], y, weights)
    for row, value in (0, np.nan), (7, np.inf), (len(p) - 1, -np.inf):
        for callback in bl.xgboost.objective(bl.MAAPE()), bl.xgboost.metric(bl.MAAPE()):
            with pytest.raises(ValueError, match=rf"predictions.*row {row}"):
                callback(y, np.where(np.arange(len(p)) == row, value, p), weights)


def test_objective_is_thread_and_process_safe():
    _, y = make_lognormal_data(500_000)
    objective = bl.xgboost.objective(bl.MAAPE())
    before = count_loop_loads()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(objective, [y] * 3, [y[::-1]] * 3))
    assert count_loop_loads() > before
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results.append(pool.apply_async(objective, (y, y[::-1])).get(60))
    results += Parallel(2)([delayed(objective)(y, y[::-1])])
    results.append(pickle.loads(pickle.dumps(objective))(y, y[::-1]))
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])
