import pytest

import boostloss as bl
from tests.frameworks import compute_mean_loss, make_lognormal_data, make_regressor
from tests.objective_helpers import create_objective

LOSS = bl.MAAPE()
X, Y = make_lognormal_data(500)


def has_low_loss(model, y=Y):
    return compute_mean_loss(LOSS, y, model.fit(X, y).predict(X)) < 0.3


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_large_base_score_raises(is_wrapped):
    model = make_regressor(
        "xgboost", 30, objective=create_objective("xgboost", LOSS, is_wrapped), base_score=0.5
    )
    with pytest.raises(ValueError, match=r"base_score.*xgboost\.params"):
        model.fit(X, 1e-7 * Y)
    assert has_low_loss(model.set_params(**bl.xgboost.params(LOSS, 1e-7 * Y)), 1e-7 * Y)


def test_gain_overflow_raises():
    with pytest.raises(ValueError, match="unit"):
        bl.xgboost.params(LOSS, [1e20, 2e20])


@pytest.mark.parametrize(
    ("scale", "rows"),
    [
        *((scale, 200) for scale in (1e-5, 1e-3, 0.003, 0.01, 0.1, 1, 1e3, 1e7)),
        (0.003, 3000),
        (0.01, 3000),
    ],
)
def test_default_base_score_converges_or_raises(scale, rows):
    X, y = make_lognormal_data(rows)
    model = make_regressor("xgboost", 200, objective=bl.xgboost.objective(bl.MAAPE()))
    try:
        converged = bl.metrics.maape(y * scale, model.fit(X, y * scale).predict(X)) < 0.25
    except ValueError as error:
        converged = scale < 0.01 and "base_score" in str(error)
    assert converged
