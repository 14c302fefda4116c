"""Select the metrics that apply to a panel, and evaluate them on its cells, block by block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from inspect import signature
from itertools import groupby

import numpy as np

from boostloss.evaluation.frames import find_duplicates, format_list
from boostloss.evaluation.grouping import GroupedCells
from boostloss.evaluation.panel import QUANTILE_DIGITS, ModelColumns, Panel
from boostloss.evaluation.segments import BLOCK_SIZE, Block
from boostloss.losses.loss import Loss
from boostloss.metrics.batch import (
    Batch,
    Errors,
    NaiveErrors,
    Score,
    Values,
    compute_row_losses,
    get_precision,
    resolve_auto_scales,
)
from boostloss.metrics.definition import Metric
from boostloss.metrics.lookup import MetricLike, as_metric, names

type Metrics = MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike]

_MAX_SCORES_PER_PASS = 1 << 24
"""Metrics share a pass over the rows up to this number of scores, which bounds the memory."""
_MAX_RESERVED_MODELS = 8
"""A block is sized for at most this many models. With more, it would have too few rows."""


def read_metrics(metrics: Metrics | None) -> list[Metric] | None:
    """Convert the argument ``metrics`` to a list. None stands for the default metrics."""
    if metrics is None:
        return None
    if isinstance(metrics, Mapping):
        return [replace(as_metric(metric), name=name) for name, metric in metrics.items()]
    if isinstance(metrics, Iterable) and not isinstance(metrics, str):
        return [as_metric(metric) for metric in metrics]
    return [as_metric(metrics)]


def select_metrics(
    requested: list[Metric] | None, panel: Panel, cells: GroupedCells
) -> list[Metric]:
    """Return the metrics to score, each with a unique name, a seasonality and its quantiles."""
    if not panel.models and not panel.has_totals:
        raise ValueError(
            f"df has no forecasts among its columns {format_list(panel.table.frame.columns, 12)}. "
            "Add one column for each model."
        )
    if requested is None:
        metrics = _get_default_metrics(panel, cells)
    else:
        metrics = [variant for metric in requested for variant in _expand_metric(metric, panel)]
    if not metrics:
        raise ValueError("metrics is empty. Pass at least one metric, or None for all of them.")
    if duplicates := find_duplicates(metric.name for metric in metrics):
        raise ValueError(
            f"metrics has several entries named {format_list(duplicates)}. Pass a dict that "
            "gives each "
            "a unique name."
        )
    for metric in metrics:
        if array_names := {"sample_weight", "y_train", "y_reference"} & metric.kwargs.keys():
            raise ValueError(
                f"{metric.name} has the argument {array_names.pop()}, which applies to a single "
                "series. For a panel, pass weights, train_df or reference."
            )
        if not _is_scorable(metric, cells):
            raise ValueError(
                f"{metric.name} depends on the time order, so by and weights must be constant "
                "within each series. To score totals over time, pass lead_time."
            )
    return [
        replace(metric, kwargs={"seasonality": panel.options.seasonality, **metric.kwargs})
        if metric.required_input in ("history", "reference")
        else metric
        for metric in metrics
    ]


def _is_history_required(metric: Metric, panel: Panel) -> bool:
    has_reference = panel.options.reference is not None
    return metric.required_input == "history" or (
        metric.required_input == "reference" and not has_reference
    )


def _is_scorable(metric: Metric, cells: GroupedCells) -> bool:
    """Return False for an order-dependent metric on partial windows, or with row weights."""
    return metric.required_input != "order" or not (
        cells.splits_windows or cells.row_weights is not None
    )


def _get_default_metrics(panel: Panel, cells: GroupedCells) -> list[Metric]:
    """Return the metrics of a point forecast that the inputs allow."""
    _check_point_forecasts(panel, "the default metrics")
    return [
        metric
        for metric in map(as_metric, names())
        if metric.name != "nd"  # It is an alias of wape.
        and (panel.has_history or not _is_history_required(metric, panel))
        and _is_scorable(metric, cells)
        and not (metric.required_input == "order" and panel.missing_periods.are_closures)
    ]


def _expand_metric(metric: Metric, panel: Panel) -> list[Metric]:
    """Return a variant of ``metric`` for each quantile or interval that it can score."""
    quantiles = panel.quantiles
    requested = metric.kwargs.get("quantile")
    if metric.forecast_type == "quantile" and requested and quantiles:
        quantile = round(requested, QUANTILE_DIGITS)
        variants = [replace(metric, quantiles=(quantile,))] if quantile in quantiles else []
    elif metric.forecast_type == "quantile" and not requested:
        variants = [_bind_quantile(metric, quantile) for quantile in quantiles]
    elif metric.forecast_type == "quantiles":
        variants = _bind_all_quantiles(metric, panel)
    elif metric.forecast_type == "interval":
        variants = list(_bind_intervals(metric, quantiles))
    elif metric.forecast_type == "stock" and quantiles:
        variants = [metric] if panel.has_point_forecasts else []
        variants += [_bind_quantile(metric, quantile) for quantile in quantiles if quantile >= 0.5]
    else:
        _check_point_forecasts(panel, metric.name)
        variants = [metric]
    if not variants:
        raise ValueError(
            f"{metric.name} cannot score the totals of total_by or lead_time, since quantiles are "
            "not additive. Forecast the totals directly."
            if panel.has_totals
            else f"df has no columns for {metric.name}; its quantiles are {quantiles}. Name them "
            "after their model: 'ARIMA-lo-80' and 'ARIMA-hi-80', or 'ARIMA-q-90'."
        )
    return variants


def _bind_all_quantiles(metric: Metric, panel: Panel) -> list[Metric]:
    """Bind the metric's own quantiles, or else all. Every model is scored on the same ones."""
    requested = metric.kwargs.get("quantiles", panel.quantiles)
    quantiles = tuple(round(float(quantile), QUANTILE_DIGITS) for quantile in requested)
    if not quantiles or panel.has_totals:
        return []
    if not any(columns.keys() >= set(quantiles) for columns in panel.models.values()):
        raise ValueError(
            f"No model in df has all the quantiles {list(quantiles)} for {metric.name}. Select "
            "quantiles that the models share with metrics.as_metric('wql', quantiles=[...])."
        )
    kwargs = {**metric.kwargs, "quantiles": quantiles}
    return [replace(metric, quantiles=quantiles, kwargs=kwargs)]


