"""Beam search for the likeliest units that spell a source.

A hypothesis is in a state, the longest n-gram at its end that has children; of two in one state only the better can
win. So a beam as wide as the states makes the search exact.
"""

import math
from typing import NamedTuple

from fivefold.core.kernel import kernel, subkernel
from fivefold.core.spans import Float64Matrix, Int32Matrix, Int32s, Int64s
from fivefold.learners.structured.transducer.ngrams import END, START, Nodes


class Beams(NamedTuple):
    """(source length + 2, width), best first."""

    costs: Float64Matrix
    states: Int32Matrix
    units: Int32Matrix
    sources: Int32Matrix  # the hypothesis that each extends
    marks: Int64s  # for each unit, when it was last offered


@subkernel
def _offer(beams: Beams, step: int, cost: float, state: int, unit: int, source: int) -> None:
    """Insert a hypothesis in order, in place of a worse one in its state, or else of the worst."""
    costs, states, units, sources = beams.costs[step], beams.states[step], beams.units[step], beams.sources[step]
    place = len(costs) - 1
    for other in range(len(costs)):
        if states[other] == state or costs[other] == math.inf:
            place = other
            break
    if costs[place] <= cost:
        return
    for before in range(place - 1, -1, -1):
        if costs[before] <= cost:
            break
        costs[place], states[place] = costs[before], states[before]
        units[place], sources[place] = units[before], sources[before]
        place = before
    costs[place], states[place], units[place], sources[place] = cost, state, unit, source


@subkernel
def _extend(trie: Nodes, beams: Beams, step: int, source: int, low: int, high: int, mark: int) -> None:
    """By each unit from `low` to below `high`, at the cost of the longest n-gram that ends in it."""
    node, cost, worst = int(beams.states[step - 1, source]), beams.costs[step - 1, source], beams.costs.shape[1] - 1
    while cost < beams.costs[step, worst]:
        first, stop = int(trie.children[node]), int(trie.children[node + 1])
        while first < stop:
            middle = (first + stop) // 2
            first, stop = (middle + 1, stop) if trie.symbols[middle] < low else (first, middle)
        for child in range(first, trie.children[node + 1]):
            unit = trie.symbols[child]
            if not low <= unit < high:
                break
            if beams.marks[unit] != mark and cost + trie.costs[child] < beams.costs[step, worst]:
                state = child
                while state != 0:
                    if trie.children[state] < trie.children[state + 1]:
                        break
                    state = int(trie.shorter[state])
                _offer(beams, step, cost + trie.costs[child], state, unit, source)
            beams.marks[unit] = mark
        if node == 0:
            return
        node, cost = int(trie.shorter[node]), cost + trie.backoffs[node]


@kernel
def search(
    trie: Nodes, firsts: Int32s, starts: Int64s, symbols: Int64s, start: int, stop: int, beams: Beams, units: Int32s
) -> None:
    """Writes a unit for each symbol of these sequences. Those of symbol s are from `firsts[s]` to the next first."""
    mark, width = 0, beams.costs.shape[1]
    for sequence in range(start, stop):
        own = symbols[starts[sequence] : starts[sequence + 1]]
        for step in range(len(own) + 2):
            for place in range(width):
                beams.costs[step, place], beams.states[step, place] = math.inf, -1
        beams.costs[0, 0], beams.states[0, 0] = 0.0, START + 1
        for step in range(1, len(own) + 2):
            low, high = END, END + 1
            if step <= len(own):
                low, high = int(firsts[own[step - 1]]), int(firsts[own[step - 1] + 1])
            for source in range(width):
                mark += 1
                _extend(trie, beams, step, source, low, high, mark)
        place = int(beams.sources[len(own) + 1, 0])
        for step in range(len(own), 0, -1):
            units[starts[sequence] + step - 1], place = beams.units[step, place], int(beams.sources[step, place])
