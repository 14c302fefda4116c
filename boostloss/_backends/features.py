"""Convert features to types that all three frameworks accept, with stable category codes."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import check_array

from boostloss._validation import copy_to_host

type Categories = dict[int, NDArray[Any]]
"""The categories of each categorical column, by column index."""

_SUPPORTED_DTYPES = (
    *(nw.Float64, nw.Float32, nw.Boolean, nw.Int64, nw.Int32, nw.Int16, nw.Int8),
    *(nw.UInt64, nw.UInt32, nw.UInt16, nw.UInt8),
)


def check_features(X: Any, is_training: bool) -> Any:
    """Return a frame, an array or a CSR matrix. The frameworks validate its values."""
    if hasattr(X, "columns"):
        return X
    X = copy_to_host(X)
    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    is_float_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"
    if is_training or not is_float_matrix:
        has_text = isinstance(X, list) and np.asarray(X[:1]).dtype.kind == "U"
        X = check_array(
            X,
            accept_sparse="csr",
            accept_large_sparse=False,
            dtype=object if has_text else None,
            ensure_all_finite=False,
            ensure_min_samples=2 if is_training else 1,
        )
    if not issparse(X):
        return X.view()  # CatBoost makes an array read-only.
    # CatBoost does not support SciPy's sparse arrays, and LightGBM requires floats.
    X = csr_matrix(X, dtype=X.dtype if X.dtype.kind == "f" else np.float32)
    if not X.has_canonical_format:  # As after column indexing. XGBoost would corrupt its memory.
        X = X.copy()
        X.sum_duplicates()
    return X


def find_categorical_indices(X: Any) -> list[int]:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return []
    dtypes = frame.schema.values()
    return [index for index, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)]


def find_categories(X: Any) -> Categories:
    categories = {}
    for index in find_categorical_indices(X):
        column = nw.from_native(X, eager_only=True)[:, [index]]
        values = _to_categorical(column.to_pandas().iloc[:, 0]).cat.categories.to_numpy()
        if column.schema.dtypes() == [nw.Categorical] and not is_pandas_dataframe(X):
            values = np.sort(values)  # As pandas does. Their order here is arbitrary.
        if values.dtype.kind == "f" and not (values % 1).any():
            values = values.astype(np.int64)  # Integers that a missing value promoted to float.
        categories[index] = values
    return categories


def encode_categories(X: Any, categories: Categories) -> Any:
    """Give each category its code from training, and treat an unseen one as missing."""
    if not is_pandas_dataframe(X):
        # LightGBM and CatBoost crash on the categorical columns of other frames.
        if not (hasattr(X, "columns") and (categories or find_categorical_indices(X))):
            return X
        X = nw.from_native(X, eager_only=True).to_pandas()
    columns = {i: _set_categories(X.iloc[:, i], values) for i, values in categories.items()}
    for index, dtype in enumerate(X.dtypes):
        # Booleans with missing values have an extension dtype or the object dtype.
        if index not in columns and str(dtype) in ("boolean", "bool[pyarrow]", "object"):
            column = X.iloc[:, index]
            if _is_boolean(column):
                columns[index] = column.to_numpy(np.float32, na_value=np.nan)
    return replace_columns(X, columns)


def convert_dtypes(X: Any, supports_text: bool) -> Any:
    """Cast unsupported numeric dtypes to float, and reject others, which can crash a framework."""
    if is_pandas_dataframe(X):
        if supports_text:  # The framework validates the columns against its own parameters.
            return X
        indices = [i for i, dtype in enumerate(X.dtypes) if not _is_supported_in_pandas(dtype)]
        return replace_columns(X, {index: _to_floats(X.iloc[:, index]) for index in indices})
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return X.astype(np.float64) if X.dtype == object and not supports_text else X
    has_text = False
    for name, dtype in frame.schema.items():
        if type(dtype) in _SUPPORTED_DTYPES:
            continue
        if dtype.is_numeric() or dtype == nw.Unknown:  # An all-null column is Unknown.
            frame = frame.with_columns(frame[name].cast(nw.Float64))
        elif supports_text and not dtype.is_temporal():
            has_text = True
        else:
            raise _create_dtype_error(name, dtype)
    return frame.to_pandas() if has_text else frame.to_native()


def replace_columns(frame: Any, columns: dict[int, Any]) -> Any:
    """Return a shallow copy of a pandas frame with the columns at these indices replaced."""
    frame = frame.copy(deep=False) if columns else frame
    for index, column in columns.items():
        frame.isetitem(index, column)
    return frame


def _to_categorical(column: Any) -> Any:
    """Convert a pandas series to the ``category`` dtype, also from an Arrow dictionary."""
    if column.dtype.name.startswith("dictionary"):
        column = column.astype(object).where(column.notna(), None).infer_objects()
    return column.astype("category")


def _set_categories(column: Any, expected: NDArray[Any]) -> Any:
    column = _to_categorical(column).cat.remove_unused_categories()
    actual = column.cat.categories
    if len(actual) and len(expected) and isinstance(actual[0], str) != isinstance(expected[0], str):
        raise ValueError(
            f"Column {column.name!r} had categories such as {expected[0]!r} in training, and now "
            f"has {actual[0]!r}. Convert it to the same type."
        )
    return column.cat.set_categories(expected)


def _is_boolean(column: Any) -> bool:
    from pandas.api.types import infer_dtype  # pandas is optional.

    return infer_dtype(column) == "boolean" or bool(column.dtype == object and column.isna().all())


def _is_supported_in_pandas(dtype: Any) -> bool:
    return "[pyarrow]" not in dtype.name if dtype.kind in "biuf" else dtype.name == "category"


def _to_floats(column: Any) -> Any:
    from pandas.api.types import infer_dtype

    if infer_dtype(column) not in ("integer", "floating", "mixed-integer-float", "decimal"):
        raise _create_dtype_error(column.name, column.dtype)
    return column.to_numpy(np.float64, na_value=np.nan)


def _create_dtype_error(name: Any, dtype: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} of X has the unsupported dtype {dtype}; expected a numeric, boolean or "
        "categorical dtype. Convert text to a category and timestamps to numeric features, or "
        "drop the column."
    )
