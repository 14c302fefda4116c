"""Drawing utilities that the plots share: axes, colours, text wrapping, legends and heatmaps."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage
from matplotlib.text import Text

from boostloss.metrics.batch import Values

# The Okabe-Ito palette, which is colour-blind safe.
BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PINK = "#cc79a7"
SKY_BLUE = "#56b4e9"
GREY = "#777777"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY_BLUE)
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties that disable mathtext and TeX, so that a user's ``$`` or ``_`` is literal."""
ROTATED_TEXT: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}

_DASHES = ("-", "--", ":", "-.", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)))
"""With the palette, these give 36 distinct line styles."""
_MAX_LINE_LENGTH = 36
"""Names wrap at this many characters, so that one long name cannot shrink the axes."""
_LEGEND_LINES_PER_COLUMN = 32
"""A column of a legend has about this many lines of text, which is five inches."""
_CHARACTER_WIDTH = 0.55
"""The width of an average character, as a fraction of the font size."""


def get_or_create_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return ``ax``, or if it is None the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Callers that pass ax may not use pyplot.

    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def split_axes(ax: Axes) -> Axes:
    """Shrink ``ax`` to its upper half, and return new axes in the lower half that share its x."""
    left, bottom, right, top = ax.get_position().extents
    subplot_spec = (
        ax.get_subplotspec()
        or (ax.figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0])
    )
    halves = subplot_spec.subgridspec(2, 1)
    ax.set_subplotspec(halves[0])
    ax.tick_params(labelbottom=False)
    lower: Axes = ax.figure.add_subplot(halves[1], sharex=ax)
    for subplot in (ax, lower):
        subplot.spines[["top", "right"]].set_visible(False)
    return lower


def wrap_text(text: object, width: int = _MAX_LINE_LENGTH) -> str:
    """Break a name into lines, after a space or a separator where it has one."""
    at_separator = rf".{{1,{width}}}(?:$|(?<=[ +,/_])|(?=\.[a-z]))"
    return "\n".join(re.findall(rf"{at_separator}|.{{{width}}}", str(text), re.MULTILINE))


def measure_texts(names: Iterable[str]) -> tuple[int, int]:
    """Return the maximum line length and the maximum line count of ``names``."""
    lines = [name.split("\n") for name in names]
    return max(len(line) for name in lines for line in name), max(map(len, lines))


def set_wrapped_title(ax: Axes, text: str) -> None:
    """Set ``text`` as a literal title, wrapped to the width of ``ax``."""
    axes_width = 72 * ax.bbox.width / ax.figure.dpi
    character_width = _CHARACTER_WIDTH * ax.title.get_fontproperties().get_size_in_points()
    ax.set_title(wrap_text(text, max(int(axes_width / character_width), 20)), **LITERAL_TEXT)


def cycle_line_styles() -> Iterable[dict[str, Any]]:
    pairs = product(_DASHES, PALETTE)
    return cycle({"linestyle": dashes, "color": colour} for dashes, colour in pairs)


def add_legend(
    ax: Axes,
    handles: Sequence[Artist],
    names: Sequence[str],
    inside_location: str = "",
    title: str = "",
) -> None:
    """Add a legend: at ``inside_location`` if that is set and it is short, else right of ``ax``."""
    line_count = sum(name.count("\n") + 1 for name in names)
    placement: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if inside_location and line_count <= len(PALETTE):
        placement = {"loc": inside_location}
    legend = ax.legend(
        handles,
        [" "] * len(handles),
        ncols=math.ceil(line_count / _LEGEND_LINES_PER_COLUMN),
        handlelength=2 if len(handles) <= len(PALETTE) else 4,  # Dashes need a longer handle.
        frameon=False,
        fontsize="small",
        title=title,
        title_fontsize="small",
        **placement,
    )
    # Set the names afterwards, since matplotlib skips labels that start with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL_TEXT)


def enlarge_for_legends(figure: Any) -> None:
    """Enlarge a new figure, so that the legends beside its axes do not shrink them."""
    width = 0.0
    height = 0.0
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend_bbox = legend.get_window_extent()
            width = max(width, legend_bbox.x1 - ax.bbox.x1)
            height = max(height, legend_bbox.height)
    # The margins hold the title and the labels of the x axis, and keep the axes apart.
    min_height = len(figure.axes) * (height / figure.dpi + 0.3) + 1
    figure.set_size_inches(
        figure.get_figwidth() + width / figure.dpi, max(figure.get_figheight(), min_height)
    )


def draw_heatmap(
    ax: Axes, values: Values, texts: Sequence[Sequence[str]], **imshow_kwargs: Any
) -> AxesImage:
    """Draw a heatmap with a text in each cell. Cells whose value is NaN have no fill."""
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **imshow_kwargs)
    cell_colours = image.to_rgba(values)
    text_size = measure_texts(text for row in texts for text in row)
    for row, column in np.ndindex(values.shape):
        red, green, blue, opacity = cell_colours[row, column]
        if not opacity:
            red, green, blue = to_rgb(ax.get_facecolor())
        brightness = 0.3 * red + 0.59 * green + 0.11 * blue
        text_colour = "black" if brightness > 0.5 else "white"
        ax.add_artist(_CellText(column, row, texts[row][column], text_colour, text_size))
    row_count, column_count = values.shape
    border_style: dict[str, Any] = {"color": ax.get_facecolor(), "linewidth": 1.5}
    ax.hlines(np.arange(1, row_count) - 0.5, -0.5, column_count - 0.5, **border_style)
    ax.vlines(np.arange(1, column_count) - 0.5, -0.5, row_count - 0.5, **border_style)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize="small")
    ax.grid(visible=False)
    return image


class _CellText(Text):
    """Text that shrinks to its cell, whose size is known only once the figure is laid out."""

    def __init__(self, x: int, y: int, text: str, colour: str, text_size: tuple[int, int]) -> None:
        super().__init__(
            x, y, text, color=colour, ha="center", va="center_baseline", **LITERAL_TEXT
        )
        self.set_in_layout(False)
        self._character_count, self._line_count = text_size

    def draw(self, renderer: RendererBase) -> None:
        origin, unit_point = self.get_transform().transform([(0, 0), (1, 1)])
        width, height = np.abs(unit_point - origin) / renderer.points_to_pixels(1.0)
        font_size = min(0.7 * height / self._line_count, 1.3 * width / self._character_count)
        self.get_fontproperties().set_size(min(font_size, 9))
        super().draw(renderer)
