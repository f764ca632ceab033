"""Curves traced by lowering a threshold. A row is flagged when its score is at least the threshold."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError, warn_user
from fivefold.metrics import _figure
from fivefold.metrics._figure import Figure, UndefinedError, UndefinedMetricWarning, metric, worth
from fivefold.metrics._inputs import Floats, as_array, as_numbers, as_shares, require_choice
from fivefold.metrics._labels import Codes, Flags, as_labels, columns_of, listed, positive_label, positive_rows

_NO_POSITIVES = "no row is of the positive class"


class Sweep(NamedTuple):
    """For each distinct score, highest first: the weight of the positive and of the negative rows flagged so far."""

    thresholds: Floats
    hits: Floats
    alarms: Floats
    order: Codes  # of the rows
    ends: Codes  # where each score's rows end in it

    @classmethod
    def of(cls, positive: Flags, scores: Floats, weights: Floats) -> "Sweep":
        order = np.argsort(scores)[::-1]
        if not weights.all():
            order = order[weights[order] > 0]
        ranked, is_hit, masses = scores[order], positive[order], weights[order]
        ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
        return cls(ranked[ends], np.cumsum(masses * is_hit)[ends], np.cumsum(masses * ~is_hit)[ends], order, ends)

    def by_row(self, by_score: Floats, n_rows: int) -> Floats:
        values = np.zeros(n_rows)
        values[self.order] = np.repeat(by_score, np.diff(self.ends, prepend=-1))
        return values


def as_ranking(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any, *, name: str = "y_score"
) -> tuple[Flags, Floats, Floats]:
    scores = as_numbers(name, y_score, matrix=True, infinite=True)
    return *one_class(y_true, scores, pos_label, name=name), as_shares(sample_weight, len(scores))


def has_many_classes(scores: Floats) -> bool:
    return scores.ndim == 2 and scores.shape[1] > 2


def one_class(
    y_true: Any, scores: Floats, pos_label: Any, labels: Any = None, *, prefer_one: bool = False, name: str = "y_score"
) -> tuple[Flags, Floats]:
    """Which rows are positive, and that class's scores: a vector as it is, or its column of a matrix."""
    y = as_array("y_true", y_true)
    as_array(name, scores, len(y), matrix=True)
    if has_many_classes(scores) and pos_label is None:
        raise InputError(f"{name} has {scores.shape[1]} columns; name the positive class with pos_label=")
    if labels is None and scores.ndim == 1:
        return positive_rows(y, pos_label, prefer_one=prefer_one, lone_is_fine=True), scores
    truth = as_labels("y_true", y)
    if labels is None and len(truth.classes) == 1:
        positive = positive_rows(y, pos_label, lone_is_fine=True)
        return positive, scores[:, -1]  # no ranking of one class depends on its scores
    classes, codes = columns_of(truth, labels, name, 2 if scores.ndim == 1 else scores.shape[1])
    if pos_label is None:
        pos_label = positive_label(classes, None, prefer_one=prefer_one and labels is None)
    if pos_label not in classes:
        raise InputError(f"pos_label {pos_label!r} is not one of the labels, {listed(classes)}")
    code = classes.index(pos_label)
    return codes == code, scores if scores.ndim == 1 else scores[:, code]


def _shares(flagged: Floats, what: str, why: str) -> Floats:
    if not flagged[-1]:
        warn_user(f"{what} is undefined, because {why}", UndefinedMetricWarning)
    return flagged / (flagged[-1] or math.nan)


def roc_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = True
) -> tuple[Floats, Floats, Floats]:
    """The false and the true positive rate at each threshold, and the thresholds, which fall from infinity."""
    thresholds, hits, alarms, *_ = Sweep.of(*as_ranking(y_true, y_score, pos_label, sample_weight))
    kept = np.ones(len(hits), bool)
    if drop_intermediate:
        kept[1:-1] = (np.diff(hits, 2) != 0) | (np.diff(alarms, 2) != 0)
    return (
        _shares(np.append(0, alarms[kept]), "the false positive rate", "every row is of the positive class"),
        _shares(np.append(0, hits[kept]), "the true positive rate", _NO_POSITIVES),
        np.append(np.inf, thresholds[kept]),
    )


