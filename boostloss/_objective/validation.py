"""Checks for labels and parameters with which no surrogate can train, in any framework."""

from boostloss._objective.booster_state import BoosterState
from boostloss._objective.objective import SurrogateObjective

_MAX_TREES_PER_SPREAD = 4
"""A limit on leaf values underfits if more trees than this are needed to span the labels."""


def check_prediction_domain(objective: SurrogateObjective) -> None:
    """Raise if a label is on the domain's boundary, which a sum of trees would cross."""
    bound = objective.loss.domain.min_prediction
    if objective.is_standalone and objective.label_histogram.values[0] <= bound:
        raise ValueError(
            f"{objective.loss!r} requires predictions above {bound:g}, but y contains {bound:g}, "
            "where a custom objective would predict less. Use boostloss.BoostedRegressor, which "
            "trains with a log link."
        )


def check_max_delta_step(objective: SurrogateObjective, state: BoosterState) -> None:
    initial_step = abs(objective.intercept - objective.link.intercept)
    max_change = max(objective.label_histogram.spread, initial_step)
    required_step = objective.step_control.get_margin_unit(max_change)
    if 0 < state.max_delta_step < required_step / _MAX_TREES_PER_SPREAD:
        raise ValueError(
            f"max_delta_step={state.max_delta_step:g} limits each leaf value, but y requires steps "
            f"of about {required_step:.2g}. Omit it: the objective bounds its own steps."
        )
