"""From probabilities to a decision: the most probable class, or the positive one from a threshold up."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import list_some, quote
from fivefold.core.errors import InputError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Codes
from fivefold.metrics._registry import Costs, Outcome
from fivefold.metrics._thresholds import GOALS, best_threshold


class Rule(NamedTuple):
    positive: int | None  # the class that the scores and the costs speak of
    threshold: float | None
    costs: Costs | None
    flagged: int | None = None  # the class that the threshold is for, if not `positive`

    def decide(self, probabilities: Floats) -> Codes:
        flagged = self.positive if self.flagged is None else self.flagged
        if self.threshold is None or flagged is None:
            return probabilities.argmax(axis=1)
        return np.where(probabilities[:, flagged] >= self.threshold, flagged, 1 - flagged)

    def outcome(self, y: NDArray[Any], outputs: Floats, weights: Floats) -> Outcome:
        """For classes, -1 in `y` is one that the model does not know."""
        if outputs.shape[1] == 1:
            return Outcome(y, outputs, weights)
        known = np.where(y < 0, outputs.shape[1], y)
        return Outcome(known, outputs, weights, self.decide(outputs), self.positive, self.costs)

    def tuned(self, metric: str, y: NDArray[Any], probabilities: Floats, weights: Floats) -> "Rule":
        """With the threshold that does best on these rows by the costs; or, with none, by a metric that needs one."""
        if self.positive is None or (self.costs is None and metric not in GOALS):
            return self
        if y.min() == y.max():
            return self._replace(threshold=self.costs and self.costs.fp / sum(self.costs), flagged=None)
        goal: dict[str, Any] = {"metric": metric} if self.costs is None else self.costs._asdict()
        threshold = best_threshold(y == self.positive, probabilities[:, self.positive], sample_weight=weights, **goal)
        return self._replace(threshold=threshold, flagged=None)

    def scored_for(self, positive: Any, cost: Any, task: str, classes: NDArray[Any] | None) -> "Rule":
        """The same decisions, scored for another class or at other costs."""
        code = self.positive if positive is None else named_class(positive, task, classes)
        kept = self.costs if code == self.positive or self.costs is None else Costs(*self.costs[::-1])
        return Rule(code, self.threshold, read_costs(cost, task) or kept, self.positive)


def named_class(label: Any, task: str, classes: NDArray[Any] | None) -> int:
    if task != "binary" or classes is None:
        raise InputError(f"--positive applies to two classes only, and this task is {task}")
    if (code := cells.Matcher(classes.tolist()).code(label)) is None:
        raise InputError(f"--positive {quote(label)} is not one of the classes, {list_some(classes.tolist())}")
    return code


def read_costs(cost: Any, task: str) -> Costs | None:
    """From `fn=20,fp=1` or a dict. A price that is not given is 1."""
    if cost is None:
        return None
    if task != "binary":
        raise InputError(f"--cost applies to two classes only, and this task is {task}")
    if isinstance(cost, Mapping):
        given = list(cost.items())
    else:
        parts = re.split(r"[,，;；\s]+", re.sub(r"\s*[=＝:：]\s*", "=", str(cost)).strip(" ,"))
        given = [part.partition("=")[::2] for part in parts]
    prices = {str(name).lower(): cells.as_number(price) for name, price in given}
    if not 0 < len(prices) == len(given) or not prices.keys() <= set(Costs._fields):
        raise InputError(f"--cost must be like fn=20,fp=1 (a missed positive; a false alarm), not {quote(cost)}")
    if not all(price is not None and 0 < price < math.inf for price in prices.values()):
        raise InputError(f"each price in --cost must be a number above 0, unlike in {quote(cost)}")
    return Costs(prices.get("fn") or 1.0, prices.get("fp") or 1.0)
