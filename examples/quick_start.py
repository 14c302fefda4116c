"""Minimal example: train LightGBM on MAAPE, and compare it with built-in L1."""

import numpy as np
from lightgbm import LGBMRegressor

import boostloss as bl

rng = np.random.default_rng(0)
X = rng.normal(size=(10_000, 5))
y = np.exp(3 + X[:, 0] + 0.5 * rng.normal(size=10_000))

models = {
    "built-in L1": LGBMRegressor(objective="l1", n_jobs=1, verbose=-1),
    "boostloss": bl.BoostedRegressor(LGBMRegressor(n_jobs=1, verbose=-1), loss=bl.MAAPE()),
}
for name, model in models.items():
    p = model.fit(X[:5_000], y[:5_000]).predict(X[5_000:])
    print(f"{name}: test MAAPE {bl.metrics.maape(y[5_000:], p):.3f}")
