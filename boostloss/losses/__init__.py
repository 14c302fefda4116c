"""The losses. Import them from ``boostloss``: the modules of this package are private.

A loss is a weighted sum of shapes, and a shape is one formula of the label ``y`` and the prediction
``p``. A formula takes its functions from a namespace ``xp`` and never branches on data, so one
definition runs in NumPy, PyTorch and compiled code. Nothing here depends on boosting.

Start reading at ``formulas``, which holds the named losses. Then read their base classes, in
``scaled`` and ``loss``.

- ``function`` makes a loss from a user's function, and ``probing`` finds its ``domain``.
- ``gradcheck`` compares derivatives with finite differences.
- ``mean`` and ``tensors`` evaluate a loss in a compiled kernel and in PyTorch.
"""
