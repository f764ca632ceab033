"""One island's evolution: tournaments, crossover and mutation, one child at a time."""

import math
from typing import NamedTuple

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import uniform
from fivefold.core.spans import Float64Matrix, Float64s, Int32Matrix, Int32s, Int64s
from fivefold.learners.evolution.fitness import Problem, Scratch, fit, tune
from fivefold.learners.evolution.programs import COLUMN, CONSTANT, DIV, MUL, SUB, arity, tree_end

SPARE_NODES = 64  # more than a mutation adds
_TOURNAMENT = 3
_SAME = 1e-9  # misfits this close belong to one formula, perhaps written in two ways
_TUNED_BY_CHANCE = 0.1
_FROM_THE_FRONT = 0.1


class Island(NamedTuple):
    """Programs, a row each: first the front, with the best of each size at that row; the population; and a child."""

    codes: Int32Matrix
    values: Float64Matrix
    lengths: Int64s
    sizes: Int64s
    misfits: Float64s  # infinite for an empty row
    stream: Int64s  # a seed, and a position in its draws


class Rules(NamedTuple):
    functions: Int32s  # each as often as it should be drawn
    first_member: int  # the row after the front
    max_size: int
    most_terms: int
    most_constants: int
    penalty: float  # for each node
    open_borders: bool  # whether the front's programs may be parents, and not only donors


@inline
def _chance(stream: Int64s) -> float:
    stream[1] += 1
    return uniform(stream[0], stream[1])


@subkernel
def _below(stream: Int64s, limit: int) -> int:
    return int(_chance(stream) * limit)


@subkernel
def _emit(island: Island, code: int, value: float) -> None:
    """Add a node to the child."""
    child = len(island.lengths) - 1
    at = island.lengths[child]
    island.codes[child, at], island.values[child, at], island.lengths[child] = code, value, at + 1


@subkernel
def _splice(island: Island, source: int, start: int, stop: int, target: int) -> None:
    """Add some nodes of one program to the end of another."""
    at = island.lengths[target]
    simd.copy(island.codes[source][start:stop], island.codes[target][at:])
    simd.copy(island.values[source][start:stop], island.values[target][at:])
    island.lengths[target] = at + stop - start


@inline
def _replace(island: Island, target: int, source: int) -> None:
    island.lengths[target] = 0
    _splice(island, source, 0, island.lengths[source], target)
    island.sizes[target], island.misfits[target] = island.sizes[source], island.misfits[source]


@subkernel
def _grow(island: Island, functions: Int32s, columns: Float64Matrix, n_functions: int, may_be_constant: bool) -> None:
    """Add a random tree with at most so many functions to the child."""
    stream, awaited = island.stream, 1
    while awaited:
        awaited -= 1
        if n_functions and (awaited == 0 or _chance(stream) < 0.5):
            code = functions[_below(stream, len(functions))]
            _emit(island, code, 0.0)
            n_functions, awaited, may_be_constant = n_functions - 1, awaited + arity(code), arity(code) == 2
        elif may_be_constant and _chance(stream) < 0.25:
            _emit(island, CONSTANT, 1.0 if _chance(stream) < 0.3 else 6 * _chance(stream) - 3)
            may_be_constant = False
        else:
            column, code = _below(stream, len(columns)), functions[_below(stream, len(functions))]
            cell = columns[column, _below(stream, columns.shape[1])]
            if code in (SUB, MUL) and cell and _chance(stream) < 0.25:  # suits a column in any units
                _emit(island, code, 0.0)
                _emit(island, CONSTANT, cell if code == SUB else (4 * _chance(stream) - 2) / cell)
            _emit(island, COLUMN + column, 0.0)


@subkernel
def _pick(island: Island, member: int, whole_term: bool) -> tuple[int, int]:
    """The start and the end of a random term, or of any subtree."""
    codes, at = island.codes[member], _below(island.stream, island.lengths[member])
    start = 0 if whole_term else at
    stop = tree_end(codes, start)
    while stop <= at:
        start, stop = stop, tree_end(codes, stop)
    return start, stop


