import numpy as np
import pytest

from boostloss import metrics as m


def test_percent_better_treats_rounding_error_as_tie():
    assert m.percent_better([0.2], [0.3], y_reference=[0.1]) == 0
    assert m.percent_better_mae([0, 1] * 3, [0.7] * 6, y_reference=[0] * 6) == 0


@pytest.mark.parametrize(
    ("name", "y", "p", "kwargs", "expected"),
    [
        ("mase", [0, 2], [1, 1], {"y_train": [0, 0, 0, 2, 0, 1]}, 1.0),
        ("rmsse", [0, 2], [1, 1], {"y_train": [0, 0, 0, 2, 0, 1]}, 0.7453559925),
    ],
)
def test_reference_values(name, y, p, kwargs, expected):
    assert getattr(m, name)(y, p, **kwargs) == pytest.approx(expected, abs=1e-10)


def test_percent_better_mse_treats_rounding_error_as_tie():
    assert m.percent_better_mse([0.2], [0.3], y_reference=[0.1]) == 0


def test_float32_reference_widens_tie_tolerance():
    assert m.percent_better([0.2], [0.1], y_reference=np.float32([0.3])) == 0


def test_mase_is_nan_if_history_varies_by_rounding_error():
    assert np.isnan(m.mase([1], [2], y_train=[0.3, 0.1 + 0.2, 0.3]))


def test_percent_better_mae_treats_rounding_error_as_tie():
    assert m.percent_better_mae([0.2], [0.3], y_reference=[0.1]) == 0
