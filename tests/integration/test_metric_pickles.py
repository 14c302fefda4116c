"""Pickles of metrics and scorers hold public names only, and earlier formats still load."""

import io
import lzma
import pickle
from pathlib import Path

import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.metrics import r2_score

import boostloss as bl
from boostloss import metrics as m

Y, P = [1.0, 1, 2, 9], [1.0, 3, 5, 4]
X = pd.DataFrame({"cost": [1.0, 2, 3, 4]})
MODEL = DummyRegressor().fit(X, [2, 2, 2, 2])
ARCHIVE_PATH = Path(__file__).parents[1] / "stored" / "metrics-format-3.pickle.xz"
FORMAT_3 = pickle.loads(lzma.decompress(ARCHIVE_PATH.read_bytes()))
"""For each case, the pickles of a metric and its scorer, and their results on Y, P, X and MODEL."""


class PublicNameUnpickler(pickle.Unpickler):
    """Fails on a private name of the metrics package."""

    def find_class(self, module, name):
        if module.startswith("boostloss.metrics"):
            assert module == "boostloss.metrics"
            assert name in m.__all__
        return super().find_class(module, name)


def copy_by_pickle(value):
    return PublicNameUnpickler(io.BytesIO(pickle.dumps(value))).load()


def test_early_metrics_and_score_functions_load():
    path = Path(__file__).parents[1] / "metrics" / "stored" / "metrics.pickle"
    for metric, score_function, expected in pickle.loads(path.read_bytes()):
        assert metric(Y, P) == pytest.approx(expected)
        assert score_function(Y, P) == pytest.approx(abs(expected))


@pytest.mark.parametrize("case", FORMAT_3)
def test_format_3_metric_loads_and_repickles(case):
    record = FORMAT_3[case]
    loaded = pickle.loads(record["metric"])
    for metric in loaded, copy_by_pickle(loaded):
        kwargs = {"columns": X} if metric.columns else {}
        assert metric(Y, P, **kwargs) == pytest.approx(record["value"])
        assert metric.name == record["name"]
        assert metric.penalty(-2) == record["penalty"]


@pytest.mark.parametrize("case", FORMAT_3)
def test_format_3_scorer_loads_and_repickles(case):
    loaded = pickle.loads(FORMAT_3[case]["scorer"])
    for scorer in loaded, copy_by_pickle(loaded):
        assert scorer(MODEL, X, Y) == pytest.approx(FORMAT_3[case]["score"])


@pytest.mark.parametrize(
    "source", ["bias", "spec", bl.MAAPE(), m.custom(r2_score, best="higher", ordered=True)]
)
def test_unpickled_metric_evaluates_panel(source):
    metric = m.as_metric(source)
    copy = copy_by_pickle(metric)
    df = pd.DataFrame({"unique_id": [0, 0, 1, 1], "ds": [0, 1, 0, 1], "y": Y[::-1], "model": P})
    assert metric.__getstate__()["_format_version"] == 4
    assert repr(copy) == repr(metric)
    assert bl.evaluate(df, copy).equals(bl.evaluate(df, metric))


def test_functions_pickle_under_public_names():
    functions = [value for name in m.__all__ if callable(value := getattr(m, name))]
    assert copy_by_pickle(functions) == functions
