"""Build the *grid* of a frequency: the map between period start times and consecutive indices.

The frequency is the argument ``freq``, or is inferred from the times. All times in this module are
integers on a clock without daylight saving.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostloss.evaluation.table import SortedTable
from boostloss.evaluation.timestamps import DAY, HOUR, WEEK, TimeType, to_datetimes, to_timestamps
from boostloss.metrics.batch import Integers

FREQ_EXAMPLES = "such as 'D' or 'W-MON' for pandas, '1d' for polars, or 1 for integer times"

_POLARS_DURATION = re.compile(r"(0*[1-9]\d*(us|ms|s|m|h|d|w|mo|q|y))+")
_POLARS_UNITS = {"us": 1, "ms": 10**3, "s": 10**6, "m": HOUR // 60, "h": HOUR, "d": DAY, "w": WEEK}
"""The microseconds in each unit of fixed length."""
_FIXED_OFFSET_KEYWORDS = {
    "weeks",
    "days",
    "hours",
    "minutes",
    "seconds",
    "milliseconds",
    "microseconds",
}
_INTEGER_DATE = re.compile(r"(19|20|21)\d{3,}")
_MIN_MONTH_LENGTH = 28 * DAY
_MAX_EMPTY_PERIODS = 10**6
"""With more empty periods than this, an inferred step is the clock resolution, not a frequency."""


class Grid(ABC):
    """The origin of the indices is arbitrary, so only their differences are meaningful."""

    @abstractmethod
    def get_indices(self, times: Integers) -> Integers:
        """Return the index of the last period that starts at or before each time."""

    @abstractmethod
    def get_times(self, indices: Integers) -> Integers:
        """Return the start time of each period."""

    @abstractmethod
    def count_in_phase(self, indices: Integers, cycle: int, low: int, high: int) -> Integers:
        """Count the periods up to each index that have ``low <= time % cycle < high``.

        Only differences between the counts are meaningful.
        """

    def floor_times(self, times: Integers) -> Integers:
        """Return the start of the period that contains each time."""
        return self.get_times(self.get_indices(times))

    def is_period_start(self, times: Integers) -> NDArray[np.bool_]:
        return np.asarray(self.floor_times(times) == times)

    def count_periods_between(self, start: Integers, stop: Integers) -> Integers:
        """Count the periods that start strictly between each pair of times."""
        return self.get_indices(stop - 1) - self.get_indices(start)


class ArrayGrid(Grid):
    """Periods of unequal length, such as months, stored as their sorted start times."""

    def __init__(self, times: Integers) -> None:
        self._times = times

    def get_indices(self, times: Integers) -> Integers:
        return self._times.searchsorted(times, "right") - 1

    def get_times(self, indices: Integers) -> Integers:
        return self._times[indices]

    def count_in_phase(self, indices: Integers, cycle: int, low: int, high: int) -> Integers:
        phases = self._times % cycle
        return ((low <= phases) & (phases < high)).cumsum()[indices]


class UniformGrid(Grid):
    """The times ``origin + index * step``. Memory use does not depend on the time span."""

    def __init__(self, origin: int, step: int) -> None:
        self._origin = int(origin)
        self._step = int(step)

    def get_indices(self, times: Integers) -> Integers:
        return (times - self._origin) // self._step

    def get_times(self, indices: Integers) -> Integers:
        return self._origin + indices * self._step

    def count_in_phase(self, indices: Integers, cycle: int, low: int, high: int) -> Integers:
        # (t - low) // cycle - (t - high) // cycle is 1 if low <= t % cycle < high, and else 0.
        from_low, from_high = (
            _sum_quotients(indices + 1, self._origin - bound, self._step, cycle)
            for bound in (low, high)
        )
        return from_low - from_high


def _sum_quotients(counts: Integers, intercept: int, slope: int, divisor: int) -> Integers:
    """Sum ``(intercept + k * slope) // divisor`` over ``0 <= k < count``, modulo 2**64.

    This is the Euclidean "floor sum" algorithm, which takes O(log(divisor)) iterations.
    """
    totals = np.zeros_like(counts)
    intercepts = np.full_like(counts, intercept)
    while divisor:
        slope_quotient, slope = divmod(slope, divisor)
        quotients, intercepts = np.divmod(intercepts, divisor)
        # count * (count - 1) / 2, with the even factor halved before the product can overflow.
        totals += slope_quotient * (counts // 2) * ((counts - 1) | 1) + quotients * counts
        counts, intercepts = np.divmod(slope * counts + intercepts, divisor)
        slope, divisor = divisor, slope
    return totals


class Frequency(ABC):
    """The date arithmetic of the argument ``freq``."""

    prefers_wall_clock: bool
    """Whether periods keep their local time across a DST transition, as days do and hours don't."""

    @abstractmethod
    def build_grid(self, times: Integers, min_time: int) -> Grid:
        """Build the grid through ``times[0]`` that covers ``min_time`` to ``times[-1]``."""

    @abstractmethod
    def is_valid_start(self, time: int) -> bool:
        """Return whether some grid of this frequency has a period that starts at ``time``."""


