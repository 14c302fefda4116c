"""Statistics of labels, in memory or distributed.

Every statistic is built from sums over rows. A sum can be taken block by block or worker by
worker, so one definition gives the same answer for an array, a Dask collection and a cluster.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostloss._typing import Floats
from boostloss._validation.columns import Columns
from boostloss._validation.inputs import check_sample_weight, check_weight_signs, to_float_array

type BlockSums = Callable[[Floats, Floats], NDArray[Any]]
"""A function of a block of labels and their weights, which returns a fixed-size array of sums."""

_ROWS_PER_BLOCK = 1 << 14
_DIGIT_BITS = 11
"""Each pass of the search for a quantile finds this many of its bits."""


class LabelStatistics(NamedTuple):
    """Counts of rows and sums of weights. Rows of weight zero count only in the first three."""

    row_count: float
    non_finite_count: float
    """The number of rows whose label or weight is NaN or infinite."""
    negative_weight_count: float
    """The number of rows whose weight is negative."""
    weighted_row_count: float
    """The number of rows whose weight is positive."""
    weight_sum: float
    """The total weight."""
    zero_weight: float
    """The total weight of the rows whose label is zero."""
    negative_weight: float
    """The total weight of the rows whose label is negative."""
    abs_sum: float
    """The weighted sum of ``|y|``."""


class Labels(ABC):
    """Labels with their weights. A weight of 2 counts a row twice, and 0 excludes it."""

    dtype: np.dtype[Any]
    columns: Columns
    """The columns that the loss reads, or none if they are not available."""

    @abstractmethod
    def sum_blocks(self, block_sums: BlockSums) -> NDArray[np.float64]:
        """Sum ``block_sums`` over all the rows."""

    @cached_property
    def statistics(self) -> LabelStatistics:
        """The basic counts. If a label or a weight is invalid, this raises on every worker."""
        statistics = LabelStatistics(*self.sum_blocks(_compute_statistics).tolist())
        if not statistics.row_count:
            raise ValueError("The labels are empty. Pass at least one row, with its label.")
        if statistics.non_finite_count:
            raise ValueError(
                f"{statistics.non_finite_count:.0f} labels or weights are NaN or infinite. "
                "Impute them, or drop those rows."
            )
        check_weight_signs(
            has_negative=statistics.negative_weight_count > 0,
            has_positive=statistics.weight_sum > 0,
        )
        return statistics

    @property
    def is_all_zero(self) -> bool:
        return self.statistics.abs_sum == 0

    @property
    def mean_abs_label(self) -> float:
        return self.statistics.abs_sum / self.statistics.weight_sum

    def compute_abs_quantile(self, quantile: float) -> float:
        """Return the weighted ``quantile`` of the non-zero ``|y|``, by the inverted CDF."""
        if quantile not in self._quantiles:
            # Lower the level slightly, so that rounding cannot move an exact tie to the next label.
            self._quantiles[quantile] = self._find_quantile(quantile * (1 - 1e-12))
        return self._quantiles[quantile]

    @cached_property
    def _quantiles(self) -> dict[float, float]:
        return {}

    def _find_quantile(self, quantile: float) -> float:
        """Find the exact quantile by radix selection, without sorting or gathering the labels.

        Non-negative floats sort as their bit patterns do. So each pass takes a histogram of the
        next few bits (a *digit*) among the labels that match the bits found so far, and picks the
        digit in which the quantile lies.
        """
        known_bits = 0
        bits_left = 8 * self.dtype.itemsize - 1  # The sign bit of a magnitude is 0.
        target_weight = None
        while bits_left:
            width = min(_DIGIT_BITS, bits_left)
            bits_left -= width
            histogram = self.sum_blocks(
                partial(_compute_digit_histogram, known_bits, bits_left, width)
            )
            cumulative = histogram.cumsum()
            if target_weight is None:
                target_weight = quantile * cumulative[-1]
            digit = int(cumulative.searchsorted(min(target_weight, cumulative[-1])))
            if digit > 0:
                target_weight -= cumulative[digit - 1]
            known_bits = (known_bits << width) | digit
        return float(np.array(known_bits, f"i{self.dtype.itemsize}").view(self.dtype))


class WorkerLabels(Labels):
    """The labels that this process holds. A row's weight applies to each of its outputs."""

    def __init__(
        self, y: Floats, weights: Floats | None = None, columns: Columns | None = None
    ) -> None:
        self.y = y
        self.weights = weights
        self.columns = columns or {}
        self.dtype = y.dtype

    @property
    def row_arrays(self) -> list[Floats]:
        """The other arrays with a value for each row: the loss's columns, and then any weights."""
        arrays = list(self.columns.values())
        if self.weights is not None:
            arrays.append(self.weights)
        return arrays

    @property
    def broadcast_columns(self) -> Columns:
        """The columns in double precision, shaped so that they broadcast against the labels."""
        shape = (-1,) + (1,) * (self.y.ndim - 1)
        return {
            name: column.astype(np.float64).reshape(shape) for name, column in self.columns.items()
        }

    def sum_blocks(self, block_sums: BlockSums) -> NDArray[np.float64]:
        output_count = math.prod(self.y.shape[1:])
        sums: Any = np.float64(0)
        for start in range(0, max(len(self.y), 1), _ROWS_PER_BLOCK):
            y = self.y[start : start + _ROWS_PER_BLOCK].ravel()
            if self.weights is None:
                weights = np.ones(y.size)
            else:
                weights = self.weights[start : start + _ROWS_PER_BLOCK].astype(np.float64)
            if weights.size < y.size:
                weights = weights.repeat(output_count)
            sums = sums + block_sums(y, weights)
        return self.allreduce_sum(np.asarray(sums))

    @abstractmethod
    def allreduce_sum(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum an array over all workers."""


class LocalLabels(WorkerLabels):
    """All the labels, in memory."""

    def allreduce_sum(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        return sums

    def _find_quantile(self, quantile: float) -> float:
        if self.weights is not None:
            return super()._find_quantile(quantile)
        magnitudes = np.abs(np.extract(self.y != 0, self.y))
        rank = math.ceil(quantile * magnitudes.size) - 1
        magnitudes.partition(rank)
        return float(magnitudes[rank])


class DaskLabels(Labels):
    """Labels in a Dask array, series or frame, with weights that have the same partitions."""

    def __init__(self, y: Any, sample_weight: Any) -> None:
        is_float32 = isinstance(getattr(y, "dtype", None), np.dtype) and y.dtype == np.float32
        self.dtype = np.dtype(np.float32 if is_float32 else np.float64)
        self.columns = {}
        labels = _get_partitions(y)
        weights = [None] * len(labels) if sample_weight is None else _get_partitions(sample_weight)
        if len(weights) != len(labels):
            raise _create_partition_error()
        self.partitions = list(zip(labels, weights, strict=True))

    def sum_blocks(self, block_sums: BlockSums) -> NDArray[np.float64]:
        from dask.delayed import delayed  # Dask is optional.

        sums = [
            delayed(_sum_partition)(block_sums, *partition, self.dtype)
            for partition in self.partitions
        ]
        return np.asarray(delayed(sum)(sums).compute())


def create_labels(y: ArrayLike | Labels, sample_weight: ArrayLike | None = None) -> Labels:
    """Validate and wrap a user's labels. A Dask collection is not gathered."""
    if isinstance(y, Labels):
        return y
    if _is_dask_collection(y):
        return DaskLabels(y, sample_weight)
    values = to_float_array(y, "y (the labels)")
    return LocalLabels(values, check_sample_weight(sample_weight, len(values)))


def _compute_statistics(y: Floats, weights: Floats) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        statistics = LabelStatistics(
            row_count=y.size,
            non_finite_count=y.size - int(np.count_nonzero(np.isfinite(y) & np.isfinite(weights))),
            negative_weight_count=int(np.count_nonzero(weights < 0)),
            weighted_row_count=int(np.count_nonzero(weights > 0)),
            weight_sum=float(weights.sum()),
            zero_weight=float((weights * (y == 0)).sum()),
            negative_weight=float((weights * (y < 0)).sum()),
            abs_sum=float((weights * np.abs(y)).sum()),
        )
    return np.array(list(statistics), np.float64)


def _compute_digit_histogram(
    known_bits: int, shift: int, width: int, y: Floats, weights: Floats
) -> NDArray[Any]:
    """Return the weight at each digit value, among non-zero ``|y|`` with prefix ``known_bits``.

    The digit is ``width`` bits wide, and has ``shift`` bits below it.
    """
    leading_bits = np.abs(y).view(f"i{y.itemsize}") >> shift
    rows = np.flatnonzero(((leading_bits >> width) == known_bits) & (y != 0))
    digit_count = 1 << width
    digits = leading_bits[rows] & (digit_count - 1)
    return np.bincount(digits, weights[rows], minlength=digit_count)


def _is_dask_collection(values: object) -> bool:
    return hasattr(values, "__dask_graph__")


def _get_partitions(collection: Any) -> list[Any]:
    """Return the row partitions of a Dask collection as delayed objects."""
    if not _is_dask_collection(collection):
        raise _create_partition_error()
    if collection.ndim > 1 and hasattr(collection, "rechunk"):
        collection = collection.rechunk({1: -1})
    return list(np.ravel(np.asarray(collection.to_delayed(), object)))


def _sum_partition(
    block_sums: BlockSums, y: Any, weights: Any, dtype: np.dtype[Any]
) -> NDArray[np.float64]:
    if weights is not None and len(weights) != len(y):
        raise _create_partition_error()
    weights = None if weights is None else np.asarray(weights, np.float64).ravel()
    return LocalLabels(np.asarray(y, dtype), weights).sum_blocks(block_sums)


def _create_partition_error() -> ValueError:
    return ValueError("sample_weight must be a Dask collection with the same partitions as y.")
