"""The objective and the metric that XGBoost calls, and the reader of its booster's state."""

import ctypes
from importlib.util import find_spec
from typing import Any

import numpy as np
import xgboost
from numpy.typing import ArrayLike, NDArray
from xgboost import collective

from boostloss._backends.booster_callbacks import (
    STATE_READERS,
    check_direct_call,
    get_thread_pool,
    unpack_arguments,
)
from boostloss._backends.xgboost import private_api
from boostloss._backends.xgboost.surrogate import XGBoostObjective, get_gradient_scale
from boostloss._jit.threads import ThreadPool
from boostloss._objective.booster_state import BoosterState, BoosterStateReader
from boostloss._objective.callbacks import MetricCallback, ObjectiveCallback, format_metric_name
from boostloss._objective.validation import check_max_delta_step
from boostloss._typing import Floats
from boostloss._validation import LocalLabels, WorkerLabels, get_device_context

_MAXIMIZED_PREFIXES = ("auc", "map", "ndcg", "pre")
"""XGBoost maximizes any metric whose name starts with one of these."""
_COMPATIBLE_OBJECTIVES = ("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror")
"""The objectives that neither transform predictions nor rewrite leaves."""
_UPDATE_HINT = "Use xgboost.train, or in your own loop Booster.update(matrix, i, fobj=objective)."


