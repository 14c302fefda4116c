"""Sixty periods of many calendars, each with its season and frequency, and a round-trip check."""

from typing import Any, NamedTuple

import pandas as pd
import polars as pl
import pytest

import boostloss as bl

BERLIN = "Europe/Berlin"


class Calendar(NamedTuple):
    times: pd.Index
    season: int
    freq: Any
    polars_freq: str | None = None


def make_calendar(start, freq, season, polars_freq=None, zone=None):
    return Calendar(pd.date_range(start, periods=60, freq=freq, tz=zone), season, freq, polars_freq)


# The frequency of these can be inferred.
REGULAR = {
    "numbers": Calendar(pd.Index(range(0, 300, 5)), 7, 5),
    "days": make_calendar("2024-01-01", "D", 7, "1d"),
    "spring": make_calendar("2024-02-19", "D", 7, "1d", BERLIN),
    "autumn": make_calendar("2024-09-23", "D", 7, "1d", "America/New_York"),
    "Auckland": make_calendar("2020-01-01", "MS", 12, "1mo", "Pacific/Auckland"),
    "hours": make_calendar("2024-03-29 10:00", "h", 24, "1h", BERLIN),
    "weeks": make_calendar("2023-06-25", "W", 4, "1w", BERLIN),
    "business days": make_calendar("2024-01-01", "B", 5),
    "months": make_calendar("2020-01-01", "MS", 12, "1mo"),
    "mid-months": make_calendar("2020-01-15", pd.DateOffset(months=1), 12, "1mo"),
    "month ends": make_calendar("2020-02-01", "ME", 12, "1mo"),
    "quarters": make_calendar("2000-04-01", "QE", 4, "1q"),
    "years": make_calendar("1950-01-01", "YS", 3, "1y"),
}
IRREGULAR = {
    "six days": make_calendar("2024-01-01", pd.offsets.CustomBusinessDay(weekmask="1111011"), 6),
    "business months": make_calendar("2020-01-01", "BME", 12),
    "half months": make_calendar("2020-01-01", "SMS", 24),
    "business hours": make_calendar("2024-01-01 09:00", "bh", 8),
}
CALENDARS = REGULAR | IRREGULAR


def get_freq(calendar, library):
    """Return the frequency in the notation of ``library``."""
    _, _, freq, polars_freq = CALENDARS[calendar]
    return polars_freq if library == "polars" and polars_freq else freq


def convert_with_arrow(frame, library):
    pytest.importorskip("pyarrow")
    return frame if library == "pandas" else pl.from_pandas(frame)


def make_sales(times):
    return pd.DataFrame({"unique_id": "a", "ds": times, "y": 1.0})


def assert_times_restored(library, times, **options):
    """Remove each interior row in turn; fill_zeros must restore it, and steps must count it."""
    expected = convert_with_arrow(make_sales(times), library)
    for index in range(1, len(times) - 1):
        sales = make_sales(times.delete(index))
        filled = bl.fill_zeros(convert_with_arrow(sales, library), **options)
        assert list(filled["ds"]) == list(expected["ds"])
        assert filled["ds"].dtype == expected["ds"].dtype
        assert list(filled["y"]) == [row != index for row in range(len(times))]
    if options:
        result = bl.evaluate(
            convert_with_arrow(sales.assign(model=1), library), "mae", by="step", **options
        )
        assert list(result["step"]) == [*range(1, len(times) - 1), len(times)]
