"""The surrogate objective with its row kernel on a GPU. Importing this module requires CuPy."""

from contextlib import suppress

import cupy
import numpy as np

from boostloss._backends.xgboost.surrogate import XGBoostObjective
from boostloss._jit.cuda import Kernel
from boostloss._jit.threads import SINGLE_THREAD, ThreadPool
from boostloss._objective.booster_state import BoosterState
from boostloss._objective.surrogate import Schedule
from boostloss._typing import Array, Floats
from boostloss._validation import WorkerLabels


class CudaObjective(XGBoostObjective):
    """A copy of an objective that stores its labels on a device, and returns CuPy arrays."""

    def __init__(self, objective: XGBoostObjective, labels: WorkerLabels, device: int) -> None:
        vars(self).update(vars(objective))
        self.device = cupy.cuda.Device(device)
        with self.device:
            column_count = 2 + len(labels.row_arrays)
            self._device_kernel = Kernel(
                self._evaluate_row, column_count, len(Schedule._fields), len(labels.y)
            )
            self._y = cupy.asarray(labels.y, np.float32)
            self._row_arrays = [cupy.asarray(values, np.float32) for values in labels.row_arrays]

    def __call__(self, labels: WorkerLabels, raw_prediction: Array, state: BoosterState) -> Array:
        with self.device:
            # The initial step is computed once, in NumPy.
            is_on_host = self._has_initial_step and not state.round_index
            convert = cupy.asnumpy if is_on_host else cupy.asarray
            return cupy.asarray(super().__call__(labels, convert(raw_prediction), state))

    def _run_kernel(
        self,
        y: Floats,
        raw_prediction: Array,
        row_arrays: list[Floats],
        schedule: Schedule,
        thread_pool: ThreadPool = SINGLE_THREAD,
    ) -> Array:
        raw_prediction = cupy.asarray(raw_prediction, np.float32)
        columns = [self._y, raw_prediction, *self._row_arrays]
        derivatives, is_finite = self._device_kernel(columns, *schedule)
        if is_finite:
            return derivatives
        # The CPU kernel raises an error that names the cause.
        return cupy.asarray(super()._run_kernel(y, raw_prediction.get(), row_arrays, schedule))

    def _take_rows(self, values: Array, row_indices: Array) -> Array:
        return cupy.asnumpy(values.take(row_indices, axis=-1))


def copy_to_device(
    objective: XGBoostObjective, labels: WorkerLabels, device: int
) -> XGBoostObjective:
    """Return a ``CudaObjective``, or ``objective`` if its loss calls a NumPy-only function."""
    with suppress(TypeError, AttributeError):
        return CudaObjective(objective, labels, device)
    return objective
