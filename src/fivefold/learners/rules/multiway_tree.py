"""A fitted tree whose nodes have any number of branches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Bytes, Float64Matrix, Float64s, Int32s, Int64s
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.rules.wording import Condition, Rule, narrowed

LEAF = -1
_BLOCK_ROWS = 2048


class Nodes(NamedTuple):
    """Arrays by node, breadth first, so that a node's children lie together, in the order of their keys."""

    column: Int32s  # that the node asks about, or LEAF
    by_category: Bytes  # whether its children's keys are categories; otherwise they are the tops of intervals
    key: Float64s  # of the branch that leads here; NaN, which comes last, for missing values
    weight: Float64s
    child_starts: Int64s  # with one more at the end
    count_starts: Int64s  # likewise, into the next two, which list only the classes present
    count_labels: Int32s
    counts: Float64s


@dataclass(eq=False)
class MultiwayTree(Predictor):
    """A row gets the class shares of the node where it stops, with one more row that is shared out as at the root.

    It stops early if no branch takes its value. With `spreads_missing`, a missing value goes down all branches instead.
    """

    _kind: ClassVar[str] = "multiway_tree"
    _version: ClassVar[int] = 1

    n_columns: int
    spreads_missing: bool
    prior: NDArray[np.float64]
    column: NDArray[np.int32]
    by_category: NDArray[np.uint8]
    key: NDArray[np.float64]
    weight: NDArray[np.float64]
    child_starts: NDArray[np.int64]
    count_starts: NDArray[np.int64]
    count_labels: NDArray[np.int32]
    counts: NDArray[np.float64]

    @property
    def n_inputs(self) -> int:
        return self.n_columns

    @property
    def n_outputs(self) -> int:
        return len(self.prior)

    @property
    def n_rules(self) -> int:
        return int(np.count_nonzero(self.column == LEAF))

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        nodes = Nodes(*(getattr(self, name) for name in Nodes._fields))
        result = np.zeros((len(X), self.n_outputs))

        def fill(rows: slice) -> None:
            stack = np.empty(len(self.column), np.int64), np.empty(len(self.column))
            _descend(nodes, self.spreads_missing, self.prior, np.asarray(X[rows], np.float64), *stack, result[rows])

        parallel_map(fill, blocks(len(X), _BLOCK_ROWS), n_threads)
        return result

    def layers(self) -> list[slice]:
        """The nodes at each depth."""
        layers = [slice(0, 1)]
        while (start := layers[-1].stop) < len(self.column):
            layers.append(slice(start, int(self.child_starts[start])))
        return layers

    def gains(self) -> NDArray[np.float64]:
        """By column, the fall in entropy at each node that asks about it, times the node's weight."""
        nodes = np.arange(len(self.column))
        owners, parents = nodes.repeat(np.diff(self.count_starts)), nodes.repeat(np.diff(self.child_starts))
        shares = np.maximum(self.counts / self.weight[owners], np.finfo(float).tiny)
        entropy = np.bincount(owners, -shares * np.log(shares), len(nodes))
        falls = self.weight[1:] * (entropy[parents] - entropy[1:])
        return np.maximum(np.bincount(self.column[parents], falls, self.n_columns), 0.0)

    def rules(self) -> Iterator[Rule]:
        """One for each leaf, from left to right."""
        waiting: list[tuple[int, dict[int, Condition]]] = [(0, {})]
        while waiting:
            node, conditions = waiting.pop()
            if self.column[node] == LEAF:
                counts, cells = np.zeros(self.n_outputs), slice(*self.count_starts[node : node + 2])
                counts[self.count_labels[cells]] = self.counts[cells]
                yield Rule(conditions.values(), counts, int(np.argmax(counts + self.prior)))
            for child in reversed(range(*self.child_starts[node : node + 2])):
                waiting.append((child, narrowed(conditions, self._condition(node, child))))

    def _condition(self, node: int, child: int) -> Condition:
        column, key = int(self.column[node]), float(self.key[child])
        if self.by_category[node] or math.isnan(key):
            return Condition(column, key, key)
        is_first = child == self.child_starts[node]
        return Condition(column, -math.inf if is_first else math.nextafter(self.key[child - 1], math.inf), key)

    def _check(self) -> None:
        self._require(type(self.n_columns) is int and type(self.spreads_missing) is bool, "malformed settings")
        self._require_array("column", np.int32, (None,))
        self._require_array("counts", np.float64, (None,))
        self._require_array("prior", np.float64, (None,))
        n_nodes = len(self.column)
        self._require_array("by_category", np.uint8, (n_nodes,))
        self._require_array("count_labels", np.int32, self.counts.shape)
        for name in ("key", "weight"):
            self._require_array(name, np.float64, (n_nodes,))
        for name, first, last in (("child_starts", 1, n_nodes), ("count_starts", 0, len(self.counts))):
            self._require_array(name, np.int64, (n_nodes + 1,))
            starts = getattr(self, name)
            self._require((starts[0], starts[-1]) == (first, last) and (starts[:-1] <= starts[1:]).all(), f"bad {name}")
        self._require((self.child_starts[:-1] > np.arange(n_nodes)).all(), "a cycle")
        self._require(np.array_equal(np.diff(self.child_starts) == 0, self.column == LEAF), "a split without branches")
        self._require(((self.column >= LEAF) & (self.column < self.n_columns)).all(), "a column out of range")
        self._require(((self.count_labels >= 0) & (self.count_labels < len(self.prior))).all(), "a class out of range")
        amounts = np.concatenate([self.weight, self.counts, self.prior])
        is_sound = np.isfinite(amounts).all() and amounts.min() >= 0 and self.weight.all() and self.prior.any()
        self._require(is_sound, "impossible counts")


