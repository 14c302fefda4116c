import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import boostloss as bl
from tests.estimator_helpers import (
    DATASETS,
    LEVELS,
    create_distribution,
    create_true_distribution,
    cycle_frameworks,
    fit_distribution,
    make_distribution_data,
)
from tests.frameworks import (
    compute_mean_loss,
    make_lognormal_data,
    make_regressor,
    make_zero_inflated_data,
)


def compute_true_quantiles(dataset, X):
    probability, nonzero = create_true_distribution(dataset, X)
    below, above = (nonzero.ppf(u) for u in (LEVELS / probability, 1 - (1 - LEVELS) / probability))
    return np.fmin(below, 0) + np.fmax(above, 0)


def compute_pinball_loss(y, quantiles):
    return np.mean(
        [bl.metrics.pinball(y, q, quantile=u) for q, u in zip(quantiles.T, LEVELS, strict=True)]
    )


@pytest.mark.parametrize("dataset", DATASETS)
def test_quantiles_and_mean_match_true_distribution(dataset):
    X, y = make_distribution_data(dataset, 10_000, 1)
    quantiles = fit_distribution(dataset).predict_quantiles(X, LEVELS)
    assert compute_pinball_loss(y, quantiles) < 1.04 * compute_pinball_loss(
        y, compute_true_quantiles(dataset, X)
    )
    assert ((y[:, None] <= quantiles).mean(axis=0) > LEVELS - 0.03).all()
    assert ((y[:, None] < quantiles).mean(axis=0) < LEVELS + 0.03).all()
    probability, nonzero = create_true_distribution(dataset, X)
    mean, error = (probability * nonzero.mean())[:, 0], fit_distribution(dataset).predict(X)
    error -= mean
    assert abs(error.mean()) < 0.05 * y.std()
    assert error.std() < 0.3 * mean.std()


def test_per_row_levels_and_row_independence():
    model, X = fit_distribution("heavy tail"), make_distribution_data("heavy tail", 6, 1)[0]
    per_row = model.predict_quantiles(X, LEVELS[:, None])
    assert np.array_equal(per_row[:, 0], np.diag(model.predict_quantiles(X, LEVELS)))
    single_row = [model.predict(row[None], loss=bl.MAAPE())[0] for row in X]
    assert model.predict(X, loss=bl.MAAPE()) == pytest.approx(single_row, rel=1e-12)


def test_count_samples_match_quantiles():
    model, X = fit_distribution("counts"), make_distribution_data("counts", 200, 1)[0]
    samples, quantiles = model.sample(X, 500, random_state=0), model.predict_quantiles(X, [0.9])
    for values in samples, quantiles, model.predict(X, loss=bl.MAAPE()):
        assert np.array_equal(values, np.abs(values.round()))
    assert np.mean(samples < quantiles) < 0.9 < np.mean(samples <= quantiles)
    assert samples.mean() == pytest.approx(model.predict(X).mean(), rel=0.02)
    assert np.array_equal(samples, model.sample(X, 500, random_state=0))
    assert model.sample(X, random_state=np.random.default_rng(0)).shape == (200, 1)


@cycle_frameworks(data=[make_lognormal_data, make_zero_inflated_data])
def test_label_scale_equivariance(framework, data):
    X, y = data(600)
    first, *others = (
        create_distribution(framework, 10).fit(X, y * k).predict_quantiles(X, [0.5, 0.9]) / k
        for k in (1, 2.0**-30, 2.0**30)
    )
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-6)


def test_weights_act_as_frequencies(framework):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 1)), rng.choice([0, 1, 5, 99], 2000)
    weights = 1e-6 * np.select([y == 0, y == 1, y == 5], [1, 6, 3], 0)
    model = create_distribution(framework, 5).fit(X, y, weights)
    assert np.median(model.predict_quantiles(X, [0.05, 0.4, 0.9]), axis=0).tolist() == [0, 1, 5]
    assert model.predict(X).mean() == pytest.approx(2.1, rel=0.1)


def test_frames_and_categories(framework):
    X, y = make_zero_inflated_data(1000)
    shop = np.where(X[:, 2] > 0, "large", "small")
    y = y * np.where(shop == "large", 20, 1)
    frame = pl.DataFrame({"a": X[:, 0], "shop": pl.Series(shop, dtype=pl.Categorical)})
    model = create_distribution(framework, 12, {"learning_rate": 0.3}).fit(
        frame, y.astype(int).tolist()
    )
    later = pd.DataFrame({"a": 2.0, "shop": pd.Categorical(["small", "large"], ["small", "large"])})
    small, large = model.predict(later)
    assert 12 < large / small < 30
    assert model.feature_importances_.shape == (2,)


