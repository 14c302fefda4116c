"""Run an elementwise formula over many rows in one pass, as machine code on several threads.

NumPy would read and write memory once for each of a formula's hundred operations. Here the formula
is traced and lowered to vectorisable operations (``lowering``), emitted as one LLVM loop
(``loops``, ``instructions``), and compiled or loaded from the cache directory (``compiler``).
Where that is impossible, NumPy evaluates the same formula.

Start reading at ``kernels``. ``binning`` has the only operation that is not elementwise: a mean by
log2 bin. ``threads`` partitions the rows, and ``cuda`` runs the same formula on a GPU.
"""
