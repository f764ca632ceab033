"""The search: cross-validate one candidate after another, and leave time to refit the best."""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

from fivefold.base.catalog import Learner
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.metrics._figure import UndefinedError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._registry import Metric, Outcome, metrics_for
from fivefold.model.predictors import smoothed
from fivefold.search.calibration import best_power
from fivefold.search.candidates import BASELINE, Candidate, propose
from fivefold.search.fitting import Fitter, OutOfTimeError, with_power
from fivefold.search.pace import Pace
from fivefold.search.splits import Split

_log = logging.getLogger(__name__)

_PATIENCE = 100  # trials without a new best, after which more time is unlikely to help
_QUIET_SECONDS = 5  # the longest gap between lines of progress, trials allowing
_LARGEST_SHARE = 0.3  # of the search's time, for any one trial
_REFIT_MARGIN = 1.25


@dataclass
class Trial:
    candidate: Candidate
    seconds: float
    score: float | None = None
    loss: tuple[float, float] = (math.inf, math.inf)  # by the metric, then by the task's default to break ties
    error: str | None = None
    pace: Pace = field(default_factory=Pace)
    threshold: float | None = None  # chosen on the held-out rows of all the folds
    power: float = 1.0  # likewise

    def as_row(self) -> dict[str, Any]:
        return {
            "name": self.candidate.name,
            "score": self.score,
            "seconds": round(self.seconds, 3),
            "error": self.error,
            "parameters": dict(self.candidate.parameters),
        }


