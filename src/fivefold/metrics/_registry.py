"""The figures that `train`, `evaluate` and `cross_validate` give, by name, with the tasks that each applies to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold import metrics
from fivefold.metrics._figure import Figure, UndefinedError, estimator_of
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Codes

_CLASSES = ("binary", "multiclass")


class Costs(NamedTuple):
    fn: float
    fp: float


@dataclass(eq=False)
class Outcome:
    """What a model said of some rows, beside the truth.

    For classes, `y` and `decisions` are columns of `outputs`; one past the last is a class new to the model.
    """

    y: NDArray[Any]
    outputs: Floats  # a column for each class, or one of values
    weights: Floats
    decisions: Codes | None = None
    positive: int | None = None
    costs: Costs | None = None

    @cached_property
    def probabilities(self) -> Floats:
        return np.pad(self.outputs, ((0, 0), (0, 1))) if self.y.max() == self.outputs.shape[1] else self.outputs


Judge = Callable[[Outcome], Figure]


def _figure(function: str, outcome: Outcome, y: Any, predicted: Any, **options: Any) -> Figure:
    return estimator_of(getattr(metrics, function))(y, predicted, sample_weight=outcome.weights, **options)


def _of_values(function: str) -> Judge:
    return lambda outcome: _figure(function, outcome, outcome.y, outcome.outputs)


def _of_probabilities(function: str) -> Judge:
    def judge(outcome: Outcome) -> Figure:
        p = outcome.probabilities
        return _figure(function, outcome, outcome.y, p, labels=np.arange(p.shape[1]))

    return judge


def _of_ranking(function: str) -> Judge:
    def judge(outcome: Outcome) -> Figure:
        if outcome.y.min() == outcome.y.max():
            raise UndefinedError("the rows hold only one class")
        if outcome.positive is None and outcome.probabilities.shape[1] > 2:
            present = np.unique(outcome.y)
            if len(present) > 2:
                return _figure(function, outcome, outcome.y, outcome.probabilities[:, present])
        positive = outcome.y.max() if outcome.positive is None else outcome.positive
        return _figure(function, outcome, outcome.y == positive, outcome.probabilities[:, positive])

    return judge


def _of_decisions(function: str) -> Judge:
    return lambda outcome: _figure(function, outcome, outcome.y, outcome.decisions)


def _of_class(function: str, reason: str) -> Judge:
    """Of the positive class; or for several classes, the mean over those that are true or predicted."""

    def judge(outcome: Outcome) -> Figure:
        if outcome.positive is None:
            return _figure(function, outcome, outcome.y, outcome.decisions, average="macro", zero_division=0)
        try:
            return _figure(function, outcome, outcome.y == outcome.positive, outcome.decisions == outcome.positive)
        except UndefinedError:
            raise UndefinedError(reason) from None

    return judge


def _cost(outcome: Outcome) -> Figure:
    assert outcome.costs is not None
    flags = outcome.y == outcome.positive, outcome.decisions == outcome.positive
    return _figure("mean_cost", outcome, *flags, **outcome.costs._asdict())


@dataclass(frozen=True)
class Metric:
    name: str
    judge: Judge
    tasks: tuple[str, ...]
    higher_is_better: bool = True


# The first that applies to a task is its default.
METRICS = (
    Metric("log_loss", _of_probabilities("log_loss"), _CLASSES, higher_is_better=False),
    Metric("brier", _of_probabilities("brier_score_loss"), _CLASSES, higher_is_better=False),
    Metric("roc_auc", _of_ranking("roc_auc_score"), _CLASSES),
    Metric("average_precision", _of_ranking("average_precision_score"), ("binary",)),
    Metric("accuracy", _of_decisions("accuracy_score"), _CLASSES),
    Metric("balanced_accuracy", _of_decisions("balanced_accuracy_score"), _CLASSES),
    Metric("precision", _of_class("precision_score", "no row is predicted to be of the positive class"), _CLASSES),
    Metric("recall", _of_class("recall_score", "no row is of the positive class"), _CLASSES),
    Metric("f1", _of_class("f1_score", "no row is of the positive class, or predicted to be"), _CLASSES),
    Metric("mcc", _of_decisions("matthews_corrcoef"), _CLASSES),
    Metric("cost", _cost, ("binary",), higher_is_better=False),
    Metric("rmse", _of_values("root_mean_squared_error"), ("regression",), higher_is_better=False),
    Metric("mse", _of_values("mean_squared_error"), ("regression",), higher_is_better=False),
    Metric("mae", _of_values("mean_absolute_error"), ("regression",), higher_is_better=False),
    Metric("r2", _of_values("r2_score"), ("regression",)),
)


def metrics_for(task: str, *, with_costs: bool = True) -> dict[str, Metric]:
    return {one.name: one for one in METRICS if task in one.tasks and (with_costs or one.name != "cost")}
