"""Time the evaluation functions against utilsforecast and scikit-learn.

Run ``python -m benchmarks.evaluation [--rows 1000 100000]``. It prints Markdown tables.

Each time is that of one first call, in a new process that has read its input from Parquet, and
includes importing boostloss or the baseline. The input is daily intermittent demand under string
ids: for each series, 25 days of forecasts by two models and 25 of history.
"""

import argparse
import compileall
import math
import re
import tracemalloc
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import boostloss
from benchmarks.reporting import print_table
from benchmarks.timing import time_in_subprocess

DAY_COUNT = 25
ORDERS = ["sorted", "shuffled"]
MAX_FULL_RUN_ROWS = 10**6
"""Above this row count, tracing memory and running a baseline on shuffled rows take too long."""

BOOSTLOSS = "import boostloss as bl\n"
# utilsforecast imports these wherever they are installed, which would take most of its time.
UTILSFORECAST = """
import sys
for name in ("dask", "distributed", "numba", "polars"): sys.modules.setdefault(name, None)
"""
EVALUATE = f"""{UTILSFORECAST}
from functools import partial
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import *
scaled = [partial(metric, seasonality=7) for metric in (mase, msse, rmsse)]
"""
FRAME_CALLS = {
    "7 point metrics": (
        "bl.evaluate(df, ['mae', 'mse', 'rmse', 'mape', 'smape', 'wape', 'cfe'])",
        EVALUATE + "evaluate(df, [mae, mse, rmse, mape, smape, wape, cfe])",
    ),
    "3 scaled metrics": (
        "bl.evaluate(df, ['mase', 'msse', 'rmsse'], train_df=train, seasonality=7)",
        EVALUATE + "evaluate(df, scaled, train_df=train)",
    ),
    "3 quantile metrics": (
        "bl.evaluate(intervals, ['pinball', 'coverage', 'interval_score'])",
        EVALUATE + "evaluate(intervals, [quantile_loss, coverage, winkler_score], level=[80])",
    ),
    "mean of 5 cutoffs": (
        "bl.evaluate(windows, ['mae', 'mse'], agg='mean')",
        EVALUATE + "evaluate(windows, [mae, mse], agg_fn='mean')",
    ),
    "fill_zeros": (
        "bl.fill_zeros(sales)",
        UTILSFORECAST + "from utilsforecast.preprocessing import fill_gaps\n"
        "if hasattr(sales, 'fillna'): fill_gaps(sales, 'D', 'global').fillna({'y': 0})\n"
        "else: fill_gaps(sales, '1d', 'global').fill_null(0)",
    ),
}
SKLEARN = "from sklearn.metrics import *\n"
ARRAY_CALLS = {
    "mae": ("bl.metrics.mae(y, p)", SKLEARN + "mean_absolute_error(y, p)"),
    "maape against MAPE": (
        "bl.metrics.maape(y, p)",
        SKLEARN + "mean_absolute_percentage_error(y, p)",
    ),
    "rmsle": ("bl.metrics.rmsle(y, p)", SKLEARN + "root_mean_squared_log_error(y, p)"),
    "pinball": (
        "bl.metrics.pinball(y, p, quantile=0.9)",
        SKLEARN + "mean_pinball_loss(y, p, alpha=0.9)",
    ),
    "scorer('mae')": (
        "bl.metrics.scorer('mae')(model, p, y)",
        SKLEARN + "get_scorer('neg_mean_absolute_error')(model, p, y)",
    ),
}
DRAW_SUFFIX = ".figure.canvas.draw()"
CALLS_WITHOUT_BASELINE = {
    "evaluate, all metrics": "bl.evaluate(df, train_df=train)",
    "wql and msis": "bl.evaluate(intervals, ['wql', 'msis'], train_df=train, freq='D')",
    "a loss that reads a column": "bl.evaluate(shops, bl.from_function("
    "lambda y, p, price: price * abs(p - y)), models=['a', 'b'])",
    "by a column": "bl.evaluate(shops, 'mse', by='shop', models=['a', 'b'])",
    "by step": "bl.evaluate(windows, 'mse', by='step')",
    "by demand class": "bl.evaluate(df, 'mse', train_df=train, by='demand_class')",
    "weights for rows": "bl.evaluate(shops, 'mse', weights='price', models=['a', 'b'])",
    "total_by": "bl.evaluate(shops, 'msse', train_df=train, total_by='shop', models=['a', 'b'])",
    "lead_time": "bl.evaluate(df, 'msse', train_df=train, lead_time=5)",
    "compare, all metrics": "str(bl.compare(df, train_df=train))",
    "classify_demand": "bl.classify_demand(train)",
    "metrics.spec": "bl.metrics.spec(y, p)",
    "plots.metric_loadings": "bl.plots.metric_loadings(df)" + DRAW_SUFFIX,
    "plots.demand_classes": "bl.plots.demand_classes(bl.classify_demand(train))" + DRAW_SUFFIX,
    "plots.stock": "bl.plots.stock(df, 'sku_000000')" + DRAW_SUFFIX,
    "plots.calibration": "bl.plots.calibration(y, quantiles, [0.1, 0.5, 0.9])" + DRAW_SUFFIX,
}

