"""XGBoost and LightGBM on a local cluster of two worker processes."""

import dask
import dask.array as da
import dask.dataframe as dd
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from xgboost import dask as xgb_dask

import boostloss as bl
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_objective_model,
    make_segmented_data,
    make_zero_inflated_data,
)

pytestmark = pytest.mark.xdist_group("dask")
CASES = [(bl.MAAPE("auto"), 1000), (bl.ScaledSquared(), 1000), (bl.MAAPE("auto"), 0)]
"""A loss, and the row count of the first worker."""


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # LightGBM holds open sockets in tasks, and hangs if Dask moves one to another worker.
    without_stealing = dask.config.set({"distributed.scheduler.work-stealing": False})
    with (
        without_stealing,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def shard_arrays(client, split, *arrays):
    """Put the rows before ``split`` on one worker and the others on the second."""
    workers = sorted(client.scheduler_info()["workers"])
    sharded = []
    for array in arrays:
        parts = zip(np.split(array, [split]), workers, strict=True)
        futures = [(client.scatter(p, workers=[w], hash=False), p.shape) for p, w in parts]
        sharded.append(da.concatenate([da.from_delayed(*part, array.dtype) for part in futures]))
    wait(sharded := client.persist(sharded))
    return sharded


def sort_by_label(X, y):
    order = np.argsort(y)
    return X[order], y[order]


@pytest.mark.parametrize(("loss", "split"), CASES, ids=repr)
def test_xgboost_matches_one_machine(client, loss, split):
    (X, y), (X_test, y_test) = (
        sort_by_label(*make_lognormal_data(8000)),
        make_lognormal_data(8000, seed=1),
    )
    weights = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    X_shards, y_shards, weight_shards = shard_arrays(client, split, X, y, weights)
    matrix = xgb_dask.DaskDMatrix(client, X_shards, y_shards, weight=weight_shards)
    result = xgb_dask.train(
        client,
        {"eta": 0.1, "max_depth": 4, **bl.xgboost.params(loss, y_shards)},
        matrix,
        60,
        obj=bl.xgboost.objective(loss),
        evals=[(matrix, "train")],
        verbose_eval=False,
        custom_metric=bl.xgboost.metric(loss),
    )
    predict = result["booster"].inplace_predict
    local_model = make_objective_model("xgboost", loss, y, 60, max_depth=4).fit(
        X, y, sample_weight=weights
    )
    expected = compute_mean_loss(loss, y_test, local_model.predict(X_test))
    assert compute_mean_loss(loss, y_test, predict(X_test)) == pytest.approx(expected, rel=0.01)
    global_loss = np.average(loss.resolve(y, weights).value(y, predict(X)), weights=weights)
    assert result["history"]["train"][loss.name][-1] == pytest.approx(global_loss, abs=2e-6)


def test_xgboost_fits_levels_across_workers(client):
    X, y = sort_by_label(*make_segmented_data([1, 500])[:2])
    model = xgb_dask.DaskXGBRegressor(
        n_estimators=120,
        learning_rate=0.1,
        objective=bl.xgboost.objective(bl.MAAPE()),
        **bl.xgboost.params(bl.MAAPE(), y),
    ).fit(*shard_arrays(client, 700, X, y))
    assert bl.metrics.maape(y, model.get_booster().inplace_predict(X)) < 0.025


def create_dask_lightgbm(objective):
    # Each feature is binned on one shard, where a value may be rare.
    binning = {"min_data_in_bin": 1, "feature_pre_filter": False}
    return lgb.DaskLGBMRegressor(
        objective=objective, n_estimators=60, num_leaves=15, verbose=-1, **binning
    )


@pytest.mark.parametrize(("loss", "split"), CASES, ids=repr)
def test_lightgbm_matches_one_machine(client, loss, split):
    (X, y), (X_test, y_test) = (
        sort_by_label(*make_lognormal_data(8000)),
        make_lognormal_data(8000, seed=1),
    )
    # LightGBM bins each feature on one shard. These few values occur in both.
    X, X_test = np.sign(X), np.sign(X_test)
    X_shards, y_shards = shard_arrays(client, split, X, y)
    model = create_dask_lightgbm(bl.lightgbm.objective(loss, y_shards)).fit(X_shards, y_shards)
    local_model = make_objective_model("lightgbm", loss, y, 60, num_leaves=15).fit(X, y)
    expected = compute_mean_loss(loss, y_test, local_model.predict(X_test))
    assert compute_mean_loss(loss, y_test, model.booster_.predict(X_test)) == pytest.approx(
        expected, rel=0.01
    )


def test_lightgbm_raises_without_global_statistics(client):
    loss = bl.MAAPE()
    X, y = shard_arrays(client, 500, *make_lognormal_data())
    with pytest.raises(ValueError, match=r"objective\(loss, y\)"):
        create_dask_lightgbm(bl.lightgbm.objective(loss)).fit(X, y)
    with pytest.raises(ValueError, match="shard alone"):
        create_dask_lightgbm(bl.lightgbm.objective(loss, y)).fit(
            X, y, eval_set=[(X, y)], eval_metric=bl.lightgbm.metric(loss)
        )
    X, y = shard_arrays(client, 500, *make_segmented_data([1, 500])[:2])
    with pytest.raises(ValueError, match="very different magnitudes"):
        create_dask_lightgbm(bl.lightgbm.objective(loss, y)).fit(X, y)


@pytest.mark.parametrize(
    "to_collection", [lambda v: da.from_array(v, 700), lambda v: dd.from_pandas(pd.Series(v), 4)]
)
def test_collection_resolves_like_array(client, to_collection):
    _, y = make_zero_inflated_data()
    y, weights = y * np.linspace(1, 2, len(y)), np.arange(len(y)) % 3
    loss = bl.ScaledSquared() + bl.Squared()
    actual, expected = (
        loss.resolve(to_collection(y), to_collection(weights)),
        loss.resolve(y, weights),
    )
    assert actual.terms[0] == expected.terms[0]
    assert actual.terms[1].shape.scale == pytest.approx(expected.terms[1].shape.scale)
    with pytest.raises(ValueError, match="NaN"):
        loss.resolve(to_collection(np.append(y, np.nan)))
