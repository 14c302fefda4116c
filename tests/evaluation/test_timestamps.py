"""Time strings, time zones and DST transitions."""

import re
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.calendars import assert_times_restored, convert_with_arrow, make_sales


@pytest.mark.parametrize(
    "text",
    [
        *("2024-M02", "2024Q1", "2024-03", "2024", "2024-01-01/2024-01-07", "2024/01/31"),
        *("2024.1.31", "2024-Jan-31", "2024-01-31 10:00 CST", "2024-02-30", "today", "NaT", ""),
        *("20240101-20240107", "2024-01-01+02:00"),
    ],
)
def test_invalid_string_raises(library, text):
    with pytest.raises(ValueError, match=re.escape(f"invalid times ({text!r})")):
        bl.fill_zeros(convert_with_arrow(make_sales(["2024-01-01", text]), library))


@pytest.mark.parametrize(
    ("library", "options"), [("pandas", {}), ("pandas", {"freq": "D"}), ("polars", {"freq": "D"})]
)
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("America/Santiago", "2024-09-05"),  # Midnight is skipped.
        ("America/Santiago", "2024-09-08"),  # The same, in the first row.
        ("America/Havana", "2024-10-31"),  # Midnight is repeated.
        ("Europe/Berlin", "2024-03-28 02:00"),
        ("Europe/Berlin", "2024-10-24 02:30"),
        ("Australia/Lord_Howe", "2024-10-03 02:00"),  # The transition skips 30 minutes.
        ("Europe/Dublin", "2024-03-28 01:00"),  # The DST offset is negative.
    ],
)
def test_days_across_dst_transition(library, zone, start, options):
    naive = pd.date_range(start, periods=7).to_pydatetime()
    instants = [time.replace(tzinfo=ZoneInfo(zone)).timestamp() for time in naive]
    times = pd.to_datetime(np.array(instants, np.int64), unit="s", utc=True).tz_convert(zone)
    assert_times_restored(library, times.as_unit("us"), **options)


@pytest.mark.parametrize("nonexistent", ["shift_forward", "shift_backward"])
def test_row_at_skipped_time_keeps_timestamp(nonexistent):
    times = pd.date_range("2024-03-28 02:30", periods=7, unit="us")
    times = times.tz_localize("Europe/Berlin", nonexistent=nonexistent)
    assert list(bl.fill_zeros(make_sales(times.delete(1)), freq="D")["ds"]) == list(times)


def test_skipped_day_gets_no_row(library):
    times = pd.date_range("2011-12-27", periods=7).delete(3).tz_localize("Pacific/Apia")
    filled = bl.fill_zeros(convert_with_arrow(make_sales(times.delete(1)), library), freq="D")
    assert list(filled["ds"]) == list(times)


@pytest.mark.parametrize("start", ["2024-03-29 13:00", "2024-10-25 13:00"])
def test_business_hours_across_dst_transition(library, start):
    times = pd.date_range(start, periods=10, freq="bh").tz_localize("Europe/London")
    assert_times_restored(library, times, freq="bh")


@pytest.mark.parametrize(("start", "hours"), [("2024-03-30", 23), ("2024-10-26", 25)])
def test_hours_between_daily_rows_are_elapsed_hours(library, start, hours):
    times = pd.date_range(f"{start} 12:00", periods=hours + 1, freq="h", tz="Europe/Berlin")
    filled = bl.fill_zeros(convert_with_arrow(make_sales(times[[0, -1]]), library), freq="h")
    assert [time.timestamp() for time in filled["ds"]] == [time.timestamp() for time in times]


def test_clock_fallback_if_preferred_clock_mismatches(library):
    utc_days = pd.date_range("2024-03-28", periods=7, tz="UTC").tz_convert("Europe/Berlin")
    assert_times_restored(library, utc_days, freq="D")
    shifts = pd.date_range("2024-03-30 06:00", periods=7, freq="8h").tz_localize("Europe/Berlin")
    assert_times_restored(library, shifts, freq="8h")


@pytest.mark.parametrize("freq", ["D", "12h"])
@pytest.mark.parametrize(
    "zone",
    [
        timezone(timedelta(hours=2), "CEST"),
        timezone(-timedelta(hours=3, minutes=30)),
        ZoneInfo("Europe/London"),
        "dateutil/Europe/London",
    ],
    ids=str,
)
def test_tzinfo_is_preserved(zone, freq):
    times = pd.date_range("2024-03-29", periods=7, freq=freq, tz=zone)
    assert_times_restored("pandas", times, freq=freq)
    sales = make_sales(times).assign(y=np.arange(7) % 2)
    df = sales[4:].assign(model=0, cutoff=times[3])
    assert bl.evaluate(df, "mase", train_df=sales)["model"].item() == pytest.approx(1 / 3)
