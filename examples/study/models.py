"""Forecasters that map a history matrix to a forecast matrix, from a single origin."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from statsforecast.models import AutoARIMA, AutoETS, CrostonClassic
from tqdm import tqdm

import boostloss as bl

MAX_TRAINING_ROWS = 300_000

Forecasts = Iterator[tuple[str, np.ndarray]]


def predict_with_statistical_models(
    history: np.ndarray, horizon: int, season_length: int
) -> Forecasts:
    """Yield forecasts of per-series models. ARIMA selects its order by the approximate fit."""
    models = {
        "ARIMA": AutoARIMA(season_length=season_length, approximation=True),
        "ETS": AutoETS(season_length=season_length),
        "Croston": CrostonClassic(),
    }
    for name, model in models.items():
        progress = tqdm(history, name, unit="series")
        # The order search warns about every candidate that does not converge.
        with warnings.catch_warnings(action="ignore"):
            rows = [model.forecast(y[~np.isnan(y)], horizon)["mean"] for y in progress]
        yield name, np.stack(rows)


def predict_with_boosted_models(history: np.ndarray, horizon: int, season_length: int) -> Forecasts:
    """Yield forecasts of global LightGBM models that differ only in the loss."""
    # One thread is enough for this table, and avoids contention on a loaded machine.
    regressor = LGBMRegressor(n_estimators=200, learning_rate=0.05, n_jobs=1, verbose=-1)
    hybrid = 0.7 * bl.MAAPE(threshold="auto") + 0.3 * bl.Squared()
    models = {
        "Tweedie": clone(regressor).set_params(objective="tweedie"),
        "L1": clone(regressor).set_params(objective="l1"),
        "MAAPE": bl.BoostedRegressor(regressor, loss=bl.MAAPE()),
        "ScaledSquared": bl.BoostedRegressor(regressor, loss=bl.ScaledSquared()),
        "Hybrid": bl.BoostedRegressor(regressor, loss=hybrid),
    }
    X, y = build_training_table(history, horizon, season_length)
    if y.min() < 0:
        print("Skipping Tweedie, which requires non-negative demand.")
        del models["Tweedie"]
    X_future = build_features(history, horizon, season_length)
    for name, model in tqdm(models.items(), "LightGBM", unit="model"):
        p = model.fit(X, y).predict(X_future).reshape(len(history), horizon)
        if name == "L1":  # MAAPE rewards exact zeros, so the baseline must be able to predict them.
            p[np.abs(p) < bl.MAPE(threshold="auto").resolve(y).threshold / 2] = 0
        yield name, p


def build_training_table(
    history: np.ndarray, horizon: int, season_length: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return rows from rolling origins, with features from the periods before each origin."""
    series_count, period_count = history.shape
    origin_count = np.clip(MAX_TRAINING_ROWS // (series_count * horizon), 2, 40)
    tables, labels = [], []
    origins = np.linspace(period_count // 4, period_count - 1, origin_count, False, dtype=int)
    for origin in np.unique(origins):
        active = history[~np.isnan(history[:, origin - 1])]
        future = active[:, origin : origin + horizon]
        tables.append(build_features(active[:, :origin], future.shape[1], season_length))
        labels.append(future.ravel())
    return pd.concat(tables, ignore_index=True), np.concatenate(labels)


def build_features(history: np.ndarray, horizon: int, season_length: int) -> pd.DataFrame:
    """Return a row for each series and step ahead."""
    past = pd.DataFrame(history)
    is_nonzero = past.ne(0).astype(float).where(past.notna())
    last_sale = (is_nonzero.where(is_nonzero == 1) * past.columns).max(axis=1)
    summary = {"last": past.iloc[:, -1], "since_sale": past.shape[1] - last_sale}
    for name, window in {"short": 6, "medium": 24, "long": 72, "all": past.shape[1]}.items():
        recent = past.iloc[:, -window:]
        summary[f"mean_{name}"] = recent.mean(axis=1)
        summary[f"nonzero_fraction_{name}"] = is_nonzero.iloc[:, -window:].mean(axis=1)
        summary[f"nonzero_median_{name}"] = recent.where(recent != 0).median(axis=1)
    steps = np.arange(horizon)
    same_season = [
        past.iloc[:, step % season_length - season_length :: -season_length].iloc[:, :8]
        for step in steps
    ]
    rows = pd.DataFrame(summary).loc[past.index.repeat(horizon)].reset_index(drop=True)
    return rows.assign(
        step=np.tile(steps, len(past)),
        mean_same_season=np.column_stack([block.mean(axis=1) for block in same_season]).ravel(),
    )
