"""What all ways of explaining share: the parts of an output, and the setting in which they are found."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.threads import blocks
from fivefold.data.features.inputs import Inputs
from fivefold.data.features.typical import TYPICAL_ROWS
from fivefold.metrics._inputs import Floats

_SECONDS_A_BLOCK = 0.25
_SECONDS_OF_BACKGROUND = 0.2
_CELLS_OF_BACKGROUND = 2**23
_CELLS_A_BLOCK = 2**21
_ROWS_IN_STEP = 64  # fewer would leave lanes or threads idle


class Parts(NamedTuple):
    """For each row, the baseline plus the sum over the players is the output."""

    baseline: Floats  # (outputs,)
    contributions: Floats  # (rows, players, outputs)
    outputs: Floats  # (rows, outputs), as predicted: the sum has lost the digits of a tiny probability


class Setting(NamedTuple):
    """A player is what gets a contribution: one of the table's columns, with all the features made from it."""

    background: Any  # rows to compare with, in no order, in the form that the predictor takes
    is_given: bool  # whether those rows are real ones, from the caller
    players: NDArray[np.intp]  # for each feature
    n_players: int
    n_threads: int
    weight: float = 1.0  # in the ensemble, and so the share of the effort
    seed: int = 0


class Explainer(NamedTuple):
    parts: Callable[[Any], Parts]
    seconds: float  # for a row
    cells: int  # that a row takes at the widest

    def then(self, link: Callable[[Parts], Parts]) -> "Explainer":
        return self._replace(parts=lambda X: link(self.parts(X)))

    def by_blocks(self, X: Any) -> Iterator[tuple[slice, Parts]]:
        size = _ROWS_IN_STEP * (1 + int(_SECONDS_A_BLOCK / self.seconds) // _ROWS_IN_STEP)
        for rows in blocks(count_rows(X), min(size, 1 + _CELLS_A_BLOCK // self.cells)):
            with np.errstate(all="ignore"):
                parts = self.parts(X[rows])
            require_finite(parts.baseline, parts.contributions)
            yield rows, parts

    def over_background(self, setting: Setting) -> Iterator[Parts]:
        """For as many of its rows as can be afforded."""
        affordable = min(
            int(_SECONDS_OF_BACKGROUND * setting.weight / self.seconds), _CELLS_OF_BACKGROUND // self.cells
        )
        return (parts for _, parts in self.by_blocks(setting.background[: max(TYPICAL_ROWS, affordable)]))

    def centred(self, setting: Setting) -> "Explainer":
        """With each player's mean contribution over the background moved into the baseline."""

        @cache
        def means() -> Floats:
            return np.concatenate([parts.contributions for parts in self.over_background(setting)]).mean(axis=0)

        def centre(own: Parts) -> Parts:
            return Parts(own.baseline + means().sum(axis=0), own.contributions - means(), own.outputs)

        return self.then(centre)


def count_rows(X: Any) -> int:
    return len(X) if isinstance(X, Inputs) else X.shape[0]


def differ(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """One missing value is like another."""
    return (first != second) & ((first == first) | (second == second))


def require_finite(*results: Floats) -> None:
    if not all(np.isfinite(result).all() for result in results):
        raise InputError("the rows hold numbers too large to explain; correct or rescale them")