class Search:
    """`end` is on the clock of `core.deadline`. Fits on each of `refit_rows`, and the test, must precede it."""

    def __init__(self, fitter: Fitter, folds: list[Split], end: float, refit_rows: list[int], n_test_rows: int) -> None:
        self.fitter = fitter
        self.problem = fitter.problem
        self.folds = folds
        self.trials: list[Trial] = []
        self.fold_predictor: Predictor | None = None  # the best trial's, from the first fold
        self.n_test_rows = n_test_rows
        self._end = end
        self._refit_rows = refit_rows
        self._seconds = end - deadline.now()
        self._spent: dict[str, float] = defaultdict(float)  # by each learner, dropped trials included
        self._dropped: set[str] = set()  # the learners whose first trial ran out of time
        self._last_line = deadline.now()

    def run(self, learners: list[Learner], most_trials: int | None) -> None:
        for candidate in propose(learners, self._ranking, self.fitter.seed, self._has_time_for):
            assert candidate.learner is not None
            candidate.learner.load()  # only once its turn has come, and not on the trial's account
            started = deadline.now()
            try:
                self._try(candidate)
            except OutOfTimeError:
                if not self._tried(candidate):
                    self._dropped.add(candidate.name)
            self._spent[candidate.name] += deadline.now() - started
            if len(self.trials) == most_trials:
                break
            if most_trials is None and len(self.trials) - self.trials.index(self.best) > _PATIENCE:
                _log.info(f"Stopping early: no better score in {_PATIENCE} trials")
                break
        if self.best.error:
            raise InputError(f"no learner could fit this table; {self.best.candidate.name} said: {self.best.error}")
        if untried := [learner.name for learner in learners if learner.name not in self._names()]:
            limit = "trials" if len(self.trials) == most_trials else "time"
            _log.info(f"Not tried, for want of {limit}: {', '.join(untried)}")
        # Last, because the first trial settles how many folds there is time for.
        self._try(BASELINE)

    @property
    def best(self) -> Trial:
        return self.ranked()[0]

    def ranked(self) -> list[Trial]:
        return sorted(self.trials, key=lambda trial: (trial.error is not None, trial.loss))

    def _ranking(self) -> list[str]:
        return list(dict.fromkeys(trial.candidate.name for trial in self.ranked() if not trial.error))

    def _names(self) -> set[str]:
        return {trial.candidate.name for trial in self.trials}

    def _tried(self, candidate: Candidate) -> list[Trial]:
        return [trial for trial in self.trials if trial.candidate.name == candidate.name and not trial.error]

    def _seconds_left(self, winner: Trial) -> float:
        """For more trials, if this one is to be refitted. A costly refit gets half the time, and fewer rows."""
        fits = sum(map(winner.pace.seconds_to_fit, self._refit_rows))
        test = winner.pace.seconds_to_predict(self.n_test_rows, min(self._refit_rows))
        return self._end - deadline.now() - min(_REFIT_MARGIN * fits + test, self._seconds / 2)

    def _has_time_for(self, candidate: Candidate) -> bool:
        """Judged by the learner's quickest trial so far. The learner in nth place may use 1 / n² of all the time."""
        if not self._ranking():
            return True
        left = self._seconds_left(self.best)
        if not (tried := self._tried(candidate)):
            return left > 0 and candidate.name not in self._dropped
        tunable = {trial.candidate.name for trial in self.trials if trial.candidate.is_tunable}
        place = 1 + len(tunable.intersection(takewhile(candidate.name.__ne__, self._ranking())))
        return left > min(trial.seconds for trial in tried) and self._spent[candidate.name] < self._seconds / place**2

    def _try(self, candidate: Candidate) -> None:
        started = deadline.now()
        self.fitter.seconds_saved = self.fitter.seconds_predicting = 0.0
        predictor = None
        try:
            predictor, outputs = self._cross_validate(candidate)
            power, outputs = self._calibrate(candidate, outputs)
            predictor = with_power(predictor, power)
            threshold, outcome = self._decide(outputs, is_constant=candidate is BASELINE)
            metric, default = self.problem.metric, next(iter(metrics_for(self.problem.task).values()))
            score, loss = _judge(outcome, metric)
            tie_break = loss if metric is default else _judge(outcome, default)[1]
            seconds = deadline.now() - started
            pace = self._pace(candidate, seconds)
            trial = Trial(candidate, seconds, score, (loss, tie_break), None, pace, threshold, power)
        except OutOfTimeError:
            raise
        except Exception as error:  # one learner's failure must not cost the user the others' work
            reason = " ".join(str(error).split())
            trial = Trial(candidate, deadline.now() - started, error=f"{type(error).__name__}: {reason}"[:300])
        is_news = candidate.name not in self._names()
        self.trials.append(trial)
        if trial is self.best:
            self.fold_predictor = predictor
        if is_news or trial is self.best or deadline.now() - self._last_line > _QUIET_SECONDS:
            self._report(trial)

    def _pace(self, candidate: Candidate, seconds: float) -> Pace:
        return Pace(
            (seconds + self.fitter.seconds_saved) / len(self.folds),
            sum(len(fold.fit) for fold in self.folds) / len(self.folds),
            candidate.learner is not None and candidate.learner.quadratic,
            self.fitter.seconds_predicting / sum(len(fold.held_out) for fold in self.folds),
        )

    def _cross_validate(self, candidate: Candidate) -> tuple[Predictor, Floats]:
        """The first fold's predictor, and the outputs for every fold's held-out rows."""
        is_first = not self._ranking()
        started = deadline.now()
        left = math.inf if is_first else self._seconds_left(self.best)
        allowed = min(_LARGEST_SHARE * self._seconds, left)
        outputs = []
        first_predictor = None
        for done, fold in enumerate(self.folds, 1):
            # The first trial may spend all on one fold. Later ones must share their time among the same folds.
            with deadline.within(allowed if is_first else allowed / len(self.folds)):
                predictor, held_out = self.fitter.validate(candidate, done, fold, started + left)
            outputs.append(held_out)
            first_predictor = first_predictor or predictor
            spent = deadline.now() - started
            if done == len(self.folds) or candidate is BASELINE:
                continue
            if is_first and spent + spent / done > allowed:
                _log.info(f"There is time for {done} of the {len(self.folds)} folds")
                self.folds = self.folds[:done]
                break
            if not is_first and spent / done * (len(self.folds) - done) > self._seconds_left(self.best):
                raise OutOfTimeError
        assert first_predictor is not None
        if not np.isfinite(joined := np.concatenate(outputs)).all():
            raise FloatingPointError("some predictions are not finite")
        return first_predictor, joined

    def _calibrate(self, candidate: Candidate, outputs: Floats) -> tuple[float, Floats]:
        """The power for a classifier's probabilities, and the outputs that its stored predictor would give."""
        problem, rows = self.problem, np.concatenate([fold.held_out for fold in self.folds])
        if candidate.learner is None or problem.classes is None:
            return 1.0, outputs
        n_rows = len(self.folds[0].fit)
        power = (
            1.0 if candidate.learner.calibrated else best_power(outputs, problem.y[rows], problem.weights[rows], n_rows)
        )
        return power, smoothed(outputs, n_rows, power)

    def _decide(self, outputs: Floats, is_constant: bool) -> tuple[float | None, Outcome]:
        """The threshold, and what it gives over all the folds' rows together."""
        problem, rows = self.problem, np.concatenate([fold.held_out for fold in self.folds])
        y, weights = problem.y[rows], problem.weights[rows]
        if is_constant and problem.classes is not None:  # or its folds would differ just enough to seem a ranking
            outputs = np.tile(outputs.mean(axis=0), (len(outputs), 1))
        rule = problem.rule_for(y, outputs, weights)
        return rule.threshold, rule.outcome(y, outputs, weights)

    def _report(self, trial: Trial) -> None:
        self._last_line = deadline.now()
        score = "undefined" if trial.score is None else f"{trial.score:.5g}"
        outcome = f"failed: {trial.error}" if trial.error else f"{self.problem.metric.name} {score}"
        number = "" if trial.candidate is BASELINE else len(self.trials)
        mark = "  best so far" if trial is self.best and not trial.error else ""
        _log.info(f"{number:>5}  {trial.candidate.name:<14} {outcome}  ({trial.seconds:.2f} s){mark}")


def _judge(outcome: Outcome, metric: Metric) -> tuple[float | None, float]:
    """The score, and the same as a loss."""
    try:
        score = metric.judge(outcome).value
    except UndefinedError:
        return None, math.inf
    return score, -score if metric.higher_is_better else score
