"""Lloyd's (1982) rounds: move each centre to the middle of its rows, then give each row to its nearest centre.

Neither step can raise the error, and there are finitely many ways to part the rows, so the rounds end.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from fivefold.core import deadline
from fivefold.learners.cluster.points import Array, DensePoints
from fivefold.learners.cluster.starts import farthest_rows

# From the rows, their labels and the centres, the centres that cost those rows least. An empty cluster's stays.
Middles = Callable[[DensePoints, Array, Array], Array]

NEGLIGIBLE = 1e-20  # of a row's cost at the middle of all the rows: less is rounding


class Change(NamedTuple):
    movement: float  # the cost between the old centres and the new
    reassigned: float  # the weight of the rows that changed cluster
    fall: float  # of the error
    is_last: bool = False


class Rounds(Protocol):
    centres: Array
    error: float

    def advance(self) -> Change: ...

    def finish(self) -> tuple[Array, float]:
        """The labels, and the error."""


class Clustering(NamedTuple):
    centres: Array
    labels: Array
    errors: Array  # after each round


class Stopping(NamedTuple):
    by: str
    tol: float
    max_iter: int
    spread: float  # the mean cost of a cell, with all the rows in one cluster
    total_weight: float

    def is_met(self, change: Change, error: float) -> bool:
        if change.movement == 0 or change.is_last:
            return True
        if self.by == "reassignments":
            return change.reassigned <= self.tol * self.total_weight
        return change.fall <= self.tol * error if self.by == "error" else change.movement <= self.tol * self.spread


def run(rounds: Rounds, stopping: Stopping) -> Clustering:
    falls = []
    for _ in range(stopping.max_iter):
        falls.append((change := rounds.advance()).fall)
        if stopping.is_met(change, rounds.error) or deadline.expired():
            break
    labels, error = rounds.finish()
    # Counted back from the last, which is exact, so that a poor start's large error leaves none of its rounding.
    return Clustering(rounds.centres, labels, error + np.append(np.cumsum(falls[:0:-1])[::-1], 0))


def movement_of(points: DensePoints, before: Array, after: Array) -> float:
    absolute, n_numbers, mismatch = points.measure
    steps = np.abs(np.subtract(after[:, :n_numbers], before[:, :n_numbers], dtype=np.float64))
    of_numbers = (steps if absolute else steps * steps).sum()
    return float(of_numbers + mismatch * np.count_nonzero(after[:, n_numbers:] != before[:, n_numbers:]))


def means(points: DensePoints, labels: Array, centres: Array) -> Array:
    anchors = np.ascontiguousarray(centres, np.float64)
    return points.sums(labels, anchors).means(anchors).astype(centres.dtype)


def revive(points: DensePoints, centres: Array, is_empty: Array, costs: Array, spread: float) -> None:
    """Move the centres of empty clusters onto the rows that cost most."""
    places = farthest_rows(points, costs, int(is_empty.sum()), NEGLIGIBLE * spread)
    centres[np.flatnonzero(is_empty)[: len(places)]] = places


class PlainRounds:
    """Every row meets every centre in every round."""

    def __init__(self, points: DensePoints, centres: Array, middles: Middles, spread: float) -> None:
        self._points, self._middles, self._spread, self.centres = points, middles, spread, centres
        self._labels, self._costs = points.nearest(centres)
        self.error = points.error(self._costs)

    def advance(self) -> Change:
        points, before, labels, error = self._points, self.centres, self._labels, self.error
        self.centres = self._middles(points, labels, self.centres)
        if (is_empty := np.bincount(labels, points.weights, len(self.centres)) == 0).any():
            revive(points, self.centres, is_empty, self._costs, self._spread)
        self._labels, self._costs = points.nearest(self.centres)
        self.error = points.error(self._costs)
        return Change(
            movement_of(points, before, self.centres), points.error(labels != self._labels), error - self.error
        )

    def finish(self) -> tuple[Array, float]:
        return self._labels, self.error
