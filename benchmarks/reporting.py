"""Summarise, print and plot benchmark results."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

COLORS = ["#0072b2", "#e69f00", "#009e73"]


def compute_geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def summarise_ratios(ratios: pd.Series) -> pd.DataFrame:
    """Return the geometric mean and maximum of ratios indexed by task, table and framework."""
    groups = ratios.dropna().groupby(level=[0, 2], sort=False)
    summary = groups.agg(mean=compute_geometric_mean, worst="max").unstack(sort=False)
    return summary.set_axis(map(" ".join, summary), axis=1)


def print_table(title: str, frame: pd.DataFrame, digits: int = 3) -> None:
    print(f"\n### {title}\n\n{frame.to_markdown(floatfmt=f'.{digits}f')}", flush=True)


def print_ratios(title: str, ratios: pd.Series) -> None:
    """Print ratios indexed by table and model, and each model's geometric mean."""
    frame = ratios.unstack()[ratios.index.unique(level=-1)]
    frame.loc["geometric mean"] = frame.apply(compute_geometric_mean)
    print_table(title, frame)


def plot_ratios(ratios: pd.Series, label: str, path: Path) -> None:
    """Save a strip plot, with rows from the first index level and colors from the last."""
    tasks = ratios.index.unique(level=0)
    figure = Figure(figsize=(8, 1.2 + 0.42 * len(tasks)), layout="constrained")
    ax = figure.subplots()
    for index, (framework, values) in enumerate(ratios.groupby(level=-1, sort=False)):
        positions = tasks.get_indexer(values.index.get_level_values(0)) + 0.22 * (index - 1)
        ax.scatter(values, positions, s=22, alpha=0.75, color=COLORS[index], label=framework)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(yticks=range(len(tasks)), yticklabels=tasks, xlabel=label)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
