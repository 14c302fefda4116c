import numpy as np
import pandas as pd
import polars as pl
import pytest

import boostloss as bl
from boostloss._validation import check_output_size


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        pd.Series,
        pl.Series,
        pd.DataFrame,
        lambda v: pd.Series(v, dtype="Int64"),
        lambda v: np.array(v, np.uint8),
        lambda v: np.array(v, np.float32),
    ],
)
def test_container_type_does_not_change_result(container):
    y, p = [0, 3, 200], [1, 2, 250]
    expected = bl.ScaledSquared(3).gradient(np.array(y, float), np.array(p, float))
    assert np.array_equal(bl.ScaledSquared().gradient(container(y), container(p)), expected)


def test_output_size_limit_is_inclusive():
    check_output_size(1000, "n_samples", "Reduce it.", limit=1000)
    with pytest.raises(ValueError, match="n_samples is 1,001, above the limit of 1,000"):
        check_output_size(1001, "n_samples", "Reduce it.", limit=1000)
