"""Figures for probabilities, and for the scores that a softmax turns into them. Logarithms are natural.

A matrix has a column for each of `labels`, by default the sorted labels of `y_true`. A vector is for the second.
"""

from typing import Any

import numpy as np

from fivefold.core.errors import InputError, warn_user
from fivefold.metrics._figure import Figure, mean_of, metric
from fivefold.metrics._inputs import (
    Floats,
    as_array,
    as_numbers,
    as_probabilities,
    as_shares,
    as_weights,
    require_choice,
    require_count,
)
from fivefold.metrics._labels import Codes, as_labels, columns_of, positive_rows

_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


def softmax(scores: Any, axis: int = -1) -> Floats:
    """The exponentials of the `scores`, scaled to sum to 1 along `axis`. It does not overflow."""
    values = as_numbers("scores", scores, matrix=True, infinite=True).reshape(np.shape(scores))
    highest = values.max(axis=axis, keepdims=True)
    if np.isinf(highest).any():
        raise InputError("scores holds infinity, or a row that is all minus infinity")
    odds = np.exp(values - highest)
    return odds / odds.sum(axis=axis, keepdims=True)


@metric
def cross_entropy(y_true: Any, scores: Any, *, labels: Any = None, sample_weight: Any = None) -> Figure:
    """The mean of -ln p(y), where p is the softmax of the `scores`; exact however large they are.

    `scores` has a column for each of `labels`, by default the sorted ones, or is a vector of log odds. `y_true` holds
    labels, or a distribution over the classes for each row. For probabilities, use `log_loss`.
    """
    y = as_array("y_true", y_true, matrix=True)
    scores = as_numbers("scores", scores, len(y), matrix=True)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    elif len(y) > 1 and scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1):
        warn_user("the rows of scores sum to 1, but cross_entropy takes raw scores; for probabilities use log_loss")
    rows, best = np.arange(len(y)), scores.argmax(axis=1)
    shortfalls = scores[rows, best][:, None] - scores
    odds = np.exp(-shortfalls)
    odds[rows, best] = 0  # log1p keeps the digits of a loss near 0
    surprises = _of_truth(y, shortfalls, labels, "scores") + np.log1p(odds.sum(axis=1))
    return mean_of(surprises, as_shares(sample_weight, len(y)))


@metric
def log_loss(
    y_true: Any, y_proba: Any, *, normalize: bool = True, sample_weight: Any = None, labels: Any = None
) -> Figure:
    """The mean of -ln p(y). As in scikit-learn p counts as at least 2.2e-16, so no row costs more than 36.04.

    Without `normalize` it is the weighted sum.
    """
    y = as_array("y_true", y_true, matrix=True)
    p = _by_class(as_probabilities("y_proba", y_proba, len(y), "; for raw scores use cross_entropy"))
    if y.ndim == 1:
        losses = -np.log(np.clip(_of_truth(y, p, labels, "y_proba"), _LEAST_PROBABILITY, 1))
    else:
        losses = _of_truth(y, -np.log(np.clip(p, _LEAST_PROBABILITY, 1)), labels, "y_proba")
    if not normalize:
        return Figure(float(losses @ as_weights(sample_weight, len(y))))
    return mean_of(losses, as_shares(sample_weight, len(y)))


@metric
def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> Figure:
    """The mean squared distance from the probabilities to the true class's indicator; halved for two classes."""
    y = as_array("y_true", y_true)
    p = as_probabilities("y_proba", y_proba, len(y))
    if p.ndim == 1 and labels is None:
        columns = positive_rows(y, pos_label).astype(np.intp)
    elif p.ndim == 1 and pos_label is not None:
        columns = positive_rows(labels, pos_label)[_columns(y, labels, "y_proba", 2)].astype(np.intp)
    else:
        columns = _columns(y, labels, "y_proba", 2 if p.ndim == 1 else p.shape[1])
    gaps = _by_class(p).copy()
    gaps[np.arange(len(y)), columns] -= 1
    halved = gaps.shape[1] == 2 if scale_by_half == "auto" else scale_by_half
    return mean_of(np.einsum("ij,ij->i", gaps, gaps) / (2 if halved else 1), as_shares(sample_weight, len(y)))


def calibration_curve(
    y_true: Any,
    y_prob: Any,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: str = "uniform",
    sample_weight: Any = None,
) -> tuple[Floats, Floats]:
    """For each bin that holds rows, the share that are positive and their mean probability.

    Bins are of equal width, or with `strategy="quantile"` of equal weight. A value on an edge is in the lower bin.
    """
    positive = positive_rows(y_true, pos_label)
    p = as_probabilities("y_prob", as_array("y_prob", y_prob), len(positive))
    weights = as_shares(sample_weight, len(p))
    bins = calibration_bins(p, weights, n_bins, strategy)
    masses, hits, sums = (np.bincount(bins, weights * part) for part in (1, positive, p))
    return hits[masses > 0] / masses[masses > 0], sums[masses > 0] / masses[masses > 0]


def calibration_bins(p: Floats, weights: Floats, n_bins: int, strategy: str) -> Codes:
    require_choice("strategy", strategy, "uniform", "quantile")
    edges = np.arange(1, require_count("n_bins", n_bins, 1)) / n_bins
    if strategy == "quantile":
        equal = weights.min() == weights.max()
        edges = np.quantile(p, edges) if equal else np.quantile(p, edges, weights=weights, method="inverted_cdf")
    return np.searchsorted(edges, p)


def _by_class(p: Floats) -> Floats:
    return np.column_stack([1 - p, p]) if p.ndim == 1 else p


def _columns(y: Any, labels: Any, name: str, n_columns: int) -> Codes:
    return columns_of(as_labels("y_true", y), labels, name, n_columns)[1]


def _of_truth(y: Any, by_class: Floats, labels: Any, name: str) -> Floats:
    """Each row's entry for its true class, or its mean entry under a distribution."""
    if y.ndim == 1:
        return by_class[np.arange(len(y)), _columns(y, labels, name, by_class.shape[1])]
    if y.shape != by_class.shape:
        raise InputError(f"{name} is for {by_class.shape[1]} classes, but y_true has {y.shape[1]} columns")
    return np.einsum("ij,ij->i", as_probabilities("y_true", y, len(y)), by_class)
