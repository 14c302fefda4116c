"""BoostedDistribution versus quantile models, Tweedie, BoostedRegressor and parametric boosting.

Long-format panels in the subdirectory ``raw`` are converted to tables of lead-time demand.
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import boostloss as bl
from benchmarks import panels, parametric
from benchmarks.estimator import SMALL_ROW_COUNT
from benchmarks.models import (
    FRAMEWORKS,
    fit_estimator,
    get_built_in_params,
    get_validation_kwargs,
    make_regressor,
)
from benchmarks.reporting import print_ratios, print_table
from benchmarks.runner import cache_baseline, parse_table_arguments, run_table_grid
from benchmarks.tables import Table, load_capped_table
from boostloss._validation import sample_row_indices

LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
MAX_ROUNDS, EARLY_STOPPING_ROUNDS, MAX_TEST_ROWS = 500, 20, 15_000


def load_sampled_table(path: Path, max_rows: int, seed: int) -> Table:
    """Load a table with at most ``MAX_TEST_ROWS`` test rows."""
    table = load_capped_table(path, max_rows, seed)
    indices = sample_row_indices(len(table.y_test), MAX_TEST_ROWS)
    return table._replace(X_test=table.X_test[indices], y_test=table.y_test[indices])


def assign_quintiles(path: Path) -> np.ndarray | None:
    """Return each test row's series quintile by historical mean, or None below 50 series."""
    frame = pd.read_parquet(path)
    if "series" not in frame or frame["series"].nunique() < 50:
        return None
    is_test = frame["split"] == "test"
    series_means = frame[~is_test].groupby("series", observed=True)["y"].mean()
    series_quintiles = pd.qcut(series_means.rank(method="first"), 5, labels=False)
    quintiles = series_quintiles.reindex(frame.loc[is_test, "series"]).to_numpy()
    return quintiles[sample_row_indices(len(quintiles), MAX_TEST_ROWS)]


def transform_labels(table: Table, transform: Callable) -> Table:
    return table._replace(y=transform(table.y), y_valid=transform(table.y_valid))


def fit_baseline(table: Table, framework: str, seed: int, objective: str) -> Any:
    params = {"n_estimators": MAX_ROUNDS, "early_stopping_rounds": EARLY_STOPPING_ROUNDS}
    model = make_regressor(framework, seed, **params, **get_built_in_params(framework, objective))
    fit_kwargs = get_validation_kwargs(framework, table.X_valid, table.y_valid)
    return model.fit(table.X, table.y, **fit_kwargs)


def fit_quantile_models(table: Table, framework: str, seed: int) -> list[Any]:
    return [fit_baseline(table, framework, seed, f"quantile {level}") for level in LEVELS.tolist()]


def fit_boosted_estimator(estimator_class: type, table: Table, framework: str, seed: int) -> Any:
    loss = table.loss if estimator_class is bl.BoostedRegressor else None
    regressor = make_regressor(framework, seed, n_estimators=MAX_ROUNDS)
    model = estimator_class(regressor, loss, early_stopping_rounds=EARLY_STOPPING_ROUNDS)
    return fit_estimator(model, table)


def time_call(function: Callable, *args: Any) -> tuple[Any, float]:
    """Return the result of ``function(*args)`` and its CPU time."""
    start = time.process_time()
    return function(*args), time.process_time() - start


def score_quantiles(table: Table, quantiles: np.ndarray) -> dict[str, float]:
    """Score quantiles after sorting them, and clipping them at 0 if no label is negative."""
    y, quantiles = table.y_test, np.sort(quantiles).clip(0 if table.y.min() >= 0 else -np.inf)
    columns = dict(zip(LEVELS, quantiles.T, strict=True))
    scores = {"pinball": np.mean([bl.metrics.pinball(y, columns[q], quantile=q) for q in LEVELS])}
    for level in 0.9, 0.95:
        scores[f"coverage {level}"] = 100 * bl.metrics.coverage(y, None, columns[level])
    return scores


def score_mean(path: Path, table: Table, y_pred: np.ndarray) -> dict[str, float]:
    y, quintiles = table.y_test, assign_quintiles(path)
    scores = {"RMSE": bl.metrics.rmse(y, y_pred)}
    for index in range(5):
        mask = quintiles == index
        bias = np.nan if quintiles is None else bl.metrics.bias(y[mask], y_pred[mask])
        scores[f"quintile {index + 1}"] = 100 * bias
    return scores


def score_baselines(path: Path, framework: str, seed: int, max_rows: int) -> dict[str, float]:
    table = load_sampled_table(path, max_rows, seed)
    has_negatives, shift = table.y.min() < 0, table.loss.threshold
    transforms = [(lambda y: y, lambda p: p)]
    if not has_negatives:
        transforms.append((lambda y: np.log(y + shift), lambda p: np.exp(p) - shift))
    trials = []
    for transform, inverse in transforms:
        transformed = transform_labels(table, transform)
        models, seconds = time_call(fit_quantile_models, transformed, framework, seed)
        quantiles = np.column_stack([inverse(model.predict(table.X_test)) for model in models])
        trials.append(score_quantiles(table, quantiles) | {"fit time": seconds})
    # CatBoost's Tweedie starts at a margin of 0, and diverges on large labels.
    scale = np.abs(table.y).mean()
    scaled = transform_labels(table, lambda y: y / scale)
    mean_model = fit_baseline(scaled, framework, seed, "L2" if has_negatives else "Tweedie")
    mean_scores = score_mean(path, table, scale * mean_model.predict(table.X_test))
    return min(trials, key=lambda scores: scores["pinball"]) | mean_scores


