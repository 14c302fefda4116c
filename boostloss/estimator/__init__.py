"""Scikit-learn estimators that wrap an XGBoost, LightGBM or CatBoost regressor.

They add what a custom objective cannot: link and intercept selection, cross-validated round counts
and bias correction, and exact zeros. Only the two classes below are public.

For ``BoostedRegressor``, start reading at ``regressor``, and then ``main_model``:

- ``link_selection`` selects the link function and the intercept.
- ``constant_fit`` fits the bias correction, and the baseline of the D^2 score.
- ``multiplier_table`` maps a prediction to zero or to an integer where that lowers the loss.

For ``BoostedDistribution``, start at ``distribution``:

- ``location_scale`` fits each row's location and scale, after ``target_transform``.
- ``residual_quantiles`` estimates the shape from out-of-fold residuals.
- ``risk`` finds the prediction of minimum expected loss.

Both validate their input in ``base``, model zeros in ``hurdle``, and train through
``boostloss._backends`` on the folds of ``cross_fitting``, which keep ``groups`` together.
``validation_set`` determines what the user's ``eval_set`` affects.
"""

from boostloss.estimator.distribution import BoostedDistribution
from boostloss.estimator.regressor import BoostedRegressor

# Pickles name a class by its __module__, which must therefore be public.
BoostedDistribution.__module__ = BoostedRegressor.__module__ = "boostloss"

__all__ = ["BoostedDistribution", "BoostedRegressor"]
