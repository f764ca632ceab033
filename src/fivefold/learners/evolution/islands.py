"""The search for one formula: islands that evolve apart and pool their fronts every few generations.

Islands differ in the size and the terms that they allow. Without that, long approximations crowd out the short programs
from which an exact formula would come. An island that stops improving starts afresh.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.core.threads import parallel_map
from fivefold.learners.evolution.breeding import SPARE_NODES, Island, Rules, evolve
from fivefold.learners.evolution.fitness import Problem, fit, scratch_for

_ANY = 1000
# For each island, the share of `max_size` and the number of terms that it allows.
_LIMITS = ((1.0, _ANY), (1.0, _ANY), (0.7, _ANY), (0.5, _ANY), (0.5, 2), (0.5, 1), (0.35, 1), (0.3, 2))
_LEAST_LIMIT = 12
_GENERATIONS_APART = 5
_GENERATIONS_TO_RESTART = 30
_NOTABLE = 0.01  # a fall in cost: about 1% of the squared error

Program = tuple[NDArray[np.int32], NDArray[np.float64]]


class Budget(NamedTuple):
    population: int
    generations: int
    patience: int
    n_threads: int


class Outcome(NamedTuple):
    front: list[Program]  # by size, from the program of no terms on
    costs: list[float]  # the least so far, after each generation
    settled: bool  # by an exact fit or by stalling, not by the budget


class _Archipelago:
    def __init__(self, problem: Problem, rules: Rules, population: int, seed: int) -> None:
        n_islands = len(_LIMITS)
        self.problem, self.n_members, self.n_sizes = problem, population // n_islands, rules.first_member
        shape = n_islands, self.n_sizes + self.n_members + 1
        nodes = *shape, 2 * rules.max_size + SPARE_NODES
        streams = np.zeros((n_islands, 16), np.int64)  # wide, so that no two share a cache line
        streams[:, 0] = np.random.SeedSequence(seed).generate_state(n_islands, np.uint64).view(np.int64)
        counts = np.zeros(shape, np.int64)
        self.all = Island(
            np.zeros(nodes, np.int32), np.zeros(nodes), counts, counts.copy(), np.full(shape, np.inf), streams
        )
        self.islands = [Island(*arrays) for arrays in zip(*self.all, strict=True)]
        least = min(_LEAST_LIMIT, rules.max_size)
        self.rules = [
            rules._replace(max_size=max(round(share * rules.max_size), least), most_terms=terms, open_borders=not index)
            for index, (share, terms) in enumerate(_LIMITS)
        ]
        self.scratch = [scratch_for(len(problem.target), rules.max_size) for _ in _LIMITS]
        self.records, self.idle = np.full(n_islands, np.inf), np.zeros(n_islands, int)
        self.all.sizes[:, 1] = 1
        self.all.misfits[:, 1] = fit(problem, self.scratch[0], *self.program(1), math.inf)

    def program(self, size: int) -> Program:
        island = self.islands[0]
        return island.codes[size, : island.lengths[size]].copy(), island.values[size, : island.lengths[size]].copy()

    def costs(self) -> NDArray[np.float64]:
        return self.all.misfits + self.rules[0].penalty * self.all.sizes

    def advance(self, generations: int, n_threads: int) -> None:
        def breed(index: int) -> None:
            n_newcomers = self.n_members if self.records[index] == np.inf else 0
            island, rules, scratch = self.islands[index], self.rules[index], self.scratch[index]
            evolve(island, rules, self.problem, scratch, n_newcomers, generations * self.n_members)

        parallel_map(breed, range(len(self.islands)), n_threads)
        holders, sizes = self.all.misfits[:, : self.n_sizes].argmin(axis=0), np.arange(self.n_sizes)
        for array in self.all[:-1]:
            array[:, : self.n_sizes] = array[holders, sizes]

        best = self.costs()[:, self.n_sizes : -1].min(axis=1)
        improved = best < self.records - _NOTABLE
        self.records, self.idle = np.where(improved, best, self.records), np.where(improved, 0, self.idle + generations)
        stale = self.idle >= _GENERATIONS_TO_RESTART
        self.all.misfits[stale, self.n_sizes :] = self.records[stale] = np.inf


def _patience(problem: Problem, budget: Budget, gain: float, misfit: float, size: int) -> float:
    """Generations to wait for progress. The closer the fit, the less noise there is to hide a better formula."""
    if problem.logistic:
        return budget.patience
    if misfit <= math.log(problem.floor):  # only a shorter way to write it is left to find
        return budget.patience * (size / _LEAST_LIMIT) ** 3
    digits = gain / math.log(10)
    return budget.patience * (1 + digits) ** 2


def search(problem: Problem, rules: Rules, budget: Budget, seed: int) -> Outcome:
    world = _Archipelago(problem, rules, budget.population, seed)
    start = record = float(world.costs()[0, 1])
    costs: list[float] = []
    last_progress, settled = 0, False
    while not settled and len(costs) < budget.generations and not (costs and deadline.expired()):
        generations = 1 if deadline.expired() else min(_GENERATIONS_APART, budget.generations - len(costs))
        world.advance(generations, budget.n_threads)
        by_size = world.costs()[0, : world.n_sizes]
        size = int(by_size.argmin())
        costs += [costs[-1] if costs else start] * (generations - 1) + [float(by_size[size])]
        if costs[-1] < record - max(_NOTABLE, rules.penalty / 2):
            record, last_progress = costs[-1], len(costs)
        patience = _patience(problem, budget, start - record, world.all.misfits[0, size], size)
        settled = len(costs) - last_progress >= patience
    misfits = world.all.misfits[0, : world.n_sizes]
    leads = misfits[1:] < np.minimum.accumulate(misfits)[:-1]
    return Outcome([world.program(int(size)) for size in 1 + np.flatnonzero(leads)], costs, settled)
