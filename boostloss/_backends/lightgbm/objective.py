"""The objective and the metric that LightGBM calls, and the reader of its booster's state."""

from typing import Any

import joblib
import lightgbm
from numpy.typing import ArrayLike

from boostloss._backends.booster_callbacks import (
    STATE_READERS,
    check_direct_call,
    get_thread_pool,
    unpack_arguments,
)
from boostloss._backends.lightgbm import private_api
from boostloss._backends.lightgbm.surrogate import LightGBMObjective
from boostloss._jit.threads import ThreadPool
from boostloss._objective.booster_state import BoosterState, BoosterStateReader
from boostloss._objective.callbacks import MetricCallback, ObjectiveCallback, format_metric_name
from boostloss._objective.validation import check_max_delta_step
from boostloss._typing import Floats

type Config = dict[str, str]

# The documented aliases, in order of precedence.
LEARNING_RATE_NAMES = ("learning_rate", "eta", "shrinkage_rate")
METRIC_NAMES = ("metric", "metrics", "metric_types")
_MAX_SPLIT_RETRIES = 25
"""With sampling, a later round may find the split that the first could not."""
_UPDATE_HINT = "Use lightgbm.train, or in your own loop Booster.update(fobj=objective)."


class Objective(ObjectiveCallback[LightGBMObjective]):
    __module__ = "boostloss.lightgbm"  # Pickles refer to the public module.
    objective_class = LightGBMObjective

    # LGBMRegressor passes weights only to a callable with exactly three parameters.
    def __call__(
        self, first: Any, second: Any, sample_weight: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        arguments = unpack_arguments(first, second, sample_weight, lightgbm.Dataset)
        labels, p = self._read_inputs(*arguments)
        booster = private_api.find_training_booster()
        is_distributed = _is_distributed(booster)
        objectives = self.bound_objectives if is_distributed else self._get_objectives(labels)
        if not objectives:
            raise ValueError(
                "In distributed LightGBM each worker has only a shard of the labels, but y is "
                "None. Pass all labels as a Dask collection: boostloss.lightgbm.objective(loss, y)."
            )
        (objective,) = objectives
        if booster is None:
            check_direct_call(p, isinstance(second, lightgbm.Dataset), _UPDATE_HINT)
            state = BoosterState(has_global_statistics=True)
        else:
            if booster not in STATE_READERS:
                _check_default_metric(booster)
                _reset_dart_seed(booster)
                STATE_READERS[booster] = _StandaloneStateReader(booster, objectives)
            if not (p[0] or p.any()) and labels.y.any():
                STATE_READERS[booster].check_split(booster)
            state = STATE_READERS[booster].read_state(booster)
        gradient, hessian = objective(labels, p, state)
        return gradient, hessian


class Metric(MetricCallback):
    __module__ = "boostloss.lightgbm"

    def __call__(
        self, first: Any, second: Any, sample_weight: ArrayLike | None = None
    ) -> tuple[str, float, bool]:
        booster = private_api.find_evaluating_booster()
        if _is_distributed(booster):
            raise ValueError(
                f"Distributed LightGBM would report {self!r} for one worker's shard alone. "
                "Omit it, and score the predictions after training."
            )
        arguments = unpack_arguments(first, second, sample_weight, lightgbm.Dataset)
        loss_sum, weight_sum = self._compute_sums(*arguments, get_thread_pool(booster))
        return format_metric_name(self.loss.name), loss_sum / weight_sum, False


class LightGBMStateReader(BoosterStateReader[Config]):
    def __init__(self, booster: lightgbm.Booster, objectives: list[LightGBMObjective]) -> None:
        (self._objective,) = objectives
        self._initial_params = dict(booster.params)
        self._has_changed_params = False
        state = BoosterState(has_global_statistics=not _is_distributed(booster))
        super().__init__(_read_config(booster), state)

    def _refresh_config(self, booster: lightgbm.Booster) -> Config:
        # Reading the configuration is slow, so it starts once a callback calls reset_parameter.
        self._has_changed_params |= any(
            value is not self._initial_params.get(name) for name, value in booster.params.items()
        )
        return _read_config(booster) if self._has_changed_params else self.config

    def _count_rounds(self, booster: lightgbm.Booster) -> int:
        return booster.current_iteration()

    def _apply_config(self, state: BoosterState) -> BoosterState:
        config = self.config
        fractions = float(config["feature_fraction"]), float(config["feature_fraction_bynode"])
        state = state._replace(
            learning_rate=float(config["learning_rate"]),
            l2_penalty=float(config["lambda_l2"]),
            l1_penalty=float(config["lambda_l1"]),
            split_penalty=float(config["min_gain_to_split"]),
            min_leaf_hessian=float(config["min_sum_hessian_in_leaf"]),
            min_leaf_rows=float(config["min_data_in_leaf"]) / _get_row_fraction(config),
            has_column_sampling=min(fractions) < 1,
            max_delta_step=float(config["max_delta_step"]),
            thread_pool=create_thread_pool(int(config["num_threads"])),
        )
        check_max_delta_step(self._objective, state)
        _check_quantization(config)
        if not state.has_global_statistics:
            self._objective.check_distributed_labels(state)
        return state


class _StandaloneStateReader(LightGBMStateReader):
    """Also detects a booster that finds no split, and so never adds the intercept."""

    def __init__(self, booster: lightgbm.Booster, objectives: list[LightGBMObjective]) -> None:
        super().__init__(booster, objectives)
        is_randomized = (
            self.state.has_column_sampling
            or _get_row_fraction(self.config) < 1
            or self.config["extra_trees"] == "1"
        )
        # The error must come before early stopping returns a model that predicts 0.
        limits = [count - 1 for count in private_api.find_stopping_rounds() if count > 0]
        self._retry_count = min([_MAX_SPLIT_RETRIES, *limits]) if is_randomized else 0

    def check_split(self, booster: lightgbm.Booster) -> None:
        """Count a round that starts from 0. With DART, a later round can do so too."""
        if self._retry_count < 0 and not booster.feature_importance().any():
            raise ValueError(
                f"LightGBM found no split with min_data_in_leaf={self.config['min_data_in_leaf']}, "
                "and with a custom objective such a model predicts 0. Lower min_data_in_leaf, add "
                "rows or informative features, or use boostloss.BoostedRegressor, which has an "
                "intercept."
            )
        self._retry_count -= 1


def create_thread_pool(n_jobs: int | None) -> ThreadPool:
    """Return the maximum number of threads that LightGBM would use with this parameter."""
    if n_jobs is None:
        n_jobs = joblib.cpu_count(only_physical_cores=True)
    elif n_jobs < 0:
        n_jobs = max(joblib.cpu_count() + 1 + n_jobs, 1)
    return ThreadPool.from_limits(private_api.get_library(), n_jobs)


def _is_distributed(booster: lightgbm.Booster | None) -> bool:
    """Return whether the booster has a network. It stores any alias under the canonical name."""
    return booster is not None and bool(booster.params.get("machines"))


def _get_param(params: dict[str, Any], aliases: tuple[str, ...], default: Any) -> Any:
    return next((params[name] for name in aliases if params.get(name) is not None), default)


def _read_config(booster: lightgbm.Booster) -> Config:
    config = private_api.read_effective_params(booster)
    # The text has six digits, and the first tree's step is divided by the exact learning rate.
    learning_rate = float(_get_param(booster.params, LEARNING_RATE_NAMES, config["learning_rate"]))
    if f"{learning_rate:g}" == config["learning_rate"]:
        config["learning_rate"] = repr(learning_rate)
    return config


def _get_row_fraction(config: Config) -> float:
    return float(config["bagging_fraction"]) if int(config["bagging_freq"]) else 1.0


def _check_quantization(config: Config) -> None:
    if config["use_quantized_grad"] != "1":
        return
    if config["quant_train_renew_leaf"] == "0":
        raise ValueError(
            "With use_quantized_grad=True, Hessians are too coarse for this objective's leaves. "
            "Set quant_train_renew_leaf=True, as boostloss.lightgbm.params(loss, y) does."
        )
    if config["linear_tree"] == "1":
        raise ValueError(
            "LightGBM finds no split with both use_quantized_grad=True and linear_tree=True, so "
            "the model would be constant. Set one of them to False."
        )


def _reset_dart_seed(booster: lightgbm.Booster) -> None:
    """Restore ``drop_seed``, since an uninitialized flag decides whether DART has drawn from it.

    Any ``reset_parameter`` does that. This repeats the call in ``Booster.update``.
    """
    if private_api.read_effective_params(booster)["boosting"] == "dart":
        booster.reset_parameter({"objective": "none"})


def _check_default_metric(booster: lightgbm.Booster) -> None:
    """Raise if early stopping would monitor the l2 metric that LGBMRegressor adds by default."""
    model = private_api.find_fitting_estimator()
    if model is None or _get_param(model.get_params(), METRIC_NAMES, None):
        return
    has_early_stopping = booster.valid_sets and private_api.find_stopping_rounds()
    if has_early_stopping and not private_api.is_metric_requested("l2"):
        raise ValueError(
            "Early stopping would monitor the l2 metric that LGBMRegressor adds. Pass "
            "**boostloss.lightgbm.params(loss, y), and fit with eval_metric=boostloss.lightgbm."
            "metric(loss). To monitor l2, pass metric='l2'."
        )
