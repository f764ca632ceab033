from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets
from sklearn.exceptions import ConvergenceWarning

import fivefold as ff


def blobs(n_rows=3000, n_columns=5, centres=12, spread=2.0, seed=0):
    return datasets.make_blobs(n_rows, n_columns, centers=centres, cluster_std=spread, random_state=seed)[0]


def error_of(X, centres, weights=1):
    return (cdist(X, centres, "sqeuclidean").min(axis=1) * weights).sum()


@pytest.mark.parametrize("seed", range(12))
def test_the_rounds_are_those_of_the_textbook(seed):
    random = np.random.default_rng(seed)
    k = int(random.choice([1, 2, 3, 9, 20]))
    X = blobs(int(random.integers(700, 4000)), int(random.integers(1, 20)), seed=seed)
    if width := {3: 65, 4: 200}.get(seed):  # whose products are summed in several runs
        X = X[:, :3] @ np.linalg.qr(random.standard_normal((width, X[:, :3].shape[1])))[0].T
    weights, centres, errors = random.uniform(0.1, 2, len(X)) if seed % 2 else np.ones(len(X)), X[:k], []
    model = ff.KMeans(k, init=X[:k], max_iter=15, tol=0).fit(X, sample_weight=weights if seed % 2 else None)
    for _ in range(model.n_iter_):
        labels = cdist(X, centres).argmin(axis=1)
        centres = np.array([np.average(X[labels == j], axis=0, weights=weights[labels == j]) for j in range(k)])
        errors.append(error_of(X, centres, weights))
    assert_allclose(model.cluster_centers_, centres, atol=1e-10)
    assert_allclose(model.loss_curve_, errors, rtol=1e-10)
    assert_array_equal(model.labels_, cdist(X, centres).argmin(axis=1))
    assert_allclose(model.transform(X), cdist(X, centres), atol=1e-9)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["blobs", "grid", "far", "two scales"])
def test_the_error_never_rises_and_no_skipped_distance_mattered(kind, dtype):
    X = blobs(20_000, 6, 40)
    X = {"blobs": X, "grid": X.round(), "far": X + 1e5, "two scales": X + 1e4 * (X[:, :1] > 0)}[kind].astype(dtype)
    fits = [
        ff.KMeans(300 if kind == "blobs" else 25, init="random", n_init=1, max_iter=n, tol=0, random_state=0).fit(X)
        for n in (1, 2, 4, 5, 6, 9, 14, 40)
    ]
    errors = [error_of(X, fit.cluster_centers_) for fit in fits]
    assert (np.diff(errors) <= 0).all() and (np.diff(fits[-1].loss_curve_) <= 0).all()
    assert_allclose([fits[-1].loss_curve_[fit.n_iter_ - 1] for fit in fits], errors, rtol=1e-4)
    for fit in fits:
        assert_array_equal(fit.labels_, fit.predict(X))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "k"), [("iris", 3), ("iris", 8), ("digits", 10), ("wine", 5), ("blobs", 30)])
def test_ten_restarts_come_within_a_thousandth_of_scikit_learn(name, k, seed):
    X = blobs(centres=30, spread=1) if name == "blobs" else getattr(datasets, f"load_{name}")().data
    ours, theirs = (module.KMeans(k, n_init=10, random_state=seed).fit(X).inertia_ for module in (ff, cluster))
    assert ours <= 1.001 * theirs


def test_it_stops_where_scikit_learn_does():
    X = blobs()
    for tol in (0, 1e-4, 1e-2):
        ours, theirs = (module.KMeans(7, init=X[:7], tol=tol).fit(X) for module in (ff, cluster))
        assert ours.n_iter_ == theirs.n_iter_ and ours.inertia_ == pytest.approx(theirs.inertia_)


def test_each_rule_stops_at_the_first_round_that_meets_it():
    X = blobs(spread=4)
    fits = [ff.KMeans(9, init=X[:9], max_iter=n, tol=0).fit(X) for n in range(1, 30)]
    pairs = list(pairwise(fits))
    changes = {
        "reassignments": [np.mean(a.labels_ != b.labels_) for a, b in pairs],
        "error": [a.inertia_ / b.inertia_ - 1 for a, b in pairs],
        "centres": [np.square(a.cluster_centers_ - b.cluster_centers_).sum() / X.var(axis=0).mean() for a, b in pairs],
    }
    for stop, sizes in changes.items():
        assert ff.KMeans(9, init=X[:9], stop=stop, tol=0.0101).fit(X).n_iter_ == 2 + np.argmax(
            np.array(sizes) <= 0.0101
        )


