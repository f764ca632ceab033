"""The rows most worth labelling next: margin sampling (Scheffer, Decomain and Wrobel, 2001).

A row's margin is the lead of its likeliest class over the second. The narrowest margins alone would crowd along one
boundary, so each pair of classes takes its turn; and of rows that are the same to the model, one is enough.
"""

from collections.abc import Container
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.columns import Table
from fivefold.core.errors import InputError
from fivefold.data.sampling import Rows
from fivefold.metrics._inputs import Floats, require_count
from fivefold.model.truth import read_truth

if TYPE_CHECKING:
    from fivefold.model.trained import Model

_CONTENDERS_FOR_A_PLACE = 3


def rows_to_label(model: "Model", table: Table, count: int) -> pl.DataFrame:
    require_count("count", count, 1)
    if model._classes is None:
        raise InputError(
            f"rows to label are chosen between classes, and this model predicts the number {model.target!r}"
        )
    rows = np.flatnonzero(~_is_labelled(model, table))
    return most_worth_labelling(model, table, rows, model.predict_proba(table)[rows], count)


def most_worth_labelling(model: "Model", table: Table, rows: Rows, chances: Floats, count: int) -> pl.DataFrame:
    """Among these `rows`, which the model gives these `chances`."""
    ranked = np.argsort(-chances, axis=1, kind="stable")[:, :2]
    margins = np.subtract(*np.take_along_axis(chances, ranked, axis=1).T)
    chosen = _varied(margins, ranked.min(axis=1) * chances.shape[1] + ranked.max(axis=1), chances, count)
    labels = pl.Series(model.classes_.tolist())
    added = {
        "row": pl.Series(rows[chosen] + 1),
        "prediction": labels.gather(ranked[chosen, 0]),
        "runner_up": labels.gather(ranked[chosen, 1]),
        "margin": pl.Series(margins[chosen]),
    }
    given = [pl.Series(column.name, column.data, strict=False).gather(rows[chosen]) for column in table.columns]
    place, *guesses = (series.alias(unused_name(name, table.names)) for name, series in added.items())
    return pl.DataFrame([place, *given, *guesses])


def _is_labelled(model: "Model", table: Table) -> NDArray[np.bool_]:
    if not table.has(model.target):
        return np.zeros(table.n_rows, bool)
    (column,) = table.select([model.target])
    if (column.distinct[1] < 0).all():
        return np.zeros(table.n_rows, bool)
    return read_truth(column, model._classes, lambda _: None)[1]


def _varied(margins: Floats, pairs: Rows, chances: Floats, count: int) -> Rows:
    distinct = np.unique(chances, axis=0, return_index=True)[1]
    # A tree gives many rows the same chances, though they differ; these come after all the others.
    is_repeat = ~np.isin(np.arange(len(margins)), distinct)
    narrowest = np.lexsort((margins, is_repeat))[: _CONTENDERS_FOR_A_PLACE * count]
    by_pair = np.argsort(pairs[narrowest], kind="stable")
    turns = np.empty(len(narrowest), np.intp)
    turns[by_pair] = np.arange(len(by_pair)) - np.searchsorted(pairs[narrowest][by_pair], pairs[narrowest][by_pair])
    return narrowest[np.lexsort((turns, is_repeat[narrowest]))][:count]


def unused_name(name: str, taken: Container[str]) -> str:
    """For a result that is written beside the user's own columns."""
    return unused_name(f"new_{name}", taken) if name in taken else name
