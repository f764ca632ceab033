"""`explain`, `permutation_importance` and `partial_dependence`, for a trained model or an estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Table, list_some, nearest, quote
from fivefold.core.errors import InputError, warn_user
from fivefold.data.features.inputs import Inputs
from fivefold.metrics._inputs import Floats
from fivefold.model.evaluation import Truth
from fivefold.model.explanation import dependence, importance
from fivefold.model.explanation.attribution import explainer_of_model, gathered, scale_of
from fivefold.model.explanation.parts import Explainer
from fivefold.model.trained import Model
from fivefold.model.truth import read_groups, read_truth, read_weights

_SECONDS_FOR_IMPORTANCE, _SECONDS_FOR_DEPENDENCE = 10.0, 2.0


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`baseline + contributions.sum(axis=1)` is the model's output for each row, in the units that `scale` names."""

    baseline: Any  # a number, or one for each class or target
    contributions: Floats  # (rows, columns), with a last axis for the classes or targets if the output has one
    scale: str  # "target", "probability", "log odds" or "margin"
    columns: list[str]
    classes: NDArray[Any] | None
    reference: str  # what the rows were compared with, in words

    def __repr__(self) -> str:
        n_rows, n_columns = self.contributions.shape[:2]
        shape = f"{n_rows:,} row{'s' * (n_rows > 1)} by {n_columns:,} column{'s' * (n_columns > 1)}"
        return f"<fivefold explanation of {shape}: scale {self.scale!r}, against {self.reference}>"


def explain(model: Any, rows: Any, *, background: Any = None) -> Explanation:
    """How far each column moves each row's prediction from a baseline. See docs/explanations.md.

    `model` is from `train`, or is a fitted classifier or regressor. With `background`, rows are compared with those.
    """
    if isinstance(model, Model):
        X, names, classes = _inputs_of(model, rows), model._columns.names, model._classes
        explainer = explainer_of(model, None if background is None else _inputs_of(model, background))
        scale = scale_of(model._predictor)
        reference = "typical values of the training columns" if background is None else "the background"
    else:
        estimators = _estimators(model)
        X, names = model._prediction_data(rows), estimators.columns_of(model).names
        explainer, scale, reference = estimators.method_for(model, X, background)
        classes = vars(model).get("classes_")
    baseline, contributions = gathered(explainer, X)
    if len(baseline) == 1 and scale != "probability":
        return Explanation(float(baseline[0]), contributions[:, :, 0], scale, list(names), classes, reference)
    return Explanation(baseline.copy(), contributions, scale, list(names), classes, reference)


def permutation_importance(model: Any, rows: Any, y: Any = None) -> importance.Importance:
    """How much the log loss or the RMSE rises when each column is shuffled, with a 95% interval.

    For a trained model the rows hold the target. For an estimator, `y` does. Use rows that it did not learn from.
    """
    if isinstance(model, Model):
        if y is not None:
            raise InputError(f"a trained model finds its target, {model.target!r}, among the rows; leave y out")
        predictor, columns = model._predictor, model._columns
        table = model._reader.read(rows, labelled=True)
        X, truth = columns.read(table), truth_of(model, table)
    else:
        estimators = _estimators(model)
        predictor, columns = estimators.AsItPredicts.of(model, margins=False), estimators.columns_of(model)
        X = estimators.inputs_of(model, rows)
        truth = estimators.truth_of(model, y, len(X))
    return importance.permutation_importance(predictor, columns, X, truth, _SECONDS_FOR_IMPORTANCE)


def partial_dependence(model: Any, rows: Any, column: str | int) -> dependence.Dependence:
    """The mean output over the rows, at up to 20 of one column's values. An estimator's column may be a position."""
    if isinstance(model, Model):
        predictor, columns, X = model._predictor, model._columns, _inputs_of(model, rows)
    else:
        estimators = _estimators(model)
        predictor, columns = estimators.AsItPredicts.of(model), estimators.columns_of(model)
        X = estimators.inputs_of(model, rows)
        column = columns.names[column] if isinstance(column, int | np.integer) and 0 <= column < X.width else column
    if not isinstance(column, str) or column not in columns.names:
        guess = nearest(column, columns.names) if isinstance(column, str) else None
        advice = f"did you mean {guess!r}?" if guess else f"it uses {list_some(columns.names, 8)}"
        raise InputError(f"the model does not use a column {quote(column)}; {advice}")
    values, kind, outputs = dependence.partial_dependence(predictor, columns, X, column, _SECONDS_FOR_DEPENDENCE)
    if not len(values):
        raise InputError(f"column {quote(column)} has no value in these rows; pass rows that have some")
    values = dependence.as_dates(values) if kind == "date" else values
    return dependence.Dependence(values, kind, outputs[:, 0] if outputs.shape[1] == 1 else outputs)


def explainer_of(model: Model, background: Inputs | None = None) -> Explainer:
    return explainer_of_model(model._predictor, model._columns, background, typical_of(model))


def typical_of(model: Model) -> Floats | None:
    """What `reference.typical_values` gave in training, if the model keeps it."""
    return vars(model).get("_typical")


def truth_of(model: Model, table: Table) -> Truth:
    """A row with no target has a weight of 0."""
    y, usable = read_truth(table.select([model.target], "target")[0], model._classes, warn_user)
    weight, group = (
        table.select([name])[0] if name and table.has(name) else None for name in (model._weight, model._group)
    )
    weights = usable.astype(np.float64) if weight is None else read_weights(weight, usable)
    return Truth(y, weights, None if group is None else read_groups(group))


def _inputs_of(model: Model, rows: Any) -> Inputs:
    return model._columns.read(model._reader.read(rows))


def _estimators(model: Any) -> Any:
    """Imported late, since a trained model needs no scikit-learn."""
    from fivefold.model.explanation import estimators

    estimators.require_explainable(model)
    return estimators
