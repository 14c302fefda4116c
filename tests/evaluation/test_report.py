"""The frames, text and pickles of ``Comparison``."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import get_scores, simulate_panel, to_library

DF, TRAIN = simulate_panel(600, horizon=(4, 4), history=(20, 20))
MEANS = DF["unique_id"].map(TRAIN.groupby("unique_id")["y"].mean())
SPARSE_DF = pd.DataFrame(
    {
        "unique_id": list("aaaabbbb"),
        "ds": [0, 1, 2, 3] * 2,
        "y": [0, 0, 0, 4] * 2,
        "mean": 1.0,
        "swapped": [2.0] * 4 + [0.0] * 4,
    }
)


def test_groups_are_compared_independently(library):
    df = DF.assign(late=DF["unique_id"] > "s0300", b=MEANS * (DF["unique_id"] > "s0300"))
    result = bl.compare(to_library(df, library), ["mse", "bias", "cfe"], by="late")
    for late, rows in df.groupby("late"):
        separate = bl.compare(rows.drop(columns="late"), ["mse", "bias", "cfe"])
        for name in ("scores", "ranks"):
            actual = get_scores(getattr(result, name))[int(late) :: 2]
            np.testing.assert_allclose(actual, get_scores(getattr(separate, name)))
        assert list(result.leads["best"])[int(late) :: 2] == list(separate.leads["best"])
    assert result.total_bias["a"] == pytest.approx(bl.metrics.bias(df["y"], df["a"]))
    assert [line.split()[0] for line in str(result).splitlines()[:-1]] == [
        "late",
        *["False"] * 4,
        *["True"] * 4,
    ]


def test_baseline_warning_names_models():
    df = DF.assign(a=MEANS, b=50)
    result = bl.compare(df, ["mse", "nos"])
    assert (result.zero_wins, result.zero_beats) == ([], {"mse": ["b"]})
    assert "clear lead; all zeros beats b" in str(result).splitlines()[1]


def test_baseline_warning_truncates_names():
    many_models = DF.assign(a=MEANS, b=MEANS, **{f"model {k}": 50 for k in range(9)})
    assert "beats model 0, model 1, model 2, model 3 and 5 more" in str(
        bl.compare(many_models, "mse")
    )
    long = DF.assign(a=MEANS, b=MEANS, **{"model " * 9: 50})
    assert "beats 1 of the 3 models" in str(bl.compare(long, "mse"))


def test_default_table_prints_subset_of_scores():
    result = pickle.loads(pickle.dumps(bl.compare(DF, train_df=TRAIN)))
    assert len(str(result).splitlines()) <= 12
    assert len(result.scores) > 30


def test_compare_flags_metrics_won_by_baseline(library):
    df = to_library(SPARSE_DF, library)
    metrics = ["mae", "mse", "cfe", "mape", "percent_better"]
    result = bl.compare(df, metrics, reference="swapped")
    assert type(result.scores) is type(result.ranks) is type(df)
    assert result.models == ["mean", "swapped", "all_zeros"]
    assert list(result.scores["metric"]) == ["mae", "mse", "|cfe|", "mape", "percent_better"]
    scores = [[1.5, 1.5, 1], [3, 4, 4], [0, 4, 4], [np.nan] * 3, [0.5, 0, 0.375]]
    ranks = [[2, 2, 1], [1, 2, 2], [1, 2, 2], [np.nan] * 3, [1, 3, 2]]
    np.testing.assert_array_equal(get_scores(result.scores, result.models), scores)
    np.testing.assert_array_equal(get_scores(result.ranks, result.models), ranks)
    assert result.zero_wins == ["mae"]
    assert result.total_bias == {"mean": 0, "swapped": 0, "all_zeros": -1}
    assert "undefined for 2 of 2" in str(result)


def test_undefined_model_does_not_affect_other_ranks():
    result = bl.compare(
        SPARSE_DF, {"per_unit": lambda y, p: y.sum() / p.sum() if p.any() else np.nan}
    )
    np.testing.assert_array_equal(get_scores(result.ranks, result.models), [[2, 1, np.nan]])
    assert result.zero_wins == []


def test_nonzero_baseline_column_raises():
    assert bl.compare(SPARSE_DF.assign(all_zeros=0), "mae").models == [
        "mean",
        "swapped",
        "all_zeros",
    ]
    with pytest.raises(ValueError, match="not all zeros"):
        bl.compare(SPARSE_DF.assign(all_zeros=1), "mae")


def test_pickle_refers_only_to_public_class():
    comparison = bl.compare(SPARSE_DF.assign(store=1), by="store")
    data = pickle.dumps(comparison)
    strings = [value for _, value, _ in pickletools.genops(data) if isinstance(value, str)]
    assert [value for value in strings if value.startswith("boostloss")] == ["boostloss"]
    assert str(pickle.loads(data)) == str(comparison)


def test_format_3_pickle_loads():
    comparison = bl.compare(SPARSE_DF)
    state = vars(comparison) | {"scores": comparison.scores.drop(columns=["n_flat", "n_dominant"])}
    assert set(state) == {
        *("scores", "ranks", "total_bias", "checks", "leads", "share_without_rows"),
        *("_by", "_printed"),
    }
    # GLOBAL, EMPTY_TUPLE and NEWOBJ create the object; BUILD sets its state.
    header = b"\x80\x02cboostloss.evaluation.report\nComparison\n)\x81"
    restored = pickle.loads(header + pickle.dumps(state, 2)[2:-1] + b"b.")
    assert str(restored) == str(comparison)
