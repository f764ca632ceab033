"""A table's odd rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.data.features.space import Floats, Space
from fivefold.data.profiling.target import class_codes
from fivefold.learners.anomaly.isolation_forest import IsolationForest
from fivefold.learners.anomaly.local_outlier_factor import LocalOutlierFactor
from fivefold.learners.anomaly.one_class_svm import OneClassSVM
from fivefold.metrics._auc import roc_auc_score
from fivefold.model.special.anomalies import AnomalyModel
from fivefold.search.target import positive_class
from fivefold.unsupervised.study import Study

_TREES = 200
_MOST_KEPT_ROWS = {"lof": 30_000, "one-class-svm": 10_000}
_NU = 0.5  # well above the share of anomalies, so that they cannot hold the boundary around themselves
_FENCE = 0.01


class Settings(NamedTuple):
    method: str = "isolation-forest"
    contamination: float = 0.01
    n_neighbors: int = 20
    top: int = 10  # rows to explain, even if fewer are anomalies
    scaled: bool = True
    seed: int = 0


class Reason(NamedTuple):
    place: int
    value: str | None  # as written
    usual: float  # the median, or the code of the commonest category
    share: float  # of the rows with this category; for a number, of those at least as far out on its side


@dataclass(eq=False)
class Anomalies:
    study: Study
    model: AnomalyModel
    method: str
    answers: pl.DataFrame  # the model's, in which no row is its own neighbour
    scores: Floats
    order: NDArray[np.intp]  # of the rows, the oddest first
    roc_auc: float | None  # against the target

    @property
    def n_flagged(self) -> int:
        return int(self.answers["prediction"].sum())

    def reasons(self, row: int) -> list[Reason]:
        return [
            self._reason(self.study.names.index(name), row) for name in self.answers.row(row)[2:] if name is not None
        ]

    def _reason(self, place: int, row: int) -> Reason:
        values = self.study.cells[:, place]
        own, present = values[row], values[~np.isnan(values)]
        if self.study.categorical[place]:
            usual = float(np.bincount(present.astype(np.intp)).argmax())
            alike = values == own
        else:
            usual = float(np.median(present))
            alike = values >= own if own >= usual else values <= own
        share = float(np.mean(np.isnan(values) if np.isnan(own) else alike))
        return Reason(
            place, None if np.isnan(own) else self.study.as_written(self.study.names[place], row), usual, share
        )


def find_anomalies(study: Study, settings: Settings) -> Anomalies:
    model, scores = (_by_forest if settings.method == "isolation-forest" else _by_distances)(study, settings)
    is_unscored = np.isnan(scores)
    scores[is_unscored] = model._scores(study.cells[is_unscored])
    order = np.argsort(-scores, kind="stable")
    model.threshold = _threshold(scores[order], settings.contamination)
    to_explain = scores > model.threshold
    to_explain[order[: settings.top]] = True
    return Anomalies(
        study, model, settings.method, model._table(study.cells, scores, to_explain), scores, order, _auc(study, scores)
    )


def _by_forest(study: Study, settings: Settings) -> tuple[AnomalyModel, Floats]:
    forest = IsolationForest(n_estimators=_TREES, categorical_features=study.categorical, random_state=settings.seed)
    fences = np.full((2, len(study.names)), np.nan)
    for place in np.flatnonzero(~study.categorical):
        values = np.sort(study.cells[~np.isnan(study.cells[:, place]), place])
        trimmed = max(int(_FENCE * len(values)), min(3, len(values) // 10))
        if len(values) and values[trimmed] < values[-1 - trimmed]:
            fences[:, place] = values[trimmed], values[-1 - trimmed]
    parts = study.parts(Space.unchanged(len(study.names)), forest.fit(study.cells)._predictor)
    return AnomalyModel(*parts, 0.0, fences), np.full(study.n_rows, np.nan)


def _by_distances(study: Study, settings: Settings) -> tuple[AnomalyModel, Floats]:
    """Also the scores of any rows that would hide as their own neighbours, and NaN for the others."""
    scores = np.full(study.n_rows, np.nan)
    space = study.space("indicators", settings.scaled)
    rows = study.rows_to_learn(_MOST_KEPT_ROWS[settings.method], settings.seed)
    points, no_fences = space.apply(study.cells[rows]), np.full((2, len(study.names)), np.nan)
    if settings.method == "lof":
        factors = LocalOutlierFactor(min(settings.n_neighbors, len(rows))).fit(points)
        scores[rows] = -factors.negative_outlier_factor_
        return AnomalyModel(*study.parts(space, factors._predictor), 0.0, no_fences), scores
    machine = OneClassSVM(nu=_NU, gamma=1 / (points.var(axis=0).sum() or 1)).fit(points)
    sums = replace(machine._predictor, coefficients=machine.dual_coef_ / machine.offset_, intercepts=np.zeros(1))
    return AnomalyModel(*study.parts(space, sums), 0.0, no_fences), scores


def _threshold(descending: Floats, share: float) -> float:
    """Half-way past that share of the rows, and at least one. Rows that tie go together, to the nearer side."""
    wanted = max(1, round(share * len(descending)))
    cuts = np.flatnonzero(descending[:-1] > descending[1:]) + 1
    if not len(cuts := cuts[cuts <= max(wanted, len(descending) / 2)]):
        return float(descending[0])
    cut = cuts[np.abs(cuts - wanted).argmin()]
    middle = descending[cut - 1] / 2 + descending[cut] / 2
    return float(middle if middle < descending[cut - 1] else descending[cut])


def _auc(study: Study, scores: Floats) -> float | None:
    """The anomalies are the class that says yes, or else the rarer."""
    if study.label is None or len(study.label.distinct.values) != 2:
        return None
    labels, y = class_codes(study.label)
    positive = positive_class(None, "binary", np.array(labels, object), y[y >= 0])
    return float(roc_auc_score(y[y >= 0] == positive, scores[y >= 0]))
