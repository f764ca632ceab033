"""One view of every kind of fitted tree, in the table's own names and values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fivefold.base.cells import as_text, display_width
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import whole
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import ranges
from fivefold.learners.rules.estimator import MultiwayTreeClassifier
from fivefold.learners.tree.structure import TreeStructure
from fivefold.metrics._inputs import Floats
from fivefold.report.subjects import Subject, refuse, require_fitted
from fivefold.report.wording import number, short_names

_WANTED = "a fivefold tree, forest or boosting of trees, such as DecisionTreeClassifier or C45Classifier"
_WIDEST_CONDITION, _MOST_LINES = 22, 3
_MOST_OTHERS_LISTED = 4
_THRESHOLD_DIGITS = 5


class Outline(ABC):
    """Node 0 is the root, and a node's children have consecutive numbers."""

    holds: Literal["shares", "values", "steps"]  # of the classes; of the targets; added to a score
    column: NDArray[np.integer]
    first_child: NDArray[np.integer]
    n_children: NDArray[np.integer]
    rows: NDArray[Any]
    _thresholds: Floats  # by node or by branch, beside their `_threshold_columns`
    _threshold_columns: NDArray[np.integer]

    def __init__(self, learner: Any) -> None:
        self.classes: list[Any] = np.asarray(getattr(learner, "classes_", [])).tolist()
        self.remarks: list[str] = []  # for the legend; `conditions` may add to them
        self._schema = learner._schema

    @abstractmethod
    def value(self, node: int) -> Floats: ...

    @abstractmethod
    def conditions(self, node: int, children: Sequence[int]) -> list[list[str]]:
        """The lines of the label of each of these branches."""

    @abstractmethod
    def impurity(self, node: int) -> str: ...

    def label(self, node: int) -> int:
        return int(self.value(node).argmax())

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def leaves_and_depth(self, nodes: Sequence[int]) -> tuple[int, int]:
        """Of all that hangs from these nodes."""
        layer, n_leaves, depth = np.array(nodes), 0, -1
        while len(layer):
            n_leaves, depth = n_leaves + int(np.count_nonzero(self.n_children[layer] == 0)), depth + 1
            layer = ranges(self.first_child[layer], self.n_children[layer])
        return n_leaves, depth

    def _levels(self, column: int) -> Sequence[Any]:
        return self._schema.levels(column) if self._schema else ()

    def _threshold(self, column: int, value: float) -> str:
        """To a tenth of its distance from the column's nearest other threshold."""
        if self._schema and self._schema.kinds[column] == "date" and -6e10 < value < 2.5e11:  # the years of `datetime`
            return str(datetime(1970, 1, 1) + timedelta(seconds=value)).removesuffix(" 00:00:00")
        gaps = np.abs(self._thresholds[self._threshold_columns == column] - value)
        gap = gaps[gaps > 1e-13 * abs(value)].min(initial=math.inf)  # any closer differ only by rounding
        needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(gap)) + 2 if gap < abs(value) else 0
        return rounded(value, max(needed, _THRESHOLD_DIGITS), 1)


