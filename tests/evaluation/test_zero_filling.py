"""``fill_zeros`` adds exactly the missing rows."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import boostloss as bl
from tests.evaluation.calendars import BERLIN, CALENDARS, REGULAR, convert_with_arrow, get_freq


def make_sales(*series_times):
    frames = [pd.DataFrame({"unique_id": i, "ds": t}) for i, t in enumerate(series_times)]
    return pd.concat(frames, ignore_index=True).assign(y=1)


def assert_zero_rows_restored(library, calendar, series, **options):
    full = make_sales(*[CALENDARS[calendar].times] * series)
    full["y"] = np.random.default_rng(0).poisson(0.5, len(full))
    full.loc[[0, len(full) - 1], "y"] = 1
    full["store"] = "store " + full["unique_id"].astype(str)
    sales = convert_with_arrow(full[full["y"] > 0].sample(frac=1, random_state=0), library)
    assert bl.fill_zeros(sales, **options).equals(convert_with_arrow(full, library))


WEEKS = pd.date_range("2024-01-01", periods=30, freq="W-MON")
MONTHS = pd.date_range("2023-01-01", periods=24, freq="MS")
DAY = pd.Timedelta(days=1)
MINUTES = np.random.default_rng(0).choice(7 * 24 * 60, 300, replace=False)


def shift_one_time(times):
    return times.delete(9).insert(9, times[9] + DAY)


AMBIGUOUS_SALES = {
    "a moved week": make_sales(shift_one_time(WEEKS), shift_one_time(WEEKS)),
    "a moved week in one series": make_sales(WEEKS, shift_one_time(WEEKS)),
    "a moved month in one series": make_sales(MONTHS, shift_one_time(MONTHS)),
    "weeks from two days": make_sales(WEEKS, WEEKS + DAY),
    "weeks from every day": make_sales(*(WEEKS.delete(3) + k * DAY for k in range(7))),
    "a closing day": make_sales(CALENDARS["six days"].times),
    "closed at night": make_sales(
        [t for t in pd.date_range("2024", periods=96, freq="h") if t.hour > 5]
    ),
    "months as numbers": make_sales(MONTHS.strftime("%Y%m").astype(int)),
    "single sales": make_sales(WEEKS[0] + pd.to_timedelta(MINUTES, "min")),
}


@pytest.mark.parametrize("calendar", CALENDARS)
def test_freq_restores_single_sparse_series(library, calendar):
    assert_zero_rows_restored(library, calendar, 1, freq=get_freq(calendar, library))


@pytest.mark.parametrize("calendar", REGULAR)
def test_freq_is_inferred_from_several_series(library, calendar):
    assert_zero_rows_restored(library, calendar, 4)


@pytest.mark.parametrize("case", AMBIGUOUS_SALES)
def test_ambiguous_frequency_raises(library, case):
    with pytest.raises(ValueError, match=r"cannot be inferred.*Pass freq"):
        bl.fill_zeros(convert_with_arrow(AMBIGUOUS_SALES[case], library))


def test_uniform_integer_dates_are_filled():
    filled = bl.fill_zeros(make_sales([202309, 202311], [202310]))
    assert list(filled["ds"]) == [202309, 202310, 202311] * 2


def test_misaligned_time_raises(library):
    sales = convert_with_arrow(AMBIGUOUS_SALES["a moved week in one series"], library)
    with pytest.raises(ValueError, match=r"such as 2024-03-05\), in series 1\."):
        bl.fill_zeros(sales, freq="W-MON" if library == "pandas" else "1w")


def test_series_keep_their_weekday(library):
    sundays = WEEKS[:-1] + 6 * DAY
    sales = convert_with_arrow(make_sales(WEEKS.delete(4), sundays[5:20]), library)
    filled = bl.fill_zeros(sales, freq="7D" if library == "pandas" else "1w")
    assert list(filled["ds"]) == [*WEEKS, *sundays]
    assert filled["y"].sum() == len(sales)


def test_day_is_clipped_to_month_end(library):
    days = pd.to_datetime(["2024-01-30", "2024-03-30", "2024-04-30"])
    filled = bl.fill_zeros(convert_with_arrow(make_sales(days), library))
    assert list(filled["ds"]) == list(days.insert(1, pd.Timestamp("2024-02-29")))


@pytest.mark.parametrize("freq", ["D", "h"])
@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
def test_offset_strings_across_dst_transition(library, start, freq):
    times = pd.date_range(start, periods=40, freq=freq, tz=BERLIN)
    filled = bl.fill_zeros(
        convert_with_arrow(make_sales(times.delete([4, 26]).astype(str)), library)
    )
    assert list(filled["ds"]) == list(times.tz_convert("UTC"))


@pytest.mark.parametrize("value", ["tools", 2.5, date(2024, 1, 1)])
def test_static_column_with_nulls_is_filled(library, value):
    sales = make_sales([1, 3], [2, 3])
    sales = sales.assign(aisle=[value, value, None, None], offer=[value, None, None, None])
    filled = bl.fill_zeros(convert_with_arrow(sales, library))
    assert list(filled["aisle"][:3]) == [value] * 3
    assert pd.isna(list(filled["aisle"][3:])).all()
    assert list(pd.notna(list(filled["offer"]))) == [True] + [False] * 5


@pytest.mark.parametrize("dtype", ["int8", "uint32", "float32"])
def test_target_dtype_is_preserved(library, dtype):
    sales = pd.DataFrame({"unique_id": list("aab"), "ds": [1, 3, 2], "y": [4, 5, 6]})
    sales = convert_with_arrow(sales.astype({"y": dtype}), library)
    filled = bl.fill_zeros(sales)["y"]
    assert (filled.dtype, filled.to_list()) == (sales["y"].dtype, [4, 0, 5, 0, 6, 0])


def test_decimal_target():
    sales = pl.DataFrame({"unique_id": list("aab"), "ds": [1, 3, 2], "y": [4, 5, 6]})
    sales = sales.cast({"y": pl.Decimal(5, 2)})
    for frame in (sales, sales.to_pandas(use_pyarrow_extension_array=True)):
        assert bl.fill_zeros(frame)["y"].to_list() == [4, 0, 5, 0, 6, 0]


def test_explicit_periods(library):
    days = [date(2024, 1, 2), date(2024, 1, 4)]
    sales = {"unique_id": ["a", "a"], "ds": days, "y": [np.nan, 5], "price": [1, 2]}
    sales = pd.DataFrame(sales) if library == "pandas" else pl.DataFrame(sales)
    filled = bl.fill_zeros(sales, pd.date_range("2024-01-01", periods=5))
    np.testing.assert_array_equal(filled["y"], [0, np.nan, 0, 5, 0])
    np.testing.assert_array_equal(filled["price"], [np.nan, 1, np.nan, 2, np.nan])
    with pytest.raises(ValueError, match=r"not in periods.*'a'"):
        bl.fill_zeros(sales, days[:1])
    with pytest.raises(TypeError, match="freq='D'"):
        bl.fill_zeros(sales, "D")
    with pytest.raises(ValueError, match="only one of them"):
        bl.fill_zeros(sales, days, freq="D")
