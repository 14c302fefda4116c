"""The accuracy of the custom objectives on labels of many distributions."""

import numpy as np
import pytest
from scipy.stats import norm

import boostloss as bl
from tests.frameworks import (
    L1_OBJECTIVES,
    compute_mean_loss,
    fit_objective_model,
    make_built_in_model,
    make_lognormal_data,
    make_objective_model,
    make_regressor,
    make_segmented_data,
    make_zero_inflated_data,
)
from tests.objective_helpers import parametrize_pairwise
from tests.sample_losses import LOSSES


@parametrize_pairwise("loss", LOSSES, ids=repr)
def test_loss_beats_median(framework, loss):
    (X, y), (X_test, y_test) = make_lognormal_data(), make_lognormal_data(seed=1)
    loss = loss.resolve(y)
    model = make_objective_model(framework, loss, y, 60).fit(X, y)
    constant = compute_mean_loss(loss, y_test, np.full(len(y_test), np.median(y)))
    assert compute_mean_loss(loss, y_test, model.predict(X_test)) < 0.6 * constant


@pytest.mark.parametrize(
    ("data", "loss"),
    [
        (lambda **k: make_lognormal_data(4000, noise=0.7, **k), bl.MAAPE()),
        (make_zero_inflated_data, bl.MAAPE(1)),
    ],
)
def test_maape_beats_built_in_l1_and_l2(framework, data, loss):
    (X, y), (X_test, y_test) = data(), data(seed=1)
    models = (
        make_objective_model(framework, loss, y),
        make_built_in_model(framework, L1_OBJECTIVES[framework]),
        make_regressor(framework),
    )
    actual, *baselines = (
        compute_mean_loss(loss, y_test, model.fit(X, y).predict(X_test)) for model in models
    )
    assert actual < min(baselines)


@pytest.mark.parametrize("zero_fraction", [0, 0.3])
def test_scaled_squared_matches_weighted_l2_on_segments(framework, zero_fraction):
    (X, y), (X_test, y_test) = (make_segments(s, zero_fraction=zero_fraction) for s in (0, 1))
    loss = bl.ScaledSquared().resolve(y)
    weights = np.maximum(y, loss.threshold) ** -2
    models = (
        fit_objective_model(framework, loss, X, y),
        make_regressor(framework).fit(X, y, sample_weight=weights / weights.mean()),
    )
    actual, expected = (compute_mean_loss(loss, y_test, model.predict(X_test)) for model in models)
    assert actual < 1.05 * expected


@pytest.mark.parametrize("weighted", [False, True])
def test_scaled_squared_matches_weighted_l2(framework, weighted):
    # Half the rows have another distribution, so ignoring the weights would increase the loss.
    (X, y), (X_test, y_test) = make_lognormal_data(4000), make_lognormal_data(4000, seed=1)
    weights = np.tile([1.0, 0.01], 2000) if weighted else np.ones(4000)
    y = np.where(weights < 1, y / 3, y)
    loss = bl.ScaledSquared().resolve(y)
    relative = weights / np.maximum(y, loss.threshold) ** 2
    baseline = make_regressor(framework, 150, max_depth=3).fit(
        X, y, sample_weight=relative / relative.mean()
    )
    model = make_objective_model(framework, loss, y, 150, max_depth=3)
    model.fit(X, y, sample_weight=weights if weighted else None)
    actual, expected = (
        compute_mean_loss(loss, y_test, fitted.predict(X_test)) for fitted in (model, baseline)
    )
    assert actual < 1.02 * expected


@pytest.mark.parametrize(
    ("loss", "factor"), [(bl.MAAPE(), 1e-6), (bl.ScaledSquared(), 1e9)], ids=repr
)
def test_label_scale_invariance(framework, loss, factor):
    (X, y), (X_test, y_test) = make_lognormal_data(), make_lognormal_data(4000, seed=1)
    scores = [
        compute_mean_loss(
            loss,
            y_test,
            make_objective_model(framework, loss, k * y, 60).fit(X, k * y).predict(X_test) / k,
        )
        for k in (1, factor)
    ]
    assert scores[1] == pytest.approx(scores[0], rel=0.01)


@pytest.mark.parametrize("loss", [bl.MAAPE(), bl.ScaledSquared()], ids=repr)
@pytest.mark.parametrize(
    ("magnitudes", "fractions"),
    [([1, 300], None), ([2, 600, 2e5], None), ([5, 2000], [0.95, 0.05]), ([-3, 900], [0.2, 0.8])],
)
def test_distant_levels_are_fitted(framework, loss, magnitudes, fractions):
    X, y, group = make_segmented_data(magnitudes, fractions=fractions)
    p = make_objective_model(framework, loss, y, 200).fit(X, y).predict(X)
    assert [p[group == i].mean() for i in range(len(magnitudes))] == pytest.approx(
        magnitudes, rel=0.02
    )


