"""How to spend the time: on how many rows and folds, on how many trials at once, and how much on the final fits."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from fivefold.core.errors import InputError
from fivefold.core.threads import usable_cores
from fivefold.data.sampling import Rows, some_rows
from fivefold.search.problem import Problem
from fivefold.search.splits import Split, Splitter
from fivefold.search.trial import Trial

_CELLS_A_SECOND = 250_000  # the size of the sample to search on, for each second that there is
_UNLABELLED_CELLS_A_SECOND, _MOST_UNLABELLED = 15_000, 30_000
_FIGURES_A_SECOND = 5_000_000
_FEWEST_ROWS_AN_OUTPUT = 100
_FEWEST_SAMPLED_ROWS = 2000
_ROWS_OF_A_STEADY_SCORE = 1500
_MOST_REPEATS = 3
_MOST_ROWS_IN_ALL_FOLDS = 500_000_000  # 4 GB of row numbers alone
_TRIALS_WANTED, _TRIALS_WANTED_IF_UNSTEADY = 30, 12
_MOST_CELLS_FOR_TRIALS_AT_ONCE = 10_000_000
_MOST_TRIALS_AT_ONCE = 8
_LARGEST_SHARE, _LARGEST_SHARE_FOR_SEEDS = 0.55, 0.3  # of the time, for the final fits


class Plan(NamedTuple):
    end: float  # on the clock of `core.deadline`; infinite without a time limit
    seconds: float  # from the start of the search until then
    n_workers: int  # trials or final fits at once
    room: float  # bytes for each
    n_rows: int  # of the final fits
    n_test_rows: int

    @property
    def cores_each(self) -> int:
        return max(1, usable_cores() // self.n_workers)

    def affords_another_fold(self, n_done: int, n_held_out: int, core_seconds_each: float) -> bool:
        """A large table gives up folds, since each is precise enough alone."""
        wanted = _TRIALS_WANTED if n_held_out >= _ROWS_OF_A_STEADY_SCORE else _TRIALS_WANTED_IF_UNSTEADY
        return (n_done + 1) * core_seconds_each * wanted <= self.seconds * self.n_workers

    def seconds_to_finish(self, members: Mapping[Trial, float], n_folds: int) -> float:
        """To test the members' fold models, fit each on all rows, and the cheaper ones again with other seeds."""
        fits = [trial.pace.seconds_to_fit(self.n_rows) for trial in members]
        once = max(sum(fits) / self.n_workers, *fits)
        fitting = max(1.25 * once, min(2.5 * once, _LARGEST_SHARE_FOR_SEEDS * self.seconds))
        tests = sum(trial.pace.seconds_to_predict(self.n_test_rows, trial.pace.n_rows) for trial in members)
        lost = sum(trial.seconds for trial in members if trial.models is None)
        return min(fitting, _LARGEST_SHARE * self.seconds) + n_folds * tests / self.n_workers + lost


def _cells_a_row(problem: Problem) -> float:
    cells: float = problem.X.width + 6 * problem.columns.schema.kinds.count("date")
    return cells + sum(texts.lengths.mean() for texts in problem.X.texts) / 2


def seconds_to_close(problem: Problem, n_test_rows: int) -> float:
    """To choose the ensemble, score the test part, learn intervals and save."""
    figures = n_test_rows * (1 if problem.classes is None else problem.n_outputs + 12)
    return figures / _FIGURES_A_SECOND + (0.4 if problem.classes is None else 0.15)


def workers_for(problem: Problem, seconds: float) -> int:
    """Small fits share cores best by running side by side. Without a time limit they take turns, and so repeat."""
    is_small = len(problem.rows) * _cells_a_row(problem) <= _MOST_CELLS_FOR_TRIALS_AT_ONCE
    return min(usable_cores(), _MOST_TRIALS_AT_ONCE) if is_small and math.isfinite(seconds) else 1


def rows_to_search(problem: Problem, n_rows: int, seconds: float) -> int:
    rows = _CELLS_A_SECOND * seconds / (_cells_a_row(problem) * math.sqrt(max(problem.n_outputs - 1, 1)))
    rows = max(rows, _FEWEST_SAMPLED_ROWS, _FEWEST_ROWS_AN_OUTPUT * problem.n_outputs)
    return n_rows if rows > 0.7 * n_rows else int(rows)


def unlabelled_to_use(problem: Problem, seconds: float) -> Rows:
    """Every fit on every fold pays for them all."""
    affordable = _UNLABELLED_CELLS_A_SECOND * seconds / _cells_a_row(problem)
    return problem.unlabelled[
        some_rows(len(problem.unlabelled), int(min(max(affordable, _FEWEST_SAMPLED_ROWS), _MOST_UNLABELLED)))
    ]


def repeated_folds(splitter: Splitter, rows: Rows, count: int, may_repeat: bool) -> list[Split]:
    """A small table is cut into folds several times over, so that the luck of one cut decides less."""
    count = min(count, len(rows))
    if count > (most := max(_MOST_ROWS_IN_ALL_FOLDS // len(rows), 10)):
        raise InputError(f"--folds: {len(rows):,} rows leave room for at most {most:,} folds; 5 or 10 is usual")
    n_repeats = min(math.ceil(_ROWS_OF_A_STEADY_SCORE / len(rows)), _MOST_REPEATS) if may_repeat else 1
    folds = (fold for repeat in range(n_repeats) for fold in splitter.folds(rows, count, repeat))
    return list({fold.held_out.tobytes(): fold for fold in folds}.values())
