"""Determine which periods exist, and which of them are missing from a series.

With ``freq``, the periods are those of that frequency. Without it, they are the times at which any
series has a row, which handles months, trading days and holidays. The rows do not determine the
length of a *gap* that no series spans, such as a lead time. A gap is counted only if it is too
short to contain a period, or if the rows match a frequency exactly.

A *missing period* has no row, and lies between the first and the last row of a series.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss.evaluation.frequency import (
    FREQ_EXAMPLES,
    ArrayGrid,
    Frequency,
    Grid,
    UniformGrid,
    infer_grids,
    parse_freq,
)
from boostloss.evaluation.segments import Segments, get_coverage_mask
from boostloss.evaluation.table import SortedTable
from boostloss.evaluation.timestamps import (
    DAY,
    HOUR,
    WEEK,
    TimeType,
    convert_to_utc,
    format_time,
    get_skipped_durations,
)
from boostloss.metrics.batch import Integers

MISSING_PERIODS_HINT = (
    "If a store was closed or the demand is unknown, add those rows with NaN and pass "
    "skip_unknown=True. If nothing was sold, boostloss.fill_zeros(sales) adds them with a demand "
    "of 0. Score series on different calendars in separate calls."
)

_MIN_GAP_RATIO = 1.5
"""A gap must be this multiple of the minimum step to contain a period. Months stay below it."""
_MAX_TIMES_OF_DAY = 3
"""Daily rows have one local time of day, and up to two more where DST transitions skip it."""
_MIN_ZERO_FRACTION = 0.01
"""A table with a smaller fraction of zeros may omit the periods without sales."""
_MAX_HOLIDAY_FRACTION = 0.1
"""Up to this fraction of the periods may be missing because of holidays."""
_EXTRA_HOLIDAY_COUNT = 2
"""This many more may be missing, so that a short series can span Christmas."""
_MIN_ROWS_TO_INFER_CLOSURES = 5
"""A series with less than a working week of rows does not determine its opening times."""


class PeriodCounts(NamedTuple):
    """The number of periods strictly between each of some pairs of times."""

    counts: Integers
    is_exact: NDArray[np.bool_]
    """Where this is false, only the periods at which some series has a row are counted."""


class Calendar:
    """The periods of a table of forecasts, and of its history if that is the second table.

    *Local* times are on a monotonic clock that has the local date.
    """

    def __init__(self, tables: Sequence[SortedTable], freq: Any = None) -> None:
        self._tables = tables
        self.time_type = tables[0].time_type
        self._timestamps, self._offsets = _merge_timestamps(tables)
        self._has_row = np.isin(
            self._timestamps, np.concatenate([table.timestamps for table in tables])
        )
        self.grid: Grid | None = None
        """The periods of ``freq``, or of the common step of interleaved series."""
        self._daily_times = self._find_daily_times()
        self._set_clock(uses_wall_clock=self._daily_times is not None)
        if freq is not None:
            self._set_frequency(freq)
        elif step := self._find_interleaved_step():
            self.grid = UniformGrid(self.row_times[0], step)

    @property
    def periods(self) -> Grid:
        """All periods, in local time. A series may have a constant shift from them."""
        return self.grid or ArrayGrid(self.row_times)

    def to_local(self, timestamps: Integers) -> Integers:
        """Convert timestamps of the tables' rows or cutoffs to local times."""
        return self._local_times[self._timestamps.searchsorted(timestamps)]

    def to_utc(self, local_times: Integers) -> Integers:
        """Convert any local times to timestamps. The time of a row maps to that row's timestamp."""
        if not self._uses_wall_clock:
            return np.asarray(local_times - self._offsets[0])
        indices = ArrayGrid(self.row_times).get_indices(local_times)
        return np.where(
            self.row_times[indices] == local_times,
            self._timestamps[self._has_row][indices],
            convert_to_utc(local_times, self._get_offsets),
        )

    def get_shifts(self, local_times: Integers) -> Integers:
        """Return the time since the start of the period: six days for a Sunday under W-MON."""
        return local_times - self.periods.floor_times(local_times)

    def get_period_indices(self, table: SortedTable) -> Integers:
        """Return the period of each position. Only differences within a window are meaningful."""
        return self.periods.get_indices(self.to_local(table.timestamps))[table.get_time_codes()]

    def count_periods_between(self, earlier: Integers, later: Integers) -> PeriodCounts:
        """Count the periods between the rows or cutoffs ``earlier`` and the rows ``later``."""
        start, stop = self.to_local(earlier), self.to_local(later)
        if self.grid is not None:
            shifts = self.get_shifts(stop)
            counts = self.grid.count_periods_between(start - shifts, stop - shifts)
            return PeriodCounts(counts, np.ones(counts.size, bool))
        gap_totals = np.append(0, self._is_ambiguous_gap.cumsum())
        before, through = (
            gap_totals[self._timestamps.searchsorted(times)] for times in (earlier, later)
        )
        is_exact = before == through
        counts = ArrayGrid(self._known_periods).count_periods_between(start, stop)
        if is_exact.all() or not self._exact_grids:
            return PeriodCounts(counts, is_exact)
        # A few weekdays match both days and business days. The grids must agree on a gap, unless
        # its two ends are adjacent on one of them.
        by_grid = np.array([grid.count_periods_between(start, stop) for grid in self._exact_grids])
        starts_on_grid = np.array([grid.is_period_start(start) for grid in self._exact_grids])
        are_adjacent = (starts_on_grid & (by_grid == 0)).any(axis=0)
        is_resolved = are_adjacent | (np.ptp(by_grid, axis=0) == 0)
        counts = np.where(is_resolved, by_grid.min(axis=0), counts)
        return PeriodCounts(counts, is_exact | is_resolved)

    def count_steps(self, earlier: Integers, later: Integers, required_by: str) -> Integers:
        """Count the steps from rows or cutoffs to ``later`` rows. Raise if a count is ambiguous."""
        counts, is_exact = self.count_periods_between(earlier, later)
        if not is_exact.all():
            start, stop = (
                format_time(self.to_local(times)[is_exact.argmin()], self.time_type)
                for times in (earlier, later)
            )
            raise ValueError(
                f"With freq=None, the number of periods between {start} and {stop} is ambiguous, "
                f"but is required for {required_by}. Pass freq, {FREQ_EXAMPLES}. Convert integers "
                "such as 20240131 to dates first. If no frequency matches, number the periods."
            )
        return counts + 1

    def iter_cycles(self) -> Iterator[tuple[int, Integers]]:
        """Yield the day and the week, if the rows span two, each with the rows' phases in it."""
        if self.time_type != TimeType.INTEGER:
            for cycle in (DAY, WEEK):
                if np.ptp(self.row_times) >= 2 * cycle:
                    yield cycle, np.unique(self.row_times % cycle)

    def _get_offsets(self, timestamps: Integers) -> Integers:
        """Return the UTC offsets. Strings have no zone, so each offset lasts until the next row."""
        if zone := self._tables[0].zone:
            return zone.get_offsets(timestamps)
        return self._offsets[np.maximum(ArrayGrid(self._timestamps).get_indices(timestamps), 0)]

    def _find_daily_times(self) -> Integers | None:
        """Return the wall-clock times, if offsets vary and all rows have the same time of day.

        Where a DST transition skips that time, the row next to the transition represents it.
        """
        wall_times = self._timestamps + self._offsets
        if not np.ptp(self._offsets) and self._tables[0].zone is None:
            return None
        times_of_day = np.unique(wall_times[self._has_row] % DAY)
        if times_of_day.size > _MAX_TIMES_OF_DAY:
            return None
        for time_of_day in times_of_day:
            deviations = (wall_times - time_of_day + DAY // 2) % DAY - DAY // 2
            nominal = wall_times - deviations
            matches = np.abs(deviations) <= get_skipped_durations(nominal, self._get_offsets)
            if matches[self._has_row].all() and (np.diff(nominal[self._has_row]) > 0).all():
                return np.where(matches, nominal, wall_times)
        return None

    def _set_clock(self, *, uses_wall_clock: bool) -> None:
        """Use the wall clock as local time, or else elapsed time at the first UTC offset."""
        self._uses_wall_clock = uses_wall_clock
        if not uses_wall_clock:
            self._local_times: Integers = self._timestamps + self._offsets[0]
        elif self._daily_times is None:
            self._local_times = self._timestamps + self._offsets
        else:
            self._local_times = self._daily_times
        self.row_times: Integers = self._local_times[self._has_row]
        """The local times at which any series has a row."""

    def _set_frequency(self, freq: Any) -> None:
        """Set the grid on the frequency's preferred clock, unless only the other clock matches."""
        frequency = parse_freq(freq, self._tables[0], self.row_times)
        preferred = frequency.prefers_wall_clock
        has_transition = self._daily_times is not None or np.ptp(self._offsets)
        errors = []
        for uses_wall_clock in (preferred, not preferred) if has_transition else (preferred,):
            self._set_clock(uses_wall_clock=uses_wall_clock)
            if (np.diff(self.row_times) <= 0).any():
                continue  # The wall clock cannot order the rows of a repeated hour.
            self.grid = frequency.build_grid(self.row_times, self._local_times[0])
            try:
                return self._check_grid_alignment(frequency, freq)
            except ValueError as error:
                errors.append(error)
        raise errors[0]

    def _check_grid_alignment(self, frequency: Frequency, freq: Any) -> None:
        """Check that each window has one shift from the grid, and that ``frequency`` allows it."""
        for table in self._tables:
            local_times = self.to_local(table.timestamps)
            shifts = self.get_shifts(local_times)
            if not shifts.any():
                continue
            codes = table.get_time_codes()
            is_misaligned = shifts[codes] != shifts[codes[table.starts]].repeat(table.lengths)
            for shift, index in zip(*np.unique(shifts, return_index=True), strict=True):
                if not frequency.is_valid_start(local_times[index]):
                    is_misaligned = shifts[codes] == shift
                if is_misaligned.any():
                    time = format_time(local_times[codes[is_misaligned.argmax()]], self.time_type)
                    table.raise_for_invalid_positions(
                        table.names.time,
                        f"times that do not match freq={freq!r} (such as {time})",
                        np.flatnonzero(is_misaligned),
                        "Pass the frequency of the data, or floor each time to its period.",
                    )

    def _find_interleaved_step(self) -> int | None:
        """Return the common step of interleaved series, such as weeks from different weekdays."""
        step_counts = np.concatenate([table.lengths - 1 for table in self._tables])
        if not step_counts.any():
            return None
        firsts, lasts = self._window_bounds
        spans = self.to_local(lasts) - self.to_local(firsts)
        step = int(spans.max() // step_counts[spans.argmax()])
        if (spans != step_counts * step).any() or step < 2 * np.diff(self.row_times).min():
            return None
        for table in self._tables:
            if (table.diff_within_windows(self.to_local(table.timestamps)) != step).any():
                return None
        return step

    @cached_property
    def _window_bounds(self) -> tuple[Integers, Integers]:
        """The first and the last timestamp of every window."""
        firsts = [table.get_times(table.starts) for table in self._tables]
        lasts = [table.get_times(table.stops - 1) for table in self._tables]
        return np.concatenate(firsts), np.concatenate(lasts)

    @cached_property
    def _known_periods(self) -> Integers:
        """The rows' times. If no window has two rows, the cutoffs are needed to infer the step."""
        has_steps = any(table.lengths.max() > 1 for table in self._tables)
        return self.row_times if has_steps else np.unique(self._local_times)

    @cached_property
    def _is_spanned(self) -> NDArray[np.bool_]:
        """For each timestamp, whether some window spans the interval to the next."""
        firsts, lasts = self._window_bounds
        forecasts = self._tables[0]
        if (cutoffs := forecasts.cutoff_times) is not None:
            # A window whose cutoff is the time of a row in another window continues that window.
            continuations = np.flatnonzero(np.isin(cutoffs, forecasts.timestamps))
            firsts = firsts.copy()
            firsts[continuations] = cutoffs[continuations]
        starts, stops = self._timestamps.searchsorted([firsts, lasts])
        return get_coverage_mask(starts, stops, self._timestamps.size - 1)

    @cached_property
    def _is_ambiguous_gap(self) -> NDArray[np.bool_]:
        """For each timestamp, whether a period with no row could lie before the next row."""
        periods = self._known_periods
        starts = self._local_times[:-1]
        next_indices = np.minimum(periods.searchsorted(starts, "right"), periods.size - 1)
        gaps = periods[next_indices] - starts
        min_step = np.diff(periods).min(initial=np.ptp(self._local_times))
        can_contain_period = gaps >= _MIN_GAP_RATIO * min_step
        if not self._exact_grids:
            # A night or a weekend contains no period if no row has such a phase.
            for cycle, phases in self.iter_cycles():
                phases = np.append(phases, phases[0] + cycle)
                next_phases = phases[phases.searchsorted(starts % cycle, "right")]
                can_contain_period &= next_phases - starts % cycle < gaps
        return np.asarray(can_contain_period & ~self._is_spanned)

    @cached_property
    def _exact_grids(self) -> list[Grid]:
        """The inferred grids on which every period that a window spans has a row."""
        periods = self._known_periods
        is_spanned = np.isin(periods[:-1], self._local_times[:-1][self._is_spanned])
        return [
            grid
            for grid in infer_grids(periods, self.time_type, self._local_times[0])
            if (np.diff(grid.get_indices(periods))[is_spanned] == 1).all()
        ]


def _merge_timestamps(tables: Sequence[SortedTable]) -> tuple[Integers, Integers]:
    """Return the sorted distinct timestamps of all rows and cutoffs, and their UTC offsets."""
    timestamps = [table.timestamps for table in tables]
    offsets = [table.utc_offsets for table in tables]
    cutoffs = tables[0].cutoffs
    if cutoffs is not None and cutoffs.time_type == tables[0].time_type:
        timestamps.append(cutoffs.timestamps)
        offsets.append(cutoffs.utc_offsets)
    distinct, firsts = np.unique(np.concatenate(timestamps), return_index=True)
    return distinct, np.concatenate(offsets)[firsts]


class MissingPeriods:
    """The missing periods in ``segments`` of ``table``, which are windows or their histories."""

    def __init__(self, calendar: Calendar, table: SortedTable, segments: Segments) -> None:
        self._calendar = calendar
        self._table = table
        has_rows = segments.lengths > 0
        self._starts = segments.starts[has_rows]
        self._lengths = segments.lengths[has_rows]
        self._local_times = calendar.to_local(table.timestamps)

    def check_completeness(self, required_by: str) -> None:
        """Raise if a period is missing. ``required_by`` names what requires every period."""
        calendar, table = self._calendar, self._table
        grid = calendar.periods
        is_incomplete = self._count_missing(grid) > 0
        if is_incomplete.any():
            segment = is_incomplete.argmax()
            positions = self._starts[segment] + np.arange(self._lengths[segment])
            times = self._local_times[table.get_time_codes(positions)]
            indices = grid.get_indices(times)
            next_times = grid.get_times(indices[:-1] + 1) + calendar.get_shifts(times[:-1])
            first_missing = next_times[(np.diff(indices) > 1).argmax()]
            table.raise_for_invalid_positions(
                table.names.time,
                f"missing periods (the first at {format_time(first_missing, calendar.time_type)})",
                self._starts[is_incomplete],
                f"Every period is required for {required_by}. {MISSING_PERIODS_HINT}",
            )

    def check_omitted_zeros(self, y: Floats) -> None:
        """Raise if ``y`` has almost no zeros, and closures do not explain the missing periods."""
        if (
            np.count_nonzero(y == 0) < _MIN_ZERO_FRACTION * y.size
            and not self._are_closures_or_holidays
        ):
            table = self._table
            table.raise_for_invalid_positions(
                table.names.time,
                f"{self._missing_counts.sum():,} missing periods, while under "
                f"{_MIN_ZERO_FRACTION:.0%} of {table.names.target!r} is 0",
                self._starts[self._missing_counts > self._closed_counts],
                "Scoring only the periods with sales favours high forecasts. "
                f"{MISSING_PERIODS_HINT} If the omission is intended, number each series' rows: "
                "0, 1, 2.",
            )

    @property
    def fraction(self) -> float:
        """The fraction of the periods that have no row."""
        missing_count = self._missing_counts.sum()
        return float(missing_count / (missing_count + self._lengths.sum()))

    @property
    def are_closures(self) -> bool:
        """Whether periods are missing because some series are closed on certain days or hours."""
        return bool(self._closed_counts.any()) and self._are_closures_or_holidays

    @property
    def _are_closures_or_holidays(self) -> bool:
        """Whether regular closures and holidays account for the missing periods."""
        unexplained = self._missing_counts - self._closed_counts
        open_interior_count = np.maximum(self._lengths + unexplained - 2, 0).sum()
        max_holidays = _EXTRA_HOLIDAY_COUNT + _MAX_HOLIDAY_FRACTION * open_interior_count
        return bool(unexplained.sum() <= max_holidays)

    @cached_property
    def _expected_grid(self) -> Grid:
        """The calendar's periods. A single series has a row in all of those, so infer its grid."""
        calendar = self._calendar
        times = calendar.row_times
        if self._table.series_count > 1 or calendar.grid is not None or times.size == 1:
            return calendar.periods
        grids = infer_grids(times, calendar.time_type, times[0])
        steps = np.diff(times)
        if not grids and np.mean(steps >= 2 * steps.min()) > _MAX_HOLIDAY_FRACTION:
            # The steps are too irregular for a calendar, but no two rows are in adjacent periods.
            grids = infer_grids(times, calendar.time_type, times[0], int(np.gcd.reduce(steps)))
        return grids[0] if grids else calendar.periods

    @cached_property
    def _missing_counts(self) -> Integers:
        return self._count_missing(self._expected_grid)

    @cached_property
    def _closed_counts(self) -> Integers:
        """Each segment's missing periods in hours of the week when its series is closed."""
        closed_counts = np.zeros_like(self._missing_counts)
        if not self._missing_counts.any():
            return closed_counts
        table = self._table
        grid = self._expected_grid
        segment_series = table.series[table.starts.searchsorted(self._starts, "right") - 1]
        bounds, (first, last) = np.unique(np.stack(self._get_bounds(grid)), return_inverse=True)
        # Integer times may be day numbers, and a day then has a single hour.
        hour, day = (1, 1) if self._calendar.time_type == TimeType.INTEGER else (HOUR, DAY)
        period_starts = grid.floor_times(self._local_times)
        time_codes = table.get_time_codes()
        row_series = table.series.repeat(table.lengths)
        row_weekdays = (period_starts // day % 7).astype(np.int8)[time_codes]
        row_hours = (period_starts % day // hour).astype(np.int8)[time_codes]
        is_open_weekday = np.zeros((table.series_count, 7), bool)
        is_open_weekday[row_series, row_weekdays] = True
        spans = period_starts[time_codes[table.stops - 1]] - period_starts[time_codes[table.starts]]
        has_two_weeks = np.bincount(table.series, spans >= 14 * day) > 0
        for phase in range(0, day, hour):
            if not np.ptp(grid.count_in_phase(bounds, day, phase, phase + hour)):
                continue  # The grid has no period in this hour.
            in_hour = row_hours == phase // hour
            has_row = np.zeros_like(is_open_weekday)
            has_row[row_series[in_hour], row_weekdays[in_hour]] = True
            # Opening hours may differ by weekday, but it takes two weeks to distinguish that from
            # chance. A shorter series is open in each of its hours on each of its weekdays.
            is_open_hour = has_row.any(axis=1, keepdims=True)
            is_open = np.where(has_two_weeks[:, None], has_row, is_open_weekday & is_open_hour)
            for weekday in np.flatnonzero(~is_open.all(axis=0)).tolist():
                start = weekday * day + phase
                counts = grid.count_in_phase(bounds, 7 * day, start, start + hour)
                closed_counts += (counts[last] - counts[first]) * ~is_open[segment_series, weekday]
        has_enough_rows = np.bincount(row_series) >= _MIN_ROWS_TO_INFER_CLOSURES
        return np.asarray(closed_counts * has_enough_rows[segment_series])

    def _get_bounds(self, grid: Grid) -> tuple[Integers, Integers]:
        """Return the indices of the first and the last period of each segment."""
        indices = grid.get_indices(self._local_times)
        first = indices[self._table.get_time_codes(self._starts)]
        last = indices[self._table.get_time_codes(self._starts + self._lengths - 1)]
        return first, last

    def _count_missing(self, grid: Grid) -> Integers:
        first, last = self._get_bounds(grid)
        return np.maximum(last - first + 1 - self._lengths, 0)
