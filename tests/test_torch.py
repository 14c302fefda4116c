import copy
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import erf

import boostloss as bl
from boostloss._autodiff.decompositions import PRIMITIVES
from tests.pickle_helpers import get_boostloss_globals, load_stored_pickle
from tests.sample_losses import AUTODIFF_LOSSES, COMPOSITE_FORMULAS, FUNCTIONS, NAMED

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
torch.set_num_threads(1)
Criterion = bl.torch.Criterion


class Tempered(bl.RelativeLoss):
    """A user's loss. The unselected branch has an infinite slope at r = 0."""

    def shape(self, r, xp):
        return xp.where(xp.abs(r) < 1, r * r, 4 * xp.sqrt(xp.abs(r)) - 3)

    def slope(self, r, xp):
        return 2 * r / xp.power(xp.maximum(1, xp.abs(r)), 1.5)

    def curvature(self, r, xp):
        return xp.where(xp.abs(r) < 1, 2.0, -xp.power(xp.maximum(xp.abs(r), 1.0), -1.5))


class LogCosh(bl.AbsoluteLoss):
    def shape(self, r, xp):
        return xp.logaddexp(r, -r) - xp.log(2.0)

    def slope(self, r, xp):
        return xp.tanh(r)

    def curvature(self, r, xp):
        return 1 - xp.square(xp.tanh(r))


HYBRID = 0.7 * bl.MAAPE() + 0.3 * bl.Squared()
LOSSES = [
    bl.MAAPE(),
    bl.MAAPE(threshold=0.5),
    bl.MAPE(threshold="auto"),
    bl.ScaledSquared(),
    bl.Squared(),
    HYBRID,
    HYBRID.asymmetric(under=3),
    Tempered(),
    LogCosh() + Tempered().asymmetric(over=2),
    *(loss for loss in NAMED + AUTODIFF_LOSSES + FUNCTIONS if loss.domain.min_label == -math.inf),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=repr)


def make_batch(shape=(12,)):
    """Return predictions, labels of both signs with zeros, and weights."""
    rng = np.random.default_rng(0)
    y = rng.normal(2, 3, shape) * (rng.random(shape) < 0.7)
    assert (y == 0).any()
    p = torch.tensor(rng.normal(2, 3, shape), requires_grad=True)
    return p, torch.tensor(y), torch.tensor(rng.uniform(0.1, 2, shape))


def compute_value_and_gradient(criterion, p, y, weight=None, dtype=torch.float32):
    p = torch.tensor(p, dtype=dtype, requires_grad=True)
    value = criterion(p, torch.tensor(y), weight and torch.tensor(weight))
    value.sum().backward()
    return value.detach(), p.grad


@every_loss
def test_value_and_gradient_match_numpy(loss):
    p, y, _ = make_batch((20, 3))
    criterion = Criterion(loss, y, reduction="none")
    values = criterion(p, y)
    values.sum().backward()
    arrays = y.numpy(), p.detach().numpy()
    np.testing.assert_allclose(values.detach(), criterion.loss.value(*arrays), atol=1e-14)
    np.testing.assert_allclose(p.grad, criterion.loss.gradient(*arrays), atol=1e-14)


@every_loss
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_gradcheck(loss, reduction):
    p, y, weight = make_batch()
    # Other labels, since the loss has a kink in y at a label that equals the threshold.
    criterion = Criterion(loss, 1.01 * y, reduction=reduction)
    inputs = p, y.requires_grad_(), weight.requires_grad_()
    assert torch.autograd.gradcheck(criterion, inputs)
    assert torch.autograd.gradgradcheck(lambda p: criterion(p, y.detach()), p)


@every_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_gradient_signs_at_zero_labels(loss, dtype):
    y = [0, 0, 0, 3]
    value, gradient = compute_value_and_gradient(Criterion(loss, y), [0, 1, -1, 3], y, dtype=dtype)
    assert value.dtype == gradient.dtype == dtype
    assert gradient.isfinite().all()
    assert gradient.sign().tolist() == [0, 1, -1, 0]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weighted", [False, True])
