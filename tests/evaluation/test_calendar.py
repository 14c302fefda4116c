"""Steps, seasons and missing periods on regular and irregular calendars."""

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.calendars import CALENDARS, IRREGULAR, REGULAR, convert_with_arrow, get_freq

AMBIGUOUS_GAP_MESSAGE = "number of periods .* is ambiguous.*Pass freq"


def assert_steps_aligned(library, calendar, lead, origin=40, **options):
    """Assert that a seasonal naive forecast has relmse 1, and that steps count from the cutoff."""
    times, season, *_ = CALENDARS[calendar]
    frame = pd.DataFrame({"unique_id": "a", "ds": times, "y": np.arange(60) % season})
    df = frame[origin + lead :].assign(m=frame["y"], y=frame["y"] + 1)
    options |= {"train_df": convert_with_arrow(frame[:origin], library), "seasonality": season}
    assert bl.evaluate(convert_with_arrow(df, library), "relmse", **options)["m"][0] == 1
    df = convert_with_arrow(df.assign(cutoff=times[origin - 1]), library)
    steps = bl.evaluate(df, "mae", by="step", **options)["step"]
    assert list(steps) == list(range(lead + 1, 61 - origin))


def make_backtest(times, cutoffs, horizon, lead=0):
    windows = [
        pd.DataFrame({"ds": times[cutoff + 1 + lead :][:horizon], "cutoff": times[cutoff]})
        for cutoff in cutoffs
    ]
    return pd.concat(windows).assign(unique_id="a", y=0, m=1)


def get_steps(df, **options):
    return list(bl.evaluate(df, "mae", by="step", **options)["step"])


def make_store_sales(closing_days, days=28):
    """Return stores that are closed on the given weekdays. The forecast is 10% too low."""
    times = pd.date_range("2024-01-01", periods=days)
    frames = [
        pd.DataFrame({"unique_id": store, "ds": times[~times.day_of_week.isin(closed)]})
        for store, closed in enumerate(closing_days)
    ]
    return pd.concat(frames, ignore_index=True).assign(y=50, m=45)


@pytest.mark.parametrize(("library", "lead"), [("pandas", 0), ("pandas", 7), ("polars", 1)])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_freq_determines_lead_time(library, calendar, lead):
    assert_steps_aligned(library, calendar, lead, freq=get_freq(calendar, library))


@pytest.mark.parametrize(
    ("library", "lead"), [("pandas", 0), ("polars", 1), ("pandas", 2), ("polars", 7)]
)
@pytest.mark.parametrize("calendar", REGULAR)
def test_exact_frequency_is_inferred(library, calendar, lead):
    assert_steps_aligned(library, calendar, lead)


@pytest.mark.parametrize("calendar", IRREGULAR)
def test_irregular_calendar_requires_freq_for_lead_time(calendar):
    for origin in range(41, 49):
        assert_steps_aligned("pandas", calendar, lead=0, origin=origin)
        with pytest.raises(ValueError, match=AMBIGUOUS_GAP_MESSAGE):
            assert_steps_aligned("pandas", calendar, lead=1, origin=origin)


@pytest.mark.parametrize("calendar", CALENDARS)
def test_backtest_steps_without_history(calendar):
    times, _, freq, _ = CALENDARS[calendar]
    rng = np.random.default_rng(0)
    for _ in range(3):
        first, horizon, lead = rng.integers([0, 6, 0], [10, 10, 4])
        df = make_backtest(times, first + horizon * np.arange(4), horizon, lead)
        expected = list(range(lead + 1, lead + horizon + 1))
        assert get_steps(df, freq=freq) == expected
        if calendar in REGULAR:
            assert get_steps(df) == expected


def test_six_day_week_backtest_starts_at_step_one():
    times = CALENDARS["six days"].times
    for first in range(6):
        assert get_steps(make_backtest(times, first + 6 * np.arange(4), 6)) == [1, 2, 3, 4, 5, 6]
        assert get_steps(make_backtest(times, first + np.arange(20), 1)) == [1]


def test_weekly_backtest_keeps_lead_time():
    assert get_steps(make_backtest(CALENDARS["days"].times, [0, 7, 14, 21], 3, lead=1)) == [2, 3, 4]


def test_ambiguous_weekdays_require_freq():
    df = make_backtest(CALENDARS["days"].times, [2], 3, lead=4)  # From Wednesday to Monday.
    with pytest.raises(ValueError, match=AMBIGUOUS_GAP_MESSAGE):
        get_steps(df)
    assert get_steps(df, freq="D") == [5, 6, 7]
    assert get_steps(df, freq="B") == [3, 4, 5]


