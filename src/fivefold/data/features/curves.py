"""Numbers bent at their quantiles, for learners that a skewed column or a curved effect would defeat.

Both steps take a matrix whose first columns are standardised numbers, and are flat beyond the training range.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step
from fivefold.core.threads import blocks

Floats = NDArray[np.float64]

_RANK_KNOTS = 33
_MOST_RAMPS_A_COLUMN = 12
_MOST_RAMPS = 400
_ROWS_A_RAMP = 25


def _sorted_columns(X: Floats, n_numbers: int) -> Floats:
    """A row for each column."""
    return np.sort(X[:, :n_numbers].T.copy(), axis=1)


def _knots(ordered: Floats, count: int) -> Floats:
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, count).round().astype(np.intp)])


@dataclass(eq=False)
class Ranks(Step):
    """Each number becomes the normal score of its rank, along straight lines between a few knots."""

    _kind: ClassVar[str] = "ranks"
    _version: ClassVar[int] = 1

    ends: NDArray[np.int64]  # of each column's knots
    knots: Floats
    scores: Floats

    @classmethod
    def learn(cls, X: Floats, n_numbers: int) -> "Ranks":
        knots, scores, normal_score = [np.empty(0)], [np.empty(0)], np.vectorize(NormalDist().inv_cdf)
        for ordered in _sorted_columns(X, n_numbers):
            own = _knots(ordered, _RANK_KNOTS)
            middles = (np.searchsorted(ordered, own) + np.searchsorted(ordered, own, "right")) / (2 * len(ordered))
            knots.append(own)
            scores.append(normal_score(middles.clip(0.005, 0.995)))
        ends = np.cumsum([len(own) for own in knots[1:]], dtype=np.int64)
        return cls(ends, np.concatenate(knots), np.concatenate(scores))

    @property
    def n_numbers(self) -> int:
        return len(self.ends)

    @property
    def owners(self) -> NDArray[np.int64]:
        """It adds no columns."""
        return self.ends[:0]

    def apply(self, X: Floats) -> Floats:
        """Overwrites X."""
        start = 0
        for column, end in enumerate(self.ends.tolist()):
            X[:, column], start = np.interp(X[:, column], self.knots[start:end], self.scores[start:end]), end
        return X

    def _check(self) -> None:
        self._require_array("ends", np.int64, (None,))
        self._require((np.diff(self.ends, prepend=0) > 0).all(), "a column without knots")
        for name in ("knots", "scores"):
            self._require_array(name, np.float64, (int(self.ends.max(initial=0)),))
            self._require(np.isfinite(getattr(self, name)).all(), f"{name} that are not finite")


@dataclass(eq=False)
class Ramps(Step):
    """Adds columns that each rise by 1 between two quantiles of a number (Gorishniy et al., 2022).

    On these a linear model is an additive one, whose penalty keeps each curve smooth.
    """

    _kind: ClassVar[str] = "ramps"
    _version: ClassVar[int] = 1

    lows: Floats  # the range that each number is clipped to
    highs: Floats
    owners: NDArray[np.int64]  # for each ramp, its column
    starts: Floats
    widths: Floats

    @classmethod
    def learn(cls, X: Floats, n_numbers: int) -> "Ramps":
        sample = _sorted_columns(X, n_numbers)
        count = min(_MOST_RAMPS_A_COLUMN, _MOST_RAMPS // max(n_numbers, 1), max(2, len(X) // _ROWS_A_RAMP))
        knots = [_knots(ordered, count + 1) for ordered in sample]
        knots = [own if len(own) > 2 else own[:1] for own in knots]  # a single ramp would repeat its column
        owners = np.repeat(np.arange(n_numbers, dtype=np.int64), [len(own) - 1 for own in knots])
        starts = np.concatenate([np.empty(0), *(own[:-1] for own in knots)])
        widths = np.concatenate([np.empty(0), *map(np.diff, knots)])
        return cls(sample[:, 0].copy(), sample[:, -1].copy(), owners, starts, widths)

    @property
    def n_numbers(self) -> int:
        return len(self.lows)

    def apply(self, X: Floats) -> Floats:
        wider = np.empty((len(X), X.shape[1] + len(self.owners)))
        for rows in blocks(len(X), 1 + 2**16 // wider.shape[1]):
            wider[rows, : X.shape[1]] = X[rows]
            wider[rows, : self.n_numbers] = X[rows, : self.n_numbers].clip(self.lows, self.highs)
            rises = (X[rows].take(self.owners, axis=1) - self.starts).clip(0, self.widths)
            wider[rows, X.shape[1] :] = rises / self.widths - 0.5
        return wider

    def _check(self) -> None:
        self._require_array("lows", np.float64, (None,))
        self._require_array("highs", np.float64, self.lows.shape)
        self._require_array("owners", np.int64, (None,))
        self._require(((self.owners >= 0) & (self.owners < self.n_numbers)).all(), "a column out of range")
        for name in ("starts", "widths"):
            self._require_array(name, np.float64, self.owners.shape)
        self._require((self.widths > 0).all() and np.isfinite(self.starts).all(), "a ramp of no width")
