"""The scatter plot of a panel's demand classes."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from boostloss._typing import Floats
from boostloss.evaluation.frames import read_frame, read_numbers
from boostloss.metrics.batch import Values
from boostloss.metrics.demand import ADI_CUT, CV2_CUT, DEMAND_CLASSES
from boostloss.plots.drawing import BLUE, GREEN, GREY, ORANGE, RED, get_or_create_axes

_LINEAR_FRACTION = 0.3
"""The fraction of each axis below the cutoff between two classes."""


def demand_classes(classes: Any, *, ax: Axes | None = None) -> Axes:
    """Plot each series by its ADI and CV^2, with the series count of each quadrant.

    Each axis is linear up to its cutoff and logarithmic beyond, so that a few extreme series do not
    compress the rest. Series with no demand are not drawn, and the title counts them.

    Parameters
    ----------
    classes : DataFrame
        The result of ``classify_demand``.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    frame = read_frame(classes, "classes")
    if not {"adi", "cv2", "demand_class"} <= set(frame.columns):
        raise ValueError(
            f"classes must have the columns 'adi', 'cv2' and 'demand_class', got {frame.columns}. "
            "Pass the result of boostloss.classify_demand(df)."
        )
    adi = read_numbers(frame["adi"])
    cv2 = read_numbers(frame["cv2"])
    names = frame["demand_class"].to_numpy()

    ax = get_or_create_axes(ax, 7, 5.5)
    # With more series, the markers get smaller and more transparent.
    density = np.clip(len(frame) / 200, 1, 100)
    colours = (GREEN, ORANGE, BLUE, RED)
    for index, (name, colour) in enumerate(zip(DEMAND_CLASSES, colours, strict=False)):
        is_member = names == name
        ax.scatter(
            adi[is_member],
            cv2[is_member],
            s=24 / density**0.5,
            alpha=0.8 / density**0.3,
            color=colour,
            linewidths=0,
            rasterized=density > 10,
        )
        is_intermittent, is_variable = divmod(index, 2)
        ax.text(
            0.99 if is_intermittent else 0.01,
            0.965 if is_variable else 0.03,
            f"{name}: {is_member.sum():,} ({is_member.mean():.0%})",
            transform=ax.transAxes,
            ha="right" if is_intermittent else "left",
            va="center",
            color=colour,
            fontweight="bold",
            fontsize="small",
        )
    ax.axvline(ADI_CUT, color=GREY, linewidth=1)
    ax.axhline(CV2_CUT, color=GREY, linewidth=1)

    x_scale = _LinearLogScale.from_values(1, ADI_CUT, adi)
    y_scale = _LinearLogScale.from_values(0, CV2_CUT, cv2)
    ax.set_xscale("function", functions=(x_scale.to_position, x_scale.to_value))
    ax.set_yscale("function", functions=(y_scale.to_position, y_scale.to_value))
    ax.set_xticks(x_scale.ticks, [f"{tick:,g}" for tick in x_scale.ticks])
    ax.set_yticks(y_scale.ticks, [f"{tick:,g}" for tick in y_scale.ticks])
    zero_count = np.count_nonzero(names == "zero")
    ax.set(
        xlim=x_scale.to_value([0, 1]),
        ylim=y_scale.to_value([0, 1]),
        xlabel="Periods per demand (ADI)",
        ylabel="Variation of demand sizes (CV²)",
    )
    suffix = f" ({zero_count:,} with no demand)" if zero_count else ""
    ax.set_title(f"Demand classes of {len(frame):,} series{suffix}", wrap=True)
    return ax


class _LinearLogScale(NamedTuple):
    """Maps values to [0, 1]: linearly up to ``cutoff``, and logarithmically above it."""

    min_value: float
    cutoff: float
    max_value: float

    @classmethod
    def from_values(cls, min_value: float, cutoff: float, values: Floats) -> "_LinearLogScale":
        max_ratio = float(np.nanmax(values, initial=4 * cutoff)) / cutoff
        return cls(min_value, cutoff, cutoff * max_ratio**1.12)

    @property
    def ticks(self) -> list[float]:
        multiples = (1.0, 2.0, 5.0) if self.max_value < 1000 * self.cutoff else (1.0,)
        ticks = np.asarray(
            LogLocator(subs=multiples, numticks=20).tick_values(self.cutoff, self.max_value)
        )
        is_visible = (self.to_position(ticks) > _LINEAR_FRACTION + 0.05) & (ticks <= self.max_value)
        return [self.min_value, self.cutoff, *ticks[is_visible]]

    @property
    def _slope(self) -> float:
        # The values take 77% of the axis below the cutoff. The rest is a margin for the counts.
        return 0.77 * _LINEAR_FRACTION / (self.cutoff - self.min_value)

    @property
    def _log_slope(self) -> float:
        return float((1 - _LINEAR_FRACTION) / np.log(self.max_value / self.cutoff))

    def to_position(self, values: ArrayLike) -> Values:
        below = (np.minimum(values, self.cutoff) - self.cutoff) * self._slope
        above = np.log(np.maximum(values, self.cutoff) / self.cutoff) * self._log_slope
        return np.asarray(_LINEAR_FRACTION + below + above)

    def to_value(self, positions: ArrayLike) -> Values:
        offset = np.subtract(positions, _LINEAR_FRACTION)
        above = self.cutoff * np.exp(np.maximum(offset, 0) / self._log_slope)
        return np.asarray(above + np.minimum(offset, 0) / self._slope)
