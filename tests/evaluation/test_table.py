"""Invalid inputs raise an error that names the column and some of the series."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import shuffle_rows, simulate_panel, to_library

DF, TRAIN = simulate_panel()
HISTORY_END = TRAIN["ds"].max()


def drop_row(frame, index):
    return frame.drop(frame.index[frame["unique_id"] == "s0002"][index])


def replace_value(frame, column, value):
    frame = frame.copy()
    frame.loc[frame.index[frame["unique_id"] == "s0002"][1], column] = value
    return frame


def format_times(frame, pattern):
    return frame.assign(ds=frame["ds"].dt.strftime(pattern))


ISO_DF = format_times(DF, "%Y-%m-%d")
INVALID_FRAMES = {
    "duplicate": (pd.concat([DF, DF[11:12]]), TRAIN, "'ds' of df has duplicate.*'s0002'"),
    "duplicate history": (DF, pd.concat([TRAIN, TRAIN[20:21]]), "train_df has duplicate.*'s0002'"),
    "two formats": (replace_value(ISO_DF, "ds", "2024-03-29T00:00"), None, "duplicate.*'s0002'"),
    "day first": (
        format_times(DF, "%d/%m/%Y"),
        None,
        "'ds' of df has invalid times.*'s0000'.* and 3 more",
    ),
    "one invalid date": (
        replace_value(ISO_DF, "ds", "03-04-2024"),
        None,
        r"'03-04-2024'\), in series 's0002'\.",
    ),
    "some offsets": (
        replace_value(ISO_DF, "ds", "2024-03-30T00:00Z"),
        None,
        "'ds' of df has a mix.*'s0002'",
    ),
    "no demand": (replace_value(DF, "y", np.nan), TRAIN, "'y' of df has missing.*'s0002'"),
    "no forecast": (
        replace_value(DF, "b", np.inf),
        TRAIN,
        "'b' of df has missing or infinite.*'s0002'",
    ),
    "no time": (replace_value(DF, "ds", pd.NaT), TRAIN, "'ds' of df has missing.*'s0002'"),
    "no id": (
        replace_value(DF, "unique_id", None),
        TRAIN,
        "'unique_id' of df has missing.* rows 11",
    ),
    "nan id": (DF[:2].assign(unique_id=[1, np.nan]), None, "'unique_id' of df has missing"),
    "no past demand": (
        DF,
        replace_value(TRAIN, "y", np.nan),
        "'y' of train_df has missing.*'s0002'",
    ),
    "no cutoff": (
        replace_value(DF.assign(cutoff=HISTORY_END), "cutoff", pd.NaT),
        None,
        "'cutoff'.*'s0002'",
    ),
    "missing period": (
        drop_row(DF, 1),
        None,
        r"'ds' of df has missing periods \(the first at 2024-03-30\).*'s0002'\.",
    ),
    "missing period in history": (
        DF,
        drop_row(TRAIN, 3),
        "'ds' of train_df has missing periods.*'s0002'",
    ),
    "history ends early": (
        DF,
        drop_row(TRAIN, -1),
        "'ds' of train_df has missing periods between.*'s0002'",
    ),
    "ends before cutoff": (
        DF.assign(cutoff=HISTORY_END),
        drop_row(TRAIN, -1),
        "missing periods between.*'s0002'",
    ),
    "omitted zeros": (
        DF,
        TRAIN[(TRAIN["y"] > 0) | (TRAIN["ds"] == HISTORY_END)],
        "'ds' of train_df has missing periods.*demand of 0",
    ),
    "other ids": (
        DF,
        TRAIN.assign(unique_id=TRAIN["unique_id"].str.upper()),
        "has none of.*'S0000'",
    ),
    "at the cutoff": (DF.assign(cutoff=DF["ds"].min()), None, "at or before their cutoff.*'s0000'"),
    "overlap": (DF, pd.concat([TRAIN, DF]), "'ds' of train_df has times at or after.*'cutoff'"),
    "overlap by one period": (
        DF,
        pd.concat([TRAIN, DF[10:11]]),
        r"'ds' of train_df has times at or after the first forecast.*in series 's0002'\.",
    ),
    "all overlap by one period": (
        DF,
        pd.concat([TRAIN, DF[::5]]),
        "'ds' of train_df has times at or after the first forecast",
    ),
    "year last": (format_times(DF, "%m/%d/%Y"), None, "invalid times"),
    "two-digit year": (format_times(DF, "%y-%m-%d"), None, "invalid times"),
    "decimal year": (replace_value(ISO_DF, "ds", "2024.10"), None, "invalid times"),
    "offset of either sign": (format_times(DF, "%Y-%m-%d %H:%M UTC+2"), None, "invalid times"),
    "day before month": (format_times(DF, "%Y-%d-%m"), None, "invalid times"),
    "early cutoff": (
        DF.assign(cutoff=pd.Timestamp("2020").as_unit("us")),
        TRAIN,
        "'cutoff'.*before the first row",
    ),
    "stale": (
        DF.assign(cutoff=HISTORY_END),
        TRAIN[TRAIN["ds"] < HISTORY_END],
        "no row at the cutoff",
    ),
    "other times": (DF, TRAIN.assign(ds=TRAIN["ds"].dt.day), "contains integers, but 'ds' of df"),
    "other cutoffs": (DF.assign(cutoff=3), TRAIN, "'cutoff' of df contains integers"),
    "text": (DF.assign(store="north"), None, "'store' of df is not numeric.*models="),
    "dates": (DF.assign(made=HISTORY_END), None, "'made' of df is not numeric"),
    "no column": (DF.drop(columns="ds"), None, "no column 'ds'.*time_col"),
    "no models": (DF.drop(columns=["a", "b"]), None, "no forecasts"),
    "reserved name": (DF.assign(metric=1), None, "two columns named 'metric'"),
    "empty": (DF[:0], None, "df is empty"),
}


@pytest.mark.parametrize("case", INVALID_FRAMES)
def test_invalid_frame_raises(library, case):
    df, train, message = INVALID_FRAMES[case]
    with pytest.raises(ValueError, match=message):
        bl.evaluate(to_library(df, library), train_df=to_library(train, library))


def test_error_names_series_in_shuffled_rows():
    for case in ("duplicate", "missing period in history", "no past demand", "history ends early"):
        df, train, _ = INVALID_FRAMES[case]
        with pytest.raises(ValueError, match=r"in series 's0002'\."):
            bl.evaluate(shuffle_rows(df), train_df=shuffle_rows(train))


def test_missing_period_raises_only_if_required():
    df = drop_row(DF, 1)
    assert len(bl.evaluate(df, ["mae", "maape"], train_df=drop_row(TRAIN, 3))) == 12
    assert len(bl.evaluate(df, ["mase", "relmae"], train_df=TRAIN, seasonality=2)) == 12
    for call in (
        partial(bl.evaluate, df, bl.metrics.custom(bl.metrics.mae, ordered=True)),
        partial(bl.evaluate, df, "mae", by="demand_class"),
        partial(bl.classify_demand, df),
    ):
        with pytest.raises(ValueError, match="missing periods"):
            call()


def test_naive_and_aware_times_raise():
    with pytest.raises(ValueError, match=r"with a time zone.*without a time zone"):
        bl.evaluate(DF, "mase", train_df=TRAIN.assign(ds=TRAIN["ds"].dt.tz_localize("UTC")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["mase"]}, "'mase'.*train_df"),
        ({"metrics": []}, "empty"),
        ({"metrics": ["maape", bl.MAAPE()]}, "named 'maape'.*dict"),
        ({"metrics": partial(bl.metrics.mase, y_train=[1, 2])}, "train_df"),
        ({"models": ["c"]}, "no column 'c'"),
        ({"reference": "c"}, "no column 'c'"),
        ({"cutoff_col": "origin"}, "no column 'origin'"),
        ({"weights": dict.fromkeys(DF["unique_id"], pd.NA)}, "missing.*'s0000'"),
        ({"seasonality": -1}, "seasonality"),
        ({"agg": "sum"}, "'median' or 'pooled'"),
        ({"by": "step", "metrics": "spec"}, "spec depends on the time order.*lead_time"),
        ({"weights": "b", "metrics": "cfe"}, "cfe depends on the time order"),
        ({"weights": "a"}, "negative"),
        ({"total_by": "a"}, "'a' of df has more than one value.*'s0000'"),
        ({"total_by": "store"}, "no column 'store'"),
        ({"lead_time": 2}, "not a multiple of lead_time=2.*skip_unknown"),
        ({"lead_time": 0}, "lead_time must be"),
        ({"freq": "fortnightly"}, "freq='fortnightly' is invalid"),
        ({"freq": "-1D"}, "is not positive"),
        ({"freq": "0D"}, "is not positive"),
        ({"freq": 1}, "freq=1 is invalid for times that are dates"),
        ({"freq": "B"}, r"do not match freq='B' \(such as 2024-03-30\).*'s0000'"),
        ({"freq": "2D"}, "do not match freq='2D'"),
        ({"metrics": "wql"}, "no columns for wql"),
        ({"id_col": []}, "id_col must name"),
        ({"metrics": "pinball"}, "no columns for pinball.*-lo-80"),
        ({"weights": {"s0000": 1}}, "missing.*'s0001'"),
        ({"weights": dict.fromkeys(DF["unique_id"], -1)}, "negative"),
        ({"weights": dict.fromkeys(DF["unique_id"], 0)}, "all zero"),
        ({"weights": DF.assign(weight=1)}, "repeats the series 's0000'"),
        ({"weights": dict.fromkeys(DF["unique_id"], 1), "agg": "median"}, "requires weights=None"),
    ],
)
def test_invalid_argument_raises(options, message):
    with pytest.raises(ValueError, match=message):
        bl.evaluate(DF, **options)


def test_metric_exception_includes_metric_name():
    with pytest.raises(TypeError) as error:
        bl.evaluate(DF, bl.metrics.custom(lambda y, p: y - p, name="residuals"))
    assert "residuals" in error.value.__notes__[0]
