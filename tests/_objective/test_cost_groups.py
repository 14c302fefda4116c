import numpy as np
import pytest

import boostloss as bl
from boostloss._objective.cost_groups import assign_cost_groups
from tests.estimator_helpers import (
    COLUMN_FRAMEWORKS,
    COST,
    assert_coverage_by_price,
    create_base_estimator,
    make_market_data,
)


@pytest.mark.parametrize("framework", COLUMN_FRAMEWORKS)
def test_regressor_coverage_by_price(framework):
    model = bl.BoostedRegressor(create_base_estimator(framework, rounds=100), COST).fit(
        *make_market_data(6000)
    )
    assert_coverage_by_price(model.predict)


def test_groups_follow_log_cost_ratio():
    groups = assign_cost_groups(COST, {"price": np.array([1, 1.05, 2, 0.25, 1e9])}, 10.0)
    assert (groups - groups[0]).tolist() == [0, 0, 2, -4, 20]
