"""Naive Bayes. The contestants fit the same model, so each race times a fit and `predict_proba` of as many rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Contestant, Race, Scaling, Workload
from benchmarks.workloads import Data, classes, fitting, held_out_log_loss

_TEST_ROWS = 5000
_WORDS, _WORDS_A_DOCUMENT, _TOPICS = 50_000, 100, 20


def _codes(rows: int, seed: int) -> Data:
    """Each column of the classes, cut into eight categories."""
    X, y, X_test, y_test = classes(rows, seed, columns=28)
    cuts = np.linspace(-3, 3, 7)
    return Data(np.digitize(X, cuts), y, np.digitize(X_test, cuts), y_test)


def _documents(rows: int, seed: int) -> Data:
    """Sparse counts of words whose frequencies follow Zipf's law; a tenth of them depend on the topic."""
    from scipy import sparse

    random, shape = np.random.default_rng(seed), (rows + _TEST_ROWS, _WORDS_A_DOCUMENT)
    y = random.integers(_TOPICS, size=shape[0])
    words = (_WORDS ** random.random(shape)).astype(np.int32) + (random.random(shape) < 0.1) * 997 * y[:, None]
    starts = np.arange(0, words.size + 1, _WORDS_A_DOCUMENT, np.int32)
    X = sparse.csr_array((np.ones(words.size), (words.ravel() % _WORDS).astype(np.int32), starts), (len(y), _WORDS))
    X.sum_duplicates()
    return Data(X[_TEST_ROWS:], y[_TEST_ROWS:], X[:_TEST_ROWS], y[:_TEST_ROWS])


def _dense_counts(rows: int, seed: int) -> Data:
    random = np.random.default_rng(seed)
    y = random.integers(10, size=rows + _TEST_ROWS)
    X = random.poisson(random.uniform(0.5, 0.8, (10, 200))[y]).astype(np.float64)
    return Data(X[_TEST_ROWS:], y[_TEST_ROWS:], X[:_TEST_ROWS], y[:_TEST_ROWS])


def _fit_and_predict(contestant: Contestant, data: Data) -> Callable[[], Any]:
    fit = contestant(data)

    def call() -> Any:
        model = fit()
        model.predict_proba(data.X)
        return model

    return call


def _race(name: str, estimator: str, title: str, workload: Workload, rows: int) -> Race:
    packages = {OURS: "fivefold", "sklearn": "sklearn.naive_bayes"}
    return Race(
        name=name,
        title=f"{estimator}, fit and predict, {title}",
        workload=workload,
        rows=rows,
        contestants={one: partial(_fit_and_predict, fitting(f"{path}.{estimator}")) for one, path in packages.items()},
        loss_name="log loss",
        loss=held_out_log_loss,
        loss_slack=1e-5,
        must=1,
        goal=3,
    )


_NUMBERS = partial(classes, columns=28, dtype="float64")

RACES = [
    _race("gaussian-nb", "GaussianNB", "28 float64 columns", _NUMBERS, 300_000),
    _race("categorical-nb", "CategoricalNB", "28 columns of 8 codes", _codes, 200_000),
    _race("multinomial-nb", "MultinomialNB", "50,000 sparse columns, 20 classes", _documents, 50_000),
    _race("multinomial-nb-dense", "MultinomialNB", "200 dense columns, 10 classes", _dense_counts, 50_000),
    _race("bernoulli-nb", "BernoulliNB", "50,000 sparse columns, 20 classes", _documents, 50_000),
    Scaling("tan-scaling", "tree-augmented naive Bayes", _NUMBERS, 20_000, fitting("fivefold.TANClassifier")),
]