@pytest.mark.parametrize(("freq", "date_format"), [("MS", "%Y%m"), ("D", "%Y%m%d"), ("W", "%G%V")])
def test_integer_dates_have_no_gap_at_year_end(freq, date_format):
    old_year = pd.date_range(end="2023-12-31", periods=12, freq=freq)
    dates = pd.date_range(old_year[0], periods=20, freq=freq)
    times = dates.strftime(date_format).astype(int)
    assert get_steps(make_backtest(times, [8, 11, 14], 3)) == [1, 2, 3]

    sales = pd.DataFrame({"unique_id": "a", "ds": times, "y": np.arange(20) % 3})
    df = make_backtest(times, [11], 3)
    assert get_steps(df, train_df=sales) == [1, 2, 3]
    with pytest.raises(ValueError, match=AMBIGUOUS_GAP_MESSAGE):
        get_steps(df)
    df = df.drop(columns="cutoff")
    with pytest.raises(ValueError, match=AMBIGUOUS_GAP_MESSAGE):
        bl.evaluate(df, "relmae", train_df=sales[:12], seasonality=3)
    # These do not depend on the length of the gap.
    assert list(bl.evaluate(df, ["mase", "relmae"], train_df=sales[:12])["m"]) == [11 / 14, 1 / 2]


def test_freq_detects_period_missing_from_all_series():
    df = make_backtest(CALENDARS["days"].times, [0], 4).drop(index=2)
    assert get_steps(df, freq="D") == [1, 2, 4]
    assert get_steps(df, freq=pd.Timedelta(days=1)) == [1, 2, 4]
    with pytest.raises(ValueError, match=r"missing periods \(the first at 2024-01-04\)"):
        bl.classify_demand(df, freq="D")


@pytest.mark.parametrize("calendar", ["days", "spring", "business days", "months"])
def test_cutoff_between_periods(calendar):
    times, season, freq, _ = CALENDARS[calendar]
    frame = pd.DataFrame({"unique_id": "a", "ds": times, "y": np.arange(60) % season})
    df = frame[41:].assign(m=frame["y"], y=frame["y"] + 1, cutoff=times[41] - pd.Timedelta("1s"))
    for freq_argument in (None, freq):
        options = {"train_df": frame[:41], "seasonality": season, "freq": freq_argument}
        result = bl.evaluate(df, "relmse", by="step", **options)
        assert list(result["step"]) == list(range(1, 20))
        assert set(result["m"]) == {1}


@pytest.mark.parametrize(("cutoff", "first"), [("01-05", 1), ("01-07", 1), ("01-04", 2)])
def test_weekend_after_cutoff_is_not_counted(cutoff, first):
    days = pd.bdate_range("2024-01-08", periods=10)
    df = pd.DataFrame({"unique_id": 0, "ds": days, "cutoff": f"2024-{cutoff}", "y": 1, "m": 1})
    assert list(bl.evaluate(df, "mae", by="step")["step"]) == list(range(first, first + 10))


def test_uneven_steps_with_even_mean_raise():
    df = pd.DataFrame({"unique_id": list("aaabbb"), "ds": [1, 2, 5, 1, 3, 5], "y": 1, "a": 1})
    with pytest.raises(ValueError, match="missing periods"):
        bl.evaluate(df, "pis")


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2024-01-01", periods=250).delete([0, 60, 61, 100, 170, 171, 240]),
        pd.date_range("2024-01-01 09:00", periods=200, freq="bh"),
        pd.date_range("2020-01-01", periods=60, freq="MS").strftime("%Y%m").astype(int),
        CALENDARS["six days"][0],
        CALENDARS["half months"][0],
        CALENDARS["business days"][0][3:9],
    ],
    ids=[
        "holidays",
        "business hours",
        "months as numbers",
        "six days",
        "half months",
        "a short week",
    ],
)
def test_single_series_may_have_irregular_calendar(times):
    df = pd.DataFrame({"unique_id": "a", "ds": times, "y": 3, "m": 2})
    assert bl.evaluate(df, "cfe")["m"].item() == len(times)


@pytest.mark.parametrize("calendar", [*REGULAR, "six days", "business months", "half months"])
@pytest.mark.parametrize("series", [1, 5])
def test_omitted_zeros_raise(calendar, series):
    times = CALENDARS[calendar][0]
    full = pd.DataFrame({"unique_id": np.arange(series).repeat(60), "ds": [*times] * series})
    sales = full.sample(frac=0.5, random_state=0).assign(y=4)
    later = pd.DataFrame({"unique_id": range(series), "ds": times[-1], "y": 0, "m": 1})
    for call in (
        lambda: bl.classify_demand(sales),
        lambda: bl.evaluate(sales.assign(m=4), "rmse"),
        lambda: bl.evaluate(later, "mase", train_df=sales[sales["ds"] < times[-1]]),
    ):
        with pytest.raises(ValueError, match=r"missing periods.*fill_zeros"):
            call()


