"""Run a formula over all rows in one CUDA kernel. Importing this needs CuPy.

A block of threads processes one CPU block of rows, and sums the same sample in the
same order. So both give the same values, and every run gives the same model.
"""

from collections.abc import Callable, Sequence

import cupy
import numpy as np

from boostloss._autodiff.graph import Graph, find_ancestors
from boostloss._jit.binning import BIN_COUNT, PRIOR_WEIGHT, sample_block_rows
from boostloss._jit.lowering import lower_arctan, lower_formula, lower_small_power
from boostloss._jit.threads import BLOCK_SIZE
from boostloss._typing import Array

_THREADS_PER_BLOCK = 256
_SAMPLE_SIZE = len(sample_block_rows(BLOCK_SIZE))
# Any other operation is a call of the C function of that name.
_EXPRESSIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "absolute": "fabs({0})",
    "sign": "fabs({0}) > 0.0 ? copysign(1.0, {0}) : fabs({0})",
    "maximum": "{1} > {0} || isnan({1}) ? {1} : {0}",
    "minimum": "{1} < {0} || isnan({1}) ? {1} : {0}",
    "logical_and": "{0} && {1}",
    "logical_or": "{0} || {1}",
    "logical_not": "!{0}",
    "where": "{0} ? {1} : {2}",
    "power": "pow({0}, {1})",
    "logaddexp": "{0} == {1} ? {0} + log(2.0) : fmax({0}, {1}) + log1p(exp(-fabs({0} - {1})))",
}

_KERNEL_TEMPLATE = """
__device__ int compute_log2_bin(double magnitude) {{
    return min(
        (unsigned long long)(__double_as_longlong(magnitude) >> 52) - 1023, {bin_count}ull - 1);
}}

extern "C" __global__ void __launch_bounds__({threads}) formula(
    float* out, bool* finite, long long rows, const long long* samples, int last_sample_size,
    const double* __restrict__ constants, {inputs}
) {{
    __shared__ double terms[{sample}], weights[{sample}];
    __shared__ int bins[{sample}];
    const long long start = blockIdx.x * {block}ll, stop = min(start + {block}, rows);
    const bool is_full_block = stop - start == {block};
    const long long* sample = is_full_block ? samples : samples + {sample};
    const int sample_size = is_full_block ? {sample} : last_sample_size;
    {means}
    for (long long row = start + threadIdx.x; row < stop; row += {threads}) {{
        {body}
    }}
}}
"""
_BINNED_MEAN_TEMPLATE = """
    __shared__ double means{index}[{bin_count}];
    for (int i = threadIdx.x; i < sample_size; i += {threads}) {{
        const long long row = start + sample[i];
        {body}
        terms[i] = v{1} * v{0}, weights[i] = v{1}, bins[i] = compute_log2_bin(v{2});
    }}
    __syncthreads();
    if (threadIdx.x < {bin_count}) {{
        double total = 0, count = 0;
        for (int i = 0; i < sample_size; i++)
            if (bins[i] == threadIdx.x) total += terms[i], count += weights[i];
        means{index}[threadIdx.x] = (total + {prior}) / (count + {prior});
    }}
    __syncthreads();
"""
_TEMPLATE_CONSTANTS = {
    "block": BLOCK_SIZE,
    "threads": _THREADS_PER_BLOCK,
    "sample": _SAMPLE_SIZE,
    "bin_count": BIN_COUNT,
}


class Kernel:
    """Like ``FusedKernel``, for float32 columns of ``row_count`` rows on the current device.

    Raises ``TypeError`` or ``AttributeError`` if the formula cannot be traced.
    """

    def __init__(
        self,
        formula: Callable[..., Sequence[Array]],
        column_count: int,
        scalar_count: int,
        row_count: int,
    ) -> None:
        graph = lower_formula(
            formula,
            column_count + scalar_count,
            {"arctan": lower_arctan, "power": lower_small_power},
        )
        self._shape = len(graph.outputs), row_count
        last_sample = sample_block_rows(row_count % BLOCK_SIZE)
        samples = cupy.asarray(
            np.concatenate([sample_block_rows(BLOCK_SIZE), last_sample]), np.int64
        )
        self._fixed_arguments = (
            np.int64(row_count),
            samples,
            np.int32(len(last_sample)),
            cupy.asarray(graph.constants),
        )
        # A fused multiply-add would round differently from the CPU.
        self._kernel = cupy.RawKernel(
            _generate_source(graph, column_count, scalar_count), "formula", ("--fmad=false",)
        )

    def __call__(self, columns: Sequence[Array], *scalars: float) -> tuple[Array, bool]:
        """Return the outputs as the rows of one array, and whether every value was finite."""
        out, finite = cupy.empty(self._shape, np.float32), cupy.ones((), bool)
        arguments = out, finite, *self._fixed_arguments, *columns, *map(np.float64, scalars)
        self._kernel((self._shape[1] // BLOCK_SIZE + 1,), (_THREADS_PER_BLOCK,), arguments)
        return out, bool(finite)


def _generate_source(graph: Graph, column_count: int, scalar_count: int) -> str:
    def format_statements(indices: Sequence[int]) -> str:
        return "\n".join(
            f"const double v{index} = {_format_expression(graph, index, column_count)};"
            for index in find_ancestors(graph.nodes, indices)
        )

    means = [
        _BINNED_MEAN_TEMPLATE.format(
            *operands,
            index=index,
            body=format_statements(operands),
            prior=PRIOR_WEIGHT,
            **_TEMPLATE_CONSTANTS,
        )
        for index, (operation, *operands) in enumerate(graph.nodes)
        if operation == "compute_binned_mean"
    ]
    results = [f"(float)v{index}" for index in graph.outputs]
    checked = [*(f"input{i}[row]" for i in range(column_count)), *results]
    body = [
        format_statements(graph.outputs),
        f"if (!({' && '.join(f'isfinite({value})' for value in checked)})) *finite = false;",
        *(f"out[{i} * rows + row] = {result};" for i, result in enumerate(results)),
    ]
    types = ["const float* __restrict__"] * column_count + ["double"] * scalar_count
    inputs = ", ".join(f"{c_type} input{i}" for i, c_type in enumerate(types))
    return _KERNEL_TEMPLATE.format(
        inputs=inputs, means="".join(means), body="\n".join(body), **_TEMPLATE_CONSTANTS
    )


def _format_expression(graph: Graph, index: int, column_count: int) -> str:
    operation, *operands = graph.nodes[index]
    if operation == "number":
        return f"constants[{index}]"  # So one compiled kernel serves every threshold.
    if operation == "input":
        return f"input{operands[0]}" + ("[row]" if operands[0] < column_count else "")
    names = [f"v{operand}" for operand in operands]
    if operation == "compute_binned_mean":
        return f"means{index}[compute_log2_bin({names[2]})]"
    call = f"{operation.replace('arc', 'a')}({', '.join(names)})"
    return _EXPRESSIONS.get(operation, call).format(*names)
