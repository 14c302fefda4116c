"""Every exported point metric, compared with its reference implementation."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostloss import metrics as m
from tests.metrics import oracles

RAISING_METRICS = ("mape", "rmspe", "rmsle")
"""These raise where their value is undefined."""
AMOUNTS = st.one_of(st.just(0), st.integers(-2, 9), st.integers(-10, 60).map(lambda k: k / 10))


@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(AMOUNTS, AMOUNTS, st.integers(0, 3)), min_size=1, max_size=12),
    history=st.lists(AMOUNTS, min_size=1, max_size=8),
    seasonality=st.integers(1, 3),
    is_weighted=st.booleans(),
)
def test_point_metrics_match_reference_implementations(rows, history, seasonality, is_weighted):
    y, p, weights = map(list, zip(*rows, strict=True))
    weights = weights if is_weighted and any(weights) else None
    expected = oracles.compute_scores(y, p, history, seasonality, weights)
    assert set(expected) == set(m.names())
    for name, value in expected.items():
        required_input = m.as_metric(name).required_input
        if (required_input == "order" and weights) or (
            name in RAISING_METRICS and not math.isfinite(value)
        ):
            continue
        kwargs = {} if required_input == "order" else {"sample_weight": weights}
        if required_input in ("history", "reference"):
            kwargs |= {"y_train": history, "seasonality": seasonality}
        if name.startswith("scaled"):
            kwargs["threshold"] = 1
        actual = getattr(m, name)(y, p, **kwargs)
        assert actual == pytest.approx(value, abs=1e-9, nan_ok=True), name
