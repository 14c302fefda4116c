import numpy as np
import pytest

import boostloss as bl
from tests.sample_losses import FUNCTIONS, NAMED


@pytest.mark.parametrize("y", [10, -3, 0, 1e-6])
def test_curves_match_loss_and_gradient(y):
    loss = bl.MAAPE(threshold=0.5).asymmetric(under=3)
    upper, lower = bl.plots.loss_curves(loss, y).figure.axes
    p, values = upper.lines[0].get_data()
    assert p.min() < y < p.max()
    assert values.min() == 0
    np.testing.assert_allclose(values, loss.value(np.full_like(p, y), p))
    np.testing.assert_allclose(lower.lines[0].get_ydata(), loss.gradient(np.full_like(p, y), p))


@pytest.mark.parametrize("loss", [*NAMED[::2], *FUNCTIONS], ids=repr)
def test_every_loss_plots(loss):
    p, values = bl.plots.loss_curves(loss).lines[0].get_data()
    assert p[values.argmin()] == pytest.approx(10)
    low, high = get_contour_levels(bl.plots.error_surface(loss), y=4, p=4.3)
    assert low <= loss.resolve(np.linspace(0.05, 10, 200)).value([4], [4.3]) <= high


def test_curves_clip_poles():
    upper, lower = bl.plots.loss_curves(bl.Tweedie(2)).figure.axes
    assert lower.lines[0].get_ydata().min() < -1000
    assert lower.get_ylim()[0] > -10
    assert upper.get_ylim()[1] < 10


def test_legend_shows_resolved_threshold():
    ax = bl.plots.loss_curves([bl.ScaledSquared()], 4, limits=(5, 6))
    assert ax.get_legend().get_texts()[0].get_text() == "ScaledSquared(threshold=4.0)"
    assert ax.get_xlim() == (5, 6)


def get_contour_levels(ax, y, p):
    """Return the two contour levels that enclose the surface at (y, p)."""
    contours = ax.collections[0]
    (band,) = [i for i, path in enumerate(contours.get_paths()) if path.contains_point((y, p))]
    return contours.levels[band : band + 2]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("maape", np.arctan(5 / 8)),
        ("mape", 5 / 8),
        ("smape", 10 / 11),
        (bl.MAPE(threshold=1).asymmetric(under=2), 10 / 8),
        (lambda y, p: (y - 2 * p).item() + 0.1, 2.1),
    ],
)
def test_surface_matches_metric(metric, expected):
    low, high = get_contour_levels(bl.plots.error_surface(metric), y=8, p=3)
    assert low <= expected <= high


def test_surface_clips_only_unbounded_errors():
    assert bl.plots.error_surface("mape", limits=(-0.3, 0.7)).collections[0].levels[-1] < 10
    assert bl.plots.error_surface("maape").collections[0].extend == "neither"


@pytest.mark.parametrize("metric", ["bias", "cfe"])
def test_signed_surface_is_centred_at_zero(metric):
    contours = bl.plots.error_surface(metric).collections[0]
    assert contours.norm(0) == pytest.approx(0.5)
    assert contours.cmap.name == "RdBu_r"


def test_surface_title_shows_resolved_threshold():
    assert bl.plots.error_surface("scaled_mse").get_title() == "scaled_mse_threshold_1.0"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bl.plots.loss_curves([]), "empty"),
        (lambda: bl.plots.loss_curves("maape"), "Expected a loss"),
        (lambda: bl.plots.loss_curves(bl.MAAPE), "not an instance"),
        (lambda: bl.plots.loss_curves(bl.MAPE(), 0), "threshold"),
        (lambda: bl.plots.loss_curves(bl.MAPE(), [1, 2]), "y must hold 1"),
        (lambda: bl.plots.error_surface("mase"), "no surface"),
        (lambda: bl.plots.error_surface("mae", limits=(1, 1)), "different"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
