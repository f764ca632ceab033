"""The graph's inputs, one for each column, and the schema that makes one matrix of them."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from fivefold.base import cells
from fivefold.base.columns import Table
from fivefold.base.schema import Schema
from fivefold.model.onnx.graph import Graph, Value, text
from fivefold.model.onnx.iso_dates import seconds_of

Read = Callable[[dict[str, list[str]]], Table]  # as the model reads its rows

_ANSWERS = (*cells.TRUTH_VALUES, "0", "1", "0.0", "1.0")
_CASES = (str, str.lower, str.upper, str.title, str.capitalize)
_MOST_LEVELS_RESPELT = 10_000  # each takes up to 20 entries


def input_names(columns: Sequence[str], outputs: Collection[str]) -> list[str]:
    """An input cannot share an output's name, or have none."""
    names = list(columns)
    for place, name in enumerate(columns):
        if not name or name in outputs:
            while not name or name in outputs or name in names:
                name = f"input_{name}"
            names[place] = name
    return names


def read_columns(graph: Graph, schema: Schema, names: Sequence[str], read: Read) -> Value:
    return graph.beside([_column(graph, schema, index, name, read) for index, name in enumerate(names)])


def without_infinity(graph: Graph, X: Value) -> Value:
    return graph.op("Where", graph.op("IsInf", X), np.nan, X)


def only_finite(graph: Graph, X: Value) -> Value:
    is_bad = graph.op("Or", graph.op("IsNaN", X), graph.op("IsInf", X))
    return graph.refusing(X, is_bad, "this estimator takes no missing or infinite values")


def _column(graph: Graph, schema: Schema, index: int, name: str, read: Read) -> Value:
    kind, levels = schema.kinds[index], schema.levels(index)
    if kind == "number":
        return graph.input(name, np.float64, "a number; NaN if missing")
    if kind == "empty":
        return graph.op("Add", graph.input(name, np.float64, "unused: it was empty in training"), np.nan)
    if kind == "date":
        return seconds_of(graph, graph.input(name, object, "an ISO 8601 date; empty if missing"), name)
    if levels and all(map(_fits_a_double, levels)):
        values = graph.input(name, np.float64, "a category, as a number; NaN if missing")
        return graph.look_up(values, np.array(levels, np.float64), range(len(levels)), np.nan)
    # The model's own reading says what each spelling means, so the two cannot disagree on one.
    spellings = _spellings(levels)
    (column,) = read({schema.names[index]: spellings}).columns
    codes = schema.encode_column(index, column, lambda _warning: None)
    return graph.look_up(graph.input(name, object, "a category; empty if missing"), text(spellings), codes, np.nan)


def _fits_a_double(level: Any) -> bool:
    """Truths are not numbers here, since a file more often holds them as yes and no."""
    return isinstance(level, float) or (type(level) is int and abs(level) <= 2**53)


def _spellings(levels: Sequence[Any]) -> list[str]:
    """ONNX can neither strip text nor change its case without a locale, so the usual other spellings are listed."""
    written = [cells.as_text(level) for level in levels]
    words = [*_ANSWERS, *(word.strip() for word in written if len(levels) <= _MOST_LEVELS_RESPELT)]
    digits = [word.lstrip("0") or "0" for word in words if word.isascii() and word.isdigit()]
    cased = dict.fromkeys(case(word) for word in (*words, *digits, *(f"{one}.0" for one in digits)) for case in _CASES)
    spaced = (spelling for word in cased for spelling in (word, f" {word}", f"{word} ", f" {word} "))
    return list(dict.fromkeys([*written, *spaced]))
