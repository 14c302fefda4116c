"""``evaluate``, ``compare`` and ``classify_demand``, and the layout of their result frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostloss.evaluation.aggregation import Aggregation, aggregate_scores
from boostloss.evaluation.frames import (
    Column,
    build_column,
    build_frame,
    find_duplicates,
    format_list,
    take_rows,
)
from boostloss.evaluation.grouping import GroupedCells, split_into_cells
from boostloss.evaluation.panel import Panel, PanelOptions
from boostloss.evaluation.ranking import (
    PairedComparison,
    compare_top_models,
    compute_bias_checks,
    compute_rank_range,
    count_dominant_series,
)
from boostloss.evaluation.report import ALL_ZEROS, CHECKS, Comparison
from boostloss.evaluation.scoring import Metrics, read_metrics, score_cells, select_metrics
from boostloss.metrics.batch import Batch, Integers, Score, Values
from boostloss.metrics.definition import Metric
from boostloss.metrics.demand import DEMAND_CLASSES

_DEFAULT_PRINTED_METRICS = ("msse", "mse", "wape", "maape", "spec")


def evaluate(
    df: Any,
    metrics: Metrics | None = None,
    *,
    train_df: Any = None,
    models: str | Sequence[str] | None = None,
    freq: Any = None,
    seasonality: int = 1,
    reference: str | None = None,
    agg: Aggregation | None = None,
    by: str | Sequence[str] | None = None,
    weights: Any = None,
    lead_time: int = 1,
    total_by: str | Sequence[str] | None = None,
    skip_unknown: bool = False,
    from_first_sale: bool = False,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
) -> Any:
    """Score the forecasts in a long frame, for each series or aggregated.

    Parameters
    ----------
    df : pandas or polars DataFrame
        An id, a time, the demand and a column for each model, in any order of rows. With a
        cutoff column, each series is scored once for each cutoff. A model's quantiles have
        columns such as ``ARIMA-lo-80``, ``ARIMA-hi-80`` and ``ARIMA-q-90``.
    metrics : list or dict, optional
        Names or functions from ``boostloss.metrics``, a ``functools.partial`` of one, losses, or
        your own ``function(y_true, y_pred)``. A dict names them. By default, every built-in
        metric of a point forecast that the inputs allow.
    train_df : pandas or polars DataFrame, optional
        The history, for scaled metrics, the naive reference and demand classes. Rows after a
        cutoff are not used for it.
    models : list of str, optional
        The models to score. By default all other columns, except a stored index, the counters
        ``h`` and ``fold``, and skforecast's interval bounds, samples and distribution parameters.
    freq : str, int or pandas offset, optional
        The frequency, as in Nixtla's libraries: ``"W-MON"`` or an offset for pandas, ``"1w"`` for
        polars, or the step of integer times. By default the periods are the times at which any
        series has a row, and a gap of ambiguous length raises an error.
    seasonality : int
        The periods in a season of the naive forecast, unless a metric has its own.
    reference : str, optional
        The column that relative metrics compare with, in place of the naive forecast.
    agg : {"mean", "median", "pooled"}, optional
        Aggregate over series, or score all their rows as one sample. The mean of a ratio such as
        ``wape`` or ``bias`` is always pooled. A series' ``rmse`` covers all of its cutoffs. ``by``
        or ``weights`` alone imply the mean, with any square root applied after aggregation.
    by : str or list of str, optional
        Aggregate by columns, by ``"demand_class"``, or by ``"step"`` since the cutoff. Groups
        that split a series, as steps do, are pooled instead of averaged.
    weights : str, mapping or DataFrame, optional
        A column of ``df``, which may differ from row to row. Or a weight for each series: a
        mapping from ids, or a frame with the id, ``weight`` and optionally the cutoff. With
        ``total_by``, those of the series are summed, unless a frame is keyed by the totals.
    lead_time : int
        Score totals over this many periods.
    total_by : str or list of str, optional
        Score totals over the series that share these columns; ``[]`` is the grand total.
    skip_unknown : bool
        Exclude the rows whose demand is missing, and count them.
    from_first_sale : bool
        Start each history at its first sale, as the M5 competition does.
    id_col, time_col, target_col, cutoff_col : str
        The names of those columns, in both frames. ``id_col`` may be a list.

    Returns
    -------
    DataFrame
        Of the same type as ``df``: the id (and cutoff), ``metric`` and a column for each model. An
        undefined score is NaN. An aggregate has the ``by`` columns instead of the id, and ends with
        ``n_series`` and ``n_undefined``, the number of series with a NaN that it excludes.
        Both count a series once, however many cutoffs it has. With ``skip_unknown``,
        ``n_unknown`` counts the excluded rows. Rows follow the order of the metrics, then
        of the sorted ids.

    Examples
    --------
    >>> import pandas as pd
    >>> df = pd.DataFrame(
    ...     {"unique_id": list("aabb"), "ds": [1, 2, 1, 2], "y": [0, 4, 0, 0], "flat": 1.0}
    ... )
    >>> evaluate(df, ["mae", "wape"])
      unique_id metric  flat
    0         a    mae   2.0
    1         b    mae   1.0
    2         a   wape   1.0
    3         b   wape   NaN
    >>> evaluate(df, ["mae", "wape"], agg="mean")
      metric  flat  n_series  n_undefined
    0    mae   1.5         2            0
    1   wape   1.5         2            0
    """
    options = PanelOptions(
        train_df=train_df,
        models=models,
        freq=freq,
        seasonality=seasonality,
        reference=reference,
        by=by,
        weights=weights,
        lead_time=lead_time,
        total_by=total_by,
        skip_unknown=skip_unknown,
        from_first_sale=from_first_sale,
        id_col=id_col,
        time_col=time_col,
        target_col=target_col,
        cutoff_col=cutoff_col,
    )
    panel, cells, selected = prepare_evaluation(df, metrics, options)
    names = [metric.name for metric in selected]
    if agg is None and weights is None and not panel.by:
        scores = np.empty((len(panel.models), len(selected), cells.groups.size))
        for index, score in enumerate(score_cells(panel, selected, cells)):
            scores[:, index] = score.value
        unknown = {"n_unknown": cells.unknown_counts} if skip_unknown else {}
        return _build_result_frame(panel, panel.table.get_key_columns(), names, scores, unknown)
    # Each result holds terms for every cell, so only one is in memory at a time.
    results = aggregate_scores(panel, selected, cells, agg)
    by_metric, n_undefined = zip(*((r.scores, r.n_undefined) for r in results), strict=True)
    counts = _build_count_columns(panel, cells, n_undefined)
    return _build_result_frame(panel, cells.keys, names, np.stack(by_metric, 1), counts)


def compare(
    df: Any,
    metrics: Metrics | None = None,
    *,
    train_df: Any = None,
    models: str | Sequence[str] | None = None,
    freq: Any = None,
    seasonality: int = 1,
    reference: str | None = None,
    agg: Aggregation | None = None,
    by: str | Sequence[str] | None = None,
    weights: Any = None,
    lead_time: int = 1,
    total_by: str | Sequence[str] | None = None,
    skip_unknown: bool = False,
    from_first_sale: bool = False,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
) -> Comparison:
    """Score and rank the models on each metric, with their bias and an all-zeros baseline.

    The arguments are those of ``evaluate``. With no ``agg``, a score is the mean over the series,
    and the square root of a metric such as RMSE is applied after aggregation. The table reports
    which models the baseline beats, since such a metric favours forecasting no demand. With at
    least ten series, a paired t-test over the series compares the best model with the runner-up. A
    signed metric is ranked by its absolute value and shown as, for example, ``|cfe|``.

    With no ``agg``, nearly flat histories are down-weighted in ``msse`` and the other metrics that
    are scaled by the history; ``agg="mean"`` gives the plain mean. The table also reports when a
    few series account for over half of a score.

    Returns
    -------
    Comparison
        Print it for the table. It holds the scores, ranks, leads and bias as frames of the same
        type as ``df``.

    Examples
    --------
    >>> import pandas as pd
    >>> df = pd.DataFrame({"unique_id": "a", "ds": range(4), "y": [0, 0, 0, 4], "flat": 1.0})
    >>> compare(df, ["mae", "mse", "cfe"])
    metric         flat  all_zeros
    mae         1.5 (2)      1 (1)  all zeros wins
    mse           3 (1)      4 (2)
    |cfe|         0 (1)      4 (2)
    total bias    +0.0%    -100.0%
    """
    options = PanelOptions(
        train_df=train_df,
        models=models,
        freq=freq,
        seasonality=seasonality,
        reference=reference,
        by=by,
        weights=weights,
        lead_time=lead_time,
        total_by=total_by,
        skip_unknown=skip_unknown,
        from_first_sale=from_first_sale,
        id_col=id_col,
        time_col=time_col,
        target_col=target_col,
        cutoff_col=cutoff_col,
    )
    panel, cells, selected = _add_baseline(*prepare_evaluation(df, metrics, options))
    scores, penalties, n_undefined, n_flat, n_dominant, pairs = [], [], [], [], [], []
    results = aggregate_scores(panel, selected, cells, agg, robust=True)
    for metric, result in zip(selected, results, strict=True):
        scores.append(result.scores)
        penalties.append(metric.penalty(result.scores))
        n_undefined.append(result.n_undefined)
        n_flat.append(np.zeros_like(result.n_undefined) if result.n_flat is None else result.n_flat)
        n_dominant.append(count_dominant_series(metric, result, cells))
        pairs.append(compare_top_models(metric, result, cells))
    ranks, _ = compute_rank_range(np.stack(penalties, 1))

    names = [metric.name for metric in selected]
    zero_wins = {"zero_wins": ranks[-1] == 1}
    extras = zero_wins | _build_count_columns(panel, cells, n_undefined)
    extras |= {"n_flat": np.stack(n_flat), "n_dominant": np.stack(n_dominant)}
    unweighted_cells = cells if weights is None else split_into_cells(panel, weighted=False)
    checks, total_bias = compute_bias_checks(panel, unweighted_cells)
    unknown = {"n_unknown": extras["n_unknown"]} if skip_unknown else {}
    return Comparison(
        scores=_build_result_frame(panel, cells.keys, names, np.stack(scores, 1), extras),
        ranks=_build_result_frame(panel, cells.keys, names, ranks, zero_wins),
        total_bias=total_bias,
        checks=_build_result_frame(panel, cells.keys, CHECKS, checks, unknown),
        leads=_build_result_frame(
            panel, cells.keys, names, None, _build_lead_columns(panel, pairs)
        ),
        _by=panel.by,
        _printed=_DEFAULT_PRINTED_METRICS if metrics is None else None,
        share_without_rows=panel.missing_periods.fraction,
    )


def classify_demand(
    df: Any,
    *,
    freq: Any = None,
    skip_unknown: bool = False,
    from_first_sale: bool = False,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
) -> Any:
    """Return the ``adi``, ``cv2`` and ``demand_class`` of each series in a long frame.

    The class is smooth, erratic (CV^2 above 0.49), intermittent (ADI above 1.32), lumpy (both) or
    zero (no demand, with NaN for both statistics).

    Parameters
    ----------
    df : pandas or polars DataFrame
        An id, a time and the demand, in any order of rows. With a cutoff column, each series is
        classified once for each cutoff.
    freq : str, int or pandas offset, optional
        The frequency, as for ``evaluate``. A period with no row then raises an error.
    skip_unknown : bool
        Exclude the rows whose demand is missing, and count them in ``n_unknown``.
    from_first_sale : bool
        Start each series at its first sale. By default the zeros before it count.
    id_col, time_col, target_col, cutoff_col : str
        The names of those columns. ``id_col`` may be a list.

    Returns
    -------
    DataFrame
        Of the same type as ``df``: the id (and cutoff), ``adi``, ``cv2`` and ``demand_class``.

    Examples
    --------
    >>> import pandas as pd
    >>> df = pd.DataFrame({"unique_id": list("aabb"), "ds": [1, 2, 1, 2], "y": [0, 4, 3, 5]})
    >>> classify_demand(df)
      unique_id  adi     cv2  demand_class
    0         a  2.0  0.0000  intermittent
    1         b  1.0  0.0625        smooth
    """
    options = PanelOptions(
        freq=freq,
        skip_unknown=skip_unknown,
        from_first_sale=from_first_sale,
        id_col=id_col,
        time_col=time_col,
        target_col=target_col,
        cutoff_col=cutoff_col,
    )
    panel = Panel(df, options)
    table = panel.table
    demand = panel.get_classification_history().compute_demand_statistics()
    columns: dict[str, Any] = {
        **table.get_key_columns(),
        "adi": demand.adi,
        "cv2": demand.cv2,
        "demand_class": take_rows(build_column(table.frame, DEMAND_CLASSES), demand.classes),
    }
    if skip_unknown:
        columns["n_unknown"] = split_into_cells(panel).unknown_counts
    return build_frame(table.frame, columns).to_native()


def prepare_evaluation(
    df: Any, metrics: Metrics | None, options: PanelOptions
) -> tuple[Panel, GroupedCells, list[Metric]]:
    """Validate the arguments, and return the panel, its cells and the metrics to score."""
    requested = read_metrics(metrics)
    panel = Panel(df, options, [name for metric in requested or [] for name in metric.columns])
    cells = split_into_cells(panel)
    return panel, cells, select_metrics(requested, panel, cells)


def prepare_comparison(
    metrics: Metrics | None, df: Any, **options: Any
) -> tuple[Panel, GroupedCells, list[Metric]]:
    """Return the inputs that ``compare`` would rank, given its keyword arguments."""
    return _add_baseline(*prepare_evaluation(df, metrics, PanelOptions(**options)))


def _add_baseline(
    panel: Panel, cells: GroupedCells, metrics: Sequence[Metric]
) -> tuple[Panel, GroupedCells, list[Metric]]:
    """Add the all-zeros model, and replace signed metrics by their absolute values."""
    panel.add_zero_model(ALL_ZEROS)
    unsigned = [
        _to_absolute(metric) if metric.direction == "zero" else metric for metric in metrics
    ]
    return panel, cells, unsigned


def _to_absolute(metric: Metric) -> Metric:
    def score_absolute_value(batch: Batch, **kwargs: Any) -> Score | Values:
        score = Score.from_result(metric.formula(batch, **kwargs))
        if metric.is_ratio:
            # Apply abs after pooling, since the bias of one short series is mostly noise.
            return Score(lambda *means: np.abs(score.combine(*means)), *score.means)
        # Apply abs to each series, since a surplus of one product offsets no shortage of another.
        return np.abs(score.value)

    return replace(metric, name=f"|{metric.name}|", formula=score_absolute_value)


def _build_result_frame(
    panel: Panel,
    keys: Mapping[str, Column],
    metrics: Sequence[str],
    scores: Values | None,
    extras: Mapping[str, Any],
) -> Any:
    """Build a native frame with a row for each metric and key.

    ``scores`` has the shape (models, metrics, keys). Each of ``extras`` is a complete column, or an
    array that broadcasts to (metrics, keys).
    """
    frame = panel.table.frame
    models = {} if scores is None else dict(zip(panel.models, scores, strict=True))
    if duplicates := find_duplicates([*keys, "metric", *models, *extras]):
        raise ValueError(
            f"The result would have two columns named {format_list(duplicates)}. Rename it in df."
        )
    shape = (len(metrics), max(map(len, keys.values()), default=1))
    metric_indices, key_indices = np.indices(shape, np.int32).reshape(2, -1)
    columns = {
        **{name: take_rows(column, key_indices) for name, column in keys.items()},
        "metric": take_rows(build_column(frame, metrics), metric_indices),
        **{model: values.ravel() for model, values in models.items()},
    }
    for name, extra in extras.items():
        is_array = isinstance(extra, np.ndarray)
        columns[name] = np.broadcast_to(extra, shape).flatten() if is_array else extra
    return build_frame(frame, columns).to_native()


def _build_count_columns(
    panel: Panel, cells: GroupedCells, n_undefined: Sequence[Integers]
) -> dict[str, Any]:
    columns = {"n_series": cells.count_series(), "n_undefined": np.array(n_undefined, np.int64)}
    if panel.options.skip_unknown:
        columns["n_unknown"] = cells.sum_by_group(cells.unknown_counts).astype(np.int64)
    return columns


def _build_lead_columns(panel: Panel, pairs: Sequence[PairedComparison]) -> dict[str, Any]:
    best, runner_up, difference, low, high = map(np.stack, zip(*pairs, strict=True))
    # The index -1 means "no model", so None is the first name and the indices shift by 1.
    names = build_column(panel.table.frame, [None, *panel.models])
    return {
        "best": take_rows(names, best.ravel() + 1),
        "runner_up": take_rows(names, runner_up.ravel() + 1),
        "lead_size": difference,
        "lead_low": low,
        "lead_high": high,
        "is_clear": low > 0,
    }
