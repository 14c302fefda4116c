"""Benchmark tables: Parquet files with ``y``, ``split`` (train, valid, test) and features."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import boostloss as bl

NON_FEATURE_COLUMNS = ["y", "split", "series", "period"]


class Table(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    X_valid: np.ndarray
    y_valid: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def loss(self) -> bl.Loss:
        """Published MAAPE for positive labels; otherwise one threshold for training and scoring."""
        return bl.MAAPE() if self.y.min() > 0 else bl.MAAPE("auto").resolve(self.y)

    def compute_test_loss(self, y_pred: np.ndarray, loss: bl.Loss | None = None) -> float:
        return float((loss or self.loss).value(self.y_test, y_pred).mean())


def load_table(path: Path, max_rows: int, seed: int) -> Table:
    """Load a table, with at most ``max_rows`` training rows sampled with ``seed``."""
    frame = pd.read_parquet(path)
    splits = [frame[frame["split"] == name] for name in ("train", "valid", "test")]
    splits[0] = splits[0].sample(min(max_rows, int(0.9 * len(splits[0]))), random_state=seed)
    arrays = []
    for split in splits:
        features = split.drop(columns=NON_FEATURE_COLUMNS, errors="ignore")
        arrays += [features.to_numpy(np.float32), split["y"].to_numpy(np.float64)]
    return Table(path.stem, *arrays)


def load_capped_table(path: Path, max_rows: int, seed: int) -> Table:
    """Load a table, and subsample the validation split to fewer rows than the training split."""
    table = load_table(path, max_rows, seed)
    indices = np.random.default_rng(seed).permutation(len(table.y_valid))[: len(table.y) - 1]
    return table._replace(X_valid=table.X_valid[indices], y_valid=table.y_valid[indices])
