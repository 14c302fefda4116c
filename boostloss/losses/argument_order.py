"""Detect from its parameter names that a function takes the prediction before the label."""

import re

_PREDICTION_WORD = re.compile(
    r"y?(pred[st]?|predict\w*|hat)|forecast\w*|fcs?t|estimat\w+|fitted|approx\w*|yp|ŷ"
)
_LABEL_WORD = re.compile(
    r"y?(true|obs)|truth|actuals?|targets?|labels?|observ\w+|demand|sales|dtrain|gt|yt"
)
# These have other meanings too, so they count only if the other name confirms the order.
_AMBIGUOUS_PREDICTION_WORD = re.compile(r"p|f|q|mu|inputs?|outputs?|out|scores?|margins?")
_AMBIGUOUS_LABEL_WORD = re.compile(r"y|ys|t|a")


def check_argument_order(first_name: str, second_name: str) -> None:
    """Raise if the names mean (prediction, label), which would mirror an asymmetric loss."""
    first_score, second_score = _score_name(first_name), _score_name(second_name)
    if first_score >= 0 >= second_score and first_score - second_score >= 2:
        raise ValueError(
            f"function has the parameters ({first_name}, {second_name}), but from_function passes "
            f"the label first and the prediction second. Expected ({second_name}, {first_name}): "
            "swap them, or rename them to (y, p) if the order is already correct."
        )


def _score_name(name: str) -> int:
    """Return 2 for a prediction's name, -2 for a label's, 1 or -1 if ambiguous, and otherwise 0."""
    words = [word.lower() for word in re.split(r"[_\d]+|(?<=[a-z])(?=[A-Z])", name)]
    for pattern, score in (
        (_PREDICTION_WORD, 2),  # First, since predicted_label and y_pred are predictions.
        (_LABEL_WORD, -2),
        (_AMBIGUOUS_PREDICTION_WORD, 1),
        (_AMBIGUOUS_LABEL_WORD, -1),
    ):
        if any(pattern.fullmatch(word) for word in words):
            return score
    return 0
