"""The operations of a graph as LLVM instructions, each on several rows at once.

A value is a vector of float64 numbers, with one row in each of its ``LANES`` lanes.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from boostloss._jit.binning import BIN_COUNT
from boostloss._jit.lowering import LANES

type Value = Any
"""An llvmlite value, which stands for the result of an instruction."""

# LLVM's types for scalars and vectors.
FLOAT64 = ir.DoubleType()
INT64 = ir.IntType(64)
FLOAT64_VECTOR = ir.VectorType(FLOAT64, LANES)
INT64_VECTOR = ir.VectorType(INT64, LANES)

# A float64 holds a sign bit, its exponent plus the bias, and then the bits of its fraction.
_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023
_MAGIC_ADDEND = 2.0**_FRACTION_BITS
"""In floats of this magnitude the last bit is worth 1. So the fraction of this number plus a small
integer ``n`` has the bits of ``n``, so one addition converts a float to an integer."""

# NumPy's names of the operations that LLVM has, each with the name that LLVM gives it.
_INSTRUCTIONS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "negative": "fneg",
    "logical_and": "and_",
    "logical_or": "or_",
    "where": "select",
}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_INTRINSICS = {"absolute": "fabs"} | {name: name for name in ("sqrt", "copysign", "floor", "rint")}


class VectorBuilder(ir.IRBuilder):  # type: ignore[misc]
    """Emits NumPy's operations. Those that IEEE 754 defines match NumPy to the last bit."""

    def emit_operation(self, operation: str, *operands: Value) -> Value:
        """Emit one node of a graph, and return its result."""
        if operation in _INSTRUCTIONS:
            return getattr(self, _INSTRUCTIONS[operation])(*operands)
        if operation in _COMPARISONS:
            return self.fcmp_ordered(_COMPARISONS[operation], *operands)
        if operation in _INTRINSICS:
            return self._emit_call(f"llvm.{_INTRINSICS[operation]}.v{LANES}f64", operands)
        match operation:
            case "not_equal":  # An unordered comparison is true if either side is NaN.
                return self.fcmp_unordered("!=", *operands)
            case "logical_not":
                (condition,) = operands
                return self.xor(condition, condition.type([1] * LANES))
            case "maximum" | "minimum":
                x, limit = operands
                is_nan = self.emit_operation("not_equal", limit, limit)
                return self.select(is_nan, limit, self.emit_clamp(operation, x, limit))
            case "sign":
                return self._emit_sign(*operands)
            case "exponent":
                return self._emit_exponent(*operands)
            case "power_of_two":
                return self._emit_power_of_two(*operands)
        # The C library does the rest, one row at a time. Its name for arcsin is asin, and so on.
        name = operation.replace("arc", "a").replace("power", "pow")
        return self.map_lanes(lambda *scalars: self._emit_call(name, scalars), *operands)

    def emit_clamp(self, operation: str, x: Value, limit: Value) -> Value:
        """Emit the maximum or minimum with a limit that is not NaN, which takes one instruction."""
        order = ">" if operation == "maximum" else "<"
        return self.select(self.fcmp_ordered(order, limit, x), limit, x)

    def emit_log2_bin(self, magnitudes: Value) -> Value:
        """Emit ``binning.compute_log2_bins``."""
        bin_index = self.sub(self._emit_biased_exponent(magnitudes), splat_constant(_EXPONENT_BIAS))
        last = splat_constant(BIN_COUNT - 1)
        return self.select(self.icmp_unsigned("<", bin_index, last), bin_index, last)

    def broadcast_scalar(self, scalar: Value) -> Value:
        """Return a vector with the run-time value ``scalar`` in every lane."""
        vector = self.insert_element(FLOAT64_VECTOR(ir.Undefined), scalar, INT64(0))
        all_from_lane_zero = ir.VectorType(ir.IntType(32), LANES)(None)
        return self.shuffle_vector(vector, vector, all_from_lane_zero)

    def map_lanes(self, function: Callable[..., Value], *vectors: Value) -> Value:
        """Apply a function of scalars to each lane in turn."""
        result = FLOAT64_VECTOR(ir.Undefined)
        for lane in map(INT64, range(LANES)):
            scalar = function(*(self.extract_element(vector, lane) for vector in vectors))
            result = self.insert_element(result, scalar, lane)
        return result

    def _emit_sign(self, x: Value) -> Value:
        plus_or_minus_one = self.emit_operation("copysign", splat_constant(1.0), x)
        zero_or_nan = self.emit_operation("absolute", x)
        has_sign = self.fcmp_ordered("!=", x, splat_constant(0.0))
        return self.select(has_sign, plus_or_minus_one, zero_or_nan)

    def _emit_exponent(self, x: Value) -> Value:
        """Return ``floor(log2(x))`` as a float, for a positive ``x`` that is not subnormal."""
        bits = self.or_(self._emit_biased_exponent(x), self._to_bits(splat_constant(_MAGIC_ADDEND)))
        return self.fsub(
            self.bitcast(bits, FLOAT64_VECTOR), splat_constant(_MAGIC_ADDEND + _EXPONENT_BIAS)
        )

    def _emit_power_of_two(self, k: Value) -> Value:
        """Return ``2 ** k`` for an integer ``k`` from -1022 to 1023, by a bit shift."""
        bits = self._to_bits(self.fadd(k, splat_constant(_MAGIC_ADDEND + _EXPONENT_BIAS)))
        return self.bitcast(self.shl(bits, splat_constant(_FRACTION_BITS)), FLOAT64_VECTOR)

    def _emit_biased_exponent(self, x: Value) -> Value:
        return self.lshr(self._to_bits(x), splat_constant(_FRACTION_BITS))

    def _to_bits(self, x: Value) -> Value:
        return self.bitcast(x, INT64_VECTOR)

    def _emit_call(self, name: str, operands: Sequence[Value]) -> Value:
        """Call a function whose result has its operands' type, and declare it on first use."""
        if name not in self.module.globals:
            value_type = operands[0].type
            ir.Function(
                self.module, ir.FunctionType(value_type, [value_type] * len(operands)), name
            )
        return self.call(self.module.get_global(name), operands)


def splat_constant(scalar: float) -> Value:
    """Return a constant vector, whose element type follows the type of ``scalar``."""
    return (FLOAT64_VECTOR if isinstance(scalar, float) else INT64_VECTOR)([scalar] * LANES)
