"""Exact inference by variable elimination (Zhang and Poole, 1994).

    P(query, evidence) = Σ over the other variables of Π tables

Each variable is summed out of the product of only those factors that hold it. Time and memory grow with the largest
such product, which the order decides; so the order is planned first, and too large a plan is refused. Only ancestors of
the query and the evidence take part, since the others sum to 1. Factors are logarithms, so that thousands of
observations do not underflow and only impossible evidence has probability 0.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.learners.bayes.graph import Graph
from fivefold.learners.bayes.posterior import Array, log

_BYTES_A_CELL = 16  # of a product: itself, and the two tables of at most half its size that summing it needs
_Neighbours = dict[int, set[int]]


class _Factor(NamedTuple):
    variables: list[int]  # ascending
    logs: Array  # with an axis for each


def log_joint(graph: Graph, query: Sequence[int], evidence: Mapping[int, int], megabytes: float) -> Array:
    """log P(query, evidence), with an axis for each variable of the query, of which none may be in the evidence."""
    sizes = [len(states) for states in graph.states]
    relevant = _with_ancestors(graph, [*query, *evidence])
    known = {variable: 0 for variable in relevant if sizes[variable] == 1} | dict(evidence)
    factors = [_observed(graph, variable, known) for variable in relevant]
    kept = sorted(set(query) - set(known))
    order = _plan([factor.variables for factor in factors], kept, sizes, megabytes)
    # A factor waits in the bucket of its first variable to go; the last bucket is for the result.
    turns = {variable: turn for turn, variable in enumerate(order)}
    buckets: list[list[_Factor]] = [[] for _ in range(len(order) + 1)]

    def put(factor: _Factor) -> None:
        buckets[min((turns.get(one, len(order)) for one in factor.variables), default=len(order))].append(factor)

    for factor in factors:
        put(factor)
    try:
        for variable, bucket in zip(order, buckets, strict=False):
            put(_sum_out(variable, bucket, sizes))
            bucket.clear()
        logs = _product(buckets[-1], [variable for variable in query if variable in kept], sizes)
    except MemoryError:
        raise InputError("this query is too large for the memory that is free; ask about fewer variables") from None
    return logs.reshape([sizes[variable] for variable in query])


def _with_ancestors(graph: Graph, variables: Iterable[int]) -> list[int]:
    pending, found = list(variables), set()
    while pending:
        if (variable := pending.pop()) not in found:
            found.add(variable)
            pending += graph.parents[variable]
    return sorted(found)


def _observed(graph: Graph, variable: int, known: Mapping[int, int]) -> _Factor:
    family = graph.family(variable)
    free = [member for member in family if member not in known]
    table = np.asarray(graph.tables[variable][tuple(known.get(member, slice(None)) for member in family)])
    return _Factor(sorted(free), log(table.transpose(sorted(range(len(free)), key=free.__getitem__))))


def _product(factors: list[_Factor], axes: list[int], sizes: list[int]) -> Array:
    logs = np.zeros([sizes[variable] for variable in axes])
    for variables, values in factors:
        turned = values.transpose([variables.index(variable) for variable in axes if variable in variables])
        logs += turned[tuple(slice(None) if variable in variables else None for variable in axes)]
    return logs


def _sum_out(variable: int, factors: list[_Factor], sizes: list[int]) -> _Factor:
    others = sorted({other for factor in factors for other in factor.variables} - {variable})
    logs = _product(factors, [variable, *others], sizes).reshape(sizes[variable], -1)
    highest = logs.max(axis=0, initial=np.finfo(float).min)
    logs -= highest
    sums = np.exp(logs, out=logs).sum(axis=0)
    with np.errstate(divide="ignore"):
        highest += np.log(sums, out=sums)
    return _Factor(others, highest.reshape([sizes[other] for other in others]))


def _plan(scopes: list[list[int]], kept: list[int], sizes: list[int], megabytes: float) -> list[int]:
    """The leaner of two greedy orders (Kjærulff, 1990); finding the best is NP-hard."""
    limit = megabytes * 1e6

    def cells(variables: Iterable[int]) -> float:
        return math.prod(float(sizes[variable]) for variable in variables)

    def by_size(variable: int, neighbours: _Neighbours) -> float:
        return sizes[variable] * cells(neighbours[variable])

    def by_fill(variable: int, neighbours: _Neighbours) -> float:
        if by_size(variable, neighbours) * _BYTES_A_CELL > limit:
            return math.inf
        return sum(sizes[a] * sizes[b] for a, b in combinations(neighbours[variable], 2) if b not in neighbours[a])

    def peak_and_order(cost: Callable[[int, _Neighbours], float]) -> tuple[float, list[int]]:
        neighbours: _Neighbours = {variable: set() for scope in scopes for variable in scope}
        for scope in scopes:
            for variable in scope:
                neighbours[variable] |= set(scope) - {variable}
        costs = {variable: cost(variable, neighbours) for variable in sorted(neighbours.keys() - kept)}
        order, peak = [], _BYTES_A_CELL * cells(kept)
        held: list[tuple[set[int], float]] = []  # the sums that are still waiting, and their bytes
        while costs and peak <= limit:
            order.append(variable := min(costs, key=costs.__getitem__))
            peak = max(peak, _BYTES_A_CELL * by_size(variable, neighbours) + sum(size for _, size in held))
            joined = neighbours.pop(variable)
            del costs[variable]
            held = [*(one for one in held if variable not in one[0]), (joined, 8 * cells(joined))]
            for other in joined:
                neighbours[other] |= joined
                neighbours[other] -= {other, variable}
            costs.update({other: cost(other, neighbours) for other in joined if other in costs})
        return peak, order

    peak, order = min(map(peak_and_order, (by_size, by_fill)))
    if peak > limit:
        raise InputError(
            f"this query is too large for memory: it needs at least {peak / 1e6:,.4g} MB, and max_megabytes is "
            f"{megabytes:g}; ask about fewer variables, raise that, or estimate the answer from sample()"
        )
    return order
