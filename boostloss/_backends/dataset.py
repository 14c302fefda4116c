"""A subset of the rows of a feature table, with their labels and weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss._validation import Columns, LocalLabels, sample_row_indices, take_rows

_BATCH_SIZE = 2048


@dataclass(frozen=True)
class Dataset:
    """Rows that index into a feature table, so that a subset does not copy the features."""

    table: Any
    """The features of all rows, including those outside this subset."""
    y: Floats
    weights: Floats | None = None
    row_indices: NDArray[np.intp] | None = None
    """Ascending indices into ``table``. None selects all rows."""
    table_columns: Columns = field(default_factory=dict)
    """The columns that the loss reads, for all rows of ``table``."""
    groups: NDArray[np.intp] | None = None
    """An id for each row. Rows with the same id share a fold. None means that all ids differ."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def X(self) -> Any:
        """The features of these rows. For a subset, each access copies them."""
        if self.row_indices is None:
            return self.table
        if is_pandas_dataframe(self.table):
            return self.table.take(self.row_indices)
        if hasattr(self.table, "columns"):
            return nw.from_native(self.table, eager_only=True)[self.row_indices].to_native()
        return self.table[self.row_indices]

    @property
    def columns(self) -> Columns:
        if self.row_indices is None:
            return self.table_columns
        return take_rows(self.table_columns, self.row_indices)

    @cached_property
    def labels(self) -> LocalLabels:
        return LocalLabels(self.y, self.weights, self.columns)

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def effective_sample_size(self) -> float:
        return compute_effective_sample_size(self.weights_or_ones)

    @cached_property
    def label_std(self) -> float:
        return self.compute_std(self.y.astype(np.float64))

    def compute_mean(self, values: Floats | NDArray[np.bool_]) -> float:
        """Return the weighted mean of one value per row."""
        return float(np.average(values, weights=self.weights))

    def compute_std(self, values: Floats) -> float:
        """Return the weighted standard deviation of one value per row."""
        return math.sqrt(self.compute_mean((values - self.compute_mean(values)) ** 2))

    def with_labels(self, y: Floats) -> Self:
        return replace(self, y=y)

    def with_weights(self, weights: Floats | None) -> Self:
        return replace(self, weights=weights)

    def take_rows(self, indices: NDArray[np.intp]) -> Self:
        """Return the rows at these ascending indices, with weights normalized to a mean of 1."""
        if len(indices) == len(self):
            return self
        return replace(
            self,
            y=self.y[indices],
            weights=None if self.weights is None else normalize_weights(self.weights[indices]),
            row_indices=indices if self.row_indices is None else self.row_indices[indices],
            groups=None if self.groups is None else self.groups[indices],
        )

    def filter_rows(self, mask: NDArray[np.bool_]) -> Self:
        return self.take_rows(np.flatnonzero(mask))

    def drop_zero_weights(self) -> Self:
        return self if self.weights is None else self.filter_rows(self.weights > 0)

    def drop_zero_labels(self) -> Self:
        """Return the rows with a non-zero label, or all rows if there is none."""
        return self.filter_rows(self.y != 0) if self.y.any() else self

    def iterate_batches(self) -> Iterator[Self]:
        """Yield consecutive subsets that are small enough to copy their features."""
        for start in range(0, len(self), _BATCH_SIZE):
            yield self.take_rows(np.arange(start, min(start + _BATCH_SIZE, len(self))))

    def sample_rows(self, max_count: int) -> Self:
        """Return a deterministic, evenly distributed sample of the rows."""
        return self.take_rows(sample_row_indices(len(self), max_count))


def normalize_weights(weights: Floats | None) -> Floats | None:
    """Scale the positive weights to a mean of 1, which the frameworks' penalties assume."""
    if weights is None or not weights.any():
        return weights
    weights = weights.astype(np.float64) / weights.max()
    return np.asarray(weights / weights[weights > 0].mean())


def compute_effective_sample_size(weights: Floats) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))
