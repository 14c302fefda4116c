"""The estimators under scikit-learn's checks, pipelines and searches."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import boostloss as bl
from boostloss.estimator import cross_fitting
from tests.estimator_helpers import FRAMEWORKS, VALID, X, create_regressor, y
from tests.frameworks import make_lognormal_data, make_regressor

WEIGHT_CHECK_REASON = (
    "Bins, leaf sizes and row sampling count rows, so weights differ from repetitions."
)


def test_pipeline_and_grid_search(framework):
    X, y = make_lognormal_data(600, noise=0.8)
    scorer = bl.metrics.scorer("maape")
    pipeline = make_pipeline(StandardScaler(), create_regressor(framework, 30))
    assert cross_val_score(pipeline, X, y, scoring=scorer, cv=2).min() > -0.6
    grid = {"loss": [bl.Squared(), bl.MAAPE()], "estimator__n_estimators": [1, 30]}
    search = GridSearchCV(
        create_regressor(framework), grid, scoring=scorer, cv=2, error_score="raise"
    ).fit(X, y)
    assert search.best_params_ == {"loss": bl.MAAPE(), "estimator__n_estimators": 30}


def test_early_stopping_in_pipeline(framework):
    scaler = StandardScaler().fit(X + 50)
    model = bl.BoostedRegressor(
        make_regressor(framework, 300, learning_rate=0.3), early_stopping_rounds=5
    )
    direct = sklearn.clone(model).fit(
        scaler.transform(X + 50), y, eval_set=(scaler.transform(VALID[0] + 50), VALID[1])
    )
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("scale", scaler), ("model", model.set_fit_request(eval_X=True, eval_y=True))]
        pipeline = Pipeline(steps, transform_input=["eval_X"])
        pipeline.fit(X + 50, y, eval_X=VALID[0] + 50, eval_y=VALID[1])
    assert model.evals_result_ == direct.evals_result_


def test_metadata_routing_of_framework_arguments(capsys):
    with sklearn.config_context(enable_metadata_routing=True):
        model = bl.BoostedRegressor(make_regressor("xgboost", 2))
        model.set_fit_request(verbose=True, eval_set=True, groups=True)
        pipeline = Pipeline([("model", model)])
        for verbose in True, False:
            pipeline.fit(X, y, eval_set=VALID, verbose=verbose, groups=np.arange(400) // 4)
            assert bool(capsys.readouterr().out) == verbose


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("framework", "estimator_class"),
    [*((name, bl.BoostedRegressor) for name in FRAMEWORKS), ("lightgbm", bl.BoostedDistribution)],
)
def test_estimator_checks(framework, estimator_class, monkeypatch):
    # The checks fit about 100 times, and each fold adds a framework's fixed cost to each fit.
    monkeypatch.setattr(cross_fitting, "MAX_FOLD_COUNT", 3)
    exceptions = {
        "check_sample_weight_equivalence_on_dense_data": WEIGHT_CHECK_REASON,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHT_CHECK_REASON,
    }
    if framework == "catboost":
        exceptions["check_dtype_object"] = "Objects may be categories, so CatBoost validates them."
    model = estimator_class(make_regressor(framework, 3, learning_rate=0.4))
    results = check_estimator(model, expected_failed_checks=exceptions, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40
