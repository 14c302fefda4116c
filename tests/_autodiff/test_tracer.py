import numpy as np
import pytest

from boostloss._autodiff.tracer import UntraceableError, trace


def test_trace_eliminates_duplicate_and_dead_nodes():
    graph = trace(lambda y, p: [(np.exp(p), abs(p + y) / (y + p))[1]], 2)
    assert graph.nodes == (
        ("input", 0),
        ("input", 1),
        ("add", 0, 1),
        ("absolute", 2),
        ("divide", 3, 2),
    )
    assert graph.outputs == (4,)


def test_condition_product_masks_nan():
    graph = trace(lambda x: [(x > 0) * np.sqrt(x)], 1)
    with np.errstate(invalid="ignore"):
        assert graph.evaluate(np, np.array([-1.0, 4.0]))[0].tolist() == [0, 2]


def test_integer_cast_truncates():
    graph = trace(lambda x: [x.astype(int)], 1)
    assert graph.evaluate(np, np.array([-1.7, 1.7]))[0].tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x: np.add(x, 1, where=x > 0), "undefined"),
        (lambda x: np.add(x, 1, dtype=int), "dtype=int"),
        (np.add.reduce, "reduces over rows"),
    ],
)
def test_unsupported_ufunc_call_raises(formula, message):
    with pytest.raises(UntraceableError, match=message):
        trace(lambda x: [formula(x)], 1)
