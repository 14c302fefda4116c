import numpy as np
import pytest

import boostloss as bl
from boostloss._backends.lightgbm.hessian_correction import (
    compute_deficits,
    find_unscaled_range,
    rescale_group_hessians,
)
from boostloss._objective.scaling import GradientHistogram
from tests.frameworks import (
    compute_mean_loss,
    make_objective_model,
    make_regressor,
    make_segmented_data,
)
from tests.objective_helpers import create_objective

LOSS = bl.MAAPE()


@pytest.mark.parametrize("values", [[1], [1, 3, 900], [1, 2.0**60], np.geomspace(1, 1e4, 300)])
def test_trimming_preserves_deficits(values):
    rng = np.random.default_rng(0)
    magnitudes = rng.choice(values, 2000).astype(float)
    full = GradientHistogram.from_rows(
        magnitudes, np.ones(2000), rng.normal(size=2000), magnitudes**-2
    )
    trimmed = GradientHistogram.from_sums(np.array(full))
    assert trimmed.top_hessian == full.top_hessian
    short, long = (compute_deficits(histogram, 20, True) for histogram in (trimmed, full))
    np.testing.assert_array_equal(np.pad(short, (0, len(long) - len(short)), "edge"), long)


def test_rescaling_preserves_group_step():
    rng = np.random.default_rng(0)
    magnitudes = np.repeat([1.0, 64.0], 500)
    original = np.array([rng.normal(size=1000), magnitudes**-2])
    histogram = GradientHistogram.from_rows(magnitudes, np.ones(1000), *original)
    deficits = compute_deficits(histogram, 20, has_kink=True)
    derivatives = original.copy()
    rescale_group_hessians(derivatives, np.arange(1000), magnitudes, deficits)
    assert np.array_equal(derivatives[:, :500], original[:, :500])
    gradient, hessian = derivatives[:, 500:].sum(axis=1)
    assert gradient / hessian == pytest.approx(original[0, 500:].sum() / original[1, 500:].sum())
    assert hessian == pytest.approx(2 * 20 / 500 * original[1].sum())  # Two leaves of 20 rows.
    low, high = find_unscaled_range(deficits)
    assert low == 0
    assert 1 < high < 64


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_unreachable_group_raises(is_wrapped):
    X, y, _ = make_segmented_data([1, 1000], rows=600)
    sampling = {"colsample_bytree": 0.7}
    model = make_objective_model(
        "lightgbm", LOSS, y, objective=create_objective("lightgbm", LOSS, is_wrapped), **sampling
    )
    with pytest.raises(ValueError, match=r"no leaf.*column sampling.*BoostedRegressor"):
        model.fit(X, y)
    estimator = bl.BoostedRegressor(make_regressor("lightgbm", **sampling), LOSS)
    models = (
        model.set_params(colsample_bytree=1.0),
        estimator,
        make_regressor("lightgbm", objective="l1", **sampling),
    )
    unsampled, estimator_loss, l1 = (
        compute_mean_loss(LOSS, y, model.fit(X, y).predict(X)) for model in models
    )
    assert unsampled < 0.05
    assert estimator_loss < l1


def test_lower_group_has_deficit():
    magnitudes, hessian = np.repeat([1.0, 64.0], 500), np.repeat([1e-4, 1.0], 500)
    gradient = hessian * np.tile([1, -1], 500)
    histogram = GradientHistogram.from_rows(magnitudes, np.ones(1000), gradient, hessian)
    deficits = compute_deficits(histogram, 20, has_kink=True)
    assert deficits[0] == pytest.approx(2 * 20 / 500 * hessian.sum() / hessian[:500].sum())
    assert (deficits[1:] == 1).all()
