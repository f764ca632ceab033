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
    problem, winner, pace = search.problem, search.best, search.best.pace
    assert search.fold_predictor is not None
    search.fitter.forget_folds()
    tested = Fitted(search.fold_predictor, len(search.folds[0].fit))

    def seconds_left(tested_rows: float) -> float:
        """For fitting, if the test is to be of a fit on so many rows."""
        return max(end - deadline.now() - pace.seconds_to_predict(search.n_test_rows, tested_rows), _GRACE_SECONDS)

    def fitted(rows: Rows, seconds: float) -> Fitted:
        _log.info(f"Fitting {winner.candidate.name} on {len(rows):,} rows")
        warnings: list[str] = []
        with deadline.within(seconds):
            return Fitted(
                search.fitter.fit(winner.candidate, rows, winner.power, warnings.append), len(rows), tuple(warnings)
            )

    size, has_holdout = len(problem.rows), len(training) < len(problem.rows)
    first, both = pace.seconds_to_fit(len(training)), pace.seconds_to_fit(len(training)) + pace.seconds_to_fit(size)
    if has_holdout and (seconds := seconds_left(len(training))) >= both:
        tested = fitted(training, seconds * first / both if both else seconds)
    seconds = seconds_left(tested.n_rows if has_holdout else min(size, pace.rows_within(seconds_left(0))))
    affordable = pace.rows_within(seconds)
    # Take every row if that is nearly affordable: the estimate runs high, and learners stop at the deadline. But a
    # kernel machine that is stopped early may have left whole pairs of classes unlearnt.
    if size > max(1.15 * affordable, 0 if pace.quadratic else 2 * tested.n_rows):
        size = int(affordable)
    if size <= tested.n_rows:
        return tested, tested
    kept = fitted(sample(problem.rows, size, strata, seed), seconds)
    return (tested if has_holdout else kept), kept
