"""Link functions, which map a prediction to a margin: the intercept plus the sum of the trees."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from boostloss._typing import Array, Namespace


@dataclass(frozen=True)
class Link(ABC):
    intercept: float = 0.0
    """The initial margin. It is exact in float32, so that all frameworks add the same value."""
    shift: float = 0.0
    non_negative: bool = False
    """Whether ``compute_prediction`` clips at 0."""

    name: ClassVar[str]
    min_prediction: ClassVar[float]
    """Every label above this has a margin, with or without a shift."""
    is_multiplicative: ClassVar[bool]
    """Whether a tree multiplies the predictions, so that all magnitudes converge equally fast."""

    @abstractmethod
    def to_margin(self, p: float) -> float:
        """Return the margin of a prediction, or minus infinity if it is below the link's range."""

    @abstractmethod
    def from_margin(self, margin: Array, xp: Namespace) -> Array:
        """Return the inverse of ``to_margin``."""

    def compute_prediction(self, margin: Array, xp: Namespace = np) -> Array:
        p = self.from_margin(margin, xp)
        return xp.maximum(p, 0.0) if self.non_negative else p

    def with_offset(self, offset: float) -> Self:
        """Return the link of a model whose margins have increased by ``offset``."""
        return replace(self, intercept=self.intercept + offset)


class IdentityLink(Link):
    """``p = margin``."""

    name = "identity"
    min_prediction = -math.inf
    is_multiplicative = False

    def to_margin(self, p: float) -> float:
        return p

    def from_margin(self, margin: Array, xp: Namespace) -> Array:
        return margin


class LogLink(Link):
    """``p = exp(margin) - shift``. With a positive shift, a label of zero has a finite margin."""

    name = "log"
    min_prediction = 0.0
    is_multiplicative = True

    def to_margin(self, p: float) -> float:
        return math.log(p + self.shift) if p + self.shift > 0 else -math.inf

    def from_margin(self, margin: Array, xp: Namespace) -> Array:
        return xp.exp(margin) - self.shift

    def with_offset(self, offset: float) -> Self:
        """Scale the shift too, so that all predictions change by the same factor."""
        return replace(super().with_offset(offset), shift=self.shift * math.exp(offset))


LINKS: dict[str, type[Link]] = {link.name: link for link in (IdentityLink, LogLink)}
