"""Draw every plot of boostloss.plots for a simulated panel.

python examples/plot_gallery.py --output docs/images
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from study.figures import save_figure
from study.simulation import simulate_panel

import boostloss as bl


def make_naive_forecasts(series_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return four weeks of demand with five naive forecasts, and the preceding history."""
    sales = simulate_panel(series_count)
    is_test = sales["ds"] > sales["ds"].max() - pd.DateOffset(days=28)
    history, df = sales[~is_test], sales[is_test]
    demand_by_series = history.groupby("unique_id")["y"]
    recent = history.groupby("unique_id").tail(28).groupby("unique_id")["y"].mean()
    levels = {
        "mean": demand_by_series.mean(),
        "recent mean": recent,
        "recent + 30%": 1.3 * recent,
        "median": demand_by_series.median(),
        "last value": demand_by_series.last(),
    }
    return df.assign(**{name: df["unique_id"].map(p) for name, p in levels.items()}), history


def draw_plots(series_count: int) -> Iterator[tuple[str, Axes]]:
    losses = {
        "MAAPE": bl.MAAPE(),
        "MAPE": bl.MAPE(),
        "ScaledSquared": bl.ScaledSquared(),
        "0.7 MAAPE + 0.3 Squared": 0.7 * bl.MAAPE() + 0.3 * bl.Squared(),
    }
    yield "loss-curves", bl.plots.loss_curves(losses, y=10)

    _, grid = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
    for metric, ax in zip(["mape", "smape", "maape", bl.ScaledSquared(2)], grid.flat, strict=True):
        bl.plots.error_surface(metric, ax=ax)
    yield "error-surface", ax

    df, history = make_naive_forecasts(series_count)
    yield "demand-classes", bl.plots.demand_classes(bl.classify_demand(history))
    yield "stock", bl.plots.stock(df, "part 3", models=["mean", "recent + 30%", "median"])
    yield "rank-table", bl.plots.rank_table(bl.compare(df, train_df=history))
    yield "metric-correlation", bl.plots.metric_correlation(df, train_df=history, over="series")
    yield "metric-loadings", bl.plots.metric_loadings(df, train_df=history)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=3000)
    parser.add_argument("--output", type=Path, default=Path("output/gallery"))
    args = parser.parse_args()
    for name, ax in draw_plots(args.series):
        save_figure(ax, args.output / f"{name}.png")


if __name__ == "__main__":
    main()
