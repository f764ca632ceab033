"""The schema: what each column is, learnt once in training, then applied by name and by value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import Column, Kind, Table, list_some
from fivefold.core.errors import InputError, warn_user
from fivefold.core.step import Step


@dataclass
class Schema(Step):
    """Turns a table into a matrix of numbers.

    A number stays itself; a category becomes its index among the sorted training values; a date becomes seconds since
    1970-01-01 UTC; a column that was empty in training stays empty. Missing and never-seen values become NaN.
    """

    _kind: ClassVar[str] = "schema"
    _version: ClassVar[int] = 1

    names: list[str]
    kinds: list[Kind]
    categories: list[list[Any]]  # by code; empty for a column of another kind
    named: bool = True  # False if learnt from a bare matrix, whose columns are known by position only

    @classmethod
    def learn(cls, table: Any) -> "Schema":
        table = Table.of(table)
        columns = table.select(table.names)
        categories = [sorted_levels(column) if column.kind == "category" else [] for column in columns]
        return cls(table.names, [column.kind for column in columns], categories, table.named)

    @property
    def categorical(self) -> list[bool]:
        return [kind == "category" for kind in self.kinds]

    def levels(self, index: int) -> list[Any]:
        return self.categories[index]

    def encode(
        self, table: Any, *, inf_as_missing: bool = False, warn: Callable[[str], None] = warn_user
    ) -> NDArray[np.float64]:
        """The C-ordered matrix for a table. `warn` is told of each column that holds never-seen categories."""
        table = Table.of(table)
        columns = self._find_columns(table)
        matrix = np.empty((table.n_rows, len(columns)))
        # Eight float64 fill a cache line, so writing columns in groups of eight passes over the matrix once.
        for start in range(0, len(columns), 8):
            group = range(start, min(start + 8, len(columns)))
            block = np.array([self.encode_column(index, columns[index], warn) for index in group])
            if inf_as_missing:
                block[np.isinf(block)] = np.nan
            matrix[:, group.start : group.stop] = block.T
        return matrix

    def _check(self) -> None:
        fields = (self.names, self.kinds, self.categories)
        self._require(
            all(isinstance(field, list) and len(field) == len(self.names) for field in fields), "uneven lists"
        )
        self._require(all(isinstance(name, str) for name in self.names), "a name that is not text")
        self._require(all(kind in get_args(Kind) for kind in self.kinds), "an unknown kind of column")
        self._require(all(isinstance(levels, list) for levels in self.categories), "malformed categories")

    def _find_columns(self, table: Table) -> Sequence[Column]:
        if self.named and table.named:
            return table.select(self.names)
        if len(table.columns) != len(self.names):
            names = f": {list_some(self.names, 8)}" if self.named else ""
            raise InputError(f"the data has {len(table.columns)} columns, but the model takes {len(self.names)}{names}")
        return table.columns

    def encode_column(self, index: int, column: Column, warn: Callable[[str], None] = warn_user) -> NDArray[np.float64]:
        kind = self.kinds[index]
        if kind == "number":
            return column.numbers()
        if kind == "date":
            return column.seconds()
        if kind == "empty":
            return np.full(len(column), np.nan)
        values, codes = column.distinct
        found = list(map(self._matchers[index].code, values))
        known = np.array([*found, None], dtype=np.float64)
        if None in found:
            unseen = np.append(np.isnan(known[:-1]), False)
            examples = sorted(cells.as_text(values[code]) for code in np.flatnonzero(unseen))
            warn(
                f"column {column.name!r}: {int(unseen[codes].sum()):,} of {len(column):,} rows hold values not seen "
                f"in training ({list_some(examples, 3)}); they count as missing"
            )
        return known[codes]

    @cached_property
    def _matchers(self) -> list[cells.Matcher]:
        return [cells.Matcher(levels) for levels in self.categories]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the look-up tables, so that a pickle is the same before and after use."""
        return {name: value for name, value in vars(self).items() if name != "_matchers"}


def sorted_levels(column: Column) -> list[Any]:
    """A column's distinct values in order: as they are if all are plain numbers, otherwise as text."""
    values = [value.item() if isinstance(value, np.number | np.bool_) else value for value in column.distinct.values]
    if all(isinstance(value, int | float) for value in values):
        return sorted(values)
    return sorted({cells.as_text(value) for value in values})
