import math

import numpy as np
import pytest
from scipy import special
from scipy.optimize import minimize_scalar
from sklearn import metrics

import boostloss as bl

rng = np.random.default_rng(0)
Y, P = rng.lognormal(1, 1, (2, 401))
COUNTS = rng.poisson(1, 401)


def find_best_constant(loss):
    loss, grid = loss.resolve(Y), np.sort(Y)
    index = loss.evaluate(Y[:, None], grid, np).mean(axis=0).argmin()
    return minimize_scalar(
        lambda p: loss.evaluate(Y, p, np).mean(),
        bounds=grid[[index - 1, index + 1]],
        options={"xatol": 0},
    ).x


def compute_weighted_median(weights):
    return np.quantile(Y.repeat(np.rint(1e3 * weights / weights.max()).astype(int)), 0.5)


def test_values_match_known_results():
    y, p = [0, 0, 2, -4], [0, 1, 1, -7]
    assert bl.MAAPE().value(y, p) == pytest.approx(
        [0, math.pi / 2, math.atan(0.5), math.atan(0.75)]
    )
    assert bl.MAAPE(1).value(y, p)[1] == pytest.approx(math.pi / 4)
    assert bl.MAPE(0.5).value(y, p) == pytest.approx([0, 2, 0.5, 0.75])
    assert bl.ScaledSquared(3).value(y, p) == pytest.approx([0, 1 / 9, 1 / 9, 9 / 16])
    assert bl.Squared(1).value(y, p) == pytest.approx([0, 1, 1, 9])
    assert bl.Squared().value(y, p) == pytest.approx(np.array([0, 1, 1, 9]) / 1.5**2)
    assert bl.Squared(1).asymmetric(under=3, over=2).value(y, p) == pytest.approx([0, 2, 3, 27])
    assert (2 * bl.Squared(1) + bl.MAPE(0.5)).value(y, p) == pytest.approx([0, 4, 2.5, 18.75])


def test_maape_derivatives_vanish_at_zero_label():
    assert not bl.MAAPE().gradient([0, 0], [0, 3]).any()
    assert not bl.MAAPE().hessian([0, 0], [0, 3]).any()


@pytest.mark.parametrize(
    ("loss", "y", "expected"),
    [
        (bl.Absolute(1), Y, metrics.mean_absolute_error(Y, P)),
        (bl.Pinball(0.9, scale=1), Y, metrics.mean_pinball_loss(Y, P, alpha=0.9)),
        (bl.Huber(1), Y, special.huber(1, P - Y).mean()),
        (bl.Huber(3), Y, special.huber(3, P - Y).mean() / 9),
        (bl.LogCosh(1), Y, np.log(np.cosh(P - Y)).mean()),
        (bl.SquaredLog(), COUNTS, metrics.mean_squared_log_error(COUNTS, P)),
        (bl.SMAPE(), COUNTS, np.mean(2 * np.abs(COUNTS - P) / (COUNTS + P))),
        (bl.SMAPE(3), Y, np.mean(2 * np.abs(Y - P) / np.maximum(Y + P, 6))),
        *(
            (bl.Tweedie(power), y, metrics.mean_tweedie_deviance(y, P, power=power))
            for power, y in [(1, COUNTS), (1.2, COUNTS), (1.5, COUNTS), (2, Y), (3, Y)]
        ),
    ],
    ids=lambda value: repr(value) if isinstance(value, bl.Loss) else "",
)
def test_value_matches_reference_implementation(loss, y, expected):
    assert loss.value(y, P).mean() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("loss", "name", "statistic"),
    [
        (bl.Squared(), "mean", lambda _: Y.mean()),
        *((bl.Tweedie(power), "mean", lambda _: Y.mean()) for power in (1, 1.5, 2, 3)),
        (bl.Tweedie() + 3 * bl.Squared(), "mean", lambda _: Y.mean()),
        (bl.Absolute(), "median", lambda _: np.median(Y)),
        (2 * bl.Pinball(0.9), "quantile", lambda _: np.quantile(Y, 0.9, method="inverted_cdf")),
        (bl.SquaredLog(), "geometric mean", lambda _: np.expm1(np.log1p(Y).mean())),
        (bl.ScaledSquared(0), "weighted mean", lambda _: np.average(Y, weights=Y**-2)),
        (bl.MAPE(), "weighted median", lambda _: compute_weighted_median(1 / Y)),
        (bl.MAAPE(), "local median", lambda p: compute_weighted_median(Y / (Y**2 + (p - Y) ** 2))),
        (bl.SMAPE(), "local median", lambda p: compute_weighted_median(Y / (Y + p) ** 2)),
        (bl.Huber(2), "robust mean", lambda p: np.clip(Y, p - 2, p + 2).mean()),
        (bl.LogCosh(2), "robust mean", lambda p: p + 2 * np.tanh((Y - p) / 2).mean()),
    ],
    ids=lambda value: repr(value) if isinstance(value, bl.Loss) else "",
)
def test_minimizer_matches_declared_statistic(loss, name, statistic):
    best = find_best_constant(loss)
    assert loss.estimates == name
    assert best == pytest.approx(statistic(best), rel=1e-5)


@pytest.mark.parametrize("loss_class", [bl.Huber, bl.LogCosh])
def test_robust_mean_interpolates_median_and_mean(loss_class):
    assert find_best_constant(loss_class(1e-4)) == pytest.approx(np.median(Y), rel=1e-3)
    assert find_best_constant(loss_class(1e3)) == pytest.approx(Y.mean(), rel=1e-3)


@pytest.mark.parametrize("power", [1, 1.5, 2, 3])
def test_unchecked_deviance_is_nan_outside_domain(power):
    with np.errstate(all="ignore"):
        assert np.isnan(
            bl.Tweedie(power).evaluate(np.array([-1.0, 1]), np.array([1.0, -1]), np)
        ).all()


def test_name_includes_auto_scale():
    assert (bl.SMAPE().name, bl.SquaredLog().name) == ("smape", "msle")
    for loss in bl.Pinball(0.9), bl.Huber(), bl.LogCosh():
        assert "scale_auto" in loss.name


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bl.Tweedie().resolve([1, -2, -3]), "at least 0.*the 2 that"),
        (lambda: bl.Tweedie(2).resolve(np.float32([1, 0])), "above 0"),
        (lambda: (bl.SquaredLog() + bl.Huber()).resolve([1, -1]), "above -1"),
        (lambda: bl.Tweedie(1).gradient([1, 1], [1, -2]), "predictions above 0.*row 1"),
        (lambda: bl.Tweedie().value([1], [0]), "predictions above 0"),
        (lambda: bl.SquaredLog().value([1], [-1]), "predictions above -1"),
        (lambda: bl.Tweedie(0.5), "at least 1"),
        (lambda: bl.Pinball(90), "between 0 and 1"),
        (lambda: bl.Pinball(0), "between 0 and 1"),
        (lambda: bl.Pinball(scale=0), "scale"),
        (lambda: bl.SMAPE(-1), "threshold"),
    ],
)
def test_invalid_parameters_and_values_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()
