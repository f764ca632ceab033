"""From a score for each pair of classes to votes and probabilities. A positive score favours the pair's first class."""

import numpy as np

from fivefold.learners.svm.kernels import Array

_LARGEST_LOG_ODDS = 30.0
_ROUGH_SLOPE = 2.0  # a row on the margin is then right with probability 0.88


def _table(scores: Array, n_classes: int) -> Array:
    """(rows, classes, classes): each class's score against each other."""
    first, second = np.triu_indices(n_classes, 1)
    table = np.zeros((len(scores), n_classes, n_classes))
    table[:, first, second], table[:, second, first] = scores, -scores
    return table


def votes(scores: Array, n_classes: int) -> Array:
    """Each class's wins, plus its total score squeezed into ±1/3, which only breaks ties."""
    table = _table(np.clip(scores, -1e100, 1e100), n_classes)
    wins = ((table > 0) | ((table == 0) & ~np.tri(n_classes, dtype=bool))).sum(axis=2)
    totals = table.sum(axis=2)
    return wins + totals / (3 * (np.abs(totals) + 1))


def rough_probabilities(scores: Array, n_classes: int) -> Array:
    """By the rule of Price, Knerr, Personnaz and Dreyfus (1995), but with the winner of the vote always on top."""
    bound = _LARGEST_LOG_ODDS / _ROUGH_SLOPE
    shares = 1 / np.exp(-_ROUGH_SLOPE * _table(np.clip(scores, -bound, bound), n_classes)).sum(axis=2)
    winners = votes(scores, n_classes).argmax(axis=1) if n_classes > 2 else (scores[:, 0] < 0).astype(np.intp)
    shares[np.arange(len(shares)), winners] = shares.max(axis=1) * (1 + 1e-12)
    return shares / shares.sum(axis=1, keepdims=True)


def coupled_probabilities(log_odds: Array, n_classes: int) -> Array:
    """The p that minimises Σ (r[j, i] p[i] - r[i, j] p[j])², for pairs' probabilities r (Wu, Lin and Weng, 2004)."""
    wins = 1 / (1 + np.exp(-_table(np.clip(log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS), n_classes)))
    if n_classes == 2:
        return np.column_stack([wins[:, 0, 1], wins[:, 1, 0]])
    each = np.arange(n_classes)
    wins[:, each, each] = 0
    losses = np.ascontiguousarray(wins.transpose(0, 2, 1))
    matrix = -wins * losses
    matrix[:, each, each] = np.square(losses).sum(axis=2)
    # Given Σ p = 1, a constant added to the matrix moves no minimum, and makes it regular.
    shares = np.maximum(np.linalg.solve(matrix + 1, np.ones(n_classes)), np.exp(-_LARGEST_LOG_ODDS))
    return shares / shares.sum(axis=1, keepdims=True)
