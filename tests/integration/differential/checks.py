"""What a case must satisfy. Each ``check_`` function yields one message for each violation."""

import re
from dataclasses import dataclass, replace

import numpy as np
from catboost import CatBoostError
from lightgbm.basic import LightGBMError
from xgboost.core import XGBoostError

from .cases import ESTIMATORS
from .interfaces import make_trainer
from .losses import make_loss_pair
from .params import PRIMARY_NAMES

MAX_LOSS_RATIO = 1.3
"""Limit on the test loss over the built-in objective's."""
SLACK = 0.02
"""Fraction of the best constant's loss that is added to both, so that near-perfect fits tie."""
MAX_MAGNITUDE_RATIO = 3
"""The same limit for a segment's mean absolute error, with its mean absolute label as the slack."""
MAX_COVERAGE_ERROR = 0.05
MAX_MEAN_ERROR = 0.1
STANDARD_ERROR_COUNT = 3
"""Allowance for the sampling error of the training rows, in the coverage and the mean."""
CONTINUED_ROUND_COUNT = 20


@dataclass(frozen=True)
class Outcome:
    status: str  # "passed", "rejected" (by boostloss), "skipped" (by the framework) or "failed".
    messages: tuple[str, ...] = ()


def evaluate_case(case):
    pair = make_loss_pair(case.loss_name, case.framework, case.dataset.train.y)
    reference = make_trainer(case, pair, is_built_in=True)
    try:
        reference.fit()
    except (CatBoostError, LightGBMError, XGBoostError) as error:
        return Outcome("skipped", (str(error).splitlines()[0],))
    try:
        trainer = make_trainer(case, pair)
        trainer.fit()
    except ValueError as error:
        if mentions_parameter(str(error), case):
            return Outcome("rejected", (str(error),))
        return Outcome("failed", (f"ValueError names no parameter of the case: {error}",))
    messages = list(check_accuracy(case, pair, trainer, reference))
    if case.interface == "distribution":
        messages += check_distribution(case, trainer.model)
    messages += check_refit(case, trainer)
    # After early stopping, the frameworks differ in which rounds a continued model keeps.
    if case.interface not in ESTIMATORS and not case.early_stopping:
        messages += check_continuation(case, pair, trainer, reference)
    return Outcome("failed" if messages else "passed", tuple(messages))


def mentions_parameter(message, case):
    names = {*case.params, *(PRIMARY_NAMES.get(name, name) for name in case.params)}
    return not names.isdisjoint(re.findall(r"\w+", message))


def iterate_subsets(dataset):
    """Yield a name, a training mask and a test mask for all rows, then for each segment."""
    train, test = dataset.train.segment, dataset.test.segment
    yield "all rows", train >= 0, test >= 0
    if test.any():
        for index in np.unique(test):
            yield f"segment {index}", train == index, test == index


def check_accuracy(case, pair, trainer, reference):
    X, y = case.dataset.test.X, case.dataset.test.y
    predictions = [model.predict(X).astype(float) for model in (trainer, reference)]
    if not np.isfinite(predictions[0]).all():
        yield "predictions are not finite"
        return
    constants = np.quantile(case.dataset.train.y, np.linspace(0, 1, 41))
    constant_loss = min(pair.compute_errors(y, constant).mean() for constant in constants)
    slack = SLACK * constant_loss
    for name, _, mask in iterate_subsets(case.dataset):
        loss, built_in_loss = (pair.compute_errors(y[mask], p[mask]).mean() for p in predictions)
        losses = f"{loss:.4g}, built-in {built_in_loss:.4g}, constant {constant_loss:.4g}"
        if (ratio := (loss + slack) / (built_in_loss + slack)) > MAX_LOSS_RATIO:
            yield f"loss ratio is {ratio:.3g} on {name}: {losses}"
        # A bounded loss can reach its maximum within MAX_LOSS_RATIO.
        elif mask.all() and built_in_loss + 5 * slack < constant_loss <= loss:
            yield f"loss is no better than a constant's: {losses}"
        # A small segment contributes almost nothing to an absolute loss, even if 100 times off.
        magnitude = np.abs(y[mask]).mean()
        error, built_in_error = (np.abs(p - y)[mask].mean() / magnitude for p in predictions)
        if error + 1 > MAX_MAGNITUDE_RATIO * (built_in_error + 1):
            yield f"MAE over mean |y| is {error:.3g} on {name}: built-in {built_in_error:.3g}"


def check_distribution(case, model):
    X, y = case.dataset.test.X, case.dataset.test.y
    lower, upper = model.predict_quantiles(X, [0.05, 0.95]).T
    mean = model.predict(X)
    if not np.isfinite([lower, upper, mean]).all():
        yield "quantiles or means are not finite"
        return
    for name, train_mask, mask in iterate_subsets(case.dataset):
        unique_count = train_mask.sum() / case.data_spec.duplicate_count
        sampling_error = STANDARD_ERROR_COUNT / np.sqrt(unique_count)
        # With tied labels, 0.9 lies between the coverage of the open and the closed interval.
        closed = np.mean(((lower <= y) & (y <= upper))[mask])
        opened = np.mean(((lower < y) & (y < upper))[mask])
        tolerance = MAX_COVERAGE_ERROR + sampling_error * np.sqrt(0.9 * 0.1)
        if not opened - tolerance <= 0.9 <= closed + tolerance:
            yield f"90% interval covers {closed:.1%} on {name}: {opened:.1%} without its bounds"
        actual, expected = mean[mask].mean(), y[mask].mean()
        tolerance = MAX_MEAN_ERROR * np.abs(y[mask]).mean() + sampling_error * y[mask].std()
        if abs(actual - expected) > tolerance:
            yield f"mean prediction is {actual:.4g} on {name}: mean label {expected:.4g}"


def check_refit(case, trainer):
    X, y = case.dataset.test.X, case.dataset.test.y
    expected = trainer.predict(X)
    trainer.fit()
    difference = np.abs(trainer.predict(X) - expected).max() / np.abs(y).mean()
    if difference > 1e-6:
        yield f"refit changes predictions by up to {difference:.3g} times mean |y|"


def check_continuation(case, pair, trainer, reference):
    case = replace(case, params=case.params | {"n_estimators": CONTINUED_ROUND_COUNT})
    initial_count = trainer.count_rounds()
    continued, continued_reference = (
        make_trainer(case, pair, is_built_in=is_built_in) for is_built_in in (False, True)
    )
    continued_reference.fit(init_model=reference.model)
    continued.fit(init_model=trainer.model)
    added_count = continued.count_rounds() - initial_count
    # LightGBM discards a round that finds no split.
    min_count = 0 if case.framework == "lightgbm" else CONTINUED_ROUND_COUNT
    if not min_count <= added_count <= CONTINUED_ROUND_COUNT:
        yield f"continuation adds {added_count} rounds: expected {CONTINUED_ROUND_COUNT}"
    for message in check_accuracy(case, pair, continued, continued_reference):
        yield f"after continuation, {message}"
