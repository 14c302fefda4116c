"""Timing functions, and the simulated data of the speed benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def make_lognormal_data(row_count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return 20 informative features, and labels that span three orders of magnitude."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, 20), np.float32)
    signal = np.sin(X) @ np.linspace(0.05, 0.4, 20, dtype=np.float32)
    y = np.exp(4 + signal + 0.3 * rng.standard_normal(row_count))
    return X, y


def time_interleaved(
    functions: dict[str, Callable[[], Any]],
    min_repeats: int,
    min_seconds: float = 0,
    max_repeats: int = 50,
) -> pd.Series:
    """Return each function's minimum time. Interleaving exposes all to the same system load."""
    min_times = dict.fromkeys(functions, np.inf)
    deadline = time.perf_counter() + min_seconds
    for repeat in range(1, max_repeats + 1):
        for name, function in functions.items():
            start = time.perf_counter()
            function()
            min_times[name] = min(min_times[name], time.perf_counter() - start)
        if repeat >= min_repeats and time.perf_counter() > deadline:
            break
    return pd.Series(min_times)


def run_python(*arguments: str) -> str:
    """Return a subprocess's last line of output. It caches bytecode, like an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONWARNINGS": "ignore"}
    output = subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
    return output.splitlines()[-1]


def time_in_subprocess(setup: str, statement: str) -> float:
    """Return the time of the first run of ``statement``, including imports and compilation."""
    start, stop = "from time import perf_counter as now; t = now()", "print(now() - t)"
    code = "\n".join([setup, start, statement, stop])
    return float(run_python("-c", code))
