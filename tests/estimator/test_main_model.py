import numpy as np
import pytest

import boostloss as bl
from tests.estimator_helpers import create_regressor
from tests.frameworks import make_lognormal_data, make_regressor, make_zero_inflated_data


def test_round_count_is_cross_validated(framework):
    (X, y), (X_new, y_new) = (
        make_lognormal_data(600, noise=0.8),
        make_lognormal_data(4000, 1, noise=0.8),
    )
    selected, unlimited = (
        bl.BoostedRegressor(
            make_regressor(framework, learning_rate=0.3), validation_fraction=fraction
        ).fit(X, y)
        for fraction in (0.2, None)
    )
    assert selected.n_rounds_ < unlimited.n_rounds_ == 100
    assert selected.evals_result_ == []
    assert selected.score(X_new, y_new) > unlimited.score(X_new, y_new)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_early_stopping_monitors_last_set(framework, link):
    (X, y), valid = make_lognormal_data(600), make_lognormal_data(600, seed=1)
    weights = np.random.default_rng(0).uniform(0, 2, 600)
    model = create_regressor(framework, 1000, link=link, early_stopping_rounds=10)
    model.fit(X, y, eval_set=[(X, y[::-1]), valid], eval_sample_weight=[None, weights])
    history = model.evals_result_[-1]
    assert model.n_rounds_ == np.argmin(history) + 1 == len(history) - 10
    model_loss = bl.metrics.maape(valid[1], model.predict(valid[0]), weights)
    assert model_loss == pytest.approx(min(history), abs=2e-6)


def test_wrapped_early_stopping_with_zero_classifier(framework):
    model = create_regressor(framework, 1000, params={"early_stopping_rounds": 5})
    model.fit(*make_zero_inflated_data(), eval_set=make_zero_inflated_data(seed=1))
    assert model.gate_ is not None
    assert model.n_rounds_ < 500