@inline
def _branch(nodes: Nodes, node: int, value: float) -> int:
    """The child that takes `value`, or -1."""
    low, high = nodes.child_starts[node], nodes.child_starts[node + 1] - 1
    if math.isnan(value):
        return high if math.isnan(nodes.key[high]) else -1
    while low < high:
        middle = (low + high) >> 1
        if nodes.key[middle] < value:
            low = middle + 1
        else:
            high = middle
    return -1 if nodes.by_category[node] and nodes.key[low] != value else low


@kernel
def _descend(
    nodes: Nodes,
    spreads_missing: bool,
    prior: Float64s,
    X: Float64Matrix,
    waiting: Int64s,
    shares: Float64s,
    result: Float64Matrix,
) -> None:
    """Add each row's probabilities to `result`. `waiting` and `shares` are a stack with room for every node."""
    for row in range(len(X)):
        waiting[0], shares[0], n_waiting, prior_share = 0, 1.0, 1, 0.0
        while n_waiting:
            n_waiting -= 1
            node, share = waiting[n_waiting], shares[n_waiting]
            while nodes.column[node] != LEAF:
                child = _branch(nodes, node, X[row, nodes.column[node]])
                if child < 0:
                    break
                node = child
            if spreads_missing and nodes.column[node] != LEAF and math.isnan(X[row, nodes.column[node]]):
                total = 0.0
                for child in range(nodes.child_starts[node], nodes.child_starts[node + 1]):
                    total += nodes.weight[child]
                for child in range(nodes.child_starts[node], nodes.child_starts[node + 1]):
                    waiting[n_waiting], shares[n_waiting] = child, share * nodes.weight[child] / total
                    n_waiting += 1
                continue
            share /= nodes.weight[node] + 1
            prior_share += share
            for cell in range(nodes.count_starts[node], nodes.count_starts[node + 1]):
                result[row, nodes.count_labels[cell]] += share * nodes.counts[cell]
        for label in range(len(prior)):
            result[row, label] += prior_share * prior[label]
