import lightgbm as lgb
import pytest
import xgboost as xgb

import boostloss as bl
from tests.frameworks import make_lognormal_data, make_objective_model
from tests.objective_helpers import record_states

LOSS = bl.MAAPE("auto")


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_learning_rate_scheduler_is_tracked(name, monkeypatch):
    X, y = make_lognormal_data(600)

    def fit_model(rate, rates):
        if name == "xgboost":
            # Before 3.5 its scheduler acts after each round, and from then on before it.
            acts_before = "before_iteration" in vars(xgb.callback.LearningRateScheduler)
            callbacks = [xgb.callback.LearningRateScheduler([rate] * acts_before + rates)]
            return make_objective_model(
                name, LOSS, y, 8, learning_rate=rate, callbacks=callbacks
            ).fit(X, y)
        callbacks = [lgb.reset_parameter(learning_rate=[rate, *rates[:7]])]
        return make_objective_model(name, LOSS, y, 8, learning_rate=rate).fit(
            X, y, callbacks=callbacks
        )

    states = record_states(monkeypatch)
    fit_model(0.5, [0.25] * 8)
    actual = [(state.learning_rate, state.cumulative_learning_rate) for state in states]
    assert actual == [(0.5, 0), *((0.25, 0.5 + 0.25 * i) for i in range(7))]
