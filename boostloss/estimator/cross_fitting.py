"""Split the training rows into random folds, and compute out-of-fold margins.

In-sample residuals underestimate the test error. The folds are random, so they follow the
distribution of the training rows whatever their order.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostloss._backends import predict_margin
from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset
from boostloss._typing import Floats

type Trainer = Callable[[Backend, Dataset, list[Dataset]], Any]
"""Fits one model, given a backend, the training set and the evaluation sets."""

VALIDATION_FRACTION = 0.2
ROUND_SELECTION_ROW_COUNT = 2000
"""More held-out rows than this hardly improve the round count or the bias correction."""
HURDLE_ROW_COUNT = 10_000
"""With fewer held-out rows, the total of a hurdle model's predictions varies by several percent."""
MAX_FOLD_SIZE = 10_000
"""Further rows are more useful for training than for validation."""
LARGE_DATASET_SIZE = 8 * MAX_FOLD_SIZE
"""From this many rows, or groups of rows, one fold is held out and no model is refitted."""
MAX_FOLD_COUNT = 5
_FLAT_LOSS_FRACTION = 0.02
"""A loss is flat while it exceeds its minimum by less than this fraction of its total decrease."""


class Fold(NamedTuple):
    train: Dataset
    held_out: Dataset
    indices: NDArray[np.intp]
    """The indices of the held-out rows in the dataset that was split."""


class OutOfFold(NamedTuple):
    """Held-out rows, each with the margin of a model that did not train on it."""

    data: Dataset
    margins: Floats


def split_folds(
    data: Dataset, held_out_count: int, fraction: float = VALIDATION_FRACTION
) -> list[Fold]:
    """Return folds of ``fraction`` of the groups each, which total ``held_out_count`` groups.

    Without ``data.groups``, each row is a group. The folds are stratified: the groups are sorted
    by mean label, and each stratum of consecutive groups gives a random one to each fold. So all
    folds have the same proportion of zeros and of rare large labels.
    """
    if len(data) < MAX_FOLD_COUNT:  # Too few rows to hold any out.
        return [Fold(data, data, np.arange(len(data)))]
    row_groups = _index_groups(data)
    mean_labels = np.bincount(row_groups, data.y) / np.bincount(row_groups)
    group_count = len(mean_labels)
    max_fold_size = min(max(held_out_count, MAX_FOLD_SIZE), group_count - 1)
    fold_size = np.clip(fraction * group_count, 1, max_fold_size)
    fold_count = min(int(1 / fraction), MAX_FOLD_COUNT, group_count)
    assigned_count = round(fold_count * fold_size)

    generator = np.random.default_rng(0)
    assigned = generator.choice(group_count, assigned_count, replace=False)
    assigned = assigned[mean_labels[assigned].argsort(kind="stable")]
    strata = np.tile(np.arange(fold_count), (math.ceil(assigned_count / fold_count), 1))
    group_folds = np.full(group_count, -1, np.int8)
    group_folds[assigned] = generator.permuted(strata, axis=1).ravel()[:assigned_count]
    row_folds = group_folds[row_groups]

    folds = []
    for index in range(min(fold_count, math.ceil(held_out_count / fold_size))):
        indices = np.flatnonzero(row_folds == index)
        folds.append(Fold(data.filter_rows(row_folds != index), data.take_rows(indices), indices))
    return folds


def predict_out_of_fold(data: Dataset, folds: Sequence[Fold], models: Sequence[Any]) -> OutOfFold:
    indices = np.concatenate([fold.indices for fold in folds])
    margins = np.concatenate(
        [
            predict_margin(model, batch.X)
            for model, fold in zip(models, folds, strict=True)
            for batch in fold.held_out.iterate_batches()
        ]
    )
    order = indices.argsort()
    return OutOfFold(data.take_rows(indices[order]), margins[order])


def is_large_dataset(data: Dataset) -> bool:
    """Return whether a model without one fold is about as accurate as one on all rows."""
    return len(data) >= LARGE_DATASET_SIZE and bool(
        _index_groups(data).max() + 1 >= LARGE_DATASET_SIZE
    )


def fit_folds(backend: Backend, trainer: Trainer, folds: Sequence[Fold]) -> list[Any]:
    """Fit one model per fold, with early stopping on its held-out rows."""
    backend = backend.without_monitoring().with_early_stopping()
    return [trainer(backend, fold.train, [fold.held_out]) for fold in folds]


def fit_best_rounds(
    backend: Backend,
    trainer: Trainer,
    data: Dataset,
    eval_sets: list[Dataset],
    folds: Sequence[Fold],
) -> tuple[Any, OutOfFold]:
    """Return a model with a cross-validated round count, and out-of-fold margins."""
    if is_large_dataset(data):
        fold = folds[0]
        model = trainer(backend.with_early_stopping(), fold.train, [*eval_sets, fold.held_out])
        return model, predict_out_of_fold(data, [fold], [model])
    fold_models = fit_folds(backend, trainer, folds)
    row_ratio = len(data) / float(np.mean([len(fold.train) for fold in folds]))
    round_count = _select_round_count(backend, fold_models, row_ratio)
    model = trainer(backend.with_round_count(round_count), data, eval_sets)
    return model, predict_out_of_fold(data, folds, fold_models)


def fit_requested_rounds(
    backend: Backend,
    trainer: Trainer,
    data: Dataset,
    eval_sets: list[Dataset],
    folds: Sequence[Fold],
    requires_all_rows: bool,
) -> tuple[Any, OutOfFold]:
    """Return a model that stops by the user's parameters, and out-of-fold margins at that round."""
    if is_large_dataset(data) and not requires_all_rows:
        model = trainer(backend, folds[0].train, eval_sets)
        return model, predict_out_of_fold(data, folds[:1], [model])
    model = trainer(backend, data, eval_sets)
    fold_backend = backend.without_monitoring().with_round_count(backend.count_rounds(model))
    fold_models = [trainer(fold_backend, fold.train, []) for fold in folds]
    return model, predict_out_of_fold(data, folds, fold_models)


def _index_groups(data: Dataset) -> NDArray[np.intp]:
    """Return each row's group as an index from 0. A subset that is one group is split by row."""
    if data.groups is None or not np.ptp(data.groups):
        return np.arange(len(data))
    return np.unique(data.groups, return_inverse=True)[1]


def _select_round_count(backend: Backend, fold_models: Sequence[Any], row_ratio: float) -> int:
    """Return the round count for a model with ``row_ratio`` times the rows of a fold.

    More rows overfit later, and the loss is far steeper before its minimum than after. So the
    best round count of the folds grows by up to that ratio, while their loss stays flat.
    """
    if not backend.supports_early_stopping:
        return backend.round_count
    curves = [backend.get_history(model)[-1] for model in fold_models]
    max_length = max(map(len, curves))
    padded = [np.pad(curve, (0, max_length - len(curve)), mode="edge") for curve in curves]
    losses = np.sum(padded, axis=0)
    losses = losses[: round(row_ratio * (int(losses.argmin()) + 1))]
    tolerance = _FLAT_LOSS_FRACTION * (losses[0] - losses.min())
    return int(np.flatnonzero(losses <= losses.min() + tolerance)[-1]) + 1
