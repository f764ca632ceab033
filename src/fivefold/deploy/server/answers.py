"""A model's answers, and their JSON. Filling a template is far quicker than encoding an object for each row."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from fivefold.core.threads import blocks
from fivefold.model.summary import Floats
from fivefold.model.trained import Model

_ROWS_A_BLOCK = 1000  # no other thread runs while NumPy makes a list
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=str)


class Answers(NamedTuple):
    outputs: Floats  # probabilities; or the value, and the ends of its interval; all finite
    first: int  # the number in the first row's id
    warnings: Sequence[str]
    row_warnings: dict[int, list[str]]


def as_json(value: Any) -> bytes:
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def _texts_of_labels(labels: list[Any]) -> list[str]:
    """As in the names of `predict`'s columns."""
    return pl.Series(labels).cast(pl.String).to_list()


class JsonWriter:
    def __init__(self, model: Model, name: str, version: int | None, token: str) -> None:
        self._rule, self._labels = model._rule, [] if model._classes is None else model._classes.tolist()
        if self._labels:
            keys = (as_json(text).replace(b"%", b"%%") + b":%r" for text in _texts_of_labels(self._labels))
            figures = b'%b,"probabilities":{' + b",".join(keys) + b"}"
        else:
            figures = b'%b%r,"lower":%r,"upper":%r' if model._intervals else b"%b%r"
        self._row = b'{"id":"' + token.encode() + b'-%d","prediction":' + figures + b',"warnings":%b}'
        self._written = list(map(as_json, self._labels)) or [b""]
        self._start = as_json({"model": name, "version": version})[:-1]

    def rows(self, answers: Answers) -> list[bytes]:
        rows = []
        for block in blocks(len(answers.outputs), _ROWS_A_BLOCK):
            outputs = answers.outputs[block]
            codes = self._rule.decide(outputs).tolist() if self._labels else [0] * len(outputs)
            for row, (code, values) in enumerate(zip(codes, outputs.tolist(), strict=True), block.start):
                warnings = as_json(answers.row_warnings[row]) if row in answers.row_warnings else b"[]"
                rows.append(self._row % (answers.first + row, self._written[code], *values, warnings))
        return rows

    def whole(self, rows: list[bytes], warnings: Sequence[str] = ()) -> bytes:
        told = as_json(warnings) if warnings else b"[]"
        return b'%b,"warnings":%b,"predictions":[%b]}' % (self._start, told, b",".join(rows))
