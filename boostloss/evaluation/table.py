"""Validate a long frame, and index its rows by series, cutoff and time."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss.evaluation.frames import (
    Column,
    InvalidRowsError,
    check_columns,
    encode_column,
    encode_combinations,
    format_list,
    read_frame,
    read_numbers,
    take_rows,
    to_keys,
    to_list,
)
from boostloss.evaluation.segments import Segments, encode_keys
from boostloss.evaluation.timestamps import (
    EncodedTimes,
    TimeType,
    TimeZone,
    encode_times,
    get_time_zone,
)
from boostloss.metrics.batch import Integers


class ColumnNames(NamedTuple):
    """The names of the key columns and of the target."""

    ids: list[str]
    time: str
    target: str
    cutoff: str

    @classmethod
    def from_arguments(
        cls, id_col: str | Sequence[str], time: str, target: str, cutoff: str
    ) -> Self:
        if not (ids := to_list(id_col)):
            raise ValueError(f"id_col must name at least one column, but is {id_col!r}.")
        return cls(ids, time, target, cutoff)

    @property
    def required(self) -> list[str]:
        return [*self.ids, self.time, self.target]


class SortedTable(Segments):
    """The rows of a frame as *windows*: a segment for each series, or each series and cutoff.

    The frame itself is neither sorted nor copied. If ``forecasts`` is given, this table is their
    history: it has no cutoffs, and keeps only the series that are forecast.
    """

    def __init__(
        self, native: Any, name: str, names: ColumnNames, forecasts: "SortedTable | None" = None
    ) -> None:
        self.name = name
        self.names = names
        self.frame = read_frame(native, name, names.required)
        self.zone: TimeZone | None = (
            forecasts.zone if forecasts else get_time_zone(self.frame[names.time])
        )
        """The time zone of the forecasts. It also defines local time for history and cutoffs."""
        self.ids, windows = self._encode_ids()
        if forecasts is not None:
            windows = self._filter_series(forecasts, windows)
        elif names.cutoff != "cutoff":  # Only the default name may be absent.
            check_columns(self.frame, name, [names.cutoff])
        self.series_count = len(self.ids[names.ids[0]])
        self.series: Integers = np.arange(self.series_count)
        """For each window, the index of its series in ``ids``."""
        self.cutoffs: EncodedTimes | None = None
        """The cutoff of each window."""
        if forecasts is None and names.cutoff in self.frame.columns:
            windows = self._split_by_cutoff(windows)

        times = self._encode_times(names.time)
        self.time_type = times.time_type
        self.timestamps = times.timestamps
        """The sorted distinct times."""
        self.utc_offsets = times.utc_offsets
        first_time = times.values[0]
        self.period_freq: Any = first_time.freq if hasattr(first_time, "start_time") else None
        """The frequency of the time column, if its values are pandas periods."""
        # One integer key for each row sorts the rows by window, and then by time.
        self._keys = windows
        self._keys *= self.timestamps.size
        self._keys += times.codes
        order = None
        if not (self._keys[1:] > self._keys[:-1]).all():
            order = self._keys.argsort()
            self._keys.sort()  # This is faster than indexing the keys with order.
        bounds = self._keys.searchsorted(np.arange(self.series.size + 1) * self.timestamps.size)
        super().__init__(bounds[:-1], np.diff(bounds), order)
        self._check_unique_times()
        self._check_times_after_cutoffs()

    @cached_property
    def series_keys(self) -> list[Any]:
        """The id of each series; a tuple if it has several columns."""
        return to_keys(self.ids.values())

    @cached_property
    def cutoff_times(self) -> Integers | None:
        """The timestamp of each window's cutoff, if the cutoffs have the same type as the times."""
        if self.cutoffs is None or self.cutoffs.time_type != self.time_type:
            return None
        return self.cutoffs.timestamps[self.cutoffs.codes]

    def find_series(self, other: "SortedTable") -> Integers:
        """Return the index in this table of each series of ``other``, or -1."""
        if other.series_keys == self.series_keys:
            return np.arange(len(self.series_keys))
        indices = {key: index for index, key in enumerate(self.series_keys)}
        return np.array([indices.get(key, -1) for key in other.series_keys])

    def get_time_codes(self, positions: Integers | slice = np.s_[:]) -> Integers:
        """Return the index into ``timestamps`` of each position, by default of all."""
        return self._keys[positions] % self.timestamps.size

    def get_times(self, positions: Integers) -> Integers:
        return self.timestamps[self.get_time_codes(positions)]

    def diff_within_windows(self, values_by_timestamp: Integers) -> Integers:
        """Return the differences of a function of time between consecutive rows of a window."""
        diffs = np.diff(values_by_timestamp[self.get_time_codes()])
        return np.delete(diffs, self.starts[1:] - 1)

    def find_stops(self, windows: Integers, times: Integers) -> Integers:
        """Return the position after each window's last row at or before its entry in ``times``."""
        time_codes = self.timestamps.searchsorted(times, "right")
        return self._keys.searchsorted(windows * self.timestamps.size + time_codes)

    def broadcast_to_rows(self, window_values: NDArray[Any]) -> NDArray[Any]:
        return self.to_row_order(window_values.repeat(self.lengths))

    def get_window_constants(self, row_values: NDArray[Any]) -> NDArray[Any] | None:
        """Return the value of each window, or None if ``row_values`` vary within a window."""
        values = self.to_sorted_order(row_values)
        minima = np.minimum.reduceat(values, self.starts)
        return minima if (minima == np.maximum.reduceat(values, self.starts)).all() else None

    def get_key_columns(self) -> dict[str, Column]:
        """Return the id, and any cutoff, of each window in the frame's dtypes."""
        columns = {name: take_rows(column, self.series) for name, column in self.ids.items()}
        if self.cutoffs is not None:
            columns[self.names.cutoff] = take_rows(self.cutoffs.values, self.cutoffs.codes)
        return columns

    def read_column[T](self, reader: Callable[[Column], T], column: str) -> T:
        """Apply ``reader`` to ``column``. If rows are invalid, the error names their series."""
        check_columns(self.frame, self.name, [column])
        try:
            return reader(self.frame.get_column(column))
        except InvalidRowsError as error:
            self.raise_row_error(column, error.problem, error.row_indices, error.hint)

    def read_floats(self, column: str, hint: str = "Convert it to numbers.") -> Floats:
        """Return ``column`` in the frame's row order, with NaN for nulls."""
        check_columns(self.frame, self.name, [column])
        try:
            return read_numbers(self.frame.get_column(column))
        except ValueError as error:
            raise ValueError(
                f"Column {column!r} of {self.name} is not numeric ({error}). {hint}"
            ) from None

    def check_missing_values(self, column: str, is_missing: NDArray[np.bool_]) -> None:
        if is_missing.any():
            hint = "Fill them in, or remove those series."
            if column == self.names.target:
                hint = "Fill them in, or pass skip_unknown=True to exclude missing demand."
            rows = np.flatnonzero(is_missing)
            self.raise_row_error(column, "missing or infinite values", rows, hint)

    def raise_row_error(self, column: str, problem: str, rows: Integers, hint: str) -> NoReturn:
        ids = dict.fromkeys(to_keys(self.frame.get_column(name)[rows] for name in self.names.ids))
        raise ValueError(
            f"Column {column!r} of {self.name} has {problem}, in series "
            f"{format_list([*ids])}. {hint}"
        )

    def raise_for_invalid_positions(
        self, column: str, problem: str, positions: Integers, hint: str
    ) -> None:
        """Raise an error that names the series at ``positions``, unless there are none."""
        if positions.size:
            self.raise_row_error(column, problem, self.get_row_indices(positions), hint)

    def check_time_type(self, column: str, time_type: TimeType, frame_name: str) -> None:
        """Check that ``column`` of the frame ``frame_name`` is comparable with these times."""
        if time_type != self.time_type:
            raise ValueError(
                f"Column {column!r} of {frame_name} contains {time_type}, but {self.names.time!r} "
                f"of {self.name} contains {self.time_type}. Convert both to the same type."
            )

    def _encode_ids(self) -> tuple[dict[str, Column], Integers]:
        encoded = {}
        for column in self.names.ids:
            try:
                encoded[column] = encode_column(self.frame.get_column(column))
            except InvalidRowsError as error:
                raise ValueError(
                    f"Column {column!r} of {self.name} has {error.problem}, in rows "
                    f"{format_list(error.row_indices.tolist())}. {error.hint}"
                ) from None
        if len(encoded) > 1:
            return encode_combinations(encoded)
        return {column: encoded[column].values}, encoded[column].codes

    def _filter_series(self, forecasts: "SortedTable", series: Integers) -> Integers:
        """Drop the series without forecasts, and return the new series index of each row."""
        is_forecast = forecasts.find_series(self) >= 0
        if not is_forecast.any():
            raise ValueError(
                f"{self.name} has none of the series of {forecasts.name}, "
                f"{format_list(forecasts.series_keys)}; it has "
                f"{format_list(self.series_keys)}. Pass their "
                "history, with ids of the same type."
            )
        if not is_forecast.all():
            self.frame = self.frame[np.flatnonzero(is_forecast[series])]
            self.ids, series = self._encode_ids()
            del self.series_keys
        return series

    def _encode_times(self, column: str) -> EncodedTimes:
        return self.read_column(partial(encode_times, zone=self.zone), column)

    def _split_by_cutoff(self, series: Integers) -> Integers:
        """Create a window for each pair of series and cutoff, and return the window of each row."""
        cutoffs = self._encode_times(self.names.cutoff)
        series *= cutoffs.timestamps.size
        series += cutoffs.codes
        pairs, windows = encode_keys(series)
        self.series, codes = np.divmod(pairs, cutoffs.timestamps.size)
        self.cutoffs = cutoffs._replace(codes=codes)
        return windows

    def _check_unique_times(self) -> None:
        if self.order is not None:
            self.raise_for_invalid_positions(
                self.names.time,
                "duplicate times",
                np.flatnonzero(self._keys[1:] == self._keys[:-1]),
                "Aggregate to one row for each series and period. Forecasts from several origins "
                "need a cutoff column (cutoff_col), or their fold column as part of id_col.",
            )

    def _check_times_after_cutoffs(self) -> None:
        if self.cutoff_times is not None:
            self.raise_for_invalid_positions(
                self.names.time,
                "times at or before their cutoff",
                self.starts[self.get_times(self.starts) <= self.cutoff_times],
                "The cutoff is the last time in the training data, so those rows are in-sample. "
                "Remove them, or correct the cutoff.",
            )
