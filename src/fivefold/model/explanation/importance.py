"""Permutation importance (Breiman, 2001): how much the loss rises when a column's values are swapped between rows.

Rows are put in small teams, and swap only within their own (for teams of two, Fisher, Rudin and Dominici, 2019). So
the teams are independent, and their spread gives an interval that covers the luck of both the rows and the swaps.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, usable_cores
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.features.typical import TYPICAL_ROWS
from fivefold.data.sampling import fixed_random
from fivefold.metrics._figure import Figure, UndefinedError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._intervals import interval
from fivefold.metrics._probabilities import _LEAST_PROBABILITY
from fivefold.model.evaluation import Truth
from fivefold.model.explanation import effort
from fivefold.model.explanation.parts import differ, require_finite
from fivefold.model.explanation.players import places_in_inputs

Indices = NDArray[np.intp]

FEWEST_ROWS = 4  # two teams
_MOST_ROWS = 20_000
_LARGEST_TEAM = 6
_ENOUGH_TEAMS = 30
_SECONDS_A_BLOCK = 0.4
_CELLS_A_BLOCK = 2**20


class Importance(NamedTuple):
    """For each of `columns`, the rise in `metric` without it, and a 95% interval from `low` to `high`."""

    columns: list[str]
    value: Floats
    low: Floats
    high: Floats
    metric: str  # "log_loss" or "rmse"
    rows: int  # that were used


def permutation_importance(
    predictor: Predictor, columns: InputColumns, X: Inputs, truth: Truth, seconds: float = 3.0
) -> Importance:
    """On as many rows as `seconds` of one core allow, or as the deadline does."""
    has_classes = truth.y.dtype.kind != "f"
    counted = np.flatnonzero((truth.weights > 0) & (truth.y >= 0 if has_classes else True))
    if len(counted) < FEWEST_ROWS:
        raise InputError(f"importance needs {FEWEST_ROWS} rows or more with a known target, and has {len(counted)}")
    seconds_a_row = X.width * (effort.seconds_to_predict(predictor, X) + effort.A_CELL * X.width)
    affordable = max(TYPICAL_ROWS, int(seconds / seconds_a_row))
    n_rows = min(len(counted), affordable, _MOST_ROWS)
    size = int(np.clip(min(1 + affordable // n_rows, n_rows // _ENOUGH_TEAMS), 2, _LARGEST_TEAM))
    effort.require_time(n_rows, seconds_a_row * (size - 1))
    teams = fixed_random().choice(counted, n_rows - n_rows % size, replace=False).reshape(-1, size)

    swaps_a_block = min(int(_SECONDS_A_BLOCK / seconds_a_row), _CELLS_A_BLOCK // X.width)
    found = []
    for block in blocks(len(teams), max(2, swaps_a_block // (size * (size - 1)))):
        rows = teams[block].ravel()
        found.append(_losses(predictor, X[rows], truth.y[rows], size))
        if deadline.expired():
            break
    before, after = (np.concatenate(parts) for parts in zip(*found, strict=True))
    require_finite(before, after)
    used = truth.of_rows(teams.ravel()[: len(before)])
    figures = [_rise(before, after[:, place], used, size, has_classes) for place in places_in_inputs(columns)]
    value, low, high = np.array(figures).T
    return Importance(list(columns.names), value, low, high, "log_loss" if has_classes else "rmse", len(before))


def _losses(predictor: Predictor, X: Inputs, y: NDArray[Any], size: int) -> tuple[Floats, Floats]:
    """Each row's loss; and for each input, its mean loss with the values of the others in its team."""
    takers = np.repeat(np.arange(len(X)), size - 1)
    givers = takers - takers % size + (takers + np.tile(np.arange(1, size), len(X))) % size
    texts = [(one.starts[takers] != one.starts[givers]) | (one.stops[takers] != one.stops[givers]) for one in X.texts]
    swaps, places = np.column_stack([differ(X.X[takers], X.X[givers]), *texts]).nonzero()
    before, rises = _loss(predictor, X, y), np.zeros((len(takers), X.width))
    for block in blocks(len(swaps), 1 + _CELLS_A_BLOCK // X.width):
        own, taking = (swaps[block], places[block]), takers[swaps[block]]
        rises[own] = _loss(predictor, _swapped(X, taking, givers[own[0]], own[1]), y[taking]) - before[taking]
    return before, before[:, None] + rises.reshape(len(X), size - 1, X.width).mean(axis=1)


def _swapped(X: Inputs, takers: Indices, givers: Indices, places: Indices) -> Inputs:
    """The takers, each with its giver's value in one place."""
    cells, plain = X.X[takers], np.flatnonzero(places < X.X.shape[1])
    cells[plain, places[plain]] = X.X[givers[plain], places[plain]]
    texts = enumerate(X.texts, X.X.shape[1])
    return Inputs(cells, [one.of_rows(np.where(places == place, givers, takers)) for place, one in texts])


def _loss(predictor: Predictor, X: Inputs, y: NDArray[Any]) -> Floats:
    outputs = predictor.predict(X, usable_cores())
    if y.dtype.kind != "f":
        return -np.log(np.maximum(outputs[np.arange(len(y)), y], _LEAST_PROBABILITY))
    with np.errstate(over="ignore"):
        return ((outputs - y.reshape(outputs.shape)) ** 2).mean(axis=1)


def _rise(before: Floats, after: Floats, truth: Truth, size: int, has_classes: bool) -> tuple[float, float, float]:
    """Where the rows come in groups that depend on each other, the interval is the wider of the two."""
    shares, figures, influences = truth.weights / truth.weights.sum(), [], []
    for losses in (before, after):
        mean = float((losses * shares).sum())
        figures.append(mean if has_classes else mean**0.5)
        influences.append((losses - mean) * shares / (1 if has_classes else 2 * mean**0.5 or 1))
    rise = Figure(figures[1] - figures[0], lambda: influences[1] - influences[0])
    ends = [*interval(rise, groups=np.arange(len(before)) // size)]
    if truth.groups is not None:
        with suppress(UndefinedError):  # they are all one group
            ends += interval(rise, groups=truth.groups)
    return rise.value, min(ends), max(ends)