def test_reductions_and_weights_follow_pytorch(reduction, weighted):
    p, y, weight = make_batch((5, 4))
    weight = weight if weighted else None
    expected = torch.nn.functional.mse_loss(p, y, reduction=reduction, weight=weight)
    criterion = Criterion(bl.Squared(scale=1), reduction=reduction)
    torch.testing.assert_close(criterion(p, y, weight), expected)


@every_loss
def test_row_value_is_independent_of_batch(loss):
    p, y, _ = make_batch()
    criterion = Criterion(loss, y, reduction="none")
    row_values = torch.stack([criterion(*row) for row in zip(p, y, strict=True)])
    torch.testing.assert_close(row_values, criterion(p, y))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.array,
        torch.tensor,
        lambda x: torch.tensor(x, dtype=torch.bfloat16).requires_grad_(),
    ],
)
def test_labels_resolve_auto_parameters(convert):
    criterion = Criterion(HYBRID, convert([0, 1, 2, 10]), convert([1, 0, 1, 1]))
    assert criterion.loss == 0.7 * bl.MAAPE(threshold=2) + 0.3 * bl.Squared(scale=4)


@pytest.mark.parametrize("loss", [bl.MAAPE(), bl.MAPE()])
@pytest.mark.parametrize("has_labels", [False, True])
def test_zero_threshold_is_kept_without_zero_labels(loss, has_labels):
    y, p = [1e-3, 2.0, -50.0], [1.0, 1.0, 1.0]
    criterion = Criterion(loss, y if has_labels else None, reduction="none")
    values, gradient = compute_value_and_gradient(criterion, p, y)
    assert criterion.loss == loss
    np.testing.assert_allclose(values, loss.value(y, p), rtol=1e-5)
    np.testing.assert_allclose(gradient, loss.gradient(y, p), rtol=1e-5)


def test_zero_label_raises_only_with_gradient():
    criterion = Criterion(bl.MAAPE(), reduction="none")
    p, y = torch.tensor([0, 1e-40, 1], requires_grad=True), torch.tensor([0, 0, 2])
    with torch.no_grad():
        assert criterion(p, y).tolist() == pytest.approx([0, math.pi / 2, math.atan(0.5)])
    with pytest.raises(ValueError, match=r"would ignore such rows.*Criterion\(loss, y\)"):
        criterion(p, y)


def test_mape_raises_at_zero_label():
    with pytest.raises(ValueError, match="threshold"):
        Criterion(bl.MAPE(), [0, 1])
    with pytest.raises(ValueError, match="threshold"):
        Criterion(bl.MAPE())(torch.ones(2), torch.tensor([0, 1]))


@pytest.mark.parametrize(
    "loss", [bl.MAAPE(), bl.MAPE(), bl.ScaledSquared(0), bl.SMAPE(), bl.Tweedie(2)]
)
def test_zero_weight_padding_is_ignored(loss):
    value, gradient = compute_value_and_gradient(Criterion(loss), [1, 9], [2, 0], [True, False])
    assert value.item() == pytest.approx(loss.value([2], [1])[0])
    assert gradient.tolist() == pytest.approx([loss.gradient([2], [1])[0], 0])
    value, gradient = compute_value_and_gradient(Criterion(loss), [1, 9], [0, 0], [0, 0])
    assert [value.item(), *gradient.tolist()] == [0, 0, 0]


@pytest.mark.parametrize("threshold", [1e-8, 1e-30, 1e-42, 1e-300])
def test_tiny_thresholds_stay_finite_in_float32(threshold):
    criterion = Criterion(bl.MAAPE(threshold), reduction="none")
    values, gradient = compute_value_and_gradient(criterion, [0, 1e3, 1], [0, 0, 2])
    assert values.tolist() == pytest.approx([0, math.pi / 2, math.atan(0.5)])
    assert gradient.tolist() == pytest.approx([0, 0, -0.4])


