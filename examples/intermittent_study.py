"""Compare statistical and boosted forecasts of intermittent demand on every metric.

python examples/intermittent_study.py
python examples/intermittent_study.py sales.csv --id-col sku --time-col day --target-col units

It needs pandas, pyarrow, statsforecast, tqdm and the extras lightgbm and plot.

A CSV file is UTF-8, with the header in its first line. Its numbers have a decimal point and no
thousands separator. Series with under 12 periods of history are excluded and counted. --season
applies to the models only: MASE and the other scaled errors use a seasonality of 1.
"""

import argparse
import csv
from datetime import datetime
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from study.figures import save_figure
from study.sales import read_table, to_long, to_matrix
from study.simulation import simulate_panel

import boostloss as bl

MIN_HISTORY = 12  # ETS cannot be fitted to much shorter series.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_argument = parser.add_argument
    add_argument("table", nargs="?", type=Path, help="CSV or Parquet (default: simulated)")
    add_argument("--id-col", default="unique_id")
    add_argument("--time-col", default="ds")
    add_argument("--target-col", default="y")
    add_argument("--date-format", help="such as %%d/%%m/%%Y (default: ISO 8601)")
    add_argument("--fill-zeros", action="store_true", help="read missing periods as 0")
    add_argument("--test-from", help="first ISO date or period of the test (default: last sixth)")
    add_argument("--season", type=int, default=1, help="season length, such as 7 for days")
    add_argument("--series", type=int, default=100, help="series to sample (default: 100)")
    add_argument("--output", type=Path, default=Path("output/study"))
    args = parser.parse_args()
    if min(args.season, args.series) < 1:
        parser.error(
            f"--season and --series must be at least 1, got {args.season} and {args.series}"
        )
    return args


def load_demand(args: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and test demand of the series with at least ``MIN_HISTORY`` periods."""
    if args.table is None:
        sales = simulate_panel(args.series)
    else:
        columns = [args.id_col, args.time_col, args.target_col]
        sales = read_table(args.table, columns, args.date_format)
    demand = to_matrix(sales, args.fill_zeros)
    times = demand.columns
    if args.test_from is None:
        origin = len(times) * 5 // 6
    elif isinstance(times, pd.DatetimeIndex):
        # fromisoformat rejects ambiguous dates. Compared as a string, it takes the table's zone.
        origin = (times < datetime.fromisoformat(args.test_from).isoformat()).sum()
    else:
        origin = (times < int(args.test_from)).sum()
    has_history = demand.iloc[:, :origin].count(axis=1) >= MIN_HISTORY
    if origin == len(times) or not has_history.any():
        raise ValueError(
            f"--test-from must leave at least {MIN_HISTORY} training periods and 1 test period, "
            f"got {origin} and {len(times) - origin}. Times run from {times[0]} to {times[-1]}."
        )
    print(f"{len(demand):,} series; {origin} periods of history, {len(times) - origin} to forecast")
    if not has_history.all():
        print(
            f"Excluded: {(~has_history).sum():,} series with under {MIN_HISTORY} periods of history"
        )
    return demand[has_history].iloc[:, :origin], demand[has_history].iloc[:, origin:]


def predict_all_models(train: pd.DataFrame, test: pd.DataFrame, season_length: int) -> pd.DataFrame:
    """Return the test period in the long format, with a column for each model."""
    from study.models import (
        predict_with_boosted_models,
        predict_with_statistical_models,
    )  # Slow to import, so deferred.

    model_args = train.dropna(axis=1, how="all").to_numpy(), test.shape[1], season_length
    min_prediction = -np.inf if (train < 0).any(axis=None) else 0
    forecasts = chain(
        predict_with_statistical_models(*model_args), predict_with_boosted_models(*model_args)
    )
    return to_long(test).assign(**{name: p.ravel().clip(min_prediction) for name, p in forecasts})


def write_report(df: pd.DataFrame, history: pd.DataFrame, output: Path) -> None:
    comparison = bl.compare(df, train_df=history)
    by_class = bl.evaluate(df.assign(all_zeros=0), train_df=history, by="demand_class")
    selected = by_class[by_class["metric"].isin(["maape", "msse", "spec"])]
    print(f"\n{comparison}\n\n{selected.to_string(index=False, float_format='{:.3f}'.format)}\n")
    times = df["ds"].drop_duplicates().sort_values()
    horizon = len(times)
    first_periods = df[df["ds"].isin(times.head(7))]
    print(f"The first 7 periods:\n{bl.compare(first_periods, 'msse', train_df=history)}\n")
    totals = bl.compare(df, ["msse", "wape"], train_df=history, lead_time=horizon)
    print(f"Totals over all {horizon} periods, as one order would cover them:\n{totals}\n")
    for name, table in {"forecasts": df, "scores": comparison.scores, "classes": by_class}.items():
        table.to_csv(output / f"{name}.csv", index=False)

    save_figure(bl.plots.rank_table(comparison), output / "ranks.png")
    for over in ("totals", "series"):
        ax = bl.plots.metric_correlation(df, train_df=history, over=over)
        save_figure(ax, output / f"correlation-{over}.png")
    save_figure(bl.plots.metric_loadings(df, train_df=history), output / "loadings.png")


def main() -> None:
    args = parse_arguments()
    try:
        train, test = load_demand(args)
    except (ValueError, OSError, csv.Error) as error:
        raise SystemExit(f"Cannot use {args.table or 'these arguments'}: {error}") from None
    classes = bl.classify_demand(to_long(train))
    print(classes["demand_class"].value_counts().to_string(header=False))
    save_figure(bl.plots.demand_classes(classes), args.output / "classes.png")
    if len(train) > args.series:
        print(f"Forecasting a random sample of {args.series:,} series; --series takes more")
        train = train.sample(args.series, random_state=0).sort_index()
    forecasts = predict_all_models(train, test.loc[train.index], args.season)
    write_report(forecasts, to_long(train), args.output)


if __name__ == "__main__":
    main()
