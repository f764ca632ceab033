"""Pruning against a list of all the subtrees."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fivefold.engines.trees.cart.pruning import prune, pruning_path


def random_tree(seed, n_leaves=12):
    """Whole losses, so that many subtrees tie."""
    random, left, leaves = np.random.default_rng(seed), np.zeros(2 * n_leaves - 1, np.int64), [0]
    for child in range(1, len(left), 2):
        left[leaves.pop(random.integers(len(leaves)))] = child
        leaves += [child, child + 1]
    losses = random.integers(6, size=len(left)).astype(float)
    for node in np.flatnonzero(left)[::-1]:
        losses[node] += losses[left[node]] + losses[left[node] + 1]
    return left, losses


def subtrees(left, node=0):
    """Each as the list of its leaves."""
    below = product(subtrees(left, left[node]), subtrees(left, left[node] + 1)) if left[node] else ()
    return [[node], *(first + second for first, second in below)]


def smallest_best(left, losses, alpha):
    return min(subtrees(left), key=lambda leaves: (round(losses[leaves].sum() + alpha * len(leaves), 9), len(leaves)))


@pytest.mark.parametrize("seed", range(8))
def test_pruning_keeps_the_smallest_of_the_best_subtrees(seed):
    left, losses = random_tree(seed)
    for alpha in np.arange(0, 6, 1 / 6):
        kept, new_left = prune(left, losses, alpha)
        nodes = np.flatnonzero(kept)
        assert nodes[new_left == 0].tolist() == sorted(smallest_best(left, losses, alpha))
        assert nodes[new_left[new_left > 0]].tolist() == left[nodes[new_left > 0]].tolist()


@pytest.mark.parametrize("seed", range(8))
def test_the_path_changes_just_where_the_best_subtree_does(seed):
    left, losses = random_tree(seed)
    alphas, totals = pruning_path(left, losses)
    assert alphas[0] == 0 and np.all(np.diff(alphas) >= 0)
    for alpha in (*(alphas + 1e-6), *(alphas[alphas > 0] - 1e-6), 100):
        assert_allclose(totals[np.searchsorted(alphas, alpha) - 1], losses[smallest_best(left, losses, alpha)].sum())


def test_the_path_of_a_lone_leaf():
    assert_allclose(pruning_path(np.zeros(1, np.int64), np.array([3.0])), [[0], [3]])
