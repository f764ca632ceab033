"""Kernel machines on rows that stay sparse, against the same rows made dense."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fivefold as ff


def words(n_rows, n_columns=150, density=0.06):
    """Rows of which the first is empty, and a score for each."""
    random = np.random.default_rng(0)
    X = sparse.random_array((n_rows - 1, n_columns), density=density, rng=random)
    X = sparse.vstack([sparse.csr_array((1, n_columns)), X], format="csr")
    return X, X @ random.standard_normal(n_columns)


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_sparse_rows_give_the_dense_model(kernel, n_classes):
    X, y = words(203)
    settings = {"kernel": kernel, "tol": 1e-9, "gamma": 0.02 if kernel == "sigmoid" else "scale"}
    model = ff.SVC(decision_function_shape="ovo", **settings) if n_classes else ff.SVR(**settings)
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    weights = np.random.default_rng(1).choice([0, 0.7, 1.3, np.pi], len(y))
    X = X.astype(np.float32) if n_classes == 2 else X
    dense = clone(model).fit(X.toarray(), y, weights)
    model.fit(X, y, weights)
    assert_array_equal(model.support_vectors_.toarray(), X[model.support_].toarray())
    for fitted, rows in [(model, X), (model, X.toarray()), (dense, X)]:
        assert_allclose(scores(fitted, rows), scores(dense, X.toarray()), atol=1e-6)


def test_threads_batches_and_saving_change_no_bit(tmp_path):
    X, y = words(1100)
    alone, together = (ff.SVC(probability=True, random_state=0, n_jobs=n).fit(X, y > 0) for n in (1, 2))
    ff.save(together, tmp_path / "model.ffm")
    expected = alone.predict_proba(X)
    assert_array_equal(ff.load(tmp_path / "model.ffm").predict_proba(X), expected)
    assert_array_equal(alone.predict_proba(X[77:78]), expected[77:78])


def test_wide_rows_are_never_made_dense():
    ff.SVC().fit(words(20)[0], np.arange(20) % 2)  # so that the compiler's memory is not counted
    X, y = words(400, 100_000, 2e-4)
    tracemalloc.start()
    try:
        assert ff.SVC(C=np.inf).fit(X, y > 0).score(X, y > 0) == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1] / 2


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_far_column_among_sparse_ones_changes_nothing(kernel):
    X, y = words(100)
    near, far = (sparse.hstack([X, (origin + np.arange(100) % 2)[:, None]], format="csr") for origin in (0, 1.7e9))
    model = ff.SVR(kernel=kernel, gamma=0.2, tol=1e-9)
    assert_allclose(model.fit(far, y).predict(far), model.fit(near, y).predict(near), atol=1e-5)


def test_no_cells_and_no_vectors():
    X, y = words(50)
    assert_allclose(ff.SVR().fit(X * 0, np.full(50, 3)).predict(X), 3)
    assert np.ptp(ff.SVR(epsilon=100).fit(X, y).predict(X)) == 0


def test_a_damaged_step_is_refused():
    step = ff.SVR().fit(*words(50))._predictor
    step._check()
    for damage in [
        {"columns": step.columns + 100},
        {"starts": step.starts + 1},
        {"starts": step.starts[1:]},
        {"values": step.values * np.nan},
    ]:
        with pytest.raises(ff.InputError):
            replace(step, **damage)._check()
