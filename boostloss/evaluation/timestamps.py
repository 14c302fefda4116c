"""Convert times to integer *timestamps*, and timestamps between UTC and local time.

A timestamp is a number of microseconds since 1970, or the value of an integer time column.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from boostloss.evaluation.frames import Column, InvalidRowsError, encode_column, format_list
from boostloss.metrics.batch import Integers

type OffsetLookup = Callable[[Integers], Integers]
"""Maps UTC timestamps to their UTC offsets."""

HOUR = 3600 * 10**6
DAY = 24 * HOUR
WEEK = 7 * DAY

_DATE_AND_TIME = re.compile(r"[\dW-]{7,10}([T ].+)?")
"""fromisoformat accepts any separator, and would parse 20240101-20240107 as a date and a time."""


class TimeType(StrEnum):
    """Only times of the same type are comparable. The values appear in error messages."""

    INTEGER = "integers"
    NAIVE = "dates without a time zone"
    AWARE = "dates with a time zone"


class EncodedTimes(NamedTuple):
    """The sorted distinct timestamps of a column, and each row's index into them."""

    time_type: TimeType
    timestamps: Integers
    """In UTC if the times have a time zone."""
    utc_offsets: Integers
    values: Column
    """The original value of each timestamp."""
    codes: Integers


class TimeZone:
    """The time zone of a column. It keeps the column's ``tzinfo``, since not all have a name."""

    def __init__(self, column: Column) -> None:
        self._backend = column.implementation
        self._zone: Any = (
            column.to_native().dt.tz if self._backend.is_pandas_like() else column.dtype.time_zone  # type: ignore[attr-defined]
        )

    def build_column(self, timestamps: Integers) -> Column:
        """Build a datetime column in this time zone from UTC ``timestamps``."""
        column = nw.new_series("time", to_datetimes(timestamps), backend=self._backend)
        return _convert_time_zone(column.dt.replace_time_zone("UTC"), self._zone)

    def get_offsets(self, timestamps: Integers) -> Integers:
        """Return the UTC offset at each UTC timestamp."""
        return _get_wall_times(self.build_column(timestamps)) - timestamps


def get_time_zone(column: Column) -> TimeZone | None:
    # narwhals reports the dtype of a pandas column in a dateutil time zone as Unknown.
    native_dtype = column.to_native().dtype if column.implementation.is_pandas_like() else None
    has_zone = getattr(native_dtype, "tz", None) or getattr(column.dtype, "time_zone", None)
    return TimeZone(column) if has_zone else None


def encode_times(column: Column, zone: TimeZone | None = None) -> EncodedTimes:
    """Encode dates, pandas periods, ISO 8601 strings or integers.

    If ``column`` has a time zone and ``zone`` is given, the UTC offsets are those of ``zone``.
    """
    values, codes = encode_column(column)
    if values.dtype.is_integer():
        timestamps = values.to_numpy().astype(np.int64)
        return EncodedTimes(TimeType.INTEGER, timestamps, np.zeros_like(timestamps), values, codes)
    if column_zone := get_time_zone(values):
        time_type = TimeType.AWARE
        timestamps = _get_wall_times(_convert_time_zone(values, "UTC"))
        utc_offsets = (zone or column_zone).get_offsets(timestamps)
    elif values.dtype in (nw.Date, nw.Datetime):
        time_type = TimeType.NAIVE
        timestamps = to_timestamps(values.to_numpy())
        utc_offsets = np.zeros_like(timestamps)
    else:
        time_type, timestamps, utc_offsets = _parse_times(values, codes)
    if (np.diff(timestamps) <= 0).any():
        # Two strings can denote one instant, and lexical order need not be chronological.
        timestamps, firsts, inverse = np.unique(timestamps, return_index=True, return_inverse=True)
        utc_offsets = utc_offsets[firsts]
        values = values[firsts]
        codes = inverse[codes]
    return EncodedTimes(time_type, timestamps, utc_offsets, values, codes)


