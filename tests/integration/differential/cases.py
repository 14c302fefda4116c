"""A case is a function of a seed and an index."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from .data import Dataset, DataSpec, draw_data_spec, draw_option, make_dataset
from .losses import list_losses
from .params import draw_budget_params, draw_params

FRAMEWORKS = ("xgboost", "lightgbm", "catboost")
ESTIMATORS = ("regressor", "distribution")
COMBINATIONS = list(product(("native", "sklearn", *ESTIMATORS), FRAMEWORKS))


@dataclass(frozen=True)
class Case:
    seed: int
    index: int
    framework: str
    interface: str
    loss_name: str
    params: dict
    budget_params: dict
    early_stopping: str | None
    data_spec: DataSpec
    dataset: Dataset = field(repr=False)


def draw_case(seed, index):
    """Consecutive indices cycle through all combinations of interface and framework."""
    # Separate streams keep the data of a case unchanged when a mode is added.
    data_rng, loss_rng, params_rng, stopping_rng = np.random.default_rng([seed, index]).spawn(4)
    interface, framework = COMBINATIONS[index % len(COMBINATIONS)]
    is_estimator = interface in ESTIMATORS
    spec = draw_data_spec(data_rng)
    dataset = make_dataset(spec, data_rng)
    y = dataset.train.y
    stopping_modes = {None: 6, "parameter": 1, "callback": 2, "estimator": int(is_estimator)}
    return Case(
        seed=seed,
        index=index,
        framework=framework,
        interface=interface,
        loss_name=str(loss_rng.choice(list_losses(spec.labels, is_estimator))),
        params=draw_params(params_rng, framework, np.median(np.abs(y[y != 0]))),
        budget_params=draw_budget_params(params_rng, framework, spec.labels == "panel"),
        early_stopping=draw_option(stopping_rng, stopping_modes),
        data_spec=spec,
        dataset=dataset,
    )
