"""Every way of searching, against measuring all the pairs."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fivefold import NearestNeighbors
from fivefold.engines.spatial.postings import Postings
from fivefold.engines.spatial.products import Products
from fivefold.engines.spatial.scan import Scan
from fivefold.engines.spatial.tree_search import TreeSearch

every_way = pytest.mark.parametrize("way", ["kd_tree", "brute", "sparse"])
every_metric = pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
both_norms = pytest.mark.parametrize("metric", ["euclidean", "cityblock"])


def fitted(X, way, metric="euclidean", **settings):
    if way == "sparse":
        return NearestNeighbors(metric=metric, **settings).fit(sparse.csr_array(X))
    return NearestNeighbors(algorithm=way, metric=metric, **settings).fit(X)


def first_of(all_distances, k):
    rows = np.argsort(all_distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(all_distances, rows, axis=1), rows


def assert_exact(search, X, queries, k):
    distances, rows = search.kneighbors(queries, k)
    expected_distances, expected_rows = first_of(cdist(queries, X, search.metric), k)
    assert_array_equal(rows, expected_rows)
    assert_allclose(distances, expected_distances, rtol=1e-12, atol=1e-14 if search.metric == "cosine" else 0)


def low_rank(random, n_rows, n_columns):
    signal = random.standard_normal((n_rows, 8)) @ random.standard_normal((8, n_columns))
    return signal + 0.05 * random.standard_normal(signal.shape)


@every_way
@every_metric
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_shape_agrees_with_brute_force(way, metric, dtype):
    random = np.random.default_rng(0)
    for n_rows, n_columns in [(1, 2), (2, 3), (31, 7), (32, 8), (33, 9), (64, 16), (65, 17), (1025, 5), (2100, 41)]:
        X, queries = (random.standard_normal((count, n_columns)).astype(dtype) for count in (n_rows, 40))
        search = fitted(X, way, metric)
        for k in {1, min(n_rows, 10), min(n_rows, 200)}:
            assert_exact(search, X, queries, k)


@pytest.mark.parametrize("way", ["kd_tree", "brute"])
@pytest.mark.parametrize("p", [1.5, 3, 4, 4.5, np.inf])
def test_any_order_of_minkowski_agrees_with_brute_force(way, p):
    random = np.random.default_rng(12)
    for n_columns, dtype in [(1, np.float64), (3, np.float32), (4, np.float64), (15, np.float64)]:
        X, queries = np.split(random.standard_normal((620, n_columns)).astype(dtype), [600])
        search = fitted(X, way, "minkowski", p=p)
        distances, rows = search.kneighbors(queries, 9)
        expected_distances, expected_rows = first_of(cdist(queries, X, "minkowski", p=p), 9)
        assert_array_equal(rows, expected_rows)
        assert_allclose(distances, expected_distances, rtol=1e-12)
        assert_array_equal(search.radius_neighbors(queries[:1], distances[0, -1], return_distance=False)[0], rows[0])


def test_chebyshev_distances_on_a_grid_are_whole_and_tie_by_row():
    X, queries = np.split(np.random.default_rng(13).integers(9, size=(1050, 4)), [1000])
    found = fitted(X, "kd_tree", "chebyshev").kneighbors(queries, 40)
    assert_array_equal(found, first_of(cdist(queries, X, "chebyshev"), 40))


def test_a_high_order_does_not_overflow():
    assert_allclose(fitted([[0, 0]], "auto", "minkowski", p=5000).kneighbors([[1e9, 1e9]], 1)[0], 1e9 * 2**0.0002)


@every_way
@both_norms
@pytest.mark.parametrize(("n_columns", "n_values"), [(1, 1), (1, 5), (2, 3), (4, 4), (20, 2)])
def test_ties_and_duplicates_go_to_the_earlier_row(way, metric, n_columns, n_values):
    random = np.random.default_rng(1)
    X, queries = random.integers(n_values, size=(2500, n_columns)), random.integers(9, size=(150, n_columns)) / 2
    for k in (1, 7, 300):
        assert_exact(fitted(X, way, metric), X, queries, k)


@every_metric
def test_all_ways_give_the_same_bits_where_only_rounding_parts_the_rows(metric):
    random = np.random.default_rng(2)
    X, queries = (0.1 * random.integers(-2, 3, (count, 19)) for count in (1500, 60))
    X[:, 4:] *= random.random((len(X), 1)) < 0.5
    X[::100], queries[0] = 0, 0
    all_distances, all_rows = fitted(X, "brute", metric).kneighbors(queries, len(X))  # which can rule nothing out
    for way in ("kd_tree", "brute", "sparse"):
        for given in (queries, sparse.csr_array(queries)):
            distances, rows = fitted(X, way, metric).kneighbors(given, 20)
            assert_array_equal(rows, all_rows[:, :20])
            assert_array_equal(distances, all_distances[:, :20])


@every_way
@both_norms
def test_without_queries_a_row_finds_its_duplicates_but_not_itself(way, metric):
    X = np.random.default_rng(3).integers(6, size=(1300, 3))
    all_distances = cdist(X, X, metric)
    np.fill_diagonal(all_distances, np.inf)
    for found, expected in zip(fitted(X, way, metric).kneighbors(None, 8), first_of(all_distances, 8), strict=True):
        assert_array_equal(found, expected)


@every_way
@both_norms
@pytest.mark.parametrize("n_columns", [1, 40])
def test_points_far_from_the_origin_are_their_own_nearest(way, metric, n_columns):
    X = np.tile(1.7e9 + np.arange(10)[:, None], n_columns)
    distances, rows = fitted(X, way, metric).kneighbors(X, 2)
    assert_array_equal(rows[:, 0], np.arange(10))
    assert_array_equal(distances, [[0, n_columns if metric == "cityblock" else np.sqrt(n_columns)]] * 10)


AWKWARD = {
    "shifted": lambda X: X + 1.7e9,
    "two distant clusters": lambda X: X + 1e8 * (np.arange(len(X)) % 2)[:, None],
    "one large column": lambda X: X * np.r_[1e7, np.ones(X.shape[1] - 1)],
    "outliers beyond float32": lambda X: X * np.where(np.arange(len(X)) % 500 == 499, 1e60, 1)[:, None],
    "a speck among the rest": lambda X: X * np.where(np.arange(len(X)) % 3, 1, 1e-30)[:, None],
    "near duplicates": lambda X: X[np.arange(len(X)) % 50] + 1e-9 * X,
    "sorted": lambda X: np.sort(X, axis=0),
}


@every_way
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rounding_never_rules_out_a_neighbour(way, kind):
    X = AWKWARD[kind](low_rank(np.random.default_rng(4), 4300, 48))
    assert_exact(fitted(X[40:], way), X[40:], X[:40], 6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_projected_sketches_lose_nothing(metric):
    random = np.random.default_rng(5)
    X = low_rank(random, 34_000, 64).astype(np.float32)
    X[-200:] = X[:200]
    queries = np.vstack([X[:60], X[-300:-240] + 0.01, 3 * random.standard_normal((20, 64))])
    search = fitted(X, "auto", metric)
    assert_exact(search, X, queries, 12)
    assert search._index.searcher().sketcher.width < 32


def test_a_tree_that_threads_build_in_branches():
    random = np.random.default_rng(6)
    X, queries = random.integers(300, size=(140_000, 2)), random.integers(300, size=(30, 2))
    assert_exact(fitted(X, "kd_tree", n_jobs=2), X, queries, 9)


@every_way
@every_metric
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-150, 2.0**400])
def test_the_unit_does_not_matter(way, metric, scale):
    X, queries = np.split(np.random.default_rng(7).standard_normal((320, 9)), [300])
    distances, rows = fitted(X, way, metric).kneighbors(queries)
    scaled_distances, scaled_rows = fitted(X * scale, way, metric).kneighbors(queries * scale)
    assert_array_equal(scaled_rows, rows)
    assert_array_equal(scaled_distances, distances * (1 if metric == "cosine" else scale))


@every_way
def test_cosine_of_zeros_opposites_and_small_angles(way):
    search = fitted(np.array([[0, 0], [-3, 0], [0, 2], [1, 1e-10], [5, 0]]), way, "cosine")
    distances, rows = search.kneighbors([[1, 0], [0, 0]])
    assert_array_equal(rows, [[4, 3, 0, 2, 1], [0, 1, 2, 3, 4]])
    assert_allclose(distances, [[0, 0.5e-20, 1, 1, 2], [1] * 5], rtol=1e-14)


@every_way
@both_norms
@pytest.mark.parametrize("radius", [0, 1, np.sqrt(2), np.sqrt(3), np.nextafter(3, 0), 3, np.inf])
def test_a_radius_includes_its_boundary(way, metric, radius):
    random = np.random.default_rng(8)
    X, queries = random.integers(8, size=(900, 3)), random.integers(-2, 10, size=(50, 3))
    search = fitted(X, way, metric)
    for distances, rows, expected in zip(
        *search.radius_neighbors(queries, radius), cdist(queries, X, metric), strict=True
    ):
        assert_array_equal(rows, np.argsort(expected, kind="stable")[: np.sum(expected <= radius)])
        assert_array_equal(distances, expected[rows])


@every_way
@every_metric
def test_a_reported_distance_as_the_radius_finds_that_row(way, metric):
    X, queries = np.split(np.random.default_rng(9).standard_normal((520, 6)), [500])
    search = fitted(X, way, metric)
    for query, distances, rows in zip(queries, *search.kneighbors(queries, 70), strict=True):
        assert_array_equal(search.radius_neighbors([query], distances[-1], return_distance=False)[0], rows)


@every_way
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_radius_that_holds_nothing(way):
    assert fitted(np.eye(4), way).radius_neighbors_graph(radius=0.5).nnz == 0


@every_way
def test_threads_and_batches_change_no_bit(way):
    X, queries = np.split(np.random.default_rng(10).standard_normal((4500, 6)).round(1), [3000])
    alone, together = (fitted(X, way, n_jobs=n_jobs).kneighbors(queries) for n_jobs in (1, 2))
    assert_array_equal(alone, together)
    assert_array_equal(fitted(X, way).kneighbors(queries[77:78]), np.array(together)[:, 77:78])


@pytest.mark.parametrize(
    ("X", "metric", "searcher"),
    [
        (np.ones((5000, 3)), "euclidean", TreeSearch),
        (np.ones((5000, 30)), "euclidean", Products),
        (np.ones((5000, 30)), "cosine", Products),
        (np.ones((5000, 60)), "manhattan", Scan),
        (sparse.eye_array(50), "cosine", Postings),
    ],
)
def test_the_shape_chooses_the_method(X, metric, searcher):
    assert isinstance(NearestNeighbors(metric=metric).fit(X)._index.searcher(), searcher)


@pytest.mark.parametrize(("way", "metric"), [("kd_tree", "l2"), ("brute", "l2"), ("brute", "l1"), ("sparse", "l2")])
def test_no_matrix_of_all_the_pairs_is_held(way, metric):
    X = np.random.default_rng(11).standard_normal((6000, 4))
    fitted(X[:1100], way, metric).kneighbors()  # so that the compiler's memory is not counted
    tracemalloc.start()
    try:
        search = fitted(X, way, metric, n_jobs=2)
        search.kneighbors()
        search.radius_neighbors_graph(radius=0.2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(X) ** 2 / 3  # a third of a byte for each pair


@both_norms
@pytest.mark.parametrize("depth", range(8))
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1.7e9, 1e-5), (0, 1e-50), (0, 1e135), (0, [1e12, 1, 1e-12])])
def test_a_tree_of_any_depth_is_exact_at_any_scale(metric, depth, offset, scale):
    random = np.random.default_rng(depth)
    X = offset + random.standard_normal((64 << depth, 3))[: random.integers(33, 65) << depth] * scale
    near, far = X[:8] + 1e-9 * random.standard_normal((8, 3)) * scale, X[:8] * np.geomspace(2, 1e12, 8)[:, None]
    queries = np.vstack([offset + random.standard_normal((8, 3)) * scale, X[:8], near, far])
    tree, everything = fitted(X, "kd_tree", metric), fitted(X, "brute", metric).kneighbors(queries, len(X))
    assert_allclose(everything[0], np.sort(cdist(queries, X, metric)), rtol=1e-12)
    for k in (1, 20):
        assert_array_equal(tree.kneighbors(queries, k), [part[:, :k] for part in everything])
    found = tree.radius_neighbors(queries, radius := everything[0][0, 9], return_distance=False)
    assert list(map(len, found)) == (everything[0] <= radius).sum(axis=1).tolist()
