"""Time of a forward and backward pass of the PyTorch criterion, relative to inline MAAPE."""

import pandas as pd
import torch

import boostloss as bl
from benchmarks.reporting import print_table
from benchmarks.timing import time_interleaved


def measure_time_ratio(row_count: int) -> float:
    y, p = torch.randn(2, row_count, generator=torch.Generator().manual_seed(0)).exp()
    p, criterion = p.clone().requires_grad_(), bl.torch.Criterion(bl.MAAPE(1))
    functions = {
        "criterion": lambda: criterion(p, y).backward(),
        "inline": lambda: ((p - y).abs() / y.abs().clamp(min=1)).atan().mean().backward(),
    }
    seconds = time_interleaved(functions, min_repeats=5, min_seconds=2, max_repeats=1000)
    return seconds["criterion"] / seconds["inline"]


if __name__ == "__main__":
    row_counts = 10**3, 10**5, 10**6, 10**7
    ratios = {f"{count:,} rows": [measure_time_ratio(count)] for count in row_counts}
    print_table("Criterion over an inline PyTorch loss", pd.DataFrame(ratios, ["MAAPE"]), 2)