def test_default_loss_resolves_on_training_labels():
    X, y = make_lognormal_data(3000)
    loss = 0.5 * bl.MAAPE("auto") + bl.Squared()
    model = create_distribution(loss=loss).fit(X, y)
    assert model.loss_ == loss.resolve(y)
    np.testing.assert_allclose(model.predict(X), model.predict(X, loss=loss), rtol=0.01)
    assert compute_mean_loss(model.loss_, y, model.predict(X)) < compute_mean_loss(
        model.loss_, y, model.predict(X, loss=bl.Pinball(0.7))
    )


def test_constant_labels(framework):
    X = make_lognormal_data(100)[0]
    model = create_distribution(framework, 5).fit(X, np.full(100, 7.5))
    for p in model.predict(X), model.predict(X, bl.MAAPE()), model.predict_quantiles(X, [0.9]):
        np.testing.assert_allclose(p, 7.5)


def test_prediction_memory_per_row():
    model, X = fit_distribution("counts"), make_distribution_data("counts", 30_000, 1)[0]
    tracemalloc.start()
    model.predict(X), model.predict(X, bl.MAAPE()), model.predict_quantiles(X, LEVELS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(X)


def test_invalid_input_raises():
    X, y = make_zero_inflated_data(200)
    with pytest.raises(NotFittedError):
        create_distribution().predict_quantiles(X, [0.5])
    model, signed = (
        create_distribution(rounds=5).fit(X, y),
        create_distribution(rounds=5).fit(X, y - 3),
    )
    for call, message in [
        (lambda: create_distribution().fit(X[:8], y[:8] + 1), "Too few rows"),
        (lambda: create_distribution().fit(X, 0 * y), "0 are non-zero"),
        (lambda: create_distribution(early_stopping_rounds=3).fit(X, y), "eval_set"),
        (
            lambda: create_distribution(params={"monotone_constraints": [0, -1, 0, 0]}).fit(X, y),
            "monotone",
        ),
        (lambda: create_distribution(loss=bl.MAPE()).fit(X, y), "not finite at a label of zero"),
        (lambda: model.predict(X, loss=bl.MAPE()), "not finite at a label of zero"),
        (lambda: signed.predict(X, loss=bl.Tweedie()), "needs labels of at least 0"),
        (lambda: model.predict(X, loss="maape"), "Expected a loss"),
        (lambda: model.predict_quantiles(X, [0.5, 95]), "between 0 and 1.*95"),
        (lambda: model.predict_quantiles(X, [0]), "between 0 and 1"),
        (lambda: model.predict_quantiles(X, [np.nan]), "NaN"),
        (lambda: model.predict_quantiles(X, [0.999]), "200 calibration rows support only"),
        (lambda: model.predict_quantiles(X, [[0.1], [0.2]]), "200 rows"),
        (lambda: model.predict_quantiles(X, pd.Series(X[:, 0] ** 2 % 1)), "ambiguous.*reshape"),
        (lambda: model.predict_cdf(X[:4], np.array([1, 1, 2, 5])), "ambiguous.*reshape"),
        (lambda: model.predict_cdf(X, [np.nan]), "NaN"),
        (lambda: model.sample(X, 0), "n_samples"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


@pytest.mark.parametrize("label_dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value_dtype", [np.float32, np.float64])
def test_cdf_includes_equal_label_in_any_precision(label_dtype, value_dtype):
    values = np.array([0.1, 0.7, 0.9])  # In float32 the first rounds up, and the others down.
    model = bl.BoostedDistribution(make_regressor("lightgbm", 2))
    model.fit(np.zeros((600, 1)), np.tile(values, 200).astype(label_dtype))
    (actual,) = model.predict_cdf([[0]], values.astype(value_dtype))
    assert actual == pytest.approx([1 / 3, 2 / 3, 1], abs=0.04)


def test_output_size_limit():
    X, y = make_lognormal_data(100)
    model = bl.BoostedDistribution(make_regressor("lightgbm", 2)).fit(X, y)
    X_large, levels = np.tile(X, (200, 1)), np.full(100_000, 0.5)
    for call in (
        lambda: model.sample(X, 10**10),
        lambda: model.predict_quantiles(X_large, levels),
        lambda: model.predict_cdf(X_large, levels),
    ):
        with pytest.raises(ValueError, match="limit of 1,000,000,000"):
            call()
