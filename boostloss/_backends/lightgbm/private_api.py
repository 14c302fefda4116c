"""The uses of LightGBM's undocumented interfaces. Each has a contract test.

Private names are imported on use, so that a change to one breaks only the code that needs it.
"""

import re
from collections.abc import Iterator
from ctypes import CDLL
from typing import Any

from lightgbm import Booster, LGBMModel

from boostloss._backends.stack_inspection import find_caller_instance, get_caller_locals


def get_aliases(name: str) -> tuple[str, ...]:
    """Return all names of a parameter, in LightGBM's order of precedence."""
    from lightgbm.basic import _ConfigAliases

    return tuple(_ConfigAliases.get_sorted(name))


def add_to_first_tree(booster: Any, offset: float) -> None:
    """Add an intercept to the first tree in place, as LightGBM's built-in objectives do.

    ``set_leaf_output`` would leave the internal values and the constants of linear trees unchanged.
    """

    def add_offset(line: re.Match[str]) -> str:
        return f"{line[1]}={' '.join(repr(float(value) + offset) for value in line[2].split())}"

    header, tree, rest = re.split(r"(?s)(\nTree=0\n.*?\n\n)", booster.model_to_string(), maxsplit=1)
    tree = re.sub(r"(?m)^(leaf_value|internal_value|leaf_const)=(.*)", add_offset, tree)
    header = re.sub(r"(?m)^tree_sizes=.*\n", "", header)  # They are optional, and now outdated.
    booster.model_from_string(header + tree + rest)


def set_regression_objective(booster: Any) -> None:
    """Record ``regression`` as the objective in place, so that ``predict`` returns the margin."""
    text = re.sub(r"(?m)^objective=.*\n", "", booster.model_to_string(), count=1)
    text = text.replace("\nfeature_names=", "\nobjective=regression\nfeature_names=", 1)
    booster.model_from_string(re.sub(r"\[objective: \w+]", "[objective: regression]", text))
    booster.params["objective"] = "regression"


def get_library() -> CDLL:
    """Return the native library, which links the OpenMP runtime that LightGBM uses."""
    from lightgbm.libpath import _LIB

    return _LIB


def read_effective_params(booster: Booster) -> dict[str, str]:
    """Return the parameters in effect by canonical name, from the model's text.

    ``booster.params`` can hold several aliases of one parameter, and not which was set last.
    """
    section = booster.model_to_string(num_iteration=1).partition("\nparameters:\n")[2]
    return dict(re.findall(r"(?m)^\[(\w+): (.*)\]$", section))


def find_training_booster() -> Booster | None:
    return find_caller_instance(Booster, "update")


def find_evaluating_booster() -> Booster | None:
    return find_caller_instance(Booster, "eval", "eval_train", "eval_valid")


def find_fitting_estimator() -> LGBMModel | None:
    return find_caller_instance(LGBMModel, "fit")


def find_stopping_rounds() -> list[int]:
    """Return ``stopping_rounds`` of the early stopping callbacks in the running ``train``."""
    items = _iterate_local_collections("train")
    return [item.stopping_rounds for item in items if hasattr(item, "stopping_rounds")]


def is_metric_requested(name: str) -> bool:
    """Return whether ``eval_metric`` of the running ``fit`` includes this built-in metric."""
    return any(isinstance(item, str) and item == name for item in _iterate_local_collections("fit"))


def _iterate_local_collections(function_name: str) -> Iterator[Any]:
    """Yield the items of all local lists and sets, so that no variable's name is relied on."""
    for value in get_caller_locals("lightgbm", function_name).values():
        if isinstance(value, list | set):
            yield from value
