"""Plots of a loss as a function of the forecast, and of both label and forecast."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from boostloss._validation import to_float_array
from boostloss.losses.loss import Loss, check_loss
from boostloss.metrics.array_batch import ArrayBatch
from boostloss.metrics.batch import Values, compute_row_losses, resolve_auto_scales
from boostloss.metrics.lookup import MetricLike, as_metric
from boostloss.plots.drawing import (
    GREY,
    add_legend,
    cycle_line_styles,
    enlarge_for_legends,
    get_or_create_axes,
    set_wrapped_title,
    split_axes,
    wrap_text,
)


def loss_curves(
    losses: Loss | Iterable[Loss] | Mapping[str, Loss],
    y: float = 10.0,
    *,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each loss against the forecast for one label ``y``, with its gradient below.

    An ``"auto"`` is resolved on ``y`` alone; to see the loss that a model trains with, pass
    ``loss.resolve(labels)``. The gradients take the lower half of ``ax``.

    Parameters
    ----------
    losses : Loss, list or dict
        The losses to draw. A dict names them.
    y : float
        The label.
    limits : tuple of float, optional
        The minimum and maximum forecast; by default 0 and three times ``y``.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The upper axes. The lower ones are the last in their figure's ``axes``.
    """
    (label,) = _check_numbers(y, "y", 1).tolist()
    if isinstance(losses, Mapping):
        named_losses = [(name, check_loss(loss).resolve([label])) for name, loss in losses.items()]
    else:
        loss_list = (
            losses if isinstance(losses, Iterable) and not isinstance(losses, str) else [losses]
        )
        resolved = [check_loss(loss).resolve([label]) for loss in loss_list]
        named_losses = [(repr(loss), loss) for loss in resolved]
    if not named_losses:
        raise ValueError("losses is empty. Pass at least one, such as boostloss.MAAPE().")
    if limits is None:
        min_denominators = [
            float(term.shape.min_denominator or 0)
            for _, loss in named_losses
            for term in loss.terms
        ]
        half_range = 3 * max(min_denominators) or 1
        limits = (0, 3 * label) if label else (-half_range, half_range)
    p = _create_grid(limits, 601)
    # Add the label and two close neighbours, so that a kink is sharp and a jump is vertical.
    near_label = label + np.array([-1, 0, 1]) * 1e-9 * np.ptp(p)
    p = np.union1d(p, near_label[(p[0] <= near_label) & (near_label <= p[-1])])

    is_new_figure = ax is None
    ax = get_or_create_axes(ax, 7, 6)
    lower = split_axes(ax)
    lines = []
    for (_, loss), style in zip(named_losses, cycle_line_styles(), strict=False):
        valid_p = p[p > loss.domain.min_prediction]
        labels = np.full_like(valid_p, label)
        lines += ax.plot(valid_p, loss.value(labels, valid_p), **style)
        lower.plot(valid_p, loss.gradient(labels, valid_p), **style)
    for subplot in (ax, lower):
        subplot.axvline(label, color=GREY, linewidth=0.8, linestyle=":")
    lower.axhline(0, color=GREY, linewidth=0.8)
    for subplot in (ax, lower):
        _clip_poles(subplot, len(named_losses))
    ax.set_title(f"Loss and gradient when the label is {label:g}", wrap=True)
    ax.set(ylabel="Loss", xlim=p[[0, -1]])
    lower.set(xlabel="Forecast", ylabel="Gradient")
    add_legend(ax, lines, [wrap_text(name) for name, _ in named_losses], inside_location="best")
    if is_new_figure:
        enlarge_for_legends(ax.figure)
    return ax


def _clip_poles(ax: Axes, curve_count: int) -> None:
    """Limit the y range where a curve diverges, as a deviance does near a forecast of 0."""
    values = np.concatenate([line.get_ydata() for line in ax.lines[:curve_count]])
    if not values.size:
        return
    minimum, low, high, maximum = np.quantile(
        values, [0, 0.1 / curve_count, 1 - 0.1 / curve_count, 1]
    )
    margin = 2 * (high - low)
    if margin and (minimum < low - margin or maximum > high + margin):
        bottom, top = max(minimum, low - margin), min(maximum, high + margin)
        ax.set_ylim(bottom - 0.05 * (top - bottom), top + 0.05 * (top - bottom))


