"""The base classes of the public objectives and metrics."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_64_intdigest

from boostloss._jit.threads import SINGLE_THREAD, ThreadPool
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.link import Link
from boostloss._objective.mean_loss import MeanLoss
from boostloss._objective.objective import SurrogateObjective
from boostloss._objective.validation import check_prediction_domain
from boostloss._pickle_compat import State, pack_state, unpack_state, upgrade_callback
from boostloss._typing import Floats
from boostloss._validation import (
    Columns,
    Labels,
    LocalLabels,
    WorkerLabels,
    copy_to_host,
    create_labels,
    create_missing_columns_error,
    read_columns,
)
from boostloss.losses.loss import Loss, check_loss
from boostloss.losses.naming import sanitize_name

_MAX_CACHE_SIZE = 256
"""Enough data sets for the folds of any cross-validation. Beyond it, the cache is cleared."""
_DROPPED_HASH_BITS = 20
"""Workers sum their hashes as floats, which is exact for 512 workers at 44 bits each."""
MAX_METRIC_NAME_BYTES = 200
"""Above the limit of ``Loss.name``, so that a name with an estimator's suffix is not truncated."""


class BoundColumns(NamedTuple):
    """The columns that a loss reads, and a hash of the labels that they belong to."""

    columns: Columns
    label_hash: int