def test_float16_does_not_overflow():
    p, y = [6e4, 300] + [0] * 98, [120_000, 0] + [0] * 98
    value, _ = compute_value_and_gradient(Criterion(bl.ScaledSquared(1)), p, y, dtype=torch.float16)
    assert value.item() == pytest.approx(900, rel=1e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_result_is_float32(dtype):
    p, y = torch.zeros(4, dtype=dtype, requires_grad=True), torch.full((4,), 600)
    with torch.autocast("cpu", dtype=dtype):
        value = Criterion(bl.Squared(scale=1))(p, y)
        assert value.dtype == torch.nn.functional.mse_loss(p, y.to(dtype)).dtype
    assert value.item() == 360_000
    value.backward()
    assert p.grad.tolist() == [-300] * 4


@pytest.mark.parametrize(
    "loss", [loss for loss in NAMED + FUNCTIONS if loss.domain.min_label > -math.inf], ids=repr
)
def test_bounded_domain_losses(loss):
    p, y, _ = make_batch()
    p, y = p.detach().abs().requires_grad_(), y.abs() + (not loss.allows_zero_labels)
    criterion = Criterion(loss, y, reduction="none")
    np.testing.assert_allclose(criterion(p, y).detach(), loss.value(y, p.detach()), rtol=1e-12)
    assert torch.autograd.gradcheck(criterion, (p, (y + 0.1).requires_grad_()))
    assert torch.autograd.gradgradcheck(lambda p: criterion(p, y), p)
    assert criterion(torch.tensor([-2.0, 1.0]), torch.tensor([1.0, -2.0])).isnan().all()
    with pytest.raises(ValueError, match="needs labels"):
        Criterion(loss, [-2, 1])


def test_untraceable_shape_uses_explicit_slope():
    class Smooth(bl.AbsoluteLoss):
        def shape(self, r, xp):
            return r * erf(r) + xp.expm1(-r * r) / math.sqrt(math.pi)

        def slope(self, r, xp):
            return erf(r)

    p, y, _ = make_batch()
    criterion = Criterion(Smooth() + bl.Squared(), y)
    assert criterion(p, y).item() == pytest.approx(criterion.loss.value(y, p.detach()).mean())
    assert torch.autograd.gradcheck(lambda p: criterion(p, y), p)


def test_mixed_dtypes_promote_as_in_pytorch():
    criterion = Criterion(bl.MAAPE(1))
    assert criterion(torch.ones(2).bfloat16(), torch.ones(2)).dtype == torch.float32
    assert criterion(torch.ones(2), torch.ones(2).double()).dtype == torch.float64
    assert criterion(torch.ones(2), torch.ones(2), torch.ones(2).double()).dtype == torch.float32
    unsigned = torch.tensor([4], dtype=torch.uint8)
    assert criterion(torch.zeros(1), unsigned).item() == pytest.approx(math.pi / 4)


@every_loss
def test_device_is_preserved(loss):
    p = torch.ones(3, device="meta")
    p.requires_grad_()
    criterion = Criterion(loss, [0, 1, 2])
    assert torch.autograd.grad(criterion(p, p.detach()), p)[0].device == p.device


@pytest.mark.parametrize("loss", [bl.MAAPE(), bl.MAAPE(1), bl.MAPE(1).asymmetric(2), Tempered(1)])
def test_nan_propagates(loss):
    p, y = torch.tensor([math.nan, math.nan, 1, 1]), torch.tensor([0, 1, math.nan, 1])
    assert Criterion(loss, reduction="none")(p, y).isnan().tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    "formula",
    [
        lambda r, xp: xp.where(xp.equal(xp.sign(r), 1), 0.1, 0.7) * xp.fabs(r),
        lambda r, xp: xp.minimum(r * r, 1e300) + xp.maximum(0.1, r) + xp.maximum(1, 2),
        lambda r, xp: xp.clip(r, -0.1, 0.3) + xp.clip(r, 0, None) + xp.clip(r, -1, r * r),
        lambda r, xp: xp.hypot(1, r) + xp.copysign(0.1, r) + xp.arctan2(r, 2) / xp.pi,
        lambda r, xp: xp.power(2, r) + xp.cbrt(r) + xp.logaddexp(0, r) * xp.sqrt(np.float64(2)),
        lambda r, xp: xp.log1p(xp.expm1(r) ** 2) + xp.arcsinh(r) * xp.ones_like(r),
        lambda r, xp: xp.where(xp.invert(xp.greater(r, 0)), xp.mod(r, 2), xp.rint(r)),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-13)])
