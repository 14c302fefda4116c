import sys
from importlib import import_module
from unittest.mock import patch

import lightgbm as lgb
import numpy as np
import pytest

import boostloss as bl
from tests.frameworks import make_lognormal_data, make_objective_model

LOSS = bl.MAAPE("auto")


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_early_stopping_monitors_only_custom_metric():
    (X, y), valid = make_lognormal_data(600, noise=1), make_lognormal_data(600, seed=1, noise=1)
    model = make_objective_model("lightgbm", LOSS, y, 500, early_stopping_round=10)
    model.fit(X, y, eval_set=[valid], eval_metric=bl.lightgbm.metric(LOSS))
    (history,) = model.evals_result_["valid_0"].values()
    assert model.best_iteration_ == np.argmin(history) + 1 == len(history) - 10


def test_import_needs_no_private_name(monkeypatch):
    for module in lgb.basic, lgb.libpath:
        monkeypatch.delattr(module, "_LIB")
    for name in "_ConfigAliases", "_choose_param_value":
        monkeypatch.delattr(lgb.basic, name)
    prefixes = "boostloss.lightgbm", "boostloss._backends.lightgbm"
    for name in [name for name in sys.modules if name.startswith(prefixes)]:
        parent_name, _, attribute = name.rpartition(".")
        parent = import_module(parent_name)
        monkeypatch.setattr(parent, attribute, sys.modules[name])  # The import overwrites it.
    with patch.dict(sys.modules):
        for name in [name for name in sys.modules if name.startswith(prefixes)]:
            del sys.modules[name]
        adapter = import_module("boostloss.lightgbm")
        assert adapter.metric(bl.MAPE())([2, 4], [1, 4]) == ("MAPE", 0.25, False)
