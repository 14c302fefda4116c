import re

import numpy as np
import pytest

from tests.examples.loading import import_example, read_docs_page

pytestmark = pytest.mark.usefixtures("no_output_files")


def test_scores_rank_losses_and_match_docs():
    example = import_example("zero_share", "lightgbm")
    table = example.run_experiment()
    for fraction in 0.2, 0.4, 0.6:
        assert np.mean(example.simulate_counts(fraction, seed=0)[1] == 0) == fraction
        scores = table.loc[fraction]
        assert scores.loc["all zeros", "maape"] == pytest.approx((1 - fraction) * np.pi / 4)
        assert scores["maape"].idxmin() == "MAAPE()"
        assert scores["scaled_mae"].idxmin() == "MAPE(threshold=1)"
        for metric in scores["bias"].abs(), scores["rmse"]:
            assert metric["built-in L2"] < metric["hybrid"] < metric["MAAPE()"]
    assert table.xs("MAAPE()", level="forecast")["bias"].is_monotonic_decreasing
    documented = re.findall(r"-?\d\.\d{3}", read_docs_page("studies.md").split("```")[1])
    expected = pytest.approx(table.to_numpy().ravel(), rel=0.03, abs=0.02)
    assert list(map(float, documented)) == expected
