"""Grids, the forms of ``freq``, and memory use on long time spans."""

import re
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from boostloss.evaluation.frequency import ArrayGrid, UniformGrid
from boostloss.evaluation.timestamps import DAY, HOUR
from tests.evaluation.calendars import assert_times_restored, convert_with_arrow, make_sales


@contextmanager
def assert_small_allocation():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_polars_freq_works_without_pandas():
    code = """
import sys
sys.modules["pandas"] = None
import polars as pl, boostloss as bl
sales = pl.DataFrame({"unique_id": "a", "ds": ["2024-01-31", "2024-04-30"], "y": 1})
assert bl.fill_zeros(sales, freq="1mo")["ds"].dt.day().to_list() == [31, 29, 31, 30]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(30))
def test_uniform_grid_matches_array_grid(seed):
    rng = np.random.default_rng(seed)
    origin, step, cycle = rng.integers([-1000, 1, 2], [1000, 90, 60]).tolist()
    low, high = np.sort(rng.choice(cycle + 1, 2, replace=False)).tolist()
    uniform, array = UniformGrid(origin, step), ArrayGrid(origin + step * np.arange(200))
    times = origin + rng.integers(200 * step, size=50)
    indices = array.get_indices(times)
    np.testing.assert_array_equal(uniform.get_indices(times), indices)
    np.testing.assert_array_equal(uniform.floor_times(times), array.floor_times(times))
    np.testing.assert_array_equal(
        uniform.count_in_phase(indices, cycle, low, high),
        array.count_in_phase(indices, cycle, low, high),
    )


def test_count_in_phase_is_exact_for_large_indices():
    grid = UniformGrid(20_000 * DAY, 1)
    counts = grid.count_in_phase(np.array([0, 10_000 * DAY]), DAY, HOUR, 2 * HOUR)
    assert np.diff(counts).item() == 10_000 * HOUR


PERIOD_FREQS = ["s", "15min", "h", "D", "W", "W-WED", "2W", "M", "2M", "Q", "Q-JAN", "Y", "Y-JUN"]


@pytest.mark.parametrize(
    ("freq", "dtype"), [*((freq, None) for freq in PERIOD_FREQS), ("M", object), ("2W", "category")]
)
def test_period_column_accepts_own_freq(freq, dtype):
    periods = pd.period_range("2024-01-01", periods=6, freq=freq)
    sales = make_sales(pd.Series(periods.delete(2), dtype=dtype))
    for freq_argument in (freq, periods.freq, periods.freqstr):
        assert list(bl.fill_zeros(sales, freq=freq_argument)["ds"]) == list(periods.start_time)


@pytest.mark.parametrize(("period_freq", "freq"), [("M", "MS"), ("M", "ME"), ("W", "W-MON")])
def test_period_column_accepts_offset_aliases(period_freq, freq):
    periods = pd.period_range("2024-01-01", periods=6, freq=period_freq)
    filled = bl.fill_zeros(make_sales(periods.delete(2)), freq=freq)
    assert list(filled["ds"]) == list(periods.start_time)


@pytest.mark.parametrize(
    "freq",
    [np.timedelta64(1, "D"), np.timedelta64(86_400 * 10**9, "ns"), timedelta(1), pd.DateOffset()],
    ids=repr,
)
def test_duration_as_freq(library, freq):
    assert_times_restored(library, pd.date_range("2024-01-01", periods=5), freq=freq)


@pytest.mark.parametrize(
    "freq", [np.timedelta64(1, "M"), np.timedelta64(0, "D"), np.timedelta64("NaT", "D"), "1500ns"]
)
def test_invalid_duration_raises(freq):
    with pytest.raises(ValueError, match=re.escape(f"freq={freq!r} is invalid")):
        bl.fill_zeros(make_sales(pd.date_range("2024-01-01", periods=5)), freq=freq)


@pytest.mark.parametrize("freq", ["1s", "1us", timedelta(seconds=1), pd.DateOffset(seconds=1)])
def test_memory_is_independent_of_time_span(library, freq):
    times = pd.to_datetime([f"{year}-01-01" for year in range(2000, 2030, 5)])
    sales = make_sales(times).assign(y=[0, 1] * 3)
    df = convert_with_arrow(sales.assign(model=1, cutoff=pd.Timestamp("1990-01-01")), library)
    bl.compare(df, "mae")  # Lazy imports allocate too.
    with assert_small_allocation():
        assert len(bl.evaluate(df, "mae", freq=freq, by="step")) == 6
        assert bl.compare(df, "mae", freq=freq).share_without_rows > 0.999
        with pytest.raises(ValueError, match="missing periods"):
            bl.evaluate(df, "pis", freq=freq)
        with pytest.raises(ValueError, match="above the limit of 250,000,000"):
            bl.fill_zeros(convert_with_arrow(sales, library), freq=freq)


def test_distant_interleaved_series_use_bounded_memory():
    times = [0, 2, 10**15 + 1, 10**15 + 3, 1, 3]
    df = pd.DataFrame({"unique_id": list("aabbcc"), "ds": times, "y": 1, "model": 1})
    with assert_small_allocation():
        assert len(bl.evaluate(df, "mae")) == 3


@pytest.mark.parametrize("options", [{}, {"freq": 1}, {"periods": range(10**12)}])
def test_fill_zeros_limits_row_count(options):
    sales = pd.DataFrame({"unique_id": range(20_000), "ds": range(20_000), "y": 1})
    with assert_small_allocation(), pytest.raises(ValueError, match=r"20,000 series.*250,000,000"):
        bl.fill_zeros(sales, **options)
