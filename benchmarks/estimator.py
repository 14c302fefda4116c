"""Test loss of BoostedRegressor, relative to that of tuned built-in objectives."""

from pathlib import Path

import numpy as np

import boostloss as bl
from benchmarks import tuned_baselines
from benchmarks.models import FRAMEWORKS, fit_estimator, make_regressor
from benchmarks.reporting import print_ratios
from benchmarks.runner import cache_baseline, parse_table_arguments, run_table_grid
from benchmarks.tables import Table, load_capped_table

SMALL_ROW_COUNT = 3000


def resolve_loss(loss_name: str, table: Table) -> bl.Loss:
    return table.loss if loss_name == "MAAPE" else bl.ScaledSquared().resolve(table.y)


def score_baselines(
    path: Path, framework: str, seed: int, max_rows: int, loss_name: str
) -> dict[str, float]:
    table = load_capped_table(path, max_rows, seed)
    if loss_name == "MAAPE":
        forecasts = tuned_baselines.predict_maape_baselines(table, framework, seed)
        predictions = {"tuned": tuned_baselines.tune_forecasts(table, forecasts)}
    else:
        forecasts = tuned_baselines.predict_scaled_squared_baselines(table, framework, seed)
        predictions = {}
    predictions |= {name: forecast.test for name, forecast in forecasts.items()}
    loss = resolve_loss(loss_name, table)
    return {name: table.compute_test_loss(p, loss) for name, p in predictions.items()}


def predict_with_regressor(table: Table, loss: bl.Loss, framework: str, seed: int) -> np.ndarray:
    """Fit ``BoostedRegressor`` with the baselines' parameters, and predict the test split."""
    model = bl.BoostedRegressor(
        make_regressor(framework, seed, **tuned_baselines.PARAMS),
        loss,
        early_stopping_rounds=tuned_baselines.EARLY_STOPPING_ROUNDS,
    )
    return fit_estimator(model, table).predict(table.X_test)


def score_regressor(
    path: Path, framework: str, seed: int, max_rows: int, loss_name: str
) -> dict[str, float]:
    table = load_capped_table(path, max_rows, seed)
    loss = resolve_loss(loss_name, table)
    y_pred = predict_with_regressor(table, loss, framework, seed)
    return {"regressor": table.compute_test_loss(y_pred, loss)}


def main() -> None:
    args = parse_table_arguments(__doc__)
    l2_baselines = {"the better of weighted L2 and L2 on logs": ["weighted L2", "log L2"]}
    comparisons = {
        ("MAAPE", args.rows): {
            "the better of L1 and weighted L1": ["L1", "weighted L1"],
            "the tuned baseline": ["tuned"],
        },
        ("ScaledSquared", args.rows): l2_baselines,
        ("ScaledSquared", SMALL_ROW_COUNT): l2_baselines,
    }
    for (loss_name, max_rows), baselines in comparisons.items():
        baseline_scores, scores = (
            run_table_grid(function, FRAMEWORKS, args, max_rows=max_rows, loss_name=loss_name)
            for function in (cache_baseline(score_baselines, args.output), score_regressor)
        )
        for description, names in baselines.items():
            ratios = scores["regressor"] / baseline_scores.reindex(columns=names).min(axis=1)
            print_ratios(f"{loss_name} over {description}, on up to {max_rows:,} rows", ratios)


if __name__ == "__main__":
    main()
