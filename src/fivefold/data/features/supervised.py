"""Features that are predictions of the target: a category's mean, and a text's score.

A training row gets its value from the other rows alone, or a learner would trust it far more than it deserves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step
from fivefold.core.threads import usable_cores
from fivefold.learners.linear.predictor import LinearPredictor

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

MOST_CLASSES = 16  # the commonest get a feature each
_TEXT_PENALTY, _TEXT_TOLERANCE, _TEXT_STEPS = 0.5, 0.02, 25


class Supervision(NamedTuple):
    targets: Floats  # standardised, a column each
    weights: Floats
    splits: Callable[[], Sequence[tuple[Rows, Rows]]]  # rows to learn from and rows to encode, which never repeat
    has_classes: bool
    turns: Callable[[], Rows] | None = None  # a number for each row; it may learn from rows of a lower one

    @classmethod
    def of(
        cls,
        y: NDArray[Any],
        has_classes: bool,
        weights: Floats,
        splits: Callable[[], Sequence[tuple[Rows, Rows]]],
        turns: Callable[[], Rows] | None = None,
    ) -> "Supervision":
        """For classes, `y` holds their codes. Of two, one is enough."""
        if has_classes:
            sizes = np.bincount(y, weights)
            commonest = np.sort(np.argsort(-sizes, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(sizes))])
            y = y[:, None] == (commonest[1:] if len(commonest) == 2 else commonest)
        targets = y.reshape(len(y), -1) - np.average(y.reshape(len(y), -1), axis=0, weights=weights)
        spread = np.sqrt(np.average(targets**2, axis=0, weights=weights))
        return cls(targets / np.where(spread > 0, spread, 1), weights / weights.mean(), splits, has_classes, turns)

    def out_of_fold(self, predict: Callable[[Rows, Rows], Floats]) -> Floats:
        """A row that no split holds out, such as the earliest in time, gets the overall mean: 0."""
        values = np.zeros_like(self.targets)
        for fit, held_out in self.splits():
            if self.weights[fit].any():
                values[held_out] = predict(fit, held_out)
        return values


@dataclass(eq=False)
class TargetMeans(Step):
    """Each level's mean target less the overall mean, shrunk by how little its rows tell (Micci-Barreca, 2001)."""

    _kind: ClassVar[str] = "target_means"
    _version: ClassVar[int] = 1

    column: int
    means: Floats  # a row for missing, one for each code, and a last one of zeros for later codes

    @classmethod
    def learn(
        cls, X: Floats, column: int, supervision: Supervision, ordered: bool = False
    ) -> tuple["TargetMeans", Floats]:
        levels, (targets, weights, *_) = _levels(X[:, column]), supervision

        def means(rows: Any) -> Floats:
            return _shrunk_means(levels[rows], levels.max() + 2, targets[rows], weights[rows])

        if ordered and supervision.turns:
            return cls(column, means(slice(None))), _running_means(levels, targets, weights, supervision.turns())
        return cls(column, means(slice(None))), supervision.out_of_fold(lambda fit, rest: means(fit)[levels[rest]])

    def apply(self, X: Floats) -> Floats:
        return self.means[np.minimum(_levels(X[:, self.column]), len(self.means) - 1)]

    def _check(self) -> None:
        self._require_array("means", np.float64, (None, None))
        self._require(self.means.size and np.isfinite(self.means).all(), "no means, or one that is not finite")


def _levels(codes: Floats) -> Rows:
    return np.nan_to_num(codes, nan=-1).astype(np.intp) + 1


def _shrunk_means(levels: Rows, n_levels: int, targets: Floats, weights: Floats) -> Floats:
    sums, masses, prior = _tally(levels, n_levels, targets - np.average(targets, axis=0, weights=weights), weights)
    return sums / (masses + prior)


def _running_means(levels: Rows, targets: Floats, weights: Floats, turns: Rows) -> Floats:
    """Each row's mean among the rows of its level whose turn came earlier (Prokhorenkova et al., 2018)."""
    prior, order = _tally(levels, levels.max() + 1, targets, weights)[2], np.lexsort((turns, levels))
    running = np.zeros((len(order) + 1, targets.shape[1] + 1))
    np.cumsum(np.column_stack([weights, weights[:, None] * targets])[order], axis=0, out=running[1:])
    keys = levels[order] * (turns.max() + 1) + turns[order]
    earlier = running[np.searchsorted(keys, keys)] - running[np.searchsorted(levels[order], levels[order])]
    means = np.empty_like(targets)
    means[order] = earlier[:, 1:] / (earlier[:, :1] + prior)
    return means


def _tally(levels: Rows, n_levels: int, targets: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each level's sums and mass, and how many rows the overall mean is worth.

    That is the variance within levels over the variance between them, by one-way ANOVA.
    """
    masses: Any = np.bincount(levels, weights, n_levels)[:, None]
    sums: Any = np.column_stack([np.bincount(levels, weights * target, n_levels) for target in targets.T])
    total, n_seen = masses.sum(), np.count_nonzero(masses)
    explained = (sums**2 / np.maximum(masses, 1e-300)).sum(axis=0)
    within = np.maximum((weights[:, None] * targets**2).sum(axis=0) - explained, 0) / max(total - n_seen, 1)
    between = (explained - (n_seen - 1) * within) / max(total - (masses**2).sum() / total, 1e-9)
    return sums, masses, np.clip(within / np.maximum(between, 1e-9), 0.5, 1000)


def learn_text_scores(matrix: Any, supervision: Supervision) -> tuple[LinearPredictor, Floats]:
    """A rough ridge regression on the n-grams, for learners that cannot take them all; and its scores out of fold."""
    from fivefold.engines.blas import one_blas_thread
    from fivefold.engines.linear.design import Design
    from fivefold.engines.linear.least_squares import LeastSquares

    def fitted(X: Any, targets: Floats, weights: Floats) -> LinearPredictor:
        targets = targets - np.average(targets, axis=0, weights=weights)
        problem = LeastSquares(Design.of(X, weights, True, usable_cores()), targets, weights)
        with one_blas_thread():
            solved = problem.by_conjugate_gradients(
                np.full(targets.shape[1], _TEXT_PENALTY), _TEXT_TOLERANCE, _TEXT_STEPS
            )
        return LinearPredictor(np.ascontiguousarray(solved[0][:, :-1]), solved[0][:, -1].copy(), "identity")

    targets, weights = supervision[:2]
    scores = supervision.out_of_fold(
        lambda fit, rest: fitted(matrix[fit], targets[fit], weights[fit]).scores(matrix[rest])
    )
    return fitted(matrix, targets, weights), scores
