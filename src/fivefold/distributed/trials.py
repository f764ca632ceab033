"""The search, with its trials as tasks.

With a time limit, as many run at once as the cluster has threads. Without one the result must be that of trials in
turn, each of which depends on those before. So the likely next ones are run ahead, on every fold, and each is taken up
only if its turn does come; whether it would have been dropped is then judged here, from what it had after each fold.
"""

import copy
import math
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import on_cores
from fivefold.distributed.cluster import Sealed, Shared, result_of, until_cancelled, wait_for
from fivefold.metrics._inputs import Floats
from fivefold.search.candidates import BASELINE, Candidate, Proposer
from fivefold.search.ensemble import Ensemble
from fivefold.search.fitting import Fitter
from fivefold.search.plan import Plan
from fivefold.search.search import Search
from fivefold.search.standings import Standings
from fivefold.search.trial import OutOfTimeError, Trial

_ATTEMPTS = 3


@dataclass
class _Bench:
    """All that a trial needs and that never changes."""

    fitter: Fitter
    standings: Standings  # with no trials
    plan: Plan


class _Outcome(NamedTuple):
    ending: Trial | Exception
    halts: list[tuple[Trial, Floats]]  # the trial as it would be if dropped after some folds, and its outputs so far


class _Remote(Search):
    """One trial, on a worker. Without rivals to judge it by, it notes where it might have been dropped."""

    def __init__(
        self, bench: _Bench, seconds: float, rivals: tuple[Trial, Floats] | None, stop: threading.Event
    ) -> None:
        super().__init__(bench.fitter, copy.copy(bench.standings), bench.plan, (), None, lambda _: None)
        self._end, self.stop, self.halts = deadline.now() + seconds, stop, list[tuple[Trial, Floats]]()
        self.standings.leader = rivals[0] if rivals else Trial(BASELINE, {}, 0.0)
        self.standings.ensemble = Ensemble({}, rivals[1]) if rivals else None

    def _seconds_left(self) -> float:
        return self._end - deadline.now()

    def _if_dropped(self, halted: Trial, outputs: Floats) -> Trial | None:
        if self.standings.ensemble is None:
            self.halts.append((halted, outputs))
        return super()._if_dropped(halted, outputs)


def _run_trial(bench: _Bench, job: Sealed) -> _Outcome:
    candidate, seconds, rivals = job.value
    candidate.learner.load()
    with until_cancelled() as stop, on_cores(1):
        remote = _Remote(bench, seconds, rivals, stop)
        try:
            return _Outcome(remote._validate(candidate), remote.halts)
        except Exception as error:  # it counts only if the trial would have come so far
            return _Outcome(error, remote.halts)


class ClusterSearch(Search):
    """The first trial, which settles the folds, and the final fits run here."""

    def __init__(self, client: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.client, self._n_slots = client, sum(client.nthreads().values())
        self._is_timed, self._sending = math.isfinite(self.plan.end), threading.Lock()
        self._bench: Shared | None = None
        self._ahead: dict[str, Any] = {}
        self._failure: InputError | None = None

    def run(self) -> None:
        try:
            super().run()
        finally:
            for future in self._ahead.values():
                future.release()
            if self._bench:
                self._bench.release()
        if self._failure:
            raise self._failure

    def _n_at_once(self) -> int:
        return self._n_slots if self._is_timed else 1

    def _validate(self, candidate: Candidate) -> Trial:
        if self.standings.leader is None:
            return super()._validate(candidate)
        ending, halts = self._outcome(candidate)
        for halted, outputs in halts:
            if dropped := self._if_dropped(halted, outputs):
                return replace(dropped, candidate=candidate)
        if isinstance(ending, Exception):
            raise ending
        return replace(ending, candidate=candidate)

    def _outcome(self, candidate: Candidate) -> _Outcome:
        for _ in range(_ATTEMPTS):
            future = self._ahead.pop(candidate.key, None) or self._submit(candidate)
            try:
                if not self._is_timed:
                    self._run_ahead()
                with suppress(CancelledError):  # every copy of the data was lost
                    if not self._waited_for(future):
                        raise OutOfTimeError
                    return result_of(future)
            finally:
                future.release()
        raise InputError("the cluster lost this trial three times")

    def _waited_for(self, future: Any) -> bool:
        try:
            return wait_for(self.client, [future], lambda: not self.stop.is_set() and self._seconds_left() > 0)
        except (InputError, OSError) as error:
            if future.status != "error":  # it is the cluster that has failed, and not the trial
                self._failure = InputError(f"the search cannot go on: {error}")
                self.stop.set()
            raise

    def _submit(self, candidate: Candidate) -> Any:
        with self._sending:
            if self._bench is None:
                blank = copy.copy(self.standings)
                blank.trials, blank.leader, blank.ensemble = [], None, None
                self._bench = Shared(self.client, _Bench(self.fitter, blank, self.plan))
        leader, ensemble, rivals = self.standings.leader, self.standings.ensemble, None
        if self._is_timed and leader and ensemble:
            rivals = Trial(BASELINE, {}, 0.0, score=leader.score, outputs=leader.outputs), ensemble.outputs
        return self.client.submit(
            _run_trial, self._bench.future, Sealed((candidate, self._seconds_left(), rivals)), pure=False
        )

    def _run_ahead(self) -> None:
        """Those that would come next if the standings stayed as they are."""
        taken, likely, standings = set(self._taken), dict[str, Candidate](), self.standings.by_learner()
        while len(likely) < 2 * self._n_slots - 1 and len(taken) < (self._most_trials or math.inf):
            if isinstance(self._source, Proposer):
                candidate = self._source.next(taken, len(taken), standings, lambda _: True)
            else:
                candidate = next((one for one in self._source if one.key not in taken), None)
            if candidate is None:
                break
            taken.add(candidate.key)
            likely[candidate.key] = candidate
        for key in self._ahead.keys() - likely.keys():
            self._ahead.pop(key).release()
        self._ahead |= {key: self._submit(candidate) for key, candidate in likely.items() if key not in self._ahead}
