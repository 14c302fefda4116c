"""Tune hyperparameters with Optuna, and select the number of rounds by early stopping.

python examples/with_optuna.py
"""

import numpy as np
import optuna
from xgboost import XGBRegressor

import boostloss as bl


def simulate_prices(row_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Simulate prices that span two orders of magnitude."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    return X, np.exp(5 + X[:, 0] + 0.5 * X[:, 1] * (X[:, 2] > 0) + rng.normal(0, 0.3, row_count))


TRAIN, VALID, TEST = (
    simulate_prices(2000, seed=0),
    simulate_prices(1000, seed=1),
    simulate_prices(2000, seed=2),
)
MAX_ROUNDS = 500


def fit_model(params: dict[str, float]) -> bl.BoostedRegressor:
    regressor = XGBRegressor(n_estimators=MAX_ROUNDS, n_jobs=1, **params)
    model = bl.BoostedRegressor(regressor, loss=bl.MAAPE(), early_stopping_rounds=10)
    return model.fit(*TRAIN, eval_set=VALID, verbose=False)


def score_trial(trial: optuna.Trial) -> float:
    model = fit_model(
        {
            "learning_rate": trial.suggest_float("learning_rate", 0.08, 0.5, log=True),
            "max_depth": trial.suggest_int("max_depth", 2, 7),
            "min_child_weight": trial.suggest_float("min_child_weight", 1, 100, log=True),
        }
    )
    trial.set_user_attr("rounds", model.n_rounds_)
    X, y = VALID
    return bl.metrics.maape(y, model.predict(X))


def run_study(trial_count: int = 12) -> optuna.Study:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=0))
    study.optimize(score_trial, n_trials=trial_count)
    return study


def compute_test_maape(params: dict[str, float]) -> float:
    """Return MAAPE on the test split, since the validation split was used for tuning."""
    X, y = TEST
    return bl.metrics.maape(y, fit_model(params).predict(X))


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    best = run_study().best_trial
    print({name: round(value, 3) for name, value in (best.params | best.user_attrs).items()})
    tuned_score, default_score = compute_test_maape(best.params), compute_test_maape({})
    print(f"test MAAPE: {tuned_score:.3f} tuned, {default_score:.3f} default")