def test_levels_with_zeros_or_eight_orders_are_fitted(framework):
    for magnitudes, fractions in (
        ([0, 2, 600, 2e5], [0.4, 0.2, 0.2, 0.2]),
        ([0.01, 5, 2000, 9e5], None),
    ):
        X, y, group = make_segmented_data(magnitudes, 4000, fractions)
        p = make_objective_model(framework, bl.MAAPE(), y, 200).fit(X, y).predict(X)
        assert [p[group == i].mean() for i in range(4)] == pytest.approx(
            magnitudes, 0.02, 1e-4 + 0.02 * (not magnitudes[0])
        )


def test_rare_small_level_is_fitted(framework):
    X, y, group = make_segmented_data([2, 600, 2e5], fractions=[0.1, 0.3, 0.6])
    p = make_objective_model(framework, bl.MAAPE(), y, 200).fit(X, y).predict(X)
    assert [p[group == i].mean() for i in range(3)] == pytest.approx([2, 600, 2e5], rel=0.02)


@pytest.mark.parametrize(("rows", "fractions"), [(500, None), (1500, [0.9, 0.1])])
def test_high_magnitude_segment_is_fitted_with_few_rows(framework, rows, fractions):
    X, y, group = make_segmented_data([1, 10], rows, fractions, noise=0.5)
    p = make_objective_model(framework, bl.MAAPE(), y).fit(X, y).predict(X)
    assert np.median(p[group == 1]) > 7


def test_maape_beats_l1_on_mixed_scales(framework):
    def make_mixed_scales(seed):
        X, y = make_lognormal_data(4000, seed)
        return np.column_stack([X, X[:, 3] > 0.5]), y * np.where(X[:, 3] > 0.5, 300, 1)

    (X, y), (X_test, y_test) = make_mixed_scales(0), make_mixed_scales(1)
    models = (
        make_objective_model(framework, bl.MAAPE(), y, 200),
        make_built_in_model(framework, L1_OBJECTIVES[framework], 200),
    )
    actual, baseline = (
        bl.metrics.maape(y_test, model.fit(X, y).predict(X_test)) for model in models
    )
    assert actual < baseline


def test_sign_equivariance(framework):
    X, y = make_lognormal_data()
    positive, negative = (
        make_objective_model(framework, bl.MAAPE(), k * y, 30).fit(X, k * y).predict(X)
        for k in (1, -1)
    )
    np.testing.assert_allclose(negative, -positive, rtol=1e-3)


def test_exact_fit_is_stable(framework):
    X, y, _ = make_segmented_data([1, 4], rows=200, noise=0)
    assert make_objective_model(framework, bl.MAAPE(), y, 400).fit(X, y).predict(
        X
    ) == pytest.approx(y, rel=1e-3)


@parametrize_pairwise(
    ("loss", "outlier"),
    [(loss, value) for loss in (bl.MAAPE(), bl.MAAPE(1)) for value in (1e-3, 1e-15)],
    ids=str,
)
def test_near_zero_outlier_robustness(framework, loss, outlier):
    (X, y), (X_test, y_test) = make_lognormal_data(), make_lognormal_data(seed=1)
    corrupted = np.where(np.arange(len(y)) < 60, outlier, y)
    for model in (
        make_objective_model(framework, loss, corrupted),
        bl.BoostedRegressor(make_regressor(framework), loss),
    ):
        assert bl.metrics.maape(y_test, model.fit(X, corrupted).predict(X_test)) < 0.28


@pytest.mark.parametrize("rate", [0.3, 1.0])
def test_high_learning_rate_does_not_oscillate(framework, rate):
    X, y = make_lognormal_data(3000, noise=0.05)
    y = 1000 + 5 * np.log(y)
    constant = bl.metrics.maape(y, np.full(len(y), np.median(y)))
    models = [bl.BoostedRegressor(make_regressor(framework, learning_rate=rate))]
    if framework != "catboost":  # Its objective would require initial_model.
        models.append(make_objective_model(framework, bl.MAAPE(), y, learning_rate=rate))
    for model in models:
        assert bl.metrics.maape(y, model.fit(X, y).predict(X)) < 0.4 * constant


def test_extreme_outlier_robustness(framework):
    (X, y), (X_test, y_test) = make_lognormal_data(), make_lognormal_data(seed=1)
    corrupted = y * np.concatenate([[1e9, 1e9, 1e-9, 1e-9], np.ones(len(y) - 4)])
    expected, actual = (
        bl.metrics.maape(
            y_test, make_objective_model(framework, bl.MAAPE(), k).fit(X, k).predict(X_test)
        )
        for k in (y, corrupted)
    )
    assert actual < 1.05 * expected