def _bind_intervals(metric: Metric, quantiles: list[float]) -> Iterator[Metric]:
    for quantile in quantiles:
        complement = round(1 - quantile, QUANTILE_DIGITS)
        level = round(200 * quantile - 100, QUANTILE_DIGITS - 2)
        if complement in quantiles:
            if level > 0 and metric.kwargs.get("level", level) == level:
                yield _bind_argument(metric, (complement, quantile), "level", level)
        elif metric.direction == "level":  # An unpaired quantile has a coverage too.
            yield _bind_quantile(metric, quantile)


def _bind_quantile(metric: Metric, quantile: float) -> Metric:
    return _bind_argument(metric, (quantile,), "quantile", quantile)


def _bind_argument(
    metric: Metric, quantiles: tuple[float, ...], parameter: str, value: float
) -> Metric:
    """Return ``metric`` on these ``quantiles``, with ``parameter=value`` in its name."""
    name = metric.name if parameter in metric.kwargs else f"{metric.name}({parameter}={value:g})"
    kwargs = {parameter: value} if parameter in signature(metric.function).parameters else {}
    return replace(metric, name=name, quantiles=quantiles, kwargs={**metric.kwargs, **kwargs})


def _check_point_forecasts(panel: Panel, required_by: str) -> None:
    if not panel.has_point_forecasts:
        raise ValueError(
            f"df has quantiles but no point forecast for {required_by}. Pass the metric 'pinball' "
            "or 'coverage', or name a quantile's column with models=[...]."
        )


