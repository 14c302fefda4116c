"""Test quantiles from parametric boosting packages, which must be installed separately."""

import numpy as np

from benchmarks.models import LEARNING_RATE
from benchmarks.tables import Table


def predict_lightgbmlss(
    table: Table, levels: np.ndarray, max_rounds: int, early_stopping_rounds: int
) -> np.ndarray:
    """Return the quantiles of the applicable family with the minimum validation pinball loss."""
    from lightgbm import Dataset, early_stopping
    from lightgbmlss.distributions import ZALN, Gaussian, LogNormal, NegativeBinomial, StudentT
    from lightgbmlss.model import LightGBMLSS

    y, is_count_data = table.y, not (table.y % 1).any() and table.y.min() < 10
    if y.min() < 0:
        families = [Gaussian.Gaussian, StudentT.StudentT]
    else:
        families = [LogNormal.LogNormal if y.min() > 0 else ZALN.ZALN]
        families += [NegativeBinomial.NegativeBinomial] if is_count_data else []
    params = {"learning_rate": LEARNING_RATE, "verbose": -1, "num_threads": 1, "max_delta_step": 1}
    trials = []
    for family in families:
        model = LightGBMLSS(family(stabilization="None"))
        # Its estimate of the initial parameters diverges on large labels.
        scale = 1 if family is NegativeBinomial.NegativeBinomial else np.abs(y).mean()
        train, valid = Dataset(table.X, y / scale), Dataset(table.X_valid, table.y_valid / scale)
        callback = early_stopping(early_stopping_rounds, verbose=False)
        model.train(dict(params), train, max_rounds, valid_sets=[valid], callbacks=[callback])
        valid_quantiles, test_quantiles = (
            scale * np.quantile(model.predict(X, "samples", n_samples=1000), levels, axis=1).T
            for X in (table.X_valid, table.X_test)
        )
        error = table.y_valid[:, None] - valid_quantiles
        trials.append((np.maximum(levels * error, (levels - 1) * error).mean(), test_quantiles))
    return min(trials, key=lambda trial: trial[0])[1]


def predict_ngboost(
    table: Table, levels: np.ndarray, max_rounds: int, early_stopping_rounds: int
) -> np.ndarray:
    """Return quantiles of a normal fit to ``log(y + shift)``, or to ``y`` if any is negative."""
    from ngboost import NGBRegressor

    has_negatives, shift = table.y.min() < 0, table.loss.threshold
    y, y_valid = (y if has_negatives else np.log(y + shift) for y in (table.y, table.y_valid))
    X, X_valid, X_test = (np.nan_to_num(X, nan=-1) for X in (table.X, table.X_valid, table.X_test))
    model = NGBRegressor(
        n_estimators=max_rounds, learning_rate=LEARNING_RATE, verbose=False, random_state=0
    )
    model.fit(X, y, X_valid, y_valid, early_stopping_rounds=early_stopping_rounds)
    normal = model.pred_dist(X_test, max_iter=model.best_val_loss_itr + 1)
    quantiles = np.column_stack([normal.ppf(level) for level in levels])
    return quantiles if has_negatives else np.exp(quantiles) - shift


PREDICTORS = {"lightgbmlss": predict_lightgbmlss, "ngboost": predict_ngboost}
