"""After the search: fit the winner for its test, then once more on every row, as far as the time allows."""

import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.core.step import Predictor
from fivefold.search.problem import Rows
from fivefold.search.splits import sample
from fivefold.search.trials import Search

_log = logging.getLogger(__name__)

# A fit may always take this long, so that a slow start cannot keep rows from the model of a small table.
_GRACE_SECONDS = 0.5


class Fitted(NamedTuple):
    predictor: Predictor
    n_rows: int
    warnings: tuple[str, ...] = ()


def refit(search: Search, training: Rows, strata: NDArray[np.integer], seed: int, end: float) -> tuple[Fitted, Fitted]:
    """The model to test, which has seen only `training`, and the model to keep.

    When time is short the one to keep comes first, and the first fold's model takes the test.
    """
    problem, winner = search.problem, search.best
    assert search.fold_predictor is not None
    search.fitter.forget_folds()
    tested = Fitted(search.fold_predictor, len(search.folds[0].fit))

    def seconds_left() -> float:
        return max(end - deadline.now(), _GRACE_SECONDS)

    def affordable_rows() -> float:
        return seconds_left() / max(winner.seconds_per_row, 1e-12)

    def fitted(rows: Rows, seconds: float) -> Fitted:
        _log.info(f"Fitting {winner.candidate.name} on {len(rows):,} rows")
        warnings: list[str] = []
        with deadline.within(seconds):
            return Fitted(
                search.fitter.fit(winner.candidate, rows, winner.power, warnings.append), len(rows), tuple(warnings)
            )

    both = len(training) + len(problem.rows)
    if len(training) < len(problem.rows) and affordable_rows() >= both:
        tested = fitted(training, seconds_left() * len(training) / both)
    # Take every row if that is nearly affordable: the estimate runs high, and learners stop at the deadline.
    size = len(problem.rows)
    if size > max(2 * tested.n_rows, 1.15 * affordable_rows()):
        size = int(affordable_rows())
    if size <= tested.n_rows:
        return tested, tested
    kept = fitted(sample(problem.rows, size, strata, seed), seconds_left())
    return (kept if len(training) == len(problem.rows) else tested), kept
