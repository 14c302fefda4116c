"""from_function passes the label first, and rejects parameter names that say otherwise."""

from functools import partial

import pytest

import boostloss as bl

LABEL_AND_PREDICTION_NAMES = [
    *[("y", "p"), ("y_true", "y_pred"), ("yTrue", "yPred"), ("ytrue", "ypred"), ("y", "y_hat")],
    *[("y", "yhat"), ("actual", "forecast"), ("labels", "preds"), ("dtrain", "predt")],
    *[("target", "input"), ("targets", "outputs"), ("obs", "sim"), ("true", "predicted")],
    *[("demand", "order"), ("true_label", "predicted_label"), ("y", "mu"), ("a", "f")],
    *[("actual_sales", "sales_forecast"), ("Y", "P"), ("y_test", "prediction")],
]


def make_function(first_name, second_name):
    return eval(f"lambda {first_name}, {second_name}, cost=1: abs({first_name} - {second_name})")


@pytest.mark.parametrize(("label_name", "prediction_name"), LABEL_AND_PREDICTION_NAMES)
def test_only_reversed_names_raise(label_name, prediction_name):
    assert bl.from_function(make_function(label_name, prediction_name)).value([1], [3]) == 2
    reversed_function = make_function(prediction_name, label_name)
    for function in reversed_function, partial(reversed_function, cost=2):
        with pytest.raises(ValueError, match=rf"Expected \({label_name}, {prediction_name}\)"):
            bl.from_function(function)


@pytest.mark.parametrize(
    "names", [("a", "b"), ("x", "y"), ("t", "y"), ("p", "q"), ("output", "bid"), ("y", "target")]
)
def test_ambiguous_names_are_read_by_position(names):
    assert bl.from_function(make_function(*names)).value([1], [3]) == 2


def test_variadic_function_is_read_by_position():
    assert bl.from_function(lambda *pair: abs(pair[0] - pair[1])).value([1], [3]) == 2
