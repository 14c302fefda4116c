"""Find and validate the history of each window, and compute its scales and demand statistics."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss.evaluation.calendar import MISSING_PERIODS_HINT, Calendar, MissingPeriods
from boostloss.evaluation.segments import (
    Segments,
    batch_by_length,
    get_coverage_mask,
    get_padded_positions,
)
from boostloss.evaluation.table import SortedTable
from boostloss.metrics.batch import (
    Integers,
    NaiveErrors,
    Values,
    compute_in_sample_errors,
    compute_naive_lag,
    divide_or_nan,
)
from boostloss.metrics.demand import DemandStatistics

type BlockReducer = Callable[[Values, Values | None], Sequence[Values | float]]
"""Maps a block of histories, and the mask of its known values, to some sums for each history."""


class History(Segments):
    """A segment of ``y`` for each window. It is empty for a new series, and NaN where unknown."""

    def __init__(
        self, y: Floats, starts: Integers, stops: Integers, order: Integers | None
    ) -> None:
        super().__init__(starts, stops - starts, order)
        self.y = y
        self._naive_errors: dict[int, NaiveErrors] = {}

    def trim_leading_zeros(self) -> "History":
        nonzero = np.flatnonzero(np.abs(self.to_sorted_order(self.y)) > 0)
        first_nonzero = np.append(nonzero, self.y.size)[nonzero.searchsorted(self.starts)]
        return History(self.y, np.minimum(first_nonzero, self.stops), self.stops, self.order)

    def sum_periods(self, lead_time: int, trim_counts: Integers) -> "History":
        """Return totals of ``lead_time`` periods that end ``trim_counts`` before each stop."""
        # Compute the total that ends at each position.
        total_count = self.y.size // lead_time + 1
        totals = np.zeros(total_count * lead_time)
        rolling_sums = np.convolve(self.to_sorted_order(self.y), np.ones(lead_time))
        totals[: self.y.size] = rolling_sums[: self.y.size]
        # A history uses every total that is a multiple of lead_time before its last. Reorder the
        # totals by their position modulo lead_time, so that those become consecutive.
        reordered = totals.reshape(total_count, lead_time).T.ravel()
        last_positions = np.maximum(self.stops - trim_counts - 1, 0)
        quotients, remainders = np.divmod(last_positions, lead_time)
        stops = remainders * total_count + quotients + 1
        lengths = np.maximum(self.lengths - trim_counts, 0) // lead_time
        return History(reordered, stops - lengths, stops, None)

    def get_naive_errors(self, seasonality: int) -> NaiveErrors:
        def sum_errors(block: Values, is_known: Values | None) -> Sequence[Values | float]:
            naive = compute_in_sample_errors(block, seasonality, is_known)
            return naive.sum(naive.absolute_error), naive.sum(naive.error**2), naive.period_count

        if seasonality not in self._naive_errors:
            sums = self._compute_sums(sum_errors, 3, overlap=seasonality)
            last_value = np.nan_to_num(self._get_values(self.stops - 1))
            self._naive_errors[seasonality] = NaiveErrors(
                *divide_or_nan(sums[:2], sums[2])
            ).remove_rounding_noise(last_value)
        return self._naive_errors[seasonality]

    def compute_naive_forecast(
        self, windows: Integers, steps: Integers, seasonality: int
    ) -> Values:
        """Return the last known demand in the same season, for each pair of window and step."""
        positions = self.stops[windows] - 1 - compute_naive_lag(steps, seasonality)
        forecast = self._get_values(positions)
        unknown = np.flatnonzero(np.isnan(forecast))
        while unknown.size:
            positions[unknown] -= seasonality
            unknown = unknown[positions[unknown] >= self.starts[windows[unknown]]]
            forecast[unknown] = self._get_values(positions[unknown])
            unknown = unknown[np.isnan(forecast[unknown])]
        forecast[(self.lengths < seasonality)[windows]] = np.nan
        return forecast

    def compute_demand_statistics(self) -> DemandStatistics:
        return DemandStatistics(
            *self._compute_sums(DemandStatistics.from_labels, len(DemandStatistics._fields))
        )

    def compute_mean_demand(self) -> Values:
        demand = self.compute_demand_statistics()
        return divide_or_nan(demand.abs_sum, demand.period_count)

    def _get_values(self, positions: Integers) -> Values:
        return self.y.take(self.get_row_indices(np.maximum(positions, 0))).astype(
            np.float64, copy=False
        )

    def _compute_sums(self, reducer: BlockReducer, sum_count: int, overlap: int = 0) -> Values:
        """Return the ``sum_count`` sums of ``reducer`` for each history.

        In a backtest, each cutoff's history extends that of the previous cutoff. So only its new
        rows are reduced, with the ``overlap`` earlier rows that ``reducer`` needs as lags. The sums
        are then accumulated over the cutoffs of each series.
        """
        starts = self.starts
        stops = self.stops
        extends = np.concatenate([[False], (starts[1:] == starts[:-1]) & (stops[1:] >= stops[:-1])])
        starts = np.where(extends, np.maximum(np.roll(stops, 1) - overlap, starts), starts)
        lengths = np.where(stops - starts > overlap, stops - starts, 0)
        sums = np.zeros((sum_count, starts.size))
        for block in Segments(starts, lengths, self.order).iter_blocks():
            values = block.gather_values(self.y)
            is_known = block.weights
            if (is_unknown := np.isnan(values)).any():
                is_known = np.where(is_unknown, 0.0, 1.0 if is_known is None else is_known)
                values = np.where(is_unknown, 0.0, values)
            for all_sums, block_sums in zip(sums, reducer(values, is_known), strict=True):
                all_sums[block.segment_indices] = block_sums

        firsts = np.flatnonzero(~extends)
        cutoff_counts = np.diff(firsts, append=starts.size)
        for series in batch_by_length(np.where(cutoff_counts > 1, cutoff_counts, 0)):
            windows = get_padded_positions(firsts[series], cutoff_counts[series])
            is_window = np.arange(windows.shape[1]) < cutoff_counts[series, None]
            sums[:, windows[is_window]] = sums[:, windows].cumsum(axis=-1)[:, is_window]
        return sums


class HistoryAlignment:
    """The rows of ``train`` up to each window's cutoff, or all its rows if there are no cutoffs."""

    def __init__(self, forecasts: SortedTable, train: SortedTable, calendar: Calendar) -> None:
        self._forecasts = forecasts
        self._train = train
        self._calendar = calendar
        if forecasts.cutoffs is not None:
            time_type = forecasts.cutoffs.time_type
            train.check_time_type(forecasts.names.cutoff, time_type, forecasts.name)
        series = train.find_series(forecasts)[forecasts.series]
        cutoffs = forecasts.cutoff_times
        starts = train.starts[series]
        stops = train.stops[series] if cutoffs is None else train.find_stops(series, cutoffs)
        stops = np.where(series < 0, starts, stops)
        self.history = History(train.read_floats(train.names.target), starts, stops, train.order)

        # A new series has no history. The arrays below cover only the other windows.
        self._windows = np.flatnonzero(stops > starts)
        self._history_ends = train.get_times(stops[self._windows] - 1)
        self._forecast_starts = forecasts.get_times(forecasts.starts[self._windows])
        self._raise_for_invalid_windows(
            self._history_ends >= self._forecast_starts,
            f"times at or after the first forecast in {forecasts.name}",
            f"Pass only the rows before the forecasts, or give {forecasts.name} a "
            f"{train.names.cutoff!r} column with the last time of each history.",
        )

    def get_first_steps(self, required_by: str) -> Integers:
        """Return the number of steps from the end of each history to its first forecast."""
        steps = np.ones_like(self.history.starts)
        steps[self._windows] = self._calendar.count_steps(
            self._history_ends, self._forecast_starts, required_by
        )
        return steps

    def check_demand(self, skip_unknown: bool) -> None:
        """Check that there is some history, with finite values and no omitted zeros."""
        history = self.history
        train = self._train
        if not self._windows.size:
            raise ValueError(
                f"Column {train.names.cutoff!r} of {self._forecasts.name} is before the first "
                f"row of {train.name} for every series. Pass the history up to the cutoffs."
            )
        self._missing_periods.check_omitted_zeros(history.y)
        is_missing = np.isinf(history.y) if skip_unknown else ~np.isfinite(history.y)
        if is_missing.any():
            is_used = get_coverage_mask(history.starts, history.stops, history.y.size)
            train.check_missing_values(train.names.target, is_missing & train.to_row_order(is_used))

    def check_completeness(self, required_by: str) -> None:
        """Raise if a history has missing periods, or ends before the others."""
        if not self._windows.size:
            return
        self._missing_periods.check_completeness(required_by)
        # A gap before the forecasts may be a lead time, but then it is the same for all series.
        gaps = self._gaps
        cutoffs = self._forecasts.cutoffs
        folds = np.zeros_like(gaps) if cutoffs is None else cutoffs.codes[self._windows]
        min_gaps = np.full(folds.max() + 1, gaps.max())
        np.minimum.at(min_gaps, folds, gaps)
        self._raise_for_invalid_windows(
            gaps > min_gaps[folds],
            "missing periods between the end of the history and the forecasts",
            f"Every period is required for {required_by}. {MISSING_PERIODS_HINT}",
        )

    def check_rows_at_cutoffs(self, required_by: str) -> None:
        """Check that each history extends to its cutoff."""
        if (cutoffs := self._forecasts.cutoff_times) is not None:
            self._raise_for_invalid_windows(
                self._gaps > 0,
                "no row at the cutoff",
                "The naive forecast requires that row. Pass the history up to the last cutoff, "
                "or name a column of reference forecasts with reference=.",
            )
            # If a history ends before its cutoff, the gap of 0 must be unambiguous.
            ends_early = self._history_ends < cutoffs[self._windows]
            self._calendar.count_steps(
                self._history_ends[ends_early], self._forecast_starts[ends_early], required_by
            )

    @cached_property
    def _missing_periods(self) -> MissingPeriods:
        return MissingPeriods(self._calendar, self._train, self.history)

    @cached_property
    def _gaps(self) -> Integers:
        """The periods after each history, up to its cutoff or else up to its first forecast."""
        count_periods = self._calendar.count_periods_between
        gaps = count_periods(self._history_ends, self._forecast_starts).counts
        if (cutoffs := self._forecasts.cutoff_times) is not None:
            gaps -= count_periods(cutoffs[self._windows], self._forecast_starts).counts
        return gaps

    def _raise_for_invalid_windows(
        self, is_invalid: NDArray[np.bool_], problem: str, hint: str
    ) -> None:
        positions = self.history.starts[self._windows[is_invalid]]
        self._train.raise_for_invalid_positions(self._train.names.time, problem, positions, hint)
