"""An elementwise formula as a hashable list of nodes in topological order.

A node refers to its operands by index. For example, the nodes of ``abs(p - y) / 2`` are::

    0: ("input", 0)         y
    1: ("input", 1)         p
    2: ("subtract", 1, 0)
    3: ("absolute", 2)
    4: ("number", "2.0")
    5: ("divide", 3, 4)     the output
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

type Node = tuple[Any, ...]
"""``("input", input_index)``, ``("number", text)``, or a NumPy function's name and operand indices.

A constant is stored as text because NaN does not equal itself, and -0.0 equals 0.0.
"""

LEAF_OPERATIONS = ("input", "number")
"""The operations that have no operands."""
CONDITIONS = frozenset(
    ("less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not")
)
"""The operations that give booleans. Only the logical ones and ``where`` take booleans."""
_COMMUTATIVE = ("add", "multiply", "equal", "not_equal", "logical_and", "logical_or")


def get_operands(node: Node) -> tuple[int, ...]:
    """Return the indices of the nodes that ``node`` reads."""
    return () if node[0] in LEAF_OPERATIONS else node[1:]


def find_ancestors(nodes: Sequence[Node], indices: Sequence[int]) -> list[int]:
    """Return ``indices`` and the indices of all their dependencies, in ascending order."""
    required = set(indices)
    for index in reversed(range(len(nodes))):
        if index in required:
            required.update(get_operands(nodes[index]))
    return sorted(required)


class Graph(NamedTuple):
    """Nodes in evaluation order, and the indices of the outputs."""

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    @property
    def constants(self) -> list[float]:
        """The value of each ``number`` node, and 0 for the other nodes. Kernels read it."""
        return [float(node[1]) if node[0] == "number" else 0.0 for node in self.nodes]

    def evaluate(self, xp: Any, *inputs: Any) -> list[Any]:
        """Evaluate with the functions of ``xp``. A constant result is a scalar."""
        last_use = {index: i for i, node in enumerate(self.nodes) for index in get_operands(node)}
        values: list[Any] = []
        for i, (operation, *indices) in enumerate(self.nodes):
            if operation in LEAF_OPERATIONS:
                values.append(inputs[indices[0]] if operation == "input" else float(indices[0]))
                continue
            values.append(getattr(xp, operation)(*[values[index] for index in indices]))
            for index in indices:
                if last_use[index] == i and index not in self.outputs:
                    # Free the array, or a long formula would hold one for every node.
                    values[index] = None
        return [values[index] for index in self.outputs]


class Tape:
    """A graph builder with constant folding and common subexpression elimination."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._indices: dict[Node, int] = {}

    def append_node(self, *node: Any) -> int:
        """Append a node without simplification, and return its index."""
        if node not in self._indices:
            self._indices[node] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[node]

    def append_constant(self, value: float) -> int:
        return self.append_node("number", repr(float(value)))

    def get_constant(self, index: int) -> float | None:
        """Return the value of a constant node, or None for any other node."""
        operation, first, *_ = self.nodes[index]
        return float(first) if operation == "number" else None

    def apply_operation(self, operation: str, *indices: int) -> int:
        """Append an operation in its simplest form, and return its index."""
        constants = [self.get_constant(index) for index in indices]
        if None not in constants:
            with np.errstate(all="ignore"):
                return self.append_constant(getattr(np, operation)(*constants))
        if operation in _COMMUTATIVE:
            # Put constants last, so that a + b and b + a become the same node.
            indices = tuple(
                sorted(indices, key=lambda index: (self.get_constant(index) is not None, index))
            )
        simplified = self._apply_identity(operation, indices)
        return self.append_node(operation, *indices) if simplified is None else simplified

    def build_graph(self, outputs: Sequence[int]) -> Graph:
        """Return the graph of ``outputs``, with dead nodes eliminated."""
        required = find_ancestors(self.nodes, outputs)
        new_indices = {index: new_index for new_index, index in enumerate(required)}
        nodes = []
        for index in required:
            node = self.nodes[index]
            if node[0] not in LEAF_OPERATIONS:
                node = (node[0], *(new_indices[operand] for operand in node[1:]))
            nodes.append(node)
        return Graph(tuple(nodes), tuple(new_indices[index] for index in outputs))

    def _apply_identity(self, operation: str, indices: tuple[int, ...]) -> int | None:
        """Apply an identity such as ``x * 1 == x``, or return None if there is none."""
        first = indices[0]
        last = indices[-1]
        match operation, self.get_constant(first), self.get_constant(last):
            case ("add" | "subtract" | "logical_or", _, 0):
                return first
            case ("multiply" | "divide" | "power" | "logical_and", _, 1):
                return first
            case ("multiply" | "logical_and", _, 0) | ("divide", 0, _):
                return self.append_constant(0)
            case ("logical_or", _, 1) | ("power", _, 0):
                return self.append_constant(1)
            case ("maximum" | "minimum", _, float(bound)) if math.isnan(bound):
                return last
            case ("multiply", _, -1):
                return self.apply_operation("negative", first)
            case ("subtract", 0, _):
                return self.apply_operation("negative", last)
            case ("negative", _, _) if self.nodes[first][0] == "negative":
                return get_operands(self.nodes[first])[0]
            case ("power", _, 2):
                return self.apply_operation("multiply", first, first)
            case ("power", _, 0.5):
                return self.apply_operation("sqrt", first)
            case ("where", condition, _) if condition is not None or indices[1] == last:
                return indices[1] if condition else last
        return None
