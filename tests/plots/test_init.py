"""Properties that every exported plot must have."""

import subprocess
import sys
from itertools import combinations

import matplotlib.pyplot as plt
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import boostloss as bl
from tests.evaluation.panels import simulate_panel

NAMES = ["_cost in $ and $", r"$\nonsense{$"]
METRICS = dict(zip(NAMES, ["mae", "spec"], strict=True))
DF = simulate_panel(series=8)[0].rename(columns=dict(zip("ab", NAMES, strict=True)))
LONG_PREFIX = "Regressor(leaves=255, rate=0.03)_tweedie_lag28_" * 2
PLOT_ARGUMENTS = {
    "calibration": lambda: (DF["y"], {name: DF[name] for name in NAMES}, [0.5]),
    "fill_rate": lambda: (DF["y"], {name: DF[name] for name in NAMES}),
    "loss_curves": lambda: (dict(zip(NAMES, [bl.MAAPE(), bl.MAPE()], strict=True)),),
    "error_surface": lambda: ("smape",),
    "demand_classes": lambda: (bl.classify_demand(DF),),
    "stock": lambda: (DF, "s0001"),
    "rank_table": lambda: (bl.compare(DF, METRICS),),
    "metric_correlation": lambda: (DF, METRICS),
    "metric_loadings": lambda: (DF, METRICS),
}


def get_visible_texts(ax):
    ax.figure.draw_without_rendering()
    return [text for text in ax.figure.findobj(Text) if text.get_visible() and text.get_text()]


@pytest.mark.parametrize("name", bl.plots.__all__)
def test_plot_uses_ax_and_literal_text(name):
    original = DF.copy()
    ax = Figure().add_axes((0.2, 0.2, 0.6, 0.6))
    assert getattr(bl.plots, name)(*PLOT_ARGUMENTS[name](), ax=ax) is ax
    assert ax.has_data()
    assert not plt.get_fignums()
    assert DF.equals(original)
    name_texts = [text for text in get_visible_texts(ax) if "$" in text.get_text()]
    assert not any(text.get_parse_math() for text in name_texts)
    if name not in ("error_surface", "demand_classes"):
        assert {text.get_text().split(":")[0] for text in name_texts} == set(NAMES)


@pytest.mark.parametrize("name", ["rank_table", "metric_correlation", "metric_loadings"])
def test_default_metrics_texts_do_not_overlap(name):
    df, history = simulate_panel(series=300)
    df = df.assign(c=1.0, d=df["a"] / 2)
    if name == "rank_table":
        ax = bl.plots.rank_table(bl.compare(df, train_df=history))
    else:
        ax = getattr(bl.plots, name)(df, train_df=history)
    ax.figure.draw_without_rendering()
    boxes = [t.get_window_extent() for t in [*ax.texts, *ax.get_yticklabels()] if t.get_text()]
    assert len(boxes) > 25
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.figure.bbox.count_contains(box.padded(-1).corners()) == 4 for box in boxes)


def test_heatmap_texts_fit_small_axes():
    ax = Figure(figsize=(1.5, 1.5)).add_subplot()
    bl.plots.rank_table(bl.compare(DF, METRICS), ax=ax)
    cells = [
        text.get_window_extent() for text in get_visible_texts(ax) if text.get_text().endswith(")")
    ]
    assert len(cells) == 6
    assert not any(a.overlaps(b) for a, b in combinations(cells, 2))


@pytest.mark.parametrize("name", ["stock", "error_surface"])
def test_long_title_fits_figure(name):
    loss = sum(weight * bl.MAAPE(threshold=weight).asymmetric(under=3) for weight in (1, 2, 3))
    arguments = [DF[:5].assign(unique_id=loss.name)] if name == "stock" else [loss]
    ax = getattr(bl.plots, name)(*arguments)
    ax.figure.draw_without_rendering()
    assert ax.get_title().replace("\n", "") == loss.name
    assert ax.figure.bbox.count_contains(ax.title.get_window_extent().corners()) == 4


def test_missing_matplotlib_names_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import boostloss; boostloss.plots"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "boostloss[plot]" in result.stderr


@pytest.mark.filterwarnings("error:constrained_layout")
@pytest.mark.parametrize(
    ("prefix", "model_count"),
    [("model ", 30), (LONG_PREFIX, 1), (LONG_PREFIX, 30)],
    ids=["many", "long", "many-long"],
)
@pytest.mark.parametrize("name", ["calibration", "fill_rate", "loss_curves", "stock", "rank_table"])
def test_model_names_fit_figure(name, prefix, model_count):
    models = {f"{prefix}{k}": DF["y"] + k for k in range(model_count)}
    df = DF.drop(columns=NAMES).assign(**models)
    arguments = {
        "calibration": (df["y"], models, [0.5]),
        "fill_rate": (df["y"], models),
        "loss_curves": (dict.fromkeys(models, bl.MAAPE()),),
        "stock": (df, "s0001"),
        "rank_table": (bl.compare(df, ["mae", "mse"]),),
    }
    ax = getattr(bl.plots, name)(*arguments[name])
    figure = ax.figure
    names = [
        text
        for text in get_visible_texts(ax)
        if text.get_text().replace("\n", "").startswith(prefix)
    ]
    assert {text.get_text().replace("\n", "").split(":")[0] for text in names} == set(models)
    boxes = [text.get_window_extent().padded(-1) for text in names]
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert figure.get_figwidth() < 25
    if name != "rank_table":
        assert ax.bbox.width / figure.dpi > 4
        assert ax.bbox.height / figure.dpi > 2
