"""How often decisions are right, and what the wrong ones cost."""

from dataclasses import replace
from typing import Any

import numpy as np

from fivefold.metrics._figure import Figure, mean_of, metric, share_of, worth
from fivefold.metrics._inputs import as_array, as_numbers, as_shares, as_weights, require_number
from fivefold.metrics._label_sets import are_label_sets, as_flag_matrices
from fivefold.metrics._labels import Flags, as_decisions, as_labels, positive_label, positive_rows


@metric
def accuracy_score(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> Figure:
    """The share of rows predicted rightly; without `normalize`, their weight.

    For two classes `y_pred` may hold real scores instead of labels: those above 0 predict the greater label.
    Of sets of labels, all must be right: the subset accuracy.
    """
    right = _right(y_true, y_pred)
    if normalize:
        return share_of(right, as_shares(sample_weight, len(right)))
    return Figure(float(as_weights(sample_weight, len(right))[right].sum()))


@metric
def error_rate(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Figure:
    """The mean 0-1 loss: one less the accuracy. `y_pred` holds labels or, for two classes, real scores."""
    right = _right(y_true, y_pred)
    return share_of(~right, as_shares(sample_weight, len(right)))


@metric
def mean_cost(
    y_true: Any, y_pred: Any, *, fn: float = 1.0, fp: float = 1.0, pos_label: Any = None, sample_weight: Any = None
) -> Figure:
    """The cost a row, when each missed positive costs `fn` and each false alarm `fp`.

    `pos_label` is the positive class: by default 1 if that is a label, else the greater.
    """
    fn, fp = require_number("fn", fn, 0), require_number("fp", fp, 0)
    classes, truth, predicted = as_decisions(y_true, y_pred)
    positive = positive_label(classes, pos_label, prefer_one=True)
    prices = np.array([fn if label == positive else fp for label in classes])
    weights = as_shares(sample_weight, len(truth))
    costs = prices[truth] * (truth != predicted)
    unseen = max(fn, fp) if costs[weights > 0].max() < max(fn, fp) else 0.0
    return replace(mean_of(costs, weights), unseen=unseen, n_rows=lambda: worth(weights))


def _right(y_true: Any, y_pred: Any) -> Flags:
    if are_label_sets(y_true, y_pred):
        return np.not_equal(*as_flag_matrices(y_true, y_pred)).sum(axis=1) == 0
    y = as_array("y_true", y_true)
    guesses = as_array("y_pred", y_pred, len(y))
    if _are_scores(y, guesses):
        return positive_rows(y, None) == (as_numbers("y_pred", guesses, infinite=True) > 0)
    _, truth, predicted = as_decisions(y, guesses)
    return truth == predicted


def _are_scores(y: Any, guesses: Any) -> bool:
    """Numbers that cannot be labels. Those from 0 to 1 are likelier probabilities, whose threshold is not 0."""
    if guesses.dtype.kind not in "if" or (guesses.min() >= 0 and guesses.max() <= 1):
        return False
    classes = as_labels("y_true", y).classes
    numbers = [label for label in classes if isinstance(label, int | float)]
    if len(classes) > 2 or np.isin(guesses, [*numbers, -1, 0, 1] if numbers else []).all():
        return False
    if classes == [-1, 1]:
        return True
    if len(numbers) == 2 and guesses.min() >= 0:  # likelier a regressor's guesses at the labels
        return False
    unlike_labels = guesses.dtype.kind != y.dtype.kind or not np.isin(guesses, numbers).any()
    return bool((np.rint(guesses) != guesses).any() or (unlike_labels and guesses.min() < 0 <= min(numbers, default=0)))
