"""Version the state of pickles, and convert that of earlier formats on loading.

Format 1 is that of version 0.1.0. Format 2 added ``decision_`` and ``BoostedDistribution``, and
format 3 is that of version 0.3.0. Those three store no number. From format 4, a pickle holds only
public class names, plain data and its format number.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from pickle import UnpicklingError
from types import ModuleType
from typing import Any, Self

import numpy as np

FORMAT_VERSION = 4
"""The format of the pickles that this version writes. Increment it when stored state changes."""

_FORMAT_KEY = "_format_version"

type State = dict[str, Any]

_MOVED_MODULES = {
    "core": "losses",
    "core.domain": "losses.domain",
    "core.formulas": "losses.formulas",
    "core.function": "losses.function",
    "core.loss": "losses.loss",
    "core.graph": "_autodiff.graph",
    "_tracer": "_autodiff",
    "_tracer.graph": "_autodiff.graph",
}
_RENAMED_CLASSES = {
    "losses.function": {"Function": "FunctionLoss"},
    # cloudpickle stores a notebook's class by value, and format 1 named its base class here.
    "losses.loss": {
        "Sum": "SumLoss",
        "AbsoluteLoss": "AbsoluteLoss",
        "RelativeLoss": "RelativeLoss",
    },
}
"""For each module, the class names that earlier formats used, and their names in ``boostloss``."""
_REMOVED_CLASSES = {
    "core.fused": ("Fused", "LossSum", "_weighted_loss"),
    "core.labels": ("Census", "LabelsInHand", "LocalLabels"),
    "training": (),
    "training.derivatives": ("Derivatives", "Learner"),
    "training.links": ("Link", "LogLink", "_Logarithmic", "_Shifted"),
    "training.majoriser": ("Majoriser", "Style", "_Part"),
    "training.profile": ("Profile",),
}
"""Classes of training that format 1 names. They played no part in predicting."""
_NEW_PARAMS = {"validation_fraction": 0.2}
_CLASSIFIER_IMPORTANCE = 0.5
"""Earlier formats do not record how important the zero classifier is beside the main model."""
_LABEL_GRID_SIZE = 1 << 17
"""So many labels follow format 2's continuous scale to within about 0.01%."""
_MIN_SLOPE = 1e-9


class RemovedClassStub:
    """Replaces a removed class. It accepts any arguments and any state, and has any attribute."""

    def __new__(cls, *_: Any) -> Self:
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        pass

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)


def pack_state(state: State) -> State:
    """Return a copy of ``state`` with the format number, for ``__getstate__``."""
    return state | {_FORMAT_KEY: FORMAT_VERSION}


def unpack_state(state: State, upgrade: Callable[[State], State] | None = None) -> State:
    """Return a copy of ``state`` without the format number, for ``__setstate__``.

    The state of an earlier format is passed through ``upgrade``. A later format raises.
    """
    state = dict(state)
    version = state.pop(_FORMAT_KEY, 0)
    if version > FORMAT_VERSION:
        raise UnpicklingError(
            f"The pickle has boostloss format {version}, but the installed version reads formats "
            f"up to {FORMAT_VERSION}. Upgrade boostloss to load it."
        )
    return upgrade(state) if upgrade and version < FORMAT_VERSION else state


def register_old_modules() -> None:
    """Let pickle find each class under the name that an earlier format gave it."""
    for old_name, name in _MOVED_MODULES.items():
        sys.modules[f"boostloss.{old_name}"] = import_module(f"boostloss.{name}")
    for module_name, new_names in _RENAMED_CLASSES.items():
        for old_name, name in new_names.items():
            cls = getattr(sys.modules["boostloss"], name)
            setattr(sys.modules[f"boostloss.{module_name}"], old_name, cls)
    for name, classes in _REMOVED_CLASSES.items():
        module = ModuleType(f"boostloss.{name}")
        vars(module).update(dict.fromkeys(classes, RemovedClassStub))
        sys.modules[module.__name__] = module


def upgrade_sum_loss(state: State) -> State:
    return _rename_keys(state, parts="terms")


def upgrade_function_loss(state: State) -> State:
    return _rename_keys(state, title="display_name", stand_ins="placeholder_values")


def upgrade_criterion(state: State) -> State:
    """Drop what formats 1 to 3 stored beside the loss, since it is derived on loading."""
    derived = "_allows_zero_labels", "_lacks_threshold", "_columns", "_exact", "_floored"
    state = {name: value for name, value in state.items() if name not in derived}
    return _rename_keys(state, _loss="loss")


def _rename_keys(state: State, **new_names: str) -> State:
    return {new_names.get(name, name): value for name, value in state.items()}


def upgrade_callback(state: State) -> State:
    """Convert the state of an objective or a metric. Only the loss is in every format."""
    return {
        "loss": state["loss"],
        "bound_columns": state.get("own_rows"),
        "label_histograms": state.get("summaries", []),
    }


