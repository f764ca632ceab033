"""What to try next: the catalog's portfolios first, then random settings from its spaces."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.catalog import Learner, Range

_MOST_MISSES = 200  # this many draws in a row that were seen before or unwanted: nothing is left to try


class Candidate(NamedTuple):
    learner: Learner | None  # None for the baseline
    parameters: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.learner.name if self.learner else "baseline"

    @property
    def is_tunable(self) -> bool:
        return bool(self.learner and self.learner.space)


BASELINE = Candidate(None, {})


def propose(
    learners: Sequence[Learner], ranking: Callable[[], list[str]], seed: int, wanted: Callable[[Candidate], bool]
) -> Iterator[Candidate]:
    """Never the same twice. `ranking` gives the learners' names, best so far first; the better are drawn more often."""
    seen = set()
    misses = 0
    for candidate in itertools.chain(_portfolio(learners), _random(learners, ranking, np.random.default_rng(seed))):
        key = (candidate.name, repr(sorted(candidate.parameters.items())))
        misses = misses + 1 if key in seen or not wanted(candidate) else 0
        if misses > _MOST_MISSES:
            return
        if not misses:
            seen.add(key)
            yield candidate


def _portfolio(learners: Sequence[Learner]) -> Iterator[Candidate]:
    """A learner's nth settings come at n times its rank, so a strong one's second precede a weak one's first."""
    turns = [(nth, learner) for learner in learners for nth in range(1, len(learner.portfolio) + 1)]
    for nth, learner in sorted(turns, key=lambda turn: (turn[0] * turn[1].rank, turn[0])):
        yield Candidate(learner, learner.portfolio[nth - 1])


def _random(
    learners: Sequence[Learner], ranking: Callable[[], list[str]], generator: np.random.Generator
) -> Iterator[Candidate]:
    tunable = {learner.name: learner for learner in learners if learner.space}
    while ranked := [tunable[name] for name in ranking() if name in tunable]:
        odds = 1 / np.arange(1, len(ranked) + 1) ** 2
        learner = ranked[generator.choice(len(ranked), p=odds / odds.sum())]
        drawn = {name: _draw(values, generator) for name, values in learner.space.items()}
        yield Candidate(learner, {**learner.portfolio[0], **drawn})


def _draw(values: Range | tuple[Any, ...], generator: np.random.Generator) -> Any:
    if not isinstance(values, Range):
        return values[generator.integers(len(values))]
    whole = isinstance(values.low, int) and isinstance(values.high, int)
    low, high = values.low, values.high + whole
    value = math.exp(generator.uniform(math.log(low), math.log(high))) if values.log else generator.uniform(low, high)
    return min(max(math.floor(value) if whole else float(f"{value:.3g}"), values.low), values.high)