def test_decompositions_match_numpy(formula, dtype, tolerance):
    class CustomLoss(LogCosh):
        def shape(self, r, xp):
            return formula(r, xp)

    r = torch.linspace(-2, 2, 8, dtype=dtype)
    values = Criterion(CustomLoss(scale=1), reduction="none")(r, torch.zeros_like(r))
    np.testing.assert_allclose(values, formula(r.double().numpy(), np), atol=tolerance, rtol=0)


def test_primitives_match_numpy():
    def apply_all_operations(y, p):
        ufuncs = [getattr(np, name) for name in sorted(PRIMITIVES - {"where", "arccosh"})]
        pairs = (p / 5, y), (p / 5, 0.5), (0.5, y)
        results = (ufunc(*pair[: ufunc.nin]) * p for ufunc in ufuncs for pair in pairs)
        return (
            np.arccosh(1 + p)
            + sum(results)
            + sum(function(y, p) for function in COMPOSITE_FORMULAS)
        )

    class CustomLoss(bl.AbsoluteLoss):
        def shape(self, r, xp):
            return apply_all_operations(4.2 - r, r)

    r = np.random.default_rng(0).uniform(0.2, 4, 50)
    p, loss = torch.tensor(r, requires_grad=True), CustomLoss(scale=1)
    values = Criterion(loss, reduction="none")(p, torch.zeros_like(p))
    values.sum().backward()
    np.testing.assert_allclose(values.detach(), loss.shape(r, np), rtol=1e-12)
    np.testing.assert_allclose(p.grad, loss.slope(r, np), rtol=1e-11)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((torch.ones(3, 1), torch.ones(3)), ValueError, r"\(3, 1\), but target has \(3,\)"),
        ((torch.ones(3), torch.ones(())), ValueError, "broadcast"),
        ((torch.ones(3, 3), torch.ones(3, 3), torch.ones(3)), ValueError, "weight has"),
        ((torch.ones(3), torch.ones(3), -torch.ones(3)), ValueError, "negative"),
        ((torch.ones(3).long(), torch.ones(3)), TypeError, "prediction comes first"),
        ((torch.ones(3), np.ones(3)), TypeError, "target must be a tensor"),
        ((torch.ones(3), torch.ones(3) * 1j), TypeError, "real numbers"),
    ],
)
def test_invalid_batch_raises(arguments, error, message):
    with pytest.raises(error, match=message):
        Criterion(bl.MAAPE(1))(*arguments)


@pytest.mark.parametrize(
    ("kwargs", "error", "message"),
    [
        ({"loss": HYBRID}, ValueError, "batch to batch"),
        ({"loss": bl.MAAPE}, TypeError, "instance"),
        ({"loss": bl.MAAPE(), "reduction": "avg"}, ValueError, "reduction"),
        ({"loss": bl.MAAPE(), "sample_weight": [1]}, ValueError, "Pass y too"),
        ({"loss": bl.MAAPE(), "y": [1, math.nan]}, ValueError, "NaN"),
        ({"loss": bl.MAAPE(), "y": [0, 0]}, ValueError, "all zero"),
    ],
)
def test_invalid_arguments_raise(kwargs, error, message):
    with pytest.raises(error, match=message):
        Criterion(**kwargs)


def test_module_repr_state_dict_and_copy():
    p, y, _ = make_batch()
    criterion = Criterion(HYBRID, y, reduction="sum")
    assert repr(criterion) == f"Criterion({criterion.loss!r}, reduction='sum')"
    assert not criterion.state_dict()
    assert pickle.loads(pickle.dumps(criterion))(p, y) == criterion(p, y)
    custom = Criterion(Tempered(), y)
    assert copy.deepcopy(custom).half()(p, y) == custom(p, y)


@pytest.mark.parametrize("loss", [HYBRID.asymmetric(under=2), Tempered(), FUNCTIONS[2]], ids=repr)
def test_vmap_and_compile(loss):
    p, y, _ = make_batch()
    criterion = Criterion(loss, y)
    per_row = torch.func.vmap(torch.func.grad(criterion))(p, y).detach()
    np.testing.assert_allclose(per_row, criterion.loss.gradient(y, p.detach()))
    compiled = torch.compile(criterion, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(p, y), criterion(p, y))


