"""The formulas need no more than the array API standard, and never leave their device."""

from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pytest

from tests.sample_losses import AUTODIFF_LOSSES, FUNCTIONS, LOSSES, NAMED

DEVICE = strict.Device("device1")  # Its arrays cannot be converted to NumPy.
RENAMED = {"absolute": "abs", "power": "pow", "rint": "round"}


def get_array_api_function(name):
    function = getattr(strict, RENAMED.get(name, name.replace("arc", "a")), None)

    def call_on_device(
        *operands,
    ):  # The standard's where and copysign take fewer scalars than NumPy's.
        numbers = (x if hasattr(x, "device") else strict.asarray(float(x)) for x in operands)
        return function(*(x.to_device(DEVICE) for x in numbers))

    return call_on_device


@pytest.mark.parametrize("loss", LOSSES + NAMED + AUTODIFF_LOSSES + FUNCTIONS, ids=repr)
def test_evaluate_uses_only_array_api(loss):
    y, p = np.random.default_rng(0).uniform(0.2, 4, (2, 50))
    loss, xp = (
        loss.resolve(y),
        SimpleNamespace(**{name: get_array_api_function(name) for name in dir(np)}),
    )
    for order, expected in enumerate([loss.value(y, p), loss.gradient(y, p), loss.hessian(y, p)]):
        values = loss.evaluate(*(strict.asarray(x, device=DEVICE) for x in (y, p)), xp, order)
        on_host = np.asarray(values.to_device(strict.Device("CPU_DEVICE")))
        np.testing.assert_allclose(on_host, expected, rtol=1e-12)
