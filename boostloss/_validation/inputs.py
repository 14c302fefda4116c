"""Convert user input to finite float arrays, or raise an error that names the cause."""

import math
from contextlib import AbstractContextManager, nullcontext
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boostloss._typing import Floats

MAX_OUTPUT_VALUES = 1_000_000_000
"""8 GB in float64."""


def to_float_array(values: ArrayLike, name: str) -> Floats:
    """Return finite float32 or float64 values, without a copy where they already are."""
    check_not_masked(values, name)
    array = np.asarray(copy_to_host(values))
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")
    if array.dtype not in (np.float32, np.float64):
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must hold numbers and no missing values ({error}). "
                "Convert it, and impute or drop the missing rows."
            ) from error
    if array.size == 0:
        raise ValueError(f"{name} is empty. Pass at least one row.")
    check_finite(array, name)
    return array[:, 0] if array.shape[1:] == (1,) else np.atleast_1d(array)


def is_on_device(values: object) -> bool:
    """Return whether ``values`` is a CuPy array, without importing CuPy."""
    return type(values).__module__ == "cupy"


def get_device_context(values: Any) -> AbstractContextManager[Any]:
    """Return a context that allocates CuPy arrays on the GPU of ``values``, if it has one."""
    return values.device if is_on_device(values) else nullcontext()


def copy_to_host(values: Any) -> Any:
    """Convert a CuPy array to NumPy, and return any other value unchanged."""
    return values.get() if is_on_device(values) else values


def check_not_masked(values: ArrayLike, name: str) -> None:
    """Raise if any value is masked. Call it before a conversion, which discards the mask."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Impute them, or drop those rows.")


def check_finite(array: Floats, name: str) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        rows = np.nonzero(~np.atleast_1d(finite))[0]
        raise ValueError(
            f"{name} has {rows.size} NaN or infinite values, the first in row {rows[0]}. "
            "Impute them, or drop those rows."
        )


def check_labels_and_predictions(y: ArrayLike, p: ArrayLike) -> tuple[Floats, Floats]:
    """Return labels and predictions of one shape."""
    labels, predictions = (
        to_float_array(y, "y (the labels)"),
        to_float_array(p, "p (the predictions)"),
    )
    if labels.shape != predictions.shape:
        raise ValueError(
            f"Labels and predictions differ in length or shape: {labels.shape} and "
            f"{predictions.shape}. Pass one prediction for each label."
        )
    return labels, predictions


def check_sample_weight(sample_weight: ArrayLike | None, row_count: int) -> Floats | None:
    """Return one non-negative weight per row, at least one of them positive."""
    if sample_weight is None:
        return None
    weights = to_float_array(sample_weight, "sample_weight")
    if weights.shape != (row_count,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but the labels have length {row_count}. "
            "Pass one weight for each row."
        )
    check_weight_signs(has_negative=bool(weights.min() < 0), has_positive=bool(weights.max() > 0))
    return weights


def check_weight_signs(*, has_negative: bool, has_positive: bool) -> None:
    if has_negative:
        raise ValueError(
            "sample_weight has negative values. Expected weights >= 0; 0 excludes a row."
        )
    if not has_positive:
        raise ValueError("sample_weight is all zero. Give at least one row a positive weight.")


def check_non_negative(value: object, name: str) -> float:
    """Return a parameter as a finite, non-negative float."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value}.")
    return float(value)


def check_output_size(
    size: int, description: str, hint: str, limit: int = MAX_OUTPUT_VALUES
) -> None:
    """Raise if ``size`` exceeds ``limit``. ``description`` says what would have that size."""
    if size > limit:
        raise ValueError(f"{description} is {size:,}, above the limit of {limit:,}. {hint}")
