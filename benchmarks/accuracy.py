"""Test MAAPE of the custom objectives, relative to that of the best built-in objective."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import boostloss as bl
from benchmarks import models, tuned_baselines
from benchmarks.reporting import print_ratios
from benchmarks.runner import cache_baseline, parse_table_arguments, run_table_grid
from benchmarks.tables import Table, load_table

BASELINE_OBJECTIVES = ["L2", "L1", "MAPE"]
FIXED_ROUNDS, EARLY_STOPPING = f"{models.ROUNDS} rounds", "early stopping"
SHORT_EARLY_STOPPING_ROUNDS = 10


def score_baselines(path: Path, framework: str, seed: int, max_rows: int) -> dict[str, float]:
    table = load_table(path, max_rows, seed)

    def compute_validation_loss(p: np.ndarray) -> float:
        return float(table.loss.value(table.y_valid, p).mean())

    fitted_models = {FIXED_ROUNDS: [], EARLY_STOPPING: []}
    for objective in BASELINE_OBJECTIVES:
        weights = models.compute_built_in_weights(framework, objective, table.y)
        fitted_models[FIXED_ROUNDS].append(
            models.fit_built_in_model(framework, objective, table.X, table.y, seed=seed)
        )
        fitted_models[EARLY_STOPPING].append(
            tuned_baselines.fit_with_early_stopping(
                framework, objective, table, weights, compute_validation_loss, seed
            )
        )
    return {
        schedule: min(table.compute_test_loss(model.predict(table.X_test)) for model in candidates)
        for schedule, candidates in fitted_models.items()
    }


def fit_objective_with_early_stopping(framework: str, table: Table, seed: int) -> Any:
    loss = table.loss
    params = tuned_baselines.PARAMS | models.get_objective_params(framework, loss, table.y)
    params["early_stopping_rounds"] = tuned_baselines.EARLY_STOPPING_ROUNDS
    fit_kwargs = models.get_validation_kwargs(framework, table.X_valid, table.y_valid)
    fit_kwargs |= models.get_objective_fit_kwargs(framework, loss, table.y)
    if framework == "XGBoost":
        params["eval_metric"] = bl.xgboost.metric(loss)
    elif framework == "LightGBM":
        fit_kwargs["eval_metric"] = bl.lightgbm.metric(loss)
    else:
        fit_kwargs["use_best_model"] = True
    return models.make_regressor(framework, seed, **params).fit(table.X, table.y, **fit_kwargs)


def get_validation_losses(model: Any) -> np.ndarray:
    (history,) = [log for name, log in model.evals_result_.items() if name != "learn"]
    return np.array(*history.values())


def simulate_early_stopping(losses: np.ndarray, early_stopping_rounds: int) -> float:
    """Return the minimum of ``losses`` up to the round at which early stopping would end."""
    running_min = np.minimum.accumulate(losses)
    is_unchanged = running_min[early_stopping_rounds:] == running_min[:-early_stopping_rounds]
    return float(running_min[is_unchanged.argmax() if is_unchanged.any() else -1])


def compute_ratios(
    path: Path, framework: str, seed: int, max_rows: int, score_baselines: Callable
) -> dict[str, float]:
    table = load_table(path, max_rows, seed)
    baseline_scores = score_baselines(path, framework, seed, max_rows)
    fitted_models = {
        FIXED_ROUNDS: models.fit_objective(framework, table.loss, table.X, table.y, seed=seed),
        EARLY_STOPPING: fit_objective_with_early_stopping(framework, table, seed),
    }
    ratios = {
        schedule: table.compute_test_loss(model.predict(table.X_test)) / baseline_scores[schedule]
        for schedule, model in fitted_models.items()
    }
    losses = get_validation_losses(fitted_models[EARLY_STOPPING])
    short_ratio = simulate_early_stopping(losses, SHORT_EARLY_STOPPING_ROUNDS) / losses.min()
    return ratios | {f"early_stopping_rounds={SHORT_EARLY_STOPPING_ROUNDS}": short_ratio}


def main() -> None:
    args = parse_table_arguments(__doc__, max_rows=20_000)
    cached = cache_baseline(score_baselines, args.output)
    ratios = run_table_grid(compute_ratios, models.FRAMEWORKS, args, score_baselines=cached)
    for title, column in ratios.items():
        print_ratios(title, column)


if __name__ == "__main__":
    main()
