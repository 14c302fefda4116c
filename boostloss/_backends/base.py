"""The interface between the estimators and a framework.

The user's parameters are passed to the framework unchanged, so they keep their documented meaning.
Those that conflict with the loss raise an error that names them.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from boostloss._backends.dataset import Dataset
from boostloss._jit.threads import SINGLE_THREAD, ThreadPool
from boostloss._objective.booster_state import BoosterStateReader
from boostloss._objective.cost_groups import CostGroups
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.link import Link
from boostloss._objective.mean_loss import MeanLoss
from boostloss._objective.objective import SurrogateObjective
from boostloss._objective.step_control import create_step_control
from boostloss._typing import Floats
from boostloss._validation import LocalLabels
from boostloss.losses.loss import Loss

type Params = dict[str, Any]
type Names = tuple[str, ...]
type BuiltInObjective = Literal["squared", "logistic"]

OBJECTIVE_HINT = "It conflicts with the loss. Leave the objective at its default."
METRIC_HINT = "The metric is always the loss. Omit it, and score the predictions after fit()."
INTERCEPT_HINT = "The initial prediction is estimated from the labels. Omit it."
WEIGHT_HINT = "Use sample_weight."
RANDOM_FOREST_HINT = "A random forest takes one gradient step, and a loss needs many. Use boosting."

_EARLY_STOPPING_CUMULATIVE_RATE = 2.0
"""``early_stopping_rounds * learning_rate``, within which boosting removes most of a residual.

