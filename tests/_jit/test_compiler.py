import numpy as np

from boostloss._jit import compiler
from boostloss._jit.kernels import FusedKernel


def test_graphs_with_different_constants_share_code():
    def multiply_ones(factor):
        kernel = FusedKernel(lambda x, xp: (factor * x,), outputs=1, dtype=np.float64)
        return kernel([np.ones(20)])[0][0, 0]

    assert multiply_ones(2.0) == 2
    miss_count = compiler._load_loop.cache_info().misses
    assert multiply_ones(3.0) == 3
    assert compiler._load_loop.cache_info().misses == miss_count


def test_corrupt_cache_file_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "user_cache_path", lambda *_, **__: tmp_path)
    assert compiler._load_or_compile("key", lambda: b"first") == b"first"
    assert compiler._load_or_compile("key", lambda: b"second") == b"first"
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert compiler._load_or_compile("key", lambda: b"third") == b"third"
