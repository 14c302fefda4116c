"""The gradients and Hessians of one data set in one round, for any loss and link."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from boostloss._jit.kernels import FusedKernel
from boostloss._jit.threads import SINGLE_THREAD, ThreadPool
from boostloss._objective import scaling
from boostloss._objective.booster_state import BoosterState
from boostloss._objective.config import BackendConfig
from boostloss._objective.initial_step import InitialStep
from boostloss._objective.intercept import requires_low_intercept, select_intercept
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.link import IdentityLink
from boostloss._objective.mean_loss import bind_row
from boostloss._objective.properties import LossProperties
from boostloss._objective.scaling import GradientHistogram
from boostloss._objective.step_control import IdentityStepControl, StepControl
from boostloss._objective.surrogate import (
    DAMPING_EXPONENT,
    Schedule,
    Surrogate,
    compute_relaxation,
)
from boostloss._typing import Array, Floats
from boostloss._validation import (
    WorkerLabels,
    check_labels_and_predictions,
    sample_column_rows,
    sample_row_indices,
)
from boostloss.losses.loss import Loss

DEFAULT_STATE = BoosterState(l2_penalty=5)
"""For the scale that is computed before a booster is known. It exceeds the default penalties."""
_MIN_HESSIAN = 1e-30
"""Positive in float32, even after the factor for all rows."""
_MAX_TOP_HESSIAN_RATIO = 4.0
"""Until the trees separate the largest rows, their Hessian is capped at this multiple of its
expected final value."""
_LOW_RESIDUAL_SCALE = 1e-3
"""The relative error of a very accurate model."""


class SurrogateObjective:
    """The training derivatives for one loss and one data set. It is immutable and stores no rows.

    An estimator passes ``step_control``, whose link holds the intercept. Without it, the objective
    is standalone: it serves a user's own booster, and the first tree adds the intercept.
    A loss that reads columns is measured on ``labels``.

    Results hold the gradient and the Hessian as two rows. Each framework has a subclass.
    """

    config: ClassVar[BackendConfig]
    surrogate_class: ClassVar[type[Surrogate]] = Surrogate

    def __init__(
        self,
        loss: Loss,
        histogram: LabelHistogram,
        labels: WorkerLabels | None = None,
        step_control: StepControl | None = None,
        uses_early_stopping: bool = False,
    ) -> None:
        self.loss = loss
        self.label_histogram = histogram
        self.is_standalone = step_control is None
        self.step_control = step_control or IdentityStepControl(IdentityLink())
        self.link = self.step_control.link
        properties = LossProperties.from_loss(loss, histogram, labels)
        self.properties = properties = self.step_control.adapt_properties(properties)
        mean_loss = loss.average_over_columns(sample_column_rows(labels.columns if labels else {}))
        self.intercept = self.link.intercept
        if self.is_standalone:
            self.intercept = select_intercept(mean_loss, histogram, properties)

        # A batched objective's first tree measures the learning rate, unless the intercept is 0.
        has_distant_rows = not self.config.is_batched and requires_low_intercept(
            histogram, properties
        )
        splits_by_label = self.config.requires_split or not self.intercept or has_distant_rows
        self._has_initial_step = self.is_standalone or (
            splits_by_label and not self.link.is_multiplicative
        )
        self._initial_step = InitialStep(
            self.intercept, histogram, self.config.requires_split, splits_by_label
        )

        self.surrogate = self.surrogate_class(
            mean_loss,
            properties,
            self.step_control,
            self.config,
            initial_prediction=float(self.link.from_margin(self.intercept, np)),
            label_spread=histogram.spread,
            damping_exponent=0.0 if uses_early_stopping else DAMPING_EXPONENT,
        )
        self._warm_up_weight = self.step_control.compute_warm_up_weight(histogram, properties)
        self.final_histogram = self._estimate_final_histogram()
        self._static_scale = self._compute_static_scale(DEFAULT_STATE)
        self._kernel = FusedKernel(self._evaluate_row, outputs=2, dtype=np.float32)

    def __call__(self, labels: WorkerLabels, raw_prediction: Floats, state: BoosterState) -> Floats:
        """Return the derivatives of all rows on this worker."""
        if not (self._has_initial_step and self._is_initial_step(labels, raw_prediction, state)):
            return self._compute_derivatives(labels, raw_prediction, state)
        return self._compute_first_derivatives(labels, raw_prediction, state)

    def _compute_derivatives(
        self, labels: WorkerLabels, raw_prediction: Floats, state: BoosterState
    ) -> Floats:
        schedule = self.create_schedule(state)
        derivatives = self._run_kernel(
            labels.y, raw_prediction, labels.row_arrays, schedule, state.thread_pool
        )
        if state.has_global_statistics:
            self._rescale_derivatives(derivatives, labels, raw_prediction, state)
        return derivatives

    def create_schedule(self, state: BoosterState) -> Schedule:
        warm_up_weight = self._warm_up_weight * math.exp(-state.cumulative_learning_rate)
        return Schedule(self._static_scale, warm_up_weight, compute_relaxation(state.learning_rate))

    def _evaluate_row(self, y: Array, raw_prediction: Array, *rest: Any) -> tuple[Array, Array]:
        """Return both derivatives. ``rest`` is ``labels.row_arrays``, a schedule and ``xp``."""
        *arguments, xp = rest
        scalar_count = len(Schedule._fields)
        schedule = Schedule(*arguments[-scalar_count:])
        loss, weight = bind_row(self.loss, arguments[:-scalar_count])
        p = self.link.from_margin(raw_prediction + self.link.intercept, xp)
        gradient, hessian = replace(self.surrogate, loss=loss)(y, p, weight, schedule, xp)
        factor, scale = self.config.sign * weight, schedule.scale
        return factor * (scale * gradient), factor * xp.maximum(scale * hessian, _MIN_HESSIAN)

    def _run_kernel(
        self,
        y: Floats,
        raw_prediction: Floats,
        row_arrays: list[Floats],
        schedule: Schedule,
        thread_pool: ThreadPool = SINGLE_THREAD,
    ) -> Floats:
        derivatives, is_finite = self._kernel(
            [y, raw_prediction, *row_arrays], *schedule, thread_pool=thread_pool
        )
        if not is_finite:
            check_labels_and_predictions(y, raw_prediction)  # It raises if they are the cause.
            raise ValueError(
                f"The training derivatives of {self.loss!r} are NaN or too large for float32. "
                "Scale y toward 1, raise the threshold, or test the loss with check_gradients."
            )
        return derivatives

    def _is_initial_step(
        self, labels: WorkerLabels, raw_prediction: Floats, state: BoosterState
    ) -> bool:
        """Return whether a new model is constant, and a tree must move it or split the rows."""
        is_still_zero = self.config.requires_split and self.is_standalone and raw_prediction[0] == 0
        if not state.learning_rate or (state.round_index and not is_still_zero):
            return False
        first = raw_prediction[:1]
        local_flags = (raw_prediction != first).any(), (first != self.intercept).any()
        has_variation, has_offset = labels.allreduce_sum(np.array(local_flags, np.float64))
        return not has_variation and bool(has_offset or self._initial_step.splits_by_label)

    def _compute_first_derivatives(
        self, labels: WorkerLabels, raw_prediction: Floats, state: BoosterState
    ) -> Floats:
        return self._compute_initial_step(labels.y, raw_prediction, labels.weights, state)

    def _compute_initial_step(
        self, y: Floats, raw_prediction: Floats, weights: Floats | None, state: BoosterState
    ) -> Floats:
        derivatives = self._initial_step(y, self._get_constant_margin(raw_prediction), state)
        if weights is not None:
            derivatives *= weights / self.label_histogram.mean_weight
        return self.config.sign * derivatives

    def _get_constant_margin(self, raw_prediction: Floats) -> float:
        return float(raw_prediction[:1].sum()) + self.link.intercept  # A worker may have no rows.

    def _rescale_derivatives(
        self, derivatives: Floats, labels: WorkerLabels, raw_prediction: Floats, state: BoosterState
    ) -> None:
        """Adapt this round's derivatives to the tree parameters, in place."""
        histogram = self._estimate_histogram(derivatives, labels, raw_prediction)
        if not histogram.hessian.any():  # All sampled rows have a weight of 0.
            return
        if self.properties.is_least_squares:
            # A sampled mean Hessian would shift the penalties from those of built-in squared error.
            (hessian_sum,) = labels.allreduce_sum(
                np.array([float(derivatives[1].sum(dtype=np.float64))])
            )
            ratio = hessian_sum / histogram.hessian.sum()
            histogram = histogram._replace(hessian=ratio * histogram.hessian)
        else:
            histogram = self._correct_hessians(derivatives, raw_prediction, histogram, state)
        top_hessian = min(histogram.top_hessian, _MAX_TOP_HESSIAN_RATIO * self._final_top_hessian)
        derivatives *= self._compute_scale(histogram, top_hessian, state)

    def _correct_hessians(
        self,
        derivatives: Floats,
        raw_prediction: Floats,
        histogram: GradientHistogram,
        state: BoosterState,
    ) -> GradientHistogram:
        """Let a subclass modify ``derivatives`` in place, and return their new histogram."""
        return histogram

    def _estimate_histogram(
        self, derivatives: Floats, labels: WorkerLabels, raw_prediction: Floats
    ) -> GradientHistogram:
        """Return the histogram of all workers' rows, from a sample on each."""
        row_count = len(raw_prediction)
        sample = sample_row_indices(row_count, scaling.SAMPLE_SIZE)
        weights = np.ones(len(sample))
        if labels.weights is not None:
            weights *= labels.weights[sample] / self.label_histogram.mean_weight
        magnitudes = self._compute_relative_magnitudes(self._take_rows(raw_prediction, sample))
        gradient, hessian = self._take_rows(derivatives, sample)
        sums = np.array(GradientHistogram.from_rows(magnitudes, weights, gradient, hessian))
        sums = labels.allreduce_sum(sums * (row_count / max(len(sample), 1)))
        return GradientHistogram.from_sums(sums)

    def _take_rows(self, values: Array, row_indices: Array) -> Array:
        """Return these rows as a NumPy array. A subclass can copy them from a device."""
        return values.take(row_indices, axis=-1)

    def _compute_relative_magnitudes(self, raw_prediction: Floats) -> Floats:
        margin = raw_prediction.astype(np.float64, copy=False) + self.link.intercept
        p = self.link.from_margin(margin, np)
        return np.asarray(self.properties.compute_relative_magnitude(p, np))

    def _compute_static_scale(self, state: BoosterState) -> float:
        """Return the scale from the labels alone. Without global statistics, it is the only one."""
        scale = self._compute_scale(self.final_histogram, self.final_histogram.top_hessian, state)
        return scale / self.label_histogram.mean_weight

    @cached_property
    def _final_top_hessian(self) -> float:
        mean_weight = self.label_histogram.mean_weight
        return self._static_scale * mean_weight * self.final_histogram.top_hessian

    def _compute_scale(
        self, histogram: GradientHistogram, top_hessian: float, state: BoosterState
    ) -> float:
        if self.properties.is_weighted_square:
            # This gives exactly the built-in squared error, with weights of mean 1.
            config = self.config._replace(mean_hessian=1.0)
            return scaling.compute_scale(histogram, np.inf, state, config)
        return scaling.compute_scale(histogram, top_hessian, state, self.config)

    def _estimate_final_histogram(self) -> GradientHistogram:
        """Return the Hessians of a fitted model, at the residual scale that minimizes their sum."""
        bound = max(self.link.min_prediction, self.loss.domain.min_prediction)
        y = np.maximum(self.label_histogram.quantiles, bound + self.properties.min_magnitude / 2)
        counts = np.full(len(y), self.label_histogram.row_count / len(y))
        magnitudes = self.properties.compute_relative_magnitude(y, np)

        def build_histogram(residual_scale: float) -> GradientHistogram:
            weight = 0.0  # No row then contributes to an imbalance.
            with np.errstate(all="ignore"):
                gradient, hessian = self.surrogate.compute_derivatives(
                    y, y, weight, residual_scale, Schedule(), np
                )
            return GradientHistogram.from_rows(magnitudes, counts, 0 * gradient, counts * hessian)

        # A loss that is insensitive to small errors has a Hessian only at an error of about 100%.
        residual_scales = _LOW_RESIDUAL_SCALE, self.config.max_relative_error, 1.0
        histograms = [build_histogram(residual_scale) for residual_scale in residual_scales]
        # So the last histogram is a candidate only if one of the first two is unusable.
        usable = [histogram for histogram in histograms if 0 < histogram.hessian.sum() < np.inf]
        return min(usable[:2] or histograms, key=lambda histogram: float(histogram.hessian.sum()))
