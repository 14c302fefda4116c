import math

import numpy as np
import pytest

from boostloss._objective.link import IdentityLink, LogLink


@pytest.mark.parametrize("link", [IdentityLink(), LogLink(shift=2.0)], ids=repr)
@pytest.mark.parametrize("p", [-1.0, 0.0, 7.0])
def test_from_margin_inverts_to_margin(link, p):
    assert link.from_margin(link.to_margin(p), np) == pytest.approx(p)


def test_prediction_is_clipped_if_non_negative():
    assert LogLink(shift=2.0, non_negative=True).compute_prediction(0.0) == 0
    assert LogLink(shift=2.0).compute_prediction(0.0) == -1


def test_log_offset_multiplies_predictions():
    link, offset = LogLink(1.5, shift=2.0), math.log(3)
    shifted = link.with_offset(offset)
    expected = 3 * link.compute_prediction(link.intercept)
    assert shifted.compute_prediction(shifted.intercept) == pytest.approx(expected)
