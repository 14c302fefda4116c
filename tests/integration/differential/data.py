"""Random regression problems."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

VALIDATION_ROW_COUNT = 500
TEST_ROW_COUNT = 6000
PANEL_ROW_COUNT = 30_000
CATEGORY_COLUMN = "category"


@dataclass(frozen=True)
class DataSpec:
    labels: str
    features: str
    row_count: int
    duplicate_count: int = 1
    segment_ratio: float = 1
    unit: float = 1
    noise: float = 0.3
    has_missing_values: bool = False
    has_weights: bool = False


@dataclass(frozen=True)
class Split:
    X: Any
    y: np.ndarray
    segment: np.ndarray
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split


def draw_option(rng, options):
    """Return a key of ``options``, with a probability proportional to its value."""
    frequencies = np.array(list(options.values()))
    return list(options)[rng.choice(len(options), p=frequencies / frequencies.sum())]


def draw_data_spec(rng):
    if rng.random() < 0.12:
        return DataSpec("panel", draw_option(rng, {"dense": 3, "csr": 1}), PANEL_ROW_COUNT)
    labels = draw_option(rng, {"positive": 4, "zero_inflated": 2, "counts": 2, "signed": 2})
    duplicate_count = draw_option(rng, {1: 4, 5: 1})
    return DataSpec(
        labels=labels,
        features=draw_option(rng, {"dense": 4, "mostly_zero": 1, "csr": 1, "categorical": 2}),
        row_count=draw_option(rng, {300: 1, 1000: 2, 3000: 1}) if duplicate_count == 1 else 1500,
        duplicate_count=duplicate_count,
        segment_ratio=draw_option(rng, {1: 6, 10: 1, 100: 1}),
        unit=1 if labels == "counts" else draw_option(rng, {1e-4: 1, 1: 2, 50: 2, 1e6: 1}),
        noise=draw_option(rng, {0.05: 1, 0.3: 2, 0.7: 1}),
        has_missing_values=rng.random() < 0.2,
        has_weights=rng.random() < 0.25,
    )


def make_dataset(spec, rng):
    """Only training rows have duplicates and weights. The weights are independent of the labels."""
    unique_count = spec.row_count // spec.duplicate_count
    test_start = unique_count + VALIDATION_ROW_COUNT
    make_rows = make_panel_rows if spec.labels == "panel" else make_table_rows
    X, y, segment = make_rows(spec, rng, test_start + TEST_ROW_COUNT)

    def select_rows(indices, weights=None):
        features = X.iloc[indices] if isinstance(X, pd.DataFrame) else X[indices]
        if spec.features == "csr":
            features = sparse.csr_matrix(features)
        return Split(features, y[indices], segment[indices], weights)

    train_indices = rng.permutation(np.arange(unique_count).repeat(spec.duplicate_count))
    weights = rng.lognormal(0, 0.5, spec.row_count) * (rng.random(spec.row_count) > 0.1)
    return Dataset(
        train=select_rows(train_indices, weights if spec.has_weights else None),
        validation=select_rows(np.arange(unique_count, test_start)),
        test=select_rows(np.arange(test_start, len(y))),
    )


def make_panel_rows(spec, rng, row_count):
    """Intermittent sales and eight lags. Rows with a non-zero label have denser features."""
    is_active = rng.random((row_count, 1)) < rng.uniform(0.35, 0.55)
    sales = is_active * rng.poisson(rng.lognormal(3, 1, (row_count, 1)), (row_count, 9))
    return sales[:, 1:].astype(float), sales[:, 0].astype(float), np.zeros(row_count, int)


def make_table_rows(spec, rng, row_count):
    X = rng.normal(size=(row_count, 6))
    if spec.features in ("mostly_zero", "csr"):
        X *= 1.5 * (rng.random(X.shape) < 0.2)
    signal = 0.6 * X[:, 0] + 0.4 * np.sin(2 * X[:, 1]) + 0.3 * (X[:, 2] > 0)
    category = rng.integers(12, size=row_count)
    if spec.features == "categorical":
        signal += rng.normal(0, 0.5, 12)[category]
    segment = rng.integers(1 if spec.segment_ratio == 1 else 3, size=row_count)
    scale = spec.unit * float(spec.segment_ratio) ** segment
    noisy_signal = signal + rng.normal(0, spec.noise, row_count)
    y = scale * (noisy_signal if spec.labels == "signed" else np.exp(noisy_signal))
    if spec.labels == "counts":
        y = rng.poisson(2 * y).astype(float)
    if spec.labels == "zero_inflated":
        y *= 2 * X[:, 3] + rng.logistic(size=row_count) > rng.uniform(-1.5, 1)
    if spec.has_missing_values:
        X[rng.random(X.shape) < 0.1] = np.nan
    X = np.column_stack([X, segment])
    if spec.features == "categorical":
        X = pd.DataFrame(X).add_prefix("x")
        X[CATEGORY_COLUMN] = pd.Categorical([f"c{code}" for code in category])
    return X, y, segment