def error_surface(
    metric: MetricLike, *, limits: tuple[float, float] = (0, 10), ax: Axes | None = None
) -> Axes:
    """Plot the error of a single forecast, over every label and forecast within ``limits``.

    An ``"auto"`` is resolved on the labels drawn, and the title gives its value. Where the error
    grows without bound, the colour scale is clipped and the colour bar ends in an arrow. Undefined
    errors are blank. A signed metric is white at 0, and as dark at any distance above as below.

    Parameters
    ----------
    metric : str, function or Loss
        A loss, or a metric that needs no history, such as ``"smape"``.
    limits : tuple of float
        The minimum and maximum value on both axes.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    metric = as_metric(metric)
    if metric.required_input in ("history", "reference") or metric.forecast_type in (
        "interval",
        "quantiles",
    ):
        raise ValueError(
            f"metric={metric.name!r} needs more than one label and forecast, so it has no surface. "
            "Pass a loss, or a metric such as 'maape', 'smape' or 'mae'."
        )
    grid = _create_grid(limits, 201)
    pairs = _PairsBatch(*np.meshgrid(grid, grid))
    with np.errstate(all="ignore"):
        errors = np.ma.masked_invalid(
            metric.compute_score(pairs).value.reshape(grid.size, grid.size)
        )
    if not errors.count():
        raise ValueError(
            f"metric={metric.name!r} is undefined for every single forecast in {limits=}."
        )
    is_signed = metric.direction == "zero"
    magnitudes = np.append(np.abs(errors.compressed()), 0) if is_signed else errors.compressed()
    minimum, upper_quantile, maximum = np.quantile(magnitudes, [0, 0.85, 1])
    is_unbounded = minimum < upper_quantile and maximum - minimum > 5 * (upper_quantile - minimum)
    max_level = upper_quantile if is_unbounded else maximum
    levels = MaxNLocator(16, symmetric=is_signed).tick_values(
        -max_level if is_signed else minimum, max_level
    )
    exceeds_min = is_signed and errors.min() < -max_level
    exceeds_max = errors.max() > max_level
    # The colour bar ends in an arrow on each side where the errors exceed it.
    if exceeds_min and exceeds_max:
        extend = "both"
    elif exceeds_min:
        extend = "min"
    elif exceeds_max:
        extend = "max"
    else:
        extend = "neither"

    ax = get_or_create_axes(ax, 6, 5)
    colour_map = "RdBu_r" if is_signed else "YlGnBu"
    contours = ax.contourf(grid, grid, errors, levels, cmap=colour_map, extend=extend)
    ax.plot(grid, grid, color=GREY, linewidth=0.8, linestyle="--")
    ax.figure.colorbar(contours, ax=ax, label="Score" if metric.direction == "higher" else "Error")
    ax.set(xlabel="Label", ylabel="Forecast")
    set_wrapped_title(ax, (pairs.resolved_loss or metric).name)
    return ax


class _PairsBatch(ArrayBatch):
    """Each pair of label and forecast as a series of one period, forecast by one model."""

    resolved_loss: Loss | None = None
    """The loss that was scored, if it had an ``"auto"``."""

    def __init__(self, y: Values, p: Values) -> None:
        super().__init__(y.ravel(), p.ravel())
        self.y = self.y.T
        self.p = self.p.T[None]

    def compute_mean_loss(self, loss: Loss) -> Values:
        resolved = resolve_auto_scales(loss, self.y[self.y != 0])
        self.resolved_loss = None if loss.is_resolved else resolved
        return self.mean(compute_row_losses(resolved, self.y, self.p))


def _create_grid(limits: tuple[float, float], count: int) -> Values:
    low, high = np.sort(_check_numbers(limits, "limits", 2))
    if low == high:
        raise ValueError(f"limits must be two different numbers, got {limits!r}.")
    # Unlike np.linspace, this weighted mean of the limits gives exactly 0 for a point at 0.
    weights = np.arange(count)
    grid: Values = (low * weights[::-1] + high * weights) / (count - 1)
    return grid


def _check_numbers(values: ArrayLike, name: str, count: int) -> Values:
    numbers = to_float_array(values, name).astype(np.float64)
    if numbers.shape != (count,):
        raise ValueError(f"{name} must hold {count} number(s), got shape {numbers.shape}.")
    return numbers
