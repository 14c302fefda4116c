"""Scores do not depend on the library, dtypes, index or row order of a frame."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import boostloss as bl
from tests.evaluation.panels import assert_same_scores, shuffle_rows, simulate_panel, to_library

# Over a thousand rows, and across the start of daylight saving in Europe.
DF, TRAIN = simulate_panel(150, horizon=(4, 12), history=(5, 14))
EXPECTED = bl.evaluate(DF, train_df=TRAIN, seasonality=2)


def make_transform(column, function):
    return lambda frame: frame.assign(**{column: function(frame[column])})


def to_integer_ids(ids):
    return ids.str[1:].astype(int)


def to_reversed_categories(column):
    return column.astype(pd.CategoricalDtype(["unused", *sorted(set(column))[::-1]]))


def to_string_objects(ids, copies):
    """Return equal ids, stored as ``copies`` separate string objects."""
    pools = {name: [name[:1] + name[1:] for _ in range(copies)] for name in set(ids)}
    values = [pools[name][row % copies] for row, name in enumerate(ids)]
    return pd.Series(values, ids.index, object)


PANDAS_VARIANTS = {
    "ids that share one string": make_transform("unique_id", lambda c: to_string_objects(c, 1)),
    "ids that share a few strings": make_transform("unique_id", lambda c: to_string_objects(c, 3)),
    "ids that share no string": make_transform("unique_id", lambda c: to_string_objects(c, len(c))),
    "integer ids": make_transform("unique_id", to_integer_ids),
    "sparse integer ids": make_transform("unique_id", lambda c: to_integer_ids(c) ** 8 - 5),
    "small integer ids": make_transform(
        "unique_id", lambda c: (to_integer_ids(c) - 75).astype("int8")
    ),
    "unsigned ids": make_transform("unique_id", lambda c: to_integer_ids(c).astype("uint64")),
    "nullable ids": make_transform("unique_id", lambda c: to_integer_ids(c).astype("Int32")),
    "float ids": make_transform("unique_id", lambda c: to_integer_ids(c) / 2),
    "tuple ids": make_transform("unique_id", lambda c: c.map(lambda name: ("store", name))),
    "string dtype": make_transform("unique_id", lambda c: c.astype("string")),
    "categorical ids": make_transform("unique_id", to_reversed_categories),
    "iso dates": make_transform("ds", lambda c: c.dt.strftime("%Y-%m-%d")),
    "iso times": make_transform("ds", lambda c: c.dt.tz_localize("Europe/Berlin").astype(str)),
    "iso basic format": make_transform("ds", lambda c: c.dt.strftime("%Y%m%dT%H%M%SZ")),
    "iso weeks": make_transform("ds", lambda c: c.dt.strftime("%G-W%V-%u")),
    "categorical dates": make_transform(
        "ds", lambda c: to_reversed_categories(c.dt.strftime("%Y-%m-%d"))
    ),
    "date objects": make_transform("ds", lambda c: c.dt.date),
    "periods": make_transform("ds", lambda c: c.dt.to_period("D")),
    "time zone": make_transform("ds", lambda c: c.dt.tz_localize("Europe/Berlin")),
    "seconds": make_transform("ds", lambda c: c.astype("datetime64[s]")),
    "integer times": make_transform("ds", lambda c: c.dt.day_of_year - 90),
    "float times": make_transform("ds", lambda c: c.dt.day_of_year.astype(float)),
    "dates as integers": make_transform("ds", lambda c: c.dt.strftime("%Y%m%d").astype(int)),
    "unsigned demand": make_transform("y", lambda c: c.astype("uint8")),
    "float32 demand": make_transform("y", lambda c: c.astype("float32")),
    "decimal demand": make_transform("y", lambda c: c.map(Decimal)),
    "categorical demand": make_transform("y", lambda c: c.astype("category")),
    "nullable": lambda frame: frame.convert_dtypes(),
    "repeated index": lambda frame: frame.set_axis([7] * len(frame)),
    "index of keys": lambda frame: frame.set_index(["unique_id", "ds"], drop=False),
    "time major": lambda frame: frame.sort_values(["ds", "unique_id"]),
    "reversed": lambda frame: frame[::-1],
    "intervals": lambda frame: frame.assign(**{"a-lo-80": np.nan, "a-hi-99.5": 1.0}),
}
ID, DS = pl.col("unique_id"), pl.col("ds")
POLARS_VARIANTS = {
    "integer ids": ID.str.slice(1).cast(pl.UInt16),
    "categorical ids": ID.cast(pl.Categorical),
    "enum ids": ID.cast(pl.Enum(sorted(set(DF["unique_id"]))[::-1])),
    "dates": DS.cast(pl.Date),
    "iso dates": DS.dt.strftime("%Y-%m-%d"),
    "milliseconds": DS.dt.cast_time_unit("ms"),
    "time zone": DS.dt.replace_time_zone("Europe/Berlin"),
    "integer times": DS.dt.ordinal_day(),
    "integer demand": pl.col("y").cast(pl.UInt8),
    "decimal demand": pl.col("y").cast(pl.Decimal(10, 2)),
}


@pytest.mark.parametrize("column", ["unique_id", "ds", "y", "a"])
@pytest.mark.parametrize("dtype", ["nullable", "object", "category", "polars"])
def test_null_is_detected_in_large_frame(column, dtype):
    df, _ = simulate_panel(300)
    df["ds"] = df["ds"].dt.day_of_year
    if dtype == "polars":
        df = to_library(df, "polars").with_columns(
            pl.when(pl.int_range(pl.len()) != 1207).then(pl.col(column))
        )
    else:
        df = df.convert_dtypes() if dtype == "nullable" else df.astype({column: dtype})
        df.loc[1207, column] = pd.NA
    with pytest.raises(ValueError, match=f"'{column}' of df has missing.*(1207|'s0241')"):
        bl.evaluate(df, "mae")


def list_cases(variants):
    """Return each variant on sorted rows. Ids are also shuffled, which changes their encoding."""
    shuffled_cases = [
        (variant, shuffle_rows)
        for variant in variants
        if re.search("ids|string|iso dates", variant)
    ]
    return [(variant, pd.DataFrame.copy) for variant in variants] + shuffled_cases


@pytest.mark.parametrize(("variant", "reorder"), list_cases(PANDAS_VARIANTS))
def test_pandas_variants_score_equally(variant, reorder):
    df, train = (PANDAS_VARIANTS[variant](reorder(frame)) for frame in (DF, TRAIN))
    before = df.copy(), train.copy()
    result = bl.evaluate(df, train_df=train, seasonality=2)
    assert_same_scores(result, EXPECTED)
    assert list(result.columns) == list(EXPECTED.columns)
    assert result["unique_id"].dtype == df["unique_id"].dtype
    assert result.index.equals(pd.RangeIndex(len(result)))
    assert df.equals(before[0])
    assert train.equals(before[1])


@pytest.mark.parametrize(("variant", "reorder"), list_cases(POLARS_VARIANTS))
def test_polars_variants_score_equally(variant, reorder):
    df, train = (
        to_library(reorder(f), "polars").with_columns(POLARS_VARIANTS[variant]) for f in (DF, TRAIN)
    )
    result = bl.evaluate(df, train_df=train, seasonality=2)
    assert_same_scores(result, EXPECTED)
    assert result["unique_id"].dtype == df["unique_id"].dtype


def test_arrow_backed_pandas():
    pytest.importorskip("pyarrow")
    df, train = (f.convert_dtypes(dtype_backend="pyarrow") for f in (DF, shuffle_rows(TRAIN)))
    assert_same_scores(bl.evaluate(df, train_df=train, seasonality=2), EXPECTED)


def test_history_may_differ_in_library_and_dtype():
    train = (
        to_library(TRAIN, "polars")
        .with_columns(POLARS_VARIANTS["dates"], POLARS_VARIANTS["enum ids"])
        .lazy()
    )
    result = bl.evaluate(PANDAS_VARIANTS["iso dates"](DF), train_df=train, seasonality=2)
    assert isinstance(result, pd.DataFrame)
    assert_same_scores(result, EXPECTED)


def test_history_may_differ_in_time_zone():
    df, train = (PANDAS_VARIANTS["time zone"](frame) for frame in (DF, TRAIN))
    train["ds"] = train["ds"].dt.tz_convert("Asia/Tokyo")
    assert_same_scores(bl.evaluate(df, train_df=train, seasonality=2), EXPECTED)
    assert_same_scores(bl.evaluate(df, train_df=train, seasonality=2, freq="D"), EXPECTED)


def test_custom_column_names(library):
    names = {"unique_id": "value", "ds": "day", "y": "sold", "cutoff": "origin"}
    df = DF.assign(cutoff=TRAIN["ds"].max())
    df, train = (to_library(frame.rename(columns=names), library) for frame in (df, TRAIN))
    columns = {"id_col": "value", "time_col": "day", "target_col": "sold", "cutoff_col": "origin"}
    result = bl.evaluate(df, train_df=train, seasonality=2, **columns)
    assert list(result.columns) == ["value", "origin", "metric", "a", "b"]
    assert_same_scores(result, EXPECTED)


def test_integer_model_names():
    result = bl.evaluate(DF.rename(columns={"a": 0, "b": 1}), train_df=TRAIN, seasonality=2)
    assert_same_scores(result.rename(columns={0: "a", 1: "b"}), EXPECTED)


def test_mixed_type_ids_stay_distinct():
    df = pd.DataFrame({"unique_id": [1, "1", 2], "ds": 0, "y": [1, 2, 3], "a": 0})
    result = bl.evaluate(df, "mae")
    assert dict(zip(result["unique_id"], result["a"], strict=True)) == {1: 1, "1": 2, 2: 3}


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2024-01-01", periods=27).delete(9),
        pd.date_range("2020-01-01", periods=26, freq="MS"),
        pd.date_range("2020-01-01", periods=26, freq="MS").strftime("%Y-%m-%d"),
        pd.date_range("2024-10-26 12:00", periods=26, freq="h", tz="Europe/Berlin"),
    ],
    ids=["trading days", "months", "month strings", "an hour that repeats"],
)
def test_shared_calendar_scores_equally(times):
    df, train = simulate_panel(150, horizon=(4, 12), history=(5, 14), times=times)
    assert_same_scores(bl.evaluate(df, train_df=train, seasonality=2), EXPECTED)


def test_shifted_weeks_score_equally():
    frames = simulate_panel(
        150, (4, 12), (5, 14), times=pd.date_range("2024", periods=26, freq="W")
    )
    df, train = (
        f.assign(ds=f["ds"] + pd.to_timedelta(to_integer_ids(f["unique_id"]) % 3, "D"))
        for f in frames
    )
    assert_same_scores(bl.evaluate(df, train_df=train, seasonality=2), EXPECTED)
    assert_same_scores(bl.evaluate(df, train_df=train, seasonality=2, freq="7D"), EXPECTED)
    with pytest.raises(ValueError, match="do not match freq='W-SUN'"):
        bl.evaluate(df, "mae", freq="W-SUN")
