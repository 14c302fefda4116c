"""A quick sample of the differential test. ``make test-differential`` runs the long one."""

import os
from itertools import count

import pytest

from tests.integration.differential import runner
from tests.integration.differential.cases import COMBINATIONS, ESTIMATORS, draw_case

SEED = 0

# Rare combinations that have failed before. Each selects the first case that matches.
SELECTORS = {
    "row_wise_panel": lambda case: (
        case.interface == "distribution"
        and case.data_spec.labels == "panel"
        and "force_row_wise" in case.params
    ),
    "catboost_continuation": lambda case: (
        (case.framework, case.interface, case.early_stopping) == ("catboost", "sklearn", None)
    ),
    "xgboost_callback": lambda case: (
        (case.framework, case.early_stopping) == ("xgboost", "callback")
        and case.interface in ESTIMATORS
        and not case.params
    ),
    "duplicated_rows": lambda case: (
        case.interface == "distribution" and case.data_spec.duplicate_count > 1 and not case.params
    ),
    "capped_error": lambda case: (
        (case.framework, case.loss_name) == ("lightgbm", "capped") and not case.params
    ),
}


def assert_no_failure(index):
    result = runner.run_case(SEED, index)
    if result.outcome.status == "skipped":
        pytest.skip(result.outcome.messages[0])
    assert result.outcome.status != "failed", result.format_report()


@pytest.mark.parametrize("index", range(len(COMBINATIONS)))
def test_random_case(index):
    assert_no_failure(index)


@pytest.mark.parametrize("name", SELECTORS)
def test_selected_case(name):
    assert_no_failure(next(index for index in count() if SELECTORS[name](draw_case(SEED, index))))


def test_timeout_fails_case():
    outcome = runner.run_case(SEED, 0, timeout=0).outcome
    assert (outcome.status, outcome.messages) == ("failed", ("timeout after 0 s",))


def exit_without_result(*args):
    os._exit(3)


def test_crash_fails_case(monkeypatch):
    monkeypatch.setattr(runner, "send_result", exit_without_result)
    outcome = runner.run_case(SEED, 0).outcome
    assert outcome.status == "failed"
    assert outcome.messages == ("process crashed with exit code 3",)