With column sampling, only the rounds that sample the relevant feature count.
"""
_MIN_EARLY_STOPPING_ROUNDS = 5


class UnsupportedParameter(NamedTuple):
    """The aliases of a parameter of the constructor or of ``fit``, and a hint for its error."""

    names: Names
    hint: str
    allowed: tuple[Any, ...] = ()
    """Values that are supported. Here and in ``forbidden``, strings are in lower case."""
    forbidden: tuple[Any, ...] = ()
    """If not empty, all other values are supported."""

    def check_params(self, params: Params) -> None:
        for name in self.names:
            value = params.get(name)
            is_scalar = isinstance(value, str | int | float)
            key = value.lower() if isinstance(value, str) else value  # LightGBM ignores the case.
            if value is None or (is_scalar and key in self.allowed):
                continue
            if not self.forbidden or key in self.forbidden:
                argument = f"{name}={value!r}" if is_scalar else name
                raise ValueError(f"boostloss does not support {argument}. {self.hint}")


@dataclass(frozen=True)
class ObjectiveSpec:
    """A loss to train on, with its link function and initial prediction."""

    loss: Loss
    link: Link
    histogram: LabelHistogram
    labels: LocalLabels
    """``histogram`` and ``labels`` cover all training rows, so that folds share one objective."""
    uses_early_stopping: bool
    metric_suffix: str = ""
    gradient_exponent: float | None = None
    """If set, the step control is ``BalancedLogStepControl``."""
    _objectives: dict[type, Any] = field(default_factory=dict, init=False)

    def get_objective[Objective: SurrogateObjective](self, cls: type[Objective]) -> Objective:
        if cls not in self._objectives:
            step_control = create_step_control(self.link, self.gradient_exponent)
            self._objectives[cls] = cls(
                self.loss, self.histogram, self.labels, step_control, self.uses_early_stopping
            )
        objective: Objective = self._objectives[cls]
        return objective

    @property
    def metric_name(self) -> str:
        return self.loss.name + self.metric_suffix

    @property
    def margin_per_label(self) -> float:
        """The derivative of the margin with respect to a prediction of mean magnitude."""
        magnitude = self.labels.mean_abs_label or 1.0
        return float(create_step_control(self.link).get_margin_unit(magnitude)) / magnitude

    def create_scorer(
        self, eval_sets: list[Dataset], thread_pool: ThreadPool = SINGLE_THREAD
    ) -> Callable[[Floats], float]:
        """Return the mean loss as a function of the margin less the intercept.

        A framework scores its evaluation sets in order, so each call refers to the next one.
        """
        scorers = cycle([(data, MeanLoss(self.loss, data.labels, self.link)) for data in eval_sets])

        def compute_score(raw_prediction: Floats) -> float:
            data, mean_loss = next(scorers)
            loss_sum = mean_loss.compute_sum(data.labels, raw_prediction, thread_pool)
            return loss_sum / mean_loss.weight_sum

        return compute_score

    def without_intercept(self) -> Self:
        """Return the specification for a built-in objective, whose margins include it."""
        return replace(self, link=replace(self.link, intercept=0.0))


class BoosterObjective:
    """The custom objective of one XGBoost or LightGBM fit. A callback must set ``booster``."""

    booster: Any

    def __init__(
        self,
        objective: SurrogateObjective,
        labels: LocalLabels,
        reader_class: Callable[..., BoosterStateReader[Any]],
    ) -> None:
        self.objective = objective
        self.labels = labels
        self.reader_class = reader_class
        self.cost_groups = CostGroups(objective, labels)

    @cached_property
    def state_reader(self) -> BoosterStateReader[Any]:
        return self.reader_class(self.booster, [self.objective])

    def __call__(self, y: Any, raw_prediction: Any, sample_weight: Any = None) -> tuple[Any, Any]:
        state = self.state_reader.read_state(self.booster)
        derivatives = self.objective(self.labels, raw_prediction, state)
        gradient, hessian = self.cost_groups.scale_group_steps(derivatives, state)
        return gradient, hessian

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # LightGBM copies its parameters, and the callback must reach this instance.


class Backend(ABC):
    """Fits copies of one wrapped estimator on subsets of one table.

    The ``with_`` and ``without_`` methods return a modified copy. A fitted model is truncated at
    its best round, and references no boostloss object and none of the user's callbacks.
    """

    unsupported_parameters: ClassVar[tuple[UnsupportedParameter, ...]]
    # Each parameter is listed with its aliases, in order of precedence.
    round_count_names: ClassVar[Names]
    default_round_count: ClassVar[int]
    learning_rate_names: ClassVar[Names]
    default_learning_rate: ClassVar[float]
    early_stopping_names: ClassVar[Names]
    stopping_criterion_names: ClassVar[Names] = ()
    """The other parameters that affect where training ends."""
    logging_names: ClassVar[Names]
    """The parameters of the constructor and of ``fit`` for logs and output files."""
    tree_size_names: ClassVar[Names]
    monotone_names: ClassVar[Names] = ("monotone_constraints",)
    column_fraction_names: ClassVar[tuple[Names, ...]]
    """The sampling fractions of the features, which multiply."""
    penalty_exponents: ClassVar[Mapping[Names, int]] = {}
    """The penalties that are in the label's unit, each with the exponent of that unit."""
    max_step_names: ClassVar[Names] = ()
    """The limit of a leaf value, which is in the label's unit."""
    shallow_tree_params: ClassVar[Mapping[str, Any]]
    silent_params: ClassVar[Mapping[str, Any]]
    supports_text: ClassVar[bool] = False
    """Whether a parameter can declare text or embedding columns."""

    def __init__(
        self, estimator: Any, early_stopping_rounds: int | None, fit_params: Params
    ) -> None:
        rounds = early_stopping_rounds
        if not (rounds is None or (isinstance(rounds, Integral) and rounds > 0)):
            raise ValueError(
                f"early_stopping_rounds must be None or a positive integer, got {rounds!r}."
            )
        self.estimator_class = type(estimator)
        self.early_stopping_rounds = int(rounds or 0)
        self.params = _normalize_params(_get_params(estimator))
        self.fit_params = _normalize_params(fit_params)
        self.callbacks: list[Any] = [
            *self.params.pop("callbacks", []),
            *self.fit_params.pop("callbacks", []),
        ]
        for parameter in self.unsupported_parameters:
            parameter.check_params(self.params | self.fit_params)
        in_fit = UnsupportedParameter(("early_stopping_rounds",), "Pass it to the constructor.")
        in_fit.check_params(self.fit_params)
        if not self.learning_rate > 0:
            raise ValueError(f"learning_rate must be positive, got {self.learning_rate}.")

    def prepare_training(self, train: Dataset, eval_sets: list[Dataset]) -> None:
        """Inspect the full training set. Each later fit uses a subset of its rows."""
        self.user_eval_set_count = len(eval_sets) or int("eval_fraction" in self.params)
        self.label_std = train.label_std
        if self.has_early_stopping_param and not self.user_eval_set_count:
            rounds = self.early_stopping_rounds or self._get_param(self.early_stopping_names, 0)
            argument = f"early_stopping_rounds={rounds}" if rounds else "Early stopping"
            raise ValueError(
                f"{argument} requires a validation set, but eval_set is None. "
                "Pass eval_set=(X_valid, y_valid) to fit()."
            )

    @property
    def round_count(self) -> int:
        return int(self._get_param(self.round_count_names, self.default_round_count))

    @property
    def learning_rate(self) -> float:
        return float(self._get_param(self.learning_rate_names, self.default_learning_rate))

    @property
    def has_early_stopping_param(self) -> bool:
        return bool(self.early_stopping_rounds or self._get_param(self.early_stopping_names, 0) > 0)

    def is_early_stopping_requested(self, eval_sets: list[Dataset]) -> bool:
        """Return whether the user enabled early stopping, by a parameter or by a callback."""
        has_callback = any(map(self._is_early_stopping_callback, self.callbacks))
        return self.has_early_stopping_param or bool(eval_sets and has_callback)

    def has_early_stopping(self, eval_sets: list[Dataset]) -> bool:
        """Return whether the user's sets select the best round, on request or by default."""
        return self.is_early_stopping_requested(eval_sets)

    @property
    def supports_early_stopping(self) -> bool:
        return True

    @property
    def has_monotone_constraints(self) -> bool:
        constraints = self._get_param(self.monotone_names, ())
        if isinstance(constraints, str):
            constraints = [int(sign) for sign in re.findall(r"(\d+)\s*(?:[,)\]]|$)", constraints)]
        return any(constraints.values() if isinstance(constraints, Mapping) else constraints)

    def without_early_stopping(self) -> Self:
        clone = self._without_params(self.early_stopping_names + self.stopping_criterion_names)
        clone.early_stopping_rounds = 0
        clone.callbacks = [
            callback
            for callback in self.callbacks
            if not self._is_early_stopping_callback(callback)
        ]
        return clone

    def with_early_stopping(self) -> Self:
        """Select the best round on the last evaluation set, if the framework supports that."""
        clone = self.without_early_stopping()
        if self.supports_early_stopping:
            fractions = (float(self._get_param(names, 1)) for names in self.column_fraction_names)
            effective_rate = self.learning_rate * (math.prod(fractions) or 1)
            rounds = round(_EARLY_STOPPING_CUMULATIVE_RATE / effective_rate)
            clone.early_stopping_rounds = max(rounds, _MIN_EARLY_STOPPING_ROUNDS)
        return clone

    def without_monitoring(self) -> Self:
        """Disable early stopping, logs, output files and all callbacks except schedulers."""
        clone = self.without_early_stopping()._without_params(self.logging_names)
        clone.params |= self.silent_params
        clone.callbacks = list(filter(self._is_scheduler, self.callbacks))
        return clone

    def with_round_count(self, round_count: int) -> Self:
        clone = self._without_params(self.round_count_names)
        clone.params["n_estimators"] = round_count
        return clone

    def with_learning_rate(self, learning_rate: float) -> Self:
        clone = self._without_params(self.learning_rate_names)
        clone.params["learning_rate"] = learning_rate
        clone.callbacks = [
            callback for callback in self.callbacks if not self._is_scheduler(callback)
        ]
        return clone

    def with_shallow_trees(self) -> Self:
        """Use trees of about eight leaves, which overfit less at a low signal-to-noise ratio."""
        clone = self._without_params(self.tree_size_names)
        clone.params |= self.shallow_tree_params
        return clone

    def check_column_support(self, loss: Loss) -> None:  # noqa: B027
        """Raise if the loss reads columns and the framework does not support that."""

    def check_objective_support(self, is_custom: bool) -> None:  # noqa: B027
        """Raise if the parameters conflict with a custom or a least-squares objective."""

    @abstractmethod
    def fit_custom_objective(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        """Fit the loss. The model's margins include the initial prediction."""

    @abstractmethod
    def fit_least_squares(
        self, spec: ObjectiveSpec, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        """Fit a weighted sum of squares with the built-in squared error."""

    @abstractmethod
    def fit_built_in_objective(
        self, objective: BuiltInObjective, train: Dataset, eval_sets: list[Dataset]
    ) -> Any:
        """Fit with the framework's own objective and metric.

        A logistic model is returned as a regressor of the log-odds, so that it serves like one.
        """

    @abstractmethod
    def add_margin_offset(self, model: Any, offset: float) -> None:
        """Add a constant to every margin of a fitted model, in place."""

    @staticmethod
    @abstractmethod
    def predict_margin(model: Any, X: Any) -> Any: ...

    @abstractmethod
    def count_rounds(self, model: Any) -> int:
        """Return the number of rounds that a fitted model predicts with."""

    def get_history(self, model: Any) -> list[list[float]]:
        """Return the metric of each round, for each evaluation set."""
        logs = getattr(model, "evals_result_", None) or {}
        return [values for log in logs.values() for values in log.values()]

    def get_user_history(self, model: Any) -> list[list[float]]:
        """Return the history without the held-out fold that may follow the user's sets."""
        return self.get_history(model)[: self.user_eval_set_count]

    def _convert_penalties(self, target_per_label: float) -> Params:
        """Return the parameters for a target that changes by this much per unit of the label.

        A ``gamma`` of 1000 is negligible for house prices, and would prevent every split of their
        logarithms. A parameter is converted only if that makes it less restrictive.
        """
        params = dict(self.params)
        for aliases, exponent in self.penalty_exponents.items():
            for name in params.keys() & aliases:
                params[name] = float(params[name]) * min(target_per_label, 1.0) ** exponent
        for name in params.keys() & self.max_step_names:
            params[name] = float(params[name]) * max(target_per_label, 1.0)
        return params

    def _get_built_in_params(self, train: Dataset) -> Params:
        """Return the parameters for a built-in objective on the transformed labels of ``train``."""
        is_constant = not (self.label_std and train.label_std)
        return self._convert_penalties(1.0 if is_constant else train.label_std / self.label_std)

    def _check_fit_params(self, *supported_names: str) -> None:
        if unknown := omit_params(self.fit_params, (*supported_names, "verbose")):
            raise TypeError(f"fit() got an unexpected keyword argument {next(iter(unknown))!r}.")

    def _is_early_stopping_callback(self, callback: Any) -> bool:
        return False

    def _is_scheduler(self, callback: Any) -> bool:
        """Return whether this is the framework's callback that changes parameters by round."""
        return False

    def _get_param(self, aliases: Names, default: Any) -> Any:
        return next((self.params[name] for name in aliases if name in self.params), default)

    def _without_params(self, names: Names) -> Self:
        clone = copy(self)
        clone.params = omit_params(self.params, names)
        clone.fit_params = omit_params(self.fit_params, names)
        return clone


def clone_estimator(estimator: Any) -> Any:
    """Return an unfitted copy. ``sklearn.clone`` fails on CatBoost's list-valued parameters."""
    return type(estimator)(**deepcopy(_get_params(estimator, deep=False)))


def omit_params(params: Params, names: Names) -> Params:
    return {name: value for name, value in params.items() if name not in names}


def _get_params(estimator: Any, deep: bool = True) -> Params:
    """Call ``get_params`` without advancing a ``random_state``, from which XGBoost's would draw."""
    random_state = getattr(estimator, "random_state", None)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        estimator = copy(estimator)
        estimator.random_state = deepcopy(random_state)
    return dict(estimator.get_params(deep=deep))


def _normalize_params(params: Params) -> Params:
    """Drop None, and convert NumPy scalars, which searches pass and some parameters reject."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in params.items()
        if value is not None
    }
