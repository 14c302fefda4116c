"""Command-line arguments, parallel execution and caching for the accuracy benchmarks."""

import argparse
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Memory, Parallel, delayed

from benchmarks import public_tables


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--jobs", type=int, default=-1, help="parallel fits, one thread each")
    parser.add_argument(
        "--output", type=Path, default=Path("output"), help="directory of results and caches"
    )
    return parser


def parse_table_arguments(
    description: str | None, seed_count: int = 1, max_rows: int = 10_000
) -> argparse.Namespace:
    """Parse the arguments of a benchmark on tables. ``paths`` lists the Parquet files."""
    parser = create_parser(description)
    parser.add_argument(
        "data_directory", type=Path, nargs="?", help="Parquet tables (default: the public ones)"
    )
    parser.add_argument("--rows", type=int, default=max_rows, help="maximum training rows")
    parser.add_argument("--seeds", type=int, default=seed_count, help="number of seeds")
    args = parser.parse_args()
    args.data_directory = args.data_directory or public_tables.write_tables(args.output / "tables")
    args.paths = sorted(args.data_directory.glob("*.parquet"))
    if not args.paths:
        parser.error(f"data_directory must contain *.parquet files, got {args.data_directory}")
    args.output.mkdir(parents=True, exist_ok=True)
    return args


def cache_baseline(function: Callable, output_directory: Path) -> Callable:
    """Memoise ``function`` on disk, so that a baseline is fitted only in the first run."""
    return Memory(output_directory / "baselines", verbose=0).cache(function)


def run_grid(function: Callable, *axes: Iterable, jobs: int, **kwargs: Any) -> pd.DataFrame:
    """Return a row of ``function(*case, **kwargs)`` for each case in the product of ``axes``.

    The index has a level for each axis, and shows a path as its stem.
    """
    cases = list(product(*axes))
    results = Parallel(jobs)(delayed(function)(*case, **kwargs) for case in cases)
    keys = [tuple(key.stem if isinstance(key, Path) else key for key in case) for case in cases]
    return pd.DataFrame(results, pd.MultiIndex.from_tuples(keys))


def run_table_grid(
    function: Callable, frameworks: list[str], args: argparse.Namespace, **kwargs: Any
) -> pd.DataFrame:
    """Average ``function(path, framework, seed, max_rows, **kwargs)`` over the seeds."""
    kwargs = {"max_rows": args.rows} | kwargs
    results = run_grid(
        function, args.paths, frameworks, range(args.seeds), jobs=args.jobs, **kwargs
    )
    return results.groupby(level=[0, 1], sort=False).mean()
