import pandas as pd
import pytest

import boostloss as bl

SPARSE = pd.DataFrame({"unique_id": 7, "ds": range(4), "y": [0, 0, 0, 4], "flat": 1.0})


def test_rank_table_labels_groups():
    ax = bl.plots.rank_table(bl.compare(SPARSE[2:], "mae", by="step"))
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["1, mae", "1, total bias", "2, mae", "2, total bias"]


def test_rank_table_shows_scores_and_zero_wins():
    ax = bl.plots.rank_table(bl.compare(SPARSE, ["mae", "mse", "mape"]))
    assert [text.get_text() for text in ax.texts] == [
        *("1.5 (2)", "1 (1)", "3 (1)", "4 (2)", "-", "-", "+0.0%", "-100.0%"),
        *("all zeros wins", "", "undefined for 1 of 1", ""),
    ]
    assert ax.images[0].get_array()[:2].tolist() == [[2, 1], [1, 2]]
    assert [label.get_fontweight() for label in ax.get_yticklabels()[:2]] == ["bold", "normal"]


def test_non_comparison_raises():
    with pytest.raises(TypeError, match="compare"):
        bl.plots.rank_table(SPARSE)
