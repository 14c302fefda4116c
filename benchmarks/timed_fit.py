"""Time one method's fit. ``benchmarks.speed`` runs this module in a subprocess.

The time excludes importing the framework and loading the data. Importing boostloss or the
third-party package boost-loss counts towards the first fit. Peak memory requires Linux.
"""

import json
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import Any

import numpy as np

LOSSES = {
    "MAAPE": lambda bl: bl.MAAPE(),
    "ScaledSquared": lambda bl: bl.ScaledSquared(),
    "MAPE": lambda bl: bl.MAPE(),
    "SMAPE": lambda bl: bl.SMAPE(),
    "Squared": lambda bl: bl.Squared(),
    "Absolute": lambda bl: bl.Absolute(),
    "Pinball": lambda bl: bl.Pinball(0.9),
    "Huber": lambda bl: bl.Huber(),
    "LogCosh": lambda bl: bl.LogCosh(),
    "SquaredLog": lambda bl: bl.SquaredLog(),
    "Tweedie": lambda bl: bl.Tweedie(1.3),
    "from_function": lambda bl: bl.from_function(lambda y, p: np.arctan(np.abs((p - y) / y))),
}
L1_OBJECTIVES = {"xgboost": "reg:absoluteerror", "lightgbm": "l1", "catboost": "MAE"}
ESTIMATORS = ["BoostedRegressor", "BoostedDistribution"]
MAX_PREDICTION_ROWS = 1_000_000
PROCESS_STATUS_PATH = Path("/proc/self/status")


class NoOpObjective:
    """Lower bound on the time of a custom objective: it returns stored first-round derivatives."""

    no_jit = True

    def __init__(self, y: np.ndarray) -> None:
        weights = y**-2.0 / np.mean(y**-2.0)
        self.derivatives = (-weights * y).astype(np.float32), weights.astype(np.float32)
        self.batch_derivatives = -np.column_stack([array[:100_000] for array in self.derivatives])

    def __call__(self, y: np.ndarray, p: np.ndarray) -> Any:
        return self.derivatives

    def calc_ders_range(self, p: np.ndarray, y: np.ndarray, weights: Any) -> np.ndarray:
        return self.batch_derivatives[: len(p)]

    def __deepcopy__(self, memo: Any) -> "NoOpObjective":
        return self


def create_third_party_loss(y: np.ndarray) -> Any:
    """Return ScaledSquared as a boost-loss class, with weights normalised to a mean of 1."""
    from boost_loss import LossBase

    mean_weight = np.mean(y**-2.0)

    class ThirdPartyLoss(LossBase):
        def loss(self, y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
            return ((y_pred - y_true) / y_true) ** 2

        def grad_hess(self, y_true: np.ndarray, y_pred: np.ndarray) -> Any:
            weights = 1 / (y_true**2 * mean_weight)
            return weights * (y_pred - y_true), weights

    return ThirdPartyLoss()


def make_regressor(framework: str, row_count: int, **params: Any) -> Any:
    rounds = 100 if row_count <= 100_000 else 50 if row_count <= 1_000_000 else 20
    params |= {"n_estimators": rounds, "learning_rate": 0.1}
    package = import_module(framework)
    if framework == "xgboost":
        return package.XGBRegressor(**params)
    if framework == "lightgbm":
        return package.LGBMRegressor(verbose=-1, **params)
    return package.CatBoostRegressor(verbose=0, allow_writing_files=False, **params)


def fit_model(framework: str, method: str, X: Any, y: Any, valid: Any, weights: Any) -> Any:
    fit_kwargs = {"sample_weight": weights} | ({"eval_set": [valid]} if valid else {})
    fit_kwargs |= {"verbose": False} if framework == "xgboost" else {}
    params, metric = {}, None
    if method == "weighted L2":
        fit_kwargs["sample_weight"] = y**-2.0 / np.mean(y**-2.0)
    elif method == "L1":
        params = {"objective": L1_OBJECTIVES[framework]}
    elif method == "no-op objective":
        params = {"objective": NoOpObjective(y)}
        metric = "RMSE" if framework == "catboost" else None
    elif method == "boost-loss":
        loss = create_third_party_loss(y)
        params = {"objective": loss if framework == "catboost" else loss.grad_hess}
        metric = loss if framework == "catboost" else None
    elif method in ESTIMATORS:
        estimator = getattr(import_module("boostloss"), method)(make_regressor(framework, len(y)))
        return estimator.fit(X, y, **fit_kwargs)
    elif method in LOSSES:
        bl = import_module("boostloss")
        adapter, loss = getattr(bl, framework), LOSSES[method](bl)
        if framework == "catboost":
            params = {"objective": adapter.objective(loss, y, weights)}
            fit_kwargs["init_model"] = adapter.initial_model(loss, y, weights)
        else:
            params = {"objective": adapter.objective(loss), **adapter.params(loss, y, weights)}
        metric = adapter.metric(loss) if valid or framework == "catboost" else None
    (fit_kwargs if framework == "lightgbm" else params)["eval_metric"] = metric
    return make_regressor(framework, len(y), **params).fit(X, y, **fit_kwargs)


def load_split(data_directory: str, split: str, variant: str) -> tuple[np.ndarray, np.ndarray]:
    X, y, is_nonzero = (np.load(Path(data_directory, f"{split}-{i}.npy")) for i in range(3))
    return X, y * is_nonzero if "zeros" in variant else y


def main(data_directory: str, framework: str, method: str, variant: str) -> None:
    import_module(framework)
    X, y = load_split(data_directory, "train", variant)
    valid = load_split(data_directory, "valid", variant) if "eval set" in variant else None
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y)) if "weights" in variant else None
    if variant == "empty cache":
        os.environ["XDG_CACHE_HOME"] = mkdtemp(dir=data_directory)
    results = {}
    # Above 100,000 rows, the first fit's overhead is below the timing noise.
    for name in ["first", "warm"] if len(y) <= 100_000 else ["first"]:
        start = perf_counter()
        model = fit_model(framework, method, X, y, valid, weights)
        results[name] = perf_counter() - start
    # Unlike getrusage, VmHWM excludes the peak of the parent process.
    results["peak"] = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", PROCESS_STATUS_PATH.read_text())[0])
    if method in ["built-in", *ESTIMATORS]:
        start = perf_counter()
        model.predict(X[:MAX_PREDICTION_ROWS])
        results["predict"] = perf_counter() - start
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
