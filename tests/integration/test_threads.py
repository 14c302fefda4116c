"""Thread limits, results on several threads, forking and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import catboost as cb
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from threadpoolctl import threadpool_limits

import boostloss as bl
from boostloss._backends.catboost.objective import BatchObjective
from boostloss._backends.lightgbm import objective as lightgbm_objective
from boostloss._backends.xgboost import objective as xgboost_objective
from boostloss._jit.binning import compute_binned_mean
from boostloss._jit.kernels import FusedKernel, SumKernel
from boostloss._jit.threads import BLOCK_SIZE, MIN_BLOCKS_PER_THREAD, ThreadPool
from boostloss._objective.booster_state import BoosterStateReader
from tests.frameworks import fit_objective_model, make_lognormal_data, make_regressor


def fit_catboost(objective, X, y, thread_count):
    params = {"verbose": 0, "allow_writing_files": False, "depth": 2, "border_count": 15}
    model = cb.CatBoostRegressor(
        10, objective=objective, eval_metric="RMSE", thread_count=thread_count, **params
    )
    return model.fit(X, y)


def test_catboost_is_independent_of_thread_count():
    X, y = make_lognormal_data(20_000)
    one, two = (
        fit_catboost(bl.catboost.objective(bl.MAAPE(), y), X, y, n).predict(X) for n in (1, 2)
    )
    np.testing.assert_allclose(one, two, rtol=1e-6)


def test_process_exits_after_concurrent_fits():
    script = """
from concurrent.futures import ThreadPoolExecutor
from tests.integration.test_threads import bl, fit_catboost, make_lognormal_data
X, y = make_lognormal_data(20_000)
with ThreadPoolExecutor(2) as pool:
    objectives = [bl.catboost.objective(bl.MAAPE(), y) for _ in range(2)]
    models = pool.map(lambda objective: fit_catboost(objective, X, y, 2), objectives)
    print(*(model.tree_count_ for model in models))
"""
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("10 10\n", "")


@pytest.fixture
def eight_cpus(monkeypatch):
    """Remove every limit below eight threads."""
    monkeypatch.setattr("joblib.cpu_count", lambda **_: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_THREAD_LIMIT", raising=False)
    with threadpool_limits(8, "openmp"):
        yield


@pytest.mark.usefixtures("eight_cpus")
@pytest.mark.parametrize(
    "module", [xgboost_objective, lightgbm_objective], ids=["xgboost", "lightgbm"]
)
def test_thread_count_respects_each_limit(module, monkeypatch):
    assert [module.create_thread_pool(count).size for count in (None, -1, 0, 3, 64)] == [
        8,
        8,
        8,
        3,
        8,
    ]
    if sys.platform == "linux":
        with threadpool_limits(5, "openmp"):
            assert module.create_thread_pool(64).size == 5
    monkeypatch.setenv("OMP_NUM_THREADS", "4,2")
    assert module.create_thread_pool(64).size == 4
    monkeypatch.setenv("OMP_THREAD_LIMIT", "3")
    assert module.create_thread_pool(64).size == 3
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)  # It includes the cgroup quota.
    assert module.create_thread_pool(64).size == 2


@pytest.mark.usefixtures("eight_cpus")
def test_thread_count_respects_xgboost_global_config():
    # The configuration is thread-local, and XGBoost cannot reset nthread to 0.
    with ThreadPoolExecutor(1, initializer=lambda: xgb.set_config(nthread=2)) as pool:
        assert pool.submit(xgboost_objective.create_thread_pool, None).result().size == 2


@pytest.mark.usefixtures("eight_cpus")
@pytest.mark.parametrize(
    "params", [{"n_jobs": None}, {"n_jobs": -1}, {"n_jobs": -2}, {"n_jobs": None, "nthread": 1}]
)
def test_thread_count_respects_lightgbm_parameters(params, monkeypatch):
    X, y = make_lognormal_data(200)
    thread_counts, map_over_rows = [], ThreadPool.map_over_rows

    def record_thread_count(thread_pool, *arguments):
        thread_counts.append(thread_pool.size)
        return map_over_rows(thread_pool, *arguments)

    monkeypatch.setattr(ThreadPool, "map_over_rows", record_thread_count)
    monkeypatch.setattr("boostloss._jit.kernels.can_compile", lambda: False)
    model = lgb.LGBMRegressor(n_estimators=2, num_leaves=2, verbose=-1, **params)
    bl.BoostedRegressor(model, bl.MAAPE()).fit(X, y, eval_set=(X, y))
    model.set_params(objective=bl.lightgbm.objective(bl.MAAPE())).fit(X, y)
    assert max(thread_counts) == min(model.booster_.params["num_threads"], 8)


def test_pool_includes_caller_and_joins_threads():
    threads_before = threading.enumerate()
    row_count = 10 * MIN_BLOCKS_PER_THREAD * BLOCK_SIZE
    threads = ThreadPool(3).map_over_rows(lambda *_: threading.current_thread(), row_count)
    assert len(set(threads)) == 3
    assert threading.current_thread() in threads
    assert not any(thread.is_alive() for thread in set(threads) - set(threads_before))


def start_script(script):
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.PIPE, text=True)


def fit_in_parent_and_child():
    """Train before and after a fork, which works as XGBoost caps nthread at OMP_NUM_THREADS."""
    X, y = make_lognormal_data(2 * MIN_BLOCKS_PER_THREAD * BLOCK_SIZE)

    def fit_model():
        params = {"nthread": 8, "max_depth": 1, "base_score": 0}
        xgb.train(params, xgb.DMatrix(X, y), 3, obj=bl.xgboost.objective(bl.MAAPE()))
        ThreadPool(2).map_over_rows(max, len(y))

    fit_model()
    if not os.fork():
        signal.alarm(60)  # Ends a deadlock.
        fit_model()
        os._exit(0)
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))


@pytest.mark.skipif(sys.platform != "linux", reason="Forks.")
def test_forked_child_can_train():
    with start_script(
        "import tests.integration.test_threads as t; t.fit_in_parent_and_child()"
    ) as run:
        assert run.wait() == 0


def report_interrupts(framework, interface, interrupt_count):
    """Start long fits, and print the type of the exception that ends each."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores SIGINT.
    if framework == "catboost":
        X, y = make_lognormal_data(5000)
    else:
        X, y = make_lognormal_data(2 * MIN_BLOCKS_PER_THREAD * BLOCK_SIZE)
        sys.modules[f"boostloss._backends.{framework}.objective"].create_thread_pool = lambda _: (
            ThreadPool(2)
        )

    def fit_model(round_count):
        if interface == "objective":
            fit_objective_model(framework, bl.MAAPE(), X[:, :1], y, round_count, max_depth=1)
        else:
            trees = make_regressor(framework, round_count, max_depth=1)
            bl.BoostedRegressor(trees, bl.MAAPE(), validation_fraction=None).fit(X[:, :1], y)

    # Report the first gradients. XGBoost itself loses a SIGINT while it builds its matrix.
    call_name = "calc_ders_range" if framework == "catboost" else "read_state"
    cls = BatchObjective if framework == "catboost" else BoosterStateReader
    method = getattr(cls, call_name)

    def report_start(*arguments):
        setattr(cls, call_name, method)
        print("started", flush=True)
        return method(*arguments)

    for _ in range(interrupt_count):
        setattr(cls, call_name, report_start)
        try:
            fit_model(5000)
            print("finished", flush=True)
        except BaseException as error:
            print(type(error).__name__, flush=True)


