"""A seeded panel of daily sales with all four demand classes."""

import numpy as np
import pandas as pd


def simulate_panel(series_count: int, period_count: int = 168, seed: int = 0) -> pd.DataFrame:
    """Return sales of products that differ in demand frequency, size, variance and trend."""
    rng = np.random.default_rng(seed)
    per_series_shape = (series_count, 1)
    days = np.arange(period_count)
    seasonality = 1 + 0.3 * np.sin(2 * np.pi * days / 7)
    drift = np.exp(rng.normal(0, 0.04, (series_count, period_count)).cumsum(axis=1))
    arrival_rates = rng.lognormal(-0.7, 1.2, per_series_shape) * seasonality * drift
    demand_sizes = rng.lognormal(
        rng.normal(1, 0.7, per_series_shape),
        rng.uniform(0.2, 1.1, per_series_shape),
        arrival_rates.shape,
    )
    demand = (rng.poisson(arrival_rates) > 0) * np.ceil(demand_sizes * np.sqrt(drift))
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"part {i}" for i in range(series_count)], period_count),
            "ds": np.tile(pd.date_range("2024-01-01", periods=period_count), series_count),
            "y": demand.ravel(),
        }
    )
