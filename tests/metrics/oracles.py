"""Reference implementations of the metrics, in exact fractions where signs and ties matter."""

import math
from fractions import Fraction
from itertools import accumulate


def divide(a, b):
    return a / b if b else math.nan


def compute_squared_log_error(y, p):
    return math.nan if y <= -1 else math.inf if p <= -1 else math.log((1 + p) / (1 + y)) ** 2


def compute_spec(y, p, a1=0.75, a2=0.25):
    y, p = (
        [max(a, 0) + max(-b, 0) for a, b in zip(y, p, strict=True)],
        [max(b, 0) + max(-a, 0) for a, b in zip(y, p, strict=True)],
    )
    Y, P = list(accumulate(y)), list(accumulate(p))
    return sum(
        (t - i + 1) * max(0, a1 * min(y[i], Y[i] - P[t]), a2 * min(p[i], P[i] - Y[t]))
        for t in range(len(y))
        for i in range(t + 1)
    ) / len(y)


def compute_scores(y, p, history, seasonality=1, weights=None, threshold=1):
    """Return every point metric of one series. Floats are parsed from their decimal strings."""
    y, p, history = ([Fraction(str(v)) for v in values] for values in (y, p, history))
    n = len(y)
    weights = [1] * n if weights is None else weights

    def compute_mean(function, *columns):
        rows = zip(weights, *columns, strict=True)
        return sum(w * function(*row) for w, *row in rows if w) / Fraction(sum(weights))

    def compute_arctan_error(a, b):
        return math.atan2(abs(a - b), abs(a))

    errors = [a - b for a, b in zip(y, p, strict=True)]
    cfe = list(accumulate(errors))
    mae, mse, mean_abs_y = (
        compute_mean(abs, errors),
        compute_mean(lambda a: a * a, errors),
        compute_mean(abs, y),
    )
    differences = [b - a for a, b in zip(history, history[seasonality:], strict=False)]
    results = {
        "mae": mae,
        "mse": mse,
        "rmse": math.sqrt(mse),
        "nd": divide(mae, mean_abs_y),
        "wape": divide(mae, mean_abs_y),
        "nrmse": divide(math.sqrt(mse), mean_abs_y),
        "bias": divide(compute_mean(Fraction, p), compute_mean(Fraction, y)) - 1,
        "maape": compute_mean(compute_arctan_error, y, p),
        "maape_strict": compute_mean(
            lambda a, b: compute_arctan_error(a, b) if a else math.pi / 2, y, p
        ),
        "mape": compute_mean(lambda a, b: abs(divide(b, a)), y, errors),
        "smape": compute_mean(
            lambda a, b: 0 if a == b else 2 * abs(a - b) / (abs(a) + abs(b)), y, p
        ),
        "rmspe": math.sqrt(compute_mean(lambda a, b: divide(b, a) ** 2, y, errors)),
        "rmsle": math.sqrt(compute_mean(compute_squared_log_error, y, p)),
        "scaled_mae": compute_mean(lambda a, b: abs(b) / max(abs(a), threshold), y, errors),
        "scaled_mse": compute_mean(lambda a, b: (b / max(abs(a), threshold)) ** 2, y, errors),
        "mase": divide(mae * len(differences), sum(map(abs, differences))),
        "rmsse": math.sqrt(
            divide(mse * len(differences), sum(difference**2 for difference in differences))
        ),
        "msse": divide(mse * len(differences), sum(difference**2 for difference in differences)),
        "fill_rate": divide(
            compute_mean(lambda a, b: max(min(a, b), 0), y, p), compute_mean(max, y, [0] * n)
        ),
        "cfe": cfe[-1],
        "cfe_min": min(cfe),
        "cfe_max": max(cfe),
        "tracking_signal": cfe[-1] / mae if mae else 0,
        "nos": sum(c > 0 for c in cfe),
        "nosp": sum(c > 0 for c in cfe) / n,
        "pis": -sum(cfe),
        "spec": compute_spec(y, p),
    }
    last_season = history[-seasonality:]
    naive_errors = [a - last_season[t % len(last_season)] for t, a in enumerate(y)]
    naive_mae, naive_mse = (
        compute_mean(abs, naive_errors),
        compute_mean(lambda a: a * a, naive_errors),
    )
    relative = {
        "mrae": compute_mean(lambda a, b: abs(divide(a, b)), errors, naive_errors),
        "relmae": divide(mae, naive_mae),
        "relmse": divide(mse, naive_mse),
        "relrmse": math.sqrt(divide(mse, naive_mse)),
        "percent_better": compute_mean(lambda a, b: abs(a) < abs(b), errors, naive_errors),
        "percent_better_mae": mae < naive_mae,
        "percent_better_mse": mse < naive_mse,
    }
    results |= relative if len(last_season) == seasonality else dict.fromkeys(relative, math.nan)
    return {name: float(value) for name, value in results.items()}
