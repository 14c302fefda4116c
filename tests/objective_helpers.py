"""Parametrization and instrumentation for the tests of the custom objectives."""

import pytest

import boostloss as bl
from boostloss._objective.booster_state import BoosterStateReader

FRAMEWORKS = ("xgboost", "lightgbm", "catboost")
INTERFACES = ("objective", "estimator")
each_interface = pytest.mark.parametrize("interface", INTERFACES)
each_booster_framework = pytest.mark.parametrize("framework", FRAMEWORKS[:2])


def parametrize_pairwise(names, cases, ids=None, by_interface=False):
    """Run each case in one framework, or in one per interface, and cycle through the frameworks."""
    if isinstance(names, str):
        names, cases = (names,), [(case,) for case in cases]
    prefixes = [(interface,) for interface in INTERFACES] if by_interface else [()]
    rows = [
        (*prefix, FRAMEWORKS[(case_index + prefix_index) % len(FRAMEWORKS)], *case)
        for case_index, case in enumerate(cases)
        for prefix_index, prefix in enumerate(prefixes)
    ]
    prefix_names = ("interface", "framework") if by_interface else ("framework",)
    return pytest.mark.parametrize((*prefix_names, *names), rows, ids=ids)


def create_objective(framework, loss, is_wrapped):
    """Return an objective. A wrapper, as for logging, adds frames between it and the booster."""
    objective = getattr(bl, framework).objective(loss)

    def call_in_generator(first, second):
        return next(objective(*arguments) for arguments in [(first, second)])

    return (lambda y, p: call_in_generator(y, p)) if is_wrapped else objective


def record_states(monkeypatch):
    """Return a list that receives the ``BoosterState`` of each round."""
    states, read_state = [], BoosterStateReader.read_state

    def read_and_record_state(self, booster):
        states.append(read_state(self, booster))
        return states[-1]

    monkeypatch.setattr(BoosterStateReader, "read_state", read_and_record_state)
    return states
