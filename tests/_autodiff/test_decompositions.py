import pytest

from tests.formula_checks import assert_traced_derivatives
from tests.sample_losses import COMPOSITE_FORMULAS


@pytest.mark.parametrize("function", COMPOSITE_FORMULAS)
def test_decompositions_match_numpy(function):
    assert_traced_derivatives(function)
