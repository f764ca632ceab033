"""The metrics by name, and the tasks that each applies to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fivefold.metrics import classification, curves, regression
from fivefold.metrics.intervals import Estimate, Floats

_CLASSES = ("binary", "multiclass")


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[..., Estimate]
    tasks: tuple[str, ...]
    higher_is_better: bool
    of_positive_class: bool = False

    def estimate(self, y: NDArray[Any], outputs: Floats, weights: Floats, positive: int | None) -> Estimate:
        """`outputs` has a column for each class, or one column of predicted values."""
        if self.of_positive_class:
            return self.function(y, outputs, weights, positive)
        return self.function(y, outputs[:, 0] if "regression" in self.tasks else outputs, weights)


# The first that applies to a task is its default.
METRICS = (
    Metric("log_loss", classification.log_loss, _CLASSES, higher_is_better=False),
    Metric("accuracy", classification.accuracy, _CLASSES, higher_is_better=True),
    Metric("roc_auc", curves.roc_auc, _CLASSES, higher_is_better=True),
    Metric("precision", classification.precision, ("binary",), higher_is_better=True, of_positive_class=True),
    Metric("recall", classification.recall, ("binary",), higher_is_better=True, of_positive_class=True),
    Metric("f1", classification.f1, ("binary",), higher_is_better=True, of_positive_class=True),
    Metric("rmse", regression.rmse, ("regression",), higher_is_better=False),
    Metric("mae", regression.mae, ("regression",), higher_is_better=False),
    Metric("r2", regression.r2, ("regression",), higher_is_better=True),
)


def metrics_for(task: str) -> dict[str, Metric]:
    return {metric.name: metric for metric in METRICS if task in metric.tasks}
