"""The heatmap of model ranks for each metric."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boostloss.evaluation.report import Comparison
from boostloss.plots.drawing import (
    GREY,
    LITERAL_TEXT,
    RED,
    ROTATED_TEXT,
    draw_heatmap,
    get_or_create_axes,
    measure_texts,
    set_wrapped_title,
    wrap_text,
)

_MAX_HORIZONTAL_NAME_LENGTH = 13
"""A longer name of a model is wider than its column, so all the names are rotated."""
_MAX_WIDE_COLUMNS = 12
"""With more models, each rank is drawn below its score, so that the table fits on a screen."""


def rank_table(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot the result of ``compare`` as a heatmap of scores and ranks. Darker is better.

    Metrics on which the forecast of all zeros wins are marked in red. The margin has the notes of
    the printed table, and the last rows give each model's bias. Its footnotes are below.

    Parameters
    ----------
    comparison : Comparison
        The result of ``compare``.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    if not isinstance(comparison, Comparison):
        raise TypeError(
            f"comparison must be the result of boostloss.compare(df), got {type(comparison)}."
        )
    lines = comparison.lines()
    models = [wrap_text(model) for model in comparison.models]
    labels = [wrap_text(", ".join([*map(str, line.group), line.metric])) for line in lines]

    texts = [line.cells for line in lines]
    is_narrow = len(models) > _MAX_WIDE_COLUMNS
    if is_narrow:
        texts = [[cell.replace(" ", "\n") for cell in row] for row in texts]

    # The sizes are in inches. Each factor is the size of a character or a line.
    model_width, model_lines = measure_texts(models)
    label_width, label_lines = measure_texts(labels)
    rotation: dict[str, Any] = {}
    if is_narrow:
        rotation = {"rotation": 90, "multialignment": "left"}
    elif model_width > _MAX_HORIZONTAL_NAME_LENGTH:
        rotation = ROTATED_TEXT | {"ha": "left"}
    header_height = 0.07 * model_width if rotation else 0
    column_width = max(0.5 if is_narrow else 1, 0.17 * model_lines)
    row_height = 0.12 + 0.15 * max(label_lines, 2 if is_narrow else 1)
    notes_width = max(0.062 * max(len(line.note) for line in lines), header_height)
    width = 0.6 + 0.075 * label_width + column_width * len(models) + notes_width
    height = 0.8 + header_height + row_height * len(lines) + 0.15 * len(comparison.footnotes())
    ax = get_or_create_axes(ax, max(width, 5), height)
    ranks = np.array([line.ranks for line in lines])
    # The best is dark and the worst nearly white, however many models there are.
    draw_heatmap(ax, ranks, texts, cmap="Blues_r", vmin=1 - 0.2 * len(models), vmax=len(models))
    ax.xaxis.tick_top()
    ax.tick_params(length=0)
    ax.set_xticks(range(len(models)), models, **LITERAL_TEXT, **rotation)
    ax.set_yticks(range(len(lines)), labels, **LITERAL_TEXT)
    for index, (line, label) in enumerate(zip(lines, ax.get_yticklabels(), strict=True)):
        if line.ranks[-1] == 1:
            label.set(color=RED, fontweight="bold")
        ax.annotate(
            line.note,
            (1, index),
            (4, 0),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            va="center",
            fontsize="small",
            color=RED if "all zeros" in line.note else GREY,
            **LITERAL_TEXT,
        )
    ax.set_xlabel("\n".join(comparison.footnotes()), color=GREY, fontsize="small", **LITERAL_TEXT)
    set_wrapped_title(ax, "Score (rank) of each model; darker is better")
    return ax
