from functools import partial

import pytest

import boostloss as bl
from boostloss import metrics as m


def test_name_function_and_partial_resolve_to_built_in():
    assert m.as_metric("MAAPE") is m.as_metric(m.maape)
    metric = m.as_metric(partial(m.spec, a1=0.1, a2=0.5), a1=0.9)
    assert metric.name == "spec(a1=0.9,a2=0.5)"
    assert metric([1, 0], [0, 1]) == 0.45


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: m.as_metric("maap"), ValueError, "maape"),
        (lambda: m.as_metric("spec", alpha=1), TypeError, "spec.*alpha"),
        (lambda: m.as_metric(bl.MAAPE), TypeError, r"MAAPE\(\)"),
        (lambda: m.as_metric(3), TypeError, "a name, a loss or a function"),
        (lambda: m.custom(max, best="max"), ValueError, "higher"),
    ],
)
def test_invalid_metric_raises(call, error, message):
    with pytest.raises(error, match=message):
        call()
