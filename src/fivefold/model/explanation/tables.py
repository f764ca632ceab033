"""Explanations as columns beside the predictions: every contribution, or each row's main reasons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import Column, Table
from fivefold.core.threads import usable_cores
from fivefold.metrics._inputs import Floats
from fivefold.model.explanation import effort
from fivefold.model.explanation.attribution import explainer_of_model
from fivefold.model.trained import Model

_LONGEST_VALUE = 40
_ROUNDING = 1e-12


class Effects(NamedTuple):
    """Of some rows, on one output each."""

    output: NDArray[np.intp]
    baseline: Floats
    contributions: Floats  # (rows, columns)


def effects_of(model: Model, table: Table, output: int | None) -> Iterator[Effects]:
    """Block by block. With no `output`, on each row's predicted class. Warnings are left to the predictions."""
    X, explainer = model._columns.read(table, warn=lambda _: None), explainer_of_model(model._predictor, model._columns)
    effort.require_time(len(X), explainer.seconds)
    for rows, parts in explainer.by_blocks(X):
        each = np.arange(len(parts.outputs))
        if output is None:  # from the predictor itself, so that a tie falls the same way
            chosen = model._rule.decide(model._predictor.predict(X[rows], usable_cores()))
        else:
            chosen = np.full(len(each), output)
        yield Effects(chosen, parts.baseline[chosen], parts.contributions[each, :, chosen])


def contribution_columns(model: Model, table: Table) -> list[pl.Series]:
    """Of two classes the positive one is explained, and of more the predicted one."""
    names = model._columns.names
    effort.require_room(table.n_rows, len(names))
    found = Effects(*map(np.concatenate, zip(*effects_of(model, table, model._rule.positive), strict=True)))
    columns = [pl.Series(f"effect_{name}", values) for name, values in zip(names, found.contributions.T, strict=True)]
    if model._classes is None:
        return [pl.Series("baseline", found.baseline), *columns]
    explained = pl.Series("explained_class", model._classes.tolist()).gather(found.output)
    return [explained, pl.Series("baseline", found.baseline), *columns]


def reason_columns(model: Model, table: Table, count: int) -> list[pl.Series]:
    """The columns that move each prediction most, either way, as `age = 52 (+0.12)`. One that does not is left out."""
    names, columns = model._columns.names, used_columns(model, table)
    count = min(count, len(names))
    effort.require_room(table.n_rows, count)
    places, effects = [np.empty((0, count), np.intp)], [np.empty((0, count))]
    for _, baseline, contributions in effects_of(model, table, None):
        places.append(np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, :count])
        largest = np.take_along_axis(contributions, places[-1], axis=1)
        noise = _ROUNDING * np.maximum(np.abs(largest[:, :1]), np.abs(baseline[:, None]))
        effects.append(np.where(np.abs(largest) > noise, largest, 0))
    place, effect = np.concatenate(places), np.concatenate(effects)
    reasons = np.full(place.shape, None)
    for column in np.unique(place[effect != 0]):
        rows, ranks = np.nonzero((place == column) & (effect != 0))
        pairs = zip(shown_cells(columns[column], rows), effect[rows, ranks].tolist(), strict=True)
        name = _on_one_line(names[column])
        reasons[rows, ranks] = [
            f"{name} {f'= {cell}' if cell else 'is empty'} ({signed(size)})" for cell, size in pairs
        ]
    return [pl.Series(f"reason_{rank + 1}", reasons[:, rank].tolist(), pl.String) for rank in range(count)]


def used_columns(model: Model, table: Table) -> list[Column]:
    return (table if table.named else table.named_as(model._columns.names)).select(model._columns.names)


def shown_cells(column: Column, rows: NDArray[np.intp]) -> list[str]:
    """As the user wrote them."""
    return list(map(shown, pl.Series(column.data).gather(rows).to_list()))


def shown(value: Any) -> str:
    """On one line, and cut if long. Empty if missing."""
    if cells.is_missing(value):
        return ""
    is_fraction = isinstance(value, float) and not value.is_integer() and abs(value) < 1e7
    text = f"{value:.7g}" if is_fraction else _on_one_line(cells.as_text(value))
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def shown_name(name: str) -> str:
    """Cut in the middle if long, since long names often differ only at the end."""
    text, half = _on_one_line(name), (_LONGEST_VALUE - 3) // 2
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]}...{text[-half:]}"


def _on_one_line(text: str) -> str:
    """And with nothing that a terminal would obey."""
    printable = text if text.isprintable() else "".join(one if one.isprintable() else " " for one in text)
    return " ".join(printable.split())


def signed(effect: float) -> str:
    if effect == 0:
        return "0"
    return f"{effect:+,.0f}" if 999.5 <= abs(effect) < 1e15 else f"{effect:+.3g}"
