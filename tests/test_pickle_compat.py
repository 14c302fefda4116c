"""The pickle format of losses. Each stored loss comes with its results on ``Y`` and ``P``."""

import io
import pickle

import cloudpickle
import joblib
import numpy as np
import pytest

import boostloss as bl
from boostloss import _pickle_compat
from boostloss._autodiff.decompositions import PRIMITIVES
from tests import sample_losses
from tests.pickle_helpers import get_boostloss_globals, load_stored_pickle
from tests.sample_losses import AUTODIFF_LOSSES, FUNCTIONS, LOSSES, NAMED

Y, P = [0.0, 1.0, 2.0, 9.0], [1.0, 1.0, 5.0, 4.0]
COLUMNS = {"price": [1.0, 2.0, 3.0, 4.0]}
COLUMN_LOSS = bl.from_function(lambda y, p, price: np.maximum(price * (y - p), p - y))
PUBLIC_NAMES = {f"boostloss.{name}" for name in (*bl.__all__, "SumLoss", "FunctionLoss")}


def assert_results(loss, results):
    for method, expected in zip((loss.value, loss.gradient, loss.hessian), results, strict=True):
        np.testing.assert_allclose(method(Y, P, columns=COLUMNS), expected, rtol=1e-14)


def test_format_1_losses_load():
    for loss, code, _, results in load_stored_pickle("losses-format-1.pickle"):
        expected = eval(code, vars(bl) | vars(sample_losses))
        assert (loss, loss.name) == (expected, expected.name)
        assert_results(loss, results)


def test_format_3_losses_load():
    for loss, code, text, results in load_stored_pickle("losses-format-3.pickle"):
        expected = eval(code, {"bl": bl, "np": np, "losses": sample_losses})
        assert (loss, loss.name, repr(loss)) == (expected, expected.name, text)
        # This includes the fields that equality ignores.
        assert loss.__getstate__() == expected.__getstate__()
        assert loss.domain == expected.domain
        assert get_boostloss_globals(pickle.dumps(loss)) <= PUBLIC_NAMES
        assert_results(loss, results)


def test_format_3_cloudpickled_subclasses_load():
    for loss, results in load_stored_pickle("subclasses-format-3.pickle"):
        assert_results(loss, results)
        assert get_boostloss_globals(cloudpickle.dumps(loss)) <= PUBLIC_NAMES


@pytest.mark.parametrize("name", ["RelativeLoss", "AbsoluteLoss"])
def test_format_1_base_class_names_resolve(name):
    reference_to_class = f"cboostloss.core.loss\n{name}\n.".encode()
    assert pickle.loads(reference_to_class) is getattr(bl, name)


@pytest.mark.parametrize(
    "loss", [*LOSSES, *NAMED, *AUTODIFF_LOSSES, *FUNCTIONS, COLUMN_LOSS], ids=repr
)
def test_pickle_names_only_public_classes(loss):
    loss.hessian([1, 2, 3, 4], P, columns=COLUMNS)  # This fills the caches.
    file = io.BytesIO()
    joblib.dump(loss, file)
    for data in pickle.dumps(loss), cloudpickle.dumps(loss), file.getvalue():
        assert get_boostloss_globals(data) <= PUBLIC_NAMES
        assert pickle.loads(data) == loss


@pytest.mark.parametrize("base_class", [bl.RelativeLoss, bl.AbsoluteLoss, bl.Pinball])
def test_cloudpickled_subclass_names_only_public_base(base_class):
    class LocalLoss(base_class):
        width: float = 2.0

        def shape(self, r, xp):
            return self.width * r * r

    loss = LocalLoss(width=3.0)
    expected = loss.gradient(Y, P)
    data = cloudpickle.dumps(loss)
    assert get_boostloss_globals(data) == {f"boostloss.{base_class.__name__}"}
    assert np.array_equal(pickle.loads(data).gradient(Y, P), expected)


@pytest.mark.parametrize("loss", [bl.MAAPE(), 2 * bl.MAAPE(), COLUMN_LOSS], ids=repr)
def test_later_format_raises(loss, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickle_compat, "FORMAT_VERSION", 99)
        data = pickle.dumps(loss)
    with pytest.raises(pickle.UnpicklingError, match=r"format 99.*up to 4.*Upgrade"):
        pickle.loads(data)


def test_upgrade_applies_only_to_earlier_formats():
    def upgrade_state(state):
        return state | {"b": 2}

    state = _pickle_compat.pack_state({"a": 1})
    assert _pickle_compat.unpack_state(state, upgrade_state) == {"a": 1}
    assert _pickle_compat.unpack_state({"a": 1}, upgrade_state) == {"a": 1, "b": 2}


def test_format_4_state_layout():
    loss = bl.from_function(lambda y, p: abs(p - y) / 2)
    nodes = ("input", 0), ("input", 1), ("subtract", 1, 0), ("absolute", 2), ("number", "2.0")
    assert loss.__getstate__() == {
        "graph": ((*nodes, ("divide", 3, 4)), (5,)),
        "display_name": "loss_1a96d4ef",
        "domain": (-np.inf, -np.inf),
        "column_names": (),
        "placeholder_values": (),
        "_format_version": 4,
    }
    assert (2 * loss.asymmetric(under=3)).__getstate__() == {
        "terms": [(loss, 2, 3, 1)],
        "_format_version": 4,
    }
    assert bl.MAAPE(1).__getstate__() == {"threshold": 1, "_format_version": 4}


def test_stored_operation_names_are_stable():
    """Stored graphs name these, so renaming or removing one needs a new format and a conversion."""
    assert {
        *("less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not"),
        *("add", "subtract", "multiply", "divide", "negative", "power", "sqrt", "hypot"),
        *("absolute", "sign", "copysign", "floor", "rint", "maximum", "minimum", "where"),
        *("exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp"),
        *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
        *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
    } == PRIMITIVES
