"""A Bayesian network as plain data: P(x) = Π P(xᵢ | the parents of xᵢ), over a graph with no cycle (Pearl, 1988)."""

import graphlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.learners.bayes.posterior import MOST_CELLS, Array, log

MOST_PARENTS = 30


@dataclass(eq=False)
class Graph(Step):
    """Variables and their states go by number."""

    _kind: ClassVar[str] = "bayes_graph"
    _version: ClassVar[int] = 1

    names: list[str]
    states: list[list[Any]]
    parents: list[list[int]]
    tables: list[Array]  # each has an axis for each parent, and last its own

    def family(self, variable: int) -> list[int]:
        return [*self.parents[variable], variable]

    def log_likelihood(self, codes: NDArray[np.int32]) -> Array:
        """Of rows with no missing cell, given as (variables, rows)."""
        total = np.zeros(codes.shape[1])
        for variable, table in enumerate(self.tables):
            total += log(table[tuple(codes[self.family(variable)])])
        return total

    def sample(self, n_rows: int, random: np.random.Generator) -> NDArray[np.int32]:
        """(variables, rows), each variable drawn after its parents."""
        codes = np.zeros((len(self.names), n_rows), np.int32)
        for variable in parents_first(self.names, self.parents):
            given, draws = tuple(codes[self.parents[variable]]), random.random(n_rows)
            running = self.tables[variable].cumsum(axis=-1)
            running /= running[..., -1:]  # exactly 1 at the end, so that rounding never draws the impossible
            for state in range(running.shape[-1] - 1):
                codes[variable] += draws >= running[..., state][given]
        return codes

    def _check(self) -> None:
        count, fields = len(self.names), (self.names, self.states, self.parents, self.tables)
        self._require(count and all(isinstance(one, list) and len(one) == count for one in fields), "uneven lists")
        self._require(len({name for name in self.names if isinstance(name, str)}) == count, "malformed names")
        self._require(all(isinstance(states, list) and states for states in self.states), "malformed states")
        for variable, table in enumerate(self.tables):
            family = self.family(variable)
            self._require(len(set(family) & set(range(count))) == len(family), "a stray parent")
            shape = tuple(len(self.states[member]) for member in family)
            is_table = isinstance(table, np.ndarray) and table.dtype == np.float64 and table.shape == shape
            self._require(is_table and (table >= 0).all() and np.allclose(table.sum(axis=-1), 1), "a malformed table")
        parents_first(self.names, self.parents)


def parents_first(names: Sequence[str], parents: Sequence[Sequence[int]]) -> list[int]:
    try:
        return list(graphlib.TopologicalSorter(dict(enumerate(parents))).static_order())
    except graphlib.CycleError as error:
        cycle = [repr(names[variable]) for variable in error.args[1]]
        shown = " -> ".join(cycle if len(cycle) <= 12 else [*cycle[:10], "...", cycle[-1]])
        raise InputError(f"the edges form a cycle, {shown}; remove or reverse one of them") from None


def require_room(names: Sequence[str], shapes: Sequence[Sequence[int]]) -> None:
    """Refuse tables of these shapes before they are made."""
    cells = [math.prod(shape) if len(shape) <= MOST_PARENTS + 1 else math.inf for shape in shapes]
    if sum(cells) > MOST_CELLS:
        largest = cells.index(max(cells))
        raise InputError(
            f"the tables are past the limit of {MOST_CELLS:,} cells in all and {MOST_PARENTS} parents each; the "
            f"largest is that of {names[largest]!r}, with {len(shapes[largest]) - 1} parents; give it fewer"
        )
