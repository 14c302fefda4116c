"""Emit the LLVM loop that runs a graph over blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from boostloss._autodiff.graph import Graph, find_ancestors
from boostloss._jit.binning import BIN_COUNT, PRIOR_WEIGHT
from boostloss._jit.instructions import (
    FLOAT64,
    FLOAT64_VECTOR,
    INT64,
    Value,
    VectorBuilder,
    splat_constant,
)
from boostloss._jit.lowering import LANES

_POINTER = ir.PointerType()
_TABLE = ir.ArrayType(FLOAT64, BIN_COUNT)
_FLOAT_TYPES = {np.dtype(np.float32): ir.FloatType(), np.dtype(np.float64): FLOAT64}
# NumPy's binary interface starts an array with the addresses of its data, rank and shape.
_DATA, _SHAPE = 0, 2


class LoopEmitter:
    """Emits ``loop(constants, start, stop, block_size, sample, output, *columns, *scalars)``.

    That function, in ``module``, fills ``output[:, start:stop]`` in blocks of at least ``LANES``
    rows, and returns whether every value was finite. ``sample`` holds the indices within a block
    from which the bin means are estimated. ``constants`` holds the graph's constants by node index,
    so that one loop serves every threshold.
    """

    def __init__(
        self,
        graph: Graph,
        output: np.dtype[Any],
        columns: Sequence[np.dtype[Any]],
        scalar_count: int,
    ) -> None:
        self.graph = graph
        self.module = ir.Module()
        arguments = (
            [_POINTER] + [INT64] * 3 + [_POINTER] * (2 + len(columns)) + [FLOAT64] * scalar_count
        )
        function = ir.Function(self.module, ir.FunctionType(ir.IntType(8), arguments), "loop")
        self.builder = builder = VectorBuilder(function.append_basic_block())
        constants, start, stop, block_size, sample, results, *inputs = function.args
        self.constants = self._load_array_field(constants, _DATA)
        self.scalars = inputs[len(columns) :]
        self.columns = [
            (self._load_array_field(array, _DATA), _FLOAT_TYPES[dtype])
            for array, dtype in zip(inputs, columns, strict=False)
        ]

        # Stack memory is allocated once, before any loop.
        means = [
            index for index, node in enumerate(graph.nodes) if node[0] == "compute_binned_mean"
        ]
        self.tables = {index: self._allocate_table() for index in means}
        self.weights = self._allocate_table()
        # This stays 0 until a value is not finite.
        self.nan_accumulator = builder.alloca(FLOAT64_VECTOR)
        builder.store(splat_constant(0.0), self.nan_accumulator)

        with self._emit_loop(start, stop, block_size) as self.block_start:
            self.block_stop = builder.add(self.block_start, block_size)
            for index in means:
                self._emit_bin_means(index, sample)
            self._emit_outputs(results, _FLOAT_TYPES[output])

        has_failed = builder.emit_operation(
            "not_equal", builder.load(self.nan_accumulator), splat_constant(0.0)
        )
        failed_lanes = builder.bitcast(has_failed, ir.IntType(LANES))
        is_finite = builder.icmp_unsigned("==", failed_lanes, failed_lanes.type(0))
        builder.ret(builder.zext(is_finite, ir.IntType(8)))

    def _emit_bin_means(self, index: int, sample: Value) -> None:
        """Emit the mean of each bin. It sums in the order of the sample, as NumPy does."""
        builder = self.builder
        table = self.tables[index]
        for sums in table, self.weights:
            builder.store(_TABLE(None), sums)
        sample_indices = self._load_array_field(sample, _DATA)
        count = self._load_axis_length(sample, 0)
        with self._emit_loop(INT64(0), count, LANES) as offset:
            first = self._clamp_vector_start(offset, count)
            rows = self._load_element(sample_indices, first, INT64, LANES)

            def load_column(data: Value, element_type: Any) -> Value:
                block = self._get_element_pointer(data, self.block_start, element_type)
                return builder.map_lanes(
                    lambda row: self._to_float64(self._load_element(block, row, element_type)), rows
                )

            value, weight, magnitude = self._emit_nodes(self.graph.nodes[index][1:], load_column)
            bins = builder.emit_log2_bin(magnitude)
            term = builder.fmul(weight, value)
            # Skip the lanes that overlap the previous vector, or their rows would count twice.
            with self._emit_loop(builder.sub(offset, first), INT64(LANES), 1) as lane:
                bin_index = builder.extract_element(bins, lane)
                for sums, addends in (table, term), (self.weights, weight):
                    total = builder.fadd(
                        self._load_element(sums, bin_index, FLOAT64),
                        builder.extract_element(addends, lane),
                    )
                    builder.store(total, self._get_element_pointer(sums, bin_index, FLOAT64))
        with self._emit_loop(INT64(0), INT64(BIN_COUNT), LANES) as bin_index:
            sums = (
                self._load_element(array, bin_index, FLOAT64, LANES)
                for array in (table, self.weights)
            )
            means = builder.fdiv(
                *(builder.fadd(vector, splat_constant(PRIOR_WEIGHT)) for vector in sums)
            )
            builder.store(means, self._get_element_pointer(table, bin_index, FLOAT64), align=1)

    def _emit_outputs(self, results: Value, element_type: Any) -> None:
        """Emit the code that computes and stores the outputs of one block."""
        builder = self.builder
        output = self._load_array_field(results, _DATA)
        length = self._load_axis_length(results, 1)
        with self._emit_loop(self.block_start, self.block_stop, LANES) as offset:
            row = self._clamp_vector_start(offset, self.block_stop)

            def load_column(data: Value, element_type: Any) -> Value:
                return self._to_float64(self._load_element(data, row, element_type, LANES))

            checked = [load_column(*column) for column in self.columns]
            for i, values in enumerate(self._emit_nodes(self.graph.outputs, load_column)):
                stored = builder.fptrunc(values, ir.VectorType(element_type, LANES))
                flat_index = builder.add(row, builder.mul(length, INT64(i)))
                pointer = self._get_element_pointer(output, flat_index, element_type)
                builder.store(stored, pointer, align=1)
                checked.append(self._to_float64(stored))
            # x - x is 0 if x is finite, and otherwise NaN.
            nan_accumulator = builder.load(self.nan_accumulator)
            for values in checked:
                nan_accumulator = builder.fadd(nan_accumulator, builder.fsub(values, values))
            builder.store(nan_accumulator, self.nan_accumulator)

    def _emit_nodes(
        self, indices: Sequence[int], load_column: Callable[[Value, Any], Value]
    ) -> list[Value]:
        """Emit these nodes and their ancestors. ``load_column`` loads one vector of a column."""
        builder = self.builder
        values: dict[int, Value] = {}
        # Once its table is filled, a mean needs only the magnitude.
        nodes = [
            (node[0], node[-1]) if node[0] == "compute_binned_mean" else node
            for node in self.graph.nodes
        ]
        for index in find_ancestors(nodes, indices):
            operation, *operands = nodes[index]
            if operation == "number":
                values[index] = builder.broadcast_scalar(
                    self._load_element(self.constants, INT64(index), FLOAT64)
                )
            elif operation == "input" and operands[0] < len(self.columns):
                values[index] = load_column(*self.columns[operands[0]])
            elif operation == "input":
                values[index] = builder.broadcast_scalar(
                    self.scalars[operands[0] - len(self.columns)]
                )
            elif operation == "compute_binned_mean":
                values[index] = self._load_bin_means(self.tables[index], values[operands[0]])
            elif operation in ("maximum", "minimum") and nodes[operands[1]][0] == "number":
                # The tracer has folded away any limit that is NaN.
                values[index] = builder.emit_clamp(operation, *(values[i] for i in operands))
            else:
                values[index] = builder.emit_operation(operation, *(values[i] for i in operands))
        return [values[index] for index in indices]

    def _load_bin_means(self, table: Value, magnitudes: Value) -> Value:
        bins = self.builder.emit_log2_bin(magnitudes)
        return self.builder.map_lanes(
            lambda bin_index: self._load_element(table, bin_index, FLOAT64), bins
        )

    @contextmanager
    def _emit_loop(self, start: Value, stop: Value, step: Value | int) -> Iterator[Value]:
        """Emit a do-while loop, and yield its index."""
        builder = self.builder
        before = builder.block
        body = builder.append_basic_block()
        after = builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        index = builder.phi(INT64)
        yield index
        next_index = builder.add(index, INT64(step) if isinstance(step, int) else step)
        index.add_incoming(start, before)
        index.add_incoming(next_index, builder.block)
        builder.cbranch(builder.icmp_signed("<", next_index, stop), body, after)
        builder.position_at_end(after)

    def _clamp_vector_start(self, index: Value, stop: Value) -> Value:
        """Return ``min(index, stop - LANES)``, so that the last vector stays within bounds."""
        last_start = self.builder.sub(stop, INT64(LANES))
        return self.builder.select(
            self.builder.icmp_signed("<", index, last_start), index, last_start
        )

    def _allocate_table(self) -> Value:
        table = self.builder.alloca(_TABLE)
        table.type = _POINTER
        return table

    def _load_array_field(self, array: Value, field_index: int) -> Value:
        """Load a pointer field of a NumPy array's C structure, indexed from the object header."""
        fields = self._get_element_pointer(array, INT64(object.__basicsize__), ir.IntType(8))
        return self._load_element(fields, INT64(field_index), _POINTER)

    def _load_axis_length(self, array: Value, axis: int) -> Value:
        return self._load_element(self._load_array_field(array, _SHAPE), INT64(axis), INT64)

    def _get_element_pointer(self, data: Value, index: Value, element_type: Any) -> Value:
        return self.builder.gep(data, [index], source_etype=element_type)

    def _load_element(
        self, data: Value, index: Value, element_type: Any, lanes: int | None = None
    ) -> Value:
        loaded = ir.VectorType(element_type, lanes) if lanes else element_type
        return self.builder.load(
            self._get_element_pointer(data, index, element_type), align=1, typ=loaded
        )

    def _to_float64(self, values: Value) -> Value:
        return self.builder.fpext(
            values, FLOAT64_VECTOR if isinstance(values.type, ir.VectorType) else FLOAT64
        )
