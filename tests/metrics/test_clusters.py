import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics as peer

import fivefold as ff
from fivefold import metrics

RANDOM = np.random.default_rng(0)
X, LABELS = RANDOM.integers(0, 5, (230, 7)) + 0.5, np.append(RANDOM.integers(0, 3, 229), 9)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine", "hamming"])
def test_silhouettes_equal_the_peers(metric):
    expected = peer.silhouette_samples(X, LABELS, metric=metric)
    for given in (X, sparse.csr_array(X), X * 2.0**-800):
        assert_allclose(metrics.silhouette_samples(given, LABELS, metric=metric), expected, atol=1e-12)


def test_silhouette_by_hand_far_from_the_origin_sampled_and_precomputed():
    assert metrics.silhouette_samples(1e9 + np.array([[0], [1], [5.0]]), ["a", "a", "b"]).tolist() == [0.8, 0.75, 0]
    sampled = {"sample_size": 50, "random_state": 1}
    assert metrics.silhouette_score(X, LABELS, **sampled) == approx(peer.silhouette_score(X, LABELS, **sampled))
    assert metrics.silhouette_score(cdist(X, X), LABELS, metric="precomputed") == approx(
        peer.silhouette_score(X, LABELS)
    )


@pytest.mark.parametrize("labels", [np.zeros(230), np.arange(230), LABELS[1:]])
def test_a_silhouette_needs_some_clusters(labels):
    with pytest.raises(ff.InputError):
        metrics.silhouette_score(X, labels)


@pytest.mark.parametrize("seed", range(20))
def test_agreement_equals_the_peers_whatever_the_names(seed):
    random = np.random.default_rng(seed)
    a, b = (random.integers(0, random.integers(1, 5), 1 + seed**2) for _ in range(2))
    named = np.array(["x", "年", "z", "w"])[b]
    assert metrics.adjusted_rand_score(a, named) == approx(peer.adjusted_rand_score(a, b))
    for method in ("arithmetic", "geometric", "min", "max"):
        expected = peer.normalized_mutual_info_score(a, b, average_method=method)
        assert metrics.normalized_mutual_info_score(a, named, average_method=method) == approx(expected, abs=1e-12)


def test_pairs_of_many_rows_do_not_overflow():
    a = np.arange(300_000) % 2
    assert metrics.adjusted_rand_score(a, np.arange(300_000) % 4) == approx(0.5, abs=1e-5)


def test_a_row_of_zeros_is_at_a_cosine_distance_of_one():
    rows = X * (np.arange(230) > 0)[:, None]
    ours, theirs = (module.silhouette_samples(rows, LABELS, metric="cosine") for module in (metrics, peer))
    assert_allclose(ours, theirs, atol=1e-12)


def test_a_generator_draws_the_silhouettes_sample():
    rows = np.random.default_rng(1).permutation(len(X))[:50]
    sampled = metrics.silhouette_score(X, LABELS, sample_size=50, random_state=np.random.default_rng(1))
    assert sampled == approx(peer.silhouette_score(X[rows], LABELS[rows]))


@pytest.mark.parametrize("seed", [-1, 2**32, 0.5, "seed"])
def test_a_bad_seed_of_the_silhouette_is_named(seed):
    with pytest.raises(ff.InputError, match="random_state must be"):
        metrics.silhouette_score(X, LABELS, sample_size=50, random_state=seed)