def score_regressor(path: Path, framework: str, seed: int, max_rows: int) -> dict[str, float]:
    table = load_sampled_table(path, max_rows, seed)
    model = fit_boosted_estimator(bl.BoostedRegressor, table, framework, seed)
    return {"MAAPE": table.compute_test_loss(model.predict(table.X_test))}


def score_distribution(path: Path, framework: str, seed: int, max_rows: int) -> dict[str, float]:
    table = load_sampled_table(path, max_rows, seed)
    model, seconds = time_call(
        fit_boosted_estimator, bl.BoostedDistribution, table, framework, seed
    )
    maape_forecast = model.predict(table.X_test, table.loss)
    return (
        score_quantiles(table, model.predict_quantiles(table.X_test, LEVELS))
        | score_mean(path, table, model.predict(table.X_test))
        | {"MAAPE": table.compute_test_loss(maape_forecast), "fit time": seconds}
        | {"bias of the MAAPE forecast": 100 * bl.metrics.bias(table.y_test, maape_forecast)}
    )


def score_parametric_model(package: str, path: Path) -> float:
    table = load_sampled_table(path, SMALL_ROW_COUNT, seed=0)
    quantiles = parametric.PREDICTORS[package](table, LEVELS, MAX_ROUNDS, EARLY_STOPPING_ROUNDS)
    return score_quantiles(table, quantiles)["pinball"]


def compare_with_parametric_models(
    packages: list[str], paths: list[Path], baseline: Callable
) -> None:
    ratios = {}
    for path in paths:
        score = score_distribution(path, "LightGBM", 0, SMALL_ROW_COUNT)["pinball"]
        ratios |= {(path.stem, name): score / baseline(name, path) for name in packages}
    print_ratios(f"pinball on {SMALL_ROW_COUNT:,} rows over", pd.Series(ratios))


def profile_predictions(table: Table, framework: str) -> dict[str, float]:
    """Return the prediction time relative to the quantile models', and the peak memory per row."""
    X = np.resize(table.X_test, (100_000, table.X.shape[1]))
    baselines = fit_quantile_models(table, framework, seed=0)
    model = fit_boosted_estimator(bl.BoostedDistribution, table, framework, seed=0)

    def measure_min_time(function: Callable) -> float:
        return min(time_call(function)[1] for _ in range(2))

    baseline_seconds = measure_min_time(lambda: [baseline.predict(X) for baseline in baselines])
    results = {}
    for name, function in [
        ("quantiles", partial(model.predict_quantiles, X, LEVELS)),
        ("MAAPE", partial(model.predict, X, table.loss)),
    ]:
        results[f"{name}, time"] = measure_min_time(function) / baseline_seconds
        tracemalloc.start()
        function()
        results[f"{name}, kB per row"] = tracemalloc.get_traced_memory()[1] / 1e3 / len(X)
        tracemalloc.stop()
    return results


def main() -> None:
    args = parse_table_arguments(__doc__)
    largest_path = max(args.paths, key=lambda path: path.stat().st_size)
    args.paths += panels.write_tables(args.data_directory / "raw", args.output / "panels")
    scores = run_table_grid(score_distribution, FRAMEWORKS, args)
    baseline_scores = run_table_grid(cache_baseline(score_baselines, args.output), FRAMEWORKS, args)
    baseline_scores = baseline_scores.join(run_table_grid(score_regressor, FRAMEWORKS, args))
    for metric, baseline_name in [
        ("pinball", "the quantile models'"),
        ("fit time", "the quantile models'"),
        ("RMSE", "Tweedie's"),
        ("MAAPE", "BoostedRegressor's"),
    ]:
        print_ratios(f"{metric} over {baseline_name}", scores[metric] / baseline_scores[metric])
    all_scores = scores.join(baseline_scores, rsuffix=", baseline")
    print_table("Coverage, %", all_scores.filter(like="coverage").reset_index(), 1)
    biases = all_scores.filter(regex="quintile|bias").dropna()
    print_table("Bias, %", biases.reset_index(), 0)
    print_table("Mean absolute bias, %", biases.abs().mean().to_frame("mean"), 0)

    if packages := [name for name in parametric.PREDICTORS if find_spec(name)]:
        compare_with_parametric_models(
            packages, args.paths, cache_baseline(score_parametric_model, args.output)
        )
    table = load_sampled_table(largest_path, args.rows, seed=0)
    profiles = pd.DataFrame({name: profile_predictions(table, name) for name in FRAMEWORKS})
    print_table(f"Predicting 100,000 rows of {table.name}, over the quantile models", profiles, 2)


if __name__ == "__main__":
    main()
