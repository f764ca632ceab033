"""The rounds of k-means on dense rows. The clusters are those of `rounds.PlainRounds`, found with less work.

`rivals` skips the distances that cannot matter, and only rows that change cluster update the sums. It skips most when
the rows of a tile have the same few rivals, so once the clusters take shape, rows are sorted by their two nearest
centres.
"""

import numpy as np

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, FloatMatrix, Int32s, Int64Matrix, Int64s
from fivefold.core.threads import parallel_map
from fivefold.engines.spatial import tiles
from fivefold.engines.spatial.tiles import MOST_LANES, Scratch
from fivefold.learners.cluster import rivals
from fivefold.learners.cluster.points import Array, DensePoints, Sums
from fivefold.learners.cluster.rivals import STEP, Rivals, Rows
from fivefold.learners.cluster.rounds import Change, revive

_FREE_SLACK_CELLS = 2**26
_FALL_BEFORE_RESUMMING = 1e-4  # far rows that passed through a cluster leave their rounding in its sums
_SHARE_REASSIGNED_TO_SORT = 0.1
_MOST_RUNNERS_UP = 256  # that the sort tells apart
_FEWEST_ROWS_A_CLUSTER_TO_SORT = 8 * MOST_LANES


class BoundedRounds:
    def __init__(self, points: DensePoints, centres: Array, spread: float) -> None:
        self._points, self._spread, self._rivals, X, k = points, spread, Rivals.of(centres), points.X, len(centres)
        self.centres, self._order = self._rivals.centres, np.empty(0, np.int64)
        self._shards = [(span, Scratch.of(X, self._rivals.moves)) for span in points.shards(k)]
        self._n_threads = tiles.threads_for(X.size * (4 + k // 2), points.n_threads)
        packed, labels = tiles.empty_tiles(X, len(X)), np.zeros(len(X) + MOST_LANES, np.int32)
        weights, no_slack = points.weights[: len(X) * points.is_weighted], np.empty((0, 0), X.dtype)
        self._rows = Rows(packed, np.empty(len(labels), X.dtype), labels, labels[:0], weights, no_slack)
        affords_slack = len(packed) * k <= max(_FREE_SLACK_CELLS, X.size)
        self._will_sort = affords_slack and 2 < k <= len(X) // _FEWEST_ROWS_A_CLUSTER_TO_SORT
        self._pack()
        self._anchors, self._sums = np.empty((0, 0)), Sums.zeros(centres)
        self._reassign()
        self._sum_afresh()
        self._enough_to_sort = _SHARE_REASSIGNED_TO_SORT * self._sums.weights.sum()

    def advance(self) -> Change:
        if len(self._rows.runners_up) and not self._will_sort:
            self._sort()
        self._will_sort &= not len(self._rows.runners_up)
        if self.error < _FALL_BEFORE_RESUMMING * self._summed_error:
            self._sum_afresh()
        means = self.centres.copy()
        fall, n_empty = _move_to_means(self._sums, self._anchors, means)
        if n_empty:
            revive(self._points, means, self._sums.counts == 0, self._points.nearest(self.centres).costs, self._spread)
        movement = rivals.move_to(self._rivals, means)
        reassigned, further_fall = self._reassign()
        self.error -= fall + further_fall
        if self._will_sort and reassigned < self._enough_to_sort:
            self._rows = self._rows._replace(runners_up=np.empty_like(self._rows.labels))  # the next round fills them
        return Change(movement, reassigned, fall + further_fall)

    def finish(self) -> tuple[Array, float]:
        return self._sum_afresh(), self.error

    def _pack(self) -> None:
        X, origin = self._points.X, self._rivals.origin

        def pack(shard: tuple[slice, Scratch]) -> None:
            scratch = shard[1]._replace(chosen=np.zeros(1, np.int32))
            rivals.pack_rows(X, self._order, shard[0].start, shard[0].stop, origin, scratch, self._rows)

        parallel_map(pack, self._shards, self._n_threads)

    def _sort(self) -> None:
        rows, n_rows, k = self._rows, len(self._points.X), len(self.centres)
        self._order = order = np.empty(n_rows, np.int64)
        starts = np.zeros((k, 1 << min(k - 1, _MOST_RUNNERS_UP - 1).bit_length()), np.int64)
        _sort_by_pair(rows.labels, rows.runners_up, starts, order)
        slack = np.zeros((len(rows.tiles), k + -k % STEP), rows.tiles.dtype)
        slack[:, k:] = np.inf
        weights = rows.weights[order[: len(rows.weights)]]
        self._rows = rows._replace(runners_up=rows.runners_up[:0], weights=weights, slack=slack)
        self._pack()

    def _sum_afresh(self) -> Array:
        """Returns the labels, in the order of X."""
        labels = self._rows.labels[: len(self._points.X)].copy()
        labels[self._order] = self._rows.labels[: len(self._order)]
        self._anchors = self.centres.astype(np.float64)
        self._sums = self._points.sums(labels, self._anchors)
        self.error = self._summed_error = float(self._sums.squares.sum())
        return labels

    def _reassign(self) -> tuple[float, float]:
        def of_shard(shard: tuple[slice, Scratch], sums: Sums) -> tuple[float, float]:
            return rivals.reassign(
                self._rows, shard[0].start, shard[0].stop, self._rivals, self._anchors, shard[1], sums
            )

        if len(self._shards) == 1:
            return of_shard(self._shards[0], self._sums)
        jobs = [(shard, Sums.zeros(self.centres)) for shard in self._shards]
        changes = parallel_map(lambda job: of_shard(*job), jobs, self._n_threads)
        self._sums = self._sums.plus(*(sums for _, sums in jobs))
        return sum(weight for weight, _ in changes), sum(fall for _, fall in changes)


@kernel
def _move_to_means(sums: Sums, anchors: Float64Matrix, centres: FloatMatrix) -> tuple[float, int]:
    """Returns the fall of the error, and how many clusters are empty.

    A cluster's error is that about its mean, plus its weight times the centre's squared distance from the mean.
    """
    fall, n_empty = 0.0, 0
    for centre in range(len(centres)):
        n_empty += sums.counts[centre] == 0
        for column in range(centres.shape[1] if sums.counts[centre] > 0 and sums.weights[centre] > 0 else 0):
            mean = anchors[centre, column] + sums.offsets[centre, column] / sums.weights[centre]
            before = centres[centre, column] - mean
            centres[centre, column] = mean
            fall += sums.weights[centre] * (before * before - (centres[centre, column] - mean) ** 2)
    return fall, n_empty


@kernel
def _sort_by_pair(labels: Int32s, runners_up: Int32s, starts: Int64Matrix, order: Int64s) -> None:
    """A counting sort, of the labels in place. `starts` is zeros, with a row for each label."""
    width, end = starts.shape[1], 0
    for row in range(len(order)):
        starts[labels[row], runners_up[row] & (width - 1)] += 1
    for label in range(len(starts)):
        for other in range(width):
            starts[label, other], end = end, end + starts[label, other]
    for row in range(len(order)):
        label, other = labels[row], runners_up[row] & (width - 1)
        order[starts[label, other]] = row
        starts[label, other] += 1
    for label in range(len(starts)):
        for row in range(starts[label - 1, width - 1] if label else 0, starts[label, width - 1]):
            labels[row] = label
    for row in range(len(order), len(labels)):
        labels[row] = labels[len(order) - 1]
