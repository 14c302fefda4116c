"""The estimators' base class: input validation, scoring and scikit-learn's protocol."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from boostloss._backends import create_backend, features, get_backend_class
from boostloss._backends.base import Backend, clone_estimator
from boostloss._backends.dataset import Dataset, normalize_weights
from boostloss._pickle_compat import pack_state
from boostloss._validation import (
    check_not_masked,
    check_sample_weight,
    copy_to_host,
    read_columns,
    to_float_array,
)
from boostloss.estimator.constant_fit import compute_d2_score
from boostloss.estimator.groups import encode_groups, find_duplicates
from boostloss.losses.formulas import MAAPE, Squared
from boostloss.losses.loss import Loss, Shape

_FRAMEWORK_FIT_PARAMS = (
    *("verbose", "callbacks", "feature_weights", "categorical_feature", "feature_name"),
    *("eval_names", "cat_features", "text_features", "embedding_features", "use_best_model"),
)


class BoostedEstimator(RegressorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Wraps a framework's regressor. ``fit`` calls ``_prepare_fit``, and sets ``loss_`` last."""

    estimator: Any
    loss: Loss | None
    early_stopping_rounds: int | None
    loss_: Loss | None
    estimator_: Any
    gate_: Any
    _gate_importance_weight: float

    # Metadata routing reads the signature of fit, which does not list these. Unless groups are
    # requested, they go to a splitter such as GroupKFold alone.
    __metadata_request__fit: ClassVar = dict.fromkeys(_FRAMEWORK_FIT_PARAMS) | {"groups": False}

    @property
    def feature_importances_(self) -> Any:
        check_is_fitted(self)
        main = self.estimator_.feature_importances_
        if self.gate_ is None:
            return main
        gate, weight = self.gate_.feature_importances_, self._gate_importance_weight
        fractions = (1 - weight) * _to_fractions(main) + weight * _to_fractions(gate)
        return _to_fractions(fractions) * (main.sum() or gate.sum())

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D^2, the fraction of the loss explained.

        A perfect prediction scores 1, and the best constant for ``y`` scores 0. For squared error,
        and without a loss, this is R^2.
        """
        p = self.predict(X)
        loss = self.loss_ or Squared(scale=1)
        loss = loss.bind(read_columns(X, loss.columns, len(p), "X"))
        return compute_d2_score(loss, y, p, sample_weight)

    def _prepare_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        eval_arrays: list[tuple[Any, Any, Any]],
        fit_params: dict[str, Any],
        loss: Loss | None,
    ) -> tuple[Backend, Dataset, list[Dataset]]:
        """Return the backend, the training set and the evaluation sets."""
        self.__dict__.pop("loss_", None)  # A failed fit must not leave a partly updated model.
        backend = create_backend(self.estimator, self.early_stopping_rounds, fit_params)
        names = () if loss is None else loss.columns
        train = self._create_dataset(X, y, sample_weight, names, reset=True)
        eval_sets = [self._create_dataset(*arrays, names, reset=False) for arrays in eval_arrays]
        if groups is not None:
            train = replace(train, groups=encode_groups(groups, len(train)))
        train = train.drop_zero_weights()
        if groups is None:
            train = replace(train, groups=find_duplicates(train))
        backend.prepare_training(train, eval_sets)
        return backend, train, eval_sets

    def _check_features(self, X: Any, reset: bool = False) -> Any:
        X = features.check_features(X, is_training=reset)
        X = validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self.categories_ = features.find_categories(X)
        X = features.encode_categories(X, self.categories_)
        return features.convert_dtypes(X, get_backend_class(self.estimator).supports_text)

    def _create_dataset(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, columns: Sequence[str], reset: bool
    ) -> Dataset:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        check_not_masked(y, "y (the labels)")
        y = to_float_array(column_or_1d(copy_to_host(y), warn=True), "y (the labels)")
        loss_columns = read_columns(X, columns, len(y), "X")
        X = self._check_features(X, reset)
        check_consistent_length(X, y)
        weights = normalize_weights(check_sample_weight(sample_weight, len(y)))
        return Dataset(X, y, weights, table_columns=loss_columns)

    def __getstate__(self) -> dict[str, Any]:
        return pack_state(super().__getstate__())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "loss_")

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A loss is immutable, so a key such as ``loss__threshold`` replaces it."""
        loss_keys = [key for key in params if key.startswith("loss__")]
        loss_params = {key.removeprefix("loss__"): params.pop(key) for key in loss_keys}
        super().set_params(**params)
        if loss_params:
            loss = MAAPE() if self.loss is None else self.loss
            if not isinstance(loss, Shape):
                raise ValueError(
                    f"Cannot set {loss_keys[0]}, because loss={loss!r} is a sum. Search over "
                    "complete losses: {'loss': [...]}."
                )
            self.loss = replace(loss, **loss_params)
        return self

    def __sklearn_clone__(self) -> Self:
        """Copy the wrapped estimator separately, since ``clone`` rejects some CatBoost models."""
        without_estimator = copy(self)
        without_estimator.estimator = None
        clone: Self = BaseEstimator.__sklearn_clone__(without_estimator)
        is_class = isinstance(self.estimator, type)
        is_estimator = hasattr(self.estimator, "get_params") and not is_class
        clone.estimator = clone_estimator(self.estimator) if is_estimator else self.estimator
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.regressor_tags.poor_score = True  # That check's threshold of 0.5 assumes R^2.
        return tags


def _to_fractions(importances: Any) -> Any:
    return importances / (importances.sum() or 1)