def score_cells(panel: Panel, metrics: Sequence[Metric], cells: GroupedCells) -> Iterator[Score]:
    """Yield each metric's score. Its means have the shape (models, cells), and NaN if undefined."""
    if required_by := [metric.name for metric in metrics if _is_history_required(metric, panel)]:
        panel.get_history(format_list(required_by))
    if required_by := [metric.name for metric in metrics if metric.required_input == "order"]:
        panel.check_completeness(format_list(required_by))
    metric_count = max(_MAX_SCORES_PER_PASS // (len(panel.models) * cells.groups.size), 1)
    for start in range(0, len(metrics), metric_count):
        yield from _run_scoring_pass(panel, metrics[start : start + metric_count], cells)


def _run_scoring_pass(panel: Panel, metrics: Sequence[Metric], cells: GroupedCells) -> list[Score]:
    shape = len(panel.models), cells.groups.size
    resolve_loss = cache(partial(resolve_auto_scales, y=panel.y))
    scores: dict[Metric, Score] = {}
    for data, models in _iter_model_blocks(panel, cells):
        for quantiles, metric_group in groupby(metrics, lambda metric: metric.quantiles or (None,)):
            indices = [index for index, columns in models.items() if columns.keys() >= {*quantiles}]
            if not indices:
                continue
            columns = [[models[index][quantile] for index in indices] for quantile in quantiles]
            batch = _PanelBatch(panel, cells, data, columns, resolve_loss)
            output_index = np.array(indices)[:, None], data.block.segment_indices
            for metric in metric_group:
                with np.errstate(all="ignore"):
                    block_score = metric.compute_score(batch)
                if metric not in scores:
                    means = np.full((len(block_score.means), *shape), np.nan)
                    scores[metric] = Score(block_score.combine, *means)
                for output, values in zip(scores[metric].means, block_score.means, strict=True):
                    output[output_index] = values
    return [scores.get(metric) or Score.from_result(np.full(shape, np.nan)) for metric in metrics]


class _BlockData:
    """The columns of a block, each gathered once however many quantiles and intervals use it."""

    def __init__(self, panel: Panel, block: Block) -> None:
        self.block = block
        self.y = block.gather_values(panel.y)
        self.stack_columns = cache(
            lambda *columns: np.stack(
                [block.gather_values(panel.get_values(name)) for name in columns]
            )
        )


def _iter_model_blocks(
    panel: Panel, cells: GroupedCells
) -> Iterator[tuple[_BlockData, dict[int, ModelColumns]]]:
    """Yield blocks of cells, each with as many models, by index, as fit in ``BLOCK_SIZE``."""
    models = list(enumerate(panel.models.values()))
    for block in cells.segments.iter_blocks(BLOCK_SIZE // min(len(models), _MAX_RESERVED_MODELS)):
        model_count = max(BLOCK_SIZE // (block.segment_indices.size * block.width), 1)
        for start in range(0, len(models), model_count):
            yield _BlockData(panel, block), dict(models[start : start + model_count])


class _PanelBatch(Batch):
    """One block of cells, with some models. An undefined score is NaN, and raises no error.

    ``columns`` names the models' columns: their point forecasts, or each quantile in turn.
    """

    def __init__(
        self,
        panel: Panel,
        cells: GroupedCells,
        data: _BlockData,
        columns: Sequence[Sequence[str]],
        resolve_loss: Callable[[Loss], Loss | None],
    ) -> None:
        self.quantile_forecasts = [data.stack_columns(*column_names) for column_names in columns]
        block, row_weights = data.block, cells.row_weights
        weights = block.weights if row_weights is None else block.gather_values(row_weights)
        precision = np.array(
            [[get_precision(panel.y, panel.get_values(name))] for name in columns[-1]]
        )
        super().__init__(data.y, self.quantile_forecasts[-1], weights, precision)
        self.label_precision = get_precision(panel.y)
        self.is_weighted = row_weights is not None
        self._panel = panel
        self._block = block
        self._resolve_loss = resolve_loss
        self._windows = cells.windows[block.segment_indices]
        self._references: dict[int, Errors] = {}
        self._losses: dict[Loss, Values] = {}

    def get_naive_errors(self, seasonality: int) -> NaiveErrors:
        mae, mse = self._panel.get_naive_errors(seasonality)
        return NaiveErrors(mae[self._windows], mse[self._windows])

    def get_reference_errors(self, seasonality: int) -> Errors:
        if seasonality not in self._references:
            column = self._panel.get_reference_forecast(seasonality)
            precision = np.maximum(self.precision, get_precision(column))
            forecast = self._block.gather_values(column)
            self._references[seasonality] = Errors(self.y, forecast, self.weights, precision)
        return self._references[seasonality]

    def compute_mean_loss(self, loss: Loss) -> Values:
        if loss not in self._losses:
            resolved = self._resolve_loss(loss)
            columns = {
                name: self._block.gather_values(self._panel.get_values(name))
                for name in loss.columns
            }
            bound = None if resolved is None else resolved.bind(columns)
            self._losses[loss] = self.mean(compute_row_losses(bound, self.y, self.p, self.weights))
        return self._losses[loss]
