"""Every figure of a model on some rows, with its interval, beside the baseline's."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.threads import parallel_map, usable_cores
from fivefold.metrics._figure import Figure, UndefinedError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._intervals import interval
from fivefold.metrics._labels import Codes
from fivefold.metrics._registry import Metric, Outcome, metrics_for
from fivefold.model.decisions import Rule

_FEWEST_ROWS_FOR_THREADS = 20_000
_FIXED_FOR_A_CONSTANT = ("roc_auc", "balanced_accuracy")  # chance, whatever the rows


class Truth(NamedTuple):
    y: NDArray[Any]  # values, or indices among the classes with -1 for an unknown one
    weights: Floats
    groups: Codes | None

    def of_rows(self, rows: NDArray[Any]) -> "Truth":
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return Truth(self.y[rows], self.weights[rows], groups)


class Confusion(NamedTuple):
    """A row for each true class and a column for each predicted one. Classes new to the model share a last row."""

    labels: list[Any]
    counts: NDArray[Any]

    @classmethod
    def of(cls, classes: NDArray[Any], counts: NDArray[Any]) -> "Confusion":
        return cls(classes.tolist(), counts)


class Evaluation(dict[str, dict[str, Any]]):
    """For each metric its `value`, `low` and `high`, and the same of the baseline. For classes, also `confusion`."""

    def __init__(self, scores: Mapping[str, dict[str, Any]] | None = None, confusion: Confusion | None = None) -> None:
        super().__init__(scores or {})
        self.confusion = confusion


def evaluate(
    task: str, classes: NDArray[Any] | None, rule: Rule, truth: Truth, outputs: Floats, baseline: Floats, chosen_by: str
) -> Evaluation:
    outcome, naive = rule.outcome(truth.y, outputs, truth.weights), baseline_outcome(rule, truth, baseline, chosen_by)

    def beside_the_baseline(metric: Metric) -> dict[str, Any]:
        ours, theirs = _figures(metric, outcome, truth.groups), _figures(metric, naive, truth.groups)
        if metric.name in _FIXED_FOR_A_CONSTANT:
            theirs["low"] = theirs["high"] = theirs["value"]
        if theirs["value"] is None and ours["value"] is not None:
            ours["baseline_reason"] = theirs["reason"]
        return ours | {"baseline": theirs["value"], "baseline_low": theirs["low"], "baseline_high": theirs["high"]}

    metrics = metrics_for(task, with_costs=rule.costs is not None)
    n_threads = usable_cores() if len(outputs) >= _FEWEST_ROWS_FOR_THREADS else 1
    scores = dict(zip(metrics, parallel_map(beside_the_baseline, list(metrics.values()), n_threads), strict=True))
    return Evaluation(scores, None if classes is None else Confusion.of(classes, _counts(outcome)))


def baseline_outcome(rule: Rule, truth: Truth, baseline: Floats, chosen_by: str) -> Outcome:
    """The baseline gives the same outputs for every row, and decides as well as those allow."""
    tuned = rule.tuned(chosen_by, np.arange(len(baseline)), np.tile(baseline, (len(baseline), 1)), baseline)
    return tuned.outcome(truth.y, np.broadcast_to(baseline, (len(truth.y), len(baseline))), truth.weights)


def _figures(metric: Metric, outcome: Outcome, groups: Codes | None) -> dict[str, Any]:
    return with_interval(lambda: metric.judge(outcome), groups)


def with_interval(judged: Callable[[], Figure], groups: Codes | None) -> dict[str, Any]:
    """What the rows cannot give is None, with a `reason`."""
    figures: dict[str, Any] = dict.fromkeys(("value", "low", "high"))
    try:
        figure = judged()
        figures["value"] = figure.value
        figures["low"], figures["high"] = interval(figure, groups=groups)
    except UndefinedError as reason:
        figures["reason"] = str(reason)
    return figures


def _counts(outcome: Outcome) -> NDArray[Any]:
    n_true, n_predicted = outcome.probabilities.shape[1], outcome.outputs.shape[1]
    weights = None if (outcome.weights == 1).all() else outcome.weights
    cells = outcome.y * n_predicted + outcome.decisions
    return np.bincount(cells, weights, n_true * n_predicted).reshape(n_true, n_predicted)
