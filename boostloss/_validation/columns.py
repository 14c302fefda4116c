"""Read the columns that a loss names, such as a price or a capacity for each row."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from boostloss._typing import Floats
from boostloss._validation.inputs import to_float_array

type Columns = dict[str, Floats]
"""The columns that a loss reads, by name. All values are finite, and a boolean is 0 or 1."""


def read_columns(
    source: Any, names: Sequence[str], row_count: int, argument: str = "columns"
) -> Columns:
    """Read the named columns of a frame or a mapping. Rows are matched by position, not by index.

    ``argument`` is the name of ``source`` in error messages.
    """
    if not names:
        return {}
    check_column_names(source, names, argument)
    return {name: _read_column(source[name], name, row_count) for name in names}


def check_column_names(source: Any, names: Sequence[str], argument: str = "columns") -> None:
    """Raise unless the source is a frame or a mapping that has all these columns."""
    if source is None:
        raise create_missing_columns_error(names)
    if isinstance(source, Mapping):
        available_names = list(source)
    elif hasattr(source, "columns"):
        # The attribute "columns" of an Arrow table holds the arrays, and not their names.
        available_names = list(getattr(source, "column_names", source.columns))
    else:
        raise ValueError(
            f"The loss reads the column {names[0]!r} by name, but {argument} is of the type "
            f"{type(source).__name__}, which has no names. Pass a pandas or polars frame."
        )
    for name in names:
        if name not in available_names:
            close_matches = get_close_matches(name, list(map(str, available_names)), n=1)
            hint = f" Is it {close_matches[0]!r}?" if close_matches else ""
            raise ValueError(
                f"The loss reads the column {name!r}, which {argument} lacks.{hint} Add the "
                "column, or rename that parameter of the loss, or give the parameter a default."
            )


def create_missing_columns_error(names: Sequence[str]) -> ValueError:
    return ValueError(
        f"The loss reads the column {names[0]!r}, as that parameter has no default. Pass a frame "
        "that has it as columns=, or give the parameter a default."
    )


def create_text_column_error(name: str) -> ValueError:
    return ValueError(
        f"The column {name!r} holds text, but the loss needs numbers or booleans. Convert it."
    )


def _read_column(values: Any, name: str, row_count: int) -> Floats:
    array = values if np.ma.isMaskedArray(values) else np.asarray(values)
    is_text = array.dtype.kind in "SUT" or (
        array.dtype == object and any(isinstance(value, str | bytes) for value in array.flat)
    )
    if is_text:
        raise create_text_column_error(name)
    subject = f"The column {name!r}"
    # A scalar is broadcast to every row.
    floats = to_float_array(array if array.ndim else np.full(row_count, array), subject)
    if floats.shape != (row_count,):
        raise ValueError(
            f"{subject} has the shape {array.shape}, but there are {row_count} rows. Its length "
            "must be that of the labels."
        )
    return np.ascontiguousarray(floats)
