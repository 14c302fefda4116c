"""How MAE, MAPE, sMAPE and MAAPE respond as noise and outliers grow.

python examples/metric_response.py
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from study.figures import save_figure

import boostloss as bl

METRICS = {
    "MAE": bl.metrics.mae,
    "MAPE": bl.metrics.mape,
    "sMAPE": bl.metrics.smape,
    "MAAPE": bl.metrics.maape,
}
BASE_NOISE = 0.1


def compute_responses(row_count: int = 10_000) -> dict[str, pd.DataFrame]:
    """Return each metric in each experiment, relative to its value under ``BASE_NOISE`` alone."""
    rng = np.random.default_rng(0)
    forecast = rng.uniform(50, 150, row_count)
    noise = rng.normal(size=row_count)
    reference = forecast * np.exp(BASE_NOISE * noise)
    is_outlier = np.arange(row_count) % 100 == 0
    factors = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    experiments = {
        "Noise in every label\n(standard deviation of its logarithm)": {
            sigma: forecast * np.exp(sigma * noise) for sigma in (BASE_NOISE, 0.2, 0.5, 1, 2, 3)
        },
        "Spikes\n(1% of labels multiplied by)": {
            factor: np.where(is_outlier, reference * factor, reference) for factor in factors
        },
        "Dips\n(1% of labels divided by)": {
            factor: np.where(is_outlier, reference / factor, reference) for factor in factors
        },
    }
    return {
        title: pd.DataFrame(
            {
                name: [metric(y, forecast) / metric(reference, forecast) for y in labels.values()]
                for name, metric in METRICS.items()
            },
            index=list(labels),
        )
        for title, labels in experiments.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("output"))
    args = parser.parse_args()

    _, axes = plt.subplots(1, 3, figsize=(10, 3.8), sharey=True, layout="constrained")
    for ax, (title, table) in zip(axes, compute_responses().items(), strict=True):
        print(f"{title}\n{table.round(2)}\n")
        table.plot(ax=ax, loglog=True, style=["-", "-", "--", ":"], lw=2, legend=ax is axes[0])
        ax.set_xlabel(title)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:g}")
    axes[0].set_ylabel("Score relative to the unperturbed score")
    save_figure(axes[0], args.output / "metric-response.png")


if __name__ == "__main__":
    main()
