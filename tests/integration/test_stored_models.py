"""Fitted models of earlier pickle formats keep their predictions, and new pickles are portable."""

import io
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import boostloss as bl
from boostloss import _pickle_compat
from tests.estimator_helpers import ESTIMATOR_CLASSES
from tests.frameworks import (
    make_lognormal_data,
    make_objective_model,
    make_regressor,
    make_zero_inflated_data,
)
from tests.pickle_helpers import get_boostloss_globals

TESTS_DIRECTORY = Path(__file__).parent.parent


def load_archive(format_version):
    """Return a pickle, input rows and expected outputs, by framework and model name."""
    path = TESTS_DIRECTORY / "stored" / f"models-format-{format_version}.pickle.xz"
    return pickle.loads(lzma.decompress(path.read_bytes()))


FORMAT_1, FORMAT_2, FORMAT_3 = map(load_archive, (1, 2, 3))
FORMAT_1_MODELS = ["bare", "bare on two levels", "log", "identity", "gate", "cut"]
LOADERS = {"pickle": pickle.loads, "joblib": lambda data: joblib.load(io.BytesIO(data))}
OUTPUTS = {
    "predictions": lambda model, X: model.predict(X),
    "importances": lambda model, X: model.feature_importances_,
    "quantiles": lambda model, X: model.predict_quantiles(X, [0.05, 0.5, 0.95]),
    "samples": lambda model, X: model.sample(X, 3, 0),
    "cdf": lambda model, X: model.predict_cdf(X, [0, 5, 20]),
    "maape": lambda model, X: model.predict(X, bl.MAAPE()),
    "squared": lambda model, X: model.predict(X, bl.Squared()),
}


def has_private_globals(value):
    modules = "_objective", "_backends", "_pickle_compat", "estimator"
    return any(f"boostloss.{module}".encode() in pickle.dumps(value) for module in modules)


def assert_outputs_match(model, record, rtol):
    """Check the model, and its copy in the current format."""
    X = (pd.DataFrame if isinstance(record["X"], dict) else np.array)(record["X"])
    assert not has_private_globals(model)
    for loaded in model, pickle.loads(pickle.dumps(model)):
        for name in {"predictions"} | (OUTPUTS.keys() & record):
            np.testing.assert_allclose(OUTPUTS[name](loaded, X), record[name], rtol, err_msg=name)


@pytest.mark.parametrize("serializer", LOADERS)
@pytest.mark.parametrize("name", FORMAT_1_MODELS)
def test_format_1_outputs(framework, name, serializer):
    record = FORMAT_1[framework, name]
    assert_outputs_match(LOADERS[serializer](record[serializer]), record, rtol=1e-6)


def test_format_1_loads_without_prior_import():
    result = subprocess.run(
        [sys.executable, "-c", "import pickle, sys; print(pickle.load(sys.stdin.buffer).link_)"],
        input=FORMAT_1["lightgbm", "gate"]["pickle"],
        capture_output=True,
        check=True,
        cwd=TESTS_DIRECTORY.parent,
    )
    assert result.stdout.split() == [b"log"]


def test_format_1_attributes(framework):
    gate, cut = (pickle.loads(FORMAT_1[framework, name]["pickle"]) for name in ("gate", "cut"))
    assert gate.gate_ is not None
    assert (cut.gate_, cut.link_, cut.n_rounds_, cut.loss) == (None, "log", 4, bl.MAAPE("auto"))
    assert min(cut.decision_["size_edges"][-1], cut.shift_, cut.loss_.threshold) > 0
    assert not hasattr(cut, "zero_cut_")
    assert gate.feature_importances_.sum() > 0


@pytest.mark.parametrize("name", ["bare", "cut"])
def test_format_1_refit_matches_new_model(framework, name):
    X, y = make_lognormal_data(300)
    old = pickle.loads(FORMAT_1[framework, name]["pickle"])
    if (framework, name) == ("catboost", "bare"):  # Its objective needs the labels, and has none.
        with pytest.raises(Exception, match=r"new boostloss\.catboost\.objective"):
            clone(old).fit(X, y)
        return
    params = {"learning_rate": 0.5, "max_depth": 2}
    new = (
        make_objective_model(framework, old.objective.loss, y, 4, **params)
        if name == "bare"
        else clone(old)
    )
    assert np.array_equal(old.fit(X, y).predict(X), new.fit(X, y).predict(X))


@pytest.mark.parametrize("key", FORMAT_2, ids=" ".join)
def test_format_2_outputs(key):
    model = pickle.loads(FORMAT_2[key]["pickle"])
    assert_outputs_match(model, FORMAT_2[key], rtol=1e-3)
    if key[1] != "objective":
        assert model.feature_importances_.shape == (4,)
        assert clone(model).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize("key", FORMAT_3, ids=" ".join)
def test_format_3_outputs(key):
    assert_outputs_match(pickle.loads(FORMAT_3[key]["pickle"]), FORMAT_3[key], rtol=1e-6)


def test_format_3_metric(framework):
    metric = pickle.loads(FORMAT_3[framework, "objective"]["metric"])
    assert repr(metric) == repr(getattr(bl, framework).metric(bl.MAAPE("auto")))


def test_objective_and_metric_pickles_are_public(framework):
    (X, y), adapter, loss = make_lognormal_data(300), getattr(bl, framework), bl.MAAPE("auto")
    objective, metric = adapter.objective(loss, y), adapter.metric(loss)
    params = {} if framework == "lightgbm" else {"eval_metric": metric}
    model = make_objective_model(framework, loss, y, 3, objective=objective, **params).fit(X, y)
    assert not any(map(has_private_globals, (objective, metric, model)))


@pytest.mark.parametrize(
    ("estimator_class", "params", "make_data"),
    [
        (bl.BoostedRegressor, {"link": "log"}, make_zero_inflated_data),
        (bl.BoostedRegressor, {"link": "identity"}, make_lognormal_data),
        (bl.BoostedDistribution, {}, make_zero_inflated_data),
    ],
)
def test_estimator_pickle_is_public(framework, estimator_class, params, make_data):
    X, y = make_data(300)
    model = estimator_class(
        make_regressor(framework, 3), bl.MAAPE(), early_stopping_rounds=2, **params
    )
    expected = {f"boostloss.{estimator_class.__name__}", "boostloss.MAAPE"}
    assert get_boostloss_globals(pickle.dumps(model)) == expected
    data = pickle.dumps(model.fit(X, y, eval_set=make_data(100, seed=1)))
    assert get_boostloss_globals(data) == expected
    names = ["predictions"] if params else ["predictions", "samples"]
    for name in names:
        assert np.array_equal(OUTPUTS[name](pickle.loads(data), X), OUTPUTS[name](model, X))


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_later_format_raises(estimator_class, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickle_compat, "FORMAT_VERSION", _pickle_compat.FORMAT_VERSION + 1)
        data = pickle.dumps(estimator_class(make_regressor("lightgbm")))
    with pytest.raises(pickle.UnpicklingError, match="Upgrade boostloss"):
        pickle.loads(data)
