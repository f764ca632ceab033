"""How alike two ways of grouping the same rows are, whatever the groups are called."""

import math
from typing import Any

import numpy as np

from fivefold.metrics._information import entropy_of, gain_of
from fivefold.metrics._inputs import require_choice
from fivefold.metrics._labels import Codes, as_labels

_AVERAGES = {"arithmetic": lambda a, b: (a + b) / 2, "geometric": lambda a, b: math.sqrt(a * b), "min": min, "max": max}


def _groupings(labels_true: Any, labels_pred: Any) -> tuple[Codes, Codes]:
    truth = as_labels("labels_true", labels_true).codes
    return truth, as_labels("labels_pred", labels_pred, len(truth)).codes


def _pairs_together(codes: Codes) -> int:
    sizes = np.unique(codes, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The pairs of rows that both put together, above what chance would give, over the most that there could be.

    1 for the same groups, and about 0 for unrelated ones (Hubert and Arabie, 1985).
    """
    truth, found = _groupings(labels_true, labels_pred)
    first, second, both = map(_pairs_together, (truth, found, truth * (found.max() + 1) + found))
    n_pairs = math.comb(len(truth), 2)
    if first == second == both:
        return 1.0
    return 2 * (both * n_pairs - first * second) / ((first + second) * n_pairs - 2 * first * second)


def normalized_mutual_info_score(labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic") -> float:
    """The mutual information of the two groupings over an average of their entropies: from 0 to 1."""
    require_choice("average_method", average_method, *_AVERAGES)
    truth, found = _groupings(labels_true, labels_pred)
    ones = np.ones(len(truth))
    entropies = entropy_of([truth], ones), entropy_of([found], ones)
    if not all(entropies):
        return float(not any(entropies))  # one group agrees only with one group
    return float(gain_of(truth, found, ones) / _AVERAGES[average_method](*entropies))  # type: ignore[operator]
