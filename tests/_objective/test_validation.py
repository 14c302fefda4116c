"""Each error names a fix that works."""

import numpy as np
import pytest

import boostloss as bl
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_objective_model,
    make_regressor,
    make_zero_inflated_data,
)
from tests.objective_helpers import create_objective, each_booster_framework

LOSS = bl.MAAPE()
X, Y = make_lognormal_data(500)


def has_low_loss(model, y=Y):
    return compute_mean_loss(LOSS, y, model.fit(X, y).predict(X)) < 0.3


@pytest.mark.parametrize("is_wrapped", [False, True])
@each_booster_framework
def test_restrictive_max_delta_step_raises(framework, is_wrapped):
    model = make_objective_model(
        framework,
        LOSS,
        Y,
        50,
        objective=create_objective(framework, LOSS, is_wrapped),
        max_delta_step=0.7,
    )
    with pytest.raises(ValueError, match=r"max_delta_step=0\.7.*Omit it"):
        model.fit(X, Y)
    assert has_low_loss(model, Y / 100)


def test_label_on_domain_boundary_raises(framework):
    (X, y), loss = make_zero_inflated_data(500), bl.Tweedie()
    with pytest.raises(ValueError, match=r"above 0.*BoostedRegressor"):
        make_objective_model(framework, loss, y).fit(X, y)
    p = bl.BoostedRegressor(make_regressor(framework, 30), loss).fit(X, y).predict(X)
    assert compute_mean_loss(loss, y, p) < 0.7 * compute_mean_loss(
        loss, y, np.full_like(y, y.mean())
    )
