"""Predictions as a table: the kept columns, `prediction`, then `p_<class>` for each class or an interval."""

from collections.abc import Callable, Sequence

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, warn_user
from fivefold.metrics._inputs import Floats
from fivefold.model.special.base import SpecialModel
from fivefold.model.trained import Model


def prediction_table(
    model: Model | SpecialModel,
    rows: Table,
    keep: Sequence[str],
    explain: Callable[[Model, Table], list[pl.Series]] | None = None,
) -> pl.DataFrame:
    """`explain` gives further columns. It goes first, because it may refuse so many rows."""
    kept = {column.name: pl.Series(column.name, column.data) for column in rows.select(keep, "kept column")}
    explanations = explain(model, rows) if explain and isinstance(model, Model) else []
    if isinstance(model, SpecialModel):
        results = model._answers(rows, warn_user).get_columns()
    else:
        outputs = model._outputs_for(model._columns.read(model._reader.read(rows)))
        results = result_columns(model, outputs, "prediction_" * bool(kept.keys() & {"lower", "upper"}))
    results += explanations
    if clashes := [result.name for result in results if result.name in kept]:
        raise InputError(f"cannot keep column {clashes[0]!r}, since the output has its own; rename it in the data")
    return pl.DataFrame([*kept.values(), *results])


def result_columns(model: Model, outputs: Floats, prefix_of_ends: str = "") -> list[pl.Series]:
    """From what `Model._outputs_for` gives."""
    if model._classes is None:
        return list(map(pl.Series, ("prediction", f"{prefix_of_ends}lower", f"{prefix_of_ends}upper"), outputs.T))
    labels = pl.Series("prediction", model.classes_.tolist())
    chances = (pl.Series(f"p_{label}", outputs[:, j]) for j, label in enumerate(labels.cast(pl.String)))
    return [labels.gather(model._rule.decide(outputs)), *chances]
