"""Fitted models predict the same outside boostloss."""

import catboost
import numpy as np
import pytest

import boostloss as bl
from boostloss._backends import predict_margin
from tests.estimator_helpers import VALID, run_python
from tests.frameworks import make_objective_model, make_regressor, make_zero_inflated_data

LOAD_SCRIPTS = {
    "xgboost": "from xgboost import Booster\n"
    "def predict_file(path): return Booster(model_file=path).inplace_predict(X)",
    "lightgbm": "from lightgbm import Booster\n"
    "def predict_file(path): return Booster(model_file=path).predict(X)",
    "catboost": "from catboost import CatBoost\n"
    "def predict_file(path): return CatBoost().load_model(path).predict(X)",
}


@pytest.mark.parametrize("name", ["estimator_", "gate_"])
def test_onnx_export(framework, name, tmp_path):
    tools, runtime = pytest.importorskip("onnxmltools"), pytest.importorskip("onnxruntime")
    model = bl.BoostedRegressor(make_regressor(framework), early_stopping_rounds=3)
    model.fit(
        *make_zero_inflated_data(500), eval_set=make_zero_inflated_data(500, seed=1), verbose=False
    )
    native, path = getattr(model, name), str(tmp_path / "model.onnx")
    if isinstance(native, catboost.CatBoost):
        native.save_model(path, format="onnx")
    else:
        types = [("features", tools.convert.common.data_types.FloatTensorType([None, 4]))]
        convert = getattr(tools, f"convert_{framework}")
        tools.utils.save_model(convert(native, initial_types=types), path)
    features = VALID[0].astype(np.float32)
    (exported,) = runtime.InferenceSession(path).run(None, {"features": features})
    assert exported.ravel() == pytest.approx(predict_margin(native, features), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*UBJSON")
def test_native_files_predict_without_boostloss(framework, tmp_path):
    X, y = make_zero_inflated_data(800)
    objective_model = make_objective_model(framework, bl.MAAPE(), y, 20).fit(X, y)
    trees = make_regressor(framework, 300)
    gated = bl.BoostedRegressor(trees, early_stopping_rounds=5).fit(
        X, y, eval_set=make_zero_inflated_data(seed=1)
    )
    hybrid = bl.BoostedRegressor(make_regressor(framework, 20), bl.MAAPE() + bl.Squared()).fit(
        X, y + 100
    )
    models = {
        "objective": objective_model,
        "main": gated.estimator_,
        "gate": gated.gate_,
        "sum": hybrid.estimator_,
    }
    for name, model in models.items():
        getattr(model, "booster_", model).save_model(str(tmp_path / f"{name}.ubj"))
    np.save(tmp_path / "X.npy", X)
    np.savez(tmp_path / "decision.npz", **gated.decision_)
    code = f"""
import sys, numpy as np
sys.modules["boostloss"] = None
X = np.load("X.npy")
{LOAD_SCRIPTS[framework]}
p, table = np.exp(predict_file("main.ubj")) - {gated.shift_}, np.load("decision.npz")
log_odds = predict_file("gate.ubj")
indices = table["size_edges"].searchsorted(p), table["gate_edges"].searchsorted(log_odds)
gated = table["step"] * np.round(p * table["factors"][indices] / table["step"])
np.save("p.npy", [predict_file("objective.ubj"), gated, predict_file("sum.ubj")])
"""
    run_python(code, tmp_path)
    expected = [model.predict(X) for model in (objective_model, gated, hybrid)]
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), expected, rtol=1e-5)
