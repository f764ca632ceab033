"""Keeping the kernel's columns, for rows of many features, against computing them afresh."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import fivefold as ff
from fivefold.learners.svm import kept_columns, kernels
from fivefold.learners.svm.gram import WideGram

pytestmark = pytest.mark.filterwarnings("error")

N_ROWS, GAMMA = 1100, 0.01
X = np.random.default_rng(0).standard_normal((N_ROWS, 100))
X[-20:] = X[:20]
VALUES = X[:, 0] + X[:, 1] * X[:, 2]


@pytest.fixture(params=[0, 300, N_ROWS])
def room(request, monkeypatch):
    monkeypatch.setattr(kept_columns, "_MOST_CELLS", request.param * N_ROWS)
    return request.param


def test_blocks_and_products_are_those_of_the_kernel(room):
    gram, K = WideGram(kernels.Function(kernels.RBF, GAMMA, 0.0, 0), X, 2), rbf_kernel(X, gamma=GAMMA)
    random, seen = np.random.default_rng(1), set()
    for count in (0, 1, 200, 250, 200):
        rows, columns = random.permutation(N_ROWS)[:700], random.permutation(N_ROWS)[:count]
        factors, repeated = random.standard_normal(count), np.tile(columns, 2)
        assert_allclose(gram.product(rows, True)(columns, factors), K[np.ix_(rows, columns)] @ factors, atol=1e-5)
        assert_allclose(gram.block(repeated, True), K[np.ix_(repeated, repeated)], atol=3e-6)
        seen.update(columns)
        assert gram._kept._n_kept == (N_ROWS if room == N_ROWS and count > 1 else min(room, len(seen)))


@pytest.mark.parametrize(("name", "y"), [("SVC", VALUES > 0), ("SVR", VALUES)])
def test_the_optimum_is_the_same_and_its_bits_do_not_depend_on_the_threads(room, monkeypatch, name, y):
    def scores(n_jobs):
        model = getattr(ff, name)(C=3, gamma=GAMMA, tol=1e-8, n_jobs=n_jobs).fit(X, y)
        return getattr(model, "decision_function", model.predict)(X)

    assert_array_equal(kept := scores(1), scores(3))
    monkeypatch.setattr(kept_columns, "FEWEST_FEATURES", np.inf)
    assert_allclose(kept, scores(1), atol=1e-6)
