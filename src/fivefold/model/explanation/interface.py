"""`explain`, `permutation_importance` and `partial_dependence`, for a trained model or an estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import list_some, nearest, quote
from fivefold.core.errors import InputError
from fivefold.data.features.inputs import Inputs
from fivefold.metrics._inputs import Floats
from fivefold.model.explanation import dependence, importance
from fivefold.model.explanation.attribution import explainer_of_model, gathered, scale_of
from fivefold.model.trained import Model

_SECONDS_FOR_IMPORTANCE, _SECONDS_FOR_DEPENDENCE = 10.0, 2.0


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`baseline + contributions.sum(axis=1)` has the shape and the values of the output that `scale` names.

    That is `predict` for "target", `predict_proba` for "probability", and `decision_function` for "log odds" and
    "margin".
    """

    baseline: Any  # a number, or one for each class or target
    contributions: Floats  # (rows, columns), with a last axis for the classes or targets if the output has one
    scale: str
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
    if trained := _trained(model):
        X, names, scale = _inputs_of(model, rows), trained._columns.names, scale_of(trained._predictor)
        given = None if background is None else _inputs_of(model, background)
        explainer = explainer_of_model(trained._predictor, trained._columns, given)
        reference = "typical values of the training columns" if background is None else "the background"
    else:
        estimators = _estimators(model)
        X, names = model._prediction_data(rows), estimators.names_of(model)
        explainer, scale, reference = estimators.method_for(model, X, background)
    classes = getattr(model, "classes_", None)
    baseline, contributions = gathered(explainer, X)
    if trained and trained is not model:  # an estimator's columns go by position, so the unused ones keep theirs
        places = {name: place for place, name in enumerate(_estimators(model).names_of(model))}
        used, contributions = contributions, np.zeros((len(X), len(places), len(baseline)))
        contributions[:, [places[name] for name in names]], names = used, list(places)
    if (
        len(baseline) == 1
        and scale != "probability"
        and (trained or not _estimators(model).predicts_a_column(model, X))
    ):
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
        X, truth, _ = model._labelled(model._reader.read(rows, labelled=True))
    elif trained := _trained(model):
        predictor, columns, X = trained._predictor, trained._columns, _inputs_of(model, rows)
        truth = _estimators(model).truth_of(model, y, len(X))
    else:
        estimators = _estimators(model)
        predictor, columns = estimators.AsItPredicts.of(model, margins=False), estimators.columns_of(model)
        X = estimators.inputs_of(model, rows)
        truth = estimators.truth_of(model, y, len(X))
    return importance.permutation_importance(predictor, columns, X, truth, _SECONDS_FOR_IMPORTANCE)


def partial_dependence(model: Any, rows: Any, column: str | int) -> dependence.Dependence:
    """The mean output over the rows, at up to 20 of one column's values. An estimator's column may be a position."""
    if trained := _trained(model):
        predictor, columns, X = trained._predictor, trained._columns, _inputs_of(model, rows)
    else:
        estimators = _estimators(model)
        predictor, columns = estimators.AsItPredicts.of(model), estimators.columns_of(model)
        X = estimators.inputs_of(model, rows)
    if not isinstance(model, Model) and isinstance(column, int | np.integer):
        names = _estimators(model).names_of(model)
        column = names[column] if 0 <= column < len(names) else column
    if not isinstance(column, str) or column not in columns.names:
        guess = nearest(column, columns.names) if isinstance(column, str) else None
        advice = f"did you mean {guess!r}?" if guess else f"it uses {list_some(columns.names, 8)}"
        raise InputError(f"the model does not use a column {quote(column)}; {advice}")
    values, kind, outputs = dependence.partial_dependence(predictor, columns, X, column, _SECONDS_FOR_DEPENDENCE)
    if not len(values):
        raise InputError(f"column {quote(column)} has no value in these rows; pass rows that have some")
    values = dependence.as_dates(values) if kind == "date" else values
    return dependence.Dependence(values, kind, outputs[:, 0] if outputs.shape[1] == 1 else outputs)


def _trained(model: Any) -> Model | None:
    """Itself, or the one inside an `AutoClassifier` or `AutoRegressor`."""
    inner = model.model_ if hasattr(type(model), "model_") else model
    return inner if isinstance(inner, Model) else None


def _inputs_of(model: Any, rows: Any) -> Inputs:
    if not isinstance(model, Model):
        model, rows = model.model_, model._rows(rows)
    return model._columns.read(model._reader.read(rows))


def _estimators(model: Any) -> Any:
    """Imported late, since a trained model needs no scikit-learn."""
    from fivefold.model.explanation import estimators

    estimators.require_explainable(model)
    return estimators
