"""The estimator that minimizes one loss."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from boostloss._backends import predict_margin
from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset
from boostloss._objective.link import LINKS
from boostloss._pickle_compat import unpack_state, upgrade_regressor
from boostloss.estimator import multiplier_table
from boostloss.estimator.base import BoostedEstimator
from boostloss.estimator.cross_fitting import VALIDATION_FRACTION
from boostloss.estimator.hurdle import predict_log_odds
from boostloss.estimator.main_model import fit_main_model
from boostloss.estimator.validation_set import parse_eval_sets
from boostloss.losses.formulas import MAAPE
from boostloss.losses.loss import Loss, check_loss


class BoostedRegressor(BoostedEstimator):
    """Gradient boosting on any loss.

    It selects the initial prediction, the link function and the number of rounds, and can predict
    exactly zero.

    Parameters
    ----------
    estimator : XGBRegressor or LGBMRegressor or CatBoostRegressor
        Supplies the tree parameters. It is copied, and never fitted or modified.
    loss : Loss, default=None
        The loss to minimize. None means ``MAAPE()``. Any columns that it names are read from the
        frame ``X``, where they are also features.
    link : {"auto", "identity", "log"}, default="auto"
        ``"auto"`` selects the log link for a relative loss on non-negative labels, and for a loss
        that requires positive predictions. It does so for any loss if such labels span orders of
        magnitude, unless the identity link has a lower held-out loss.
    early_stopping_rounds : int, default=None
        Stop after this many rounds without a lower loss on the last pair in ``eval_set``, and
        keep the best round. None defers to the wrapped estimator's own parameter.
    validation_fraction : float or None, default=0.2
        The fraction of the training rows in each fold, up to 10,000 rows. Without early stopping,
        the folds select the number of rounds, up to the wrapped estimator's, and a bias correction.
        None trains every round on every row, without a correction.

    Attributes
    ----------
    estimator_ : estimator
        The fitted framework model. It predicts the margin, including ``start_``.
    loss_ : Loss
        The loss, resolved on the training labels.
    link_ : {"identity", "log"}
        The link between the margin and the prediction.
    start_ : float
        The intercept: the margin before the first tree.
    shift_ : float
        With the log link, the prediction is ``exp(margin) - shift_``.
    non_negative_ : bool
        Whether negative predictions are clipped to 0.
    gate_ : estimator or None
        The zero classifier. If there is one, ``estimator_`` is fitted to the non-zero labels.
    decision_ : dict or None
        For zeros and small counts: a table of factors by prediction and by margin of ``gate_``,
        and the step to round to.
    n_rounds_ : int
        The number of rounds in ``estimator_``. ``predict`` always uses all of them.
    evals_result_ : list of lists of float
        For each pair in ``eval_set``, the loss after each round, before the bias correction and
        ``decision_``. With ``gate_``, it covers only the non-zero labels, and is logged under a
        name such as ``maape_non_zero``; if the last pair has none, training does not stop early.
        With early stopping, a significant level shift of the last pair is removed first.
    categories_ : dict
        The categories of each categorical column in training, by column index.
    feature_importances_ : array
        Those of ``estimator_`` and ``gate_``, weighted by their parts of the predictions' variance.
    n_features_in_, feature_names_in_ : int and array
        As in scikit-learn.

    Notes
    -----
    It passes scikit-learn's estimator checks, with three exceptions. Weights are not equivalent to
    repeated rows, since the frameworks' bins, leaf sizes and sampling count rows. The threshold of
    0.5 for ``score`` assumes R^2. And CatBoost raises its own error for the object dtype, which
    may hold categories.

    Examples
    --------
    >>> from lightgbm import LGBMRegressor
    >>> X, y = [[0], [1]] * 100, [0, 7] * 100
    >>> BoostedRegressor(LGBMRegressor(verbose=-1)).fit(X, y).predict([[0], [1]]).round(2)
    array([0., 7.])
    """

    def __init__(
        self,
        estimator: Any,
        loss: Loss | None = None,
        *,
        link: Literal["auto", "identity", "log"] = "auto",
        early_stopping_rounds: int | None = None,
        validation_fraction: float | None = VALIDATION_FRACTION,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.link = link
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        eval_set: Sequence[Any] | None = None,
        eval_X: Any = None,
        eval_y: Any = None,
        eval_sample_weight: Sequence[Any] | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the model.

        ``groups`` has an id for each row, such as a customer. Rows with the same id share a fold,
        so the held-out errors are those of new groups. By default, duplicated rows share a fold.

        ``eval_set`` is a pair ``(X, y)`` or a list of them, and ``eval_sample_weight`` has the
        weights in the same form. ``eval_X`` and ``eval_y`` pass the pair as two arguments, which a
        ``Pipeline`` can transform. Weights are normalized to a mean of 1. ``verbose`` and other
        keywords are passed to the framework's ``fit``.
        """
        loss = check_loss(MAAPE() if self.loss is None else self.loss)
        if self.validation_fraction is not None:
            check_scalar(
                self.validation_fraction,
                "validation_fraction",
                Real,
                min_val=0,
                max_val=1,
                include_boundaries="neither",
            )
        eval_arrays = parse_eval_sets(eval_set, eval_X, eval_y, eval_sample_weight)
        backend, train, eval_sets = self._prepare_fit(
            X, y, sample_weight, groups, eval_arrays, fit_params, loss
        )
        loss = loss.resolve(train.labels)
        for data in eval_sets:  # Reject labels outside the loss's domain now, not in a callback.
            loss.resolve(data.labels)
        backend.check_column_support(loss)
        self._fit_models(backend, *_bind_constant_columns(loss, train, eval_sets))
        self.loss_ = loss
        return self

    def _fit_models(
        self, backend: Backend, loss: Loss, train: Dataset, eval_sets: list[Dataset]
    ) -> None:
        table_loss = multiplier_table.select_table_loss(loss, train)
        has_table = multiplier_table.is_table_required(table_loss, train)
        has_hurdle = has_table and not table_loss.columns and not train.y.all()
        main = fit_main_model(
            backend,
            loss,
            self.link,
            train.drop_zero_labels() if has_hurdle else train,
            eval_sets,
            self.validation_fraction,
            has_table,
            has_hurdle,
        )
        self.estimator_ = main.model
        self.link_ = main.link.name
        self.start_ = main.link.intercept
        self.shift_ = main.link.shift
        self.non_negative_ = main.link.non_negative
        self.n_rounds_ = backend.count_rounds(main.model)
        self.evals_result_ = backend.get_user_history(main.model)

        self.decision_, self.gate_, self._gate_importance_weight = None, None, 0.0
        if has_table:
            self.decision_, self.gate_, self._gate_importance_weight = (
                multiplier_table.fit_multiplier_table(table_loss, backend, train, main)
            )

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict one label for each row of ``X``."""
        check_is_fitted(self)
        X = self._check_features(X)
        link = LINKS[self.link_](self.start_, self.shift_, self.non_negative_)
        p: NDArray[np.float64] = link.compute_prediction(predict_margin(self.estimator_, X))
        if self.decision_ is None:
            return p
        margins = predict_log_odds(self.gate_, X)
        return np.asarray(
            multiplier_table.apply_multipliers(self.decision_, p, margins), np.float64
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unpack_state(state, upgrade_regressor))


def _bind_constant_columns(
    loss: Loss, train: Dataset, eval_sets: list[Dataset]
) -> tuple[Loss, Dataset, list[Dataset]]:
    """Bind the loss's columns if none varies, so that one multiplier table suits all rows."""
    constants = {name: float(values[0]) for name, values in train.columns.items()}
    is_varying = any(
        (data.columns[name] != constant).any()
        for data in (train, *eval_sets)
        for name, constant in constants.items()
    )
    if is_varying or not constants:
        return loss, train, eval_sets
    train, *eval_sets = (replace(data, table_columns={}) for data in (train, *eval_sets))
    return loss.bind(constants), train, eval_sets
