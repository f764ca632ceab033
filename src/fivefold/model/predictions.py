"""Predictions as a table: the kept columns, `prediction`, then `p_<class>` for each class or an interval."""

from collections.abc import Callable, Sequence

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, warn_user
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
    elif model._intervals is not None:
        prefix = "prediction_" * bool(kept.keys() & {"lower", "upper"})
        names = "prediction", f"{prefix}lower", f"{prefix}upper"
        results = list(map(pl.Series, names, model._with_intervals(rows).T))
    elif model.task == "regression":
        results = [pl.Series("prediction", model.predict(rows))]
    else:
        probabilities, labels = model.predict_proba(rows), pl.Series("prediction", model.classes_.tolist())
        results = [labels.gather(model._rule.decide(probabilities))]
        results += [pl.Series(f"p_{label}", probabilities[:, j]) for j, label in enumerate(labels.cast(pl.String))]
    results += explanations
    if clashes := [result.name for result in results if result.name in kept]:
        raise InputError(f"cannot keep column {clashes[0]!r}, since the output has its own; rename it in the data")
    return pl.DataFrame([*kept.values(), *results])
