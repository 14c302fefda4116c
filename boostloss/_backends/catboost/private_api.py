"""The uses of CatBoost's undocumented interfaces. Each has a contract test."""

from collections.abc import Callable
from typing import Any

from catboost import CatBoost

from boostloss._backends.stack_inspection import find_caller_instance


def set_fitted_params(model: Any, **params: Any) -> None:
    """Replace parameters as unpickling does, since ``set_params`` rejects a fitted model."""
    model.__setstate__(params)


def set_regression_objective(model: Any) -> None:
    """Replace ``CrossEntropy`` by ``RMSE`` in the metadata, from which exporters read it."""
    metadata = model.get_metadata()
    metadata["params"] = metadata["params"].replace('"CrossEntropy"', '"RMSE"')
    if "class_params" in metadata:
        del metadata["class_params"]


def wrap_running_fit(wrapper: Callable[..., None]) -> None:
    """Make the running ``fit``, if any, call ``wrapper(train, pool, params, init_model)``.

    ``train(params, init_model)`` then trains the model. CatBoost has no hook before or around
    training, but ``fit`` deep-copies its parameters first, so call this from ``__deepcopy__``.
    """
    model = find_caller_instance(CatBoost, "fit")
    if model is None:
        return

    def run_wrapper(
        pool: Any, eval_pools: Any, params: Any, allow_clear_pool: bool, init_model: Any
    ) -> None:
        del model._train  # This restores the method.

        def train_model(params: Any, init_model: Any) -> None:
            model._train(pool, eval_pools, params, allow_clear_pool, init_model)

        wrapper(train_model, pool, params, init_model)

    model._train = run_wrapper
