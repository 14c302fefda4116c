import numpy as np
import pytest

import boostloss as bl
from tests.estimator_helpers import DATASETS, fit_distribution, make_distribution_data


@pytest.mark.parametrize("dataset", DATASETS)
def test_optimum_matches_known_statistic(dataset):
    model, (X, y) = fit_distribution(dataset), make_distribution_data(dataset, 1000, 1)
    for loss, expected in [
        (bl.Squared(), model.predict(X)),
        (bl.Pinball(0.9), model.predict_quantiles(X, 0.9)[:, 0]),
        (bl.Absolute(), model.predict_quantiles(X, 0.5)[:, 0]),
    ]:
        assert np.abs(model.predict(X, loss=loss) - expected).mean() < 0.025 * y.std()


@pytest.mark.parametrize(
    "loss",
    [
        bl.MAAPE(),
        bl.MAAPE(1).asymmetric(under=4),
        bl.ScaledSquared(1),
        bl.Tweedie(),
        bl.SquaredLog(),
        0.7 * bl.MAAPE(1) + 0.3 * bl.Squared(scale=2),
        bl.from_function(lambda y, p: np.exp((p - y) / 3) - (p - y) / 3 - 1),
    ],
    ids=range(7),
)
def test_optimum_minimizes_sample_risk(loss):
    model, X = fit_distribution("counts"), make_distribution_data("counts", 8, 1)[0]
    for p, labels in zip(model.predict(X, loss=loss), model.sample(X, 8000, 0), strict=True):
        values, counts = np.unique(labels, return_counts=True)
        grid = np.r_[p, 0, np.arange(1, 300) / 20]
        with np.errstate(all="ignore"):
            risks = loss.evaluate(values + 0 * grid[:, None], grid[:, None], np, 0) @ counts
        assert risks[0] < 1.02 * np.nanmin(risks)


@pytest.mark.parametrize(
    ("dataset", "cost"),
    [
        ("counts", lambda y, p: 1.0 * (abs(p - y) > 1)),
        ("counts", lambda y, p: 1.0 * (abs(p - y) > 0.5)),
        ("counts", lambda y, p: abs(p - y) + 8 * (p < y)),
        ("heavy tail", lambda y, p: 1.0 * (abs(p - y) > 0.2 * abs(y))),
        ("both signs", lambda y, p: (p - y) ** 2 * np.where(p * y < 0, 4, 1)),
    ],
    ids=["within 1", "within a half", "fee", "within 20%", "wrong sign"],
)
def test_discontinuous_loss_optimum(dataset, cost):
    model, X = fit_distribution(dataset), make_distribution_data(dataset, 12, 1)[0]
    draws = model.sample(X, 4000, 0)
    risk = cost(draws, model.predict(X, bl.from_function(cost))[:, None]).mean(axis=1)
    min_risk = np.min([cost(draws, p).mean(axis=1) for p in np.arange(-80, 200) / 10], axis=0)
    assert risk.mean() < 1.02 * min_risk.mean()
