"""Train on MAPE, MAAPE and the hybrid, with labels that are 20%, 40% and 60% zeros.

python examples/zero_share.py
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import boostloss as bl

ZERO_FRACTIONS = (0.2, 0.4, 0.6)
LOSSES = {
    "MAPE(threshold=1)": bl.MAPE(threshold=1),
    "MAAPE()": bl.MAAPE(),
    "hybrid": 0.7 * bl.MAAPE() + 0.3 * bl.Squared(),
}


def simulate_counts(
    zero_fraction: float, seed: int, row_count: int = 5000
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate counts with exactly ``zero_fraction`` zeros, which the features partly predict."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    y = 1 + rng.poisson(np.exp(1.2 + 0.6 * X[:, 0] + 0.3 * X[:, 1] + rng.normal(0, 0.3, row_count)))
    propensity = X[:, 0] + X[:, 2] + rng.logistic(size=row_count)
    y[np.argsort(propensity)[: round(zero_fraction * row_count)]] = 0
    return X, y


def score_predictions(y: np.ndarray, p: np.ndarray) -> dict[str, float]:
    return {
        "maape": bl.metrics.maape(y, p),
        "maape(threshold=1)": bl.metrics.maape(y, p, threshold=1),
        "scaled_mae": bl.metrics.scaled_mae(y, p, threshold=1),
        "rmse": bl.metrics.rmse(y, p),
        "bias": bl.metrics.bias(y, p),
        "zeros": float(np.mean(p == 0)),
    }


def run_experiment() -> pd.DataFrame:
    """Return the test scores for each fraction of zeros and each forecast."""
    regressor = LGBMRegressor(num_leaves=8, n_jobs=1, verbose=-1)
    models = {name: bl.BoostedRegressor(regressor, loss=loss) for name, loss in LOSSES.items()}
    scores = {}
    for fraction in ZERO_FRACTIONS:
        (X, y), (X_test, y_test) = (
            simulate_counts(fraction, seed=0),
            simulate_counts(fraction, seed=1),
        )
        for name, model in (models | {"built-in L2": regressor}).items():
            scores[fraction, name] = score_predictions(y_test, model.fit(X, y).predict(X_test))
        scores[fraction, "all zeros"] = score_predictions(y_test, np.zeros(len(y_test)))
    return pd.DataFrame(scores).T.rename_axis(["fraction", "forecast"])


if __name__ == "__main__":
    print(run_experiment().round(3).to_string())
