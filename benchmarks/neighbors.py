"""Exact neighbours, with the fit or the building of the index timed too. Quality is how exact the answers are."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.harness import OURS, THREADS, Race
from benchmarks.workloads import Data, fashion

_K = 10
_CHECKED_QUERIES = 200


def _with_truth(X: Any, queries: Any) -> Data:
    """`y_test` holds, for the first queries, the squared distance to the last true neighbour."""
    from scipy.spatial.distance import cdist

    checked = queries[:_CHECKED_QUERIES]
    nearest = [np.sort(cdist(checked, part, "sqeuclidean"))[:, :_K] for part in np.array_split(X, 1 + X.size // 2**17)]
    return Data(X, None, queries, np.sort(np.hstack(nearest))[:, _K - 1])


def _pictures(rows: int, seed: int) -> Data:
    data = fashion(rows, seed)
    return _with_truth(data.X, np.random.default_rng(seed).permutation(data.X_test)[:1000])


def _gaussian(rows: int, seed: int) -> Data:
    random = np.random.default_rng(seed)
    return _with_truth(random.standard_normal((rows, 6)), random.standard_normal((rows * 3 // 20, 6)))


def _inverse_recall(data: Data, neighbors: Any) -> float:
    """1 if every row returned is a true neighbour."""
    differences = data.X[neighbors[:_CHECKED_QUERIES]].astype(np.float64) - data.X_test[:_CHECKED_QUERIES, None]
    return 1 / np.mean(np.sum(differences**2, axis=2) <= data.y_test[:, None] * (1 + 1e-12))


def _estimator(module: str, data: Data) -> Callable[[], Any]:
    search = import_module(module).NearestNeighbors
    return lambda: search(n_neighbors=_K, n_jobs=THREADS).fit(data.X).kneighbors(data.X_test)[1]


def _faiss(data: Data) -> Callable[[], Any]:
    import faiss

    def search() -> Any:
        index = faiss.IndexFlatL2(data.X.shape[1])
        index.add(data.X)
        return index.search(data.X_test, _K)[1]

    return search


def _scipy(data: Data) -> Callable[[], Any]:
    from scipy.spatial import KDTree

    return lambda: KDTree(data.X).query(data.X_test, _K, workers=THREADS)[1]


_BOTH = {OURS: partial(_estimator, "fivefold"), "sklearnex": partial(_estimator, "sklearnex.neighbors")}

RACES = [
    Race(
        name="neighbors-wide",
        title="exact 10 neighbours of 1,000 Fashion-MNIST pictures, fit included",
        workload=_pictures,
        rows=60_000,
        contestants=_BOTH | {"faiss": _faiss, "sklearn": partial(_estimator, "sklearn.neighbors")},
        loss_name="1/recall",
        loss=_inverse_recall,
        must=1,
        goal=3,
    ),
    Race(
        name="neighbors-narrow",
        title="exact 10 neighbours in 6 Gaussian float64 columns, 3 queries for 20 rows, build included",
        workload=_gaussian,
        rows=200_000,
        contestants=_BOTH | {"SciPy": _scipy},
        loss_name="1/recall",
        loss=_inverse_recall,
        must=1.3,
        goal=3,
    ),
]
