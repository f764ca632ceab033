"""Learning without labels."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import OURS, THREADS, Race, Scaling
from benchmarks.workloads import Data, classes, fashion, fitting

_K, _ROUNDS, _BANDWIDTH, _SUPPORT = 64, 20, 0.2, 0.001
_GROCERIES = Path(__file__).parents[2] / "shared/data/special/groceries.csv.gz"


def _blobs(rows: int, seed: int) -> Data:
    """Three blobs for each centre, and overlapping, so that the rounds do not settle early."""
    from sklearn.datasets import make_blobs

    return Data(
        make_blobs(rows, 16, centers=3 * _K, cluster_std=4, random_state=seed)[0].astype(np.float32), *[None] * 3
    )


def _k_means(module: str, data: Data) -> Callable[[], Any]:
    estimator = import_module(module).KMeans
    return lambda: (
        estimator(_K, init=data.X[:_K].copy(), n_init=1, max_iter=_ROUNDS, tol=0).fit(data.X).cluster_centers_
    )


def _faiss_k_means(data: Data) -> Callable[[], Any]:
    import faiss

    def fit() -> Any:
        means = faiss.Kmeans(data.X.shape[1], _K, niter=_ROUNDS, max_points_per_centroid=len(data.X))
        means.train(data.X, init_centroids=data.X[:_K].copy())
        return means.centroids

    return fit


def _mean_error(data: Data, centres: Any) -> float:
    from scipy.spatial.distance import cdist

    return float(
        np.concatenate([cdist(part, centres, "sqeuclidean").min(1) for part in np.array_split(data.X, 50)]).mean()
    )


def _reconstruction_error(data: Data, model: Any) -> float:
    rows, components = data.X_test.astype(np.float64) - model.mean_, model.components_.astype(np.float64)
    return float(np.square(rows - rows @ components.T @ components).sum(axis=1).mean())


def _plane(rows: int, seed: int) -> Data:
    random = np.random.default_rng(seed)
    return Data(random.standard_normal((rows, 2)), None, random.standard_normal((rows // 15, 2)), None)


def _density(module: str, data: Data) -> Callable[[], Any]:
    estimator = import_module(module).KernelDensity
    return lambda: estimator(bandwidth=_BANDWIDTH).fit(data.X).score_samples(data.X_test)


def _worst_ratio(data: Data, logs: Any) -> float:
    """Of the density to the plain sum, either way up, over the first queries: 1 if exact."""
    from scipy.spatial.distance import cdist

    terms = np.exp(-cdist(data.X_test[:200], data.X, "sqeuclidean") / (2 * _BANDWIDTH**2))
    return float(np.exp(np.abs(logs[:200] - np.log(terms.mean(axis=1) / (2 * np.pi * _BANDWIDTH**2))).max()))


def _with_anomalies(rows: int, seed: int) -> Data:
    """One row in a hundred is stretched by half."""
    X, is_odd = classes(rows, seed, columns=28).X, np.arange(rows) % 100 == 0
    X[is_odd] *= 1.5
    return Data(X, is_odd, None, None)


def _isolation(module: str, data: Data) -> Callable[[], Any]:
    estimator = import_module(module).IsolationForest
    return lambda: estimator(n_jobs=THREADS, random_state=0).fit(data.X).score_samples(data.X)


def _inverse_auc(data: Data, scores: Any) -> float:
    from sklearn.metrics import roc_auc_score

    return 1 / roc_auc_score(data.y, -scores)


def _groceries(rows: int, _seed: int) -> list[list[str]]:
    import gzip

    lines = gzip.decompress(_GROCERIES.read_bytes()).decode().splitlines()
    return [lines[row % len(lines)].split(",") for row in range(rows)]


def _our_itemsets(baskets: list[list[str]]) -> Callable[[], Any]:
    from fivefold import frequent_itemsets

    return lambda: frequent_itemsets(baskets, min_support=_SUPPORT)


def _fp_growth(baskets: list[list[str]]) -> Callable[[], Any]:
    """Its table of 0 and 1 is made before the clock starts, while ours is timed from the lists."""
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    table = pd.DataFrame((encoder := TransactionEncoder()).fit_transform(baskets), columns=encoder.columns_)
    return lambda: fpgrowth(table, min_support=_SUPPORT, use_colnames=True)


def _inverse_count(_baskets: Any, itemsets: Any) -> float:
    return 1 / len(itemsets)


_PCA = {OURS: "fivefold", "sklearnex": "sklearnex.decomposition", "sklearn": "sklearn.decomposition"}
_K_MEANS = {OURS: "fivefold", "sklearnex": "sklearnex.cluster", "sklearn": "sklearn.cluster"}

RACES = [
    Race(
        name="k-means",
        title="64 clusters of 16 float32 columns, 20 rounds from a given start",
        workload=_blobs,
        rows=500_000,
        contestants={name: partial(_k_means, module) for name, module in _K_MEANS.items()} | {"faiss": _faiss_k_means},
        loss_name="error",
        loss=_mean_error,
        loss_slack=1e-4,
        must=2.5,
        goal=7,
    ),
    Race(
        name="pca",
        title="50 components of Fashion-MNIST",
        workload=fashion,
        rows=60_000,
        contestants={name: fitting(f"{module}.PCA", n_components=50) for name, module in _PCA.items()},
        loss_name="error",
        loss=_reconstruction_error,
        loss_slack=1e-5,
        must=0.9,
        goal=1.5,
    ),
    Race(
        name="kde",
        title="exact Gaussian density in 2 columns, one query for 15 rows, bandwidth 0.2",
        workload=_plane,
        rows=30_000,
        contestants={OURS: partial(_density, "fivefold"), "sklearn": partial(_density, "sklearn.neighbors")},
        loss_name="worst ratio",
        loss=_worst_ratio,
        must=20,
        goal=100,
    ),
    Race(
        name="isolation-forest",
        title="fit and score 28 columns",
        workload=_with_anomalies,
        rows=200_000,
        contestants={OURS: partial(_isolation, "fivefold"), "sklearn": partial(_isolation, "sklearn.ensemble")},
        loss_name="1/AUC",
        loss=_inverse_auc,
        loss_slack=0.01,
        loss_seeds=3,
        must=5,
        goal=15,
    ),
    Race(
        name="itemsets",
        title="frequent itemsets of the groceries at support 0.001",
        workload=_groceries,
        rows=9835,
        contestants={OURS: _our_itemsets, "mlxtend": _fp_growth},
        loss_name="1/itemsets",
        loss=_inverse_count,
        must=10,
        goal=30,
    ),
    Scaling("k-means-scaling", "k-means as above", _blobs, 100_000, partial(_k_means, "fivefold")),
    Scaling(
        "pca-scaling",
        "20 components of 100 columns",
        partial(classes, columns=100),
        100_000,
        fitting("fivefold.PCA", n_components=20),
    ),
]
