"""The model of `baskets`: what to suggest for a basket."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import Warn, warn_user
from fivefold.data.baskets.layout import Layout, baskets_in
from fivefold.data.baskets.reading import Read, Wanted, of_text, read_baskets
from fivefold.data.options import DETECT, ReadOptions
from fivefold.learners.association.baskets import Baskets
from fivefold.learners.association.rules import joined, lists_of
from fivefold.learners.association.suggestions import NO_RULE, Suggestions
from fivefold.model.special.base import SpecialModel, finite

ITEMS = "items"


@dataclass(eq=False, repr=False)
class BasketModel(SpecialModel):
    """Gives each basket the item that it lacks by the surest rule, with that rule's `confidence`, `lift` and left side.

    Baskets may be lists of items, rows with a list or a text under `items`, or a file or frame in any layout.
    """

    _kind: ClassVar[str] = "basket_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "baskets"

    rows: int
    warnings: list[str]
    _layout: Layout
    _suggestions: Suggestions

    @property
    def _inputs(self) -> dict[str, str]:
        return {ITEMS: "list"}

    @property
    def _example(self) -> dict[str, Any]:
        own = self._suggestions
        return {ITEMS: lists_of(own.itemsets, ITEMS, own.rules.antecedents[:1]).explode().drop_nulls().to_list()}

    def _read(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        if isinstance(rows, list | tuple) and not (rows and isinstance(rows[0], dict)):
            return self._as_table(Read(Baskets.of_lists(rows), None, self._layout))
        if not isinstance(rows, str | os.PathLike) and (rows := Table.of(rows)).has(ITEMS):
            return rows
        return self._as_table(read_baskets(rows, Wanted(known=self._layout), options, warn))

    def _read_text(self, text: bytes, options: ReadOptions, warn: Warn) -> Table:
        return self._as_table(of_text(text, "", Wanted(known=self._layout), options, warn))

    def _as_table(self, read: Read) -> Table:
        items, starts, codes = read.baskets
        flat = np.array(items, object)[codes].tolist()
        lists = [flat[start:stop] for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)]
        texts = pl.Series("basket", [", ".join(map(str, basket)) for basket in lists], pl.String)
        name = texts if read.names is None else pl.Series(read.layout.order or "basket", read.names, strict=False)
        columns = [*Table.of(name.to_frame()).columns, *Table.of({ITEMS: lists}).columns]
        if read.table is not None and read.table.n_rows == len(lists):  # a basket a row, so --keep can copy its cells
            columns += [column for column in read.table.columns if column.name not in (name.name, ITEMS)]
        return Table(columns, len(lists))

    def _kept_unasked(self, source: Any, table: Table) -> list[str]:
        return table.names[:1]

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        own = self._suggestions
        best = own.best_rules(baskets_in(table.select([ITEMS])[0]), warn)
        rules, places = np.unique(best, return_inverse=True)
        is_none = pl.Series(rules == NO_RULE)
        offers = pl.Series("prediction", own.offered(rules).tolist(), lists_of(own.itemsets, "", []).dtype.inner)
        figures = {name: np.append(values, np.nan)[rules] for name, values in own.rules.figures(own.supports).items()}
        sides = joined(lists_of(own.itemsets, "because", own.rules.antecedents[rules[~is_none.to_numpy()]]))
        because = pl.Series("because", [None] * int(is_none.sum()), pl.String).append(sides)
        by_rule = pl.DataFrame([offers, *(finite(name, figures[name]) for name in ("confidence", "lift")), because])
        return by_rule[places]

    def _check(self) -> None:
        self._require(isinstance(self._layout, Layout) and isinstance(self._suggestions, Suggestions), "a missing part")