COLUMNS = ["unique_id", "ds", "y", "a", "b"]
# The variables that a statement can use, and the line that defines each.
INPUTS = {
    "df": f"df = read_input('forecasts', {COLUMNS})",
    "windows": f"windows = read_input('forecasts', {[*COLUMNS, 'cutoff']})",
    "shops": f"shops = read_input('forecasts', {[*COLUMNS, 'shop', 'price']})",
    "intervals": f"intervals = read_input('forecasts', {COLUMNS} + "
    "['a-lo-80', 'a-hi-80', 'b-lo-80', 'b-hi-80'])",
    "train": "train = read_input('history')",
    "sales": "sales = read_input('sales')",
    "y": "y, p = (read_input('forecasts', [name])[name].to_numpy() for name in ('y', 'a'))",
    "quantiles": "quantiles = p[:, None] * [0.2, 1, 2.6]",
    "model": "from sklearn.base import BaseEstimator\n"
    "class IdentityModel(BaseEstimator):\n    def predict(self, X): return X\n"
    "model = IdentityModel()",
}


def write_input(directory: Path, rows: int) -> None:
    rng, series_count = np.random.default_rng(0), rows // DAY_COUNT
    series_indices, day = np.divmod(np.arange(series_count * DAY_COUNT), DAY_COUNT)
    rate, days = (
        rng.gamma(1.0, 1.0, series_count)[series_indices],
        pd.date_range("2024", periods=2 * DAY_COUNT).values,
    )
    ids = pl.Series([f"sku_{i:06}" for i in range(series_count)]).gather(series_indices)
    history = pl.DataFrame({"unique_id": ids, "ds": days[day], "y": 1.0 * rng.poisson(rate)})
    columns = {
        "ds": days[DAY_COUNT + day],
        "y": 1.0 * rng.poisson(rate),
        "shop": series_indices % 20,
    }
    columns |= {"cutoff": days[DAY_COUNT - 1 + day // 5 * 5], "price": rng.uniform(1, 9, rate.size)}
    for model in "ab":
        p = rate * rng.uniform(0.5, 1.5, rate.size)
        columns |= {model: p, f"{model}-lo-80": 0.2 * p, f"{model}-hi-80": 2.6 * p}
    forecasts, sales = pl.DataFrame({"unique_id": ids, **columns}), history.filter(pl.col("y") > 0)
    for name, frame in {"forecasts": forecasts, "history": history, "sales": sales}.items():
        for order, ordered in zip(ORDERS, [frame, frame[rng.permutation(len(frame))]], strict=True):
            ordered.write_parquet(directory / f"{name}-{order}", compression="lz4")


def build_setup_code(statement: str, directory: Path, library: str, order: str) -> str:
    """Return the code that defines the variables that ``statement`` uses."""
    path = f"{str(directory)!r} + f'/{{name}}-{order}'"
    reader = (
        f"read_input = lambda name, columns=None: {library}.read_parquet({path}, columns=columns)"
    )
    lines = [line for name, line in INPUTS.items() if name in re.findall(r"\w+", statement)]
    return "\n".join([f"import numpy, {library}", reader, *lines])


def time_statement(statement: str, directory: Path, library: str, order: str) -> float:
    return time_in_subprocess(build_setup_code(statement, directory, library, order), statement)


def measure_peak_memory(statement: str, directory: Path, library: str, order: str) -> int:
    """Return the peak allocation of ``statement`` in bytes, including its result."""
    namespace: dict[str, Any] = {}
    exec(build_setup_code(statement, directory, library, order), namespace)
    tracemalloc.start()
    exec(statement, namespace)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure_speedups(
    calls: tuple[str, str], directories: Mapping[int, Path], library: str, orders: list[str]
) -> dict[str, str]:
    row = {}
    for rows, directory in directories.items():
        inputs = [
            (directory, library, order)
            for order in (orders if rows <= MAX_FULL_RUN_ROWS else orders[:1])
        ]
        boostloss_times = np.array(
            [time_statement(BOOSTLOSS + calls[0], *arguments) for arguments in inputs]
        )
        baseline_times = np.array([time_statement(calls[1], *arguments) for arguments in inputs])
        row[f"{rows:,} rows"] = " / ".join(
            f"{ratio:.1f}" for ratio in baseline_times / boostloss_times
        )
    return row | {
        f"boostloss time at {rows:,}": " / ".join(f"{time:.2f} s" for time in boostloss_times)
    }


def measure_scaling(call: str, directories: Mapping[int, Path]) -> dict[str, float]:
    statement, frames = BOOSTLOSS + call, ("pandas", "shuffled")
    times = {
        rows: time_statement(statement, directory, *frames)
        for rows, directory in directories.items()
    }
    row = {f"{rows:,} rows": time for rows, time in times.items()}
    *smaller, max_rows = directories
    if smaller:
        decades = math.log10(max_rows / smaller[-1])
        row["Growth per tenfold rows"] = (times[max_rows] / times[smaller[-1]]) ** (1 / decades)
    traced = max(
        (rows for rows in directories if rows <= MAX_FULL_RUN_ROWS), default=min(directories)
    )
    peak = measure_peak_memory(statement, directories[traced], *frames)
    return row | {f"Extra MB at {traced:,}": peak / 1e6}


def build_table(rows: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Call")


def print_report(directories: Mapping[int, Path]) -> None:
    frame_results = {
        f"{name}, {library}": measure_speedups(calls, directories, library, ORDERS)
        for name, calls in FRAME_CALLS.items()
        for library in ("pandas", "polars")
    }
    title = "Times faster than utilsforecast, on sorted / shuffled rows "
    title += f"(sorted beyond {MAX_FULL_RUN_ROWS:,})"
    print_table(title, build_table(frame_results), 1)
    array_results = {
        name: measure_speedups(calls, directories, "pandas", ["sorted"])
        for name, calls in ARRAY_CALLS.items()
    }
    print_table("Times faster than scikit-learn", build_table(array_results), 1)
    other_results = {
        name: measure_scaling(call, directories) for name, call in CALLS_WITHOUT_BASELINE.items()
    }
    print_table("Seconds on shuffled pandas frames", build_table(other_results), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**6])
    sizes = sorted(set(parser.parse_args().rows))
    compileall.compile_dir(boostloss.__path__[0], quiet=1)  # As pip has done for the baselines.
    with TemporaryDirectory() as root:
        directories = {rows: Path(root, str(rows)) for rows in sizes}
        for rows, directory in directories.items():
            directory.mkdir()
            write_input(directory, rows)
        print_report(directories)


if __name__ == "__main__":
    main()
