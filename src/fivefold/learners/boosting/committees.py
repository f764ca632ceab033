"""Fitted AdaBoost: a weighted vote of classifiers, or a weighted median of regressors.

A vote of trees is itself a sum of trees, and is stored as one. A median is not a sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.ensemble import TreeEnsemble, to_probabilities
from fivefold.engines.trees.nodes import LEAF, join

Array = NDArray[np.float64]

_CELLS_A_BLOCK = 2**18


@dataclass(eq=False)
class _Committee(Predictor):
    members: list[Predictor]
    weights: Array

    @property
    def n_inputs(self) -> int:
        return self.members[0].n_inputs

    def _check(self) -> None:
        self._require(isinstance(self.members, list) and self.members, "no members")
        self._require(all(isinstance(member, Predictor) for member in self.members), "a member that cannot predict")
        self._require(all(member.n_inputs == self.n_inputs for member in self.members), "members of different widths")
        self._require_array("weights", np.float64, (None,))
        self._require(np.all(self.weights >= 0) and 0 < self.weights.sum() < np.inf, "weights that are not positive")


@dataclass(eq=False)
class Vote(_Committee):
    """Each member votes for its most probable class."""

    _kind: ClassVar[str] = "weighted_vote"
    _version: ClassVar[int] = 1

    @property
    def n_outputs(self) -> int:
        return self.members[0].n_outputs

    def scores(self, X: Any, n_threads: int = 1) -> Array:
        shares = zip(self.members, self.weights / self.weights.sum(), strict=True)
        return np.asarray(sum(ballots(member.predict(X, n_threads)) * share for member, share in shares))

    def predict(self, X: Any, n_threads: int = 1) -> Array:
        return to_probabilities(self.scores(X, n_threads))

    def _check(self) -> None:
        super()._check()
        self._require(len(self.weights) == len(self.members), "weights that do not fit its members")
        self._require(all(member.n_outputs == self.n_outputs > 1 for member in self.members), "unlike classes")


@dataclass(eq=False)
class Median(_Committee):
    """There is a weight for each output of each member, so that one member can hold many trees."""

    _kind: ClassVar[str] = "weighted_median"
    _version: ClassVar[int] = 1

    @property
    def n_outputs(self) -> int:
        return 1

    def opinions(self, X: Any) -> Array:
        """(rows, weights)."""
        return np.hstack([member.predict(X) for member in self.members])

    def predict(self, X: Any, n_threads: int = 1) -> Array:
        def median(rows: slice) -> Array:
            return weighted_median(self.opinions(X[rows]), self.weights)

        pieces = blocks(X.shape[0], 1 + _CELLS_A_BLOCK // len(self.weights))
        return np.concatenate(parallel_map(median, pieces, n_threads))[:, None]

    def _check(self) -> None:
        super()._check()
        n_opinions = sum(member.n_outputs for member in self.members)
        self._require(len(self.weights) == n_opinions, "weights that do not fit its members")


def ballots(probabilities: Array) -> Array:
    """SAMME's scores for a vote for each row's most probable class: 1 for it and -1 / (K - 1) for the others, all over
    K - 1, ready for the softmax. Two classes have one score: the second's less the first's."""
    votes, others = probabilities.argmax(axis=1)[:, None], probabilities.shape[1] - 1
    if others == 1:
        return 4.0 * votes - 2.0
    return np.where(votes == np.arange(others + 1), 1 / others, -1 / others**2)


def weighted_median(opinions: Array, weights: Array) -> Array:
    """In each row, the least opinion that has half the weight at or below it."""
    order, rows = np.argsort(opinions, axis=1, kind="stable"), np.arange(len(opinions))
    below = np.cumsum(weights[order], axis=1)
    return opinions[rows, order[rows, np.argmax(below >= below[:, -1:] / 2, axis=1)]]


def vote_of_trees(trees: Sequence[TreeEnsemble], weights: Array) -> TreeEnsemble:
    """The same function as a `Vote` of single trees."""
    values = [ballots(tree.values) * share for tree, share in zip(trees, weights / weights.sum(), strict=True)]
    n_scores = values[0].shape[1]
    return _joined(trees, values, n_scores, "logistic" if n_scores == 1 else "softmax")


def median_of_trees(trees: Sequence[TreeEnsemble], weights: Array) -> Median:
    """Its one member has an output for each tree."""
    return Median([_joined(trees, [tree.values for tree in trees], len(trees), "sum")], weights)


def _joined(trees: Sequence[TreeEnsemble], values: Sequence[Array], n_scores: int, link: str) -> TreeEnsemble:
    """Single trees end to end, each with new values in the place of its own."""
    parts, tables, n_values = [], [], 0
    for tree, own in zip(trees, values, strict=True):
        is_leaf, left = tree.feature == LEAF, tree.left.copy()
        tables.append(own[left[is_leaf]])
        left[is_leaf] = n_values + np.arange(len(tables[-1]))
        parts.append(tree.nodes._replace(left=left))
        n_values += len(tables[-1])
    cover = np.concatenate([tree.cover for tree in trees])
    return TreeEnsemble(*join(parts), cover, np.concatenate(tables), np.zeros(n_scores), link, trees[0].n_features)
