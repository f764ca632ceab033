"""A fitted tree as users inspect it: the arrays of scikit-learn's `tree_`, and text."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT

_UNDEFINED = -2


class TreeStructure:
    """Arrays by node; node 0 is the root. A split on categories has a threshold of NaN: see `left_categories`."""

    def __init__(
        self,
        model: TreeEnsemble,
        n_rows: NDArray[np.int32],
        impurity: NDArray[np.float64],
        medians: NDArray[np.float64],
        is_classifier: bool,
        levels: Callable[[int], Sequence[Any]],
    ) -> None:
        self._model, self._medians, self._is_classifier, self._levels = model, medians, is_classifier, levels
        is_leaf = model.feature == LEAF
        self.node_count, self.n_leaves, self.n_features = len(is_leaf), int(is_leaf.sum()), model.n_features
        self.n_outputs = 1 if is_classifier else model.n_outputs
        self.n_classes = np.full(self.n_outputs, model.n_outputs if is_classifier else 1)
        self.children_left = np.where(is_leaf, -1, model.left.astype(np.intp))
        self.children_right = np.where(is_leaf, -1, self.children_left + 1)
        self.feature = np.where(is_leaf, _UNDEFINED, model.feature.astype(np.intp))
        self.threshold = np.where(is_leaf, _UNDEFINED, np.where(model.rule == CATEGORY_SET, np.nan, model.threshold))
        self.missing_go_to_left = (~is_leaf & (model.rule == MISSING_LEFT)).astype(np.uint8)
        self.impurity, self.n_node_samples = impurity.copy(), n_rows.astype(np.intp)
        self.weighted_n_node_samples = model.cover.copy()

    @cached_property
    def _inner_nodes_by_depth(self) -> list[NDArray[np.intp]]:
        layers, nodes = [], np.zeros(1, np.intp)
        while len(inner := nodes[self.children_left[nodes] >= 0]):
            layers.append(inner)
            nodes = np.append(self.children_left[inner], self.children_right[inner])
        return layers

    @property
    def max_depth(self) -> int:
        """The most questions that a row can be asked."""
        return len(self._inner_nodes_by_depth)

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """What each node would predict: (nodes, 1, classes), or (nodes, targets, 1)."""
        if len(self._medians):
            return self._medians.reshape(-1, 1, 1).copy()
        values, cover = self._model.values[np.where(self.children_left < 0, self._model.left, 0)], self._model.cover
        for nodes in reversed(self._inner_nodes_by_depth):
            children = self.children_left[nodes], self.children_right[nodes]
            values[nodes] = sum(values[side] * (cover[side] / cover[nodes])[:, None] for side in children)
        return values[:, None, :] if self._is_classifier else values[:, :, None]

    def left_categories(self, node: int) -> list[Any] | None:
        """The categories that go left, or `None` if the node does not split on categories."""
        model = self._model
        if model.rule[node] != CATEGORY_SET:
            return None
        number, names = int(model.threshold[node]), self._levels(model.feature[node])
        codes = model.set_levels[model.set_starts[number] : model.set_starts[number + 1]].tolist()
        return [names[int(code)] for code in codes] if names else [int(c) if c.is_integer() else c for c in codes]


def as_text(tree: TreeStructure, names: Sequence[Any], describe_leaf: Callable[[int], str], max_depth: float) -> str:
    lines, waiting = [], [(0, 0, "")]
    while waiting:
        node, depth, condition = waiting.pop()
        if condition:
            lines.append("|   " * (depth - 1) + "|--- " + condition)
        if tree.children_left[node] < 0 or depth >= max_depth:
            cut_short = ", split further" if tree.children_left[node] >= 0 else ""
            n_rows = tree.n_node_samples[node]
            lines.append(
                f"{'|   ' * depth}|--- {describe_leaf(node)} ({n_rows:,} row{'s' * int(n_rows != 1)}{cut_short})"
            )
            continue
        left, right = _conditions(tree, node, names[tree.feature[node]])
        waiting += [(tree.children_right[node], depth + 1, right), (tree.children_left[node], depth + 1, left)]
    return "\n".join(lines)


def _conditions(tree: TreeStructure, node: int, name: Any) -> tuple[str, str]:
    if (categories := tree.left_categories(node)) is not None:
        listed = ", ".join(map(str, categories))
        return f"{name} in {{{listed}}}", f"{name} not in {{{listed}}}"
    if tree.threshold[node] == np.inf:
        return f"{name} is present", f"{name} is missing"
    # Twelve digits hide the rounding of a midpoint, but would merge neighbouring timestamps.
    threshold = format(float(tree.threshold[node]), ".12g" if abs(tree.threshold[node]) < 1e10 else "")
    left, right = f"{name} <= {threshold}", f"{name} > {threshold}"
    # Missing values follow the heavier side unless training showed otherwise, and only then is it worth saying.
    weights = tree.weighted_n_node_samples
    if tree.missing_go_to_left[node] == (2 * weights[tree.children_left[node]] > weights[node] * (1 + 1e-12)):
        return left, right
    return (f"{left} or missing", right) if tree.missing_go_to_left[node] else (left, f"{right} or missing")
