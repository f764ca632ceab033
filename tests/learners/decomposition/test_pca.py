import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import datasets, decomposition

import fivefold as ff

SOLVERS = ["auto", "full", "covariance_eigh", "randomized", "arpack"]


def cloud(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    mixing = np.linalg.qr(random.normal(size=(n_columns, n_columns)))[0] * 0.8 ** np.arange(n_columns)[:, None]
    return np.round(random.normal(size=(n_rows, n_columns)) @ mixing * 2**20) / 2**20 + 3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(300, 40), (30, 90)])
def test_every_solver_equals_the_svd_and_loses_the_discarded_variance(solver, shape):
    X = cloud(*shape)
    ours, theirs = ff.PCA(5, svd_solver=solver, random_state=0).fit(X), decomposition.PCA(5, svd_solver="full").fit(X)
    for name in (
        "components",
        "explained_variance",
        "explained_variance_ratio",
        "singular_values",
        "mean",
        "noise_variance",
    ):
        assert_allclose(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"), atol=1e-6)
    errors = np.square(X - ours.inverse_transform(ours.transform(X))).sum(axis=1)
    assert_allclose(ours.reconstruction_error(X), errors)
    assert errors.sum() / (len(X) - 1) == pytest.approx(np.linalg.eigvalsh(np.cov(X.T))[:-5].sum(), rel=1e-8)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_far_from_the_origin(solver, container):
    X, solver = cloud(500, 20), "auto" if (solver, container) == ("full", sparse.csr_array) else solver
    near, far = (ff.PCA(4, svd_solver=solver, random_state=0).fit(given) for given in (X, container(X + 1e9)))
    assert_allclose(far.explained_variance_, near.explained_variance_, rtol=1e-9)
    assert_allclose(far.transform(container(X + 1e9)), near.transform(X), atol=1e-6)


def test_float32_far_from_the_origin():
    X = (cloud(20_000, 8) + 1e4).astype(np.float32)
    model, exact = ff.PCA(3).fit(X), ff.PCA(3, svd_solver="full").fit(X.astype(np.float64))
    assert model.components_.dtype == model.transform(X).dtype == np.float32
    assert_allclose(model.transform(X), exact.transform(X.astype(np.float64)), atol=1e-4)


def test_tiny_variances_beside_large_ones():
    X = np.random.default_rng(0).normal(size=(400, 3)) * [1e5, 1, 1e-5] @ stats.ortho_group(3, seed=0).rvs()
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(ff.PCA().fit(X).singular_values_, expected, rtol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_share_keeps_the_fewest_components_that_hold_it(solver):
    X = datasets.load_digits().data
    shares = np.cumsum(decomposition.PCA().fit(X).explained_variance_ratio_)
    for share in (0.1, 0.8, 0.99):
        assert ff.PCA(share, svd_solver=solver, random_state=0).fit(X).n_components_ == 1 + np.argmax(shares >= share)


def test_a_share_that_is_met_exactly_is_enough():
    X = np.vstack([np.eye(5), -np.eye(5)]) * 0.1
    assert [ff.PCA(share).fit(X).n_components_ for share in (0.2, 0.4, 0.6, 0.8, 1.0)] == [1, 2, 3, 4, 5]


def test_whitening_loadings_and_signs():
    X = stats.zscore(datasets.load_wine().data, ddof=1)
    model = ff.PCA(4, whiten=True).fit(X)
    Z = model.transform(X)
    assert_allclose(np.cov(Z.T), np.eye(4), atol=1e-12)
    assert_allclose(model.loadings_, np.corrcoef(X.T, Z.T)[:13, 13:], atol=1e-12)
    assert_allclose(model.transform(model.inverse_transform(Z)), Z, atol=1e-12)
    assert_allclose(ff.PCA(4).fit(-X[::-1]).components_, model.components_, atol=1e-12)
    assert_allclose(model.get_precision() @ model.get_covariance(), np.eye(13), atol=1e-9)


def test_whitening_gives_zero_along_a_component_with_no_variance():
    X = np.hstack([cloud(100, 2)] * 2)
    model = ff.PCA(whiten=True).fit(X)
    assert not model.transform(X)[:, 2:].any()
    assert_allclose(model.inverse_transform(model.transform(X)), X)


def test_wide_sparse_rows_are_never_made_dense():
    X = sparse.random_array((3000, 20_000), density=0.001, rng=0).tocsr()
    tracemalloc.start()
    model = ff.PCA(3, random_state=0).fit(X)
    Z, peak = model.transform(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 * 8 / 10
    assert_allclose(Z, decomposition.PCA(3, random_state=0).fit_transform(X), atol=1e-6)


def test_the_likeliest_dimension():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3)) @ random.normal(size=(3, 10)) + 0.2 * random.normal(size=(400, 10))
    assert ff.PCA("mle").fit(X).n_components_ == 3
    for data in (datasets.load_iris().data, datasets.load_diabetes().data):
        assert ff.PCA("mle").fit(data).n_components_ == decomposition.PCA("mle").fit(data).n_components_


@pytest.mark.parametrize("k", [3, 29, 30])
def test_wide_sparse_rows_equal_the_svd(k):
    X = sparse.random_array((30, 200), density=0.2, rng=0).toarray() + 1e6 * (np.arange(200) == 0)
    ours, exact = ff.PCA(k, svd_solver="arpack", random_state=0).fit(sparse.csr_array(X)), ff.PCA(k).fit(X)
    assert_allclose(ours.explained_variance_, exact.explained_variance_, atol=1e-9)
    assert_allclose(ours.components_[:29], exact.components_[:29], atol=1e-6)
    assert_allclose(ours.components_ @ ours.components_.T, np.eye(k), atol=1e-12)


@pytest.mark.parametrize("shape", [(400, 450), (500, 500), (7000, 700)])
def test_it_is_exact_by_default_where_scikit_learn_is(shape):
    assert ff.PCA(2).fit(np.random.default_rng(0).random(shape)).solver_ != "randomized"


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_whitening_a_large_table_keeps_its_small_columns(dtype, scale):
    X = np.random.default_rng(0).normal(size=(15_000, 100)) * np.append(scale, np.ones(99))
    assert_allclose(ff.PCA(whiten=True).fit_transform(X.astype(dtype)).std(axis=0), 1, atol=1e-3)


def test_coordinates_may_be_sparse():
    model = ff.PCA(3).fit(cloud(50, 6))
    assert_allclose(model.inverse_transform(sparse.eye_array(3)), model.components_ + model.mean_)
