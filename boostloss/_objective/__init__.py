"""The derivatives that boosting trains on, as opposed to a loss's exact ones.

Exact second derivatives are zero or negative for most losses of interest, so they cannot train a
model. This package replaces them by one surrogate for every loss, link function and framework.
docs/mathematics.md gives its equations. Start reading at ``surrogate``, and then ``objective``.

Once for each data set:

- ``label_histogram`` summarizes the labels, and ``properties`` measures the loss on them.
  ``influence`` finds the errors at which a capped loss has a gradient.
- ``intercept`` selects the initial prediction, and ``initial_step`` builds the tree that adds it.
- ``least_squares`` recognizes the losses that a built-in objective minimizes exactly.

In each round, ``objective`` combines these:

- ``surrogate`` computes each row's gradient and Hessian with respect to the margin of a ``link``.
  ``step_control`` has the terms that depend on the link.
- ``scaling`` adapts both to the tree parameters, which ``booster_state`` holds.
- ``cost_groups`` accelerates groups of rows with different cost ratios.

``mean_loss`` scores each round. ``callbacks`` has the base classes of the public objectives and
metrics. Each framework subclasses these in ``boostloss._backends``.

Terms:

- The *margin* is a model's output before the inverse link. ``raw_prediction`` is the sum of the
  trees, which is the margin less the link's intercept.
- A prediction's *magnitude* is ``max(|p|, min_magnitude)``, where the bound is a small label.
- A loss has a *kink* if its gradient jumps at the label. It is *asymmetric* if an over-forecast and
  an under-forecast differ in cost, and *redescending* if its gradient vanishes far from the label.

The package is private.
"""
