"""Grows a tree a layer at a time, so that nothing recurses and a deadline leaves an even tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.learners.rules.coding import CodedTable
from fivefold.learners.rules.gains import TIE, Questions, Scores, score_columns, x_log_x_table
from fivefold.learners.rules.layer import Layer, Splits, class_counts, next_layer
from fivefold.learners.rules.multiway_tree import LEAF, MultiwayTree


class OpenNodes(NamedTuple):
    """Those of a layer that may split."""

    weight: NDArray[np.float64]
    n_classes: NDArray[np.int64]
    asked: NDArray[np.bool_]  # (columns, nodes): whether an ancestor split on the column


# Each column's merit at each node, or minus infinity.
Merit = Callable[[Scores, OpenNodes], NDArray[np.float64]]
# Given a column, and the last and first codes on the two sides of some gaps: the thresholds there.
Thresholds = Callable[[int, NDArray[np.int32], NDArray[np.int32]], NDArray[np.float64]]


class Grown(NamedTuple):
    tree: MultiwayTree
    root: Scores


def grow(
    table: CodedTable,
    questions: Questions,
    merit: Merit,
    thresholds: Thresholds,
    *,
    max_depth: int | None,
    min_weight: float,
    n_threads: int,
) -> Grown:
    """Split each node of several classes and `min_weight` on its column of most merit; the first, if they tie."""
    n_rows, known = len(table.y), x_log_x_table(table.weights.sum())
    layer = Layer(np.array([0, n_rows]), np.arange(n_rows, dtype=np.int32), np.ones(n_rows), table.y, table.weights)
    root = score_columns(questions, layer, np.zeros(1, np.int64), known, n_threads)
    layers: list[tuple[NDArray[Any], ...]] = []
    branches = [(np.full(1, -1), np.zeros(1, np.int32), np.zeros(1, np.int32))]
    n_above, asked = 0, np.zeros((len(table.levels), 1), bool)
    while True:
        starts, labels, counts = class_counts(layer, table.n_classes)
        weight, n_present = np.add.reduceat(counts, starts[:-1]), np.diff(starts)
        column = np.full(len(weight), LEAF, np.int32)
        layers.append((column, weight, n_present, labels, counts))
        nodes = np.flatnonzero((n_present > 1) & (weight >= min_weight - TIE))
        if not len(nodes) or len(layers) - 1 == max_depth or (n_above and deadline.expired()):
            break
        scores = score_columns(questions, layer, nodes, known, n_threads) if n_above else root
        merits = merit(scores, OpenNodes(weight[nodes], n_present[nodes], asked[:, nodes]))
        most = merits.max(axis=0)
        slots = np.flatnonzero(most > -np.inf)
        if not len(slots):
            break
        chosen = np.argmax(merits >= most - TIE, axis=0)[slots], slots
        column[nodes[slots]] = chosen[0]
        splits = Splits(nodes[slots], chosen[0], scores.cut[chosen])
        layer, below = next_layer(
            layer, questions.codes, questions.unknown, splits, scores.n_branches[chosen], scores.n_unknown[chosen]
        )
        branches.append((below.parents + n_above, below.lowest, below.highest))
        n_above, asked = n_above + len(weight), asked[:, below.parents]
        asked[column[below.parents], np.arange(len(below.parents))] = True
    return Grown(_assemble(table, thresholds, layers, branches), root)


def _assemble(table: CodedTable, thresholds: Thresholds, layers: list[Any], branches: list[Any]) -> MultiwayTree:
    column, weight, n_present, labels, counts = map(np.concatenate, zip(*layers, strict=True))
    parent, lowest, highest = map(np.concatenate, zip(*branches, strict=True))
    key, asked = np.full(len(column), np.nan), np.append(LEAF, column[parent[1:]])
    for index in np.unique(asked[1:]):
        nodes = np.flatnonzero((asked == index) & (lowest < len(table.levels[index])))
        if table.categorical[index]:
            key[nodes] = table.levels[index][lowest[nodes]]
        else:
            key[nodes] = np.inf
            inner = nodes[:-1][parent[nodes[:-1]] == parent[nodes[1:]]]
            key[inner] = thresholds(index, highest[inner], lowest[inner + 1])
    return MultiwayTree(
        n_columns=len(table.levels),
        spreads_missing=False,
        prior=np.bincount(labels[: n_present[0]], counts[: n_present[0]], table.n_classes) / weight[0],
        column=column,
        by_category=(table.categorical[column] & (column != LEAF)).astype(np.uint8),
        key=key,
        weight=weight,
        child_starts=np.searchsorted(parent, np.arange(len(column) + 1)),
        count_starts=np.append(0, np.cumsum(n_present)),
        count_labels=labels,
        counts=counts,
    )
