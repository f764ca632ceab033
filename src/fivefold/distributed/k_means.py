"""k-means by Lloyd's rounds, with each cluster's sums added up over shards: one exchange a round."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fivefold.core.errors import InputError
from fivefold.distributed.cluster import cancelling, gathered, submitted
from fivefold.distributed.shards import Floats, Shards
from fivefold.learners.cluster.points import Array, DensePoints, Sums
from fivefold.learners.cluster.predictor import Centres
from fivefold.learners.cluster.rounds import Change, Stopping, movement_of, revive, run

_MOST_LABELS = 50_000_000


@dataclass
class _Rows:
    points: DensePoints

    def __sizeof__(self) -> int:
        return int(self.points.X.nbytes + self.points.weights.nbytes)


class _Round(NamedTuple):
    sums: Sums
    error: float
    reassigned: float
    farthest: Array  # rows, for clusters that are empty
    costs: Array  # theirs


def _kept(X: Any, _y: None, weights: Floats, _number: int, blank: Centres) -> _Rows:
    return _Rows(blank.points(X, weights, 1))


def _round(rows: _Rows, centres: Array, before: Array | None) -> _Round:
    points = rows.points
    labels, costs = points.nearest(centres)
    reassigned = 0.0 if before is None else points.error(labels != points.nearest(before).labels)
    sums, counted = (
        points.sums(labels, np.ascontiguousarray(centres, np.float64)),
        np.where(points.weights > 0, costs, 0),
    )
    far = np.sort(np.argpartition(-counted, min(len(centres), len(counted)) - 1)[: len(centres)])
    return _Round(sums, points.error(costs), reassigned, points.rows(far), counted[far])


def _labels(rows: _Rows, centres: Array) -> Array:
    return rows.points.nearest(centres).labels


class _ShardedRounds:
    def __init__(
        self, shards: Shards, held: list[Any], sample: DensePoints, centres: Array, stopping: Stopping
    ) -> None:
        self._client, self._held, self._sample, self._stopping = shards.client, held, sample, stopping
        self._has_labels = sum(shards.sizes) == shards.n_rows <= _MOST_LABELS
        self._move_to(centres, None)

    def _move_to(self, centres: Array, before: Array | None) -> None:
        self._parts = gathered(self._client, submitted(self._client, _round, self._held, centres, before))
        self.centres, self.error = centres, sum(part.error for part in self._parts)
        self.sums = Sums.plus(*(part.sums for part in self._parts))

    def advance(self) -> Change:
        before, error = self.centres, self.error
        centres = self.sums.means(before.astype(np.float64)).astype(before.dtype)
        if (is_empty := self.sums.counts == 0).any():
            far = DensePoints(np.vstack([part.farthest for part in self._parts]), None, self._sample.measure, 1)
            revive(far, centres, is_empty, np.concatenate([part.costs for part in self._parts]), self._stopping.spread)
        self._move_to(centres, before if self._stopping.by == "reassignments" else None)
        return Change(
            movement_of(self._sample, before, centres), sum(part.reassigned for part in self._parts), error - self.error
        )

    def finish(self) -> tuple[Array, float]:
        parts = gathered(self._client, submitted(self._client, _labels, self._held * self._has_labels, self.centres))
        return np.concatenate([np.empty(0, np.int32), *parts]), self.error


def fit_k_means(estimator: Any, shards: Shards) -> None:
    """Unless they are given, the centres start from a whole fit to the sample, restarts included."""
    sample, k = shards.sample, estimator.n_clusters
    if len(sample.X) < k:
        raise InputError(f"X has n_samples={shards.n_rows}, too few for n_clusters={k}; ask for fewer")
    blank = estimator._blank(sample)
    points = blank.points(sample.X, sample.weights, 1)
    if isinstance(estimator.init, str) or callable(estimator.init):
        start = clone(estimator).fit(sample.X, sample_weight=sample.weights)._predictor.centres
    else:
        start = estimator._start(points, blank, None)
    with cancelling(shards.mapped(_kept, blank)) as held:
        stopping = estimator._stopping(points)
        sums = _ShardedRounds(shards, held, points, points.rows([0]), stopping).sums
        stopping = stopping._replace(spread=sums.variance(), total_weight=sums.weights[0])
        best = run(rounds := _ShardedRounds(shards, held, points, start, stopping), stopping)
    estimator._store(best, blank, rounds.sums.weights)
    if not len(best.labels):
        del estimator.labels_
