"""All code that is specific to XGBoost, LightGBM or CatBoost, in one subpackage each.

The estimators train and predict through a ``Backend``. It holds the wrapped estimator's
parameters, rejects the unsupported ones, and fits that framework's own models on a ``Dataset``.
Start reading at ``base``. ``features`` converts ``X`` to a type that all frameworks accept.

Each subpackage has these modules:

- ``estimator``: the ``Backend`` subclass.
- ``objective``: the public objective and metric, and the code that reads the booster's parameters.
- ``surrogate``: the ``SurrogateObjective`` subclass, with the framework's constants.
- ``private_api``: all calls to undocumented interfaces, and all ``stack_inspection``.

A framework is imported on first use. The package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # The public objectives import this package too, and need no estimator code.
    from boostloss._backends.base import Backend

_BACKEND_NAMES = {
    "XGBRegressor": "XGBoost",
    "LGBMRegressor": "LightGBM",
    "CatBoostRegressor": "CatBoost",
}


def create_backend(
    estimator: Any, early_stopping_rounds: int | None, fit_params: dict[str, Any]
) -> "Backend":
    if isinstance(estimator, type):
        name = estimator.__name__
        raise TypeError(f"estimator must be an instance, got the class {name}. Pass {name}().")
    return get_backend_class(estimator)(estimator, early_stopping_rounds, fit_params)


def predict_margin(model: Any, X: Any) -> NDArray[np.float64]:
    """Return the raw output of a backend's model, which is the log-odds for a classifier."""
    backend_class = get_backend_class(model, _BACKEND_NAMES | {"CatBoost": "CatBoost"})
    return np.array(backend_class.predict_margin(model, X), np.float64)


def get_backend_class(
    model: Any, backend_names: dict[str, str] = _BACKEND_NAMES
) -> "type[Backend]":
    """Look up the backend by class name, so that no other framework is imported."""
    class_names = [cls.__name__ for cls in type(model).__mro__]
    matches = [backend_names[name] for name in class_names if name in backend_names]
    if not matches or any(name.startswith(("Dask", "XGBRF")) for name in class_names):
        raise TypeError(
            f"boostloss does not support {class_names[0]} as the estimator. "
            "Pass an XGBRegressor, an LGBMRegressor or a CatBoostRegressor."
        )
    module = import_module(f"{__name__}.{matches[0].lower()}.estimator")
    backend_class: type[Backend] = getattr(module, f"{matches[0]}Backend")
    return backend_class
