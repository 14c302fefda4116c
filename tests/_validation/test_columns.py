import numpy as np
import pandas as pd
import pytest

from boostloss._validation import read_columns


def test_columns_are_read_by_position():
    frame = pd.DataFrame({"flag": [True, False]}, index=[1, 0])
    assert read_columns(frame, ["flag"], 2)["flag"].tolist() == [1, 0]


def test_scalar_column_is_broadcast():
    assert read_columns({"price": 3}, ["price"], 2)["price"].tolist() == [3, 3]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "columns="),
        (np.ones((2, 1)), "ndarray"),
        ({"prize": [1, 2]}, "Is it 'prize'"),
        ({"price": np.array([1, "2"], object)}, "holds text"),
        ({"price": np.ma.masked_equal([1, 2], 2)}, "masked"),
        ({"price": [1, 2, 3]}, r"shape \(3,\).*2 rows"),
    ],
)
def test_invalid_column_raises(source, message):
    with pytest.raises(ValueError, match=message):
        read_columns(source, ["price"], 2)
