"""Greedy portfolios (Feurer et al., 2022): add the candidate that improves the tables' ensembles most for its time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fivefold.search.ensemble import greedy_weights
from fivefold.search.objective import Objective

LENGTH = 24
_SHARES = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 1])  # that a newcomer may take of an ensemble
_COST_POWER = 0.5  # below 1, since a trial costs more than its fits, and a poor one is dropped early
_LARGEST_GAIN = 0.05  # that one table counts for, so that no single table decides

Entry = tuple[str, dict[str, Any]]


class Collected(NamedTuple):
    """One table's results, with a row for each candidate."""

    entries: list[Entry]
    gists: np.ndarray
    costs: np.ndarray  # seconds, over the table's median
    objective: Objective
    skewed: bool

    @classmethod
    def load(cls, path: Path) -> "Collected":
        stored = np.load(path, allow_pickle=True)
        objective = Objective(str(stored["kind"]), stored["y"], np.ones(len(stored["y"])))
        gists = np.array([objective.gist(outputs) for outputs in stored["outputs"]])
        entries = list(zip(stored["names"].tolist(), stored["settings"].tolist(), strict=True))
        return cls(entries, gists, stored["seconds"] / np.median(stored["seconds"]), objective, bool(stored["skewed"]))

    def log_loss_of(self, gists: np.ndarray) -> np.ndarray:
        """The log of the log loss, or of the RMSE."""
        return np.log(self.objective.loss(gists)) / (1 if self.objective.kind == "log loss" else 2)

    def weights(self, places: list[int], rows: slice = slice(None)) -> np.ndarray:
        objective = self.objective._replace(y=self.objective.y[rows], weights=self.objective.weights[rows])
        return greedy_weights(self.gists[places, rows], objective, np.zeros(len(places)), 1)

    def gains(self, places: list[int]) -> np.ndarray:
        """Of mixing each candidate into the ensemble of these."""
        ensemble = self.weights(places) @ self.gists[places]
        losses = np.array([self.log_loss_of((1 - share) * ensemble + share * self.gists) for share in _SHARES])
        return np.minimum(losses[0] - losses.min(axis=0), _LARGEST_GAIN)

    def fair_loss(self, places: list[int]) -> float:
        """Of the ensemble of these, with each row scored by weights that were chosen on the other half."""
        gist, halves = np.empty(self.gists.shape[1]), (slice(0, None, 2), slice(1, None, 2))
        for chosen_on, scored in (halves, halves[::-1]):
            gist[scored] = self.weights(places, chosen_on) @ self.gists[places, scored]
        return float(self.log_loss_of(gist))


def choose(tables: list[Collected]) -> list[int]:
    """It opens with boosting, the one learner that copes with a table of any size, since time may allow no second."""
    costs = np.mean([table.costs for table in tables], axis=0)
    losses = np.array([table.log_loss_of(table.gists) for table in tables])
    regrets = (losses - losses.min(axis=1, keepdims=True)).mean(axis=0)
    boosters = [place for place, (name, _) in enumerate(tables[0].entries) if name == "boosting"]
    places = [min(boosters, key=lambda place: regrets[place] * costs[place] ** _COST_POWER)]
    while len(places) < LENGTH:
        values = np.mean([table.gains(places) for table in tables], axis=0) / (0.2 + costs) ** _COST_POWER
        values[places] = -1
        places.append(int(values.argmax()))
    return places


def rise_without(tables: list[Collected], unwanted: Callable[[str, dict[str, Any]], bool]) -> float:
    """By what share the ensembles' geometric-mean loss rises when some candidates are left out."""
    everyone = list(range(len(tables[0].entries)))
    rest = [place for place in everyone if not unwanted(*tables[0].entries[place])]
    return float(np.expm1(np.mean([table.fair_loss(rest) - table.fair_loss(everyone) for table in tables])))
