"""Scoring held-out outputs by the metric that the user chose."""

import math
from typing import NamedTuple

import numpy as np

from fivefold.data.sampling import Rows
from fivefold.metrics._figure import UndefinedError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._intervals import interval
from fivefold.search.objective import Objective
from fivefold.search.problem import Problem


class Score(NamedTuple):
    value: float | None = None  # None where the metric is undefined
    low: float | None = None
    high: float | None = None
    loss: float = math.inf  # the value, with the sign that makes less better
    objective: float = math.inf  # breaks ties
    threshold: float | None = None  # chosen on these rows

    @property
    def rank(self) -> tuple[float, float]:
        return self.loss, self.objective


def score(problem: Problem, rows: Rows, outputs: Floats, groups: Rows | None = None) -> Score:
    """Given `groups`, a code for each of these rows, the score has a 95% interval."""
    objective, metric = Objective.of(problem, rows), problem.metric
    rule, smooth = problem.rule_for(objective.y, outputs, objective.weights), objective.loss(objective.gist(outputs))
    found = Score(objective=float(smooth), threshold=rule.threshold)
    try:
        figure = metric.judge(rule.outcome(objective.y, outputs, objective.weights))
        found = found._replace(value=figure.value, loss=-figure.value if metric.higher_is_better else figure.value)
        if groups is not None:
            low, high = interval(figure, groups=np.unique(groups, return_inverse=True)[1])
            found = found._replace(low=low, high=high)
    except UndefinedError:
        pass
    return found
