"""The main learners on other shapes of data than their own races have. The goal is that no peer is faster."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.harness import OURS, THREADS, Contestant, Loss, Race
from benchmarks.trees import boosters
from benchmarks.workloads import Data, classes, fitting, held_out_log_loss, log_loss, split

_TEST_ROWS = 4000


def _gaussian_classes(rows: int, seed: int, **settings: Any) -> Data:
    from sklearn.datasets import make_classification

    X, y = make_classification(rows + _TEST_ROWS, random_state=seed, **settings)
    return split(np.ascontiguousarray(X, np.float32), y, _TEST_ROWS)


def _documents(rows: int, seed: int) -> Data:
    """50 words among 5,000, drawn by Zipf's law, and a noisy linear boundary."""
    from scipy import sparse

    random, n_rows = np.random.default_rng(seed), rows + _TEST_ROWS
    words = (5000 ** random.random(n_rows * 50)).astype(np.int32)
    X = sparse.csr_matrix((random.random(len(words)), (np.arange(n_rows).repeat(50), words)), (n_rows, 5000))
    signal = X @ (random.standard_normal(5000) * np.sqrt(np.arange(5000).clip(max=100)))
    return split(X, (signal + 0.3 * signal.std() * random.standard_normal(n_rows) > np.median(signal)) * 1, _TEST_ROWS)


def _categories(rows: int, seed: int, sizes: list[int], one_hot: bool) -> Data:
    """A column for each number of levels, and each level has an effect of its own."""
    import pandas as pd

    random = np.random.default_rng(seed)
    codes = [(size ** random.random(rows + _TEST_ROWS)).astype(int) for size in sizes]
    signal = sum(random.standard_normal(size)[column] for size, column in zip(sizes, codes, strict=True))
    X = pd.DataFrame({f"c{index}": pd.Categorical(column) for index, column in enumerate(codes)})
    y = (signal + random.logistic(size=len(X)) > np.median(signal)) * 1
    return split(np.ascontiguousarray(pd.get_dummies(X), np.float32) if one_hot else X, y, _TEST_ROWS)


# What each shape is, its workload and its rows.
_SHAPES = {
    "wide": ("2,000 columns", partial(_gaussian_classes, n_features=2000, n_informative=20), 2000),
    "sparse": ("documents of 50 words among 5,000", _documents, 20_000),
    "classes": (
        "30 classes, 28 columns",
        partial(_gaussian_classes, n_features=28, n_informative=14, n_classes=30, class_sep=2),
        10_000,
    ),
    "categories": (
        "12 columns of 10 to 3,000 levels",
        partial(_categories, sizes=[10, 100, 250, 3000] * 3, one_hot=False),
        50_000,
    ),
    "one-hot": ("5 columns, one-hot as 465", partial(_categories, sizes=[10, 100, 250, 10, 100], one_hot=True), 50_000),
    "float64": ("28 float64 columns", partial(classes, columns=28, dtype="float64"), 30_000),
    "one-thread": ("28 columns, one thread", partial(classes, columns=28), 30_000),
}


def _held_to(n_threads: int, contestant: Contestant, data: Data) -> Callable[[], Any]:
    """In BLAS and OpenMP too; and with no warning that a fixed number of rounds did not converge."""
    from threadpoolctl import threadpool_limits

    call = contestant(data)
    threadpool_limits(n_threads)
    warnings.simplefilter("ignore")
    return call


def _race(learner: str, shape: str, contestants: dict[str, Contestant], loss: tuple[str, Loss, float]) -> Race:
    title, workload, rows = _SHAPES[shape]
    held = {name: partial(_held_to, _threads_of(shape), one) for name, one in contestants.items()}
    # On wide float32 rows the peer's products are all float32, and ours partly float64. That has a goal but no bar.
    must = 0 if shape == "wide" and learner in ("k-means", "logistic", "ridge", "svc") else 1
    seeds = 5 if (learner, shape) == ("forest", "wide") else 1  # the draws of so few trees move its errors by a tenth
    return Race(f"{learner}-{shape}", title, workload, rows, held, *loss[:2], must, 1, loss[2], seeds)


