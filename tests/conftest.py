import gc
import os
import sys

import pytest
from hypothesis import settings

# Tests run in parallel, and the frameworks' OpenMP threads would oversubscribe the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    """Docs and examples open figures too, and no later test may find them."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(params=["xgboost", "lightgbm", "catboost"])
def framework(request):
    return request.param


def pytest_collection_finish():
    """Exclude the imported libraries from garbage collection, which would scan them repeatedly."""
    gc.freeze()
