"""The model of ranking. A row is a document, or whatever is offered for a query."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.step import Predictor
from fivefold.core.threads import usable_cores
from fivefold.data.features.inputs import InputColumns
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.parts import parts_of
from fivefold.data.sampling import fixed_random
from fivefold.data.sources import Reader
from fivefold.metrics._inputs import Floats
from fivefold.metrics._ranking import mean_average_precision, mean_reciprocal_rank, ndcg_score
from fivefold.model.special.structured import StructuredModel, judge, scored
from fivefold.model.special.tabular import Tabular
from fivefold.model.truth import read_groups, read_truth

DEPTHS = (10, 5, 3, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class RankingModel(StructuredModel, Tabular):
    """Gives each row a score, and its `rank` from 1 within its query. Rows without the query's column are one query."""

    _kind: ClassVar[str] = "ranking_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "ranking"
    _takes_pieces: ClassVar[bool] = False

    _reader: Reader
    _columns: InputColumns
    _group: str
    _predictor: Predictor

    def _read(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        if parts_of(rows):
            raise InputError("a query's rows are ranked together, and parts might divide them; give one file at a time")
        return super()._read(rows, options, warn)

    def _kept_unasked(self, source: Any, table: Table) -> list[str]:
        return [self._group] * table.has(self._group)

    @property
    def _optional_inputs(self) -> list[str]:
        return [self._group]

    def _outputs(self, table: Table, warn: Warn) -> Floats:
        X = self._columns.read(table, warn)
        return self._predictor.predict(X, usable_cores())[:, 0] if len(X) else np.empty(0)

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        queries = read_groups(table.select([self._group])[0]) if table.has(self._group) else np.zeros(table.n_rows, int)
        frame = pl.DataFrame({"prediction": self._outputs(table, warn), "query": queries})
        return frame.select(
            "prediction", rank=pl.col("prediction").rank("ordinal", descending=True).over("query").cast(pl.Int64)
        )

    def _scores(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        """The baseline is a random order."""
        y, usable = read_truth(table.select([self.target], "target")[0], None, warn)
        y, groups = y[usable], read_groups(table.select([self._group], "group")[0])[usable]
        judges = {f"ndcg@{k}": judge(ndcg_score, y, groups=groups, k=k, gain="exponential") for k in DEPTHS}
        judges |= {
            "map": judge(mean_average_precision, y, groups=groups),
            "mrr": judge(mean_reciprocal_rank, y, groups=groups),
        }
        if n_idle := len(np.setdiff1d(groups, groups[y > 0])):
            warn(
                f"{n_idle:,} of {len(np.unique(groups)):,} queries have no relevant row, and do not count in the scores"
            )
        return scored(judges, self._outputs(table, warn)[usable], fixed_random().random(len(y)))

    def _check(self) -> None:
        parts = {Reader: self._reader, InputColumns: self._columns, Predictor: self._predictor, str: self._group}
        self._require(all(isinstance(part, kind) for kind, part in parts.items()), "a missing part")
        shape = self._predictor.n_inputs, self._predictor.n_outputs
        self._require(shape == (len(self._columns.names), 1), "a predictor that does not fit its columns")