@subkernel
def _vary(island: Island, functions: Int32s, columns: Float64Matrix, parent: int, donor: int) -> None:
    """Make the child: the parent with a term dropped, or with a subtree, a term or nothing replaced by a new tree."""
    stream, child, length = island.stream, len(island.lengths) - 1, island.lengths[parent]
    where, how = _chance(stream), _chance(stream)
    start, stop = _pick(island, parent, where < 0.45)
    source, (first, last) = parent, (start, stop)  # what the new tree is made from
    if where < 0.2:
        start = stop = length
    if how < 0.3:  # crossover
        source, (first, last) = donor, _pick(island, donor, how < 0.1)
    island.lengths[child] = 0
    _splice(island, parent, 0, start, child)
    code, old = functions[_below(stream, len(functions))], island.codes[source, first]
    if 0.2 <= where < 0.26:
        pass
    elif how < 0.22:
        _splice(island, source, first, last, child)
    elif how < 0.55:  # put a function over it
        goes_second = arity(code) == 2 and code in (SUB, DIV) and _chance(stream) < 0.5
        _emit(island, code, 0.0)
        if not goes_second:
            _splice(island, source, first, last, child)
        if arity(code) == 2:
            _grow(island, functions, columns, max(0, _below(stream, 4) - 1), True)
        if goes_second:
            _splice(island, source, first, last, child)
    elif how < 0.65 and arity(old) == arity(code):  # change its root
        _emit(island, code, 0.0)
        _splice(island, source, first + 1, last, child)
    elif how < 0.75 and arity(old):  # keep only a part of it
        first += 1 + _below(stream, last - first - 1)
        _splice(island, source, first, tree_end(island.codes[source], first), child)
    else:
        _grow(island, functions, columns, _below(stream, 4), where >= 0.45)
    _splice(island, parent, stop, length, child)


@inline
def _count(codes: Int32s) -> tuple[int, int]:
    """The terms and the inner constants. No terms if one of them, or any function's input, is only constants."""
    n_terms = n_constants = awaited = 0
    for at in range(len(codes)):
        if awaited == 0:
            n_terms, awaited = n_terms + 1, 1
            if codes[at] == CONSTANT:
                return 0, 0
        n_inputs = arity(codes[at])
        if n_inputs and codes[at + 1] == CONSTANT and codes[at + n_inputs] == CONSTANT:
            return 0, 0
        awaited += n_inputs - 1
        n_constants += codes[at] == CONSTANT
    return n_terms, n_constants


@inline
def _cost(island: Island, rules: Rules, member: int) -> float:
    return island.misfits[member] + rules.penalty * island.sizes[member]


@subkernel
def _tournament(island: Island, rules: Rules, sign: float) -> int:
    """The best of a few members; or, with a negative sign, the worst."""
    winner, n_members = 0, len(island.lengths) - 1 - rules.first_member
    for entry in range(_TOURNAMENT):
        member = rules.first_member + _below(island.stream, n_members)
        if entry == 0 or sign * _cost(island, rules, member) < sign * _cost(island, rules, winner):
            winner = member
    return winner


@inline
def _mate(island: Island, rules: Rules, from_the_front: bool) -> int:
    if from_the_front and _chance(island.stream) < _FROM_THE_FRONT:
        member = _below(island.stream, rules.first_member)
        if island.lengths[member]:
            return member
    return _tournament(island, rules, 1.0)


@inline
def _admit(island: Island, rules: Rules, child: int) -> None:
    """The child takes the place of its twin, so that copies never crowd the island, or else of a loser."""
    misfit, size = island.misfits[child], island.sizes[child]
    if misfit < island.misfits[size]:
        _replace(island, size, child)
    place = rules.first_member
    while abs(island.misfits[place] - misfit) > _SAME:
        place += 1
    if place == child:
        _replace(island, _tournament(island, rules, -1.0), child)
    elif size <= island.sizes[place]:
        _replace(island, place, child)


@kernel
def evolve(island: Island, rules: Rules, problem: Problem, scratch: Scratch, n_newcomers: int, n_children: int) -> None:
    """Try so many programs, of which the first `n_newcomers` are random."""
    child = len(island.lengths) - 1
    for number in range(n_children):
        parent, donor = _mate(island, rules, rules.open_borders), _mate(island, rules, True)
        bar = max(island.misfits[parent], island.misfits[donor])
        if number < n_newcomers or bar == math.inf:
            island.lengths[child] = 0
            _grow(island, rules.functions, problem.columns, _below(island.stream, 4), False)
        else:
            _vary(island, rules.functions, problem.columns, parent, donor)
        length = island.lengths[child]
        codes, values = island.codes[child][:length], island.values[child][:length]
        n_terms, n_constants = _count(codes)
        size = length + 3 * n_terms + 1  # each term comes with "+ c *", and there is an intercept
        if not 0 < n_terms <= rules.most_terms or size > rules.max_size or n_terms + n_constants > rules.most_constants:
            continue
        misfit = fit(problem, scratch, codes, values, island.misfits[parent])
        if misfit == math.inf:
            continue
        promising = misfit + rules.penalty * size < _cost(island, rules, parent) - _SAME
        if n_constants and (promising or _chance(island.stream) < _TUNED_BY_CHANCE):
            misfit = tune(problem, scratch, codes, values, misfit, 0.05)
        island.sizes[child], island.misfits[child] = size, misfit
        _admit(island, rules, child)