@pytest.mark.parametrize("kind", [ff.KMeans, ff.KMedians, ff.KModes, ff.KPrototypes])
def test_an_integer_weight_equals_repeating_the_row(kind):
    X, counts = blobs(400).round(), np.random.default_rng(0).integers(0, 4, 400)
    start = X[counts > 0][:4]
    counted, repeated = kind(4, init=start).fit(X, sample_weight=counts), kind(4, init=start).fit(X.repeat(counts, 0))
    assert_allclose(counted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    assert counted.inertia_ == pytest.approx(repeated.inertia_)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_row_without_weight_is_never_a_start(init):
    X, weights = np.append(np.arange(6.0), np.full(90, 1e6))[:, None], np.append(np.ones(6), np.zeros(90))
    for seed in range(10):
        model = ff.KMeans(6, init=init, n_init=1, random_state=seed).fit(X, sample_weight=weights)
        assert sorted(model.cluster_centers_[:, 0]) == list(range(6))


@pytest.mark.parametrize("kind", [ff.KMeans, ff.KMedians, ff.KModes, ff.KPrototypes])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_more_clusters_than_distinct_points_draws_a_warning(kind, init):
    X = np.tile([[0.1, 1], [0.7, 2], [0.3, 3]], (30, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        model = kind(5, init=init, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(0, abs=1e-20) and model.n_iter_ < 10


@pytest.mark.parametrize("kind", [ff.KMeans, ff.KMedians])
def test_an_empty_cluster_gets_rows_again(kind):
    X = blobs(500)
    assert len(set(kind(4, init=np.vstack([X[:2], X[:2] + 1e6])).fit(X).labels_)) == 4


def test_a_wild_row_that_passes_through_a_cluster_leaves_no_rounding():
    X = np.vstack([blobs(2000, 2), [[1e17, 1e17]]])
    model = ff.KMeans(4, init=X[:4], tol=0).fit(X)
    assert_allclose(model.cluster_centers_, [X[model.labels_ == j].mean(axis=0) for j in range(4)], rtol=1e-9)


def test_sparse_equals_dense():
    X = blobs(600).clip(min=3) - 3
    dense, thin = (ff.KMeans(5, init=X[:5]).fit(given) for given in (X, sparse.csr_array(X)))
    assert_allclose(thin.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    assert_allclose(dense.transform(sparse.csc_matrix(X)), thin.transform(X), atol=1e-6)
    assert ff.KMeans(5, n_init=3, random_state=0).fit(sparse.csr_array(X)).inertia_ <= 1.001 * dense.inertia_


def test_mini_batches_come_close():
    X = blobs(40_000, centres=8, spread=1)
    whole, batched = (ff.KMeans(8, n_init=3, batch_size=size, random_state=0).fit(X) for size in (None, 256))
    assert batched.inertia_ == pytest.approx(error_of(X, batched.cluster_centers_)) and batched.n_iter_ < 30
    assert batched.inertia_ < 1.005 * whole.inertia_


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 2.0**80), (np.float32, 2.0**-90), (np.float64, 2.0**-900)])
def test_the_unit_does_not_matter(dtype, scale):
    X = blobs(500).astype(dtype)
    plain, scaled = (ff.KMeans(4, random_state=0).fit(given) for given in (X, X * dtype(scale)))
    assert_array_equal(scaled.labels_, plain.labels_)
    assert_allclose(scaled.cluster_centers_, plain.cluster_centers_ * dtype(scale), rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"n_clusters": 9}, "n_samples=5"),
        ({"init": np.ones((3, 2))}, "shape"),
        ({"init": np.full((2, 2), np.nan)}, "finite"),
    ],
)
def test_refusals(settings, complaint):
    with pytest.raises(ff.InputError, match=complaint):
        ff.KMeans(**{"n_clusters": 2} | settings).fit(blobs(5, 2))


def test_a_sparse_column_far_from_the_origin_hides_no_cluster():
    groups = np.arange(60) % 3
    X = np.column_stack([np.full(60, 1.7e9) + np.arange(60) / 600, np.eye(3)[groups]])
    model, dense = (ff.KMeans(3, n_init=3, random_state=0).fit(rows) for rows in (sparse.csr_array(X), X))
    assert ff.metrics.adjusted_rand_score(groups, model.labels_) == 1
    assert model.inertia_ == pytest.approx(dense.inertia_, rel=1e-4)


@pytest.mark.parametrize("settings", [{}, {"init": "random"}, {"batch_size": 100}, {"init": np.eye(5)}])
def test_sparse_float32_rows_keep_their_type(settings):
    X = sparse.csr_array(blobs(600).clip(min=3) - 3, dtype=np.float32)
    model = ff.KMeans(5, random_state=0, **settings).fit(X)
    assert model.cluster_centers_.dtype == model.transform(X).dtype == np.float32
    assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == pytest.approx(error_of(X.toarray(), model.cluster_centers_))


def test_a_sparse_row_whose_square_overflows_is_not_at_a_centre():
    model, rows = ff.KMeans(2, random_state=0).fit(np.eye(3)), np.diag([1e200, 1, 1])
    assert_allclose(model.transform(sparse.csr_array(rows)), model.transform(rows))
