import numpy as np
import pandas as pd
import pytest

from tests.examples.loading import call_with_argv, import_example, list_figures


def make_sales():
    """Return three series of 18 days, with ids that type inference would merge or drop."""
    return pd.DataFrame(
        {
            "unique_id": np.repeat(["007", "7", "NA"], 18),
            "ds": np.tile(pd.date_range("2024-01-01", periods=18), 3),
            "y": np.arange(54) % 4,
        }
    )


def load_demand(*argv):
    study = import_example("intermittent_study")
    return study.load_demand(call_with_argv(study.parse_arguments, *argv))


def run_study(*argv):
    call_with_argv(import_example("intermittent_study").main, *argv)


def test_simulated_panel_produces_report(capsys):
    run_study("--series", 8)
    assert "8/8" in capsys.readouterr().err
    assert len(list_figures("output/study")) == 5
    assert pd.read_csv("output/study/forecasts.csv").notna().all(axis=None)
    scores = pd.read_csv("output/study/scores.csv", index_col="metric")
    assert len(scores) > 25
    assert scores.loc["maape", "MAAPE"] < scores.loc["maape", ["ARIMA", "ETS", "Croston"]].min()
    assert (scores.loc["spec", ["ETS", "Hybrid"]] < scores.loc["spec", "all_zeros"]).all()


def test_late_starts_and_negative_demand_are_supported(capsys):
    table = import_example("study.simulation").simulate_panel(6, period_count=48)
    start = table["unique_id"].map({"part 0": 10, "part 1": 35}).fillna(0)
    table.loc[100, "y"] = -2
    table[table.index % 48 >= start].to_parquet("sales.parquet")
    train, test = load_demand("sales.parquet")
    assert "Excluded: 1 series" in capsys.readouterr().out
    forecasts = import_example("intermittent_study").predict_all_models(
        train, test, season_length=7
    )
    held_out = table[(table.index % 48 >= 40) & (table["unique_id"] != "part 1")]
    assert list(forecasts["y"]) == list(held_out["y"])
    assert forecasts.notna().all(axis=None)


def test_training_features_have_no_leakage():
    history = np.tile(np.arange(1.0, 41), (2, 1))  # Each value equals its period number.
    X, y = import_example("study.models").build_training_table(history, horizon=5, season_length=3)
    np.testing.assert_array_equal(y, X["last"] + X["step"] + 1)
    assert X.filter(regex="mean|median").le(X["last"], axis=0).all(axis=None)


@pytest.mark.parametrize(
    ("csv_kwargs", "argv"),
    [
        ({}, []),
        ({"sep": ";", "encoding": "utf-8-sig", "quoting": 1}, []),
        ({"sep": "\t", "date_format": "%d/%m/%Y"}, ["--date-format", "%d/%m/%Y"]),
        (
            {"header": ["sku", " day ", "units"]},
            ["--id-col", "sku", "--time-col", "day", "--target-col", "units"],
        ),
    ],
)
def test_csv_dialects_are_parsed(csv_kwargs, argv):
    make_sales().sample(frac=1, random_state=0).to_csv("sales.csv", index=False, **csv_kwargs)
    train, test = load_demand("sales.csv", "--test-from", "2024-01-15", *argv)
    assert list(train.index) == ["007", "7", "NA"]
    assert test.shape == (3, 4)
    assert list(np.hstack([train, test]).ravel()) == list(make_sales()["y"])


def test_integer_periods_are_sorted_and_zero_filled():
    table = make_sales().assign(ds=np.arange(54) % 18)
    table.drop([4, 8, 20]).to_csv("sales.csv", index=False)
    train, test = load_demand("sales.csv", "--fill-zeros", "--test-from", 12)
    assert list(np.hstack([train, test]).ravel()) == list(table["y"])


@pytest.mark.parametrize(
    ("corrupt_table", "argv", "message"),
    [
        (lambda df: df.drop(4), [], "'007' at 2024-01-05.*--fill-zeros"),
        (lambda df: pd.concat([df, df.tail(1)]), [], "duplicate times, in series 'NA'"),
        (lambda df: df.assign(ds=df["ds"].dt.strftime("%d/%m/%Y")), [], "--date-format"),
        (lambda df: df.assign(y=df["y"].mask(df.index == 3)), [], "1 empty cells"),
        (lambda df: df.rename(columns={"y": "units"}), [], "--target-col"),
        (lambda df: df, ["--test-from", "01/15/2024"], "isoformat"),
        (lambda df: df, ["--test-from", "2025-01-01"], "1 test period, got 18 and 0"),
    ],
)
def test_invalid_table_exits_with_message(corrupt_table, argv, message):
    corrupt_table(make_sales()).to_csv("sales.csv", index=False)
    with pytest.raises(SystemExit, match=message):
        run_study("sales.csv", *argv)
