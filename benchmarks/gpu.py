"""End-to-end fit time on a GPU, relative to that of XGBoost's built-in squared error.

python -m benchmarks.gpu [--rows 10000000] [--rounds 200]
"""

import argparse
from functools import partial

import cupy
import pandas as pd
import xgboost

import boostloss as bl
from benchmarks.timing import make_lognormal_data, time_interleaved


def build_fit_functions(X, y, rounds: int) -> dict:
    loss = bl.MAAPE()
    make_regressor = partial(
        xgboost.XGBRegressor, n_estimators=rounds, learning_rate=0.1, device="cuda"
    )
    constant_derivatives = cupy.asarray(-y, cupy.float32), cupy.ones(len(y), cupy.float32)

    def train_booster(objective, **params):
        params |= {"device": "cuda", "learning_rate": 0.1}
        xgboost.train(params, xgboost.QuantileDMatrix(X, y), rounds, obj=objective)

    return {
        "built-in": lambda: make_regressor().fit(X, y),
        "no-op objective": lambda: train_booster(lambda p, data: constant_derivatives),
        "objective, in train": lambda: train_booster(
            bl.xgboost.objective(loss), **bl.xgboost.params(loss, y)
        ),
        "objective, in XGBRegressor": lambda: make_regressor(
            objective=bl.xgboost.objective(loss), **bl.xgboost.params(loss, y)
        ).fit(X, y),
        "BoostedRegressor": partial(
            fit_all_rounds, bl.BoostedRegressor(make_regressor(), loss), X, y
        ),
    }


def fit_all_rounds(model: bl.BoostedRegressor, X, y) -> None:
    """Fit ``model``, and check that internal early stopping did not shorten the measured time."""
    model.fit(X, y)
    assert model.n_rounds_ > 0.9 * model.estimator.n_estimators


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    X, y = make_lognormal_data(args.rows)
    inputs = {"host arrays": (X, y), "CuPy arrays": (cupy.asarray(X), cupy.asarray(y))}
    seconds = pd.DataFrame(
        {
            name: time_interleaved(
                build_fit_functions(*data, args.rounds), min_repeats=args.repeats
            )
            for name, data in inputs.items()
        }
    )
    device_name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{device_name}, XGBoost {xgboost.__version__}, CuPy {cupy.__version__}")
    ratios = seconds / seconds.loc["built-in"]
    print(seconds.join(ratios, lsuffix=", seconds", rsuffix=", ratio").round(2).to_string())


if __name__ == "__main__":
    main()
