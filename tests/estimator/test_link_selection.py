import numpy as np
import pytest

import boostloss as bl
from tests.estimator_helpers import MAGNITUDES, create_regressor, cycle_frameworks
from tests.frameworks import (
    make_lognormal_data,
    make_regressor,
    make_segmented_data,
    make_zero_inflated_data,
)


@cycle_frameworks(link=["log", "identity"])
def test_intercept_is_near_labels(framework, link):
    X, y = make_lognormal_data()
    y = 1e6 + 1000 * y
    assert create_regressor(framework, 5, link=link).fit(X, y).predict(X) == pytest.approx(
        y, rel=0.3
    )


def test_link_and_clipping_follow_label_signs():
    X, y = make_lognormal_data()
    assert create_regressor("lightgbm", 3).fit(X, y).link_ == "log"
    signed = create_regressor("lightgbm").fit(X, y - 20)
    assert (signed.link_, signed.non_negative_) == ("identity", False)
    assert signed.predict(X).min() < -10
    X, y = make_zero_inflated_data()
    for link in "identity", "log":
        assert (
            create_regressor("lightgbm", loss=bl.Squared(), link=link).fit(X, y).predict(X).min()
            >= 0
        )


def test_sum_loss_intercept_is_near_labels(framework):
    X, y = make_lognormal_data()
    p = create_regressor(framework, 5, bl.MAAPE() + bl.Squared()).fit(X, 5e4 * y).predict(X)
    assert np.median(p) == pytest.approx(5e4 * np.median(y), rel=0.2)


@cycle_frameworks(
    case=[(bl.Squared(), 1.03), (bl.Absolute(), 1), (bl.Huber(), 1.02), (bl.Pinball(0.9), 1.38)]
)
def test_regressor_fits_each_segment(framework, case):
    loss, expected_factor = case
    X, y, segment = make_segmented_data(MAGNITUDES, 1200, noise=0.25)
    p = (
        bl.BoostedRegressor(make_regressor(framework, 60, learning_rate=0.25), loss)
        .fit(X, y)
        .predict(X)
    )
    actual = np.bincount(segment, p) / np.bincount(segment)
    assert actual == pytest.approx(expected_factor * MAGNITUDES, rel=0.3)


def test_narrow_labels_keep_identity_link():
    model = bl.BoostedRegressor(make_regressor("lightgbm", 10), bl.Squared())
    X, y = make_lognormal_data(300)
    assert model.fit(X, 100 + y).link_ == "identity"


def test_held_out_loss_can_select_identity_link():
    X = np.random.default_rng(0).exponential(size=(2000, 2)) ** 2
    model = bl.BoostedRegressor(make_regressor("lightgbm", 5, learning_rate=0.3), bl.Squared())
    assert model.fit(X, X.clip(max=4).sum(axis=1)).link_ == "identity"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_squared_preserves_total_of_rare_large_labels(name, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 4))
    y = (rng.lognormal(7 + 0.5 * X[:, 0], 1.3) * (rng.random(6000) < 0.05))[:2000]
    model = bl.BoostedRegressor(make_regressor(name), bl.Squared()).fit(X[:2000], y)
    assert model.predict(X[2000:]).mean() == pytest.approx(y.mean(), rel=0.2)
