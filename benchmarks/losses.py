"""Test score of each named loss, relative to the best comparable built-in objective."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from catboost import CatBoostError

import boostloss as bl
from benchmarks import models
from benchmarks.reporting import print_table, summarise_ratios
from benchmarks.runner import cache_baseline, parse_table_arguments, run_grid
from benchmarks.tables import Table, load_table

# Each loss's factory, and its baselines. The prefix "log" means a log1p target transform.
LOCATION_BASELINES = ["L2", "L1", "log L2", "log L1"]
LOSSES = {
    "SMAPE": (lambda table: bl.SMAPE(table.loss.threshold), [*LOCATION_BASELINES, "MAPE"]),
    "Absolute": (lambda table: bl.Absolute(), LOCATION_BASELINES),
    "Pinball": (lambda table: bl.Pinball(0.9), ["quantile 0.9", "log quantile 0.9"]),
    "Huber": (lambda table: bl.Huber(), [*LOCATION_BASELINES, "Huber"]),
    "LogCosh": (lambda table: bl.LogCosh(), [*LOCATION_BASELINES, "Huber"]),
    "SquaredLog": (lambda table: bl.SquaredLog(), LOCATION_BASELINES),
    "Tweedie": (lambda table: bl.Tweedie(), ["Tweedie", "Poisson"]),
    "ScaledSquared": (lambda table: bl.ScaledSquared(), ["weighted L2"]),
}
# The corresponding classes of the third-party package boost-loss.
THIRD_PARTY_LOSSES = {"Absolute": "L1Loss", "SquaredLog": "MSLELoss"}
THIRD_PARTY_LOSSES |= {name: f"{name}Loss" for name in ("SMAPE", "Huber", "LogCosh", "Tweedie")}


def resolve_loss(table: Table, loss_name: str) -> bl.Loss | None:
    """Return the resolved loss, or None if the labels are outside its domain."""
    loss = LOSSES[loss_name][0](table)
    return loss.resolve(table.y) if table.y.min() >= loss.domain.min_label else None


def predict_baseline(path: Path, max_rows: int, framework: str, name: str) -> np.ndarray | None:
    table = load_table(path, max_rows, seed=0)
    X, y = table.X, table.y
    objective = name.removeprefix("log ").removeprefix("weighted ")
    model = models.make_regressor(framework, **models.get_built_in_params(framework, objective))
    if name.startswith("log"):
        return None if y.min() < 0 else np.expm1(model.fit(X, np.log1p(y)).predict(table.X_test))
    weights = None
    if name == "weighted L2":
        weights = models.compute_relative_weights(y, bl.ScaledSquared().resolve(y).threshold)
    elif (framework, name) == ("XGBoost", "MAPE"):
        weights = models.compute_relative_weights(y, 1) ** 0.5
    # Scaling gives Huber the delta of bl.Huber(), and speeds up convergence under the log link.
    scale = np.abs(y).mean() if name in ("Huber", "Tweedie", "Poisson") else 1.0
    return scale * model.fit(X, y / scale, sample_weight=weights).predict(table.X_test)


def predict_with_third_party_loss(
    table: Table, framework: str, loss_name: str
) -> np.ndarray | None:
    """Predict with the defaults of boost-loss, which standardise y. Its CatBoost fit fails."""
    from boost_loss import apply_custom_loss
    from boost_loss.regression import regression

    if loss_name not in THIRD_PARTY_LOSSES or framework == "CatBoost":
        return None
    loss = getattr(regression, THIRD_PARTY_LOSSES[loss_name])()
    model = apply_custom_loss(models.make_regressor(framework), loss)
    try:
        with np.errstate(all="ignore"):
            return np.nan_to_num(model.fit(table.X, table.y).predict(table.X_test))
    except Exception:
        return np.zeros(len(table.y_test))


def compute_ratios(
    loss_name: str, path: Path, framework: str, max_rows: int, baseline: Callable
) -> dict[str, float]:
    table = load_table(path, max_rows, seed=0)
    if (loss := resolve_loss(table, loss_name)) is None:
        return {}

    def score_predictions(p: np.ndarray) -> float:
        """Return the test loss. If no label is negative, clip ``p`` into the loss's domain."""
        min_prediction = table.y.min() if loss.domain.min_prediction == 0 else 0
        clipped = p if table.y.min() < 0 else np.maximum(p, min_prediction or 1e-300)
        return table.compute_test_loss(clipped, loss)

    forecasts = {name: baseline(path, max_rows, framework, name) for name in LOSSES[loss_name][1]}
    baseline_scores = {name: score_predictions(p) for name, p in forecasts.items() if p is not None}
    estimator = bl.BoostedRegressor(models.make_regressor(framework), loss).fit(table.X, table.y)
    estimator_score = score_predictions(estimator.predict(table.X_test))
    ratios = {"estimator": estimator_score / min(baseline_scores.values())}
    if (third_party := predict_with_third_party_loss(table, framework, loss_name)) is not None:
        constants = np.quantile(table.y, np.linspace(0, 1, 21))
        constant_score = min(score_predictions(0 * third_party + value) for value in constants)
        third_party_score = score_predictions(third_party)
        ratios["over boost-loss"] = estimator_score / third_party_score
        ratios["failed"] = third_party_score > 0.95 * constant_score
    try:
        model = models.fit_objective(framework, loss, table.X, table.y)
    except (ValueError, CatBoostError):
        return ratios
    # A custom objective has no link function, so its baselines have no target transform.
    raw_score = min(score for name, score in baseline_scores.items() if not name.startswith("log"))
    return ratios | {"objective": score_predictions(model.predict(table.X_test)) / raw_score}


def main() -> None:
    args = parse_table_arguments(__doc__, max_rows=8_000)
    baseline = cache_baseline(predict_baseline, args.output)
    axes = LOSSES, args.paths, models.FRAMEWORKS
    ratios = run_grid(compute_ratios, *axes, jobs=args.jobs, max_rows=args.rows, baseline=baseline)
    ratios.to_csv(args.output / "losses.csv", index_label=["loss", "table", "framework"])
    print(f"boost-loss gains under 5% on a constant in {ratios.pop('failed').mean():.0%} of fits.")
    for title, column in ratios.items():
        print_table(title, summarise_ratios(column))


if __name__ == "__main__":
    main()
