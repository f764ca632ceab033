"""The search: run trials, several at once, until only the time for the final fits is left."""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import on_cores, run_together
from fivefold.metrics._inputs import Floats
from fivefold.search.candidates import Candidate, Proposer
from fivefold.search.fitting import Fitter
from fivefold.search.memory import bytes_a_row, bytes_of
from fivefold.search.plan import Plan
from fivefold.search.standings import Standings
from fivefold.search.trial import OutOfTimeError, Trial, Validation

_log = logging.getLogger(__name__)

_PATIENCE = 100  # trials without a new leader, after which more time is unlikely to help
_QUIET_SECONDS = 5  # the longest gap between lines of progress, trials allowing
_LARGEST_SHARE = 0.25  # of the search's time, for any one trial
_SHARE_OF_ANY_LEARNER = 0.1  # of the time spent, beside its weight in the ensemble
_SCALING = 0.6  # n cores fit n to this power times faster than one


class Search:
    """`source` is a grid to go through, or a proposer. Setting `stop` ends the trials that are running."""

    def __init__(
        self,
        fitter: Fitter,
        standings: Standings,
        plan: Plan,
        source: Proposer | Sequence[Candidate],
        most_trials: int | None,
        record: Callable[[Trial], None],
    ) -> None:
        self.fitter, self.standings, self.plan = fitter, standings, plan
        self.stop = threading.Event()
        self._source, self._most_trials, self._record = source, most_trials, record
        self._lock = threading.Lock()
        self._taken = {trial.candidate.key for trial in standings.trials}
        self._n_running = 0
        self._spent: dict[str, float] = defaultdict(float)  # by each learner, forgotten trials included
        self._too_slow: set[str] = set()  # the learners whose first trial ran out of time
        self._last_line = deadline.now()
        self._started = deadline.now() - max((trial.finished for trial in standings.trials), default=0)

    def run(self) -> None:
        with deadline.until(self.stop):
            while not self.standings.leader and (candidate := self._next()):  # alone, since it settles the folds
                self._try(candidate)
            if not self.standings.leader:
                first = self.standings.trials[0]
                raise InputError(f"no learner could fit this table; {first.candidate.name} said: {first.error}")
            run_together(self._work, self._n_at_once(), self.stop.set)
        if self._has_stalled():
            _log.info(f"Stopping early: no better score in {_PATIENCE} trials")

    def _n_at_once(self) -> int:
        return self.plan.n_workers

    def _work(self, _rank: int) -> None:
        with on_cores(self.plan.cores_each):
            while candidate := self._next():
                self._try(candidate)

    def _has_stalled(self) -> bool:
        trials, leader = self.standings.trials, self.standings.leader
        is_open_ended = self._most_trials is None and isinstance(self._source, Proposer)
        return bool(is_open_ended and leader and len(trials) - trials.index(leader) > _PATIENCE)

    def _seconds_left(self) -> float:
        """For more trials."""
        ensemble, plan = self.standings.ensemble, self.plan
        if ensemble is None or math.isinf(plan.end):
            return math.inf
        return plan.end - deadline.now() - plan.seconds_to_finish(ensemble.members, len(self.standings.folds))

    def _next(self) -> Candidate | None:
        with self._lock:
            number, left = len(self.standings.trials) + self._n_running, self._seconds_left()
            if self.stop.is_set() or left <= 0 or number >= (self._most_trials or math.inf) or self._has_stalled():
                return None
            if isinstance(self._source, Proposer):
                candidate = self._propose(self._source, left)
            else:
                candidate = next((one for one in self._source if one.key not in self._taken), None)
            if candidate:
                self._taken.add(candidate.key)
                self._n_running += 1
            return candidate

    def _propose(self, proposer: Proposer, left: float) -> Candidate | None:
        standings, quickest = self.standings.by_learner(), defaultdict[str, float](float)
        for trial in sorted(self.standings.trials, key=lambda trial: -trial.seconds):
            if not (trial.error or trial.dropped):
                quickest[trial.candidate.name] = trial.seconds
        weights, spent = {standing.best.name: standing.weight for standing in standings}, sum(self._spent.values())

        def fits(candidate: Candidate) -> bool:
            return candidate.name not in self._too_slow and quickest[candidate.name] < left

        def is_due(candidate: Candidate) -> bool:
            share = _SHARE_OF_ANY_LEARNER + weights.get(candidate.name, 0)
            return fits(candidate) and (math.isinf(left) or self._spent[candidate.name] <= share * spent)

        asked = self._taken, len(self._taken), standings
        return proposer.next(*asked, is_due) or proposer.next(*asked, fits)

    def _try(self, candidate: Candidate) -> None:
        assert candidate.learner is not None
        candidate.learner.load()  # only once its turn has come, and not on the trial's account
        started, trial = deadline.now(), None
        try:
            trial = self._validate(candidate)
        except OutOfTimeError:
            if all(other.candidate.name != candidate.name for other in self.standings.trials):
                self._too_slow.add(candidate.name)
        except Exception as error:  # one learner's failure must not cost the user the others' work
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            reason = kind + " ".join(str(error).split())
            trial = Trial(candidate, dict(candidate.parameters), deadline.now() - started, error=reason[:300])
        with self._lock:
            self._n_running -= 1
            self._spent[candidate.name] += deadline.now() - started
            if trial and not self.stop.is_set():
                trial.finished = deadline.now() - self._started
                self._record(trial)
                self.standings.add(trial)
                self._report(trial)

    def _validate(self, candidate: Candidate) -> Trial:
        standings, plan, started = self.standings, self.plan, deadline.now()
        is_first, folds = standings.leader is None, standings.folds
        if (needed := bytes_a_row(self.fitter.problem, candidate) * len(folds[0].fit)) > plan.room:
            raise MemoryError(f"it would need about {needed / 1e9:.1f} GB, and {plan.room / 1e9:.1f} GB are allowed")
        validation, slowdown = Validation(self.fitter, candidate), plan.n_workers**_SCALING if is_first else 1.0
        longest = math.inf if candidate.plain else _LARGEST_SHARE * plan.seconds
        end, n_rows, times = started + min(longest, self._seconds_left()), 0, []
        for number, fold in enumerate(folds):
            # The first trial may spend all on one fold. Later ones share their time among the same folds.
            n_left = 1 if is_first else len(folds) - number
            with deadline.within((end - deadline.now()) / (n_left if validation.counted else math.sqrt(n_left))):
                times.append(validation.add_fold(number, fold))
                was_cut_short = deadline.expired() and not validation.counted
            if self.stop.is_set() or (was_cut_short and not is_first):
                raise OutOfTimeError
            n_rows += len(fold.held_out)
            if len(times) == len(folds):
                break
            if is_first:
                if deadline.now() > end or not plan.affords_another_fold(len(times), n_rows, slowdown * min(times)):
                    break
            elif self._seconds_left() < (len(folds) - len(times)) * min(times) / 2:
                raise OutOfTimeError
            elif len(times) <= 3 or len(times) % 3 == 0:
                outputs, _ = validation.outputs(standings.objective.first(n_rows), end)
                halted = Trial(
                    candidate, validation.parameters(), deadline.now() - started, n_folds=len(times), dropped=True
                )
                if dropped := self._if_dropped(halted, outputs):
                    return dropped
        outputs, correction = validation.outputs(standings.objective.first(n_rows), math.inf if is_first else end)
        if len(times) < len(folds):
            _log.info(f"There is time for {len(times)} of the {len(folds)} folds")
            standings.settle(folds[: len(times)])
        models, score = validation.models(correction), standings.score(outputs)
        trial = Trial(candidate, validation.parameters(), deadline.now() - started, score=score, n_folds=len(times))
        trial.pace, trial.correction, trial.n_bytes = validation.pace(slowdown), correction, bytes_of(models[0].learner)
        trial.outputs, trial.models = outputs, models
        return trial

    def _if_dropped(self, halted: Trial, outputs: Floats) -> Trial | None:
        """From its outputs for the folds so far."""
        return replace(halted, score=estimate) if (estimate := self.standings.if_hopeless(outputs)) else None

    def _report(self, trial: Trial) -> None:
        """Every trial is logged with the leaderboard, for a display that is live; only news is at level INFO."""
        standings, name = self.standings, trial.candidate.name
        score = "undefined" if trial.score.value is None else f"{trial.score.value:.5g}"
        outcome = f"failed: {trial.error}" if trial.error else f"{self.fitter.problem.metric.name} {score}"
        mark = "  best so far" if trial is standings.leader else "  dropped" if trial.dropped else ""
        is_news = trial is standings.leader or sum(other.candidate.name == name for other in standings.trials) == 1
        if is_news := is_news or deadline.now() - self._last_line > _QUIET_SECONDS:
            self._last_line = deadline.now()
        line = f"{len(standings.trials):>5}  {name:<14} {outcome}  ({trial.seconds:.2f} s){mark}"
        live = {
            "metric": self.fitter.problem.metric.name,
            "leaderboard": lambda: standings.leaderboard(standings.ensemble),
        }
        _log.log(logging.INFO if is_news else logging.DEBUG, line, extra=live)
