"""What the public objectives and metrics of XGBoost and LightGBM share."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from boostloss._jit.threads import SINGLE_THREAD, ThreadPool
from boostloss._typing import Floats

STATE_READERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""The ``BoosterStateReader`` of each booster that has called a public objective."""


def get_thread_pool(booster: Any) -> ThreadPool:
    """Return the threads that this booster's objective uses, or one thread if it has none."""
    reader = None if booster is None else STATE_READERS.get(booster)
    return reader.state.thread_pool if reader else SINGLE_THREAD


def unpack_arguments(
    first: Any, second: Any, sample_weight: Any, dataset_class: Any
) -> tuple[Any, Any, Any]:
    """Return ``(y, p, weights)``, from the native ``(p, dataset)`` or scikit-learn's arguments."""
    if not isinstance(second, dataset_class):
        return first, second, sample_weight
    weights = second.get_weight()
    return second.get_label(), first, weights if weights is not None and len(weights) else None


def check_direct_call(p: Floats, is_native_call: bool, hint: str) -> None:
    """Raise if a call without a booster is part of a fit, which would silently be less accurate.

    A call with arrays is allowed, unless constant predictions indicate a first round.
    """
    if is_native_call or (p.size > 1 and not np.ptp(p)):
        raise ValueError(
            "This objective reads the learning rate and the tree parameters from the booster that "
            f"calls it, but no booster is calling. {hint}"
        )
