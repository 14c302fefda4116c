from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import root_mean_squared_error

import boostloss as bl
from boostloss import metrics as m

Y, P = [3, 1, 200, 2], [1, 2, 100, 250]
HISTORY = [1, 4, 0, 7]


def bind_history(name):
    needs_history = m.as_metric(name).required_input in ("history", "reference")
    return partial(getattr(m, name), **({"y_train": HISTORY} if needs_history else {}))


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        partial(np.array, dtype=np.uint8),
        partial(np.array, dtype=np.float32),
        lambda values: np.array(values)[:, None],
        lambda values: np.array(values)[None],
        lambda values: np.repeat(values, 2).astype(float)[::2],
        lambda values: pd.Series(values, index=[9, 3, 3, 0], dtype="Int64"),
        pl.Series,
    ],
)
def test_containers_match_list_input(convert):
    for name in m.names():
        score = bind_history(name)(convert(Y), convert(P))
        assert type(score) is float
        assert score == pytest.approx(bind_history(name)(Y, P), rel=1e-14), name


def test_read_only_inputs_are_accepted():
    y, p = np.array(Y, float), -np.array(P, float) / 1000
    y.flags.writeable = p.flags.writeable = False
    assert all(np.isfinite(bind_history(name)(y, p)) for name in m.names())


def test_single_row_orientation_follows_other_inputs():
    assert m.rmse([[1, 7]], [[0, 0]], sample_weight=[2]) == 4
    assert m.mase([[1, 8]], [[0, 0]], y_train=[[0, 0], [1, 2]]) == (1 + 4) / 2
    assert m.mase([[1, 8]], [[0, 0]], y_train=[[0, 3, 0]]) == 4.5 / 3


def test_outputs_are_averaged_uniformly():
    y, p = np.random.default_rng(0).gamma(2, 1, (2, 20, 3))
    weights = np.arange(20)
    expected = root_mean_squared_error(y, p, sample_weight=weights)
    assert m.rmse(y, p, weights) == pytest.approx(expected)
    assert m.maape(y, p) == pytest.approx(bl.MAAPE().value(y, p).mean())


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        ([1, np.nan], [1, 1], "NaN"),
        ([1, 1], [1, np.inf], "infinite"),
        ([1, 1], [1], "length"),
        ([], [], "empty"),
        (["a", "b"], [1, 1], "numbers"),
    ],
)
def test_invalid_arrays_raise(y, p, message):
    for name in m.names():
        with pytest.raises(ValueError, match=message):
            bind_history(name)(y, p)


def test_zero_weight_rows_skip_domain_check():
    assert m.mape([0, 2], [1, 1], [0, 1]) == 0.5
    assert m.rmsle([-5, 2], [-5, 2], [0, 1]) == 0


def test_compiled_mean_loss_matches_numpy():
    y, p, weights = np.random.default_rng(0).lognormal(size=(3, 100))
    for arrays in [y, p], [y, p, weights]:
        assert m.maape(*np.tile(arrays, 700)) == pytest.approx(m.maape(*arrays))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: m.maape(Y, P, [1, -1, 1, 1]), ValueError, "negative"),
        (lambda: m.mae(Y, P, [0, 0, 0, 0]), ValueError, "all zero"),
        (lambda: m.mae(Y, P, [1]), ValueError, "one weight for each row"),
        (lambda: m.mase(Y, P), ValueError, "y_train"),
        (lambda: m.mase(Y, P, y_train=[1, np.nan]), ValueError, "y_train"),
        (lambda: m.relmae(Y, P), ValueError, "y_reference"),
        (lambda: m.relmae(Y, P, y_reference=[1]), ValueError, "y_reference"),
        (lambda: m.mase(Y, P, y_train=np.ones((3, 2))), ValueError, "2 columns, expected 1"),
    ],
)
def test_invalid_optional_arrays_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()
