import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr
from sklearn.decomposition import PCA

import boostloss as bl
from tests.evaluation.panels import shuffle_rows, simulate_panel, to_library

MODELS = ["a", "b", "c", "all_zeros"]
METRICS = ["mae", "mse", "cfe", "percent_better", "mape"]


def make_panel(seed):
    df, history = simulate_panel(series=25, seed=seed)
    return df.assign(c=1.5, y=df["y"] + (df["unique_id"] < "s0005")), history


def compute_series_penalties(df, history, metric):
    scores = bl.evaluate(df.assign(all_zeros=0), metric, train_df=history)
    return bl.metrics.as_metric(metric).penalty(scores[MODELS])


def read_correlations(ax):
    names = [label.get_text().strip("|") for label in ax.get_xticklabels()]
    matrix = ax.images[0].get_array()
    return {(a, b): matrix[i, j] for i, a in enumerate(names) for j, b in enumerate(names)}


@pytest.mark.filterwarnings("ignore:An input array is constant")
@pytest.mark.parametrize(("seed", "library"), [(0, "pandas"), (1, "polars")])
def test_series_correlation_matches_mean_spearman(seed, library):
    df, history = make_panel(seed)
    ax = bl.plots.metric_correlation(
        to_library(shuffle_rows(df), library),
        METRICS,
        over="series",
        train_df=to_library(history, library),
    )
    penalties = {metric: compute_series_penalties(df, history, metric) for metric in METRICS}
    assert len(read_correlations(ax)) == 25
    for (a, b), rho in read_correlations(ax).items():
        correlations = [
            spearmanr(*pair).statistic for pair in zip(penalties[a], penalties[b], strict=True)
        ]
        assert rho == pytest.approx(np.nanmean(correlations))


@pytest.mark.parametrize("over", ["totals", "series"])
def test_low_coverage_is_labelled(over):
    df, _ = make_panel(0)
    df = df.assign(y=np.where(df["unique_id"] < "s0005", df["y"], 0))
    ax = bl.plots.metric_correlation(df, ["mae", "mape"], over=over)
    assert {label.get_text() for label in ax.get_yticklabels()} == {"mae", "mape (20% of series)"}


def test_totals_correlation_matches_spearman():
    df, history = make_panel(2)
    ax = bl.plots.metric_correlation(df, METRICS, train_df=history, agg="median")
    totals = {m: np.nanmedian(compute_series_penalties(df, history, m), axis=0) for m in METRICS}
    for (a, b), rho in read_correlations(ax).items():
        assert rho == pytest.approx(spearmanr(totals[a], totals[b]).statistic)


@pytest.mark.parametrize("over", ["totals", "series"])
def test_renamed_metrics_keep_direction_and_constant_is_excluded(over):
    df = make_panel(0)[0].rename(columns={"unique_id": "sku", "y": "units"})
    gain = bl.metrics.custom(lambda y, p: -bl.metrics.mae(y, p), best="higher")
    metrics = {"cost": "mae", "gain": gain, "constant": lambda y, p: 1}
    ax = bl.plots.metric_correlation(df, metrics, over=over, id_col="sku", target_col="units")
    assert read_correlations(ax)["cost", "gain"] == pytest.approx(1)
    assert ax.get_xlabel().endswith(": constant")


def test_loadings_match_pca():
    df, history = make_panel(3)
    metrics = ["mae", "mse", "spec", "smape"]
    ranks = np.stack(
        [rankdata(compute_series_penalties(df, history, m), axis=1) for m in metrics], -1
    )
    ranks -= ranks.mean(axis=1, keepdims=True)
    table = (ranks / ranks.std(axis=1, keepdims=True)).reshape(-1, len(metrics))
    pca = PCA(2).fit(table)
    expected = np.corrcoef(table.T, pca.transform(table).T)[: len(metrics), len(metrics) :]

    ax = bl.plots.metric_loadings(df, metrics)
    actual = np.column_stack([ax.collections[0].U, ax.collections[0].V])
    np.testing.assert_allclose(actual * np.sign(actual[0]), expected * np.sign(expected[0]))
    assert (actual.sum(axis=0) > 0).all()
    assert f"{pca.explained_variance_ratio_[0]:.0%}" in ax.get_xlabel()


def test_loadings_labels_match_arrows():
    df, history = make_panel(3)
    metrics = ["mae", "mse", "mase", "nos", "rmse", "smape"]
    ax = bl.plots.metric_loadings(df, metrics, train_df=history)
    tips = dict(zip(metrics, np.c_[ax.collections[0].U, ax.collections[0].V], strict=True))
    numbers, actual = [], {}
    for text in ax.texts:
        if text.get_text().isdigit():
            numbers.append(text)
        else:
            actual[text.get_text()] = numbers[-2]
    assert actual["mse"] is actual["rmse"] is not actual["mae"]
    assert all(np.hypot(*(actual[name].get_position() - tips[name])) < 0.15 for name in metrics)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "rows"}, "'totals' or 'series'"),
        ({"metrics": "mae"}, "must contain two metrics"),
        ({"over": "series", "agg": "median"}, "does not accept the argument 'agg'"),
    ],
)
def test_invalid_arguments_raise(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bl.plots.metric_correlation(make_panel(0)[0], **options)
