"""Score panels of forecasts, given as long pandas or polars frames.

The names in ``__all__`` are public: import them from ``boostloss``. The modules are private.

Start reading at ``api``, which holds ``evaluate`` and ``compare``. A call uses these modules:

1. ``table`` validates a frame and sorts its rows into *windows*, one for each series and cutoff.
2. ``panel`` adds the options, the forecast columns, the ``history`` and any ``totals``.
   ``calendar`` determines which periods exist, and which of them have no row.
3. ``grouping`` splits the windows into *cells*. A cell is the rows of one window in one group.
4. ``scoring`` selects the metrics, and evaluates their formulas on many cells at once.
5. ``aggregation`` reduces the cells of each group to one score.
6. For ``compare``, ``ranking`` ranks and tests the models, and ``report`` formats the result.
"""

from boostloss.evaluation.api import classify_demand, compare, evaluate
from boostloss.evaluation.report import Comparison
from boostloss.evaluation.zero_filling import fill_zeros

__all__ = ["Comparison", "classify_demand", "compare", "evaluate", "fill_zeros"]
