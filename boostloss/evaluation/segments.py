"""Group-by operations on NumPy arrays: integer codes, segments, and padded blocks of segments.

*Codes* number the distinct values of a column from 0. A frame is never sorted. Instead, an array
``order`` lists its rows in sorted order. A *position* is an index into that array, and a *segment*
is a range of consecutive positions, such as one series.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss.metrics.batch import Integers, Values

BLOCK_SIZE = 1 << 16
"""Values per block: enough to amortise the interpreter's overhead, and few enough for the cache."""
_MAX_LOOKUP_SIZE_PER_KEY = 4
"""Up to this size per key, a lookup table encodes keys faster than a sort does."""


def encode_keys(keys: Integers) -> tuple[Integers, Integers]:
    """Return the sorted distinct values of non-negative ``keys``, and the code of each key."""
    lookup_size = int(keys.max()) + 1
    if lookup_size > _MAX_LOOKUP_SIZE_PER_KEY * keys.size:
        return np.unique(keys, return_inverse=True)
    is_present = np.zeros(lookup_size, bool)
    is_present[keys] = True
    codes = keys if is_present.all() else (is_present.cumsum() - 1).take(keys)
    return np.flatnonzero(is_present), codes


def find_representatives(codes: Integers) -> Integers:
    """Return the index of one element for each code. All codes up to the maximum must occur."""
    indices = np.empty(int(codes.max()) + 1, np.int64)
    indices[codes] = np.arange(codes.size)
    return indices


def sum_by_code(codes: Integers, values: NDArray[Any]) -> Values:
    """Sum the last axis of ``values`` over the elements with equal ``codes``."""
    sums = [np.bincount(codes, row) for row in values.reshape(-1, codes.size)]
    return np.reshape(sums, (*values.shape[:-1], -1))


def sort_by_code(codes: Integers, values: Values) -> tuple[Values, Integers, Integers]:
    """Sort by code, then value. Also return each code's start and its count of non-NaN values."""
    sizes = np.bincount(codes)
    defined_counts = np.bincount(codes, ~np.isnan(values)).astype(np.int64)
    # NaN sorts last within each code.
    return values[np.lexsort((values, codes))], sizes.cumsum() - sizes, defined_counts


class Block(NamedTuple):
    """Segments as the rows of a matrix. Shorter ones are padded with zeros of weight zero."""

    segment_indices: Integers
    width: int
    row_indices: Integers | slice
    weights: Values | None

    def gather_values(self, column: Floats) -> Values:
        """Return the block's elements of ``column``, with the shape (segments, width)."""
        if isinstance(self.row_indices, slice) or not column.flags.contiguous:
            selected = column[self.row_indices]
        else:  # take is faster, but would first copy all of a strided column.
            selected = column.take(self.row_indices, mode="clip")
        values = np.ascontiguousarray(selected, np.float64).reshape(-1, self.width)
        return values if self.weights is None else values * self.weights


class Segments:
    """Ranges of consecutive positions. If ``order`` is None, the rows are already sorted."""

    def __init__(self, starts: Integers, lengths: Integers, order: Integers | None) -> None:
        self.starts = starts
        self.lengths = lengths
        self.order = order

    @property
    def stops(self) -> Integers:
        return self.starts + self.lengths

    def get_row_indices(self, positions: Integers) -> Integers:
        """Return the frame's row index for each position."""
        return positions if self.order is None else self.order.take(positions)

    def to_sorted_order(self, values: NDArray[Any]) -> NDArray[Any]:
        """Permute ``values`` from the frame's row order to sorted order."""
        return values if self.order is None else values.take(self.order)

    def to_row_order(self, sorted_values: NDArray[Any]) -> NDArray[Any]:
        """Permute ``sorted_values`` from sorted order to the frame's row order."""
        if self.order is None:
            return sorted_values
        values = np.empty_like(sorted_values)
        values[self.order] = sorted_values
        return values

    def iter_blocks(self, size: int = BLOCK_SIZE) -> Iterator[Block]:
        """Yield the non-empty segments in blocks. Padding is less than half of any block."""
        for indices in batch_by_length(self.lengths, size):
            starts = self.starts[indices]
            lengths = self.lengths[indices]
            width = int(lengths[0])
            is_padded = lengths[-1] < width
            if not is_padded and (np.diff(starts) == width).all():
                # The segments are contiguous, so a slice selects them.
                span = slice(starts[0], starts[-1] + width)
                yield Block(indices, width, span if self.order is None else self.order[span], None)
            else:
                weights = None
                if is_padded:
                    weights = (np.arange(width) < lengths[:, None]).astype(np.float64)
                positions = get_padded_positions(starts, lengths)
                yield Block(indices, width, self.get_row_indices(positions), weights)


def batch_by_length(lengths: Integers, size: int = BLOCK_SIZE) -> Iterator[Integers]:
    """Yield segment indices by descending length, in batches of about ``size`` values."""
    descending = np.argsort(-lengths, kind="stable")
    negated_lengths = -lengths[descending]  # searchsorted requires ascending values.
    start = 0
    while start < lengths.size and (width := -int(negated_lengths[start])) > 0:
        size_limit = start + max(size // width, 1)
        padding_limit = int(negated_lengths.searchsorted(-(width // 2)))
        stop = min(size_limit, padding_limit)
        yield descending[start:stop]
        start = stop


def get_padded_positions(starts: Integers, lengths: Integers) -> Integers:
    """Return each segment's positions as a row, padded with its last position."""
    lasts = starts + lengths - 1
    positions: Integers = np.minimum(starts[:, None] + np.arange(lengths.max()), lasts[:, None])
    return positions


def get_coverage_mask(starts: Integers, stops: Integers, size: int) -> NDArray[np.bool_]:
    """Return whether each of ``size`` positions is in some segment."""
    edges = np.bincount(starts, minlength=size + 1) - np.bincount(stops, minlength=size + 1)
    return edges[:size].cumsum() > 0
