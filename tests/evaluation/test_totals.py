"""Totals score as the series that a pandas groupby would produce."""

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import assert_same_scores, shuffle_rows, simulate_panel, to_library

DF, TRAIN = simulate_panel(12, horizon=(12, 12), history=(7, 30), times=np.arange(-30, 12))
DF = DF.assign(store=DF["unique_id"].str[-1].astype(int) % 3)


def sum_with_groupby(frame, periods, origin=0):
    grouped = frame.groupby(["unique_id", (frame["ds"] - origin) // periods])
    totals = grouped[[c for c in "yab" if c in frame]].sum()
    return totals[grouped.size() == periods].reset_index()


def make_folds(*cutoffs):
    return pd.concat(DF[DF["ds"].between(c + 1, c + 3)].assign(cutoff=c) for c in cutoffs)


def is_first_series(frame):
    return frame["unique_id"] == "s0000"


FULL = pd.concat([TRAIN, DF])
MISMATCHES = {
    "no history": (DF, TRAIN[~is_first_series(TRAIN)], "no history"),
    "short history": (
        DF,
        TRAIN[~is_first_series(TRAIN) | (TRAIN["ds"] < -2)],
        "missing periods between",
    ),
    "missing period in history": (
        DF,
        TRAIN[~is_first_series(TRAIN) | (TRAIN["ds"] != -2)],
        "missing periods",
    ),
    "short horizon": (DF[~is_first_series(DF) | (DF["ds"] < 6)], TRAIN, "other periods"),
    "missed cutoff": (
        make_folds(2, 5).query("cutoff == 2 or unique_id != 's0000'"),
        FULL,
        "fewer cut",
    ),
}


@pytest.mark.parametrize(
    ("periods", "season", "season_in_totals"), [(3, 1, 1), (3, 6, 2), (2, 3, 3)]
)
@pytest.mark.parametrize(("library", "gap"), [("pandas", 0), ("polars", 1), ("pandas", 4)])
def test_lead_time_totals_match_groupby(library, periods, season, season_in_totals, gap):
    df, train = DF.drop(columns="store"), TRAIN[TRAIN["ds"] < -gap]
    train = train[train.groupby("unique_id")["y"].transform("size") >= 6]
    frames = [to_library(shuffle_rows(frame), library) for frame in (df, train)]
    result = bl.evaluate(frames[0], train_df=frames[1], lead_time=periods, seasonality=season)
    expected = bl.evaluate(
        sum_with_groupby(df, periods),
        train_df=sum_with_groupby(train, periods),
        seasonality=season_in_totals,
    )
    assert_same_scores(result, expected)


def test_lead_time_totals_start_at_cutoff():
    full = pd.concat([TRAIN, DF])
    folds = [DF[DF["ds"].between(c + 1, c + 6)].assign(cutoff=c) for c in (-1, 0, 2, 5)]
    options = {"metrics": ["msse", "relmae", "spec"], "models": ["a", "b"]}
    result = bl.evaluate(pd.concat(folds), train_df=full, lead_time=3, **options)
    for fold in folds:
        cutoff = fold["cutoff"].iloc[0]
        df, train = (sum_with_groupby(f, 3, cutoff + 1) for f in (fold, full[full["ds"] <= cutoff]))
        expected = bl.evaluate(df, train_df=train, **options)
        assert_same_scores(result[result["cutoff"] == cutoff], expected)
    steps = bl.evaluate(pd.concat(folds), "mae", models="a", lead_time=3, by="step")
    assert (list(steps["step"]), list(steps["n_series"])) == ([1, 2], [12, 12])


def test_incomplete_last_total_is_unknown():
    result = bl.evaluate(DF, "mae", lead_time=5, skip_unknown=True, by="store")
    assert_same_scores(result, bl.evaluate(DF[DF["ds"] < 10], "mae", lead_time=5, by="store"))
    assert list(result["n_unknown"]) == list(result["n_series"])


@pytest.mark.parametrize("lead_time", [1, 4])
@pytest.mark.parametrize("total_by", ["store", []])
def test_group_totals_match_groupby(library, total_by, lead_time):
    unscored = TRAIN[:7].assign(unique_id="other", y=1000.0)
    frames = [
        to_library(shuffle_rows(frame), library) for frame in (DF, pd.concat([TRAIN, unscored]))
    ]
    options = {"models": ["a", "b"], "lead_time": lead_time}
    result = bl.evaluate(frames[0], train_df=frames[1], total_by=total_by, **options)
    groups = DF.groupby("unique_id")["store"].first() * bool(total_by)
    df, train = (
        f.assign(unique_id=f["unique_id"].map(groups)).groupby(["unique_id", "ds"]).sum()
        for f in (DF, TRAIN)
    )
    assert_same_scores(
        result, bl.evaluate(df.reset_index(), train_df=train.reset_index(), **options)
    )
    assert result.columns[0] == (total_by or "unique_id")


def test_group_totals_separate_cutoffs():
    df = pd.DataFrame({"unique_id": list("abab"), "cutoff": [0, 0, 1, 1], "ds": 2, "y": 3})
    result = bl.evaluate(df.assign(m=[1, 2, 5, 1]), "mae", total_by=[], by="step")
    assert dict(zip(result["step"], result["m"], strict=True)) == {1: 0, 2: 3}


@pytest.mark.parametrize("options", [{"lead_time": 2}, {"total_by": "store"}])
def test_missing_periods_and_quantiles_raise(options):
    with pytest.raises(ValueError, match=r"missing periods.*is required for totals"):
        bl.evaluate(DF.drop(3), "mae", **options)
    with pytest.raises(ValueError, match="quantiles are not additive"):
        bl.evaluate(DF.assign(**{"a-q-90": 1}), "pinball", **options)


@pytest.mark.parametrize("form", ["dict", "series", "frame", "frame of totals"])
@pytest.mark.parametrize("lead_time", [1, 2])
def test_series_weights_are_summed(form, lead_time):
    # The shelves are called 0 and 1, as two of the products are.
    df = pd.DataFrame({"unique_id": [0, 1, 2] * 2, "ds": [0, 0, 0, 1, 1, 1], "y": 0})
    df = df.assign(shelf=[1, 0, 1] * 2, m=[1, 10, 1] * 2)
    revenue = pd.Series([1, 2, 7], name="weight").rename_axis("unique_id")
    weights = {
        "dict": revenue.to_dict(),
        "series": revenue,
        "frame": revenue.reset_index().assign(shelf=[1, 0, 1]),
        "frame of totals": pd.DataFrame({"shelf": [1, 0], "weight": [8, 2]}),
    }[form]
    result = bl.evaluate(df, "mae", total_by="shelf", weights=weights, lead_time=lead_time)
    assert result["m"].item() == pytest.approx(lead_time * (0.8 * 2 + 0.2 * 10))


def test_mapping_keyed_by_totals_raises():
    with pytest.raises(ValueError, match="pass a frame with the total_by columns"):
        bl.evaluate(DF, "mae", total_by="store", weights={0: 1, 1: 1, 2: 1})


@pytest.mark.parametrize("case", MISMATCHES)
def test_history_mismatch_raises(library, case):
    df, train, problem = MISMATCHES[case]
    df, train = (to_library(shuffle_rows(frame), library) for frame in (df, train))
    with pytest.raises(ValueError, match=rf"{problem}.*in series 's0000'\."):
        bl.evaluate(df, "mase", train_df=train, total_by="store")
    assert bl.compare(df, "mae", train_df=train, total_by="store").scores["a"][0] > 0


def test_new_series_joins_later_total():
    sales = FULL[~is_first_series(FULL) | (FULL["ds"] > 3)][["unique_id", "ds", "y"]]
    naive = sales.rename(columns={"ds": "cutoff", "y": "naive"})
    df = make_folds(2, 5).merge(naive)
    result = bl.evaluate(df, "relmae", train_df=sales, total_by=[], models="naive")
    assert list(result["naive"]) == [1, 1]