def _threads_of(shape: str) -> int:
    return 1 if shape == "one-thread" else THREADS


def _packages(module: str, shape: str) -> dict[str, str]:
    """On sparse input scikit-learn-intelex mostly calls scikit-learn, so that runs too. Elsewhere it is the faster."""
    both = {"sklearn": f"sklearn.{module}"} if shape == "sparse" else {}
    return {OURS: "fivefold", "sklearnex": f"sklearnex.{module}"} | both


def _namesakes(module: str, estimator: str, shape: str, **parameters: Any) -> dict[str, Contestant]:
    return {name: fitting(f"{package}.{estimator}", **parameters) for name, package in _packages(module, shape).items()}


def _error_rate(data: Data, model: Any) -> float:
    return float(np.mean(model.predict(data.X_test) != data.y_test))


def _logistic_objective(data: Data, model: Any) -> float:
    return log_loss(data.y, model.predict_proba(data.X)) + np.sum(model.coef_**2) / (2 * len(data.y))


def _ridge_objective(data: Data, model: Any) -> float:
    return (np.sum((data.y - model.predict(data.X)) ** 2) + np.sum(model.coef_**2)) / len(data.y)


def _k_means(package: str, data: Data) -> Callable[[], Any]:
    estimator, start = import_module(package).KMeans, data.X[:20]
    start = start if isinstance(start, np.ndarray) else start.toarray()
    return lambda: estimator(20, init=start.copy(), n_init=1, max_iter=20, tol=0).fit(data.X)


def _inertia(_data: Data, model: Any) -> float:
    return float(model.inertia_)


# Each with the fraction by which ours may be the greater. Trees differ by their ties and their draws.
_LOG_LOSS, _ERRORS = ("log loss", held_out_log_loss, 0.02), ("error rate", _error_rate, 0.05)
_LOGISTIC, _RIDGE = ("objective", _logistic_objective, 1e-6), ("objective", _ridge_objective, 1e-4)
_INERTIA = ("error", _inertia, 1e-3)


def _boosting(shape: str, n_trees: int) -> Race:
    contestants = boosters("Classifier", n_trees, _threads_of(shape))
    del contestants["sklearn"]  # it takes neither sparse input nor so many levels
    return _race("boosting", shape, contestants, _LOG_LOSS)


def _forest(shape: str) -> Race:
    settings = {"n_estimators": 20, "n_jobs": _threads_of(shape), "random_state": 0}
    return _race("forest", shape, _namesakes("ensemble", "RandomForestClassifier", shape, **settings), _ERRORS)


def _tree(shape: str) -> Race:
    packages = {OURS: "fivefold", "sklearn": "sklearn.tree"}
    contestants = {
        name: fitting(f"{package}.DecisionTreeClassifier", max_depth=12) for name, package in packages.items()
    }
    return _race("tree", shape, contestants, _ERRORS)


def _k_means_race(shape: str) -> Race:
    contestants = {name: partial(_k_means, package) for name, package in _packages("cluster", shape).items()}
    return _race("k-means", shape, contestants, _INERTIA)


def _fit_race(learner: str, module: str, estimator: str, shape: str, loss: tuple[str, Loss, float]) -> Race:
    return _race(learner, shape, _namesakes(module, estimator, shape), loss)


_TREES = {"wide": 15, "sparse": 30, "classes": 30, "categories": 50, "one-hot": 30, "float64": 50, "one-thread": 50}

RACES = [
    *(_boosting(shape, n_trees) for shape, n_trees in _TREES.items()),
    *map(_forest, ("wide", "sparse", "classes", "one-thread")),
    *map(_tree, ("sparse", "classes")),
    *map(_k_means_race, ("wide", "sparse", "float64")),
    *(
        _fit_race("logistic", "linear_model", "LogisticRegression", one, _LOGISTIC)
        for one in ("wide", "sparse", "classes")
    ),
    *(_fit_race("ridge", "linear_model", "Ridge", shape, _RIDGE) for shape in ("wide", "sparse")),
    *(_fit_race("svc", "svm", "SVC", shape, _ERRORS) for shape in ("wide", "classes")),
]
