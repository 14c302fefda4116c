"""Convert long panels of ``series``, ``period`` and ``y`` to tables of lead-time demand."""

from pathlib import Path

import numpy as np
import pandas as pd

LEAD_TIME, MIN_HISTORY = 3, 12


def write_tables(input_directory: Path, output_directory: Path) -> list[Path]:
    output_directory.mkdir(parents=True, exist_ok=True)
    paths = {
        source: output_directory / f"{source.stem}_lead.parquet"
        for source in input_directory.glob("*.parquet")
    }
    for source, path in paths.items():
        if not path.exists():
            build_lead_time_table(pd.read_parquet(source)).to_parquet(path)
    return sorted(paths.values())


def build_lead_time_table(panel: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each series and period after its first sale, split 60/20/20 by time."""
    sales = panel.pivot(index="period", columns="series", values="y").astype(float)
    history = sales.shift()
    columns = {"y": sales.rolling(LEAD_TIME).sum().shift(1 - LEAD_TIME)}
    columns |= {f"lag{lag}": sales.shift(lag) for lag in (1, 2, 3)}
    for window in 3, 6, 12, 36:
        columns[f"mean{window}"] = history.rolling(window, min_periods=1).mean()
        columns[f"sold{window}"] = (history > 0).rolling(window, min_periods=1).mean()
    columns |= {"max12": history.rolling(12).max(), "std12": history.rolling(12).std()}
    table = pd.DataFrame({name: column.to_numpy().ravel() for name, column in columns.items()})
    period, series = np.indices(sales.shape).reshape(2, -1)
    split_ends = MIN_HISTORY + np.array([0.6, 0.8, 1]) * (len(sales) - MIN_HISTORY)
    # Drop totals that overlap the next split, to prevent leakage.
    split, last_split = (split_ends.searchsorted(period + k, "right") for k in (0, LEAD_TIME - 1))
    table = table.assign(series=series, split=np.array(["train", "valid", "test"])[split])
    has_prior_sale = (history.cumsum() > 0).to_numpy().ravel()
    return table[
        has_prior_sale & (period >= MIN_HISTORY) & (split == last_split) & table["y"].notna()
    ]