def test_zero_weight_rows_are_ignored(framework):
    X, y = make_lognormal_data()
    weights = np.tile([1.0, 0.0], len(y) // 2)
    adapter, loss = getattr(bl, framework), bl.ScaledSquared()

    def fit_and_predict(labels):
        model = make_objective_model(
            framework, loss, y, 30, objective=adapter.objective(loss, labels, weights)
        )
        return model.fit(X, labels, sample_weight=weights).predict(X)

    np.testing.assert_allclose(
        fit_and_predict(np.where(weights, y, 1e6)), fit_and_predict(y), rtol=1e-6
    )


@pytest.mark.parametrize("framework", ["xgboost", "lightgbm"])  # CatBoost's noise depends on it.
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_weight_scale_invariance(framework, scale):
    X, y = make_lognormal_data()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    scores = [
        bl.metrics.maape(
            y,
            make_objective_model(framework, bl.MAAPE(), y, 40)
            .fit(X, y, sample_weight=w)
            .predict(X),
        )
        for w in (weights, weights * scale)
    ]
    assert scores[1] == pytest.approx(scores[0], rel=0.02)


@pytest.mark.parametrize("zero_fraction", [0, 0.3])
def test_lightgbm_scaled_squared_equals_weighted_l2(zero_fraction):
    (X, y), (X_test, y_test) = (
        make_lognormal_data(3000, noise=1.2),
        make_lognormal_data(3000, seed=1, noise=1.2),
    )
    y[: int(zero_fraction * len(y))] = 0
    loss = bl.ScaledSquared().resolve(y)
    weights = np.maximum(y, loss.threshold) ** -2
    models = (
        fit_objective_model("lightgbm", loss, X, y),
        make_regressor("lightgbm").fit(X, y, sample_weight=weights / weights.mean()),
    )
    actual, expected = (compute_mean_loss(loss, y_test, model.predict(X_test)) for model in models)
    assert actual == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("learning_rate", "round_count"), [(0.01, 100), (0.1, 10)])
def test_short_fit_matches_l1(framework, learning_rate, round_count):
    (X, y), (X_test, y_test) = (
        (X, y**0.7) for X, y in (make_lognormal_data(), make_lognormal_data(seed=1))
    )
    models = (
        fit_objective_model(framework, bl.MAAPE(), X, y, round_count, learning_rate=learning_rate),
        make_regressor(
            framework, round_count, learning_rate=learning_rate, objective=L1_OBJECTIVES[framework]
        ).fit(X, y),
    )
    actual, expected = (bl.metrics.maape(y_test, model.predict(X_test)) for model in models)
    assert actual < 1.15 * expected


@pytest.mark.parametrize(
    ("framework", "fractions"),
    [
        ("lightgbm", [0.3, 0.35, 0.1, 0.25]),
        ("lightgbm", [0.2, 0.2, 0.04, 0.56]),
        ("xgboost", [0.2, 0.2, 0.04, 0.56]),
        ("catboost", [0.3, 0.35, 0.1, 0.25]),
    ],
)
def test_exactly_fitted_group_does_not_block_other_groups(framework, fractions):
    """The last group's label is the median, so the initial prediction fits it exactly."""
    X, y, group = make_segmented_data([400, 15, 190, 100], 2000, fractions, noise=0)
    model = bl.BoostedRegressor(make_regressor(framework)).fit(X, y)
    relative_errors = np.abs(model.predict(X) / y - 1)
    assert (np.bincount(group, relative_errors) / np.bincount(group)).max() < 0.01


def test_label_offset_does_not_reduce_accuracy(framework):
    (X, y), (X_test, y_test) = (
        (X, 5 * y) for X, y in (make_lognormal_data(), make_lognormal_data(seed=1))
    )
    errors = []
    for offset in 0, 1e8:
        model = bl.BoostedRegressor(make_regressor(framework), bl.Absolute()).fit(X, y + offset)
        errors.append(np.abs(model.predict(X_test) - (y_test + offset)).mean())
    assert errors[1] < 1.1 * errors[0]


def make_segments(seed, *, noise=0.3, zero_fraction=0.0, is_signed=False):
    """Return three segments, each 100 times the previous one. The last feature is the segment."""
    X, y = make_lognormal_data(1000 if seed == 0 else 5000, seed, noise)
    rng = np.random.default_rng([seed, 1])
    segment = rng.integers(3, size=len(y))
    y = np.log(y) - 3 if is_signed else y
    y *= X[:, 3] + rng.normal(size=len(y)) > np.sqrt(2) * norm.ppf(zero_fraction)
    return np.column_stack([X, segment]), y * 100.0**segment


def test_maape_beats_l1_on_signed_segments(framework):
    (X, y), (X_test, y_test) = (make_segments(seed, is_signed=True) for seed in (0, 1))
    loss = bl.MAAPE(1)
    models = (
        fit_objective_model(framework, loss, X, y),
        make_built_in_model(framework, L1_OBJECTIVES[framework]).fit(X, y),
    )
    actual, expected = (compute_mean_loss(loss, y_test, model.predict(X_test)) for model in models)
    assert actual < expected