class Objective(ObjectiveCallback[XGBoostObjective]):
    __module__ = "boostloss.xgboost"  # Pickles refer to the public module.
    objective_class = XGBoostObjective

    def __call__(
        self, first: Any, second: Any, sample_weight: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        arguments = unpack_arguments(first, second, sample_weight, xgboost.DMatrix)
        labels, p = self._read_inputs(*arguments)
        objectives = self._get_objectives(labels)
        outputs = self._split_outputs(labels)
        booster = private_api.find_training_booster()
        if booster is None:
            check_direct_call(p, isinstance(second, xgboost.DMatrix), _UPDATE_HINT)
            state = _create_initial_state(objectives)
        else:
            if booster not in STATE_READERS:
                _check_continued_base_score(booster)
                _check_random_forest(booster)
                STATE_READERS[booster] = XGBoostStateReader(booster, objectives)
            state = STATE_READERS[booster].read_state(booster)
            objectives = STATE_READERS[booster].get_device_objectives(objectives, outputs)
        margins = [p] if p.ndim == 1 else np.ascontiguousarray(p.T)
        results = [
            objective(output, margin, state)
            for objective, output, margin in zip(objectives, outputs, margins, strict=True)
        ]
        with get_device_context(results[0]):
            gradient, hessian = results[0] if p.ndim == 1 else np.stack(results, axis=-1)
        return gradient, hessian

    def _check_objective(self, objective: XGBoostObjective) -> None:
        super()._check_objective(objective)
        objective.check_gain_range()

    def _get_labels_class(self) -> type[WorkerLabels]:
        return _ShardLabels if collective.is_distributed() else LocalLabels


class Metric(MetricCallback):
    __module__ = "boostloss.xgboost"

    @property
    def __name__(self) -> str:
        return format_logged_name(self.loss.name)

    def __call__(self, first: Any, second: Any, sample_weight: ArrayLike | None = None) -> Any:
        arguments = unpack_arguments(first, second, sample_weight, xgboost.DMatrix)
        thread_pool = get_thread_pool(private_api.find_evaluating_booster())
        loss_sum, weight_sum = self._compute_sums(*arguments, thread_pool)
        mean = loss_sum / weight_sum
        return (self.__name__, mean) if isinstance(second, xgboost.DMatrix) else mean

    def _get_labels_class(self) -> type[WorkerLabels]:
        return _ShardLabels if collective.is_distributed() else LocalLabels


class _ShardLabels(WorkerLabels):
    """One worker's labels. Every worker, even an empty one, must run the same all-reduces."""

    def allreduce_sum(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        return collective.allreduce(sums.ravel(), collective.Op.SUM).reshape(sums.shape)


class XGBoostStateReader(BoosterStateReader[str]):
    def __init__(self, booster: xgboost.Booster, objectives: list[XGBoostObjective]) -> None:
        self._objectives = objectives
        self._host_objectives: list[XGBoostObjective] = []
        self._device_objectives: list[XGBoostObjective] = []
        super().__init__(booster.save_config(), _create_initial_state(objectives))

    def get_device_objectives(
        self, objectives: list[XGBoostObjective], outputs: list[WorkerLabels]
    ) -> list[XGBoostObjective]:
        """Return the objectives on the booster's GPU, if any. They change with the labels."""
        if self.state.device is None:
            return objectives
        if objectives is not self._host_objectives:
            from boostloss._backends.xgboost.cuda import copy_to_device

            pairs = zip(objectives, outputs, strict=True)
            self._device_objectives = [copy_to_device(*pair, self.state.device) for pair in pairs]
            self._host_objectives = objectives
        return self._device_objectives

    def _refresh_config(self, booster: xgboost.Booster) -> str:
        return booster.save_config()

    def _count_rounds(self, booster: xgboost.Booster) -> int:
        return booster.num_boosted_rounds()

    def _apply_config(self, state: BoosterState) -> BoosterState:
        config = private_api.parse_config(self.config)
        if config.objective not in _COMPATIBLE_OBJECTIVES:
            raise ValueError(
                f"The parameters still have objective={config.objective!r}, which XGBoost would "
                "apply on top of the custom one. Omit it, or if it comes from xgb_model, set "
                "objective='reg:squarederror'."
            )
        if not (params := config.tree_params):
            return state  # A linear model.
        state = state._replace(
            learning_rate=float(params["eta"]),
            l2_penalty=float(params["lambda"]),
            l1_penalty=float(params["alpha"]),
            split_penalty=float(params["gamma"]),
            min_leaf_hessian=float(params["min_child_weight"]),
            max_delta_step=float(params["max_delta_step"]),
            thread_pool=create_thread_pool(config.thread_count),
            device=_parse_cuda_device(config.device),
        )
        for objective in self._objectives:
            check_max_delta_step(objective, state)
            objective.check_base_score(max(map(abs, config.base_scores)))
        return state


def create_thread_pool(nthread: int | None) -> ThreadPool:
    """Return the maximum number of threads that XGBoost would use with this parameter."""
    library = ctypes.CDLL(xgboost.build_info()["libxgboost"])
    return ThreadPool.from_limits(library, nthread, xgboost.get_config().get("nthread"))


def format_logged_name(name: str) -> str:
    """Return a metric name that XGBoost minimizes."""
    name = format_metric_name(name)
    return f"mean_{name}" if name.startswith(_MAXIMIZED_PREFIXES) else name


def _create_initial_state(objectives: list[XGBoostObjective]) -> BoosterState:
    return BoosterState(has_global_statistics=True, gradient_scale=get_gradient_scale(objectives))


def _parse_cuda_device(device: str) -> int | None:
    """Return the index of the GPU in the parameter ``device``, if CuPy is installed."""
    device_type, _, index = device.partition(":")
    return int(index or 0) if device_type in ("cuda", "gpu") and find_spec("cupy") else None


def _check_random_forest(booster: xgboost.Booster) -> None:
    tree_count = private_api.parse_config(booster.save_config()).parallel_tree_count
    if tree_count > 1 and private_api.find_round_count() == 1:
        raise ValueError(
            f"num_parallel_tree={tree_count} with one round is a random forest. It takes one "
            "gradient step, and this loss needs many. Omit num_parallel_tree, or train many rounds "
            "of XGBRegressor."
        )


def _check_continued_base_score(booster: xgboost.Booster) -> None:
    """Raise if the parameters replace the base score that ``xgb_model``'s trees were fitted to."""
    model, matrix = private_api.find_continued_model()
    if model is None or matrix.get_base_margin().size:  # A base margin overrides base_score.
        return
    model = xgboost.Booster(model_file=model)
    if not model.num_boosted_rounds():
        return
    expected, actual = (
        private_api.parse_config(source.save_config()).base_scores for source in (model, booster)
    )
    if np.not_equal(actual, expected).any():
        raise ValueError(
            f"base_score is {actual}, but xgb_model was trained with {expected}, "
            "so all its predictions would shift. Remove base_score from the parameters, including "
            "those from boostloss.xgboost.params(loss, y)."
        )
