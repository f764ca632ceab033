"""k-means (Lloyd, 1982; MacQueen, 1967). Find k centres c that minimise the error

    Σ weight · min ‖x − c‖²        over the rows x.

A round costs up to rows × columns × k, and `bounded` skips most of that once the centres slow down. The rounds reach a
local minimum, which depends on the start.

Departures: restarts are followed by `swaps`; `stop` chooses the rule for stopping; `batch_size` gives mini-batches.
"""

from typing import Any, ClassVar

import numpy as np

from fivefold.base.estimator import TrainingData
from fivefold.base.parameters import FLAG, NONE, Rule, one_of, seed_from, whole
from fivefold.learners.cluster import mini_batches
from fivefold.learners.cluster.bounded import BoundedRounds
from fivefold.learners.cluster.estimator import Clusterer, Init
from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.predictor import Centres
from fivefold.learners.cluster.rounds import Clustering, Rounds, Stopping, means, run


class KMeans(Clusterer):
    """Parts the rows into `n_clusters` groups, each around its mean.

    `init` is "k-means++", "random", a matrix of centres, or a function of the rows, k and `random_state`. Of `n_init`
    starts the best is kept. The rounds stop at `max_iter`, or by `stop`:

    - "centres": their squared moves sum to at most `tol` times the mean variance of the columns;
    - "reassignments": at most the share `tol` of the rows changed cluster;
    - "error": it fell by at most the share `tol`.

    With `batch_size`, the centres learn from random batches of so many rows.

    Fitted: `cluster_centers_`, `labels_`, `inertia_` (the error), `n_iter_`, and `loss_curve_`, the error by round.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "batch_size": whole(1) | NONE,
        "verbose": whole(0) | FLAG,
        "copy_x": FLAG,
        "algorithm": one_of("lloyd", "elkan"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        stop: str = "centres",
        batch_size: int | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _blank(self, data: TrainingData) -> Centres:
        return self._blank_of_numbers(data.X, absolute=False)

    def _middles(self, points: DensePoints, labels: Array, centres: Array) -> Array:
        return means(points, labels, centres)

    def _stopping(self, points: DensePoints) -> Stopping:
        """The variance comes from one pass."""
        anchor = points.rows([points.weights.argmax()]).astype(np.float64)
        sums = points.sums(np.zeros(len(points.weights), np.int32), anchor)
        return Stopping(self.stop, float(self.tol), int(self.max_iter), sums.variance(), sums.weights[0])

    def _rounds(self, points: DensePoints, centres: Array, spread: float) -> Rounds:
        if isinstance(points.X, np.ndarray):
            return BoundedRounds(points, centres, spread)
        return super()._rounds(points, centres, spread)

    def _best_of_restarts(self, points: DensePoints, blank: Centres) -> Clustering:
        """With mini-batches, the restarts are on a sample, and only their best goes on."""
        if self.batch_size is None:
            return super()._best_of_restarts(points, blank)
        random = np.random.default_rng(seed_from(self.random_state))
        sample = mini_batches.sample_of(points, int(self.n_clusters), random)
        is_one = self._n_starts() == 1
        start = self._start(sample, blank, random) if is_one else super()._best_of_restarts(sample, blank).centres
        stopping = self._stopping(sample)._replace(total_weight=float(points.weights.sum()))
        rounds = mini_batches.MiniBatchRounds(points, sample, start, int(self.batch_size), stopping.spread, random)
        return run(rounds, stopping)
