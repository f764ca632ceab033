"""One trial: a candidate fitted on one fold after another, with its outputs for the rows held out."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.watch import Stages
from fivefold.core import deadline
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, usable_cores
from fivefold.data.features.encoding import Encoding
from fivefold.metrics._inputs import Floats
from fivefold.model.predictors import Encoded, smoothed
from fivefold.search.calibration import PoweredLoss, best_factor, best_power
from fivefold.search.candidates import Candidate
from fivefold.search.fitting import Fitter, Target, calibrated, in_own_units
from fivefold.search.objective import Objective
from fivefold.search.pace import Pace
from fivefold.search.scoring import Score
from fivefold.search.splits import Split
from fivefold.search.stopping import Curve, best_step

_BLOCKS_OF_A_FOLD = 8
_FEWEST_ROWS_OF_A_BLOCK = 512
_POWERS_TO_STOP_BY = (1.0, 0.8, 0.62)
_DOUBT_IF_CALIBRATED, _DOUBT_IF_NOT = 0.4, 2.0  # about the log of the power


class OutOfTimeError(Exception):
    """A trial cannot finish in time, and is forgotten."""


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    parameters: dict[str, Any]  # as they were settled on the folds
    seconds: float
    finished: float = 0.0  # seconds into the search
    error: str | None = None
    score: Score = field(default_factory=Score)
    n_folds: int = 0
    dropped: bool = False  # after its first folds; its score is then the leader's, plus how far behind it was on those
    pace: Pace = field(default_factory=Pace)
    correction: float = 1.0  # a power or a factor, from `calibration`
    n_bytes: int = 0  # of one fold's model
    outputs: Floats | None = None  # for the held-out rows of all the folds in turn, unless it is out of the running
    models: list[Encoded] | None = None  # of the folds; a resumed trial has none until they are fitted again

    def as_row(self, weight: float) -> dict[str, Any]:
        return {
            "name": self.candidate.name,
            "score": self.score.value,
            "low": self.score.low,
            "high": self.score.high,
            "seconds": round(self.seconds, 3),
            "finished": round(self.finished, 3),
            "error": self.error,
            "parameters": self.parameters,
            "features": self.candidate.features,
            "transform": self.candidate.transform,
            "folds": self.n_folds,
            "dropped": self.dropped,
            "weight": weight,
        }


class _FoldFit(NamedTuple):
    encoding: Encoding
    held_out: Any
    n_rows: int
    target: Target
    stages: Stages
    curve: Curve | None
    seconds_to_encode: float
    seconds_to_fit: float


class Validation:
    """A trial while it runs. `parameters` are given when they have been settled before."""

    def __init__(self, fitter: Fitter, candidate: Candidate, parameters: dict[str, Any] | None = None) -> None:
        assert candidate.learner is not None
        self._fitter, self._candidate, self._learner = fitter, candidate, candidate.learner
        self._parameters = parameters
        self.counted = None if candidate.plain or parameters else self._learner.steps  # the parameter to settle
        self._fits: list[_FoldFit] = []
        self._outputs: dict[int, tuple[int, Predictor, Floats]] = {}  # by fold, at the step last asked for
        self._seconds_a_prediction = 0.0

    def add_fold(self, number: int, fold: Split) -> float:
        """Returns the seconds that the fit took."""
        fitter, candidate = self._fitter, self._candidate
        prepared, target = fitter.prepared(candidate, fold, number), fitter.target(candidate, fold.fit)
        self._parameters = self._parameters or in_own_units(candidate.parameters, prepared.X, target.y)
        objective, curve, started = Objective.of(fitter.problem, fold.held_out), None, deadline.now()

        def judge(outputs: Floats) -> Floats:
            outputs = target.restore(outputs)
            if objective.kind == "log loss":
                loss = PoweredLoss(outputs, objective.y, objective.weights, len(fold.fit))
                return np.array([loss(power) for power in _POWERS_TO_STOP_BY])
            factor = best_factor(outputs[:, 0], objective) if candidate.transform else 1.0
            return np.array([objective.loss(objective.gist(factor * outputs)) * objective.weights.sum()])

        if self.counted:
            curve = Curve(prepared.held_out, judge, self._parameters[self.counted], self._curves())
        stages = fitter.fit(candidate, self._parameters, prepared, target, curve, number)
        seconds, curve = deadline.now() - started, curve if curve and curve.steps else None
        times = prepared.seconds, seconds
        self._fits.append(_FoldFit(prepared.encoding, prepared.held_out, len(fold.fit), target, stages, curve, *times))
        return seconds

    def _curves(self) -> list[Curve]:
        return [fit.curve for fit in self._fits if fit.curve]

    @property
    def _step(self) -> int:
        return best_step(self._curves()) if self._curves() else 0

    def outputs(self, objective: Objective, end: float) -> tuple[Floats, float]:
        """For the folds so far, whose rows `objective` is of; and the correction that they have had."""
        step = self._step
        for number, fit in enumerate(self._fits):
            own = fit.curve.steps[fit.curve.place_of(step)] if fit.curve else 0
            if self._outputs.get(number, (None,))[0] != own:
                learner = fit.stages(own)
                self._outputs[number] = own, learner, fit.target.restore(self._predict(learner, fit.held_out, end))
        outputs = np.concatenate([outputs for _, _, outputs in self._outputs.values()])
        if not np.isfinite(outputs).all():
            raise FloatingPointError("some predictions are not finite")
        if objective.kind != "log loss":
            factor = best_factor(outputs[:, 0], objective) if self._candidate.transform else 1.0
            return factor * outputs, factor
        n_rows, power = self._fits[0].n_rows, 1.0
        if not (self._candidate.plain and self._learner.calibrated):
            doubt = _DOUBT_IF_CALIBRATED if self._learner.calibrated else _DOUBT_IF_NOT
            power = best_power(outputs, objective.y, objective.weights, n_rows, doubt)
        return smoothed(outputs, n_rows, power), power

    def _predict(self, learner: Predictor, X: Any, end: float) -> Floats:
        """No predictor stops at a deadline, so the rows of a slow one go in blocks."""
        started, n_rows = deadline.now(), X.shape[0]
        size = max(_FEWEST_ROWS_OF_A_BLOCK, 1 + n_rows // _BLOCKS_OF_A_FOLD) if self._learner.quadratic else n_rows
        outputs: list[Floats] = []
        for rows in blocks(n_rows, size):
            if outputs and started + (deadline.now() - started) * n_rows / rows.start > end:
                raise OutOfTimeError
            outputs.append(learner.predict(X[rows], usable_cores()))
        self._seconds_a_prediction = (deadline.now() - started) / n_rows
        return np.concatenate(outputs)

    def models(self, correction: float) -> list[Encoded]:
        learners = [self._outputs[n][1] if self._outputs else fit.stages(0) for n, fit in enumerate(self._fits)]
        return [
            Encoded(fit.encoding, calibrated(fit.target.wrap(learner), correction))
            for fit, learner in zip(self._fits, learners, strict=True)
        ]

    def parameters(self) -> dict[str, Any]:
        settled = dict(self._parameters or self._candidate.parameters)
        return settled | {self.counted: self._step} if self.counted and self._step else settled

    def pace(self, slowdown: float) -> Pace:
        """`slowdown` is for later fits that have fewer cores than these had."""
        step, fits = self._step, self._fits
        fitting = [fit.seconds_to_fit * (step / fit.curve.steps[-1] if fit.curve else 1) for fit in fits]
        seconds = min(fit.seconds_to_encode for fit in fits) + slowdown * math.fsum(fitting) / len(fits)
        power = 2.0 if self._learner.quadratic else 1 + self._learner.steps_growth
        return Pace(seconds, sum(fit.n_rows for fit in fits) / len(fits), power, self._seconds_a_prediction)
