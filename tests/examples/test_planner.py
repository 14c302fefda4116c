import pandas as pd
import pytest

from tests.examples.loading import import_example


@pytest.fixture(scope="module")
def planner():
    return import_example("planner", "dddex", "lightgbm", "statsforecast")


@pytest.fixture(params=[[2, 5, 3], [1, 7, 10]], ids=["short", "over a week"])
def products(request, planner):
    return planner.PRODUCTS.assign(lead_time=request.param)


def add_spike(sales, mask):
    return sales.assign(y=sales["y"] + 1000 * mask)


def test_label_spans_lead_time_without_feature_leakage(planner, products):
    sales = planner.load_bakery_sales(3, 200)
    day = sales["ds"].iloc[150]
    before = planner.build_lead_time_table(sales, products)
    after = planner.build_lead_time_table(add_spike(sales, sales["ds"] == day), products)

    known = before["ds"] <= day
    pd.testing.assert_frame_equal(before[known].drop(columns="y"), after[known].drop(columns="y"))
    changed = after[after["y"] != before["y"]]
    for product, lead_time in products["lead_time"].items():
        starts = changed.loc[changed["product"] == product, "ds"]
        assert sorted((day - starts).dt.days) == list(range(lead_time))


def test_split_has_no_label_leakage(planner, products):
    sales = planner.load_bakery_sales(3, 300)
    test_start = sales["ds"].iloc[220]
    window = planner.WINDOW

    def split_sales(sales):
        return planner.split_table(planner.build_lead_time_table(sales, products), test_start)

    ends = [test_start - window, test_start, test_start + window]
    for index, (part, end) in enumerate(zip(split_sales(sales), ends, strict=True)):
        perturbed = split_sales(add_spike(sales, sales["ds"] >= end))[index]
        pd.testing.assert_frame_equal(part, perturbed)
        if index > 0:
            assert part["ds"].min() == ends[index - 1]

        # No product loses more days than its own lead time requires.
        last_starts = part.groupby("product")["ds"].max()
        assert (end - last_starts).dt.days.to_dict() == products["lead_time"].to_dict()


def test_distribution_order_cost_matches_quantile_models(planner, tmp_path):
    argv = ["--series", "24", "--days", "400", "--windows", "1", "--output", str(tmp_path)]
    scores = planner.main(argv)
    distribution_scores = scores.loc["BoostedDistribution"]
    assert distribution_scores["cost"] < 1.15 * scores.loc["a model per level", "cost"]
    assert distribution_scores["cost"] < 0.85 * scores.loc["Croston + safety stock", "cost"]
    assert distribution_scores["coverage 70%"] == pytest.approx(0.7, abs=0.1)
    assert distribution_scores["coverage 90%"] == pytest.approx(0.9, abs=0.06)
    assert distribution_scores["coverage 95%"] == pytest.approx(0.95, abs=0.05)
    assert {path.name for path in tmp_path.iterdir()} == {"calibration.png", "fill-rate.png"}
