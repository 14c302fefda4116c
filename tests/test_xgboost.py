import numpy as np
import pytest
import xgboost as xgb

import boostloss as bl
from tests.frameworks import make_lognormal_data, make_objective_model
from tests.sample_losses import Huber


def test_maximized_prefix_is_renamed():
    class Precise(Huber):
        name = "precise"

    (X, y), valid = make_lognormal_data(600), make_lognormal_data(600, seed=1)
    model = make_objective_model(
        "xgboost", Precise(), y, 500, eval_metric=bl.xgboost.metric(Precise())
    )
    model.set_params(early_stopping_rounds=10).fit(X, y, eval_set=[valid], verbose=False)
    assert (
        model.best_iteration == np.argmin(model.evals_result()["validation_0"]["mean_precise"]) > 5
    )


def test_multi_output_on_quantile_matrix():
    X, y = make_lognormal_data()
    labels = np.column_stack([y, 1e-6 * y[::-1] ** 0.1 * y])
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    matrix, log = xgb.QuantileDMatrix(X, labels, weight=weights), {}
    model = xgb.train(
        bl.xgboost.params(bl.MAAPE(), labels),
        matrix,
        40,
        obj=bl.xgboost.objective(bl.MAAPE()),
        evals=[(matrix, "train")],
        evals_result=log,
        verbose_eval=False,
        custom_metric=bl.xgboost.metric(bl.MAAPE()),
    )
    losses = np.average(bl.MAAPE().value(labels, model.predict(matrix)), 0, weights)
    assert losses.max() < 0.25
    assert log["train"]["maape"][-1] == pytest.approx(losses.mean(), abs=2e-6)


def test_mape_name_differs_from_built_in():
    (X, y), log = make_lognormal_data(200), {}
    matrix, loss = xgb.DMatrix(X, y), bl.MAPE()
    xgb.train(
        bl.xgboost.params(loss, y) | {"eval_metric": "mape"},
        matrix,
        2,
        obj=bl.xgboost.objective(loss),
        evals=[(matrix, "train")],
        evals_result=log,
        verbose_eval=False,
        custom_metric=bl.xgboost.metric(loss),
    )
    assert log["train"]["MAPE"] == pytest.approx(log["train"]["mape"], abs=1e-5)
