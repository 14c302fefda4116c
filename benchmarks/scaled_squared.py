"""Test loss of the ``ScaledSquared`` objective, relative to built-in L2 with the same weights."""

from pathlib import Path
from typing import Any

import pandas as pd

import boostloss as bl
from benchmarks import models
from benchmarks.reporting import print_ratios, print_table, summarise_ratios
from benchmarks.runner import cache_baseline, parse_table_arguments, run_table_grid
from benchmarks.tables import load_table

CONFIGURATIONS = {
    "default parameters": {},
    f"{models.ROUNDS} rounds at {models.LEARNING_RATE}": {
        "n_estimators": models.ROUNDS,
        "learning_rate": models.LEARNING_RATE,
    },
}


def score_built_in_model(
    path: Path, framework: str, seed: int, max_rows: int, params: dict[str, Any]
) -> dict[str, float]:
    table = load_table(path, max_rows, seed)
    loss = bl.ScaledSquared().resolve(table.y)
    weights = models.compute_relative_weights(table.y, loss.threshold)
    model = models.make_default_regressor(framework, **params)
    model.fit(table.X, table.y, sample_weight=weights)
    return {"loss": table.compute_test_loss(model.predict(table.X_test), loss)}


def score_objective(
    path: Path, framework: str, seed: int, max_rows: int, params: dict[str, Any]
) -> dict[str, float]:
    table = load_table(path, max_rows, seed)
    loss = bl.ScaledSquared().resolve(table.y)
    model = models.fit_default_objective(framework, loss, table.X, table.y, **params)
    return {"loss": table.compute_test_loss(model.predict(table.X_test), loss)}


def main() -> None:
    args = parse_table_arguments(__doc__, seed_count=3, max_rows=20_000)
    ratios = {}
    for name, params in CONFIGURATIONS.items():
        objective_loss, built_in_loss = (
            run_table_grid(function, models.FRAMEWORKS, args, params=params)["loss"]
            for function in (score_objective, cache_baseline(score_built_in_model, args.output))
        )
        ratios[name] = objective_loss / built_in_loss
        print_ratios(name, ratios[name])
    print_table("ScaledSquared over weighted L2", summarise_ratios(pd.concat(ratios)))


if __name__ == "__main__":
    main()
