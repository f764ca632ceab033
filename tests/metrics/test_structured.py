import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as peer

import fivefold as ff
from fivefold import metrics


@pytest.mark.parametrize("seed", range(4))
def test_label_sets_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    (truth, ours), weights = random.random((2, 40, 4)) < 0.4, {"sample_weight": random.random(40)}
    lists = [[np.array([*"abcd"])[row].tolist() for row in side] for side in (truth, ours)]
    calls = [("hamming_loss", {}), ("accuracy_score", {})]
    calls += [
        (f"{rate}_score", {"average": how})
        for rate in ("f1", "precision", "recall")
        for how in ("micro", "macro", "weighted", None)
    ]
    for name, options in calls:
        for pair in ((truth, ours), lists):
            assert_allclose(
                getattr(metrics, name)(*pair, **options, **weights),
                getattr(peer, name)(truth, ours, **options, **weights),
            )


@pytest.mark.parametrize("seed", range(4))
def test_rankings_equal_scikit_learns_with_ties_and_in_any_order(seed):
    random = np.random.default_rng(seed)
    truth, scores = random.integers(3, size=(6, 12)), random.integers(5, size=(6, 12))
    order = random.permutation(75)
    flat = [np.append(side, [0, 0, 0])[order] for side in (truth, scores)]  # with a query that has nothing relevant
    groups = (np.arange(75) // 12)[order]
    assert metrics.ndcg_score(truth, scores, k=5) == pytest.approx(peer.ndcg_score(truth, scores, k=5))
    assert metrics.ndcg_score(*flat, groups=groups, gain="exponential") == pytest.approx(
        peer.ndcg_score(2**truth - 1, scores)
    )
    assert metrics.mean_average_precision(*flat, groups=groups) == pytest.approx(
        np.mean(list(map(peer.average_precision_score, truth > 0, scores)))
    )


def test_reciprocal_rank():
    assert metrics.mean_reciprocal_rank(
        [[0, 0, 1], [1, 0, 0], [0, 0, 0]], [[3, 2, 1], [5, 5, 1], [1, 2, 3]]
    ) == pytest.approx((1 / 3 + 1 / 2) / 2)


@pytest.mark.parametrize(
    ("truth", "ours", "f1"),
    [
        ("B-A I-A O B-B", "B-A I-A O B-A", 0.5),
        ("B-A I-A O", "I-A I-A O", 1),
        ("B-A B-A", "B-A I-A", 0),
        ("B-A I-B", "B-A B-B", 1),
        ("B M E S B E", "B E S S B E", 4 / 7),
        ("B-A E-A S-A", "B-A L-A U-A", 1),
    ],
)
def test_spans(truth, ours, f1):
    assert metrics.span_f1_score([truth.split(), []], [ours.split(), []]) == pytest.approx(f1)


def test_tokens_and_edits():
    assert metrics.token_accuracy([["a", "b"], [], ["c"]], [["a", "x"], [], ["c"]]) == pytest.approx(2 / 3)
    assert [metrics.edit_distance(*pair) for pair in (("kitten", "sitting"), ("", "ab"), ("ab", "ba"))] == [3, 2, 2]
    pair = ["kitten", "中国"], ["sitting", "中国"]
    assert (metrics.edit_error_rate(*pair), metrics.sequence_error_rate(*pair)) == (3 / 8, 0.5)


@pytest.mark.parametrize(
    ("truth", "ours", "loss"),
    [
        ([["a"], ["b"]], [["a", "b"], []], 0.5),
        ([[0, 1], [1]], [[0], [1]], 0.25),
        ([[0], [1]], [[0, 1], [1]], 0.25),
        (pl.DataFrame({"a": [0, 1], "b": [1, 0]}), [[0, 1], [1, 1]], 0.25),
    ],
)
def test_both_sides_of_label_sets_are_read_alike(truth, ours, loss):
    assert ff.metrics.hamming_loss(truth, ours) == loss and ff.metrics.f1_score(truth, ours, average="micro") >= 0.5


def test_flags_of_different_widths_are_refused():
    with pytest.raises(ff.InputError, match="rows and labels"):
        ff.metrics.hamming_loss([[0, 1, 0], [1, 0, 0]], [[0, 1], [1, 0]])
