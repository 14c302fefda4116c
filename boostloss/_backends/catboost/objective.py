"""The objective and the metric that CatBoost calls, and the initial model."""

import json
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any, Self

import numpy as np
from catboost import CatBoost, Pool

from boostloss._backends.catboost.private_api import wrap_running_fit
from boostloss._backends.catboost.surrogate import CatBoostObjective
from boostloss._objective.booster_state import BoosterState
from boostloss._objective.callbacks import MAX_METRIC_NAME_BYTES, MetricCallback, ObjectiveCallback
from boostloss._objective.link import Link
from boostloss._objective.objective import DEFAULT_STATE
from boostloss._typing import Floats
from boostloss.losses.loss import Loss, check_loss
from boostloss.losses.naming import sanitize_name

_DEFAULT_LEARNING_RATE = 0.03
_DEFAULT_L2_PENALTY = 3.0
_NEGLIGIBLE_RELATIVE_STEP = 1e-12


class BatchObjective:
    """The objective of one fit, with the schedule for its parameters if they are known."""

    no_jit = True  # CatBoost's own compilation would run on every fit, and break pickling.

    def __init__(self, objective: CatBoostObjective, params: dict[str, Any] | None) -> None:
        self.objective = objective
        state = DEFAULT_STATE if params is None else _read_state(params)
        self.schedule = objective.create_schedule(state)

    def calc_ders_range(self, p: Floats, y: Floats, weights: Floats | None) -> Floats:
        derivatives = self.objective.compute_batch_derivatives(y, p, weights, self.schedule)
        if not (derivatives.item(0) or derivatives[0].any()):
            # CatBoost samples rows by their gradients, and fails if all are zero.
            step = _NEGLIGIBLE_RELATIVE_STEP * self.objective.properties.min_magnitude
            derivatives[0] = derivatives[1] * step
        # An (n, 2) array is the one result that CatBoost copies without a Python loop.
        return derivatives.T

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Objective(ObjectiveCallback[CatBoostObjective]):
    __module__ = "boostloss.catboost"  # Pickles refer to the public module.
    objective_class = CatBoostObjective
    no_jit = True
    _params: dict[str, Any] | None = None

    @cached_property
    def _batch_objective(self) -> BatchObjective:
        if not self.bound_objectives:
            raise ValueError(
                "This objective was stored without y. "
                "To train again, create a new boostloss.catboost.objective(loss, y)."
            )
        return BatchObjective(self.bound_objectives[0], self._params)

    def calc_ders_range(self, p: Floats, y: Floats, weights: Floats | None) -> Floats:
        objective = self._batch_objective.objective
        if p.item(0) in (0, objective.intercept) and not np.ptp(p):  # This is the first round.
            objective.check_batch_labels(y if weights is None else y[weights > 0])
            if not p.item(0):
                objective.check_zero_start()
        return self._batch_objective.calc_ders_range(p, y, weights)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        wrap_running_fit(_train_model)
        return self

    def _with_params(self, params: dict[str, Any]) -> Self:
        """Return a copy for one fit, so that concurrent fits can share this objective."""
        clone = type(self)(self.loss)
        clone.bound_objectives = self.bound_objectives
        clone._params = dict(params)
        return clone


class BatchMetric(MetricCallback):
    """CatBoost logs a metric under the name of its class, so each name gets a subclass."""

    no_jit = True

    def __new__(cls, loss: Loss, link: Link | None = None, name: str = "") -> Self:
        base_class: type = cls
        subclass: type[Self] = _create_named_subclass(base_class, name or loss.name)
        return object.__new__(subclass)

    def __init__(self, loss: Loss, link: Link | None = None, name: str = "") -> None:
        super().__init__(loss)
        self.link = link

    def evaluate(
        self, approxes: Sequence[Floats], y: Floats, weights: Floats | None
    ) -> tuple[float, float]:
        return self._compute_sums(y, approxes[0], weights)

    def get_final_error(self, loss_sum: float, weight_sum: float) -> float:
        return loss_sum / weight_sum

    def is_max_optimal(self) -> bool:
        return False


