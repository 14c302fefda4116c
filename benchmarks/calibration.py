"""Interval coverage, and invariance of the predicted total, on synthetic problems.

Every model has its framework's default parameters.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import boostloss as bl
from benchmarks.models import FRAMEWORKS, make_default_regressor
from benchmarks.reporting import print_table
from benchmarks.runner import run_grid

DISTRIBUTIONS = ["panel", "counts", "zeros", "bounded", "bimodal", "skew", "heteroscedastic"]
STORE_COUNT = 20
TEST_ROW_COUNT = 40_000
EARLY_STOPPING_ROUNDS = 20
ESTIMATORS = {"distribution": bl.BoostedDistribution, "regressor": bl.BoostedRegressor}


class Dataset(NamedTuple):
    """The columns of ``X`` are the store, the day, and four standard normal features."""

    X: np.ndarray
    y: np.ndarray

    def sort_rows(self, key: np.ndarray) -> "Dataset":
        order = key.argsort(kind="stable")
        return Dataset(self.X[order], self.y[order])

    def get_group_masks(self) -> list[np.ndarray]:
        """Return a mask for each store, and for the lower and upper 5% tail of each feature."""
        stores = [self.X[:, 0] == store for store in range(STORE_COUNT)]
        tails = [sign * feature > 1.645 for feature in self.X[:, 2:].T for sign in (-1, 1)]
        return stores + tails


def generate_dataset(distribution: str, seed: int, row_count: int, split_index: int) -> Dataset:
    """Sample rows. ``seed`` sets the store effects, and ``split_index`` selects the sample."""
    store_effects = np.random.default_rng(seed).normal(size=STORE_COUNT)
    rng = np.random.default_rng([seed, split_index])
    store = rng.integers(STORE_COUNT, size=row_count)
    day = rng.integers(365, size=row_count)
    a, b, c, d = rng.normal(size=(4, row_count))
    signal = 0.6 * store_effects[store] + 0.5 * a + 0.3 * np.sin(2 * b) + day / 1000
    noise = rng.normal(size=row_count)

    match distribution:
        case "panel":
            y = rng.gamma(4, 25 * np.exp(signal + 1.5 * store_effects[store]))
        case "counts":
            y = rng.poisson(rng.gamma(3, np.exp(signal)))
        case "zeros":
            is_nonzero = rng.random(row_count) < special.expit(2 * c + signal)
            y = is_nonzero * np.exp(2 + signal + 0.5 * noise)
        case "bounded":
            y = np.clip(0.5 + 0.4 * signal + 0.15 * noise, 0, 1)
        case "bimodal":
            is_upper_mode = rng.random(row_count) < special.expit(2 * signal)
            y = np.where(is_upper_mode, 30, 10) + c + 0.5 * noise
        case "skew":
            y = np.where(c > 0, 10 + signal + noise, rng.gamma(0.5, 70 * np.exp(0.3 * signal)))
        case "heteroscedastic":
            y = 100 + 5 * signal + np.select([store == 7, c > 1.645], [5, 3], 1) * noise
    return Dataset(np.column_stack([store, day, a, b, c, d]), y.astype(float))


def measure_coverage(
    distribution: str, framework: str, seed: int, row_count: int
) -> dict[str, float]:
    test = generate_dataset(distribution, seed, TEST_ROW_COUNT, split_index=2)
    model = bl.BoostedDistribution(make_default_regressor(framework)).fit(
        *generate_dataset(distribution, seed, row_count, split_index=0)
    )
    lower, upper = model.predict_quantiles(test.X, [0.05, 0.95]).T
    is_covered = (lower <= test.y) & (test.y <= upper)
    return {
        "coverage": is_covered.mean(),
        "minimum group coverage": min(is_covered[group].mean() for group in test.get_group_masks()),
        "predicted over actual total": model.predict(test.X).sum() / test.y.sum(),
    }


def measure_total_ratios(
    distribution: str, framework: str, seed: int, row_count: int, estimator_name: str
) -> dict[str, float]:
    """Return the predicted total after each perturbation, relative to the unperturbed total."""
    train = generate_dataset(distribution, seed, row_count, split_index=0)
    valid, test = (
        generate_dataset(distribution, seed, row_count // 4, split_index) for split_index in (1, 2)
    )

    def predict_total(
        train: Dataset, stopping_rounds: int | None = None, **kwargs: object
    ) -> float:
        model = ESTIMATORS[estimator_name](
            make_default_regressor(framework), early_stopping_rounds=stopping_rounds
        )
        return float(model.fit(*train, verbose=False, **kwargs).predict(test.X).sum())

    keys = {"store": train.X[:, 0], "day": train.X[:, 1], "label": train.y}
    totals = {f"sorted by {by}": predict_total(train.sort_rows(key)) for by, key in keys.items()}
    for factor in 0.5, 2:
        eval_set = valid.X, factor * valid.y
        totals[f"eval_set x{factor}"] = predict_total(train, eval_set=eval_set)
    reference_total = predict_total(train)
    ratios = {perturbation: value / reference_total for perturbation, value in totals.items()}
    early_stopped_total = predict_total(train, EARLY_STOPPING_ROUNDS, eval_set=tuple(valid))
    for factor in 0.5, 2:
        eval_set = valid.X, factor * valid.y
        ratios[f"early stopping, x{factor}"] = (
            predict_total(train, EARLY_STOPPING_ROUNDS, eval_set=eval_set) / early_stopped_total
        )
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS)
    args = parser.parse_args()

    def run_cases(function: Callable, **kwargs: str) -> pd.DataFrame:
        kwargs |= {"seed": args.seed, "row_count": args.rows}
        results = run_grid(function, DISTRIBUTIONS, args.frameworks, jobs=-1, **kwargs)
        return results.set_axis(results.index.map(", ".join))

    print_table("90% intervals and the mean of BoostedDistribution", run_cases(measure_coverage))
    for name in ESTIMATORS:
        ratios = run_cases(measure_total_ratios, estimator_name=name)
        print_table(f"Predicted total of the {name}, over that of an unperturbed fit", ratios)


if __name__ == "__main__":
    main()
