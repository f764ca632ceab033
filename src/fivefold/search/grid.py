"""`--grid`: every combination of the settings that the user lists."""

import itertools
import json
import math
import os
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fivefold.base.catalog import Learner
from fivefold.base.columns import nearest
from fivefold.core.errors import InputError
from fivefold.data.files import reading, shown
from fivefold.search.candidates import Candidate

MOST_COMBINATIONS = 10_000
_EXAMPLE = '{"boosting": {"learning_rate": [0.03, 0.1]}}'

Grid = dict[str, list[Mapping[str, Any]]]  # by learner


def read_grid(source: Any, models: Sequence[str] | None) -> Grid:
    """From a JSON or TOML file, or a dict. If `models` names one learner, the grid may hold just its parameters."""
    grid = _parse(source) if isinstance(source, str | os.PathLike) else source
    if models and len(models) == 1 and not (isinstance(grid, Mapping) and models[0] in grid):
        grid = {models[0]: grid}
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(f"--grid must give each model's parameters and their values, like {_EXAMPLE}")
    parts = {str(name): list(own) if isinstance(own, list | tuple) else [own] for name, own in grid.items()}
    for name, own in parts.items():
        if not own or not all(isinstance(part, Mapping) for part in own):
            raise InputError(f"--grid: {name!r} must be a model with its parameters, like {_EXAMPLE}")
    if absent := [name for name in models or () if name not in parts]:
        raise InputError(f"--models names {absent[0]!r}, which --grid lacks; add it there, or leave --models out")
    return {name: own for name, own in parts.items() if not models or name in models}


def _parse(path: Any) -> Any:
    with reading(path) as file:
        content = file.read()
    is_toml = os.fspath(path).lower().endswith(".toml")
    try:
        if is_toml:
            return tomllib.loads(content.decode("utf-8-sig"))
        return json.loads(content, object_pairs_hook=_without_repeats)
    except InputError as error:
        raise InputError(f"--grid {shown(path)}: {error}") from None
    except (ValueError, RecursionError) as error:
        kind = "TOML" if is_toml else "JSON"
        raise InputError(f"--grid {shown(path)} is not {kind} ({error}); it takes JSON, or TOML in a .toml") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would silently keep only the last."""
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"{name!r} is given {count} times; give it once, with a list")
    return dict(pairs)


def combinations(grid: Grid, learners: Sequence[Learner]) -> list[Candidate]:
    """Each is checked now, so that a slip in the last costs no time."""
    by_name = {learner.name: learner for learner in learners}
    parts = [(by_name[name], _choices(by_name[name], part)) for name, own in grid.items() for part in own]
    if (count := sum(math.prod(map(len, choices.values())) for _, choices in parts)) > MOST_COMBINATIONS:
        raise InputError(f"--grid makes {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}; list fewer")
    candidates = (
        Candidate(learner, dict(zip(choices, values, strict=True)), plain=True)
        for learner, choices in parts
        for values in itertools.product(*choices.values())
    )
    return list({candidate.key: candidate for candidate in candidates}.values())


def _choices(learner: Learner, part: Mapping[str, Any]) -> dict[str, list[Any]]:
    estimator, choices = learner.load(), {}
    known = list(estimator().get_params(deep=False))
    for name, given in part.items():
        if name not in known:
            guess = nearest(str(name), known)
            advice = f"did you mean {guess!r}?" if guess else f"choose from {', '.join(known)}"
            raise InputError(f"--grid: {learner.name} has no parameter {name!r}; {advice}")
        values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
        if not 0 < len(values) <= MOST_COMBINATIONS:
            raise InputError(f"--grid: {learner.name}'s {name} needs from 1 to {MOST_COMBINATIONS:,} values")
        choices[name] = [value.item() if isinstance(value, np.generic) else value for value in values]
        try:
            for value in choices[name]:
                estimator(**{name: value})._check_parameters()
                json.dumps(value, allow_nan=False)
        except InputError as error:
            raise InputError(f"--grid: for {learner.name}, {error}") from None
        except (TypeError, ValueError):
            raise InputError(f"--grid: {learner.name}'s {name} must be finite numbers, text or lists") from None
    return choices