def register_old_catboost_names() -> None:
    """Define the function that rebuilds the metrics of formats 1 to 3, in the imported adapter."""
    adapter = sys.modules["boostloss.catboost"]
    vars(adapter)["linked_metric"] = lambda loss, link=None: adapter.metric(loss)


def upgrade_regressor(state: State) -> State:
    state = _NEW_PARAMS | _upgrade_estimator(state)
    zero_cut = state.pop("zero_cut_", 0.0)
    if state.pop("_link", None) is not None:  # Format 1.
        state["decision_"] = _convert_zero_cut(zero_cut, has_gate=state["gate_"] is not None)
        state["categories_"] = {}
    return state


def upgrade_distribution(state: State) -> State:
    state = _upgrade_estimator(state)
    if "_sizes" in state:
        state = _upgrade_format_2_distribution(state)
    if "_residual_quantiles" in state:
        state.setdefault("_has_float32_labels", False)
        state["_residual_quantiles"] += (0.08,)  # The log_scale_bin_width of formats 2 and 3.
    return state


def _upgrade_format_2_distribution(state: State) -> State:
    """Convert ``slope * location + scale * z``, with a table of ``z`` by location alone."""
    main_model, scale_model, shallow_model, shallow_weight = state.pop("_trees")
    transform_params, slope, knots, table = state.pop("_sizes")
    slope = max(slope, _MIN_SLOPE)  # It becomes part of the location.
    location_models = [
        (slope * (1 - shallow_weight), main_model),
        (slope * shallow_weight, shallow_model),
    ]
    transformer_fields = _convert_target_transform(*transform_params)
    state["_location_scale_models"] = location_models, [(1.0, scale_model)]
    state["_residual_quantiles"] = transformer_fields, slope * knots, np.ones(1), table[:, None]
    state["_platt_coefficients"] = state["_platt_coefficients"] / [1, 1, slope]
    return state


def _upgrade_estimator(state: State) -> State:
    state = _rename_keys(
        state,
        _odds="_platt_coefficients",
        _gate_share="_gate_importance_weight",
        _ensemble="_location_scale_models",
        _calibration="_residual_quantiles",
        _labels="_label_histogram",
    )
    if "gate_" in state:
        state.setdefault("_gate_importance_weight", _CLASSIFIER_IMPORTANCE)
    return state


def _convert_zero_cut(cut: float, has_gate: bool) -> dict[str, Any]:
    """Return the ``decision_`` that predicts 0 if abs(p) <= ``cut`` or the gate's margin <= 0."""
    return {
        "size_edges": np.array([np.nextafter(-cut, -np.inf), cut]),
        "gate_edges": np.zeros(int(has_gate)),
        "factors": np.outer([1.0, 0.0, 1.0], [0, 1] if has_gate else [1]),
        "step": 0.0,
    }


def _convert_target_transform(
    asinh_scale: float, mean: float, std: float, low: float, high: float, step: float
) -> tuple[Any, ...]:
    """Tabulate format 2's standardized ``asinh(y / asinh_scale)``, with its bounds and step."""

    def transform_labels(y: Any) -> Any:
        return (np.arcsinh(y / asinh_scale) - mean) / std

    unit = asinh_scale / 1000  # Labels of both signs also need a fine grid near zero.
    logs = np.linspace(np.arcsinh(low / unit), np.arcsinh(high / unit), _LABEL_GRID_SIZE)
    labels = np.r_[low, unit * np.sinh(logs[1:-1]), high].clip(low, high)
    labels = np.unique(step * np.round(labels / step) if step else labels)
    edges = transform_labels((labels[1:] + labels[:-1]) / 2)
    return labels, transform_labels(labels), edges, asinh_scale


def register_old_metric_names() -> None:
    """Define the private names in format 3's metrics and scorers, once ``metrics`` is imported."""
    scoring = import_module("boostloss.metrics.scoring")
    vars(scoring).update(_Score=scoring.ScoreFunction, _ColumnScorer=scoring.ColumnScorer)
    # upgrade_metric discards the partials of these functions, so any callable can replace them.
    removed = "_mean_loss", "_loss_of_arrays", "_loss_of_arrays_and_columns", "_series_by_series"
    vars(import_module("boostloss.metrics.lookup")).update(dict.fromkeys(removed, object))


def upgrade_metric(state: dict[str, Any]) -> dict[str, Any]:
    """Convert the state of a ``Metric`` from format 3 or earlier, which stored all its fields."""
    # A loss was the first argument of a functools.partial.
    is_loss = not state["is_opaque"] and hasattr(state["formula"], "args")
    return {
        "source": state["formula"].args[0] if is_loss else state["function"],
        "is_user_defined": state["is_opaque"],
        "name": state["name"],
        "direction": state["best"],
        "required_input": state["needs"],
        "kwargs": state["settings"],
        "quantiles": state["quantiles"],
    }
