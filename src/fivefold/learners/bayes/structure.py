"""The edges of a network, by hill climbing on BIC (Schwarz, 1978; Heckerman, Geiger and Chickering, 1995).

    BIC = Σᵢ [ log-likelihood of xᵢ given its parents - ½ log N × (statesᵢ - 1) × Π the parents' states ]

Each step adds, removes or reverses the edge that gains most. The score is a sum over the variables, so a step rescores
only one or two of them, at O(rows × variables) each, and no set of parents is scored twice.

Departure: a climb often ends with edges turned the wrong way and false ones to make up for them, which no single step
mends. So we then sweep over the variables, turning the edges around each one and climbing again. What scores better is
kept.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.learners.bayes.counting import Coded
from fivefold.learners.bayes.posterior import Array

_MOST_TABLE_CELLS = 2**20
_DIGITS = 6  # of a gain; so rounding does not choose between the two equal directions of an edge

Parents = list[frozenset[int]]


def learn_parents(table: Coded, max_parents: int, max_sweeps: int, n_threads: int) -> list[list[int]]:
    """`table` has no missing cell."""
    search = _Search(table, max_parents, n_threads)
    best = search.climb([frozenset()] * len(table.sizes))
    for _ in range(max_sweeps):
        before = best
        for variable in range(len(best)):
            for start in _restarts(best, variable):
                if start != best and not deadline.expired() and all(map(search.allows, range(len(best)), start)):
                    found = search.climb(start)
                    best = found if round(search.score(found) - search.score(best), _DIGITS) > 0 else best
        if best is before:
            break
    return [sorted(parents) for parents in best]


def _restarts(graph: Parents, variable: int) -> list[Parents]:
    """The variable's edges turned each way; and outwards again, after those of each parent."""
    further = [_outwards(_outwards(graph, parent), variable) for parent in sorted(graph[variable]) if graph[parent]]
    return [_outwards(graph, variable), _inwards(graph, variable), *further]


def _outwards(graph: Parents, variable: int) -> Parents:
    """With no parents, the variable can be in no cycle."""
    turned = [parents | {variable} if other in graph[variable] else parents for other, parents in enumerate(graph)]
    turned[variable] = frozenset()
    return turned


def _inwards(graph: Parents, variable: int) -> Parents:
    """Nor can it with no children."""
    turned = [parents - {variable} for parents in graph]
    turned[variable] |= {other for other, parents in enumerate(graph) if variable in parents}
    return turned


def _leads_to(graph: Parents, source: int, targets: frozenset[int] | set[int]) -> bool:
    """Whether `source` is one of the `targets` or an ancestor of one."""
    seen, front = set(targets), set(targets)
    while front and source not in front:
        front = {parent for variable in front for parent in graph[variable]} - seen
        seen |= front
    return bool(front)


class _Search:
    def __init__(self, table: Coded, max_parents: int, n_threads: int) -> None:
        self.table, self.max_parents, self.n_threads = table, max_parents, n_threads
        self.sizes: list[int] = table.sizes.tolist()
        self.price = math.log(max(table.weights.sum(), 2)) / 2  # of a parameter
        self._scores: dict[tuple[int, frozenset[int]], float] = {}
        self._gains: dict[tuple[int, frozenset[int]], Array] = {}

    def allows(self, variable: int, parents: frozenset[int]) -> bool:
        cells = math.prod(self.sizes[member] + 1 for member in (variable, *parents))
        return len(parents) <= self.max_parents and cells <= _MOST_TABLE_CELLS

    def score(self, graph: Parents) -> float:
        return math.fsum(map(self._score, range(len(graph)), graph))

    def climb(self, graph: Parents) -> Parents:
        graph, count = list(graph), len(graph)
        toggles = np.empty((count, count))  # the gain of adding or removing the edge to a row from a column
        is_edge = np.zeros((count, count), bool)
        changes = dict(enumerate(graph))
        while changes:
            for variable, parents in changes.items():
                graph[variable] = parents
            for variable, parents in changes.items():
                if deadline.expired():
                    return graph
                toggles[variable], is_edge[variable] = self._toggles(variable, parents), False
                is_edge[variable, list(parents)] = True
            changes = self._best_step(graph, toggles, is_edge)
        return graph

    @staticmethod
    def _best_step(graph: Parents, toggles: Array, is_edge: NDArray[np.bool_]) -> dict[int, frozenset[int]]:
        """The new parents of one variable or two; of none at the top of the hill."""
        singles, edges = np.flatnonzero(toggles > 0), np.flatnonzero(is_edge)
        children, parents = np.divmod(np.concatenate([singles, edges]), len(graph))
        gains = toggles[children, parents]
        gains[len(singles) :] += toggles[parents[len(singles) :], children[len(singles) :]]
        gains = gains.round(_DIGITS)
        for step in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)].tolist():
            child, parent = int(children[step]), int(parents[step])
            if step >= len(singles):
                if not _leads_to(graph, parent, graph[child] - {parent}):
                    return {child: graph[child] - {parent}, parent: graph[parent] | {child}}
            elif parent in graph[child] or not _leads_to(graph, child, {parent}):
                return {child: graph[child] ^ {parent}}
        return {}

    def _score(self, variable: int, parents: frozenset[int]) -> float:
        if (variable, parents) not in self._scores:
            groups, n_groups = self.table.groups(sorted(parents))
            counts = self.table.table(groups, n_groups, variable)
            fit = _sum_x_log_x(counts) - _sum_x_log_x(counts.sum(axis=1))
            self._scores[variable, parents] = fit - self.price * n_groups * (self.sizes[variable] - 1)
        return self._scores[variable, parents]

    def _toggles(self, variable: int, parents: frozenset[int]) -> Array:
        if (variable, parents) not in self._gains:
            groups, n_groups = self.table.groups(sorted(parents))
            own = self._score(variable, parents)
            costs = self.price * n_groups * (self.sizes[variable] - 1) * (self.table.sizes - 1)
            # An edge that costs more than a perfect fit would gain needs no counting.
            most = -own - self.price * n_groups * (self.sizes[variable] - 1)
            others = [
                other
                for other in np.flatnonzero((costs > 0) & (costs < most)).tolist()
                if other != variable and other not in parents and self.allows(variable, parents | {other})
            ]
            gains = np.full(len(self.sizes), -math.inf)
            gains[others] = self.table.information(variable, others, groups, n_groups, self.n_threads) - costs[others]
            for parent in parents:
                gains[parent] = self._score(variable, parents - {parent}) - own
            self._gains[variable, parents] = gains
        return self._gains[variable, parents]


def _sum_x_log_x(counts: Array) -> float:
    present = counts[counts > 0]
    return float((present * np.log(present)).sum())