@pytest.mark.parametrize("days", [7, 28])
@pytest.mark.parametrize("rate", [0.1, 0.4, 0.7])
def test_omitted_zeros_raise_for_many_series(days, rate):
    sales = make_store_sales([[]] * 100, days).sample(frac=rate, random_state=0)
    with pytest.raises(ValueError, match="under 1% of 'y' is 0"):
        bl.evaluate(sales, "mae")


@pytest.mark.parametrize("days", [7, 28])
@pytest.mark.parametrize("closing_days", [[[], [6], [6], [6]], [[0], [1], [2], [3]], [[2, 3], []]])
@pytest.mark.parametrize(("library", "has_integer_times"), [("pandas", False), ("polars", True)])
def test_closures_may_differ_by_series(library, closing_days, days, has_integer_times):
    df = make_store_sales(closing_days * 5, days)
    if has_integer_times:
        df["ds"] = df["ds"].dt.day
    result = bl.evaluate(convert_with_arrow(df, library), "rmspe", agg="pooled")
    assert result["m"][0] == pytest.approx(0.1)


def test_single_series_without_adjacent_rows_raises():
    with pytest.raises(ValueError, match="under 1% of 'y' is 0"):
        bl.classify_demand(make_store_sales([[]], days=60).loc[[0, 9, 12, 25, 41, 46, 59]])


def test_opening_hours_may_differ_by_series():
    hours = pd.date_range("2024-01-01", periods=72, freq="h")
    times = [*hours, *hours[hours.hour.isin(range(8, 20))]]
    df = pd.DataFrame({"unique_id": [0] * 72 + [1] * 36, "ds": times, "y": 5, "m": 4})
    assert list(bl.evaluate(df, "mae")["m"]) == [1, 1]


def test_closures_exclude_only_metrics_that_require_all_periods():
    df = make_store_sales([[], [2], [3]])
    assert {"mae", "spec"} & set(bl.compare(df).scores["metric"]) == {"mae"}
    history = df.assign(ds=df["ds"] - pd.Timedelta(days=28))
    assert bl.compare(df, "mae", train_df=history).scores["m"].item() == 5
    for metric in ("spec", "mase"):
        with pytest.raises(ValueError, match=r"Every period is required.*If a store was closed"):
            bl.evaluate(df, metric, train_df=history)


def test_compare_reports_missing_fraction():
    comparison = bl.compare(make_store_sales([[], [2]]), "mae")
    assert comparison.share_without_rows == 4 / 56
    assert "7.1% of the periods have no row" in str(comparison)
    assert "7.1%" in bl.plots.rank_table(comparison).get_xlabel()
    assert "Under 0.1% of the periods" in str(
        bl.compare(make_store_sales([[]] * 50).drop(index=3), "mae")
    )
    assert "no row" not in str(bl.compare(make_store_sales([[], []]), "mae"))
    assert bl.compare(make_store_sales([[2], [2]]), "mae", freq="D").share_without_rows == 1 / 7


def make_hourly_sales(weekly_hours, week_count=4):
    """Return one series with a sale in each hour of ``weekly_hours``, a range for each weekday."""
    times = pd.date_range("2024-01-01", periods=168 * week_count, freq="h")
    times = times[[time.hour in weekly_hours.get(time.day_of_week, ()) for time in times]]
    return pd.DataFrame({"unique_id": "a", "ds": times, "y": 5, "m": 4})


BUSINESS_HOURS = dict.fromkeys(range(5), range(9, 17))


def test_closures_of_one_series_do_not_explain_gaps_in_another():
    sparse = make_hourly_sales(dict.fromkeys(range(7), range(24))).sample(frac=0.75, random_state=0)
    df = pd.concat([make_hourly_sales(BUSINESS_HOURS), sparse.assign(unique_id="b")])
    with pytest.raises(ValueError, match=r"under 1% of 'y' is 0, in series 'b'\."):
        bl.evaluate(df, "mae", freq="h")


@pytest.mark.parametrize("freq", [None, "h"])
@pytest.mark.parametrize("week_count", [2, 8])
def test_omitted_zeros_within_business_hours_raise(freq, week_count):
    sales = make_hourly_sales(BUSINESS_HOURS, week_count).sample(frac=0.4, random_state=0)
    with pytest.raises(ValueError, match="under 1% of 'y' is 0"):
        bl.evaluate(sales, "mae", freq=freq)


@pytest.mark.parametrize("freq", [None, "h"])
@pytest.mark.parametrize(
    ("weekend_hours", "week_count"),
    [({}, 1), ({5: range(9, 11)}, 3), ({5: range(9, 11), 6: range(9, 11)}, 3)],
)
def test_opening_hours_may_differ_by_weekday(freq, weekend_hours, week_count):
    sales = make_hourly_sales(BUSINESS_HOURS | weekend_hours, week_count)
    assert bl.evaluate(sales, "mae", freq=freq)["m"].item() == 1
