"""The JIT's disk cache and its NumPy fallback, across processes."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import boostloss as bl
from tests.estimator_helpers import run_python

COMPILE_SCRIPT = """
import os, sys, numpy, psutil, xxhash
os.environ["XDG_CACHE_HOME"] = {directory!r}
import boostloss as bl
y, threads = numpy.linspace(1, 2, 100_000), psutil.Process().num_threads()
digest = xxhash.xxh64(repr(bl.metrics.maape(y, y[::-1])).encode()).hexdigest()
print(digest, psutil.Process().num_threads() - threads, "boostloss._jit.loops" in sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME applies to Linux.")
def test_cache_is_reused_and_repaired(tmp_path):
    def run_with_cache(directory):
        return run_python(COMPILE_SCRIPT.format(directory=str(directory))).split()

    with ThreadPoolExecutor(3) as workers:
        results = list(workers.map(run_with_cache, [tmp_path] * 3))
    compiled = [results[0][0], "0", "True"]
    loaded = [results[0][0], "0", "False"]
    assert compiled in results
    assert all(result in (compiled, loaded) for result in results)
    assert run_with_cache(tmp_path) == loaded
    (cache_file,) = (tmp_path / "boostloss").iterdir()
    original = cache_file.read_bytes()
    for corrupt in (
        b"",
        original[:1000],
        original[:200] + bytes([original[200] ^ 1]) + original[201:],
    ):
        cache_file.write_bytes(corrupt)
        assert run_with_cache(tmp_path) == compiled
    assert run_with_cache(tmp_path) == loaded
    assert (
        run_with_cache(cache_file) == compiled
    )  # No directory can be created below a file, even by root.


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME applies to Linux.")
def test_cache_key_includes_source_and_cpu(tmp_path):
    shutil.copytree(Path(bl.__file__).parent, tmp_path / "boostloss")

    def is_recompiled(setup=""):
        code = setup + COMPILE_SCRIPT.format(directory=str(tmp_path / "cache"))
        return run_python(code, tmp_path).endswith("True")

    assert is_recompiled()
    assert not is_recompiled()
    assert is_recompiled(
        "import llvmlite.binding as llvm; llvm.get_host_cpu_name = lambda: 'generic'"
    )
    assert is_recompiled(
        "import llvmlite.binding as llvm; features = llvm.get_host_cpu_features();"
        "features.popitem(); llvm.get_host_cpu_features = lambda: features"
    )
    with (tmp_path / "boostloss/_jit/instructions.py").open("a") as source:
        source.write("# Another release.\n")
    assert is_recompiled()


@pytest.mark.skipif(sys.platform != "linux", reason="It uses a system call of Linux.")
def test_numpy_fallback_matches_jit():
    code = """
import sys, lightgbm, numpy
{}
import boostloss as bl
X = numpy.random.default_rng(0).random((300, 2))
model = lightgbm.LGBMRegressor(objective=bl.lightgbm.objective(bl.MAAPE()), n_jobs=1, verbose=-1)
print(model.fit(X, numpy.exp(5 * X[:, 0])).predict(X).sum())
"""
    expected = run_python(code.format(""))
    assert run_python(code.format("sys.modules['llvmlite'] = None")) == expected
    # PR_SET_MDWE forbids executable memory, as hardened services do. It needs Linux 6.3.
    assert (
        run_python(code.format("import ctypes; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0)"))
        == expected
    )
