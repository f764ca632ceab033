"""The rounds of k-means on dense rows. The clusters are those of `rounds.PlainRounds`, found with less work.

`rivals` skips the distances that cannot matter, and only rows that change cluster update the sums. It skips most when
the rows of a tile have the same few rivals, so once the clusters take shape, rows are sorted by their two nearest
centres.
"""

import numpy as np

from fivefold.core.kernel import kernel
from fivefold.core.spans import Int32s, Int64Matrix, Int64s
from fivefold.core.threads import parallel_map
from fivefold.engines.spatial import tiles
from fivefold.engines.spatial.tiles import MOST_LANES, Scratch
from fivefold.learners.cluster import rivals
from fivefold.learners.cluster.points import Array, DensePoints, Sums
from fivefold.learners.cluster.rivals import STEP, Rivals, Rows
from fivefold.learners.cluster.rounds import Change, revive

_FREE_SLACK_CELLS = 2**26
_FALL_BEFORE_RESUMMING = 1e-4  # far rows that passed through a cluster leave their rounding in its sums
_SHARE_REASSIGNED_TO_SORT = 0.2
_MOST_RUNNERS_UP = 256  # that the sort tells apart
_FEWEST_ROWS_A_CLUSTER_TO_SORT = MOST_LANES // 2


class BoundedRounds:
    def __init__(self, points: DensePoints, centres: Array, spread: float) -> None:
        self._points, self._spread, self.centres, X, k = points, spread, centres, points.X, len(centres)
        self._shards, self._n_threads = points.shards(k), tiles.threads_for(X.size * (4 + k // 2), points.n_threads)
        self._origin, self._order = centres.mean(axis=0, keepdims=True), np.empty(0, np.int64)
        packed, labels = tiles.empty_tiles(X, len(X)), np.zeros(len(X) + MOST_LANES, np.int32)
        weights, no_slack = points.weights[: len(X) * points.is_weighted], np.empty((0, 0), X.dtype)
        self._rows = Rows(packed, np.empty(len(labels), X.dtype), labels, labels[:0], weights, no_slack)
        affords_slack = len(packed) * k <= max(_FREE_SLACK_CELLS, X.size)
        self._will_sort = affords_slack and 2 < k <= len(X) // _FEWEST_ROWS_A_CLUSTER_TO_SORT
        self._pack()
        self._anchors, self._sums = np.empty((0, 0)), Sums.zeros(centres)
        self._reassign(np.zeros(k))
        self._sum_afresh()

    def advance(self) -> Change:
        if len(self._rows.runners_up) and not self._will_sort:
            self._sort()
        self._will_sort &= not len(self._rows.runners_up)
        if self.error < _FALL_BEFORE_RESUMMING * self._summed_error:
            self._sum_afresh()
        before, sums = self.centres, self._sums
        is_empty = sums.counts == 0
        means = np.where(is_empty[:, None], before, sums.means(self._anchors))
        self.centres = means.astype(before.dtype)
        # A cluster's error is that about its mean, plus its weight times the centre's squared distance from the mean.
        fall = (sums.weights * (np.square(before - means) - np.square(self.centres - means)).sum(axis=1)).sum()
        if is_empty.any():
            revive(self._points, self.centres, is_empty, self._points.nearest(before).costs, self._spread)
        change = self._reassign(np.sqrt(np.square(self.centres - before, dtype=np.float64).sum(axis=1)))
        self.error -= fall + change.fall
        if self._will_sort and change.reassigned < _SHARE_REASSIGNED_TO_SORT * sums.weights.sum():
            self._rows = self._rows._replace(runners_up=np.empty_like(self._rows.labels))  # the next round fills them
        return Change(change.reassigned, fall + change.fall)

    def finish(self) -> tuple[Array, float]:
        return self._sum_afresh(), self.error

    def _pack(self) -> None:
        X = self._points.X

        def pack(span: slice) -> None:
            rivals.pack_rows(
                X, self._order, span.start, span.stop, self._origin, Scratch.of(X, self._origin), self._rows
            )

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

    def _reassign(self, moves: Array) -> Change:
        X, those = self._points.X, Rivals.of(self.centres, self._origin, moves)

        def of_shard(span: slice) -> tuple[Sums, tuple[float, float]]:
            sums, scratch = Sums.zeros(self.centres), Scratch.of(X, those.moves)
            return sums, rivals.reassign(self._rows, span.start, span.stop, those, self._anchors, scratch, sums)

        sums, changes = zip(*parallel_map(of_shard, self._shards, self._n_threads), strict=True)
        self._sums = self._sums.plus(*sums)
        return Change(sum(weight for weight, _ in changes), sum(fall for _, fall in changes))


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
