"""Losses of the margin m = y f, where y is 1 for the positive class and -1 for the other, and f is a real score.

The positive class is `pos_label`, or else the greater of the two labels, as in `decision_function`.
"""

from typing import Any

import numpy as np

from fivefold.engines import losses
from fivefold.metrics._figure import Figure, mean_of, metric
from fivefold.metrics._inputs import Floats, as_numbers, as_shares
from fivefold.metrics._labels import as_labels, columns_of, positive_rows


def margins_of(y_true: Any, name: str, scores: Any, pos_label: Any) -> Floats:
    positive = positive_rows(y_true, pos_label)
    scores = as_numbers(name, scores, len(positive))
    return np.where(positive, scores, -scores)


@metric
def logistic_loss(y_true: Any, pred_decision: Any, *, pos_label: Any = None, sample_weight: Any = None) -> Figure:
    """The mean of ln(1 + exp(-m)), exact however large the scores.

    The margin m is the score `pred_decision`, negated where the row is not of the class `pos_label`, by default the
    greater label.
    """
    margins = margins_of(y_true, "pred_decision", pred_decision, pos_label)
    return mean_of(losses.row_losses(losses.LOGISTIC, margins), as_shares(sample_weight, len(margins)))


@metric
def exponential_loss(y_true: Any, pred_decision: Any, *, pos_label: Any = None, sample_weight: Any = None) -> Figure:
    """The mean of exp(-m), which AdaBoost minimises. It is infinite if a margin is below about -709.

    The margin m is the score `pred_decision`, negated where the row is not of the class `pos_label`, by default the
    greater label.
    """
    margins = margins_of(y_true, "pred_decision", pred_decision, pos_label)
    with np.errstate(over="ignore"):
        return mean_of(np.exp(-margins), as_shares(sample_weight, len(margins)))


@metric
def hinge_loss(
    y_true: Any, pred_decision: Any, *, labels: Any = None, pos_label: Any = None, sample_weight: Any = None
) -> Figure:
    """The mean of max(0, 1 - m).

    The margin m is the score `pred_decision`, negated where the row is not of the class `pos_label`, by default the
    greater label. With a column of scores for each of `labels`, it is the true class's less the best other's.
    """
    hinges = _hinges(y_true, pred_decision, labels, pos_label)
    return mean_of(hinges, as_shares(sample_weight, len(hinges)))


@metric
def squared_hinge_loss(
    y_true: Any, pred_decision: Any, *, labels: Any = None, pos_label: Any = None, sample_weight: Any = None
) -> Figure:
    """The mean of max(0, 1 - m)², for the margins m and the parameters of `hinge_loss`."""
    hinges = _hinges(y_true, pred_decision, labels, pos_label)
    return mean_of(hinges**2, as_shares(sample_weight, len(hinges)))


def _hinges(y_true: Any, pred_decision: Any, labels: Any, pos_label: Any) -> Floats:
    truth = as_labels("y_true", y_true)
    scores = as_numbers("pred_decision", pred_decision, len(truth.codes), matrix=True)
    if scores.ndim == 2:  # Crammer and Singer (2001)
        own = columns_of(truth, labels, "pred_decision", scores.shape[1])[1][:, None] == np.arange(scores.shape[1])
        return losses.row_losses(losses.HINGE, scores[own] - scores.max(axis=1, where=~own, initial=-np.inf))
    if labels is not None and pos_label is None:
        pos_label = columns_of(truth, labels, "pred_decision", 2)[0][1]
    return losses.row_losses(losses.HINGE, margins_of(y_true, "pred_decision", scores, pos_label))
