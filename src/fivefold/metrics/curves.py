"""The area under the ROC curve: the chance that a positive row outscores a negative one, a tie counting a half."""

import numpy as np
from numpy.typing import NDArray

from fivefold.metrics.classification import Classes
from fivefold.metrics.intervals import Estimate, Floats, UndefinedError, on_logit_scale, wilson


def roc_auc(y: Classes, probabilities: Floats, weights: Floats) -> Estimate:
    """For several classes, the mean over those present of one against the rest. The interval is DeLong's (1988)."""
    present, counts = np.unique(y[y >= 0], return_counts=True)
    if len(present) < 2:
        raise UndefinedError("the rows hold only one class")
    judged = present[1:] if probabilities.shape[1] == 2 else present
    total, influence = 0.0, np.zeros(len(y))
    for label in judged:
        area, of_rows = _area(y == label, probabilities[:, label], weights)
        total += area
        influence += of_rows
    area = min(1.0, total / len(judged))
    if not 1e-12 < area < 1 - 1e-12:  # a perfect order shows no variance, yet proves little if a class is small
        return wilson(area, float(counts.sum() - counts.max()))
    return on_logit_scale(area, influence / len(judged))


def _area(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> tuple[float, Floats]:
    """The area, and each row's influence on it."""
    _, rank = np.unique(scores, return_inverse=True)
    total_positive, total_negative = weights[positive].sum(), weights[~positive].sum()
    positives = np.bincount(rank, weights * positive) / total_positive
    negatives = np.bincount(rank, weights * ~positive) / total_negative
    negatives_below = np.cumsum(negatives) - negatives / 2
    positives_above = 1 - np.cumsum(positives) + positives / 2
    area = float((positives * negatives_below).sum())
    as_positive, as_negative = (negatives_below - area) / total_positive, (positives_above - area) / total_negative
    return area, weights * np.where(positive, as_positive[rank], as_negative[rank])
