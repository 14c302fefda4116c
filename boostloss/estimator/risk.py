"""The prediction of minimum expected loss, for any loss.

The expected loss, or risk, of a prediction ``p`` is

    risk(p) = probability * sum(weight[k] * loss(label[k], p)) + (1 - probability) * loss(0, p)

where ``probability`` is P(y != 0), and ``label[k]`` are the quantiles of a non-zero label. The risk
can have several local minima, so it is evaluated on a grid of candidates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostloss._jit.kernels import FusedKernel
from boostloss._typing import Array, Floats
from boostloss._validation import Columns, sample_column_rows, take_rows
from boostloss.estimator.residual_quantiles import LEVELS, QUADRATURE_WEIGHTS, ResidualQuantileTable
from boostloss.losses.loss import Loss
from boostloss.losses.smoothness import compute_loss_or_inf, has_jump, has_kink

_MEAN_MULTIPLES = np.r_[np.geomspace(1e-3, 0.07, 6), np.linspace(0.1, 1.5, 22)]
"""Further candidates. The mass at zero can put the optimum below every non-zero label."""
_FINE_LEVELS = np.union1d(LEVELS, (np.arange(128) + 0.5) / 128)
_FINE_WEIGHTS = np.diff((_FINE_LEVELS[1:] + _FINE_LEVELS[:-1]) / 2, prepend=0, append=1)
"""A discontinuous loss needs a finer quadrature."""
_LOCATION_BIN_COUNT = 128
_ROW_BATCH_SIZE = 1024
_CANDIDATE_BATCH_SIZE = 1 << 15
"""Rows and bins are processed in batches, so that their arrays stay in the CPU cache."""
_LABELS_PER_PASS = 4
"""Each compiled pass adds the losses of this many labels. It must divide both level counts."""
_PROBE_ROW_COUNT = 16
_PROBE_POINTS = np.linspace(-3, 3, 7)
"""The transformed labels at which the loss is tested for jumps."""
_MIN_LOCATION_RANGE = 1e-3
_TIE_TOLERANCE = 1e-12
"""Risks within this relative difference are equal, and the first such candidate is selected."""
_UNIFORM_CANDIDATE_COUNT = 64
_TAIL_LEVEL_COUNT = 10
"""For a discontinuous loss, uniform candidates span all but this many levels at each end."""


class Distributions(NamedTuple):
    """Distributions of a non-zero label, each with the values of the loss's columns."""

    location: Floats
    scale: Floats
    columns: Columns

    def take_rows(self, indices: NDArray[np.intp] | slice) -> "Distributions":
        columns = take_rows(self.columns, indices)
        return Distributions(self.location[indices], self.scale[indices], columns)


class _Candidates(NamedTuple):
    """For each bin, the candidate predictions and their conditional risks."""

    predictions: Floats
    nonzero_risk: Floats
    zero_risk: Floats


