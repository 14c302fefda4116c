import pickle

import numpy as np
import pytest
import xgboost as xgb

import boostloss as bl
from tests.frameworks import compute_mean_loss, make_lognormal_data
from tests.pickle_helpers import get_boostloss_globals

LOSS = bl.MAAPE("auto")


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("factory_name", ["objective", "metric"])
def test_cache_key_includes_weights(name, factory_name):
    y, p = np.random.default_rng(0).lognormal(2, 1, size=(2, 300))
    factory = getattr(getattr(bl, name), factory_name)
    shared = factory(bl.MAAPE("auto"))
    for weights in None, y, 1 / y:
        np.testing.assert_equal(shared(y, p, weights), factory(bl.MAAPE("auto"))(y, p, weights))


def test_label_change_between_fits_is_detected():
    X, y = make_lognormal_data(500)
    matrix, objective = xgb.DMatrix(X, y), bl.xgboost.objective(LOSS)
    xgb.train({"base_score": 0}, matrix, 5, obj=objective)
    matrix.set_label(1000 * y)
    model = xgb.train({"base_score": 0}, matrix, 30, obj=objective)
    assert compute_mean_loss(LOSS, 1000 * y, model.predict(matrix)) < 0.25


def test_label_change_during_fit_is_detected():
    X, y = make_lognormal_data(500)
    matrix, objective = xgb.DMatrix(X, y), bl.xgboost.objective(bl.MAAPE("auto"))

    def change_labels(p, matrix):
        matrix.set_label(3 * matrix.get_label())
        result = objective(p, matrix)
        new_objective = bl.xgboost.objective(bl.MAAPE("auto"))
        np.testing.assert_array_equal(result, new_objective(matrix.get_label(), p))
        return result

    xgb.train(bl.xgboost.params(bl.MAAPE(), y), matrix, 4, obj=change_labels)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("factory_name", ["objective", "metric"])
@pytest.mark.parametrize(
    ("loss", "arguments", "message"),
    [
        (LOSS, ([1, np.nan], [1, 1]), "NaN"),
        (LOSS, ([1, 2], [1, np.inf]), "predictions"),
        (LOSS, ([1, 2], [1, 2], [1, -1]), "negative"),
        (LOSS, ([1, 2], [1, 2], [0, 0]), "all zero"),
        (LOSS, ([1, 2], [1, 2], [1]), "length"),
        (LOSS, ([1, 2], [1]), "length"),
        (LOSS, ([], []), "empty"),
        (LOSS, ([0, 0], [1, 2]), "all zero.*threshold"),
        (bl.MAPE(), ([0, 1], [1, 2]), "threshold"),
    ],
)
def test_invalid_data_raises(name, factory_name, loss, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(getattr(bl, name), factory_name)(loss)(*arguments)


def test_invalid_arguments_raise_in_factory(framework):
    adapter = getattr(bl, framework)
    for call in lambda: adapter.objective(bl.MAAPE, [1]), lambda: adapter.metric(bl.MAAPE):
        with pytest.raises(TypeError, match=r"Pass MAAPE\(\)"):
            call()
    for loss, y, message in [
        (bl.MAAPE(), [0, 0], "all zero"),
        (bl.MAPE(), [0, 1], "threshold"),
        (bl.MAAPE(), [1, np.nan], "NaN"),
        (0 * bl.MAAPE(), [1, 2], "flat"),
    ]:
        with pytest.raises(ValueError, match=message):
            adapter.objective(loss, y)


@pytest.mark.parametrize("factory_name", ["Objective", "Metric"])
def test_pickle_is_public_and_versioned(framework, factory_name):
    factory = getattr(getattr(bl, framework), factory_name.lower())
    callback = factory(LOSS) if factory_name == "Metric" else factory(LOSS, [1, 5, 20])
    data = pickle.dumps(callback)
    expected = {f"boostloss.{framework}.{factory_name}", "boostloss.MAAPE"}
    assert get_boostloss_globals(data) == expected
    loaded = pickle.loads(data)
    assert (type(loaded), repr(loaded)) == (type(callback), repr(callback))
    assert repr(loaded).startswith(f"boostloss.{framework}.{factory_name.lower()}(")
    state = callback.__getstate__()
    state["_format_version"] += 1
    with pytest.raises(pickle.UnpicklingError, match="Upgrade boostloss"):
        loaded.__setstate__(state)
