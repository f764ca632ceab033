"""A table's columns in the form that every encoding starts from, which depends on no other rows."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import Column, Table
from fivefold.base.schema import Schema, sorted_levels
from fivefold.core.errors import warn_user
from fivefold.core.step import Step
from fivefold.data.features.typical import TYPICAL_ROWS, typical_values
from fivefold.engines.ngrams import Texts

LONGEST_TEXT = 20_000  # characters; the rest is not read


@dataclass(eq=False)
class Inputs:
    X: NDArray[np.float64]  # numbers, codes of categories and dates in seconds, with NaN where missing
    texts: list[Texts]
    written: Sequence[NDArray[np.object_]] = ()  # the cells of those texts, for a report to show; none if made up

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> "Inputs":
        return Inputs(self.X[rows], [texts.of_rows(rows) for texts in self.texts], [own[rows] for own in self.written])

    @classmethod
    def joined(cls, parts: Sequence["Inputs"]) -> "Inputs":
        texts = map(Texts.joined, zip(*(part.texts for part in parts), strict=True))
        written = map(np.concatenate, zip(*(part.written for part in parts), strict=True))
        return cls(np.vstack([part.X for part in parts]), list(texts), list(written))

    @property
    def width(self) -> int:
        return self.X.shape[1] + len(self.texts)


@dataclass(eq=False)
class InputColumns(Step):
    """The columns that a model uses. The schema knows all but the free text."""

    _kind: ClassVar[str] = "input_columns"
    _version: ClassVar[int] = 2

    schema: Schema
    text_names: list[str]
    names: list[str]  # both, in the table's order, for a matrix that has no names
    typical: NDArray[np.float64] | None = None  # values of the schema's columns, for explanations to compare with

    @classmethod
    def learn(cls, columns: Sequence[Column], roles: Mapping[str, str], *, to_explain: bool = True) -> "InputColumns":
        """Columns in any role but number, category, date and text are left out."""
        used = [column for column in columns if roles[column.name] in ("number", "category", "date", "text")]
        plain = [column for column in used if roles[column.name] != "text"]
        kinds: list[Any] = [roles[column.name] for column in plain]
        levels = [sorted_levels(column) if roles[column.name] == "category" else [] for column in plain]
        schema, names = Schema([column.name for column in plain], kinds, levels), [column.name for column in used]
        typical = typical_values(schema, plain) if to_explain else None
        return cls(schema, [name for name in names if roles[name] == "text"], names, typical)

    def read(self, table: Table, warn: Callable[[str], None] = warn_user) -> Inputs:
        """Infinity counts as missing."""
        if not table.named:
            table = table.named_as(self.names)
        table.select(self.names)  # so that one error names all that are absent
        X = self.schema.encode(table, inf_as_missing=True, warn=warn)
        texts = table.select(self.text_names)
        return Inputs(X, list(map(texts_of, texts)), list(map(_cells_of, texts)))

    def _check(self) -> None:
        self._require(isinstance(self.schema, Schema), "no schema")
        self._require(sorted(self.names) == sorted([*self.schema.names, *self.text_names]), "names that do not agree")
        if self.typical is not None:
            self._require_array("typical", np.float64, (TYPICAL_ROWS, len(self.schema.names)))
            limits = np.array([len(levels) for levels in self.schema.categories])[self.schema.categorical]
            codes = np.nan_to_num(self.typical[:, self.schema.categorical], nan=0)
            self._require(((codes >= 0) & (codes < limits.clip(1))).all(), "a typical category out of range")
            self._require(not np.isinf(self.typical).any(), "a typical value that is infinite")


def _cells_of(column: Column) -> NDArray[np.object_]:
    values, codes = column.distinct
    return np.fromiter([*values, None], object)[codes]


def texts_of(column: Column) -> Texts:
    """Without case, full-width forms or outer spaces. A missing text is an empty one."""
    values, codes = column.distinct
    texts = [unicodedata.normalize("NFKC", cells.as_text(value).strip()[:LONGEST_TEXT]).casefold() for value in values]
    texts = [" ".join(text.split()) for text in texts]
    lengths = np.array([*map(len, texts), 0], np.int64)
    stops = np.cumsum(lengths)
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    return Texts(characters, (stops - lengths)[codes], stops[codes])
