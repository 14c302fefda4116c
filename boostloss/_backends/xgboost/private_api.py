"""The uses of XGBoost's undocumented interfaces. Each has a contract test."""

import json
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from xgboost import Booster

from boostloss._backends.stack_inspection import find_caller_instance, get_caller_locals


def reset_early_stopping(callback: Any) -> Any:
    """Return a copy of an ``EarlyStopping`` without its best score, which XGBoost never clears."""
    callback = copy(callback)
    callback.stopping_history, callback.best_scores, callback.current_rounds = {}, {}, 0
    return callback


class BoosterConfig(NamedTuple):
    objective: str
    base_scores: list[float]
    """One for each output."""
    tree_params: dict[str, str]
    """By canonical name. It is empty for a linear model."""
    parallel_tree_count: int
    thread_count: int
    device: str


def parse_config(text: str) -> BoosterConfig:
    """Parse the result of ``Booster.save_config``, whose schema is not documented."""
    learner = json.loads(text)["learner"]
    trees = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])
    base_score = json.loads(learner["learner_model_param"]["base_score"])
    return BoosterConfig(
        objective=learner["objective"]["name"],
        base_scores=np.array(base_score, np.float64, ndmin=1).tolist(),
        tree_params=trees.get("tree_train_param", {}),
        parallel_tree_count=int(trees.get("gbtree_model_param", {}).get("num_parallel_tree", 1)),
        thread_count=int(learner["generic_param"]["nthread"]),
        device=learner["generic_param"]["device"],
    )


def find_training_booster() -> Booster | None:
    return find_caller_instance(Booster, "update", "boost")


def find_evaluating_booster() -> Booster | None:
    return find_caller_instance(Booster, "eval_set")


def find_round_count() -> int | None:
    """Return ``num_boost_round`` of the running ``train`` or ``cv``."""
    return get_caller_locals("xgboost", "train", "cv").get("num_boost_round")


def find_continued_model() -> tuple[Any, Any]:
    """Return ``xgb_model`` and ``dtrain`` of the running ``train``, or None for both."""
    arguments = get_caller_locals("xgboost", "train")
    return arguments.get("xgb_model"), arguments.get("dtrain")
