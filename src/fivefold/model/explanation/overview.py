"""A model's columns in the order of how much they matter, for `fivefold explain`."""

from typing import Any

import numpy as np

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn
from fivefold.data.features.inputs import Inputs
from fivefold.data.sampling import some_rows
from fivefold.model.explanation import reference
from fivefold.model.explanation.attribution import explainer_of_model, gathered, scale_of
from fivefold.model.explanation.dependence import as_dates, partial_dependence
from fivefold.model.explanation.importance import Importance, permutation_importance
from fivefold.model.trained import Model

_SECONDS = 3.0
_FEWEST_ROWS, _MOST_ROWS = 64, 2000
_MOST_CELLS = 2**24
_COPIES_OF_TYPICAL_VALUES = 8
_MOST_CURVES = 10


def overview(model: Model, table: Table | None, warn: Warn) -> dict[str, Any]:
    """Plain values, as `--json` prints them. With no table, on made-up rows. `warn` may hear a thing twice."""
    if table is None:
        X = reference.made_up_rows(model._predictor, model._columns, _COPIES_OF_TYPICAL_VALUES)
    else:
        X = model._columns.read(table, warn)
    importance = None if table is None else _importance(model, table, warn)
    explainer = explainer_of_model(model._predictor, model._columns)
    affordable = min(
        max(_FEWEST_ROWS, int(_SECONDS / explainer.seconds)), _MOST_ROWS, 1 + _MOST_CELLS // explainer.cells
    )
    baseline, contributions = gathered(explainer, X[some_rows(len(X), affordable)])
    # What one class gains the others lose, so half the sum is the probability that moves.
    effects = np.abs(contributions).sum(axis=2).mean(axis=0) / min(2, len(baseline))
    unknown = _unknown_columns(model, X) if table is None else set()
    columns = []
    for rank, place in enumerate(np.argsort(-effects, kind="stable").tolist()):
        name = model._columns.names[place]
        has_curve = rank < _MOST_CURVES and table is not None and name not in model._columns.text_names
        columns.append(
            {
                "name": name,
                "effect": None if name in unknown else float(effects[place]),
                "contribution": None if table is None else _by_output(contributions[:, place].mean(axis=0)),
                "importance": importance
                and {key: float(getattr(importance, key)[place]) for key in ("value", "low", "high")},
                "dependence": _curve(model, X, name) if has_curve else None,
            }
        )
    return {
        "task": model.task,
        "target": model.target,
        "classes": None if model._classes is None else model._classes.tolist(),
        "positive": model.positive,
        "scale": scale_of(model._predictor),
        "baseline": _by_output(baseline),
        "rows": 0 if table is None else table.n_rows,
        "rows_explained": 0 if table is None else len(contributions),
        "metric": importance and importance.metric,
        "columns": columns,
    }


def _importance(model: Model, table: Table, warn: Warn) -> Importance | None:
    """Nobody asked for it, so rows that cannot give it are no error."""
    if table.n_rows < 2 or not table.has(model.target) or table.select([model.target])[0].kind == "empty":
        return None
    try:
        X, truth, _ = model._labelled(table, warn)
        return permutation_importance(model._predictor, model._columns, X, truth)
    except InputError as reason:
        warn(f"permutation importance is left out: {reason}")
        return None


def _unknown_columns(model: Model, X: Inputs) -> set[str]:
    """Those for which no values could be made up."""
    empty = np.isnan(X.X).all(axis=0)
    return {*model._columns.text_names, *(model._columns.schema.names[column] for column in np.flatnonzero(empty))}


def _curve(model: Model, X: Inputs, name: str) -> dict[str, Any]:
    values, kind, outputs = partial_dependence(model._predictor, model._columns, X, name)
    values = np.datetime_as_string(as_dates(values), "auto") if kind == "date" else values
    return {"kind": kind, "values": values.tolist(), "outputs": _by_output(outputs)}


def _by_output(values: Any) -> Any:
    """A regression has no axis for its one output."""
    return (values[..., 0] if values.shape[-1] == 1 else values).tolist()
