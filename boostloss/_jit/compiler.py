"""Compile a graph to machine code, with a persistent cache in the user's cache directory."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from platformdirs import user_cache_path
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from boostloss._autodiff.graph import Graph

_DIGEST_BYTES = 16


class CompiledLoop(NamedTuple):
    """Two ways to call the function that ``loops.LoopEmitter`` describes."""

    call_holding_gil: Callable[..., bool]
    call_releasing_gil: Callable[..., bool]


@cache
def can_compile() -> bool:
    """Return whether llvmlite is installed, and this process may run the code that it generates."""
    try:
        from llvmlite import binding

        binding.check_jit_execution()
    except (ImportError, OSError):
        return False
    return True


def compile_graph(
    graph: Graph,
    output_dtype: np.dtype[Any],
    column_dtypes: tuple[np.dtype[Any], ...],
    scalar_count: int,
) -> CompiledLoop:
    """Return the loop of ``graph``. Graphs that differ only in their constants share code."""
    nodes = tuple(node[:1] if node[0] == "number" else node for node in graph.nodes)
    loop = _load_loop(Graph(nodes, graph.outputs), output_dtype, column_dtypes, scalar_count)
    return CompiledLoop(*(partial(call, np.array(graph.constants)) for call in loop))


@cache
def _load_loop(
    graph: Graph,
    output_dtype: np.dtype[Any],
    column_dtypes: tuple[np.dtype[Any], ...],
    scalar_count: int,
) -> CompiledLoop:
    import llvmlite
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple()
    cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(*cpu, jit=True)

    def emit_object_code() -> bytes:
        from boostloss._jit.loops import LoopEmitter

        module = LoopEmitter(graph, output_dtype, column_dtypes, scalar_count).module
        return bytes(machine.emit_object(llvm.parse_assembly(str(module))))

    platform = llvmlite.__version__, target.triple, cpu, object.__basicsize__
    code = _load_or_compile(
        repr((graph, output_dtype, column_dtypes, scalar_count, platform)), emit_object_code
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _wrap_loop_function(engine, len(column_dtypes), scalar_count)


def _wrap_loop_function(engine: Any, column_count: int, scalar_count: int) -> CompiledLoop:
    array = ctypes.py_object
    arguments: list[Any] = [
        array,  # constants
        *[ctypes.c_int64] * 3,  # start, stop and block_size
        *[array] * (2 + column_count),  # sample, output and the columns
        *[ctypes.c_double] * scalar_count,
    ]
    address = engine.get_function_address("loop")
    loop = CompiledLoop(
        call_holding_gil=ctypes.PYFUNCTYPE(ctypes.c_bool, *arguments)(address),
        call_releasing_gil=ctypes.CFUNCTYPE(ctypes.c_bool, *arguments)(address),
    )
    for function in loop:
        vars(function)["engine"] = engine  # It owns the code, and must live as long.
    return loop


def _load_or_compile(cache_key: str, emit_code: Callable[[], bytes]) -> bytes:
    """Return the object code for ``cache_key`` from the cache directory, or from ``emit_code``.

    A file starts with a digest, so a corrupt or partly written file is never executed.
    """
    name = xxh3_128_hexdigest(cache_key.encode() + _read_package_source())
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home directory.
        file_contents = (user_cache_path("boostloss") / name).read_bytes()
        if file_contents[:_DIGEST_BYTES] == xxh3_128_digest(
            name.encode() + file_contents[_DIGEST_BYTES:]
        ):
            return file_contents[_DIGEST_BYTES:]
    code = emit_code()
    with suppress(OSError, RuntimeError):
        path = user_cache_path("boostloss", ensure_exists=True) / name
        path.write_bytes(xxh3_128_digest(name.encode() + code) + code)
    return code


@cache
def _read_package_source() -> bytes:
    """Return this package's source. It is in the cache key, so any edit invalidates the cache."""
    modules = (file for file in files("boostloss._jit").iterdir() if file.is_file())
    return b"".join(sorted(module.read_bytes() for module in modules))