def rounded(value: float, digits: int, least_decimals: int = 0) -> str:
    """To so many significant digits, but keeping all before the point."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:.{max(least_decimals, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


class _Binary(Outline):
    def __init__(self, learner: Any, structure: TreeStructure, criterion: str | None) -> None:
        super().__init__(learner)
        self.holds = "steps" if criterion is None else "shares" if self.classes else "values"
        self._structure, self._criterion = structure, criterion
        self.column, self.rows = structure.feature, structure.n_node_samples
        self.first_child, self.n_children = structure.children_left, 2 * (structure.children_left >= 0)
        self._thresholds, self._threshold_columns = structure.threshold, structure.feature
        with np.errstate(invalid="ignore"):  # in boosting, a node may have no rows
            self._values = np.nan_to_num(structure.value).reshape(structure.node_count, -1)
        if not np.allclose(structure.weighted_n_node_samples, self.rows):
            self.remarks.append("rows are counted once each, but weighted in every other figure")

    def value(self, node: int) -> Floats:
        return self._values[node]

    def impurity(self, node: int) -> str:
        if self.holds != "shares":
            return ""
        return f"{'gini' if self._criterion == 'gini' else 'entropy'} {number(self._structure.impurity[node])}"

    def conditions(self, node: int, children: Sequence[int]) -> list[list[str]]:
        tree = self._structure
        if (left := tree.left_categories(node)) is not None:
            self.remarks.append("a missing or new category takes the second branch")
            right = self._other_categories(node)
            names = short_names(map(as_text, [*left, *right[:_MOST_OTHERS_LISTED]]), _WIDEST_CONDITION)
            is_listed = 0 < len(right) <= _MOST_OTHERS_LISTED
            return [_listed(names[: len(left)]), _listed(names[len(left) :]) if is_listed else ["any other"]]
        if tree.threshold[node] == np.inf:
            return [["present"], ["missing"]]
        threshold = self._threshold(self.column[node], tree.threshold[node])
        labels, weights = [[f"≤ {threshold}"], [f"> {threshold}"]], tree.weighted_n_node_samples
        # As in `export_text`, missing values are mentioned only where they leave the heavier side.
        if tree.missing_go_to_left[node] != (2 * weights[children[0]] > weights[node] * (1 + 1e-12)):
            labels[not tree.missing_go_to_left[node]].append("or missing")
            self.remarks.append("elsewhere a missing number takes the heavier branch")
        return labels

    def _other_categories(self, node: int) -> list[Any]:
        """Those that can reach the node and do not go left."""
        column, child = self.column[node], self.first_child[node] + 1
        remaining = list(self._levels(column))
        while child:
            parent = int(np.argmax((self.first_child == child) | (self._structure.children_right == child)))
            if self.column[parent] == column:
                left, went_left = set(self._structure.left_categories(parent) or ()), child == self.first_child[parent]
                remaining = [level for level in remaining if (level in left) == went_left]
            child = parent
        return remaining


class _Multiway(Outline):
    holds = "shares"

    def __init__(self, learner: Any, tree: Any) -> None:
        super().__init__(learner)
        self._nodes, self._booleans = tree._predictor, tree._booleans
        self.column, self.rows = self._nodes.column, self._nodes.weight
        self.first_child, self.n_children = self._nodes.child_starts[:-1], np.diff(self._nodes.child_starts)
        self._thresholds, self._threshold_columns = self._nodes.key[1:], self.column.repeat(self.n_children)
        if self._nodes.spreads_missing and not np.allclose(self.rows, self.rows.round(), rtol=0):
            self.remarks.append("a row with a missing value is shared among the branches")

    def _counts(self, node: int) -> Floats:
        cells = slice(*self._nodes.count_starts[node : node + 2])
        return np.bincount(self._nodes.count_labels[cells], self._nodes.counts[cells], len(self.classes)).astype(float)

    def value(self, node: int) -> Floats:
        counts = self._counts(node)
        return counts / (counts.sum() or 1.0)

    def label(self, node: int) -> int:
        return int(np.argmax(self._counts(node) + self._nodes.prior))

    def impurity(self, node: int) -> str:
        return f"entropy {number(sum(-share * math.log2(share) for share in self.value(node) if share))}"

    def conditions(self, node: int, children: Sequence[int]) -> list[list[str]]:
        if not self._nodes.by_category[node]:
            return [self._interval(node, child) for child in children]
        levels = (False, True) if self.column[node] in self._booleans else self._levels(self.column[node])
        keys = self._nodes.key[list(children)].tolist()
        names = ["missing" if math.isnan(key) else as_text(levels[int(key)] if levels else key) for key in keys]
        return [[name] for name in short_names(names, _WIDEST_CONDITION)]

    def _interval(self, node: int, child: int) -> list[str]:
        keys, column = self._nodes.key, self.column[node]
        if math.isnan(keys[child]):
            return ["missing"]
        above = [f"> {self._threshold(column, keys[child - 1])}"] if child > self.first_child[node] else []
        up_to = [f"≤ {self._threshold(column, keys[child])}"] if keys[child] < math.inf else []
        return above + up_to or ["present"]


def _listed(names: list[str]) -> list[str]:
    """On a few short lines."""
    lines = [names[0]]
    for place, name in enumerate(names[1:], 1):
        if display_width(f"{lines[-1]}, {name}") <= _WIDEST_CONDITION:
            lines[-1] += f", {name}"
            continue
        lines[-1] += ","
        if len(lines) == _MOST_LINES - 1 and place < len(names) - 1:
            return [*lines, f"and {len(names) - place:,} more"]
        lines.append(name)
    return lines


def outline_of(subject: Subject, index: Any) -> tuple[Outline, str]:
    """The tree at this index, and its title."""
    learner = subject.learner
    if not isinstance(learner, Estimator):
        refuse(learner, _WANTED)
    require_fitted(learner)
    members = getattr(learner, "estimators_", [learner])
    if isinstance(members[0], MultiwayTreeClassifier) or isinstance(getattr(members[0], "tree_", 0), TreeStructure):
        tree = members[_checked(index, len(members))]
        outline = _Binary(learner, tree.tree_, tree.criterion) if hasattr(tree, "tree_") else _Multiway(learner, tree)
        return outline, subject.name + f": tree {index % len(members) + 1:,} of {len(members):,}" * (
            tree is not learner
        )
    if members[0] is not learner or not isinstance(learner._predictor, TreeEnsemble):
        refuse(members[0], _WANTED, "estimator" if members[0] is learner else f"the estimator in {subject.name}")
    return _of_boosting(learner, _checked(index, len(learner._predictor.roots)), subject.name)


def _of_boosting(learner: Any, index: int, name: str) -> tuple[Outline, str]:
    trees, no_figures = learner._predictor, np.empty(0)
    one, levels = trees.part(index, index + 1), learner._schema.levels if learner._schema else lambda _: ()
    outline = _Binary(learner, TreeStructure(one, one.cover, no_figures, no_figures, False, levels), None)
    score = "the prediction"
    if outline.classes and trees.values.shape[1] > 1:
        score = "each class's score; the largest step is shown"
    elif outline.classes:
        label = outline.classes[index % len(outline.classes) if trees.link == "softmax" else 1]
        score = f"the {'score' if trees.link == 'softmax' else 'log odds'} of class {short_names([label])[0]}"
    outline.remarks.append(f"a leaf adds to {score}")
    return outline, f"{name}: tree {index + 1:,} of {len(trees.roots):,}"


def _checked(index: Any, n_trees: int) -> int:
    whole(-n_trees, n_trees - 1).check("index", index)
    return int(index) % n_trees
