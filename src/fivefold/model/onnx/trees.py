"""Trees as the `TreeEnsemble` operator of ai.onnx.ml 5, which compares in doubles, as our predictor does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT, Nodes, ranges, some_trees
from fivefold.model.onnx.graph import Graph, Value

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
_MOST_GATHERED_A_ROW = 512  # values of leaves, at a time


def tree_scores(graph: Graph, trees: TreeEnsemble, X: Value) -> Value:
    """Before the link."""
    nodes, X = _with_numbered_levels(graph, trees, X)
    n_trees, width = len(nodes.roots), trees.values.shape[1]
    if width == 1:
        sums = _walk(graph, nodes, trees.values[:, 0], np.arange(n_trees) % len(trees.baseline), len(trees.baseline), X)
        return graph.op("Add", sums, trees.baseline)
    # The operator's leaves hold one number. So that no tree is copied for each class, that is a row of a table.
    scores: Any = trees.baseline
    at_once = max(1, _MOST_GATHERED_A_ROW // width)
    for first in range(0, n_trees, at_once):
        part = some_trees(nodes, first, min(first + at_once, n_trees))
        used, count = np.unique(part.left[part.feature == LEAF]), len(part.roots)
        part = part._replace(left=np.where(part.feature == LEAF, np.searchsorted(used, part.left), part.left))
        rows = graph.cast(_walk(graph, part, np.arange(float(len(used))), np.arange(count), count, X), np.int64)
        scores = graph.op("Add", scores, graph.row_sums(graph.op("Gather", trees.values[used], rows), keepdims=False))
    return scores


def _with_numbered_levels(graph: Graph, trees: TreeEnsemble, X: Value) -> tuple[Nodes, Value]:
    """Sets test added columns, in which a category's levels count from 1 and all else is 0.

    onnxruntime keeps small sets as masks of bits, in which 2.5 would pass for 2.
    """
    nodes, added = trees.nodes, [X]
    feature = nodes.feature.copy()
    tests = np.flatnonzero((nodes.rule == CATEGORY_SET) & (feature != LEAF))
    if not len(tests):
        return nodes, X
    sets, members = nodes.threshold[tests].astype(np.intp), []
    sizes = np.diff(nodes.set_starts)[sets]
    for column in np.unique(feature[tests]):
        own = nodes.feature[tests] == column
        places = ranges(nodes.set_starts[sets[own]], sizes[own])
        levels, codes = np.unique(nodes.set_levels[places], return_inverse=True)
        feature[tests[own]] = trees.n_features + len(added) - 1
        added.append(graph.look_up(graph.take(X, [column]), levels, np.arange(1, len(levels) + 1), 0))
        members.append((np.flatnonzero(own), codes + 1))
    # Tests of different columns may have shared a set, so each now gets its own.
    starts, threshold = np.append(0, np.cumsum(sizes)), nodes.threshold.copy()
    numbered, threshold[tests] = np.empty(starts[-1]), np.arange(len(tests))
    for own_tests, codes in members:
        numbered[ranges(starts[own_tests], sizes[own_tests])] = codes
    nodes = nodes._replace(feature=feature, threshold=threshold, set_starts=starts, set_levels=numbered)
    return nodes, graph.beside(added)


def _walk(
    graph: Graph, nodes: Nodes, values: NDArray[np.float64], targets: NDArray[Any], n_targets: int, X: Value
) -> Value:
    """Each tree adds its leaf's value to its target. The true branch is our left one."""
    is_leaf = nodes.feature == LEAF
    tests = _tests_depth_first(nodes)
    # A tree of one leaf is a test with that leaf's value on both sides. The specification would have it name one leaf
    # twice, but the reference runtime then takes the wrong one.
    is_lone = is_leaf[tests]
    leaves = np.append(np.flatnonzero(is_leaf), tests[is_lone])
    left = np.where(is_lone, tests, nodes.left[tests])
    right = left + ~is_lone
    place = np.empty(len(is_leaf), np.int64)
    place[tests] = np.arange(len(tests))
    number = np.where(is_leaf, np.cumsum(is_leaf) - 1, place)
    is_set = (nodes.rule[tests] == CATEGORY_SET) & ~is_lone
    lists = {
        "tree_roots": place[nodes.roots],
        "nodes_featureids": nodes.feature[tests].clip(0),
        "nodes_missing_value_tracks_true": nodes.rule[tests] == MISSING_LEFT,
        "nodes_truenodeids": number[left],
        "nodes_trueleafs": is_leaf[left],
        "nodes_falsenodeids": np.where(is_lone, is_leaf.sum() + np.cumsum(is_lone) - 1, number[right]),
        "nodes_falseleafs": is_leaf[right],
        "leaf_targetids": np.repeat(targets, np.diff(nodes.roots, append=len(is_leaf)))[leaves],
    }
    return graph.op(
        "TreeEnsemble",
        X,
        n_targets=n_targets,
        nodes_modes=np.where(is_set, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8),
        nodes_splits=np.where(is_set, 0, nodes.threshold[tests]),
        membership_values=_members(nodes, nodes.threshold[tests[is_set]].astype(np.intp)) if is_set.any() else None,
        leaf_weights=values[nodes.left[leaves]],
        **{name: array.astype(np.int64).tolist() for name, array in lists.items()},
    )


def _tests_depth_first(nodes: Nodes) -> NDArray[np.intp]:
    """Roots and inner nodes. onnxruntime gives out category sets in the order of the nodes, and the reference runtime
    as it descends; in this order the two agree.
    """
    is_test, levels, reached = nodes.feature != LEAF, [], nodes.roots
    while len(inner := reached[is_test[reached]]):
        levels.append((inner, nodes.left[inner]))
        reached = np.append(nodes.left[inner], nodes.left[inner] + 1)
    sizes, places = np.ones(len(is_test), np.int64), np.zeros(len(is_test), np.int64)
    for inner, left in reversed(levels):
        sizes[inner] += sizes[left] + sizes[left + 1]
    places[nodes.roots] = nodes.roots
    for inner, left in levels:
        places[left], places[left + 1] = places[inner] + 1, places[inner] + 1 + sizes[left]
    is_test[nodes.roots] = True
    order = np.argsort(places)
    return order[is_test[order]]


def _members(nodes: Nodes, sets: NDArray[np.intp]) -> NDArray[np.float64]:
    """The levels of these sets, with NaN after each."""
    sizes = np.diff(nodes.set_starts)[sets]
    return np.insert(nodes.set_levels[ranges(nodes.set_starts[sets], sizes)], np.cumsum(sizes), np.nan)