class _FixedFrequency(Frequency):
    """An integer step, or a fixed duration."""

    def __init__(self, step: int) -> None:
        self._step = step
        self.prefers_wall_clock = step % DAY == 0

    def build_grid(self, times: Integers, min_time: int) -> Grid:
        return UniformGrid(times[0], self._step)

    def is_valid_start(self, time: int) -> bool:
        return True


class _CalendarFrequency(Frequency):
    """Periods of unequal length, which a dataframe library enumerates."""

    prefers_wall_clock = True

    @abstractmethod
    def list_periods(self, first: int, last: int) -> Integers:
        """Return the period starts from ``first``, if that is a valid start, to ``last``."""

    @abstractmethod
    def get_previous_period(self, time: int) -> int:
        """Return the start of the period before ``time``."""

    def build_grid(self, times: Integers, min_time: int) -> Grid:
        earlier = [self.get_previous_period(times[0])]
        while earlier[-1] >= min_time:
            earlier.append(self.get_previous_period(earlier[-1]))
        return ArrayGrid(np.concatenate([earlier[::-1], self.list_periods(times[0], times[-1])]))

    def is_valid_start(self, time: int) -> bool:
        return time in self.list_periods(time, time)


class _PandasOffset(_CalendarFrequency):
    def __init__(self, offset: Any) -> None:
        import pandas as pd

        self._pandas = pd
        self._offset = offset
        if self.get_previous_period(0) >= 0:
            raise ValueError("it is not positive")

    def list_periods(self, first: int, last: int) -> Integers:
        start, end = to_datetimes([first, last])
        return to_timestamps(self._pandas.date_range(start, end, freq=self._offset, unit="us"))

    def get_previous_period(self, time: int) -> int:
        previous = self._pandas.Timestamp(to_datetimes(time).item()) - self._offset
        return int(to_timestamps(previous.to_datetime64()))


class _PolarsDuration(_CalendarFrequency):
    """polars keeps the day of the month when it adds months, so this restores month ends."""

    def __init__(self, duration: str, times: Integers) -> None:
        import polars as pl

        self._polars = pl
        self._duration = duration
        dates = pl.Series(to_datetimes(times))
        are_month_ends = (dates == dates.dt.month_end()).all()
        self._keeps_month_ends = are_month_ends and duration.endswith(("mo", "q", "y"))

    def list_periods(self, first: int, last: int) -> Integers:
        start, end = to_datetimes([first, last]).tolist()
        dates = self._polars.datetime_range(start, end, self._duration, eager=True)
        return self._to_timestamps(dates)

    def get_previous_period(self, time: int) -> int:
        previous = self._polars.Series(to_datetimes([time])).dt.offset_by(f"-{self._duration}")
        return int(self._to_timestamps(previous)[0])

    def _to_timestamps(self, dates: Any) -> Integers:
        return to_timestamps((dates.dt.month_end() if self._keeps_month_ends else dates).to_numpy())


def parse_freq(freq: Any, table: SortedTable, times: Integers) -> Frequency:
    """Parse ``freq`` as Nixtla's libraries do. A polars frame also accepts pandas aliases."""
    # np.timedelta64 is a subclass of Integral.
    is_integer = isinstance(freq, Integral) and not isinstance(freq, bool | np.timedelta64)
    if is_integer != (table.time_type == TimeType.INTEGER) or (is_integer and freq < 1):
        raise ValueError(
            f"freq={freq!r} is invalid for times that are {table.time_type}. Pass a frequency "
            f"{FREQ_EXAMPLES}. Convert integers such as 20240131 to dates first."
        )
    if is_integer:
        return _FixedFrequency(int(freq))
    try:
        if isinstance(freq, timedelta | np.timedelta64):
            return _parse_duration(freq)
        if table.frame.implementation.is_polars() and _POLARS_DURATION.fullmatch(str(freq)):
            return _parse_polars_duration(freq, times)
        return _parse_pandas_offset(freq, table.period_freq)
    except (ImportError, TypeError, ValueError) as error:
        raise ValueError(
            f"freq={freq!r} is invalid ({error}). Pass a frequency {FREQ_EXAMPLES}."
        ) from None


