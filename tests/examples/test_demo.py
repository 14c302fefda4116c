import pytest

import boostloss as bl
from tests.examples.loading import import_example


@pytest.fixture(scope="module")
def demo():
    return import_example("demo")


def test_default_run_outperforms_l2_and_saves_chart(demo, tmp_path):
    chart_path = tmp_path / "chart.png"
    objective_scores, _ = demo.main(["--rows", "500", "--chart", str(chart_path)])
    assert chart_path.stat().st_size > 10_000
    for loss in "MAAPE", "ScaledSquared":
        scores = objective_scores["Intermittent demand"][loss].drop("", level=0).unstack()
        assert (scores[f"boostloss {loss}"] < scores["built-in L2"]).all()


@pytest.mark.parametrize(
    ("loader_name", "threshold"), [("load_diamond_prices", 0), ("simulate_intermittent_demand", 1)]
)
def test_objectives_outperform_built_ins_at_equal_rounds(demo, loader_name, threshold):
    X, y = getattr(demo, loader_name)(20_000)
    table = demo.compare_objectives(X, y, bl.MAAPE(threshold), n_estimators=200, learning_rate=0.1)
    for loss, max_ratio in ("MAAPE", 0.97), ("ScaledSquared", 1.0):
        scores = table[loss].drop("", level=0).unstack()
        best_built_in = scores.filter(like="built-in").min(axis=1)
        assert (scores[f"boostloss {loss}"] < max_ratio * best_built_in).all()


def test_point_forecasts_match_their_losses(demo):
    scores = demo.compare_point_forecasts(*demo.simulate_intermittent_demand(20_000))
    maape_minimiser, mean, quantile = (row for _, row in scores.iterrows())
    assert maape_minimiser["MAAPE"] < mean["MAAPE"] < quantile["MAAPE"]
    assert maape_minimiser["total bias"] < -0.3
    assert abs(mean["total bias"]) < 0.05
    assert 0.94 < quantile["coverage"] < 0.97
