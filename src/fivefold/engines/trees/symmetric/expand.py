"""Symmetric trees in the layout of all others, so that they share its predictor and its explanations."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.spans import Float64Matrix, Int32Matrix
from fivefold.engines.trees.binning import Binned, cuts_between
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT, MISSING_RIGHT, Nodes


class Symmetric(NamedTuple):
    """A row for each tree."""

    features: Int32Matrix  # by level
    cuts: Int32Matrix
    cover: Float64Matrix  # by leaf, from left to right
    values: Float64Matrix  # by leaf and then by output


def expand(
    trees: Symmetric, binned: Binned, has_missing: NDArray[np.uint8]
) -> tuple[Nodes, NDArray[np.float64], NDArray[np.float64]]:
    """The nodes, their cover and the leaves' values. A branch that no row reached is one leaf, of value 0."""
    n_trees, depth = trees.features.shape
    cover = np.hstack([trees.cover.reshape(n_trees, 2**level, -1).sum(axis=2) for level in range(depth + 1)])
    places, first_leaf = np.arange(cover.shape[1]), 2**depth - 1  # the children of place p are 2p + 1 and 2p + 2
    kept = cover[:, np.maximum(places - 1, 0) // 2] > 0
    numbers = (np.cumsum(kept) - 1).reshape(kept.shape)
    tree, place = kept.nonzero()
    is_leaf = (place >= first_leaf) | (cover[kept] == 0)
    level = np.repeat(np.arange(depth + 1), 2 ** np.arange(depth + 1))[place].clip(max=depth - 1)

    threshold, rule, levels = _tests(trees, binned, has_missing)
    children = numbers[tree, np.minimum(2 * place + 1, len(places) - 1)]
    nodes = Nodes(
        numbers[:, 0].astype(np.int32),
        np.where(is_leaf, LEAF, trees.features[tree, level]).astype(np.int32),
        np.where(is_leaf, 0, threshold[tree, level]),
        np.where(is_leaf, 0, rule[tree, level]).astype(np.uint8),
        np.where(is_leaf, np.cumsum(is_leaf) - 1, children).astype(np.int32),
        np.arange(len(levels) + 1, dtype=np.int64),
        levels,
    )
    values = trees.values.reshape(n_trees, 2**depth, -1)[tree[is_leaf], np.maximum(place[is_leaf] - first_leaf, 0)]
    return nodes, cover[kept], values * (cover[kept][is_leaf, None] > 0)


def _tests(trees: Symmetric, binned: Binned, has_missing: NDArray[np.uint8]) -> tuple[NDArray[Any], ...]:
    """Each level's threshold and rule; and the one category of each set."""
    features, cuts = trees.features, trees.cuts
    at, n_codes = binned.offsets[features] + cuts, np.diff(binned.offsets)[features]
    threshold = np.where(cuts == 0, np.inf, cuts_between(binned.high[at], np.append(binned.low, np.nan)[at + 1]))
    # Where training had no missing values, later ones join the side with more bins, and so more rows.
    goes_left = (cuts > 0) & ((has_missing[features] != 0) | (2 * cuts >= n_codes))
    rule = np.where(goes_left, MISSING_LEFT, MISSING_RIGHT)
    is_set = (binned.categorical[features] != 0) & (cuts > 0)
    levels, threshold[is_set] = np.unique(binned.low[at[is_set]], return_inverse=True)
    rule[is_set] = CATEGORY_SET
    return threshold, rule, levels
