"""Train a small PyTorch network on MSE, on MAAPE and on the hybrid.

python examples/torch_network.py
"""

import pandas as pd
import torch

import boostloss as bl


def simulate_counts(row_count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Simulate counts with a long upper tail, some of them zero."""
    X = torch.randn(row_count, 4)
    log_rate = 1.5 + 0.8 * X[:, 0] + 0.5 * X[:, 1].abs() - 0.4 * X[:, 2]
    return X, torch.poisson(torch.exp(log_rate + 0.6 * torch.randn(row_count))).long()


def train_network(criterion: torch.nn.Module, X: torch.Tensor, y: torch.Tensor) -> torch.nn.Module:
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(X.shape[1], 32),
        torch.nn.ReLU(),
        torch.nn.Linear(32, 1),
        torch.nn.Softplus(),
        torch.nn.Flatten(0),  # One prediction per label: (rows, 1) against (rows,) would raise.
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(30):
        for batch in torch.randperm(len(y)).split(256):
            optimiser.zero_grad()
            criterion(network(X[batch]), y[batch]).backward()
            optimiser.step()
    return network


def score_losses() -> pd.DataFrame:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    (X, y), (X_test, y_test) = simulate_counts(4000), simulate_counts(4000)
    losses = {
        "MSE": bl.Squared(),
        "MAAPE": bl.MAAPE(),
        "hybrid": 0.7 * bl.MAAPE() + 0.3 * bl.Squared(),
    }
    scores = {}
    for name, loss in losses.items():
        # Pass all training labels, so that the threshold and scale are the same in each batch.
        network = train_network(bl.torch.Criterion(loss, y), X, y)
        p = network(X_test).detach()
        scores[name] = {
            "maape(threshold=1)": bl.metrics.maape(y_test, p, threshold=1),
            "rmse": bl.metrics.rmse(y_test, p),
            "bias": bl.metrics.bias(y_test, p),
        }
    return pd.DataFrame(scores).T


if __name__ == "__main__":
    print(score_losses().round(3))
