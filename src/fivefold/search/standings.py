"""The trials so far: who leads, what the ensemble would be, and who is too far behind to go on."""

from collections import Counter
from typing import Any

import numpy as np

from fivefold.data.sampling import Rows
from fivefold.metrics._inputs import Floats
from fivefold.search.candidates import BASELINE, Candidate, Standing
from fivefold.search.ensemble import Ensemble
from fivefold.search.fitting import fit_baseline
from fivefold.search.objective import Objective
from fivefold.search.problem import Problem
from fivefold.search.scoring import Score, score
from fivefold.search.splits import Split
from fivefold.search.trial import Trial

_MOST_KEPT_BYTES = 250e6  # of the fold models and outputs of trials outside the ensemble
_MOST_CONTENDERS = 40
_STANDARD_ERRORS_BEHIND = 1.5
_FEWEST_ROWS_TO_DROP_ON = 100


class Standings:
    """`groups` has a code for each row of the table. Without `blends`, the ensemble is the best trial alone."""

    def __init__(self, problem: Problem, searched: Rows, folds: list[Split], groups: Rows, blends: bool) -> None:
        self._problem, self.searched, self.groups, self._blends = problem, searched, groups, blends
        self.trials: list[Trial] = []
        self.leader: Trial | None = None
        self.ensemble: Ensemble | None = None  # kept up cheaply, as each trial ends
        self.settle(folds)

    def settle(self, folds: list[Split]) -> None:
        self.folds = folds
        self.rows = np.concatenate([fold.held_out for fold in folds])
        self.objective = Objective.of(self._problem, self.rows)
        self._growth = len(self._problem.rows) / len(folds[0].fit)

    def score(self, outputs: Floats) -> Score:
        return score(self._problem, self.rows, outputs, self.groups[self.rows])

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if trial.outputs is None:
            return
        leader = trial if self.leader is None or trial.score.rank < self.leader.score.rank else self.leader
        if self._blends and self.ensemble:
            self.ensemble = Ensemble.select([*self.ensemble.members, trial], self.objective, self._growth)
        else:
            self.ensemble = Ensemble.alone(leader)
        self.leader, kept = leader, 0.0
        for place, other in enumerate(self._contenders()):
            if other is not leader and other not in self.ensemble.members:
                size = other.n_bytes * len(self.folds) + 8 * len(self.rows) * self._problem.n_outputs
                if not self._blends or place >= _MOST_CONTENDERS or kept + size > _MOST_KEPT_BYTES:
                    other.outputs = other.models = None
                else:
                    kept += size

    def _contenders(self) -> list[Trial]:
        """Each learner's best, then each one's second, and so on: an ensemble needs variety."""
        seen: Counter[str] = Counter()

        def turn(trial: Trial) -> int:
            seen[trial.candidate.name] += 1
            return seen[trial.candidate.name]

        return sorted((trial for trial in self.ranked() if trial.outputs is not None), key=turn)

    def ranked(self) -> list[Trial]:
        return sorted(self.trials, key=lambda trial: (trial.error is not None, trial.score.rank))

    def by_learner(self) -> list[Standing]:
        members = self.ensemble.members if self.ensemble else {}
        best: dict[str, Candidate] = {}
        for trial in self.ranked():
            if not trial.error:
                best.setdefault(trial.candidate.name, trial.candidate)
        return [
            Standing(best[name], sum(weight for trial, weight in members.items() if trial.candidate.name == name))
            for name in best
        ]

    def if_hopeless(self, outputs: Floats) -> Score | None:
        """An estimate of the score, if outputs for the first folds trail the leader and would not help the ensemble."""
        leader, ensemble, n_rows = self.leader, self.ensemble, len(outputs)
        leading = leader.outputs if leader else None
        if not (self._blends and leader and ensemble) or leading is None or n_rows < _FEWEST_ROWS_TO_DROP_ON:
            return None
        objective = self.objective.first(n_rows)
        own, best, mean = (objective.gist(some[:n_rows]) for some in (outputs, leading, ensemble.outputs))
        is_behind = objective.standard_errors(objective.row_losses(own) - objective.row_losses(best))
        would_help = -objective.standard_errors(objective.slopes(mean) * (own - mean))
        if is_behind < _STANDARD_ERRORS_BEHIND or would_help > 0.5:
            return None
        ours, theirs = (score(self._problem, self.rows[:n_rows], some[:n_rows]) for some in (outputs, leading))
        if ours.value is None or theirs.value is None or leader.score.value is None or ours.loss < theirs.loss:
            return None
        loss = leader.score.loss + ours.loss - theirs.loss
        value = -loss if self._problem.metric.higher_is_better else loss
        return Score(value, loss=loss, objective=leader.score.objective + ours.objective - theirs.objective)

    def baseline(self) -> Trial:
        """For classes its outputs are pooled, or its folds would differ just enough to seem a ranking."""
        outputs = np.concatenate([fit_baseline(self._problem, fold.fit).predict(fold.held_out) for fold in self.folds])
        if self._problem.classes is not None:
            outputs = np.tile(outputs.mean(axis=0), (len(outputs), 1))
        return Trial(BASELINE, {}, 0.0, score=self.score(outputs), n_folds=len(self.folds), outputs=outputs)

    def final(self, baseline: Trial) -> tuple[Ensemble, Score]:
        """The best by the metric of the ensemble, the leader alone and the baseline."""
        assert self.leader is not None
        choices = [(Ensemble.alone(trial), trial.score) for trial in (self.leader, baseline)]
        if self._blends:
            ensemble = Ensemble.select(self._contenders(), self.objective, self._growth).calibrated(self.objective)
            choices.append((ensemble, self.score(ensemble.outputs)))
        return min(choices, key=lambda choice: choice[1].rank)

    def leaderboard(self, ensemble: Ensemble | None, *others: Trial) -> list[dict[str, Any]]:
        members = ensemble.members if ensemble else {}
        trials = sorted([*self.trials, *others], key=lambda trial: (trial.error is not None, trial.score.rank))
        return [trial.as_row(members.get(trial, 0.0)) for trial in trials]
