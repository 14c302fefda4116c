"""Validate user input, and compute statistics of labels.

``inputs`` and ``columns`` convert lists, arrays and frames to finite floats, or raise an error that
names the cause. Each statistic in ``labels`` is built from sums over rows, so it is the same for an
array, the workers of a cluster and a Dask collection. ``sampling`` selects rows deterministically.
"""

from boostloss._validation.columns import (
    Columns,
    check_column_names,
    create_missing_columns_error,
    create_text_column_error,
    read_columns,
)
from boostloss._validation.inputs import (
    check_finite,
    check_labels_and_predictions,
    check_non_negative,
    check_not_masked,
    check_output_size,
    check_sample_weight,
    copy_to_host,
    get_device_context,
    to_float_array,
)
from boostloss._validation.labels import Labels, LocalLabels, WorkerLabels, create_labels
from boostloss._validation.sampling import sample_column_rows, sample_row_indices, take_rows

__all__ = [
    "Columns",
    "Labels",
    "LocalLabels",
    "WorkerLabels",
    "check_column_names",
    "check_finite",
    "check_labels_and_predictions",
    "check_non_negative",
    "check_not_masked",
    "check_output_size",
    "check_sample_weight",
    "copy_to_host",
    "create_labels",
    "create_missing_columns_error",
    "create_text_column_error",
    "get_device_context",
    "read_columns",
    "sample_column_rows",
    "sample_row_indices",
    "take_rows",
    "to_float_array",
]
