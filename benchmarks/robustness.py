"""Frequency and magnitude of regressions against a built-in objective on synthetic problems."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from catboost import CatBoostError

import boostloss as bl
from benchmarks.models import FRAMEWORKS, fit_objective, get_built_in_params, make_regressor
from benchmarks.problems import Problem, generate_problem
from benchmarks.reporting import compute_geometric_mean, print_table
from benchmarks.runner import cache_baseline, create_parser, run_grid

OFFSET_FRACTION = 0.02
"""This fraction of the best constant's loss is added to both scores, so near-zero scores tie."""
INTERFACES = ["objective", "estimator"]


def compute_asymmetric_cost(y, p):
    """Penalise under-prediction three times as much as over-prediction."""
    return np.where(p < y, 3 * (y - p), p - y)


# Each loss's factory, and its built-in baseline.
LOSSES = {
    "MAAPE": (lambda threshold: bl.MAAPE(threshold), "L1"),
    "SMAPE": (lambda threshold: bl.SMAPE(threshold), "L1"),
    "Absolute": (lambda threshold: bl.Absolute(1), "L1"),
    "function": (lambda threshold: bl.from_function(compute_asymmetric_cost), "quantile 0.75"),
}


def create_loss(problem: Problem, loss_name: str) -> bl.Loss:
    is_positive = min(problem.y.min(), problem.y_test.min()) > 0
    threshold = 0 if is_positive else bl.MAAPE("auto").resolve(problem.y).threshold
    return LOSSES[loss_name][0](threshold)


def predict_baseline(seed: int, index: int, framework: str, objective: str) -> np.ndarray:
    problem = generate_problem(seed, index)
    params = problem.get_params(framework) | get_built_in_params(framework, objective)
    return make_regressor(framework, **params).fit(problem.X, problem.y).predict(problem.X_test)


def compute_ratios(
    index: int, framework: str, seed: int, loss_name: str, interfaces: list[str], baseline: Callable
) -> dict:
    problem = generate_problem(seed, index)
    loss, params = create_loss(problem, loss_name), problem.get_params(framework)

    def score_predictions(p: np.ndarray | float) -> float:
        return float(loss.value(problem.y_test, p + 0 * problem.y_test).mean())

    constants = np.quantile(problem.y, np.linspace(0, 1, 41))
    offset = OFFSET_FRACTION * min(map(score_predictions, constants))
    baseline_score = score_predictions(baseline(seed, index, framework, LOSSES[loss_name][1]))
    fit_functions = {
        "objective": lambda X, y: fit_objective(framework, loss, X, y, **params),
        "estimator": bl.BoostedRegressor(make_regressor(framework, **params), loss).fit,
    }
    ratios = {}
    for interface in interfaces:
        try:
            y_pred = fit_functions[interface](problem.X, problem.y).predict(problem.X_test)
            ratios[interface] = (score_predictions(y_pred) + offset) / (baseline_score + offset)
        except (ValueError, CatBoostError) as error:
            print(f"{framework} {interface} raised on problem {index}: {str(error)[:70]}")
            ratios[interface] = np.nan
    description = f"{problem.description}, {problem.params}"
    return {"index": index, "framework": framework, "problem": description, **ratios}


def summarise_regressions(ratios: pd.Series) -> pd.Series:
    return pd.Series(
        {
            "geometric mean": compute_geometric_mean(ratios.dropna()),
            "over 1.1, %": 100 * (ratios > 1.1).mean(),
            "over 1.3, %": 100 * (ratios > 1.3).mean(),
            "worst": ratios.max(),
            "raised, %": 100 * ratios.isna().mean(),
        }
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--problems", type=int, default=210)
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=["MAAPE"])
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    args = parser.parse_args()
    baseline = cache_baseline(predict_baseline, args.output)
    axes = range(args.problems), args.frameworks
    kwargs = {"seed": args.seed, "interfaces": args.interfaces, "baseline": baseline}
    for name in args.losses:
        ratios = run_grid(compute_ratios, *axes, jobs=args.jobs, loss_name=name, **kwargs)
        ratios = ratios.melt(["index", "framework", "problem"], var_name="interface")
        ratios.to_csv(args.output / f"robustness-{name}-{args.seed}.csv", index=False)
        groups = ratios.groupby(["framework", "interface"], sort=False)["value"]
        summary = groups.apply(summarise_regressions).unstack(sort=False)
        summary.index = summary.index.map(" ".join)
        print_table(f"{name} over built-in {LOSSES[name][1]}", summary, 2)


if __name__ == "__main__":
    main()
