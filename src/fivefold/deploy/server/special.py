"""A special model as it is served. Its answers are a table, which each format writes in its own way."""

from typing import Any

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError
from fivefold.data import writing
from fivefold.deploy.locating import Located
from fivefold.deploy.server import bodies
from fivefold.deploy.server.answers import as_json
from fivefold.deploy.server.refusals import require_rows
from fivefold.deploy.server.served import AnyServed
from fivefold.model.special.base import SpecialModel


class SpecialServed(AnyServed):
    def __init__(self, located: Located, model: SpecialModel) -> None:
        super().__init__(located)
        self.model, self.kinds, self.example = model, model._inputs, model._example
        self.outputs = pl.Schema()  # until the example, which also warms it, has shown them
        self.outputs = self.answer(self.table_of_rows([self.example], []), []).schema

    @property
    def about(self) -> dict[str, Any]:
        return {"task": self.model.task, "target": self.model._about()["target"], "classes": None}

    def require_rows(self, n_rows: int) -> None:
        require_rows(n_rows, len(self.kinds) + len(self.outputs))

    def table_of(self, columns: dict[str, Any], warnings: list[str]) -> Table:
        table = Table.of(columns)
        table.select(list(self.kinds))  # so that one error names all that are absent
        return self.model._read(table, warn=warnings.append)

    def table_of_rows(self, rows: bodies.Rows, warnings: list[str]) -> Table:
        self.require_rows(len(rows))
        lists = [name for name, kind in self.kinds.items() if kind == "list"]
        wanted = [*self.kinds, *(name for name in self.model._optional_inputs if any(name in row for row in rows))]
        columns = bodies.columns_of(rows, wanted, lists) if rows else {name: [] for name in self.kinds}
        for name in self.kinds:
            if 0 < (n_absent := sum(name not in row for row in rows)) < len(rows):
                warnings.append(f"column {name!r} is not in {n_absent:,} of {len(rows):,} rows, and counts as missing")
        return self.table_of(columns, warnings)

    def table_of_body(self, body: bytes, content_type: str, warnings: list[str]) -> Table:
        if bodies.is_json(content_type, body):
            return self.table_of_rows(bodies.rows_in(bodies.parsed(body)), warnings)
        try:
            return self.model._read_text(body, bodies.options_for(content_type), warnings.append)
        except InputError as error:
            raise InputError(f"cannot read the body: {error}") from None

    def answer(self, table: Table, warnings: list[str]) -> pl.DataFrame:
        self.require_rows(table.n_rows)
        return self.model._answers(table, warnings.append)

    def new_ids(self, count: int) -> list[str]:
        first = self.take_numbers(count)
        return [f"{self.token}-{number}" for number in range(first, first + count)]

    def as_json(self, answers: pl.DataFrame, warnings: list[str]) -> bytes:
        rows = zip(self.new_ids(len(answers)), self.model._as_json(answers), strict=True)
        predictions = [{"id": own_id, **row, "warnings": []} for own_id, row in rows]
        return as_json({"model": self.name, "version": self.number, "warnings": warnings, "predictions": predictions})

    def as_csv(self, answers: pl.DataFrame) -> bytes:
        return writing.as_csv(
            pl.DataFrame([pl.Series("id", self.new_ids(len(answers)), pl.String), *writing.lists_as_text(answers)])
        )
