"""Plots of losses, demand and model comparisons.

Each function draws on ``ax``, or on a new figure of a suitable size, and returns those axes.

The functions in ``__all__`` are public, and the modules of this package are private. The plots draw
with matplotlib, from the results of ``boostloss.metrics`` and ``boostloss.evaluate``. To read the
source, start at ``quantiles``, which has the simplest plots. ``drawing`` holds the colours, legends
and heatmaps that they share.
"""

from boostloss._extras import require_extra

with require_extra("plot"):
    from boostloss.plots.correlation import metric_correlation, metric_loadings
    from boostloss.plots.demand import demand_classes
    from boostloss.plots.inventory import stock
    from boostloss.plots.losses import error_surface, loss_curves
    from boostloss.plots.quantiles import calibration, fill_rate
    from boostloss.plots.ranks import rank_table

__all__ = [
    "calibration",
    "demand_classes",
    "error_surface",
    "fill_rate",
    "loss_curves",
    "metric_correlation",
    "metric_loadings",
    "rank_table",
    "stock",
]