def precision_recall_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Precision and recall at each threshold and then at (1, 0), and the thresholds, which rise."""
    thresholds, hits, alarms, *_ = Sweep.of(*as_ranking(y_true, y_score, pos_label, sample_weight))
    kept = np.ones(len(hits), bool)
    if drop_intermediate:
        kept[1:-1] = hits[2:] != hits[:-2]
    precision, recall = (hits / (hits + alarms))[kept], _shares(hits, "recall", _NO_POSITIVES)[kept]
    return np.append(precision[::-1], 1), np.append(recall[::-1], 0), thresholds[kept][::-1]


@metric
def break_even_point(y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None) -> Figure:
    """The precision where it equals recall: when as many rows are flagged as are positive. Ties are shared out.

    Rows are flagged from the highest `y_score` down. `pos_label` is the positive class, by default the greater label.
    """
    sweep = Sweep.of(*as_ranking(y_true, y_score, pos_label, sample_weight))
    if not (total := sweep.hits[-1]):
        raise UndefinedError(_NO_POSITIVES)
    return Figure(float(np.interp(total, np.append(0, sweep.hits + sweep.alarms), np.append(0, sweep.hits)) / total))


@metric
def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
) -> Figure | Floats:
    """The mean, over the positive rows, of the precision at their scores.

    With a column of `y_score` for each of `labels`, the classes are averaged as in `roc_auc_score`.
    """
    scores = as_numbers("y_score", y_score, matrix=True, infinite=True)
    if has_many_classes(scores) and pos_label is None:
        return against_the_rest(_average_precision, y_true, scores, labels, average, sample_weight)
    positive, scores = one_class(y_true, scores, pos_label, labels, prefer_one=True)
    return _average_precision(positive, scores, as_shares(sample_weight, len(scores)))


def _average_precision(positive: Flags, scores: Floats, weights: Floats) -> Figure:
    sweep = Sweep.of(positive, scores, weights)
    if not (total := sweep.hits[-1]):
        raise UndefinedError(_NO_POSITIVES)
    flagged, steps = sweep.hits + sweep.alarms, np.diff(sweep.hits, prepend=0) / total
    precision = sweep.hits / flagged
    value = min(1.0, float((steps * precision).sum()))

    def influence() -> Floats:
        """A row changes the precision at its own score and at all lower ones; a positive one also adds a term."""
        as_negative, gain = (np.cumsum((part * steps / flagged)[::-1])[::-1] for part in (-precision, 1))
        as_positive = as_negative + gain + (precision - value) / total
        return weights * np.where(
            positive, sweep.by_row(as_positive, len(scores)), sweep.by_row(as_negative, len(scores))
        )

    return Figure(value, influence, "odds", lambda: worth(weights[positive]))


def against_the_rest(
    judge: Callable[[Flags, Floats, Floats], Figure],
    y_true: Any,
    y_score: Any,
    labels: Any,
    average: str | None,
    sample_weight: Any,
) -> Figure | Floats:
    """Judge each column of scores as that of its class against all others."""
    require_choice("average", average, "macro", "weighted", "micro", None)
    classes, codes, scores, weights = as_rankings(y_true, y_score, labels, sample_weight)
    if average == "micro":
        flags = codes[:, None] == np.arange(len(classes))
        return Figure(judge(flags.ravel(), scores.ravel(), np.repeat(weights, len(classes))).value)
    sizes = np.bincount(codes, weights, len(classes))
    if np.count_nonzero(sizes) < 2:
        raise UndefinedError("the rows hold only one class")
    figures = [judge(codes == code, np.ascontiguousarray(scores[:, code]), weights) for code in np.flatnonzero(sizes)]
    caveat = absence(classes, sizes)
    if average is None:
        if caveat:
            warn_user(caveat, UndefinedMetricWarning)
        values = np.full(len(classes), np.nan)
        values[sizes > 0] = [figure.value for figure in figures]
        return values
    if average == "weighted":  # the weights are random too, which the influences leave out
        return Figure(_figure.average(figures, sizes[sizes > 0]).value, caveat=caveat)
    return replace(_figure.average(figures, scale="odds"), caveat=caveat)


def as_rankings(y_true: Any, y_score: Any, labels: Any, sample_weight: Any) -> tuple[list[Any], Codes, Floats, Floats]:
    truth = as_labels("y_true", y_true)
    scores = as_numbers("y_score", y_score, len(truth.codes), matrix=True, infinite=True)
    if labels is None and len(truth.classes) == 1:
        raise UndefinedError("the rows hold only one class")
    return *columns_of(truth, labels, "y_score", scores.shape[1]), scores, as_shares(sample_weight, len(scores))


def absence(classes: list[Any], sizes: Any) -> str | None:
    absent = [label for label, size in zip(classes, sizes, strict=True) if not size]
    return f"no row is of class {listed(absent)}, which is left out" if absent else None
