"""Label spreading (Zhou, Bousquet, Lal, Weston and Schölkopf, 2004).

With Y the given labels, find the scores F that minimise

    α/2 Σ w ‖F(i) / √d(i) − F(j) / √d(j)‖²  +  (1 − α) ‖F − Y‖²        over the edges of a graph, with weights w and
    degrees d.

So neighbours agree, and labels cross dense regions but not the gaps between them. Finding the neighbours costs up to
rows² × columns, and the memory is rows × `n_neighbors`.

Departures: the graph is always sparse and symmetric, and each row's weights go by its own distances. Each class's
scores are scaled to its share of the labels (Zhu, Ghahramani and Lafferty, 2003), or the class with the best connected
label would take most rows. A row that no label reaches takes the distribution of the nearest that one does.
"""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fivefold.base import catalog
from fivefold.base.parameters import NONE, Rule, one_of, real, whole
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.engines.spatial.index import NeighborIndex
from fivefold.learners.neighbors.predictor import NeighborMean
from fivefold.learners.semi_supervised.labels import NO_LABEL, SemiSupervised
from fivefold.learners.semi_supervised.spreading import Floats, nearest_reached, spread

_LEAST_WEIGHT = 1e-12


class LabelSpreading(SemiSupervised):
    """Spreads labels over a graph that joins each row to its `n_neighbors` nearest. Put the columns on one scale.

    `alpha` is how much a row heeds its neighbours against its own label; by default nearly 1 for few labels, and less
    for many. An edge's weight falls with its length against that to the row's last neighbour; with `kernel="rbf"` it is
    exp(−`gamma` length²). A new row gets the mean of its neighbours' distributions, the nearer counting more.

    Fitted: `label_distributions_` and `transduction_` for the training rows, `alpha_` and `n_iter_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "kernel": one_of("knn", "rbf"),
        "gamma": real(0),
        "n_neighbors": whole(1),
        "alpha": real(0, 1, "()") | NONE,
        "max_iter": whole(1),
        "tol": real(0),
    }

    def __init__(
        self,
        kernel: str = "knn",
        *,
        gamma: float = 20,
        n_neighbors: int = 7,
        alpha: float | None = None,
        max_iter: int = 300,
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def _inputs(self) -> tuple[catalog.Input, ...]:
        """The catalog leaves this out, so that `train` sends a few dense columns for a text."""
        return ("sparse",)

    def fit(self, X: Any, y: Any) -> Self:
        """`y` has -1 or a missing value for a row without a label."""
        X, codes, _, _ = self._training_data(X, y)
        n_threads, given = thread_count(self.n_jobs), np.flatnonzero(codes != NO_LABEL)
        index = NeighborIndex.of(X, "euclidean", n_threads=n_threads)
        seeds = np.zeros((len(codes), len(self.classes_)))
        seeds[given, codes[given]] = 1
        self.alpha_ = float(self.alpha or np.clip(1 - len(given) / len(codes), 0.2, 0.99))
        scores, self.n_iter_ = seeds, 1
        if index.n_rows > 1:
            weights, lengths = self._graph(index, n_threads)
            scores, self.n_iter_ = spread(weights, seeds, self.alpha_, self.tol, self.max_iter, n_threads)
            scores = _filled(_balanced(scores, seeds), lengths, X, n_threads)
        self.label_distributions_ = scores / scores.sum(axis=1, keepdims=True)
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        self._predictor = NeighborMean(index, int(self.n_neighbors), True, self.label_distributions_.T.copy())
        return self

    def _graph(self, index: NeighborIndex, n_threads: int) -> tuple[Any, Any]:
        """Its weights, and its lengths, which are never 0."""
        distances, rows = index.nearest(None, min(self.n_neighbors, index.n_rows - 1), n_threads)
        if not np.isfinite(distances).all():
            raise InputError("X is too large to measure distances in; rescale it")
        relative = np.divide(distances, distances[:, -1:], out=np.zeros(distances.shape), where=distances > 0)
        with np.errstate(over="ignore"):
            exponents = 4 * np.square(relative) if self.kernel == "knn" else self.gamma * np.square(distances)
        starts, shape = np.arange(len(rows) + 1) * rows.shape[1], (len(rows), len(rows))
        weights, lengths = (
            sparse.csr_array((cells.ravel(), rows.ravel().copy(), starts), shape)
            for cells in (np.maximum(np.exp(-exponents), _LEAST_WEIGHT), distances + np.finfo(float).tiny)
        )
        return weights + weights.T, lengths.maximum(lengths.T)


def _balanced(scores: Floats, seeds: Floats) -> Floats:
    """Each class's scores, scaled to sum to its number of labels."""
    scores = np.where(scores.any(axis=1, keepdims=True), scores, seeds)
    return scores * (seeds.sum(axis=0) / np.maximum(scores.sum(axis=0), np.finfo(float).tiny))


def _filled(scores: Floats, lengths: Any, X: Any, n_threads: int) -> Floats:
    """A row without scores takes those of the nearest with some: along the graph, or failing that across the gap."""
    if (is_reached := scores.sum(axis=1) > 0).all():
        return scores
    sources = nearest_reached(lengths, is_reached)
    if len(cut_off := np.flatnonzero(sources < 0)):
        connected = np.flatnonzero(sources >= 0)
        nearest = NeighborIndex.of(X[connected], "euclidean").nearest(X[cut_off], 1, n_threads)[1][:, 0]
        sources[cut_off] = sources[connected[nearest]]
    return scores[np.where(is_reached, np.arange(len(scores)), sources)]
