import numpy as np
import pytest

import boostloss as bl
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.properties import LossProperties
from boostloss._validation import create_labels
from tests.frameworks import make_lognormal_data, make_objective_model, make_regressor

LOSS = bl.MAAPE()
X, Y = make_lognormal_data(500)


def test_flat_loss_raises(framework):
    loss = bl.from_function(lambda y, p: 1.0 * (np.abs(p - y) > 1), name="misses")
    with pytest.raises(ValueError, match=r"flat.*increases with the error"):
        make_objective_model(framework, loss, Y).fit(X, Y)
    with pytest.raises(ValueError, match=r"flat.*increases with the error"):
        bl.BoostedRegressor(make_regressor(framework), loss).fit(X, Y)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (bl.MAAPE(), {"is_relative", "is_redescending", "has_kink", "is_flat_at_zero"}),
        (bl.Squared(), {"is_weighted_square", "is_steep"}),
        (bl.Absolute(), {"has_kink"}),
        (bl.Pinball(0.6), {"has_kink", "is_asymmetric"}),
    ],
    ids=lambda value: "flags" if isinstance(value, set) else repr(value),
)
def test_flags_of_named_losses(loss, expected):
    histogram = LabelHistogram.from_labels(create_labels(Y, None))
    properties = LossProperties.from_loss(loss.resolve(Y), histogram)
    assert {name for name, value in properties._asdict().items() if value is True} == expected
