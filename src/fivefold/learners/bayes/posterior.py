"""Bayes' rule, which all the family's classifiers end with: P(c | x) = P(c) P(x | c) / Σ P(c') P(x | c')."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map

Array = NDArray[np.float64]

MOST_CELLS = 2**25  # in all the tables of a model
_CELLS_A_BLOCK = 2**17  # so that a block's temporaries stay in the cache
_LEAST_LOG_ODDS = -700.0  # only the impossible gets probability 0, so that calibration can soften the rest


def log(probabilities: Any) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probabilities, order="C")


def shares(counts: Array, axis: int = -1) -> Array:
    """Counts as probabilities, which are equal where nothing was counted."""
    totals = counts.sum(axis, keepdims=True)
    return np.divide(counts, totals, np.full(counts.shape, 1 / max(1, counts.shape[axis])), where=totals > 0)


def row_blocks(X: Any) -> list[slice]:
    return blocks(X.shape[0], 1 + _CELLS_A_BLOCK * X.shape[0] // (X.size + X.shape[0]))


class BayesPredictor(Predictor):
    log_prior: Array

    @property
    def n_outputs(self) -> int:
        return len(self.log_prior)

    @abstractmethod
    def _add_log_likelihood(self, X: Any, rows: slice, scores: Array) -> None:
        """Add log P(x | c) for these rows of X to `scores`, which is (those rows, classes)."""

    def predict(self, X: Any, n_threads: int = 1) -> Array:
        return self.joint(X, n_threads, normalised=True)

    def joint(self, X: Any, n_threads: int, *, normalised: bool = False) -> Array:
        """log P(c) P(x | c) for each row and class; or, if `normalised`, P(c | x)."""
        scores = np.empty((X.shape[0], self.n_outputs))

        def score(rows: slice) -> None:
            scores[rows] = self.log_prior
            self._add_log_likelihood(X, rows, scores[rows])
            if normalised:
                _normalise(scores[rows], self.log_prior)

        parallel_map(score, row_blocks(X), n_threads)
        return scores

    def _check_prior(self) -> None:
        self._require_array("log_prior", np.float64, (None,))
        self._require((self.log_prior <= 0).all() and np.isfinite(self.log_prior).any(), "impossible priors")


@kernel
def _normalise(scores: Float64Matrix, log_prior: Float64s) -> None:
    """The softmax, in place. A row that every class rules out, or that overflowed, gets the prior."""
    for row in range(len(scores)):
        own, highest, total = scores[row], -math.inf, 0.0
        for label in range(len(own)):
            highest = own[label] if own[label] > highest else highest
        for label in range(len(own)):
            odds = own[label] - highest if abs(highest) < math.inf else log_prior[label]
            own[label] = math.exp(max(odds, _LEAST_LOG_ODDS)) if odds > -math.inf else 0.0
            total += own[label]
        for label in range(len(own)):
            own[label] /= total
