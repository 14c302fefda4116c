"""Any loss as a ``torch.nn.Module``."""

from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from boostloss import _pickle_compat
from boostloss._extras import require_extra
from boostloss._validation import Labels, check_column_names, create_labels, read_columns
from boostloss.losses.loss import Loss, Shape, check_loss

with require_extra("torch"):
    import torch
    from torch import Tensor

    from boostloss.losses.tensors import TensorFormula, to_numpy

__all__ = ["Criterion"]

_NEGLIGIBLE_THRESHOLD = 1 / 30
"""A threshold below this fraction of the smallest labels only avoids a division by 0."""


class Criterion(torch.nn.Module):
    """A loss with PyTorch's conventions: ``criterion(input, target, weight=None)``.

    ``y`` holds all the training labels, and ``sample_weight`` their weights. They turn each
    ``"auto"`` into a number once, for all batches, and the attribute ``loss`` shows the result.
    That loss is not in the ``state_dict``, so to resume training, pass it or the same labels again.
    ``reduction`` is ``"mean"``, ``"sum"`` or ``"none"``.

    **Zero labels.** If ``y`` has some, ``MAAPE`` and ``SMAPE`` get the automatic threshold in place
    of one that is 0 or too small to matter, such as 1e-8. If they have no threshold and a batch has
    a zero label of positive weight, they give the value of the published formula, but raise if a
    gradient is being recorded. ``MAPE()`` always raises at such a label.

    **Types.** The result has the type that ``input`` and ``target`` promote to, on their device.
    Targets may be integers. Half precision is computed in float32, and under ``torch.autocast`` the
    result stays float32. A threshold too small for the type counts as its smallest normal number.

    **Missing values.** NaN in gives NaN out, even at weight 0. To mask missing targets, pass
    ``target.nan_to_num()`` with the weight ``~target.isnan()``.

    **Domain.** Only ``y`` is checked against it. A batch outside it scores NaN or infinity, so end
    a network for ``Tweedie`` in ``Softplus`` or ``exp``.

    **Your own loss.** An unselected ``where`` branch cannot corrupt a gradient, and a kink at
    ``input == target`` has a gradient of 0. A class that cannot be traced runs in NumPy on the
    CPU. Any other loss, with no threshold of 0 and no weights, never branches on its data, so it
    works under ``torch.func.vmap``, and ``torch.compile`` traces it as one graph.

    >>> from boostloss import MAAPE
    >>> criterion = Criterion(MAAPE(), y=[0, 2, 4], reduction="none")
    >>> criterion.loss
    MAAPE(threshold=2.0)
    >>> criterion(torch.tensor([2.0, 2.0]), torch.tensor([0, 2]))
    tensor([0.7854, 0.0000])
    """

    def __init__(
        self,
        loss: Loss,
        y: ArrayLike | Tensor | None = None,
        sample_weight: ArrayLike | Tensor | None = None,
        *,
        reduction: Literal["mean", "sum", "none"] = "mean",
    ) -> None:
        super().__init__()
        self.reduction = _check_reduction(reduction)
        self._traced = _TracedLoss(_resolve_loss(check_loss(loss), y, sample_weight))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_traced"}
        return _pickle_compat.pack_state(state | {"loss": self.loss})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _pickle_compat.unpack_state(state, _pickle_compat.upgrade_criterion)
        self._traced = _TracedLoss(state.pop("loss"))
        super().__setstate__(state)  # type: ignore[no-untyped-call]

    @property
    def loss(self) -> Loss:
        """The loss that is computed, with every threshold and scale a number."""
        return self._traced.loss

    def forward(
        self, input: Tensor, target: Tensor, weight: Tensor | None = None, *, columns: Any = None
    ) -> Tensor:
        """Return the loss of predictions ``input``. All tensors must have the same shape.

        With weights, the mean divides by their sum, and is 0 if that is. A negative weight raises.

        ``columns`` is a mapping or a frame with any columns that the loss reads, for this batch.
        Each has the shape of ``input``, or one value for each of its rows.
        """
        _check_tensors(input, target, weight)
        dtype = torch.promote_types(input.dtype, target.dtype)
        # Half precision holds neither a large count nor the square of a relative error.
        working_dtype = dtype if dtype is torch.float64 else torch.float32
        if _is_autocast_enabled(input.device.type):
            dtype = working_dtype
        p = _cast_tensor(input, working_dtype)
        y = _cast_tensor(target, working_dtype)
        formula = self._traced.clamped_formulas[working_dtype]
        if self._traced.has_zero_threshold and _has_zeros(y):
            self._check_zero_labels(p, y, weight)
            formula = self._traced.exact_formula
        elif weight is not None and not self._traced.allows_zero_labels:
            # Replace zero labels of weight 0, such as padding. They would make the sum NaN.
            y = y.where((y != 0) | (weight != 0), 1.0)
        values = formula(y, p, *_read_column_tensors(columns, self._traced.columns, p))
        if weight is not None:
            weight = _cast_tensor(weight, working_dtype)
        return _cast_tensor(self._reduce_values(values, weight), dtype)

    def extra_repr(self) -> str:
        return f"{self.loss!r}, reduction={self.reduction!r}"

    def _reduce_values(self, values: Tensor, weight: Tensor | None) -> Tensor:
        values = values if weight is None else values * weight
        reduction = _check_reduction(self.reduction)  # The user may have changed the attribute.
        if reduction == "none":
            return values
        if reduction == "sum":
            return values.sum()
        if weight is None:
            return values.mean()
        total = weight.sum()
        # If all weights are 0, divide by 1, so that a batch that is all padding scores 0.
        return values.sum() / (total + (total == 0))

    def _check_zero_labels(self, p: Tensor, y: Tensor, weight: Tensor | None) -> None:
        if weight is not None and not weight[y == 0].any():
            return
        if not self._traced.allows_zero_labels:
            raise self.loss.create_zero_label_error()
        if p.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{self.loss!r} has no gradient at a label of zero, so training would ignore such "
                "rows. Pass all training labels, as in Criterion(loss, y), or set a threshold."
            )


