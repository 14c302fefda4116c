import numpy as np
import polars as pl
import pytest

import boostloss as bl

Y = [0, 0, 2, 6]


def test_calibration_shows_coverage_band():
    ax = bl.plots.calibration(Y, pl.DataFrame({"high": [3] * 4, "low": [0] * 4}), [0.9, 0.25])
    assert ax.lines[-1].get_xydata().tolist() == [[0.25, 0.5], [0.9, 0.75]]
    band = {tuple(corner) for corner in ax.collections[0].get_paths()[0].vertices.tolist()}
    assert band == {(0.25, 0), (0.25, 0.5), (0.9, 0.75)}


def test_fill_rate_matches_remaining_stock():
    ax = bl.plots.fill_rate(Y, {"a": np.tile([6, 1], (4, 1)), "b": [-1, 0, 2, 2]})
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 0.25], [4, 1]]
    assert ax.lines[1].get_xydata().tolist() == [[0, 0.5]]


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        ("calibration", (Y, np.ones((4, 2)), [0.5]), "one column for each level"),
        ("calibration", (Y, Y, [95]), "between 0 and 1"),
        ("fill_rate", (Y, {"a": np.ones((2, 4))}), "'a' has shape"),
        ("fill_rate", (Y, {}), "empty"),
        ("fill_rate", ([0, 0], [1, 1]), "no positive value"),
    ],
)
def test_invalid_arguments_raise(plot, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(bl.plots, plot)(*arguments)


def test_fill_rate_excludes_returns_from_remaining_stock():
    ax = bl.plots.fill_rate([-2, 4], [1, 1])
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 0.25]]
