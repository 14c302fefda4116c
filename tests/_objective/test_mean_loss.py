import numpy as np
import pytest

import boostloss as bl
from tests.frameworks import compute_mean_loss, make_lognormal_data

Y = make_lognormal_data(600, 0, 0.15)[1] / 10


def evaluate_metric(framework, loss, y, p):
    metric = getattr(bl, framework).metric(loss)
    if framework == "catboost":
        return metric.get_final_error(*metric.evaluate([p], y, None))
    return metric(y, p) if framework == "xgboost" else metric(y, p)[1]


@pytest.mark.parametrize(
    "loss",
    [bl.Tweedie(1.3), bl.SquaredLog(), bl.from_function(lambda y, p: np.log(p / y) + y / p - 1)],
    ids=repr,
)
def test_predictions_are_clipped_to_domain(framework, loss):
    p, minimum = 1.1 * Y, loss.domain.min_prediction
    p[[3, 500]] = minimum, -7
    value = evaluate_metric(framework, loss, Y, p)
    p[[3, 500]] = minimum + np.quantile(Y, 0.1, method="inverted_cdf") / 1000
    assert value == pytest.approx(compute_mean_loss(loss, Y, p))


def test_finite_loss_at_boundary_is_exact(framework):
    hellinger = bl.from_function(lambda y, p: (np.sqrt(y) - np.sqrt(p)) ** 2)
    for p in 0 * Y, -Y:
        assert evaluate_metric(framework, hellinger, Y, p) == pytest.approx(Y.mean())
    assert evaluate_metric(framework, bl.Tweedie(), np.tile([0.0, 2], 9), np.tile([0.0, 2], 9)) == 0
