import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix, issparse

from boostloss._backends.dataset import Dataset

X = np.arange(12.0).reshape(6, 2)


def to_pandas(X):
    return pd.DataFrame(X, columns=["a", "b"], index=np.arange(len(X))[::-1])


def to_arrow(X):
    return pa.table({"a": X[:, 0], "b": X[:, 1]})


@pytest.mark.parametrize("convert", [np.asarray, csr_matrix, to_pandas, pl.DataFrame, to_arrow])
def test_nested_subset_selects_by_position(convert):
    data = Dataset(convert(X), X[:, 0], np.arange(1.0, 7), table_columns={"price": X[:, 1]})
    subset = data.take_rows(np.array([1, 2, 5])).filter_rows(np.array([True, False, True]))
    assert type(subset.X) is type(data.table)
    features = subset.X.toarray() if issparse(subset.X) else np.asarray(subset.X)
    assert features.tolist() == [[2, 3], [10, 11]]
    assert subset.y.tolist() == [2, 10]
    assert subset.columns["price"].tolist() == [3, 11]
    assert subset.weights == pytest.approx([0.5, 1.5])


def test_weighted_statistics():
    data = Dataset(X[:2], np.array([0.0, 4.0]), np.array([1.5, 0.5]))
    assert data.compute_mean(data.y) == 1
    assert data.label_std == pytest.approx(np.sqrt(3))
    assert data.effective_sample_size == pytest.approx(1.6)
