"""Time and test MAAPE of BoostedRegressor relative to the tuned baseline, each in a subprocess.

Both use early stopping on the validation split, and both times include predicting the test split.
"""

import json
from pathlib import Path
from time import perf_counter

import pandas as pd

from benchmarks.estimator import predict_with_regressor
from benchmarks.models import FRAMEWORKS
from benchmarks.reporting import print_ratios
from benchmarks.runner import parse_table_arguments, run_grid
from benchmarks.tables import load_capped_table
from benchmarks.timing import run_python
from benchmarks.tuned_baselines import predict_maape_baselines, tune_forecasts


def print_time_and_score(method: str, path: str, max_rows: int, framework: str) -> None:
    table = load_capped_table(Path(path), max_rows, seed=0)
    start = perf_counter()
    if method == "regressor":
        y_pred = predict_with_regressor(table, table.loss, framework, seed=0)
    else:
        y_pred = tune_forecasts(table, predict_maape_baselines(table, framework, seed=0))
    print(json.dumps({"time": perf_counter() - start, "MAAPE": table.compute_test_loss(y_pred)}))


def measure_in_subprocess(*args: object) -> pd.Series:
    code = f"from benchmarks import time_to_score; time_to_score.print_time_and_score(*{args!r})"
    return pd.Series(json.loads(run_python("-c", code)))


def compute_ratios(path: Path, framework: str, max_rows: int) -> dict[str, float]:
    regressor, baseline = (
        measure_in_subprocess(method, str(path), max_rows, framework)
        for method in ("regressor", "baseline")
    )
    return {**regressor / baseline, "baseline time in seconds": baseline["time"]}


def main() -> None:
    args = parse_table_arguments(__doc__)
    # Concurrent fits would distort the times.
    results = run_grid(compute_ratios, args.paths, FRAMEWORKS, jobs=1, max_rows=args.rows)
    for title, column in results.items():
        print_ratios(title, column)


if __name__ == "__main__":
    main()
