import numpy as np
import pytest

import boostloss as bl
from boostloss._backends.dataset import Dataset
from boostloss.estimator.target_transform import TargetTransformer
from tests.estimator_helpers import create_distribution
from tests.frameworks import make_zero_inflated_data


def test_near_zero_labels_preserve_mean():
    X, y = make_zero_inflated_data(1500)
    rounding_error = 1e-15 * (np.arange(1500) % 5 == 0)
    clean, rounded = (
        create_distribution().fit(X[:800], labels[:800]).predict(X[800:])
        for labels in (y, y + rounding_error)
    )
    assert bl.metrics.rmse(y[800:], rounded) < 1.05 * bl.metrics.rmse(y[800:], clean)


def test_samples_preserve_point_masses_and_gaps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    is_high = X[:, 0] + rng.logistic(size=3000) > 0
    y = np.where(is_high, np.minimum(rng.normal(80, 5, 3000), 83), rng.normal(20, 2, 3000))
    draws = create_distribution().fit(X, y).sample(X, 20, 0)
    assert np.isin(draws, y).all()
    assert np.mean(draws == 83) == pytest.approx(np.mean(y == 83), abs=0.02)
    assert np.mean(draws > 50) == pytest.approx(np.mean(is_high), abs=0.02)


@pytest.mark.parametrize("label_count", [20, 3000, 100_000])
def test_lookup_table_matches_binary_search(label_count):
    rng = np.random.default_rng(0)
    transformer = TargetTransformer.from_dataset(Dataset(None, rng.lognormal(0, 2, label_count)))
    transformed = np.r_[
        rng.normal(0, 3, 20_000), transformer.edges, np.nextafter(transformer.edges, np.inf)
    ]
    batched = np.concatenate(
        [transformer.to_label(batch) for batch in np.array_split(transformed, 100)]
    )
    assert np.array_equal(transformer.to_label(transformed), batched)
