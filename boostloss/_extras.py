"""Errors for optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Make a failed import inside the block name the extra that provides the package."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. It comes with the extra boostloss[{extra}]: "
            f'run pip install ".[{extra}]" in a clone of boostloss.',
            name=error.name,
        ) from error