class _TracedLoss:
    """A resolved loss, and all that ``forward`` derives from it. Pickles hold only the loss."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.columns = loss.columns
        self.allows_zero_labels = loss.allows_zero_labels
        self.has_zero_threshold = any(term.shape.min_denominator == 0 for term in loss.terms)
        # The exact formula guards against zero labels if the threshold is 0, which is slow. A batch
        # with no zero labels takes a formula whose threshold is a tiny positive number.
        self.exact_formula = TensorFormula(loss)
        self.clamped_formulas = {
            dtype: TensorFormula(loss.map_shapes(partial(_with_normal_denominator, dtype)))
            for dtype in (torch.float32, torch.float64)
        }


def _read_column_tensors(source: Any, names: tuple[str, ...], p: Tensor) -> list[Tensor]:
    """Return the columns that the loss reads, each with the shape, type and device of ``p``."""
    if not names:
        return []
    check_column_names(source, names)
    columns = []
    for name in names:
        column = source[name]
        if not isinstance(column, Tensor):
            column = torch.tensor(read_columns(source, [name], len(p))[name])
        if column.shape not in (p.shape, p.shape[:1]):
            raise ValueError(
                f"The column {name!r} has the shape {tuple(column.shape)}, but input has "
                f"{tuple(p.shape)}. Pass the values of this batch."
            )
        if not column.isfinite().all():
            raise ValueError(f"The column {name!r} has NaN or infinite values. Impute them.")
        broadcastable = column.reshape(column.shape + (1,) * (p.ndim - column.ndim))
        columns.append(broadcastable.detach().to(p).expand_as(p))
    return columns


def _resolve_loss(loss: Loss, y: Any, sample_weight: Any) -> Loss:
    """Compute each automatic threshold and scale from the training labels ``y``, if given."""
    if y is not None:
        labels = create_labels(to_numpy(y), to_numpy(sample_weight))
        loss = loss.resolve(labels)
        if labels.statistics.zero_weight:
            return loss.map_shapes(partial(_with_threshold_for_zeros, labels))
    elif sample_weight is not None:
        raise ValueError(
            "sample_weight was given, but y is None. Pass y too, or weight each batch."
        )
    elif not loss.is_resolved:
        raise ValueError(
            f"{loss!r} has an automatic threshold or scale, which must not change from batch to "
            "batch. Pass all the training labels, as in Criterion(loss, y), or set a number."
        )
    return loss


def _with_threshold_for_zeros(labels: Labels, shape: Shape) -> Shape:
    """Give a bounded relative loss a threshold, without which zero labels have no gradient."""
    if not (shape.has_threshold and shape.is_bounded):
        return shape
    if labels.is_all_zero:
        if not shape.min_denominator:
            raise ValueError(
                f"The labels are all zero, so {shape!r} cannot compute a threshold. "
                "Pass one, such as threshold=1."
            )
        return shape
    small_label = labels.compute_abs_quantile(0.01)
    is_negligible = float(shape.min_denominator or 0) <= _NEGLIGIBLE_THRESHOLD * small_label
    return (
        shape.with_min_denominator(shape.compute_auto_denominator(labels))
        if is_negligible
        else shape
    )


def _with_normal_denominator(dtype: torch.dtype, shape: Shape) -> Shape:
    """Clamp the threshold or scale to the smallest normal number of ``dtype``, so it is never 0."""
    if shape.min_denominator is None:
        return shape
    return shape.with_min_denominator(max(float(shape.min_denominator), torch.finfo(dtype).tiny))


def _is_autocast_enabled(device: str) -> bool:
    return torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)


def _has_zeros(y: Tensor) -> bool:
    # The minimum is several times faster than the count, and is enough if all labels are positive.
    if y.numel() == 0 or y.min().item() > 0:
        return False
    return y.count_nonzero().item() < y.numel()


def _cast_tensor(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    # Tensor.to takes time even when it has nothing to convert.
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def _check_reduction(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    return reduction


def _check_tensors(input: Tensor, target: Tensor, weight: Tensor | None) -> None:
    named_tensors = [("input", input), ("target", target)]
    if weight is not None:
        named_tensors.append(("weight", weight))
    for name, tensor in named_tensors:
        if not isinstance(tensor, Tensor) or tensor.dtype.is_complex:
            raise TypeError(
                f"{name} must be a tensor of real numbers, but got {type(tensor).__name__} of "
                f"dtype {getattr(tensor, 'dtype', None)}. Use torch.as_tensor."
            )
        if tensor is not input and tensor.shape != input.shape:
            raise ValueError(
                f"input has shape {tuple(input.shape)}, but {name} has {tuple(tensor.shape)}. "
                "Nothing is broadcast: make them equal, with squeeze, unsqueeze or expand_as."
            )
    if not input.dtype.is_floating_point:
        raise TypeError(f"input must hold floats, not {input.dtype}. The prediction comes first.")
    if weight is not None and weight.numel() and weight.min().item() < 0:
        raise ValueError("weight has negative values. Expected weights >= 0; 0 excludes a row.")


# Criteria that version 0.1.0 pickled name this class in this module, so it must be found here.
_WithOwnSlope = _pickle_compat.RemovedClassStub
