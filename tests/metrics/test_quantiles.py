import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

from boostloss import metrics as m

rng = np.random.default_rng(0)
Y, WEIGHTS = rng.gamma(2, 1, (2, 4000))
LOWER, UPPER = np.sort(rng.gamma(2, 1, (2, 4000)), axis=0)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.99])
def test_pinball_matches_sklearn(quantile):
    expected = mean_pinball_loss(Y, UPPER, sample_weight=WEIGHTS, alpha=quantile)
    assert m.pinball(Y, UPPER, WEIGHTS, quantile=quantile) == pytest.approx(expected)
    scaled = m.scaled_pinball(Y, UPPER, WEIGHTS, y_train=[0, 4, 0], quantile=quantile)
    assert scaled == pytest.approx(expected / 4)


@pytest.mark.parametrize(("lower", "upper"), [(LOWER, UPPER), (UPPER, LOWER)])
def test_interval_score_matches_pinball_of_bounds(lower, upper):
    pinball_sum = m.pinball(Y, lower, WEIGHTS, quantile=0.1) + m.pinball(
        Y, upper, WEIGHTS, quantile=0.9
    )
    assert m.interval_score(Y, lower, upper, WEIGHTS, level=80) == pytest.approx(10 * pinball_sum)


def test_wql_matches_normalised_pinball():
    losses = [
        mean_pinball_loss(Y, forecast, sample_weight=WEIGHTS, alpha=quantile)
        for forecast, quantile in ((LOWER, 0.2), (UPPER, 0.7))
    ]
    actual = m.wql(Y, np.c_[LOWER, UPPER], WEIGHTS, quantiles=np.array([0.2, 0.7]))
    assert actual == pytest.approx(2 * np.mean(losses) / np.average(Y, weights=WEIGHTS))
    assert m.wql(Y, UPPER, quantiles=[0.5]) == pytest.approx(m.wape(Y, UPPER))
    assert m.wql([4], [[2, 8]], quantiles=[0.25, 0.75]) == 0.375
    assert np.isnan(m.wql([0, 0], [1, 1], quantiles=[0.5]))


def test_coverage_includes_bounds():
    assert m.coverage([0, 1, 2, 3], [1] * 4, [2] * 4, [1, 2, 3, 4]) == 0.5
    assert m.coverage([0, 1, 2, 3], None, [2] * 4) == 0.75


def test_fill_rate_clips_negative_values():
    assert m.fill_rate([4, -2, 4], [2, 5, -1]) == 0.25
    assert np.isnan(m.fill_rate([0, 0], [1, 1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: m.pinball(Y, UPPER, quantile=90), "between 0 and 1"),
        (lambda: m.interval_score(Y, LOWER, UPPER, level=0.8), "such as 80"),
        (lambda: m.interval_score(Y, LOWER, UPPER), "level"),
        (lambda: m.interval_score(Y, None, UPPER, level=80), "both bounds"),
        (lambda: m.coverage(Y, UPPER), "upper"),
        (lambda: m.coverage(Y, LOWER[1:], UPPER), "lower has shape"),
        (lambda: m.scorer("coverage"), "pinball"),
        (lambda: m.scorer("wql"), "pinball"),
        (lambda: m.scorer("msis"), "pinball"),
        (lambda: m.msis(Y, LOWER, UPPER, level=80), "y_train"),
        (lambda: m.wql(Y, UPPER, quantiles=[0.1, 0.9]), "one column for each quantile"),
        (lambda: m.wql(Y, UPPER, quantiles=[90]), "between 0 and 1"),
        (lambda: m.wql(Y, UPPER, quantiles=0.9), "must be a list"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
