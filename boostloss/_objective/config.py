"""The properties of a framework's tree construction that the derivatives depend on."""

from typing import NamedTuple


class BackendConfig(NamedTuple):
    mean_hessian: float
    """The target of scaling. Default penalties are designed for squared error, where it is 1."""
    max_relative_error: float = 0.12
    """The upper bound of the residual scale. With longer steps, noisy forecasts oscillate."""
    preconditioner_exponent: float = 1.0
    """Under a relative loss, both derivatives are multiplied by this power of the magnitude."""
    requires_split: bool = False
    """Whether a tree without a split predicts 0, rather than one value for all rows."""
    is_batched: bool = False
    """Whether an objective receives a batch of rows at a time, without the round's index."""
    sign: float = 1.0
    """The factor on both derivatives that the framework expects, 1 or -1."""