class Metric(BatchMetric):
    __module__ = "boostloss.catboost"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        wrap_running_fit(_train_model)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Metric, (self.loss,), self.__getstate__()


def check_no_columns(loss: Loss) -> Loss:
    if check_loss(loss).columns:
        raise ValueError(
            f"The loss reads the column {loss.columns[0]!r}, but CatBoost does not pass row "
            "indices to an objective or a metric. Use boostloss.BoostedDistribution, whose "
            "predict(X, loss=loss) reads the column from X, or train with XGBoost or LightGBM."
        )
    return loss


def create_constant_model(value: float, grow_policy: str) -> CatBoost:
    """Return one tree without a split. It has no features, so any model can continue it."""
    trees: dict[str, Any] = {"trees": [{"value": 0, "weight": 1}]}
    if grow_policy == "SymmetricTree":
        trees = {"oblivious_trees": [{"leaf_values": [0], "leaf_weights": [1], "splits": None}]}
    model = {"features_info": {"float_features": []}, "scale_and_bias": [1, [value]], **trees}
    with TemporaryDirectory() as directory:  # CatBoost reads JSON only from a file.
        path = Path(directory, "model.json")
        path.write_text(json.dumps(model))
        return CatBoost().load_model(str(path), format="json")


@contextmanager
def restore_keyboard_interrupt() -> Iterator[None]:
    """Raise the ``KeyboardInterrupt`` of a SIGINT that CatBoost discards or converts.

    It converts one from a callback to an ``Exception``, which a parameter search would catch.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    interrupts: list[BaseException] = []

    def record_interrupt(signal_number: int, frame: FrameType | None) -> None:
        try:
            handler(signal_number, frame)
        except BaseException as interrupt:
            interrupts.append(interrupt)
            raise

    try:
        signal.signal(signal.SIGINT, record_interrupt)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if interrupts:
            raise interrupts[0] from None


@cache
def _create_named_subclass(cls: type, name: str) -> Any:
    return type(sanitize_name(name, MAX_METRIC_NAME_BYTES), (cls,), {"__module__": cls.__module__})


def _read_state(params: dict[str, Any]) -> BoosterState:
    def get_param(*aliases: str, default: float) -> float:
        values = (params[name] for name in aliases if params.get(name) is not None)
        return float(next(values, default))

    return BoosterState(
        learning_rate=get_param("learning_rate", "eta", default=_DEFAULT_LEARNING_RATE),
        l2_penalty=get_param("l2_leaf_reg", "reg_lambda", default=_DEFAULT_L2_PENALTY),
    )


def _train_model(
    train: Callable[[dict[str, Any], CatBoost | None], None],
    pool: Pool,
    params: dict[str, Any],
    init_model: CatBoost | None,
) -> None:
    """Call ``train`` with an objective that knows the parameters, and a reusable ``init_model``."""
    has_baseline = bool(pool.get_baseline().size)
    objective = params["loss_function"]
    if isinstance(objective, Objective) and objective.bound_objectives:
        if init_model is None and not has_baseline:  # CatBoost would wrap a later ValueError.
            objective.bound_objectives[0].check_zero_start()
        params = params | {"loss_function": objective._with_params(params)}
    if init_model is not None:
        has_estimated_features = bool(
            init_model.get_text_feature_indices() or init_model.get_embedding_feature_indices()
        )
        # CatBoost can continue these only from the training state.
        if not (has_baseline or has_estimated_features):
            init_model = _copy_without_training_state(init_model)
    with restore_keyboard_interrupt():
        train(params, init_model)


def _copy_without_training_state(model: CatBoost) -> CatBoost:
    """Return a copy from which CatBoost cannot resume its in-memory training state.

    On the same features it would ignore new labels, and if that model had an ``init_model``, add
    its trees twice. ``model.copy()`` fails for a subclass with required constructor parameters.
    """
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.cbm")
        model.save_model(str(path))
        # Loading from the path would print a warning about the parameters of summed models.
        return CatBoost().load_model(blob=path.read_bytes())