class Callback[Cached]:
    """An immutable value that a framework calls in each round, with labels and predictions.

    What it derives from a data set is cached by a hash of the labels and weights. So folds, fits
    and threads can share one object: the same data always gives the same result.
    """

    def __init__(self, loss: Loss) -> None:
        self.loss = check_loss(loss)
        self._bound_columns: BoundColumns | None = None
        self._cache: dict[bytes, Cached] = {}

    def _bind_labels(self, y: Any, sample_weight: Any, columns: Any) -> Labels | None:
        """Store the factory's columns, and resolve each ``"auto"`` once for all data sets."""
        labels = _create_labels_with_columns(self.loss, y, sample_weight, columns)
        if labels is not None:
            self.loss = self.loss.resolve(labels)
        if isinstance(labels, LocalLabels) and labels.columns:
            copies = {name: values.copy() for name, values in labels.columns.items()}
            self._bound_columns = BoundColumns(copies, _hash_labels(labels.y))
        return labels

    def _get_labels_class(self) -> Callable[[Floats, Floats | None, Columns], WorkerLabels]:
        return LocalLabels

    def _read_inputs(
        self, y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[WorkerLabels, Floats]:
        """Check shapes only. Values are checked once per data set, or by the kernel."""
        y, p = _to_contiguous(y), _to_contiguous(p)
        weights = None if sample_weight is None else _to_contiguous(sample_weight)
        if y.size != p.size or (weights is not None and weights.shape != p.shape[:1]):
            raise ValueError(
                f"Labels, predictions and weights differ in length: {y.shape}, {p.shape} and "
                f"{None if weights is None else weights.shape}. Expected one of each per row."
            )
        columns = {} if self._bound_columns is None else self._bound_columns.columns
        return self._get_labels_class()(y.reshape(p.shape), weights, columns), p

    def _get_or_compute(
        self, labels: WorkerLabels, compute: Callable[[WorkerLabels], Cached]
    ) -> Cached:
        label_hash = _hash_array(labels.y)
        weight_hash = 0 if labels.weights is None else _hash_array(labels.weights)
        key = labels.allreduce_sum(np.array([label_hash, weight_hash], np.float64)).tobytes()
        value = self._cache.get(key)
        # compute() runs all-reduces, so if one worker has a cache miss, all must call it.
        if labels.allreduce_sum(np.array([float(value is None)]))[0] or value is None:
            self._check_bound_columns(labels)
            if len(self._cache) >= _MAX_CACHE_SIZE:
                self._cache.clear()
            value = self._cache[key] = compute(labels)
        return value

    def _check_bound_columns(self, labels: WorkerLabels) -> None:
        if self._bound_columns and _hash_labels(labels.y) != self._bound_columns.label_hash:
            raise ValueError(
                f"The column {self.loss.columns[0]!r} belongs to the y that was passed with it, "
                "but the booster has other rows, or another order. Create an objective or a metric "
                "for these rows. For folds or several evaluation sets, use "
                "boostloss.BoostedRegressor, which reads the columns from X."
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> State:
        bound_columns = self._bound_columns and tuple(self._bound_columns)
        return pack_state({"loss": self.loss, "bound_columns": bound_columns})

    def __setstate__(self, state: State) -> None:
        self._restore_state(unpack_state(state, upgrade_callback))

    def _restore_state(self, state: State) -> None:
        Callback.__init__(self, state["loss"])
        if state["bound_columns"]:
            self._bound_columns = BoundColumns(*state["bound_columns"])


class ObjectiveCallback[Objective: SurrogateObjective](Callback[list[Objective]]):
    """Holds one ``SurrogateObjective`` for each output, since each output has its own trees."""

    objective_class: type[Objective]

    def __init__(
        self,
        loss: Loss,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        columns: Any = None,
    ) -> None:
        super().__init__(loss)
        labels = self._bind_labels(y, sample_weight, columns)
        self.bound_objectives = [] if labels is None else self._create_objectives(labels)
        """The objectives for the factory's ``y``, if it was passed."""

    def __getstate__(self) -> State:
        histograms = [tuple(objective.label_histogram) for objective in self.bound_objectives]
        return super().__getstate__() | {"label_histograms": histograms}

    def _restore_state(self, state: State) -> None:
        super()._restore_state(state)
        # Only batched and distributed training use these, and neither supports columns.
        histograms = [] if self._bound_columns else state["label_histograms"]
        self.bound_objectives = [
            self.objective_class(self.loss, LabelHistogram(*fields)) for fields in histograms
        ]

    def _create_objectives(self, labels: Labels) -> list[Objective]:
        outputs = self._split_outputs(labels) if isinstance(labels, WorkerLabels) else [labels]
        loss = self.loss.resolve(labels)
        objectives = []
        for output in outputs:
            in_memory = output if isinstance(output, WorkerLabels) else None
            histogram = LabelHistogram.from_labels(output)
            objectives.append(self.objective_class(loss, histogram, in_memory))
        for objective in objectives:
            self._check_objective(objective)
        return objectives

    def _check_objective(self, objective: Objective) -> None:
        """Raise if this framework cannot fit these labels with any parameters."""
        check_prediction_domain(objective)

    def _get_objectives(self, labels: WorkerLabels) -> list[Objective]:
        return self._get_or_compute(labels, self._create_objectives)

    def _split_outputs(self, labels: WorkerLabels) -> list[WorkerLabels]:
        if labels.y.ndim == 1:
            return [labels]
        outputs = np.ascontiguousarray(labels.y.T)
        return [self._get_labels_class()(y, labels.weights, labels.columns) for y in outputs]

    def __repr__(self) -> str:
        return f"{type(self).__module__}.objective({self.loss!r})"


class MetricCallback(Callback[MeanLoss]):
    """The weighted mean of a loss. An unresolved loss is resolved on the labels being scored."""

    link: Link | None = None

    def __init__(
        self,
        loss: Loss,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        columns: Any = None,
    ) -> None:
        super().__init__(loss)
        self._bind_labels(y, sample_weight, columns)

    def _compute_sums(
        self,
        y: ArrayLike,
        p: ArrayLike,
        sample_weight: ArrayLike | None,
        thread_pool: ThreadPool = SINGLE_THREAD,
    ) -> tuple[float, float]:
        """Return the weighted sum of the loss, and the sum of the weights."""
        labels, p = self._read_inputs(y, p, sample_weight)
        mean_loss = self._get_or_compute(labels, lambda _: MeanLoss(self.loss, labels, self.link))
        return mean_loss.compute_sum(labels, p, thread_pool), mean_loss.weight_sum

    def __repr__(self) -> str:
        return f"{type(self).__module__}.metric({self.loss!r})"


def format_metric_name(name: str) -> str:
    """Return a name that differs from the built-in ``mape``, which has another definition.

    A subclass can override ``Loss.name`` with any text, so it is sanitized here too.
    """
    return "MAPE" if name == "mape" else sanitize_name(name, MAX_METRIC_NAME_BYTES)


def _create_labels_with_columns(
    loss: Loss, y: Any, sample_weight: Any, columns: Any
) -> Labels | None:
    if not loss.columns:
        return None if y is None else create_labels(y, sample_weight)
    if columns is None:
        raise create_missing_columns_error(loss.columns)
    labels = None if y is None else create_labels(y, sample_weight)
    if not isinstance(labels, LocalLabels):
        raise ValueError(
            f"The column {loss.columns[0]!r} needs the labels y that it belongs to, in memory, got "
            f"{type(y).__name__}. Pass both, as in objective(loss, y, columns=frame), and train on "
            "one machine."
        )
    if _is_shuffled(y, columns):
        raise ValueError(
            f"The column {loss.columns[0]!r} is matched with y by position, but their indexes hold "
            "the same rows in another order. Pass columns=frame.loc[y.index]."
        )
    labels.columns = read_columns(columns, loss.columns, len(labels.y))
    return labels


def _is_shuffled(y: Any, columns: Any) -> bool:
    """Return whether these are pandas objects whose indexes are permutations of each other."""
    first: Any = getattr(y, "index", None)
    second: Any = getattr(columns, "index", None)
    if not (hasattr(first, "equals") and hasattr(second, "equals")) or first.equals(second):
        return False
    return bool(first.sort_values().equals(second.sort_values()))


def _hash_array(array: Floats) -> int:
    return xxh3_64_intdigest(array.data, array.itemsize) >> _DROPPED_HASH_BITS


def _hash_labels(y: Floats) -> int:
    """Hash the labels in float32, as the frameworks store them."""
    return _hash_array(np.ascontiguousarray(y, np.float32))


def _to_contiguous(values: ArrayLike) -> Floats:
    array = np.asarray(copy_to_host(values))
    return np.ascontiguousarray(array, np.float32 if array.dtype == np.float32 else np.float64)
