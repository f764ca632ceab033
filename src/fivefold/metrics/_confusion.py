"""The confusion matrix, and the rates that are read from it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError, warn_user
from fivefold.metrics._figure import Figure, UndefinedError, UndefinedMetricWarning, metric, share_of, worth
from fivefold.metrics._inputs import Floats, as_shares, as_weights, require_choice, require_number
from fivefold.metrics._label_sets import are_label_sets, rate_of_sets
from fivefold.metrics._labels import Codes, as_classes, as_decisions, listed, positive_label

_OPTIONS = """
`average` is "binary" (the class `pos_label` alone: 1 if that is a label, else the greater), "micro" (pool the counts),
"macro" (the mean over classes), "weighted" (by each class's true rows) or None (an array). `labels` picks the classes.
An undefined rate is NaN alone and 0 within an average, with a warning; `zero_division` gives it a value instead.
"""
_MOST_CLASSES = 10_000  # of a matrix; more are surely not labels


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> NDArray[Any]:
    """Rows are true classes and columns predicted ones, sorted or in the order of `labels`.

    `normalize` makes each row ("true"), each column ("pred") or the whole ("all") sum to 1.
    """
    require_choice("normalize", normalize, None, "true", "pred", "all")
    classes, truth, predicted = as_decisions(y_true, y_pred)
    chosen = classes if labels is None else _chosen(classes, labels)
    if len(chosen) > _MOST_CLASSES:
        raise InputError(f"y_true and y_pred hold {len(chosen):,} classes; the limit is {_MOST_CLASSES:,}")
    size, places = len(chosen) + 1, {label: place for place, label in enumerate(chosen)}
    place_of = np.array([places.get(label, len(chosen)) for label in classes])
    if others := [label for label in classes if label not in places]:
        warn_user(f"labels lacks {listed(others)}, so those rows are left out of the matrix")
    weights = None if sample_weight is None else as_weights(sample_weight, len(truth))
    matrix = np.bincount(place_of[truth] * size + place_of[predicted], weights, size**2).reshape(size, size)[:-1, :-1]
    if normalize is None:
        return matrix.copy()
    totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    if not totals.all():
        empty = listed([chosen[place] for place in np.flatnonzero(totals == 0)])
        warn_user(f"no row has the {normalize} class {empty}, so its shares are NaN", UndefinedMetricWarning)
    return matrix / np.where(totals > 0, totals, np.nan)


def _chosen(classes: list[Any], labels: Any) -> list[Any]:
    chosen = as_classes(labels)
    if len(classes) > 1 and set(chosen).isdisjoint(classes):
        raise InputError(f"labels names {listed(chosen)}, but the rows hold {listed(classes)}")
    return chosen


class _Rate(NamedTuple):
    """A ratio of two sums of a class's true positives, false positives, false negatives and true negatives."""

    above: tuple[float, float, float, float]
    below: tuple[float, float, float, float]
    lacking: str  # why the denominator can be 0


_PRECISION = _Rate((1, 0, 0, 0), (1, 1, 0, 0), "no row is predicted to be of")
_RECALL = _Rate((1, 0, 0, 0), (1, 0, 1, 0), "no row is of")
_FALSE_ALARMS = _Rate((0, 1, 0, 0), (0, 1, 0, 1), "every row is of")
_JACCARD = _Rate((1, 0, 0, 0), (1, 1, 1, 0), "no row is of, or predicted to be of,")


def _f_rate(beta: float) -> _Rate:
    lean = beta**2 / (1 + beta**2)
    return _Rate((1, 0, 0, 0), (1, 1 - lean, lean, 0), _JACCARD.lacking) if beta else _PRECISION


class _Tally:
    """Each class against the rest."""

    def __init__(self, truth: Codes, predicted: Codes, weights: Floats, n_classes: int) -> None:
        self.truth, self.predicted, self.weights, self.right = truth, predicted, weights, truth == predicted

        def count(weights: Floats) -> Floats:
            hits, wrong = np.where(self.right, weights, 0), np.where(self.right, 0, weights)
            tp, fp, fn = (np.bincount(*part, n_classes) for part in ((truth, hits), (predicted, wrong), (truth, wrong)))
            return np.array([tp, fp, fn, weights.sum() - tp - fp - fn])

        self.counts = count(weights)
        self.counts[3, count(np.sign(weights))[3] == 0] = 0  # or rounding could leave a trace of true negatives

    def figure(self, value: float, picked: Codes, slopes: Floats, variance_a_weight: float) -> Figure:
        """From its slopes in the counts of the classes `picked`, and its variance over value (1 - value)."""

        def influence() -> Floats:
            tp, fp, fn = beyond_negative = np.zeros((3, self.counts.shape[1]))
            beyond_negative[:, picked] = slopes[:3] - slopes[3]
            own = np.where(self.right, tp[self.truth], fn[self.truth] + fp[self.predicted])
            return self.weights * (slopes[3].sum() + own)

        def n_rows() -> float:
            return worth(self.weights) * min(1, 1 / (self.weights.sum() * variance_a_weight))

        return Figure(float(value), influence, "odds", n_rows)

    def share(self, rate: _Rate, code: int) -> Figure:
        cell = np.where(self.predicted == code, 0, 2) + (self.truth != code)
        return share_of(np.array(rate.above, bool)[cell], self.weights * np.array(rate.below)[cell])


def _rate(
    rate: _Rate,
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
    zero_division: Any,
) -> Figure | Floats:
    require_choice("average", average, "binary", "micro", "macro", "weighted", None)
    if zero_division != "warn" and zero_division == zero_division:
        require_number("zero_division", zero_division, 0, 1)
    if are_label_sets(y_true, y_pred):
        if labels is not None:
            raise InputError("labels is for one class a row; of sets of labels, pass only the columns that are wanted")
        return rate_of_sets(
            *rate[:2], y_true, y_pred, average, sample_weight, 0.0 if zero_division == "warn" else zero_division
        )
    classes, truth, predicted = as_decisions(y_true, y_pred)
    if average == "binary" and len(classes) > 2:
        raise InputError(
            f"y_true and y_pred hold {len(classes):,} classes ({listed(classes)}), but average='binary' is for two; "
            "choose 'macro', 'micro', 'weighted' or None"
        )
    if average == "binary":
        chosen = [positive_label(classes, pos_label, prefer_one=True)]
    else:
        chosen = classes if labels is None else _chosen(classes, labels)
    codes = {label: code for code, label in enumerate(dict.fromkeys([*classes, *chosen]))}
    tally = _Tally(truth, predicted, as_shares(sample_weight, len(truth)), len(codes))
    picked = np.array([codes[label] for label in chosen])
    above, below = (np.array(part) @ tally.counts[:, picked] for part in rate[:2])
    if average == "micro" and below.any():
        value, gains = above.sum() / below.sum(), np.full(len(picked), 1 / below.sum())
        return tally.figure(value, picked, _slopes(rate, np.full(len(picked), value), gains), gains**2 @ below)
    fallback = zero_division if zero_division != "warn" else math.nan if average is None else 0.0
    values = np.divide(above, below, out=np.full(len(picked), float(fallback)), where=below > 0)
    reason = None
    if zero_division == "warn" and not below.all():
        reason = f"{rate.lacking} class {listed([chosen[place] for place in np.flatnonzero(below == 0)])}"
    if average is None:
        if reason:
            warn_user(f"a rate is undefined, because {reason}", UndefinedMetricWarning)
        return values
    if not below.any():
        if reason:
            raise UndefinedError(reason)
        return Figure(float(fallback))
    if len(picked) == 1 and rate == _f_rate(1):  # F1 is 2J / (1 + J), and J is a share
        return tally.share(_JACCARD, picked[0]).then(lambda share: 2 * share / (1 + share))
    if len(picked) == 1 and set(rate.below) <= {0, 1}:
        return tally.share(rate, picked[0])
    figure = _mean_rate(rate, tally, picked, values, below, by_size=average == "weighted")
    return replace(figure, caveat=reason and f"{reason}, which counts as 0 in the average")


def _mean_rate(rate: _Rate, tally: _Tally, picked: Codes, values: Floats, below: Floats, *, by_size: bool) -> Figure:
    counted = ~np.isnan(values)
    picked, values, below = picked[counted], values[counted], below[counted]
    parts = np.array(_RECALL.below) @ tally.counts[:, picked] if by_size else np.ones(len(picked))
    if not parts.any():
        raise UndefinedError("no row is of the classes averaged")
    mean = float(np.average(values, weights=parts))
    gains = np.divide(parts / parts.sum(), below, out=np.zeros(len(parts)), where=below > 0)
    slopes = _slopes(rate, values, gains) + by_size * np.outer(_RECALL.below, (values - mean) / parts.sum())
    return tally.figure(mean, picked, slopes, gains**2 @ below)


def _slopes(rate: _Rate, values: Floats, gains: Floats) -> Floats:
    """Of a sum of rates, in each class's four counts. A gain is a rate's weight over its denominator."""
    return (np.array(rate.above)[:, None] - np.outer(rate.below, values)) * gains


def _averaged(name: str, summary: str, rate: _Rate) -> Callable[..., Any]:
    def estimator(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = None,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: Any = "warn",
    ) -> Figure | Floats:
        return _rate(rate, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)

    estimator.__name__ = estimator.__qualname__ = name
    estimator.__doc__ = f"{summary}\n{_OPTIONS}"
    return metric(estimator)


precision_score = _averaged("precision_score", "Of the rows predicted positive, the share that are.", _PRECISION)
recall_score = _averaged("recall_score", "Of the positive rows, the share predicted so.", _RECALL)
true_positive_rate = _averaged("true_positive_rate", "Recall, under its name on the ROC curve.", _RECALL)
false_positive_rate = _averaged("false_positive_rate", "Of the negative rows, the share flagged.", _FALSE_ALARMS)
f1_score = _averaged("f1_score", "The harmonic mean of precision and recall.", _f_rate(1))


@metric
def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Figure | Floats:
    """(1 + β²) P R / (β² P + R), in which recall counts β times as much as precision. Otherwise as `f1_score`."""
    rate = _RECALL if beta == math.inf else _f_rate(require_number("beta", beta, 0))
    return _rate(rate, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


def _tally(y_true: Any, y_pred: Any, sample_weight: Any) -> _Tally:
    classes, truth, predicted = as_decisions(y_true, y_pred)
    return _Tally(truth, predicted, as_shares(sample_weight, len(truth)), len(classes))


@metric
def balanced_accuracy_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False) -> Figure:
    """The mean recall of the classes in `y_true`. `adjusted` rescales it so that chance scores 0."""
    tally = _tally(y_true, y_pred, sample_weight)
    sizes = np.array(_RECALL.below) @ tally.counts
    present = np.flatnonzero(sizes)
    if adjusted and len(present) == 1:
        raise UndefinedError("the rows hold only one class")
    figure = _mean_rate(
        _RECALL, tally, present, tally.counts[0, present] / sizes[present], sizes[present], by_size=False
    )
    return figure.then(lambda mean: (mean * len(present) - 1) / (len(present) - 1)) if adjusted else figure


@metric
def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Figure:
    """The correlation of the true and the predicted classes' indicators, from -1 to 1 (Gorodkin, 2004)."""
    tally = _tally(y_true, y_pred, sample_weight)
    total = tally.weights.sum()
    tp, fp, fn, _ = tally.counts / total
    true, predicted = tp + fn, tp + fp
    if np.count_nonzero(true) == 1:
        raise UndefinedError("the rows hold only one class")
    if np.count_nonzero(predicted) == 1:
        raise UndefinedError("every row is predicted to be of one class")
    true_spread, predicted_spread = true @ (1 - true), predicted @ (1 - predicted)
    scale = math.sqrt(true_spread * predicted_spread)
    correlation = float(np.clip((tp.sum() - true @ predicted) / scale, -1, 1))

    def influence() -> Floats:
        by_true = correlation * true / true_spread - predicted / scale
        by_predicted = correlation * predicted / predicted_spread - true / scale
        slopes = tally.right / scale + by_true[tally.truth] + by_predicted[tally.predicted]
        return (slopes - np.average(slopes, weights=tally.weights)) * tally.weights / (2 * total)

    def n_rows() -> float:
        return 2 * (1 - true.max()) * worth(tally.weights)

    # Halfway along, the logit of the shifted correlation is Fisher's z.
    return Figure((1 + correlation) / 2, influence, "odds", n_rows, lambda shifted: 2 * shifted - 1)
