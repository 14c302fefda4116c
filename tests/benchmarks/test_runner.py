from argparse import Namespace
from pathlib import Path

from benchmarks.runner import run_table_grid


def test_table_grid_labels_rows_and_averages_seeds():
    def score_case(path, framework, seed, max_rows):
        return {"score": max_rows * len(path.stem) + 10 * len(framework) + seed}

    args = Namespace(paths=[Path("bb.parquet"), Path("a.parquet")], rows=100, seeds=3, jobs=1)
    scores = run_table_grid(score_case, ["xx", "y"], args)["score"]
    assert scores.to_dict() == {
        ("bb", "xx"): 221,
        ("bb", "y"): 211,
        ("a", "xx"): 121,
        ("a", "y"): 111,
    }
