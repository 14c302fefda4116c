import pytest

from tests.examples.loading import import_example

pytestmark = pytest.mark.usefixtures("no_output_files")


def test_cross_validation_ranks_maape_models_above_l2():
    comparison = import_example("with_mlforecast", "mlforecast", "lightgbm").compare_models()
    scores, bias = comparison.scores.set_index("metric"), comparison.total_bias
    maape = scores.loc["maape(threshold=1)"]
    assert maape["n_series"] == 60
    assert max(maape["MAAPE"], maape["MAAPE objective"], maape["hybrid"]) < 0.95 * maape["L2"]
    assert bias["MAAPE"] < bias["hybrid"] < 0
    assert not comparison.zero_wins
