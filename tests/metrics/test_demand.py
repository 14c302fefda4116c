import numpy as np
import pytest

from boostloss import metrics as m


def test_adi_and_cv2_reference_values():
    y = [0, 0, 3, 0, 0, 5, 0, 0, 0, 0]
    assert (m.adi(y), m.cv2(y)) == (5.0, 0.0625)
    assert np.isnan([m.adi([0, 0]), m.cv2([0, 0])]).all()


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([4, 5, 6], "smooth"),
        ([1, 1, 20], "erratic"),
        ([0, 4, 0, 5], "intermittent"),
        ([0, 1, 0, 20], "lumpy"),
        ([0, 0], "zero"),
        ([1] * 25 + [0] * 8, "smooth"),  # ADI is exactly 1.32.
        ([3, 17], "smooth"),  # CV^2 is exactly 0.49.
        ([0.3, 1.7], "smooth"),
        ([-5, 5], "smooth"),
    ],
)
def test_demand_class_reference_values(y, expected):
    assert m.demand_class(y) == expected


def test_matrix_input_raises():
    with pytest.raises(ValueError, match="one series"):
        m.adi([[1, 2], [3, 4]])


def test_cv2_of_constant_demand_is_non_negative():
    assert all(0 <= m.cv2([value] * 7) < 1e-14 for value in np.linspace(0.1, 5, 50))


def test_class_at_cv2_cutoff_is_scale_invariant():
    assert {m.demand_class([3 * unit, 17 * unit]) for unit in np.linspace(0.1, 5, 50)} == {"smooth"}
