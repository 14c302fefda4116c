"""Plots of quantile forecasts: calibration, and fill rate against remaining stock."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from boostloss import metrics
from boostloss._typing import Floats
from boostloss._validation import to_float_array
from boostloss.plots.drawing import (
    GREY,
    add_legend,
    cycle_line_styles,
    enlarge_for_legends,
    get_or_create_axes,
    wrap_text,
)

type Forecasts = ArrayLike | Mapping[str, ArrayLike]
"""An array of shape (rows, k), or one such array for each model's name."""


def calibration(
    y: ArrayLike, quantiles: Forecasts, levels: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Plot the fraction of labels at or below each quantile against its nominal level.

    A band extends down to the fraction strictly below. On counts the two differ, and a quantile is
    calibrated if its band contains the diagonal.

    Parameters
    ----------
    y : array
        The labels.
    quantiles : array or dict
        A row for each label and a column for each level, or such an array for each model's name.
    levels : array
        The nominal level of each column, between 0 and 1.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    y, models = _check_forecasts(y, quantiles, "quantiles")
    nominal_levels = to_float_array(levels, "levels")
    if nominal_levels.ndim != 1 or nominal_levels.min() <= 0 or nominal_levels.max() >= 1:
        raise ValueError(f"levels must be a list of numbers between 0 and 1, got {levels!r}.")
    for name, columns in models.items():
        if len(columns) != len(nominal_levels):
            raise ValueError(
                f"{name!r} has {len(columns)} columns, expected {len(nominal_levels)}: "
                "one column for each level in levels."
            )
    order = np.argsort(nominal_levels)
    is_new_figure = ax is None
    ax = get_or_create_axes(ax, 5.5, 5)
    ax.axline((0.5, 0.5), slope=1, color=GREY, linewidth=0.8)
    opacity = min(0.15, 0.6 / len(models))  # Many bands together must not hide the lines.
    lines = []
    for columns, style in zip(models.values(), cycle_line_styles(), strict=False):
        coverages = [metrics.coverage(y, None, column) for column in columns[order]]
        strict_coverages = (y < columns[order]).mean(axis=1)
        lines += ax.plot(nominal_levels[order], coverages, marker="o", markersize=4, **style)
        ax.fill_between(
            nominal_levels[order],
            strict_coverages,
            coverages,
            color=style["color"],
            alpha=opacity,
            lw=0,
        )
    ax.set(xlabel="Stated level", ylabel="Share of labels covered")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return _format_axes(ax, lines, models, is_new_figure)


def fill_rate(y: ArrayLike, stock: Forecasts, *, ax: Axes | None = None) -> Axes:
    """Plot the fill rate against the mean stock that remains after demand is met.

    Each column of ``stock`` is one policy, such as a quantile of the demand ``y`` over a lead time,
    and gives one point. A curve further up and to the left is better.

    Parameters
    ----------
    y : array
        The demand.
    stock : array or dict
        A row for each label and a column for each policy, or such an array for each model's name.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    y, models = _check_forecasts(y, stock, "stock")
    if not (y > 0).any():
        raise ValueError("y has no positive value, so the fill rate is undefined.")
    is_new_figure = ax is None
    ax = get_or_create_axes(ax, 6.5, 5)
    lines = []
    for columns, style in zip(models.values(), cycle_line_styles(), strict=False):
        remaining_stock = np.maximum(columns - np.maximum(y, 0), 0).mean(axis=1)
        fill_rates = np.array([metrics.fill_rate(y, column) for column in columns])
        order = np.lexsort([fill_rates, remaining_stock])
        lines += ax.plot(
            remaining_stock[order], fill_rates[order], marker="o", markersize=4, **style
        )
    ax.set(xlabel="Stock left, in units per row", ylabel="Fill rate")
    return _format_axes(ax, lines, models, is_new_figure)


def _check_forecasts(
    y: ArrayLike, forecasts: Forecasts, parameter: str
) -> tuple[Floats, dict[str, Floats]]:
    """Return the labels, and for each model its forecasts with shape (k, rows)."""
    y = to_float_array(y, "y")
    named_forecasts = forecasts if isinstance(forecasts, Mapping) else {parameter: forecasts}
    if not named_forecasts:
        raise ValueError(f"{parameter} is empty. Pass at least one model.")
    models = {name: to_float_array(values, repr(name)) for name, values in named_forecasts.items()}
    for name, values in models.items():
        if y.ndim != 1 or values.ndim > 2 or len(values) != len(y):
            raise ValueError(
                f"{name!r} has shape {values.shape} and y has shape {y.shape}, "
                "expected (rows, k) and (rows,)."
            )
    return y, {name: np.atleast_2d(values.T) for name, values in models.items()}


def _format_axes(
    ax: Axes, lines: Sequence[Artist], names: Iterable[str], is_new_figure: bool
) -> Axes:
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    add_legend(ax, lines, [wrap_text(name) for name in names], inside_location="lower right")
    if is_new_figure:
        enlarge_for_legends(ax.figure)
    return ax
