"""Train XGBoost and LightGBM on a local Dask cluster of two worker processes."""

import dask
import dask.array as da
from distributed import Client, LocalCluster
from lightgbm import DaskLGBMRegressor
from xgboost.dask import DaskXGBRegressor

import boostloss as bl


def simulate_data(row_count, seed):
    rng = da.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5), chunks=(row_count // 4, 5))
    return X, da.exp(3 + 0.7 * X[:, 0] + 0.3 * rng.normal(size=row_count, chunks=row_count // 4))


def main():
    # LightGBM holds open sockets in tasks, and hangs if Dask moves one to another worker.
    dask.config.set({"distributed.scheduler.work-stealing": False})
    cluster_kwargs = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **cluster_kwargs) as cluster, Client(cluster) as client:
        # boostloss reads the labels several times, so keep them in the workers' memory.
        X, y = client.persist(simulate_data(20_000, seed=0))
        X_test, y_test = da.compute(*simulate_data(4_000, seed=1))
        loss = bl.MAAPE()

        xgboost = DaskXGBRegressor(
            objective=bl.xgboost.objective(loss), **bl.xgboost.params(loss, y)
        )
        # LightGBM's workers cannot exchange statistics, so its objective takes the labels.
        lightgbm = DaskLGBMRegressor(objective=bl.lightgbm.objective(loss, y), verbose=-1)
        forecasts = {
            "XGBoost": xgboost.fit(X, y).get_booster().inplace_predict(X_test),
            "LightGBM": lightgbm.fit(X, y).booster_.predict(X_test),
        }
    for name, p in forecasts.items():
        print(f"{name}: test MAAPE {bl.metrics.maape(y_test, p):.3f}")


if __name__ == "__main__":
    main()
