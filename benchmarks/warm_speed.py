"""Time each interface relative to its baseline, in one process and after a warm-up call."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import boostloss as bl
from benchmarks.reporting import plot_ratios, print_table
from benchmarks.timed_fit import fit_model, make_regressor
from benchmarks.timing import make_lognormal_data, time_interleaved

FRAMEWORKS = ["xgboost", "lightgbm", "catboost"]
MAX_PREDICTION_ROWS = 100_000


def compute_column_cost(y, p, price, capacity):
    return np.maximum(price * (y - p), p - y) / capacity


def compute_constant_cost(y, p):
    return compute_column_cost(y, p, price=3.0, capacity=2.0)


def build_fit_functions(framework: str, X: pd.DataFrame, y: np.ndarray) -> dict:
    features = np.ascontiguousarray(X)
    is_nonzero = (
        features[:, 18] + features[:, 19] + np.random.default_rng(0).logistic(size=len(y)) > 0
    )

    def bind_method(name: str, labels: np.ndarray = y):
        return partial(fit_model, framework, name, features, labels, valid=None, weights=None)

    def fit_function_loss(function):
        adapter, loss = getattr(bl, framework), bl.from_function(function)
        params = adapter.params(loss, y, columns=X)
        params["objective"] = adapter.objective(loss, y, columns=X)
        return make_regressor(framework, len(y), **params).fit(features, y)

    functions = {name: bind_method(name) for name in ["built-in", "no-op objective", "MAAPE"]}
    for name in "BoostedRegressor", "BoostedDistribution":
        functions[name] = bind_method(name)
        functions[f"{name}, zeros"] = bind_method(name, y * is_nonzero)
    functions["built-in, zeros"] = bind_method("built-in", y * is_nonzero)
    if framework != "catboost":
        functions["two columns"] = partial(fit_function_loss, compute_column_cost)
        functions["no columns"] = partial(fit_function_loss, compute_constant_cost)
    return functions


def build_predict_functions(framework: str, X: pd.DataFrame, y: np.ndarray) -> dict:
    X, y = X[:MAX_PREDICTION_ROWS], y[:MAX_PREDICTION_ROWS]
    built_in = make_regressor(framework, len(y)).fit(X, y)
    point_model = bl.BoostedRegressor(make_regressor(framework, len(y))).fit(X, y)
    model = bl.BoostedDistribution(make_regressor(framework, len(y))).fit(X, y)
    return {
        "built-in predict": partial(built_in.predict, X),
        "BoostedRegressor.predict": partial(point_model.predict, X),
        "BoostedDistribution.predict": partial(model.predict, X),
        "predict_quantiles": partial(model.predict_quantiles, X, [0.1, 0.5, 0.9]),
        "predict_cdf": partial(model.predict_cdf, X, [10, 100]),
        "sample": partial(model.sample, X, 10),
        "predict(loss)": partial(model.predict, X, loss=bl.from_function(compute_constant_cost)),
        "predict(loss), two columns": partial(
            model.predict, X, loss=bl.from_function(compute_column_cost)
        ),
    }


COMPARISONS = [
    ("MAAPE", "built-in"),
    ("MAAPE", "no-op objective"),
    ("two columns", "no columns"),
    ("BoostedRegressor", "built-in"),
    ("BoostedDistribution", "built-in"),
    ("BoostedRegressor, zeros", "built-in, zeros"),
    ("BoostedDistribution, zeros", "built-in, zeros"),
    ("BoostedRegressor.predict", "built-in predict"),
    ("BoostedDistribution.predict", "built-in predict"),
    ("predict_quantiles", "BoostedDistribution.predict"),
    ("predict_cdf", "BoostedDistribution.predict"),
    ("sample", "BoostedDistribution.predict"),
    ("predict(loss)", "BoostedDistribution.predict"),
    ("predict(loss), two columns", "predict(loss)"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300_000])
    parser.add_argument("--frameworks", nargs="+", default=FRAMEWORKS, choices=FRAMEWORKS)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--chart", type=Path, default=Path("output/speed.png"))
    args = parser.parse_args()
    for row_count in args.rows:
        features, y = make_lognormal_data(row_count)
        X = pd.DataFrame(features).add_prefix("x")
        X = X.assign(x0=np.exp(X["x0"]), x1=np.exp(X["x1"] / 4))
        X = X.rename(columns={"x0": "price", "x1": "capacity"})
        ratios = {}
        for framework in args.frameworks:
            functions = build_fit_functions(framework, X, y) | build_predict_functions(
                framework, X, y
            )
            seconds = time_interleaved(functions, min_repeats=args.repeats)
            ratios[framework] = {
                f"{method} over {baseline}": seconds[method] / seconds[baseline]
                for method, baseline in COMPARISONS
                if method in seconds
            }
        print_table(f"{row_count:,} rows", pd.DataFrame(ratios), 2)
    plot_fit_ratios(pd.DataFrame(ratios), args.chart)


def plot_fit_ratios(ratios: pd.DataFrame, path: Path) -> None:
    fit_ratios = ratios.filter(regex="over built-in(, zeros)?$", axis=0)
    fit_ratios = fit_ratios.rename(lambda name: name.partition(" over ")[0])
    plot_ratios(fit_ratios.stack(), "Time of a fit over that of built-in squared error", path)


if __name__ == "__main__":
    main()