@pytest.mark.skipif(sys.platform == "win32", reason="Sends SIGINT.")
def test_sigint_raises_keyboard_interrupt():
    cases = [(framework, "objective") for framework in ("xgboost", "lightgbm", "catboost")]
    cases.append(("catboost", "estimator"))
    delays = np.random.default_rng(0).uniform(0.05, 0.15, 8)
    calls = "; ".join(f"t.report_interrupts(*{case}, {len(delays)})" for case in cases)
    with start_script(f"import tests.integration.test_threads as t; {calls}") as process:
        try:
            for case in cases:
                for delay in delays:
                    assert process.stdout.readline() == "started\n", case
                    time.sleep(delay)
                    process.send_signal(signal.SIGINT)
                    assert process.stdout.readline() == "KeyboardInterrupt\n", case
        finally:
            process.kill()


@pytest.mark.usefixtures("eight_cpus")
def test_results_are_independent_of_thread_count(monkeypatch):
    X, y = make_lognormal_data(4 * MIN_BLOCKS_PER_THREAD * BLOCK_SIZE + 5)
    loss, started = bl.Pinball(0.8), []

    def create_thread(**arguments):
        started.append(threading.Thread(**arguments))
        return started[-1]

    monkeypatch.setattr("boostloss._jit.threads.Thread", create_thread)

    def fit_xgboost(count):
        matrix, log = xgb.DMatrix(X, y), {}
        params = {"nthread": count, "max_depth": 2, **bl.xgboost.params(loss, y)}
        objective, metric = bl.xgboost.objective(loss), bl.xgboost.metric(loss)
        evaluation = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}
        model = xgb.train(params, matrix, 3, obj=objective, custom_metric=metric, **evaluation)
        return model.inplace_predict(X[:1000]), *log["train"].values()

    def fit_lightgbm(count):
        trees = lgb.LGBMRegressor(n_estimators=3, n_jobs=count, verbose=-1)
        model = bl.BoostedRegressor(trees, loss).fit(X, y, eval_set=(X, y))
        return model.predict(X[:1000]), *model.evals_result_

    for fit_model in fit_xgboost, fit_lightgbm:
        started.clear()
        expected = fit_model(1)
        assert not started
        for actual, reference in zip(fit_model(3), expected, strict=True):
            np.testing.assert_allclose(actual, reference, rtol=1e-9)
        assert len(started) >= 2 * 5  # Two more threads for each pass and each metric.


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("rows", [8 * BLOCK_SIZE, 13 * BLOCK_SIZE + 7, 17 * BLOCK_SIZE - 1])
def test_kernels_are_bitwise_independent_of_thread_count(rows, is_compiled, monkeypatch):
    monkeypatch.setattr("boostloss._jit.kernels.can_compile", lambda: is_compiled)
    monkeypatch.setattr("boostloss._jit.threads.MIN_BLOCKS_PER_THREAD", 1)
    y, p = np.random.default_rng(0).lognormal(2, 1, (2, rows))
    fused = FusedKernel(
        lambda y, p, xp: (compute_binned_mean(y, 1.0, 1 + p),), outputs=1, dtype=np.float64
    )
    sum_kernel = SumKernel(lambda y, p, xp: (y * p,))
    for thread_pool in ThreadPool(2), ThreadPool(3), ThreadPool(16):
        assert np.array_equal(fused([y, p], thread_pool=thread_pool)[0], fused([y, p])[0])
        assert sum_kernel(y, p, thread_pool=thread_pool) == sum_kernel(y, p)
    p[-1] = np.nan
    assert not fused([y, p], thread_pool=ThreadPool(2))[1]
    with pytest.raises(ValueError, match=f"row {rows - 1}"):
        sum_kernel(y, p, thread_pool=ThreadPool(2))