class RiskMinimizer:
    """Minimizes the expectation of one loss. ``columns`` are those of the rows to predict."""

    def __init__(self, loss: Loss, table: ResidualQuantileTable, columns: Columns) -> None:
        self.loss = loss
        self.table = table
        self.transformer = table.transformer
        labels = self.transformer.to_label(_PROBE_POINTS)
        mean_loss = loss.average_over_columns(sample_column_rows(columns, _PROBE_ROW_COUNT))
        self.has_jump = has_jump(mean_loss, labels[labels != 0])
        median_label = float(labels[len(labels) // 2])
        self.has_kink = has_kink(mean_loss, median_label or self.transformer.asinh_scale)
        self._kernel = FusedKernel(self._add_label_losses, outputs=1, dtype=np.float64)

    def predict_rows(self, rows: Distributions, probability: Floats) -> Floats:
        """Bin the rows by location and scale, and shift each optimum to its row's own location."""
        location_range = float(np.ptp(self.table.location_knots))
        width = max(location_range, _MIN_LOCATION_RANGE) / _LOCATION_BIN_COUNT
        location = width * np.round(rows.location / width)
        log_width = self.table.log_scale_bin_width
        scale = np.exp(log_width * np.round(np.log(rows.scale) / log_width))
        keys = np.array([location, scale, *rows.columns.values()])
        order = np.lexsort(keys)
        is_new_bin = np.r_[True, np.diff(keys[:, order]).any(axis=0)]
        bins = Distributions(location, scale, rows.columns).take_rows(order[is_new_bin])

        optima = np.empty(len(probability))
        optima[order] = self.predict_bins(bins, is_new_bin.cumsum() - 1, probability[order])
        return self._shift_optima(optima, location, rows.location)

    def predict_bins(
        self, bins: Distributions, bin_indices: NDArray[np.intp], probability: Floats
    ) -> Floats:
        """Return the optimum for each pair of an ascending bin index and a P(y != 0)."""
        optima = np.empty(len(probability))
        has_zeros = bool(probability.min() < 1)
        batch_size = _CANDIDATE_BATCH_SIZE // len(_FINE_LEVELS if self.has_jump else LEVELS)
        for first_bin in range(0, len(bins.location), batch_size):
            batch = bins.take_rows(slice(first_bin, first_bin + batch_size))
            candidates = self._evaluate_candidates(batch, has_zeros)
            start, stop = bin_indices.searchsorted([first_bin, first_bin + batch_size])
            for first_row in range(start, stop, _ROW_BATCH_SIZE):
                rows = slice(first_row, min(first_row + _ROW_BATCH_SIZE, stop))
                optima[rows] = self._select_candidates(
                    candidates, bin_indices[rows] - first_bin, probability[rows, None]
                )
        return optima

    def _select_candidates(
        self, candidates: _Candidates, bin_indices: NDArray[np.intp], probability: Floats
    ) -> Floats:
        """Return each row's candidate of minimum risk, interpolated if the loss is continuous."""
        with np.errstate(invalid="ignore"):
            risk = probability * candidates.nonzero_risk[bin_indices]
            if probability.min() < 1:
                zero_risk = (1 - probability) * candidates.zero_risk[bin_indices]
                risk += np.where(probability < 1, zero_risk, 0)
        risk[np.isnan(risk)] = np.inf
        min_risk = risk.min(axis=1, keepdims=True)
        if np.isinf(min_risk).any():
            low, high = self.transformer.labels[[0, -1]]
            raise ValueError(
                f"The expected value of loss={self.loss!r} is not finite for any prediction of "
                f"some rows. Use a loss that is defined for labels from {low:.6g} to {high:.6g}, "
                "or increase its scale."
            )
        best = (risk <= min_risk + _TIE_TOLERANCE * np.abs(min_risk)).argmax(axis=1)
        p = candidates.predictions
        if self.has_jump:
            return np.asarray(p[bin_indices, best])

        adjacent = np.clip(best + np.array([[-1], [0], [1]]), 0, p.shape[1] - 1)
        refined = _find_vertex(p[bin_indices, adjacent], risk[np.arange(len(risk)), adjacent])
        if not self.has_kink:
            return refined
        is_between_labels = (best > 1) & (best < len(LEVELS))
        return np.where(
            is_between_labels, self.transformer.round_to_label(refined), p[bin_indices, best]
        )

    def _create_candidates(
        self, bins: Distributions, has_zeros: bool
    ) -> tuple[Floats, Floats, Floats]:
        """Return each bin's quadrature labels, their weights, and the candidate predictions."""
        grid = self.table.compute_quantile_grid(bins.location, bins.scale)
        labels = self.transformer.to_label(grid)
        zero = np.zeros((len(labels), 1))
        scaled_means = (labels * QUADRATURE_WEIGHTS).sum(axis=1, keepdims=True) * _MEAN_MULTIPLES
        if self.has_jump:
            levels = np.broadcast_to(_FINE_LEVELS, (len(labels), len(_FINE_LEVELS)))
            labels = self.table.compute_quantiles(bins.location, bins.scale, levels)
            with_zero = np.sort(np.hstack([zero, labels]))
            midpoints = (with_zero[:, 1:] + with_zero[:, :-1]) / 2
            low, high = labels[:, _TAIL_LEVEL_COUNT], labels[:, -1 - _TAIL_LEVEL_COUNT]
            uniform = np.linspace(low, high, _UNIFORM_CANDIDATE_COUNT, axis=1)
            predictions = np.hstack([zero, labels, midpoints, uniform, scaled_means])
            return labels, _FINE_WEIGHTS, predictions
        if self.has_kink:  # The optimum is usually a label, so labels come first and win ties.
            predictions = np.hstack([zero, labels, scaled_means] if has_zeros else [zero, labels])
        else:
            interpolated = self.transformer.inverse_transform(grid[:, ::2])
            predictions = np.sort(np.hstack([zero, interpolated, scaled_means]))
        return labels, QUADRATURE_WEIGHTS, predictions

    def _evaluate_candidates(self, bins: Distributions, has_zeros: bool) -> _Candidates:
        """Compute the risks. The sum over the labels dominates the cost, so it is compiled."""
        labels, weights, p = self._create_candidates(bins, has_zeros)
        candidate_count = p.shape[1]
        columns = [values.repeat(candidate_count) for values in bins.columns.values()]
        total: Floats = np.zeros(p.size)
        for start in range(0, len(weights), _LABELS_PER_PASS):
            levels = slice(start, start + _LABELS_PER_PASS)
            y = labels.T[levels].repeat(candidate_count, axis=1)
            (total,), _ = self._kernel([total, p.ravel(), *columns, *y], *weights[levels])

        loss = self.loss.bind({name: values[:, None] for name, values in bins.columns.items()})
        zero_risk = compute_loss_or_inf(loss, np.zeros_like(p), p)
        return _Candidates(p, total.reshape(p.shape), zero_risk)

    def _add_label_losses(self, total: Array, p: Array, *args: Array) -> tuple[Array]:
        """Add one pass. ``args`` is the loss's columns, labels, weights and the namespace."""
        names = self.loss.columns
        loss = self.loss.bind(dict(zip(names, args, strict=False)))
        labels = args[len(names) : len(names) + _LABELS_PER_PASS]
        for y, weight in zip(labels, args[-1 - _LABELS_PER_PASS : -1], strict=True):
            total = total + weight * compute_loss_or_inf(loss, y, p)
        return (total,)

    def _shift_optima(self, optima: Floats, old_location: Floats, new_location: Floats) -> Floats:
        """Return the predictions that correspond to ``optima`` at slightly different locations."""
        transformer = self.transformer
        low, high = transformer.labels[[0, -1]]

        # The shift is multiplicative for labels of one sign, and additive near a change of sign.
        old_value = transformer.inverse_transform(old_location)
        new_value = transformer.inverse_transform(new_location)
        linear_range = transformer.asinh_scale if low < 0 < high else 0.0
        ratio = (np.abs(optima) + linear_range) / (np.abs(old_value) + linear_range)
        shifted = np.clip(optima + (new_value - old_value) * ratio, min(low, 0), max(high, 0))

        label = transformer.round_to_label(optima)
        transformed = transformer.transform(label)
        shift = new_location - old_location
        if self.has_jump:  # The optimum is at a discontinuity, a fixed distance from a label.
            shifted = transformer.to_label(transformed + shift) + (optima - label)
        elif self.has_kink:
            # A label maps to another label. The limit keeps it within its point mass or mode.
            limit = transformer.to_label(transformed + 2 * shift)
            shifted_label = transformer.round_to_label(shifted)
            shifted_label = shifted_label.clip(np.minimum(label, limit), np.maximum(label, limit))
            shifted = np.where(optima == label, shifted_label, shifted)
        return np.where(optima == 0, 0.0, shifted)


def _find_vertex(p: Floats, risk: Floats) -> Floats:
    """Return the minimum of the parabola through three points, of which the middle is lowest."""
    with np.errstate(all="ignore"):
        left_slope, right_slope = np.diff(risk, axis=0) / np.diff(p, axis=0)
        vertex = (p[0] + p[1]) / 2 - left_slope * (p[2] - p[0]) / (right_slope - left_slope) / 2
    return np.asarray(np.where(np.isfinite(vertex), vertex, p[1]))
