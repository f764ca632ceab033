"""k-medians (Bradley, Mangasarian and Street, 1997). Find k centres c that minimise

    Σ weight · min ‖x − c‖₁        over the rows x.

The best centre of a cluster is then the median of each column, which a few far rows hardly move. A round costs
rows × columns × k.
"""

from itertools import pairwise

import numpy as np

from fivefold.base.estimator import TrainingData
from fivefold.core.threads import parallel_map
from fivefold.engines.spatial.tiles import threads_for
from fivefold.learners.cluster.estimator import Clusterer, Init
from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.predictor import Centres


class KMedians(Clusterer):
    """Parts the rows into `n_clusters` groups by Manhattan distance, each around its medians.

    The parameters and the fitted attributes are those of `KMeans`, with absolute differences in the place of squares.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        n_init: int | str = 5,
        max_iter: int = 300,
        tol: float = 1e-4,
        stop: str = "centres",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _blank(self, data: TrainingData) -> Centres:
        return self._blank_of_numbers(data.X, absolute=True)

    def _middles(self, points: DensePoints, labels: Array, centres: Array) -> Array:
        order = np.argsort(labels.astype(np.min_scalar_type(len(centres))), kind="stable")
        order = order[points.weights[order] > 0]
        members = [
            order[start:stop] for start, stop in pairwise(np.searchsorted(labels[order], range(len(centres) + 1)))
        ]

        def middle(cluster: int) -> Array:
            if not len(rows := members[cluster]):
                return centres[cluster]
            return _medians(points.X[rows].T.copy(), points.weights[rows] if points.is_weighted else None)

        n_threads = threads_for(32 * points.X.size, points.n_threads)
        return np.array(parallel_map(middle, range(len(centres)), n_threads), centres.dtype)


def _medians(columns: Array, weights: Array | None) -> Array:
    """Of each row of `columns`, which may be overwritten. Where half the weight lies each side of a gap, its middle."""
    if weights is None:
        columns.sort(axis=1)  # in SIMD, and quicker than selecting
        return (columns[:, (columns.shape[1] - 1) // 2] + columns[:, columns.shape[1] // 2]) / 2
    order = np.argsort(columns, axis=1)
    below, each = np.cumsum(weights[order], axis=1), np.arange(len(columns))
    shares = below / below[:, -1:]
    low, high = (order[each, (shares >= half).argmax(axis=1)] for half in (0.5 - 1e-12, 0.5 + 1e-12))
    return (columns[each, low] + columns[each, high]) / 2