def to_timestamps(dates: Any) -> Integers:
    return np.asarray(dates, "datetime64[us]").view(np.int64)


def to_datetimes(timestamps: Any) -> NDArray[np.datetime64]:
    return np.asarray(timestamps, np.int64).view("datetime64[us]")


def format_time(time: int, time_type: TimeType) -> str:
    if time_type == TimeType.INTEGER:
        return str(time)
    return str(to_datetimes(time).item()).removesuffix(" 00:00:00")


def convert_to_utc(local_times: Integers, get_offsets: OffsetLookup) -> Integers:
    """Resolve local times as ``datetime`` does with ``fold=0``.

    A repeated time is its first occurrence. A skipped time moves forward by the skipped duration.
    """
    before, after = get_offsets(local_times - DAY), get_offsets(local_times + DAY)
    is_valid_before = get_offsets(local_times - before) == before
    is_valid_after = get_offsets(local_times - after) == after
    return local_times - np.where(is_valid_after & ~is_valid_before, after, before)


def get_skipped_durations(local_times: Integers, get_offsets: OffsetLookup) -> Integers:
    """Return the duration of the transition that skips each local time, or 0 if the time exists."""
    timestamps = convert_to_utc(local_times, get_offsets)
    return timestamps + get_offsets(timestamps) - local_times


def _convert_time_zone(column: Column, zone: Any) -> Column:
    if not column.implementation.is_pandas_like():
        return column.dt.convert_time_zone(zone)
    # narwhals converts only between time zones that have a name.
    converted: Column = nw.from_native(column.to_native().dt.tz_convert(zone), series_only=True)
    return converted


def _get_wall_times(column: Column) -> Integers:
    return to_timestamps(column.dt.replace_time_zone(None).to_numpy())


def _parse_times(values: Column, codes: Integers) -> tuple[TimeType, Integers, Integers]:
    """Return the type, timestamps and UTC offsets of distinct objects or strings."""
    times: list[Any] = [_parse_time(value) for value in values.to_list()]
    is_invalid = np.array([time is None for time in times])
    if is_invalid.any():
        raise InvalidRowsError(
            f"invalid times ({format_list(values[np.flatnonzero(is_invalid)].to_list())})",
            is_invalid[codes],
            "Expected dates, integers, or strings that datetime.fromisoformat accepts, such as "
            "'2024-01-31'. Convert other strings with pd.to_datetime(column, format=...) or "
            "polars' str.to_datetime(format).",
        )
    time_types = [_get_time_type(time) for time in times]
    time_type = time_types[0]
    if len(set(time_types)) > 1:
        raise InvalidRowsError(
            f"a mix of {' and '.join(sorted(set(time_types)))}",
            np.array([other != time_type for other in time_types])[codes],
            "Convert the column to one of these types.",
        )
    if time_type == TimeType.AWARE:
        local_times = to_timestamps([time.replace(tzinfo=None) for time in times])
        utc_offsets = np.array([time.utcoffset() // timedelta.resolution for time in times])
        return time_type, local_times - utc_offsets, utc_offsets
    is_integer = time_type == TimeType.INTEGER
    timestamps = np.array(times, np.int64) if is_integer else to_timestamps(times)
    return time_type, timestamps, np.zeros_like(timestamps)


def _get_time_type(time: date | int) -> TimeType:
    if isinstance(time, int):
        return TimeType.INTEGER
    return TimeType.AWARE if getattr(time, "tzinfo", None) else TimeType.NAIVE


def _parse_time(value: Any) -> date | int | None:
    value = getattr(value, "start_time", value)  # A pandas period is represented by its start.
    if isinstance(value, str):
        try:
            return datetime.fromisoformat(value) if _DATE_AND_TIME.fullmatch(value) else None
        except ValueError:
            return None
    if isinstance(value, int | float) and float(value).is_integer():
        return int(value)
    return value if isinstance(value, date) else None