def compute_shortage_cost(y, p, price, is_sold_out):
    shortage = price * np.maximum(y - p, 0) ** 2
    return shortage + np.where(is_sold_out, 0, np.maximum(p - y, 0))


def compute_capacity_error(y, p, capacity):
    return ((p - y) / capacity) ** 2


COLUMNS = {
    "price": np.linspace(0.5, 9, 12),
    "is_sold_out": np.arange(12) % 3 == 0,
    "capacity": np.arange(1, 13),
}


def to_tensors(columns):
    return {name: torch.tensor(values) for name, values in columns.items()}


# Autograd differentiates only the second function, since the first is piecewise.
@pytest.mark.parametrize("function", [compute_shortage_cost, compute_capacity_error])
@pytest.mark.parametrize("container", [dict, to_tensors, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("shape", [(12,), (12, 3)])
def test_column_loss_matches_numpy(function, container, shape):
    p, y, _ = make_batch(shape)
    loss = bl.from_function(function) + 0.5 * bl.Squared(scale=1)
    values = Criterion(loss, reduction="none")(p, y, columns=container(COLUMNS))
    values.sum().backward()
    np.testing.assert_allclose(values.detach(), loss.value(y, p.detach(), columns=COLUMNS))
    np.testing.assert_allclose(p.grad, loss.gradient(y, p.detach(), columns=COLUMNS))


def test_per_output_column():
    p, y, _ = make_batch((4, 3))
    capacity = torch.arange(1, 13).reshape(4, 3)
    criterion = Criterion(bl.from_function(compute_capacity_error), y, reduction="none")
    values = criterion(p, y, columns={"capacity": capacity})
    torch.testing.assert_close(values, compute_capacity_error(y, p, capacity))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (None, "'capacity'.*columns="),
        ({"price": np.ones(12)}, "'capacity', which columns lacks"),
        ({"capacty": np.ones(12)}, "'capacity'.*Is it 'capacty'"),
        ({"capacity": np.ones(11)}, r"'capacity' has the shape \(11,\).*12"),
        ({"capacity": torch.ones(11)}, r"'capacity' has the shape \(11,\).*12"),
        ({"capacity": ["1"] * 12}, "'capacity' holds text"),
        ({"capacity": torch.full((12,), math.nan)}, "'capacity' has NaN"),
    ],
)
def test_invalid_column_raises(columns, message):
    p, y, _ = make_batch()
    with pytest.raises(ValueError, match=message):
        Criterion(bl.from_function(compute_capacity_error))(p, y, columns=columns)


@pytest.mark.parametrize("format_version", [1, 3])
def test_stored_criteria_load(format_version):
    for criterion, expected, gradient in load_stored_pickle(
        f"criteria-format-{format_version}.pickle"
    ):
        columns = {"price": [1.0, 2.0, 3.0, 4.0]}
        p = torch.tensor([1.0, 1.0, 5.0, 4.0], requires_grad=True)
        value = criterion(p, torch.tensor([0.0, 1.0, 2.0, 9.0]), columns=columns)
        value.backward()
        assert [value.item(), *p.grad.tolist()] == pytest.approx([expected, *gradient], rel=1e-6)
        new_criterion = Criterion(criterion.loss)
        assert criterion.__getstate__().keys() == new_criterion.__getstate__().keys()


def test_pickle_names_only_public_classes():
    stored = pickle.dumps(Criterion(FUNCTIONS[-1], [0, 1, 2]))
    assert get_boostloss_globals(stored) == {
        *("boostloss.torch.Criterion", "boostloss.SumLoss"),
        *("boostloss.FunctionLoss", "boostloss.MAAPE"),
    }


def test_later_pickle_format_raises():
    criterion = Criterion(bl.MAAPE(1))
    with pytest.raises(pickle.UnpicklingError, match="format 99"):
        criterion.__setstate__(criterion.__getstate__() | {"_format_version": 99})
