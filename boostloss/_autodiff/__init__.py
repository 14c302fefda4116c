"""Trace a NumPy formula into a graph, and take its exact derivatives.

The formula is called once, on tracers in place of arrays (``tracer``). Each operation adds a node
to a ``graph``, which is hashable data that runs with the functions of any array library.
``decompositions`` expresses composite NumPy functions in primitives, and ``differentiation``
transforms a graph into that of its derivative. Start reading at ``graph``.
"""
