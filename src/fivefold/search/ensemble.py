"""Greedy ensemble selection (Caruana et al., 2004): add, again and again, the trial that helps the mean most."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fivefold.core.step import Predictor
from fivefold.metrics._inputs import Floats
from fivefold.model.blend import Blend
from fivefold.model.predictors import Encoded, Smoothed, smoothed
from fivefold.search.calibration import best_power
from fivefold.search.objective import Objective
from fivefold.search.trial import Trial

USUAL_BYTES = 16e6  # a model is larger only if that lowers the loss by `_WORTH_THE_BYTES`
_MOST_BYTES = 250e6
_WORTH_THE_BYTES = 0.01
_STEPS = 20
_MOST_MEMBERS = 10
_MOST_CELLS = 500_000  # of the gists that each step looks at
_DOUBT = 0.3


def greedy_weights(gists: Floats, objective: Objective, sizes: Floats, most_bytes: float) -> Floats:
    """A weight for each row of `gists`. The members' `sizes` stay within `most_bytes`, if any one does."""
    counts, total = np.zeros(len(gists)), np.zeros(gists.shape[1])
    best, least = counts, math.inf
    for step in range(1, _STEPS + 1):
        used = counts > 0
        has_room = (sizes <= max(most_bytes, sizes.min()) - sizes[used].sum()) & (used.sum() < _MOST_MEMBERS)
        losses = np.where(used | has_room, objective.loss((total + gists) / step), np.inf)
        chosen = losses.argmin()
        counts[chosen] += 1
        total += gists[chosen]
        if losses[chosen] < least * (1 - 1e-9):
            best, least = counts / step, losses[chosen]
    return best


class Ensemble(NamedTuple):
    members: dict[Trial, float]  # with their weights, the heaviest first
    outputs: Floats  # for the held-out rows
    power: float = 1.0
    n_rows: int = 1  # that the power's smoothing goes by

    @classmethod
    def alone(cls, trial: Trial) -> "Ensemble":
        assert trial.outputs is not None
        return cls({trial: 1.0}, trial.outputs)

    @classmethod
    def select(cls, trials: Sequence[Trial], objective: Objective, growth: float) -> "Ensemble":
        """`growth` is how many times a fold's rows the saved model will learn from."""
        some = slice(None, None, 1 + len(trials) * len(objective.y) // _MOST_CELLS)
        outputs = [trial.outputs for trial in trials if trial.outputs is not None]
        gists = np.array([objective.gist(own)[some] for own in outputs])
        sampled = objective._replace(y=objective.y[some], weights=objective.weights[some])
        sizes = growth * np.array([trial.n_bytes for trial in trials], float)
        weights = greedy_weights(gists, sampled, sizes, _MOST_BYTES)
        if sizes[weights > 0].sum() > USUAL_BYTES:
            lean = greedy_weights(gists, sampled, sizes, USUAL_BYTES)
            losses = sampled.loss(np.einsum("ij,jk->ik", np.array([lean, weights]), gists))
            weights = lean if losses[0] <= losses[1] * (1 + _WORTH_THE_BYTES) else weights
        order = [place for place in np.argsort(-weights, kind="stable") if weights[place]]
        mean = sum(weights[place] * outputs[place] for place in order)
        return cls({trials[place]: float(weights[place]) for place in order}, np.asarray(mean))

    def calibrated(self, objective: Objective) -> "Ensemble":
        """A mean of calibrated probabilities is too unsure (Ranjan and Gneiting, 2010)."""
        if objective.kind != "log loss" or len(self.members) == 1:
            return self
        n_rows = round(next(iter(self.members)).pace.n_rows)
        power = best_power(self.outputs, objective.y, objective.weights, n_rows, _DOUBT)
        outputs = smoothed(self.outputs, n_rows, power)
        helps = objective.loss(objective.gist(outputs)) < objective.loss(objective.gist(self.outputs))
        return Ensemble(self.members, outputs, power, n_rows) if helps else self

    def predictor(self, models: dict[Trial, list[Encoded]]) -> Predictor:
        """Each member's models share its weight."""
        weights = [self.members[trial] / len(own) for trial, own in models.items() for _ in own]
        blend = Blend.of([model for own in models.values() for model in own], weights)
        return blend if self.power == 1 else Smoothed(blend, np.ones(blend.n_outputs, bool), self.n_rows, self.power)
