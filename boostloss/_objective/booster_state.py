"""The parameters and the progress of a booster that is being trained."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from boostloss._jit.threads import SINGLE_THREAD, ThreadPool


class BoosterState(NamedTuple):
    """The defaults apply if there is no booster."""

    learning_rate: float | None = None
    round_index: int = 0
    cumulative_learning_rate: float = 0.0
    """The sum over the completed rounds. Each unit removes about 63% of a residual."""
    l2_penalty: float = 0.0
    l1_penalty: float = 0.0
    split_penalty: float = 0.0
    min_leaf_hessian: float = 0.0
    min_leaf_rows: float = 0.0
    """In rows of the full data set, so it exceeds the parameter if rows are sampled."""
    has_column_sampling: bool = False
    max_delta_step: float = 0.0
    """The limit of a leaf value, or 0 for none."""
    has_global_statistics: bool = False
    """Whether sums over all rows are available, on one machine or through an all-reduce."""
    gradient_scale: float = 1.0
    """A factor on both derivatives for tiny labels. The penalties above already include it."""
    thread_pool: ThreadPool = SINGLE_THREAD
    device: int | None = None
    """The index of the CUDA device that computes the derivatives, or None for the CPU."""


class BoosterStateReader[Config](ABC):
    """Tracks one booster, whose parameters a callback can change between rounds.

    It holds no reference to the booster, so it can be a value of a ``WeakKeyDictionary``.
    """

    def __init__(self, config: Config, state: BoosterState) -> None:
        self.config = config
        self.state = self._apply_config(state)

    def read_state(self, booster: Any) -> BoosterState:
        """Return the state for the round that ``booster`` is about to train."""
        previous = state = self.state
        if (config := self._refresh_config(booster)) != self.config:
            self.config = config
            state = self._apply_config(state)
        round_index = self._count_rounds(booster)
        # The rounds since the last call ran at the previous learning rate.
        increase = (previous.learning_rate or 0.0) * (round_index - previous.round_index)
        self.state = state._replace(
            round_index=round_index,
            cumulative_learning_rate=previous.cumulative_learning_rate + increase,
        )
        return self.state

    @abstractmethod
    def _refresh_config(self, booster: Any) -> Config:
        """Return the parameters that are now in effect."""

    @abstractmethod
    def _apply_config(self, state: BoosterState) -> BoosterState:
        """Return ``state`` with the parameters in ``config``. Raise if they are unsupported."""

    @abstractmethod
    def _count_rounds(self, booster: Any) -> int: ...
