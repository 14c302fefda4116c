"""The inputs of one call: its options, the demand, the models' forecast columns and the history."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from boostloss._typing import Floats
from boostloss._validation import check_column_names, create_text_column_error
from boostloss.evaluation.calendar import Calendar, MissingPeriods
from boostloss.evaluation.frames import Frame, check_columns, has_strings, to_list
from boostloss.evaluation.history import History, HistoryAlignment
from boostloss.evaluation.table import ColumnNames, SortedTable
from boostloss.evaluation.totals import SeriesGroups, sum_over_lead_time
from boostloss.metrics.batch import Integers, NaiveErrors, Values
from boostloss.metrics.definition import check_metric_kwargs

type ModelColumns = dict[float | None, str]
"""The column of each quantile of a model. The key None is its point forecast."""

QUANTILE_DIGITS = 10
"""Quantile levels are rounded to this many digits, so that 1 - 0.9 equals 0.1."""

_NON_NUMERIC_HINT = "Convert it to numbers, or name the forecast columns with models=[...]."
_STORED_INDEX = re.compile(r"|index|row_nr|level_\d+|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_MLFORECAST_COUNTERS = ("h", "fold")
"""mlforecast adds these integer columns to its fitted values, and skforecast adds the second."""
_SKFORECAST_UNSCORED = re.compile(r"(lower|upper)_bound|pred_boot_\d+|.+_proba")
"""Interval bounds, whose level is unknown, bootstrap samples and class probabilities."""
_SKFORECAST_LABELS = ("level", "estimator_id")
_SKFORECAST_QUANTILE = re.compile(r"q_(\d+(?:\.\d+)?(?:e-\d+)?)")
"""q_0.9 is a quantile of the model "pred"."""
_NIXTLA_QUANTILE = re.compile(r"(.+)(-lo-|-hi-|-q-|_ql)(\d+(?:\.\d+)?)")


@dataclass(frozen=True, kw_only=True)
class PanelOptions:
    """The keyword arguments that define a panel. ``evaluate`` documents them."""

    train_df: Any = None
    models: str | Sequence[str] | None = None
    freq: Any = None
    seasonality: int = 1
    reference: str | None = None
    by: str | Sequence[str] | None = None
    weights: Any = None
    lead_time: int = 1
    total_by: str | Sequence[str] | None = None
    skip_unknown: bool = False
    from_first_sale: bool = False
    id_col: str | Sequence[str] = "unique_id"
    time_col: str = "ds"
    target_col: str = "y"
    cutoff_col: str = "cutoff"


class Panel:
    """The validated rows to score. The history is read on first use.

    ``loss_columns`` are the columns that losses read. They are not models.
    """

    def __init__(self, df: Any, options: PanelOptions, loss_columns: Sequence[str] = ()) -> None:
        self.options = options
        check_metric_kwargs({"seasonality": options.seasonality, "lead_time": options.lead_time})
        self.by = to_list(options.by)
        self.has_history = options.train_df is not None
        self.has_totals = options.total_by is not None or options.lead_time > 1

        names = ColumnNames.from_arguments(
            options.id_col, options.time_col, options.target_col, options.cutoff_col
        )
        self._input_table = table = SortedTable(df, "df", names)
        total_by = to_list(options.total_by)
        key_columns = [*self.by, options.weights] if isinstance(options.weights, str) else self.by
        reserved = [*names.required, names.cutoff, *key_columns, *total_by, *loss_columns]
        self.models = _find_models(table.frame, options.models, reserved)
        self.y = table.read_floats(names.target)
        self._input_calendar = Calendar([table], options.freq)
        self.missing_periods = MissingPeriods(self._input_calendar, table, table)
        if self.has_totals:
            self.missing_periods.check_completeness("totals")
        self.missing_periods.check_omitted_zeros(self.y)

        self.series_groups = None if options.total_by is None else SeriesGroups(table, total_by)
        self.table = table
        """The rows to score. With ``total_by`` or ``lead_time`` they are totals."""
        self._period_table = table
        """The same rows before they are summed over a lead time."""
        if self.has_totals:
            self._sum_rows([name for name in key_columns if name in table.frame.columns])
        self.table.check_missing_values(
            names.target, np.isinf(self.y) if options.skip_unknown else ~np.isfinite(self.y)
        )
        self.is_unknown = np.isnan(self.y) if options.skip_unknown else None
        """With ``skip_unknown``, whether each row's demand is missing."""
        self._columns: dict[str, Floats] = {}
        self._history: History | None = None
        self._naive_forecasts: dict[int, Floats] = {}
        if options.reference is not None:
            self.get_values(options.reference)
        if loss_columns:
            self._read_loss_columns(loss_columns)

    @property
    def quantiles(self) -> list[float]:
        """The quantiles that any model forecasts."""
        return sorted({q for columns in self.models.values() for q in columns if q and q < 1})

    @property
    def has_point_forecasts(self) -> bool:
        return any(None in columns for columns in self.models.values())

    def get_values(self, name: str, hint: str = _NON_NUMERIC_HINT) -> Floats:
        """Return a numeric column, which must be finite wherever the demand is known."""
        if name not in self._columns:
            values = self.table.read_floats(name, hint)
            is_missing = ~np.isfinite(values)
            if self.is_unknown is not None:
                is_missing &= ~self.is_unknown
            self.table.check_missing_values(name, is_missing)
            self._columns[name] = values
        return self._columns[name]

    def add_zero_model(self, model: str) -> None:
        """Append a model that forecasts 0 at every quantile."""
        column = self.models.pop(model, {}).get(None)
        if column is not None and np.nansum(np.abs(self.get_values(column))):
            raise ValueError(
                f"Column {model!r} of df is not all zeros, but that name is reserved for the "
                "baseline. Rename it."
            )
        quantiles = {quantile for columns in self.models.values() for quantile in columns}
        self.models[model] = dict.fromkeys(quantiles or [None], model)
        self._columns[model] = np.zeros(self.y.size)

    def check_completeness(self, required_by: str) -> None:
        """Raise if a forecast period is missing. ``required_by`` names what requires them all."""
        if not self.has_totals:  # __init__ has checked the components of totals.
            calendar = self._input_calendar if self._history is None else self._calendar
            MissingPeriods(calendar, self.table, self.table).check_completeness(required_by)

    def get_history(self, required_by: str) -> History:
        """Return the complete history of each window. ``required_by`` appears in errors."""
        if not self.has_history:
            raise ValueError(
                f"The history is required for {required_by}, but train_df is None. Pass it in the "
                "same long format as df. A metric that compares with a reference forecast accepts "
                "reference= instead."
            )
        if self._history is None:
            if self.series_groups is not None:
                self._check_component_histories(self.series_groups, required_by)
            self._alignment.check_completeness(required_by)
            self._alignment.check_demand(self.options.skip_unknown)
            history = self._alignment.history
            if (lead_time := self.options.lead_time) > 1:
                # Trim the last periods, so that the totals are aligned with those of the forecasts.
                first_steps = self._alignment.get_first_steps("totals over a lead time")
                history = history.sum_periods(lead_time, (1 - first_steps) % lead_time)
            self._history = self._trim_history(history)
        return self._history

    def compute_history_means(self) -> Values:
        """Return the mean demand in the history of each window. Missing periods are allowed."""
        self._alignment.check_demand(self.options.skip_unknown)
        return self._trim_history(self._alignment.history).compute_mean_demand()

    def get_classification_history(self) -> History:
        """Return the demand to classify: each window's history, or else the window itself."""
        required_by = "the demand classes"
        if self.has_history:
            return self.get_history(required_by)
        self.check_completeness(required_by)
        table = self.table
        return self._trim_history(History(self.y, table.starts, table.stops, table.order))

    def get_naive_errors(self, seasonality: int) -> NaiveErrors:
        return self.get_history("scales").get_naive_errors(self._get_season_length(seasonality))

    def get_reference_forecast(self, seasonality: int) -> Floats:
        """Return the column ``reference``, or else the seasonal naive forecast of each row."""
        if self.options.reference is not None:
            return self.get_values(self.options.reference)
        if seasonality not in self._naive_forecasts:
            required_by = "the naive forecast"
            history = self.get_history(required_by)
            self._alignment.check_rows_at_cutoffs(required_by)
            season_length = self._get_season_length(seasonality)
            windows = np.arange(self.table.starts.size).repeat(self.table.lengths)
            steps = np.ones_like(windows)  # A non-seasonal naive forecast is the same at each step.
            if season_length > 1:
                first_steps = self._alignment.get_first_steps(required_by)
                steps = self._expand_steps(first_steps + self.options.lead_time - 1)
            forecast = history.compute_naive_forecast(windows, steps, season_length)
            self._naive_forecasts[seasonality] = self.table.to_row_order(forecast)
        return self._naive_forecasts[seasonality]

    def compute_steps(self) -> Integers:
        """Return each row's step, in periods or totals since its cutoff or its window's start."""
        table = self.table
        first_steps = np.ones_like(table.starts)
        if table.cutoffs is not None:
            table.check_time_type(table.names.cutoff, table.cutoffs.time_type, table.name)
        if table.cutoff_times is not None:
            first_steps = self._calendar.count_steps(
                table.cutoff_times, table.get_times(table.starts), "by='step'"
            )
        return table.to_row_order(self._expand_steps(first_steps))

    def _read_loss_columns(self, names: Sequence[str]) -> None:
        if self.has_totals:
            raise ValueError(
                f"The loss reads the column {names[0]!r}, which has no single value in the totals "
                "of total_by or lead_time. Aggregate df first, with one value for each total."
            )
        frame = self.table.frame
        check_column_names(frame, names, "df")
        for name in names:
            if has_strings(frame.get_column(name)):
                raise create_text_column_error(name)
            self.get_values(name, "The loss requires numbers or booleans.")

    def _expand_steps(self, first_steps: Integers) -> Integers:
        """Return the step of each position, given each window's first step in periods."""
        table = self.table
        period_indices = self._calendar.get_period_indices(table)
        origins = period_indices[table.starts] - first_steps
        periods_ahead = period_indices - origins.repeat(table.lengths)
        return np.asarray((periods_ahead - 1) // self.options.lead_time + 1)

    def _get_season_length(self, seasonality: int) -> int:
        """Return the number of lead-time totals after which the seasonal phase repeats."""
        return math.lcm(seasonality, self.options.lead_time) // self.options.lead_time

    def _trim_history(self, history: History) -> History:
        return history.trim_leading_zeros() if self.options.from_first_sale else history

    def _sum_rows(self, key_columns: Sequence[str]) -> None:
        """Replace the rows by totals. Quantiles are not additive, so they are dropped."""
        points = {model: columns[None] for model, columns in self.models.items() if None in columns}
        self.models = {model: {None: column} for model, column in points.items()}
        names = self.table.names
        sum_columns = [names.target, *to_list(self.options.reference), *points.values()]
        key_columns = [name for name in key_columns if name != names.time]
        if self.series_groups is not None:
            self.table = self.series_groups.sum_forecasts(sum_columns, key_columns)
            self._period_table = self.table
        if (lead_time := self.options.lead_time) > 1:
            table = self.table
            if not self.options.skip_unknown:
                table.raise_for_invalid_positions(
                    names.time,
                    f"horizons that are not a multiple of lead_time={lead_time}",
                    table.starts[table.lengths % lead_time > 0],
                    "Trim them, or pass skip_unknown=True to exclude each incomplete last total.",
                )
            self.table = sum_over_lead_time(table, lead_time, sum_columns, key_columns)
        self.y = self.table.read_floats(names.target)

    def _check_component_histories(self, groups: SeriesGroups, required_by: str) -> None:
        """Check each series before summation, which would hide its missing periods."""
        tables = self._input_table, self._input_train
        alignment = HistoryAlignment(*tables, Calendar(tables, self.options.freq))
        groups.check_same_series(self._input_train, alignment.history.lengths > 0)
        alignment.check_completeness(required_by)

    @cached_property
    def _input_train(self) -> SortedTable:
        forecasts = self._input_table
        train = SortedTable(self.options.train_df, "train_df", forecasts.names, forecasts)
        forecasts.check_time_type(train.names.time, train.time_type, train.name)
        return train

    @cached_property
    def _train(self) -> SortedTable:
        if self.series_groups is None:
            return self._input_train
        return self.series_groups.sum_history(self._input_train, self._period_table)

    @cached_property
    def _calendar(self) -> Calendar:
        """The calendar of the forecasts together with their history."""
        tables = [self._period_table, self._train] if self.has_history else [self._period_table]
        return Calendar(tables, self.options.freq)

    @cached_property
    def _alignment(self) -> HistoryAlignment:
        return HistoryAlignment(self._period_table, self._train, self._calendar)


def _find_models(
    frame: Frame, requested: str | Sequence[str] | None, reserved: Collection[Any]
) -> dict[str, ModelColumns]:
    """Return the ``requested`` models, or else those of all but reserved and auxiliary columns."""
    models: dict[str, ModelColumns] = {}
    for column in frame.columns:
        if column not in reserved and not _is_auxiliary(frame, column):
            model, quantile = _parse_column_name(column)
            models.setdefault(model, {})[quantile] = column
    for model, columns in list(models.items()):
        if any(columns) and (median := f"{model}-median") in models:
            del models[median]
            columns[0.5] = median
            columns.setdefault(None, median)
    if requested is None:
        return models
    check_columns(frame, "df", [model for model in to_list(requested) if model not in models])
    return {model: models.get(model, {None: model}) for model in to_list(requested)}


def _is_auxiliary(frame: Frame, column: str) -> bool:
    """Detect a library's output columns that are neither point forecasts nor quantiles."""
    if column in _MLFORECAST_COUNTERS:
        return frame.get_column(column).dtype.is_integer()
    if column in _SKFORECAST_LABELS:
        return not frame.get_column(column).dtype.is_numeric()
    if {"loc", "scale"} <= set(frame.columns) and column in _get_distribution_parameters():
        return True
    return bool(_SKFORECAST_UNSCORED.fullmatch(str(column)) or _STORED_INDEX.fullmatch(str(column)))


@cache
def _get_distribution_parameters() -> set[str]:
    """Return the parameter names of SciPy's distributions, as skforecast's predict_dist writes."""
    from scipy import stats  # Slow to import, and rarely needed here.

    shapes = [item.shapes for item in vars(stats).values() if isinstance(item, stats.rv_continuous)]
    return {"loc", "scale", *re.findall(r"\w+", " ".join(filter(None, shapes)))}


def _parse_column_name(column: str) -> tuple[str, float | None]:
    """Return the model and quantile of M-lo-80, M-hi-80, M-q-90, M_ql0.9 or skforecast's q_0.9."""
    if (match := _SKFORECAST_QUANTILE.fullmatch(str(column))) and float(match[1]) <= 1:
        return "pred", round(float(match[1]), QUANTILE_DIGITS)
    if not (match := _NIXTLA_QUANTILE.fullmatch(str(column))):
        return column, None
    model, separator, digits = match.groups()
    level = float(digits)
    if separator == "-lo-":
        quantile = 0.5 - level / 200
    elif separator == "-hi-":
        quantile = 0.5 + level / 200
    else:
        quantile = level if level < 1 else level / 100
    return model, round(quantile, QUANTILE_DIGITS)