def _parse_duration(duration: Any) -> Frequency:
    step, remainder = divmod(duration, np.timedelta64(1, "us"))
    if remainder:
        raise ValueError("it is not an integer number of microseconds")
    if step < 1:
        raise ValueError("it is not positive")
    return _FixedFrequency(int(step))


def _parse_polars_duration(duration: str, times: Integers) -> Frequency:
    terms = re.findall(r"(\d+)(\D+)", duration)
    if all(unit in _POLARS_UNITS for _, unit in terms):
        return _FixedFrequency(sum(int(count) * _POLARS_UNITS[unit] for count, unit in terms))
    return _PolarsDuration(duration, times)


def _parse_pandas_offset(freq: Any, period_freq: Any) -> Frequency:
    import pandas as pd

    offsets = pd.offsets
    if period_freq is not None and isinstance(freq, str):
        with suppress(TypeError, ValueError):  # "M" is only a period alias; "MS" is not one.
            freq = pd.PeriodDtype(freq).freq
    offset = pd.tseries.frequencies.to_offset(freq)
    if period_freq is not None and offset.base == period_freq.base:
        # A period's offset is anchored at its end, but its timestamp is its start.
        month_counts = {offsets.MonthEnd: 1, offsets.QuarterEnd: 3, offsets.YearEnd: 12}
        if type(offset) in month_counts:
            offset = offsets.MonthBegin(offset.n * month_counts[type(offset)])
        elif isinstance(offset, offsets.Week):
            offset = offsets.Day(7 * offset.n)
    is_duration = type(offset) is pd.DateOffset and offset.kwds.keys() <= _FIXED_OFFSET_KEYWORDS
    if is_duration or isinstance(offset, offsets.Tick | offsets.Day):
        epoch = pd.Timestamp(0)
        return _parse_duration((epoch + offset - epoch).to_timedelta64())
    return _PandasOffset(offset)


def infer_grids(times: Integers, time_type: TimeType, min_time: int, step: int = 0) -> list[Grid]:
    """Return the monthly, business-day and uniform grids that contain ``times``, coarsest first.

    ``step`` defaults to the minimum difference between times. The grids extend to ``min_time``.
    """
    are_dates = time_type != TimeType.INTEGER
    if times.size < 2 or (not are_dates and _is_date_like(times)):
        return []
    candidates = _iter_candidate_grids(
        times, are_dates, min_time, step or int(np.diff(times).min())
    )
    return [grid for grid in candidates if grid.is_period_start(times).all()]


def _is_date_like(times: Integers) -> bool:
    """Detect integers such as 202412 or 20241231, which have no fixed step across a year's end."""
    return all(_INTEGER_DATE.fullmatch(str(time)) for time in times[[0, -1]])


def _iter_candidate_grids(
    times: Integers, are_dates: bool, min_time: int, step: int
) -> Iterator[Grid]:
    if are_dates and step >= _MIN_MONTH_LENGTH:
        yield _build_monthly_grid(times, min_time)
    if (times[-1] - min_time) // step <= times.size + _MAX_EMPTY_PERIODS:
        if are_dates and step == DAY:
            days = _build_anchored_range(times[0], step, min_time, times[-1])
            business_days = days[np.is_busday(to_datetimes(days).astype("datetime64[D]"))]
            if business_days.size:
                yield ArrayGrid(business_days)
        yield UniformGrid(times[0], step)


def _build_monthly_grid(times: Integers, min_time: int) -> Grid:
    """Use month ends if all ``times`` are, and else the first time's day, clipped to the month."""
    months = _to_months(times)
    step = max(int(np.diff(months).min()), 1)
    all_months = _build_anchored_range(months[0], step, int(_to_months(min_time)), months[-1])
    month_ends: Integers = _get_month_starts(all_months + 1) - DAY + times[0] % DAY
    if np.isin(times, month_ends).all():
        return ArrayGrid(month_ends)
    same_days = _get_month_starts(all_months) + times[0] - _get_month_starts(months[0])
    return ArrayGrid(np.minimum(same_days, month_ends))


def _to_months(times: Integers | int) -> Integers:
    return to_datetimes(times).astype("datetime64[M]").view(np.int64)


def _get_month_starts(months: Integers) -> Integers:
    return to_timestamps(months.view("datetime64[M]"))


def _build_anchored_range(anchor: int, step: int, low: int, high: int) -> Integers:
    """Return the values ``anchor + k * step`` from ``low`` to ``high`` inclusive."""
    return np.arange(low + (anchor - low) % step, high + 1, step, dtype=np.int64)
