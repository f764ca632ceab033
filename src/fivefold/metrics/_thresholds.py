"""Choosing the probability from which a row is called positive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.metrics._curves import Sweep, as_ranking
from fivefold.metrics._inputs import Floats, as_probabilities, require_choice, require_number


def _f1(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return 2 * tp / (2 * tp + fp + fn)


def _balanced_accuracy(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


def _mcc(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return (tp * tn - fp * fn) / np.sqrt(np.maximum((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn), 1e-300))


GOALS: dict[str, Callable[..., Floats]] = {"f1": _f1, "balanced_accuracy": _balanced_accuracy, "mcc": _mcc}


def best_threshold(
    y_true: Any,
    y_proba: Any,
    *,
    metric: str = "cost",
    fn: float = 1.0,
    fp: float = 1.0,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The threshold at which calling `y_proba >= threshold` positive does best on these rows.

    `metric` is "cost" (a miss costs `fn` and a false alarm `fp`), "f1", "balanced_accuracy" or "mcc". Give it
    probabilities of rows that the model was not fitted on. Of equally good thresholds it gives the one that would be
    right for calibrated probabilities, if that is among them, and else the middle of the nearest gap between rows.
    `pos_label` is the positive class, by default the greater label.
    """
    require_choice("metric", metric, "cost", *GOALS)
    fn, fp = require_number("fn", fn, 0), require_number("fp", fp, 0)
    if not fn + fp:
        raise InputError("fn and fp cannot both be 0")
    positive, scores, weights = as_ranking(y_true, y_proba, pos_label, sample_weight, name="y_proba")
    sweep = Sweep.of(positive, as_probabilities("y_proba", scores, len(scores)), weights)
    if not sweep.hits[-1] or not sweep.alarms[-1]:
        raise InputError("y_true holds only one class, so no threshold can be chosen")
    hits, alarms = (np.append(0, part) / weights.sum() for part in (sweep.hits, sweep.alarms))
    counts = hits, alarms, hits[-1] - hits, alarms[-1] - alarms
    if metric == "cost":
        merits, ideal = -(fn * counts[2] + fp * alarms) / (fn + fp), fp / (fn + fp)
    else:
        merits = GOALS[metric](*counts)
        ideal = {"f1": merits.max() / 2, "balanced_accuracy": hits[-1], "mcc": 0.5}[metric]  # F1: Lipton et al., 2014
    # Flagging the k highest scores takes a threshold above the next one, and up to the k-th.
    tops, bottoms = np.append(np.nextafter(1, 2), sweep.thresholds), np.append(sweep.thresholds, -1e-300)
    best = np.flatnonzero(merits >= merits.max() - 1e-12)
    if ((bottoms[best] < ideal) & (ideal <= tops[best])).any():
        return float(ideal)
    middles = (bottoms[best] + tops[best]) / 2
    middles = np.where(middles > bottoms[best], np.maximum(middles, 0), tops[best])
    return float(middles[np.abs(middles - ideal).argmin()])
