"""Support vector machines. All contestants minimise a convex objective, so quality is how low they bring it."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Race, Workload
from benchmarks.workloads import Data, classes, fitting, noisy_plane

_VOCABULARY, _WORDS_OF_A_DOCUMENT = 50_000, 100


def documents(rows: int, seed: int, *, has_classes: bool) -> Data:
    """Sparse TF-IDF rows of words drawn by Zipf's law, and a noisy linear target or its sign."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    random = np.random.default_rng(seed)
    words = (_VOCABULARY ** random.random(rows * _WORDS_OF_A_DOCUMENT)).astype(np.int32)
    owners = np.arange(rows, dtype=np.int32).repeat(_WORDS_OF_A_DOCUMENT)
    X = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(len(words)), (owners, words))))
    signal = X @ random.standard_normal(X.shape[1])
    y = (signal - signal.mean()) / signal.std() + 0.3 * random.standard_normal(rows)
    return Data(X, y > 0 if has_classes else y, None, None)


def _total_loss(data: Data, model: Any) -> float:
    if hasattr(model, "classes_"):
        excesses = 1 - (2.0 * data.y - 1) * model.decision_function(data.X)
    else:
        excesses = np.abs(data.y - model.predict(data.X)) - model.epsilon
    return np.sum(np.maximum(excesses, 0) ** (2 if "squared" in getattr(model, "loss", "") else 1))


def _kernel_objective(data: Data, model: Any) -> float:
    (squared_norm,) = model.dual_coef_ @ (model.decision_function(model.support_vectors_) - model.intercept_)
    return (squared_norm / 2 + _total_loss(data, model)) / len(data.y)


def _linear_objective(data: Data, model: Any) -> float:
    return (np.sum(model.coef_**2) / 2 + _total_loss(data, model)) / len(data.y)


def _against_liblinear(name: str, title: str, workload: Workload, rows: int, estimator: str, **settings: Any) -> Race:
    contestants = {
        OURS: fitting(f"fivefold.{estimator}", **settings),
        "liblinear": fitting(f"sklearn.svm.{estimator}", random_state=0, **settings),
    }
    return Race(name, title, workload, rows, contestants, "objective", _linear_objective, 1, 3, loss_slack=1e-4)


_CLASSES = partial(classes, columns=28, dtype="float64")
_PLANE = partial(noisy_plane, columns=28)
_TOPICS = partial(documents, has_classes=True)
_RATINGS = partial(documents, has_classes=False)

RACES = [
    Race(
        name="svc",
        title="RBF SVC, 20 float64 columns, C = 1",
        workload=partial(classes, columns=20, dtype="float64"),
        rows=15_000,
        contestants={
            OURS: fitting("fivefold.SVC"),
            "sklearnex": fitting("sklearnex.svm.SVC"),
            "sklearn": fitting("sklearn.svm.SVC"),
        },
        loss_name="objective",
        loss=_kernel_objective,
        loss_slack=1e-4,
        must=2.5,
        goal=6,
    ),
    Race(
        name="svc-sparse",
        title="RBF SVC, documents, C = 1",
        workload=_TOPICS,
        rows=3000,
        contestants={OURS: fitting("fivefold.SVC"), "sklearn": fitting("sklearn.svm.SVC")},
        loss_name="objective",
        loss=_kernel_objective,
        loss_slack=1e-4,
        must=1,
        goal=6,
    ),
    _against_liblinear("linear-svc", "squared hinge, 28 columns", _CLASSES, 200_000, "LinearSVC"),
    _against_liblinear("linear-svc-hinge", "hinge, 28 columns", _CLASSES, 20_000, "LinearSVC", loss="hinge"),
    _against_liblinear("linear-svc-sparse", "squared hinge, documents", _TOPICS, 30_000, "LinearSVC"),
    _against_liblinear("linear-svc-sparse-hinge", "hinge, documents", _TOPICS, 30_000, "LinearSVC", loss="hinge"),
    _against_liblinear("linear-svr", "absolute error, 28 columns", _PLANE, 20_000, "LinearSVR"),
    _against_liblinear("linear-svr-sparse", "absolute error, documents", _RATINGS, 30_000, "LinearSVR"),
]
