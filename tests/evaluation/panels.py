"""Seeded panels, and accessors for results, for the tests of evaluation."""

import numpy as np
import pandas as pd
import polars as pl


def simulate_panel(series=6, horizon=(5, 5), history=(9, 9), seed=0, times=None):
    """Return forecasts by the models a and b, and their history, with lengths in these bounds."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-03-20", periods=history[1] + horizon[1]) if times is None else times
    history_lengths, horizons = (
        rng.integers(low, high + 1, series) for low, high in (history, horizon)
    )
    periods = np.concatenate(
        [np.arange(-a, b) for a, b in zip(history_lengths, horizons, strict=True)]
    )
    ids = np.arange(series).repeat(history_lengths + horizons)
    frame = pd.DataFrame(
        {
            "unique_id": [f"s{i:04}" for i in ids],
            "ds": times[periods + history[1]],
            "y": rng.poisson(rng.gamma(1, 2, series)[ids]).astype(float),
            "a": rng.integers(-2, 16, ids.size) / 4,
            "b": rng.integers(0, 3, ids.size).astype(float),
        }
    )
    future = periods >= 0
    return frame[future].reset_index(drop=True), frame[~future].drop(columns=["a", "b"])


def to_library(frame, library):
    """Convert a pandas frame to ``library``, without pyarrow."""
    if library == "pandas" or frame is None:
        return frame
    return pl.DataFrame({name: _to_polars_values(column) for name, column in frame.items()})


def _to_polars_values(column):
    values = column.to_numpy()
    return np.where(column.isna(), None, values).tolist() if values.dtype == object else values


def shuffle_rows(frame):
    return frame.sample(frac=1, random_state=0)


def get_scores(result, models=("a", "b")):
    return np.column_stack([result[model].to_numpy() for model in models])


def assert_same_scores(actual, expected):
    assert list(actual["metric"]) == list(expected["metric"])
    np.testing.assert_allclose(get_scores(actual), get_scores(expected), rtol=1e-12, atol=1e-12)
