import numpy as np
import pytest

import boostloss as bl
from tests.examples.loading import import_example

pytestmark = pytest.mark.usefixtures("no_output_files")


@pytest.fixture(scope="module")
def example():
    return import_example("with_shap", "shap", "xgboost", "lightgbm", "catboost")


@pytest.fixture(params=["XGBoost", "LightGBM", "CatBoost"])
def regressor(request, example):
    return example.REGRESSORS[request.param]


@pytest.mark.parametrize("has_zeros", [True, False])
def test_shap_values_sum_to_forecast_and_rank_features(example, regressor, has_zeros):
    X, y = example.simulate_revenue(has_zeros=has_zeros)
    model = bl.BoostedRegressor(regressor).fit(X, y)
    explained = X.head(50)
    forecasts = model.predict(explained)
    assert (forecasts == 0).any() == has_zeros

    explanation = example.explain_forecast(model, explained, X.tail(50))
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, forecasts, rtol=1e-6, atol=1e-6)
    importances = example.compute_importances(explanation)
    assert importances["price"] > importances["promotion"] > 3 * importances["noise"]
    if has_zeros:
        assert importances["rain"] > 0.25
        assert explanation[:, "rain"].values[explained["rain"] == 1].mean() < 0
    else:
        assert importances["rain"] < 0.05


def test_tree_shap_values_sum_to_margin(example, regressor):
    X, y = example.simulate_revenue(has_zeros=False)
    for link, inverse in ("identity", np.asarray), ("log", np.exp):
        model = bl.BoostedRegressor(regressor, link=link).fit(X, y)
        explanation = example.explain_margin(model, X)
        margin = explanation.base_values + explanation.values.sum(axis=1)
        np.testing.assert_allclose(inverse(margin) - model.shift_, model.predict(X), rtol=1e-4)
    promotion = explanation[:, "promotion"]
    is_promoted = promotion.data == 1
    effect = promotion.values[is_promoted].mean() - promotion.values[~is_promoted].mean()
    assert np.exp(effect) == pytest.approx(2, abs=0.1)


def test_margin_explanation_omits_zero_classifier_features(example, monkeypatch):
    monkeypatch.setattr(example, "EXPLAINED_ROW_COUNT", 20)
    rain = example.compare_explanations()["rain"].unstack()
    assert (rain["full forecast"] > 0.25).all()
    assert (rain["estimator_ alone"] < 0.05).all()
