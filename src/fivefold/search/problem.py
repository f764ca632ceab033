"""A table made ready for learning: a matrix, a target and weights, less the rows that cannot be used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.catalog import Task
from fivefold.base.columns import Column, Table, advising
from fivefold.core.errors import InputError, Warn
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.profiling.target import is_regression
from fivefold.data.roles import role_of
from fivefold.data.sampling import Rows, part_of
from fivefold.metrics._registry import Costs, Metric, metrics_for
from fivefold.model.decisions import Rule, read_costs
from fivefold.model.truth import read_truth, read_weights
from fivefold.search import options
from fivefold.search.inputs import choose_inputs
from fivefold.search.target import is_numbered_off, learn_classes, positive_class, task_of

_FEWEST_ROWS = 4


@dataclass(eq=False)
class Problem:
    """The arrays have an entry for every row of the table; `rows` lists those that count."""

    task: Task
    metric: Metric
    columns: InputColumns
    classes: NDArray[Any] | None
    positive: int | None
    costs: Costs | None
    X: Inputs
    y: NDArray[Any]  # values, or indices into `classes`
    weights: NDArray[np.float64]
    weighted: bool
    rows: Rows
    constants: Sequence[Column] = ()  # unused, but the monitor tells if they change
    unlabelled: Rows = field(default_factory=lambda: np.empty(0, np.intp))  # rows without a target, if they are used

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def strata(self) -> NDArray[np.integer]:
        return np.zeros(len(self.y), np.intp) if self.classes is None else self.y

    @property
    def positive_label(self) -> Any:
        return None if self.classes is None or self.positive is None else self.classes.tolist()[self.positive]

    def rule_for(self, y: NDArray[Any], outputs: NDArray[np.float64], weights: NDArray[np.float64]) -> Rule:
        """The way to decide that does best on these rows, by the costs or the metric."""
        return Rule(self.positive, None, self.costs).tuned(self.metric.name, y, outputs, weights)


def pose_problem(
    table: Table,
    *,
    target: str,
    task: Task | None,
    metric: str | None,
    positive: Any,
    cost: Any,
    weight: str | None,
    ignore: Sequence[str],
    derived: Mapping[str, Any],
    warn: Warn,
    exportable: bool = False,
    semi_supervised: bool = False,
) -> Problem:
    (column,) = table.select([target], "target")
    if not table.n_rows:
        raise InputError("the table is empty: it has names of columns, but no rows")
    numeric_metric = None if metric is None else metric in metrics_for("regression")
    if semi_supervised and task is None and not numeric_metric and is_numbered_off(column):
        numeric_metric = False  # few labels are too few to look like classes by their counts
    classes = None
    if not is_regression(column, task, numeric_metric):
        classes = learn_classes(column, warn, semi_supervised, metric if task is None else None)
    with advising("regression needs numbers, so correct the cell, or leave --task and --metric to be inferred"):
        y, usable = read_truth(column, classes, (lambda _: None) if semi_supervised and classes is not None else warn)
    weights = usable.astype(float) if weight is None else read_weights(table.select([weight], "weight")[0], usable)
    rows = np.flatnonzero(weights)
    if weightless := np.count_nonzero(usable) - len(rows):
        warn(f"weight {weight!r}: {weightless:,} rows have a weight of 0, and are left out")
        if np.ptp(y[rows]) == 0 < np.ptp(y[usable]):
            raise InputError(f"weight {weight!r} is 0 for all but one class or value of {target!r}; correct it")
    task = task_of(target, classes, y[rows], task)
    if len(rows) < _FEWEST_ROWS:
        raise InputError(f"only {len(rows)} rows have a target; training needs at least {_FEWEST_ROWS}")
    costs = read_costs(cost, task)
    chosen_metric = options.choose_metric(metric, task, costs is not None)
    positive = positive_class(positive, task, classes, y[rows])

    others = table.select([*ignore, *([] if weight is None else [weight])], "ignored column")
    set_aside = {other.name for other in (column, *others)}
    offered = table.select([name for name in table.names if name not in set_aside])
    columns = choose_inputs(offered, column, classes is None, derived, warn, exportable)
    X = columns.read(Table(table.columns, table.n_rows))
    used, weighted = set(columns.names), weight is not None
    constants = [one for one in offered if one.name not in used and _is_constant(one)]
    problem = Problem(task, chosen_metric, columns, classes, positive, costs, X, y, weights, weighted, rows, constants)
    return replace(problem, unlabelled=np.flatnonzero(~usable)) if semi_supervised and classes is not None else problem


def _is_constant(column: Column) -> bool:
    """A few rows rule an id out quickly."""
    return all(role_of(one) in ("constant", "empty") for one in (part_of(column, np.arange(_FEWEST_ROWS)), column))
