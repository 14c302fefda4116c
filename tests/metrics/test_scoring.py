import pickle

import numpy as np
import pytest
import sklearn
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate

import boostloss as bl
from boostloss import metrics as m

rng = np.random.default_rng(0)
X = rng.uniform(1, 5, (60, 1))
Y = 3 * X[:, 0] + rng.uniform(0, 0.1, 60)
WEIGHTS = rng.uniform(0, 2, 60)


@pytest.mark.parametrize("name", m.names())
def test_better_model_scores_higher(name):
    needs_history = m.as_metric(name).required_input in ("history", "reference")
    scorer = m.scorer(name, **({"y_train": [8.0, 9.5]} if needs_history else {}))
    scorer = pickle.loads(pickle.dumps(scorer))
    models = LinearRegression(), DummyRegressor(strategy="constant", constant=-0.5)
    better_scores, worse_scores = (
        cross_val_score(model, X, Y, scoring=scorer, cv=2) for model in models
    )
    assert better_scores.mean() > worse_scores.mean()
    assert name in repr(scorer)


def test_signed_metric_penalises_both_signs():
    search = GridSearchCV(
        DummyRegressor(strategy="constant"), {"constant": [1, 9, 30]}, scoring=m.scorer("bias")
    )
    assert search.fit(X, Y).best_params_ == {"constant": 9}


def test_metadata_routing_passes_sample_weight():
    loss = 0.7 * bl.MAAPE() + 0.3 * bl.Squared(scale=2)
    scoring = {"mae": m.scorer(m.mae), "loss": m.scorer(loss), "spec": m.scorer("spec", a1=0.5)}
    with sklearn.config_context(enable_metadata_routing=True):
        model = LinearRegression().set_fit_request(sample_weight=False)
        actual = cross_validate(
            model, X, Y, scoring=scoring, cv=KFold(2), params={"sample_weight": WEIGHTS}
        )
    y, p, weights = Y[:30], model.fit(X[30:], Y[30:]).predict(X[:30]), WEIGHTS[:30]
    assert actual["test_mae"][0] == pytest.approx(-np.average(abs(y - p), weights=weights))
    assert actual["test_loss"][0] == pytest.approx(-np.average(loss.value(y, p), weights=weights))
    assert actual["test_spec"][0] == pytest.approx(-m.spec(y, p, a1=0.5))


def test_scorer_accepts_sample_weight():
    model = DummyRegressor().fit(X, Y)
    expected = -m.maape(Y, model.predict(X), WEIGHTS)
    assert m.scorer("maape")(model, X, Y, sample_weight=WEIGHTS) == expected


def test_custom_metric_keeps_direction():
    model = LinearRegression().fit(X, Y)
    assert m.scorer(m.custom(r2_score, best="higher"))(model, X, Y) == model.score(X, Y)


def test_sklearn_score_is_maximised():
    model = LinearRegression().fit(X, Y)
    assert m.scorer(r2_score)(model, X, Y) == model.score(X, Y)


def test_missing_y_train_raises():
    with pytest.raises(ValueError, match="y_train=history"):
        m.scorer("mase")
