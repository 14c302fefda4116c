"""Estimators and objectives versus the built-ins, with default parameters and no eval_set."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import boostloss as bl
from benchmarks.distribution import LEVELS, load_sampled_table, score_quantiles
from benchmarks.models import (
    FRAMEWORKS,
    fit_default_objective,
    get_built_in_params,
    make_default_regressor,
)
from benchmarks.reporting import plot_ratios, print_table, summarise_ratios
from benchmarks.runner import cache_baseline, parse_table_arguments, run_grid
from benchmarks.tables import Table

# Each key names the built-in objective that has the same minimiser as the loss.
QUANTILE_LOSSES = {f"quantile {level}": bl.Pinball(level) for level in (0.05, 0.5, 0.9, 0.95, 0.99)}
LOSSES = QUANTILE_LOSSES | {"Tweedie": bl.Tweedie(), "Huber": bl.Huber()}
MULTI_QUANTILE_PARAMS = {
    "XGBoost": {"objective": "reg:quantileerror", "quantile_alpha": LEVELS},
    "CatBoost": {"loss_function": f"MultiQuantile:alpha={','.join(map(str, LEVELS))}"},
}


def score_predictions(table: Table, loss_name: str, y_pred: np.ndarray) -> float:
    """Return the test loss, with predictions clipped to positive values if no label is negative."""
    y_pred = y_pred if table.y.min() < 0 else np.maximum(y_pred, 1e-300)
    return table.compute_test_loss(y_pred, LOSSES[loss_name].resolve(table.y))


def score_built_in_model(loss_name: str, path: Path, framework: str, max_rows: int) -> float:
    table = load_sampled_table(path, max_rows, seed=0)
    # Scaling gives Huber the delta of bl.Huber(), and speeds up convergence under the log link.
    scale = 1.0 if loss_name in QUANTILE_LOSSES else np.abs(table.y).mean()
    model = make_default_regressor(framework, **get_built_in_params(framework, loss_name))
    model.fit(table.X, table.y / scale)
    return score_predictions(table, loss_name, scale * model.predict(table.X_test))


def score_regressor(loss_name: str, path: Path, framework: str, max_rows: int) -> float:
    table, loss = load_sampled_table(path, max_rows, seed=0), LOSSES[loss_name]
    if table.y.min() < loss.domain.min_label:
        return np.nan
    model = bl.BoostedRegressor(make_default_regressor(framework), loss).fit(table.X, table.y)
    return score_predictions(table, loss_name, model.predict(table.X_test))


def score_objective(loss_name: str, path: Path, framework: str, max_rows: int) -> float:
    table = load_sampled_table(path, max_rows, seed=0)
    model = fit_default_objective(framework, LOSSES[loss_name], table.X, table.y)
    return score_predictions(table, loss_name, model.predict(table.X_test))


def compute_ratio(*case: object, max_rows: int, scorer: Callable, baseline: Callable) -> float:
    """Return the ratio of two scores, or NaN if the labels are outside the loss's domain."""
    score = scorer(*case, max_rows)
    return score if np.isnan(score) else score / baseline(*case, max_rows)


def score_multi_quantile(path: Path, framework: str, max_rows: int) -> float:
    table = load_sampled_table(path, max_rows, seed=0)
    model = make_default_regressor(framework, **MULTI_QUANTILE_PARAMS[framework])
    return score_quantiles(table, model.fit(table.X, table.y).predict(table.X_test))["pinball"]


def compute_distribution_ratio(
    path: Path, framework: str, max_rows: int, baseline: Callable
) -> dict[str, float]:
    table = load_sampled_table(path, max_rows, seed=0)
    model = bl.BoostedDistribution(make_default_regressor(framework)).fit(table.X, table.y)
    score = score_quantiles(table, model.predict_quantiles(table.X_test, LEVELS))["pinball"]
    # LightGBM has no multi-quantile objective, so its baseline is the better of the other two.
    frameworks = [framework] if framework in MULTI_QUANTILE_PARAMS else MULTI_QUANTILE_PARAMS
    return {"pinball": score / min(baseline(path, name, max_rows) for name in frameworks)}


def write_gaussian_tables(directory: Path) -> list[Path]:
    """Write tables with ``y = 100 + 10 * a`` plus Gaussian noise."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for row_count, noise_std in (2000, 10), (5000, 5), (10_000, 2):
        rng = np.random.default_rng(row_count)
        frame = pd.DataFrame(rng.normal(size=(row_count + 20_000, 5)), columns=list("abcde"))
        frame["y"] = 100 + 10 * frame["a"] + noise_std * rng.normal(size=len(frame))
        frame["split"] = np.repeat(["train", "valid", "test"], [row_count, 5000, 15_000])
        paths.append(directory / f"noise_std_{noise_std}.parquet")
        frame.to_parquet(paths[-1])
    return paths


def main() -> None:
    args = parse_table_arguments(__doc__)
    kwargs = {"jobs": args.jobs, "max_rows": args.rows}
    gaussian_paths = write_gaussian_tables(args.output / "noise")
    baseline = cache_baseline(score_built_in_model, args.output)
    for title, scorer, losses, paths in [
        ("BoostedRegressor", score_regressor, LOSSES, args.paths),
        ("Custom objective", score_objective, QUANTILE_LOSSES, args.paths),
        ("Custom objective on Gaussian noise", score_objective, QUANTILE_LOSSES, gaussian_paths),
    ]:
        ratios = run_grid(
            compute_ratio, losses, paths, FRAMEWORKS, scorer=scorer, baseline=baseline, **kwargs
        ).squeeze("columns")
        ratios.to_csv(args.output / f"{title}.csv")
        plot_ratios(ratios, "Test loss over the built-in's", args.output / f"{title}.png")
        print_table(f"{title}, over the built-in objective", summarise_ratios(ratios))

    baseline = cache_baseline(score_multi_quantile, args.output)
    ratios = run_grid(
        compute_distribution_ratio, args.paths, FRAMEWORKS, baseline=baseline, **kwargs
    )
    summary = summarise_ratios(pd.concat({"pinball": ratios["pinball"]}))
    print_table("BoostedDistribution over multi-quantile", summary)


if __name__ == "__main__":
    main()
