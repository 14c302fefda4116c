import pytest

from tests.examples.loading import import_example

pytestmark = pytest.mark.usefixtures("no_output_files")


@pytest.mark.torch
def test_hybrid_loss_interpolates_between_mse_and_maape():
    pytest.importorskip("torch")
    scores = import_example("torch_network").score_losses()
    mse, maape, hybrid = (scores.loc[name] for name in ("MSE", "MAAPE", "hybrid"))
    assert maape["maape(threshold=1)"] < hybrid["maape(threshold=1)"] < mse["maape(threshold=1)"]
    assert maape["bias"] < hybrid["bias"] < mse["bias"]
    assert abs(mse["bias"]) < 0.05
    assert max(mse["rmse"], hybrid["rmse"]) < 0.9 * maape["rmse"]
