"""A table opened for learning without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells as cell
from fivefold.base.columns import Column, Table, list_some
from fivefold.core.errors import InputError, warn_user
from fivefold.core.step import Predictor
from fivefold.data import examples
from fivefold.data.features.inputs import InputColumns
from fivefold.data.features.space import Floats, Space
from fivefold.data.options import ReadOptions
from fivefold.data.profiling.examination import USABLE, examine
from fivefold.data.reading import table_to_study
from fivefold.data.sampling import Rows, part_of
from fivefold.data.sources import Reader
from fivefold.model.summary import as_cells


@dataclass(eq=False)
class Study:
    written: Table  # every column, as it was
    typed: Table
    reader: Reader
    columns: InputColumns
    cells: Floats  # of the columns that are used; a free text counts as its length
    label: Column | None  # what is known of the rows, which is only compared with the result
    ids: list[str]

    @classmethod
    def of(
        cls,
        data: Any,
        options: ReadOptions,
        chosen: Sequence[str] = (),
        ignored: Sequence[str] = (),
        target: str | None = None,
    ) -> "Study":
        """Only the `chosen` columns are used, or else all but the `ignored`, the target and those of no use."""
        target = examples.TARGETS[data] if target is None and examples.is_example(data) else target
        typed, spellings, written = table_to_study(data, options, target, warn_user)
        if typed.n_rows < 2:
            raise InputError(f"the data has {'only one row' if typed.n_rows else 'no rows'}; give at least two")
        label = None if target is None else typed.select([target], "target")[0]
        left_out = [*typed.select(ignored, "ignored column"), label]
        wanted = typed.select(list(dict.fromkeys(chosen))) or typed.select(typed.names)
        candidates = [column for column in wanted if column not in left_out]
        found = examine(candidates, duplicates_matter=False)
        roles = dict(found.roles)
        if chosen:  # whoever names a column knows that it is no id
            roles |= {one.name: "number" for one in candidates if roles[one.name] == "id" and one.stored_as == "number"}
        if not any(role in USABLE for role in roles.values()):
            raise InputError(f"no column to learn from: {'; '.join(found.findings[:2]) or 'all are left out'}")
        for finding in found.findings if roles == found.roles else ():
            warn_user(finding)
        columns = InputColumns.learn(candidates, roles)
        if columns.text_names:
            warn_user(f"the free text in {list_some(columns.text_names)} counts only by its length")
        ids = [name for name, role in roles.items() if role == "id"] or columns.text_names
        return cls(written, typed, Reader(spellings), columns, as_cells(columns.read(typed)), label, ids)

    @property
    def n_rows(self) -> int:
        return len(self.cells)

    @cached_property
    def names(self) -> list[str]:
        return [*self.columns.schema.names, *self.columns.text_names]

    @cached_property
    def kinds(self) -> list[str]:
        return [*self.columns.schema.kinds, *["text"] * len(self.columns.text_names)]

    @cached_property
    def categorical(self) -> NDArray[np.bool_]:
        return np.array([kind == "category" for kind in self.kinds])

    def space(self, categories: Literal["indicators", "codes"], scaled: bool) -> Space:
        space = Space.learn(self.cells, self.categorical, categories, scaled)
        if gappy := [self.names[place] for place in space.numbers if np.isnan(self.cells[:, place]).any()]:
            warn_user(f"missing numbers in {list_some(gappy)} stand at their column's mean")
        return space

    def parts(
        self, space: Space, predictor: Predictor
    ) -> tuple[int, list[str], Reader, InputColumns, Space, Predictor]:
        """The first fields of a model."""
        return self.n_rows, [], self.reader, self.columns, space, predictor

    def as_written(self, name: str, row: int) -> str | None:
        """None for a missing cell."""
        values = part_of(self.written.select([name])[0], np.array([row])).distinct.values
        return cell.as_text(values[0]).strip() if values else None

    def level(self, place: int, code: float) -> str | None:
        """A category in the table's own spelling, such as 是 for what was read as true."""
        return (
            None if np.isnan(code) else self.as_written(self.names[place], int((self.cells[:, place] == code).argmax()))
        )

    def sample(self, most: int, seed: int) -> Rows:
        if self.n_rows <= most:
            return np.arange(self.n_rows)
        return np.sort(np.random.default_rng((seed, 0x5A3F1E)).choice(self.n_rows, most, replace=False))

    def rows_to_learn(self, most: int, seed: int) -> Rows:
        if len(rows := self.sample(most, seed)) < self.n_rows:
            warn_user(f"to save time, {len(rows):,} random rows of the {self.n_rows:,} are learnt from")
        return rows
