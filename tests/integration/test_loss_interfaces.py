import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.formula_checks import P, Y
from tests.sample_losses import FUNCTIONS, NAMED


@pytest.mark.parametrize("loss", NAMED + FUNCTIONS, ids=repr)
def test_loss_works_as_metric(loss):
    expected = loss.value(Y, P).mean()
    frame = pd.DataFrame({"unique_id": "a", "ds": range(len(Y)), "y": Y, "model": P})
    assert bl.evaluate(frame, [loss])["model"].item() == pytest.approx(expected)
    assert bl.lightgbm.metric(loss)(Y, P)[:2] == (loss.name, pytest.approx(expected))


def test_loss_curve_stays_in_domain():
    line = bl.plots.loss_curves([bl.Tweedie(), *FUNCTIONS], y=2).lines[0]
    assert line.get_xdata().min() > 0
    assert np.isfinite(line.get_ydata()).all()
