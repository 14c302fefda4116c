"""Measure the false positive rate and the power of the significance test in ``compare``.

Run ``python -m benchmarks.significance [--trials 10000]``. It prints Markdown tables.

Each trial is one group of series with one period, whose demand is 100. The models' errors are drawn
so that their expected scores are equal.
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

import boostloss as bl
from benchmarks.reporting import print_table

SERIES_COUNTS = [10, 13, 20, 30, 100, 300]
METRICS = ["mae", "mse", "rmse", "wape", "bias", "cfe"]
DEMAND = 100.0

Shape = tuple[int, int]
ErrorSampler = Callable[[np.random.Generator, Shape], np.ndarray]
"""Draws the errors of both models, as (2, trials, series)."""


def draw_complementary_errors(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    errors = rng.integers(2, size=shape)
    return np.stack([errors, 1 - errors])


# In these, both models' errors have one distribution, so they are equal on every metric.
IDENTICAL_DISTRIBUTIONS: dict[str, ErrorSampler] = {
    "normal": lambda rng, shape: rng.normal(size=(2, *shape)),
    "log-normal": lambda rng, shape: rng.lognormal(size=(2, *shape)) / 10,
    "heavy tails": lambda rng, shape: rng.standard_t(3, (2, *shape)),
    "log-normal series scales": lambda rng, shape: (
        rng.normal(size=(2, *shape)) * rng.lognormal(-2, 1.5, shape)
    ),
    "complementary Bernoulli": draw_complementary_errors,
}
# In these, only the mean absolute errors are equal, and the differences are skewed.
EQUAL_MAE_DISTRIBUTIONS: dict[str, ErrorSampler] = {
    "exponential against constant": lambda rng, shape: np.stack(
        [rng.exponential(size=shape), np.ones(shape)]
    ),
    "log-normal against exponential": lambda rng, shape: np.stack(
        [rng.lognormal(-0.5, 1, shape), rng.exponential(size=shape)]
    ),
    "chi-squared against a narrow gamma": lambda rng, shape: np.stack(
        [rng.chisquare(1, shape), rng.gamma(4, 1 / 4, shape)]
    ),
    "log-normal against constant": lambda rng, shape: np.stack(
        [rng.lognormal(-0.5, 1, shape), np.ones(shape)]
    ),
}


def draw_unequal_errors(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Draw errors that are half as large for the first model."""
    return rng.normal(size=(2, *shape)) * np.array([1, 2])[:, None, None]


def compute_rejection_rates(
    sampler: ErrorSampler, metrics: list[str], series_count: int, trials: int
) -> pd.Series:
    """Return the fraction of the trials with a clear lead, for each metric."""
    a, b = DEMAND + sampler(np.random.default_rng(0), (trials, series_count)).reshape(2, -1)
    ids = np.arange(a.size)
    df = pd.DataFrame({"unique_id": ids, "ds": 0, "y": DEMAND, "a": a, "b": b})
    leads = bl.compare(df.assign(trial=ids // series_count), metrics, by="trial").leads
    return leads.groupby("metric")["is_clear"].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    trials = parser.parse_args().trials
    tables = {
        "Equal models with identical error distributions, on the worst of six metrics": (
            IDENTICAL_DISTRIBUTIONS,
            METRICS,
        ),
        "Equal MAE from different distributions": (EQUAL_MAE_DISTRIBUTIONS, ["mae"]),
        "A true lead in MAE": ({"errors half as large": draw_unequal_errors}, ["mae"]),
    }
    for title, (samplers, metrics) in tables.items():
        rows = {
            name: [
                100 * compute_rejection_rates(sampler, metrics, series_count, trials).max()
                for series_count in SERIES_COUNTS
            ]
            for name, sampler in samplers.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index", columns=SERIES_COUNTS)
        print_table(f"{title}: percent of clear leads, by the number of series", table, 1)


if __name__ == "__main__":
    main()
