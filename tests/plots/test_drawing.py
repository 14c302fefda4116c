from itertools import islice

import pytest
from matplotlib.figure import Figure

import boostloss as bl
from boostloss.plots.drawing import cycle_line_styles


def test_split_axes_stays_within_subplot():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    original_position, neighbour = left.get_position(), right.get_position().bounds
    bl.plots.loss_curves(bl.MAAPE(), ax=left)
    upper, lower = left.get_position(), figure.axes[-1].get_position()
    assert (lower.x0, lower.y0, upper.x1, upper.y1) == pytest.approx(
        tuple(original_position.extents)
    )
    assert lower.y1 < upper.y0
    assert right.get_position().bounds == neighbour


def test_line_styles_are_distinct():
    styles = list(islice(cycle_line_styles(), 30))
    assert all(styles.count(style) == 1 for style in styles)
