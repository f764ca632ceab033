"""Data, contestants and losses that several families of races share. Libraries are imported only where they run."""

import gzip
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Contestant

_TEST_ROWS = 20_000


class Data(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def split(X: Any, y: Any, n_test: int = _TEST_ROWS) -> Data:
    return Data(X[n_test:], y[n_test:], X[:n_test], y[:n_test])


def classes(rows: int, seed: int, *, columns: int, dtype: str = "float32") -> Data:
    """Two classes of eight clusters each; half the columns are informative."""
    from sklearn.datasets import make_classification

    X, y = make_classification(
        rows + _TEST_ROWS, columns, n_informative=columns // 2, n_clusters_per_class=8, random_state=seed
    )
    return split(np.ascontiguousarray(X, dtype), y)


def noisy_plane(rows: int, seed: int, *, columns: int) -> Data:
    """A linear target with noise, over Gaussian float64 columns."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows + _TEST_ROWS, columns))
    return split(X, X @ random.standard_normal(columns) + random.standard_normal(len(X)))


def heavy_tailed(rows: int, seed: int, *, columns: int) -> Data:
    """A log-normal target, as of insurance claims: its largest values are some 100,000 times its median.

    The test rows hold the target's mean, so that their error measures the model and not a few draws of the noise.
    They are many, because one row in thousands holds half of the squared error.
    """
    random = np.random.default_rng(seed)
    n_test = 50 * _TEST_ROWS
    X = random.standard_normal((rows + n_test, columns), np.float32)
    mean = np.exp(X[:, 0] + 0.5 * X[:, 1] * np.tanh(X[:, 2]) + np.sin(2 * X[:, 3]), dtype=np.float64)
    y = mean * random.lognormal(-2, 2, len(X))
    y[:n_test] = mean[:n_test]
    return split(X, y, n_test)


def fitting(estimator: str, **parameters: Any) -> Contestant:
    """The contestant that fits a new estimator, named as "package.module.Class"."""
    return partial(_fitting, estimator, parameters)


def _fitting(estimator: str, parameters: dict[str, Any], data: Data) -> Callable[[], Any]:
    module, _, name = estimator.rpartition(".")
    estimator_class = getattr(import_module(module), name)
    return lambda: estimator_class(**parameters).fit(data.X, data.y)


def log_loss(y: Any, probabilities: Any) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15), dtype=np.float64).mean())


def held_out_log_loss(data: Data, model: Any) -> float:
    return log_loss(data.y_test, model.predict_proba(data.X_test))


def held_out_rmse(data: Data, model: Any) -> float:
    return float(np.sqrt(np.mean((model.predict(data.X_test) - data.y_test) ** 2)))


def fashion(rows: int, seed: int) -> Data:
    """Some of Fashion-MNIST's training pictures and all of its test ones (Xiao, Rasul and Vollgraf, 2017), from 0 to 1.

    It is read from Debian's `dataset-fashion-mnist`, or from the folder that `FASHION_MNIST` names.
    """
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

    def read(part: str) -> tuple[Any, Any]:
        pixels = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
        X = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
        return X, np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)

    X, y = read("train")
    chosen = np.random.default_rng(seed).permutation(len(y))[:rows]
    return Data(X[chosen], y[chosen], *read("t10k"))
