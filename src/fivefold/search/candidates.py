"""What to try next: the portfolio first, then random settings from the catalog's spaces."""

import json
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.catalog import Learner, Range

TRANSFORMS = ("log", "sqrt")

_MOST_MISSES = 200  # this many draws that were seen before or unwanted: nothing is left to try
_REDRAWN = 0.35  # the chance that each setting of a learner's best trial is drawn again


class Candidate(NamedTuple):
    learner: Learner | None  # None for the baseline
    parameters: Mapping[str, Any]
    features: Any = None  # a `Form`, if not the learner's usual one
    transform: str | None = None  # of a skewed target
    plain: bool = False  # if so, it is fitted just as its parameters say, and never stopped early

    @property
    def name(self) -> str:
        return self.learner.name if self.learner else "baseline"

    @property
    def is_semi_supervised(self) -> bool:
        return bool(self.learner and self.learner.semi_supervised)

    @property
    def key(self) -> str:
        return json.dumps([self.name, self.parameters, *self[2:]], sort_keys=True, default=repr)

    @classmethod
    def of(cls, learner: Learner, settings: Mapping[str, Any]) -> "Candidate":
        """`settings` change the learner's first ones, and may hold `features` and `transform` too."""
        parameters = with_tuples({**learner.portfolio[0], **settings})
        features, transform = parameters.pop("features", None), parameters.pop("transform", None)
        return cls(learner, parameters, features, transform)

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.parameters, "features": self.features, "transform": self.transform}


BASELINE = Candidate(None, {})


def with_tuples(settings: Mapping[str, Any]) -> dict[str, Any]:
    """JSON turns them into lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}


class Standing(NamedTuple):
    best: Candidate  # of one learner
    weight: float  # of all that learner's trials in the ensemble


class Proposer:
    """What it proposes depends only on what it is told, so a resumed search goes on as the killed one would have."""

    def __init__(
        self,
        learners: Sequence[Learner],
        regression: bool,
        skewed: bool,
        has_text: bool,
        seed: int,
        are_named: bool = False,
    ) -> None:
        self._skewed, self._seed = skewed, seed
        chosen = [Candidate.of(learner, settings) for learner, settings in _portfolio(learners, regression)]
        chosen = chosen if skewed else [candidate._replace(transform=None) for candidate in chosen]
        names = {candidate.name for candidate in chosen}
        queue = _with_safe_choices(chosen, learners)
        queue += _catalogued([learner for learner in learners if learner.name not in names])
        if has_text:  # the portfolio was chosen on tables without it
            readers = _catalogued([learner for learner in learners if learner.reads_text])
            pairs = [candidate for pair in zip(queue, readers, strict=False) for candidate in pair]
            queue = pairs + queue + readers
        if any(learner.semi_supervised for learner in learners):
            queue = _with_few_labels(queue, learners)
        if are_named:  # whoever names learners wants each tried, however few the trials
            firsts = {candidate.name: candidate for candidate in reversed(queue)}
            queue = [candidate for candidate in queue if candidate is firsts[candidate.name]] + queue
        self._queue = {candidate.key: candidate for candidate in queue}

    def next(
        self, taken: Container[str], number: int, standings: Sequence[Standing], wanted: Callable[[Candidate], bool]
    ) -> Candidate | None:
        """For the trial of this `number`. `taken` holds the keys of earlier ones, and `standings` is best first."""
        fresh = (candidate for key, candidate in self._queue.items() if key not in taken)
        if candidate := next(filter(wanted, fresh), None):
            return candidate
        drawn = self._random(standings, np.random.default_rng([self._seed, number]))
        return next((candidate for candidate in drawn if wanted(candidate) and candidate.key not in taken), None)

    def _random(self, standings: Sequence[Standing], generator: np.random.Generator) -> Iterator[Candidate]:
        """Half are near a learner's best so far, and half anywhere in its space."""
        tunable = [standing for standing in standings if standing.best.learner and standing.best.learner.space]
        odds = np.array([standing.weight + 0.2 / place for place, standing in enumerate(tunable, 1)])
        for _ in range(_MOST_MISSES if tunable else 0):
            best = tunable[generator.choice(len(tunable), p=odds / odds.sum())].best
            assert best.learner is not None
            drawn = draw_settings(best.learner, self._skewed, generator)
            if generator.random() < 0.5:
                drawn = best.settings | {name: drawn[name] for name in drawn if generator.random() < _REDRAWN}
            yield Candidate.of(best.learner, drawn)


def _with_safe_choices(chosen: list[Candidate], learners: Sequence[Learner]) -> list[Candidate]:
    """The portfolio was chosen on small, narrow tables. A long one may have time for one trial only, which must then
    be standard boosting; and on a wide one a linear model is often the best.
    """
    standard = {learner.name: [Candidate.of(learner, {})] for learner in learners}
    return [*standard.get("boosting", ()), *chosen[:3], *standard.get("logistic", ()), *chosen[3:]]


def _with_few_labels(queue: list[Candidate], learners: Sequence[Learner]) -> list[Candidate]:
    """Those that use unlabelled rows take turns with the rest. So that any gain is from those rows, the rest start with
    the two that do best on few labels, on the same features.
    """
    semi = _catalogued([learner for learner in learners if learner.semi_supervised])
    rivals = [
        Candidate.of(learner, {"features": "spans"}) for learner in learners if learner.name in ("logistic", "svm")
    ]
    rivals += [candidate for candidate in queue if not candidate.is_semi_supervised]
    return [candidate for pair in zip(rivals, semi, strict=False) for candidate in pair] + semi + rivals


def _portfolio(learners: Sequence[Learner], regression: bool) -> Iterator[tuple[Learner, dict[str, Any]]]:
    """In order of value for time, as `python -m benchmarks.portfolio` found it on public tables."""
    by_name = {learner.name: learner for learner in learners}
    entries = json.loads(resources.files(__package__).joinpath("portfolio.json").read_bytes())
    for name, settings in entries["regression" if regression else "classes"]:
        if name in by_name:
            yield by_name[name], settings


def _catalogued(learners: Sequence[Learner]) -> list[Candidate]:
    """A learner's nth settings come at n times its rank, so a strong one's second precede a weak one's first."""
    turns = [(nth, learner) for learner in learners for nth in range(1, len(learner.portfolio) + 1)]
    turns.sort(key=lambda turn: (turn[0] * turn[1].rank, turn[0]))
    return [Candidate.of(learner, learner.portfolio[nth - 1]) for nth, learner in turns]


def draw_settings(learner: Learner, skewed: bool, generator: np.random.Generator) -> dict[str, Any]:
    space = {**learner.space, "transform": (None, *TRANSFORMS) if skewed else (None,)}
    return {name: _draw(values, generator) for name, values in space.items()}


def _draw(values: Range | tuple[Any, ...], generator: np.random.Generator) -> Any:
    if not isinstance(values, Range):
        return values[generator.integers(len(values))]
    whole = isinstance(values.low, int) and isinstance(values.high, int)
    low, high = values.low, values.high + whole
    value = math.exp(generator.uniform(math.log(low), math.log(high))) if values.log else generator.uniform(low, high)
    return min(max(math.floor(value) if whole else float(f"{value:.2g}"), values.low), values.high)
