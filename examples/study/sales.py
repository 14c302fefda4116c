"""Read a long-format sales table, and convert it to and from a series-by-period matrix."""

from pathlib import Path

import pandas as pd

import boostloss as bl

COLUMNS = ["unique_id", "ds", "y"]


def read_table(path: Path, columns: list[str], date_format: str | None) -> pd.DataFrame:
    """Read the id, time and demand columns, and rename them to ``COLUMNS``."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = pd.read_parquet(path)
    else:
        # Read as strings, so that the ids 007 and 7 stay distinct and the id NA is not missing.
        table = pd.read_csv(
            path, sep=None, engine="python", encoding="utf-8-sig", dtype=str, keep_default_na=False
        ).rename(columns=str.strip)
        table = table.apply(lambda values: values.str.strip()).replace("", None)
    if missing := [column for column in columns if column not in table]:
        raise ValueError(
            f"Columns {missing} are missing, got {list(table)}. Put the header in the first line, "
            "and name the columns with --id-col, --time-col and --target-col."
        )
    table = table[columns].dropna(how="all")
    for column, is_empty in table.isna().items():
        if is_empty.any():
            raise ValueError(
                f"Column {column!r} has {is_empty.sum()} empty cells, the first in the row "
                f"{table[is_empty].iloc[0].tolist()}. Fill them in, or remove those rows."
            )
    return table.set_axis(COLUMNS, axis=1).assign(ds=parse_times(table[columns[1]], date_format))


def parse_times(times: pd.Series, date_format: str | None) -> pd.Series:
    """Parse dates or integer periods. Without ``date_format``, dates must be ISO 8601."""
    if pd.api.types.is_datetime64_any_dtype(times):
        return times
    text = times.astype(str)
    if date_format is None and text.str.fullmatch(r"-?\d+(\.0)?").all():
        return pd.to_numeric(text).astype(int)
    dates = pd.to_datetime(text, format=date_format or "ISO8601", errors="coerce")
    if dates.isna().any():
        raise ValueError(
            f"The time column must hold {date_format or 'ISO 8601'} dates, got "
            f"{text[dates.isna()].iloc[0]!r}. Pass the format, as in --date-format %d/%m/%Y."
        )
    return dates


def to_matrix(sales: pd.DataFrame, fill_zeros: bool) -> pd.DataFrame:
    """Return a series-by-period matrix, with NaN before each series starts."""
    sales = sales.astype({"unique_id": str})
    filled = bl.fill_zeros(sales, periods=sales["ds"].drop_duplicates()).astype({"y": float})
    demand, observed = (
        frame.pivot(index="unique_id", columns="ds", values="y") for frame in (filled, sales)
    )
    has_started = observed.notna().cummax(axis=1)
    is_missing = has_started & observed.isna()
    if is_missing.any(axis=None) and not fill_zeros:
        series = is_missing.any(axis=1).idxmax()
        raise ValueError(
            f"{is_missing.any(axis=1).sum()} series have missing periods, such as {series!r} at "
            f"{is_missing.loc[series].idxmax()}. Pass --fill-zeros to read them as zero demand."
        )
    return demand.where(has_started)


def to_long(demand: pd.DataFrame) -> pd.DataFrame:
    """Return the matrix in the long format, ordered by series."""
    return demand.stack(future_stack=True).dropna().rename("y").reset_index()
