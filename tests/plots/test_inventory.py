import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import shuffle_rows, to_library

SPARSE = pd.DataFrame({"unique_id": 7, "ds": range(4), "y": [0, 0, 0, 4], "flat": 1.0})


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_stock_sorts_by_time(library):
    df = shuffle_rows(pd.concat([SPARSE, SPARSE.assign(unique_id=8, ds=0, y=np.nan)]))
    upper, lower = bl.plots.stock(to_library(df, library), 7).figure.axes
    assert [list(step.get_data().values) for step in upper.patches] == [[0, 0, 0, 4], [1] * 4]
    assert list(lower.patches[0].get_data().values) == [-1, -2, -3, 0]
    assert lower.get_legend().get_texts()[0].get_text() == "flat: 0 / 6 / 0.625"


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("convert", [lambda times: times, lambda times: times.astype(str)])
def test_stock_labels_use_local_dates(zone, convert):
    days = ["2024-03-07", "2024-03-08", "2024-03-11", "2024-03-12"]
    df = shuffle_rows(SPARSE.assign(ds=convert(pd.DatetimeIndex(days, tz=zone))))
    lower = bl.plots.stock(df).figure.axes[1]
    assert [label.get_text() for label in lower.get_xticklabels()] == days


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_stock_accepts_composite_id(library):
    df = to_library(pd.concat([SPARSE.assign(shop="a"), SPARSE.assign(shop="b", y=1)]), library)
    ax = bl.plots.stock(df, ("b", 7), id_col=["shop", "unique_id"])
    assert (ax.get_title(), list(ax.patches[0].get_data().values)) == ("b, 7", [1] * 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bl.plots.stock(SPARSE, "7"), "has the series 7, and series is '7'"),
        (lambda: bl.plots.stock(SPARSE.assign(unique_id=[1, 1, 2, 2])), "Pass the id"),
        (lambda: bl.plots.stock(SPARSE.assign(cutoff=[-1, -1, 1, 1])), "one cutoff"),
        (lambda: bl.plots.stock(SPARSE.assign(ds=[0, 1, 1, 2])), "duplicate"),
        (lambda: bl.plots.stock(SPARSE.assign(ds=[0, 5, 6, 9], y=1)), "missing periods.*series 7"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
