import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import simulate_panel, to_library

SPARSE = pd.DataFrame({"unique_id": 7, "ds": range(4), "y": [0, 0, 0, 4], "flat": 1.0})


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_points_lie_in_class_quadrants(library):
    df, _ = simulate_panel(series=3000, horizon=(10, 10))
    classes = bl.classify_demand(to_library(df, library))
    names = classes["demand_class"].to_numpy()
    ax = bl.plots.demand_classes(classes)
    corner = ax.transData.transform([bl.metrics.ADI_CUT, bl.metrics.CV2_CUT])
    quadrants = {"smooth": (0, 0), "erratic": (0, 1), "intermittent": (1, 0), "lumpy": (1, 1)}
    for (name, quadrant), points, text in zip(
        quadrants.items(), ax.collections, ax.texts, strict=True
    ):
        positions = ax.transData.transform(points.get_offsets())
        assert ax.bbox.count_contains(positions) == (names == name).sum() > 0
        assert ((positions > corner + 1e-6) == quadrant).all()
        assert text.get_text().startswith(f"{name}: {len(positions):,} ")
    assert f"({(names == 'zero').sum()} with no demand)" in ax.get_title()


def test_title_counts_zero_series():
    ax = bl.plots.demand_classes(bl.classify_demand(SPARSE.assign(y=0)))
    assert "1 with no demand" in ax.get_title()


def test_missing_columns_raise():
    with pytest.raises(ValueError, match="classify_demand"):
        bl.plots.demand_classes(SPARSE)
