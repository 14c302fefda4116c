"""Fit ``BoostedRegressor``'s main model, with its round count and bias correction."""

from typing import Any, NamedTuple

import numpy as np

from boostloss._backends import predict_margin
from boostloss._backends.base import Backend, ObjectiveSpec
from boostloss._backends.dataset import Dataset
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.link import Link
from boostloss._typing import Floats
from boostloss.estimator import cross_fitting, validation_set
from boostloss.estimator.constant_fit import fit_margin_offset, is_bias_correction_required
from boostloss.estimator.cross_fitting import OutOfFold
from boostloss.estimator.link_selection import compare_links, create_trainer, select_link
from boostloss.losses.loss import Loss


class MainModel(NamedTuple):
    model: Any
    link: Link
    out_of_fold: OutOfFold | None
    """None if no rows were held out."""

    def predict(self, X: Any) -> Floats:
        return np.asarray(self.link.compute_prediction(predict_margin(self.model, X)))


def fit_main_model(
    backend: Backend,
    loss: Loss,
    requested_link: str,
    train: Dataset,
    eval_sets: list[Dataset],
    validation_fraction: float | None,
    has_multiplier_table: bool,
    has_hurdle: bool,
) -> MainModel:
    """Fit the model, and hold out rows only for the round count, the bias correction or the table.

    A multiplier table is built from the out-of-fold margins. With a hurdle, a zero classifier
    follows, so ``train`` has only the non-zero labels.
    """
    histogram = LabelHistogram.from_labels(train.labels)
    link = select_link(loss, train.labels, histogram, requested_link)
    has_folds = validation_fraction is not None
    stops_on_eval_set = backend.has_early_stopping(eval_sets)
    uses_early_stopping = backend.supports_early_stopping and (has_folds or stops_on_eval_set)
    metric_suffix = "_non_zero" if has_hurdle else ""
    spec = ObjectiveSpec(loss, link, histogram, train.labels, uses_early_stopping, metric_suffix)
    if has_folds and requested_link == "auto" and not link.is_multiplicative:
        spec = compare_links(backend, spec, train)
    link, trainer = create_trainer(backend, spec, train)

    selects_rounds = has_folds and not stops_on_eval_set
    corrects_bias = (
        has_folds
        and not loss.columns  # One offset cannot suit rows whose costs differ.
        and (
            not backend.is_early_stopping_requested(eval_sets)
            or is_bias_correction_required(loss, link)
        )
    )
    if has_hurdle:
        backend, eval_sets = validation_set.drop_zero_labels(backend, eval_sets)
    eval_sets = validation_set.remove_level_shift(backend, train, eval_sets)
    if not (selects_rounds or corrects_bias or has_multiplier_table):
        return MainModel(trainer(backend, train, eval_sets), link, None)

    held_out_count = cross_fitting.ROUND_SELECTION_ROW_COUNT
    if has_multiplier_table:
        held_out_count = cross_fitting.HURDLE_ROW_COUNT
    fraction = validation_fraction or cross_fitting.VALIDATION_FRACTION
    folds = cross_fitting.split_folds(train, held_out_count, fraction)
    if selects_rounds:
        model, out_of_fold = cross_fitting.fit_best_rounds(
            backend, trainer, train, eval_sets, folds
        )
    else:
        model, out_of_fold = cross_fitting.fit_requested_rounds(
            backend, trainer, train, eval_sets, folds, requires_all_rows=not has_folds
        )
    if not corrects_bias:
        return MainModel(model, link, out_of_fold)
    offset = fit_margin_offset(loss, link, out_of_fold)
    backend.add_margin_offset(model, offset)
    out_of_fold = out_of_fold._replace(margins=out_of_fold.margins + offset)
    return MainModel(model, link.with_offset(offset), out_of_fold)
