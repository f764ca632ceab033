"""Mini-batch k-means (Sculley, 2010): each centre is the running mean of the rows that were ever given to it.

A round is up to a hundred random batches. It is judged on a fixed sample, so its error is an estimate, and may rise.
"""

import numpy as np

from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.rounds import Change, movement_of, revive

_MOST_BATCHES_A_ROUND = 100
_MOST_IDLE_ROUNDS = 3  # with no new least error: the noise of the batches then outweighs what they teach
_FEWEST_SAMPLED_ROWS, _SAMPLED_ROWS_A_CLUSTER = 10_000, 30


def sample_of(points: DensePoints, k: int, random: np.random.Generator) -> DensePoints:
    """The rows to start from and to judge by."""
    weighted, size = np.flatnonzero(points.weights), max(_FEWEST_SAMPLED_ROWS, _SAMPLED_ROWS_A_CLUSTER * k)
    return points if len(weighted) <= size else points.subset(np.sort(random.choice(weighted, size, replace=False)))


class MiniBatchRounds:
    def __init__(
        self,
        points: DensePoints,
        sample: DensePoints,
        centres: Array,
        size: int,
        spread: float,
        random: np.random.Generator,
    ) -> None:
        self._points, self._sample, self._spread, self._random = points, sample, spread, random
        self._size = min(size, len(points.weights))
        self._scale = points.weights.sum() / sample.weights.sum()
        self._seen, self.centres = np.zeros(len(centres)), centres
        self._judge()
        self._least, self._n_idle = self.error, 0

    def advance(self) -> Change:
        labels, error, n_rows = self._labels, self.error, len(self._points.weights)
        centres = (before := self.centres).astype(np.float64)
        self._seen /= 2  # so that the rows taken while the centres were far off fade
        for _ in range(min(_MOST_BATCHES_A_ROUND, -(-n_rows // self._size))):
            batch = self._points.subset(self._random.integers(n_rows, size=self._size))
            sums = batch.sums(batch.nearest(centres.astype(self.centres.dtype)).labels, centres)
            self._seen += sums.weights
            centres = sums._replace(weights=self._seen).means(centres)
        self.centres = centres.astype(self.centres.dtype)
        if (is_empty := np.bincount(labels, self._sample.weights, len(centres)) == 0).any():
            revive(self._sample, self.centres, is_empty, self._costs, self._spread)
            self._seen[is_empty] = 0
        self._judge()
        self._least, self._n_idle = (self.error, 0) if self.error < self._least else (self._least, self._n_idle + 1)
        reassigned = self._scale * self._sample.error(labels != self._labels)
        return Change(
            movement_of(self._points, before, self.centres),
            reassigned,
            error - self.error,
            is_last=self._n_idle == _MOST_IDLE_ROUNDS,
        )

    def finish(self) -> tuple[Array, float]:
        labels, costs = self._points.nearest(self.centres)
        return labels, self._points.error(costs)

    def _judge(self) -> None:
        self._labels, self._costs = self._sample.nearest(self.centres)
        self.error = self._scale * self._sample.error(self._costs)
