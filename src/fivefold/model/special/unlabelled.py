"""The models of `cluster`, `reduce` and `density`: a table's columns, their coordinates, and a fitted learner."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import Warn
from fivefold.core.step import Predictor
from fivefold.core.threads import usable_cores
from fivefold.data.features.inputs import InputColumns
from fivefold.data.features.space import Floats, Space
from fivefold.data.sources import Reader
from fivefold.model.special.base import finite
from fivefold.model.special.tabular import Tabular
from fivefold.model.summary import as_cells


@dataclass(eq=False, repr=False)
class UnlabelledModel(Tabular):
    rows: int
    warnings: list[str]
    _reader: Reader
    _columns: InputColumns
    _space: Space
    _predictor: Predictor

    @property
    def _names(self) -> list[str]:
        """In the order of the cells."""
        return [*self._columns.schema.names, *self._columns.text_names]

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        return self._answers_for(as_cells(self._columns.read(table, warn)))

    def _answers_for(self, cells: Floats) -> pl.DataFrame:
        raise NotImplementedError

    def _outputs(self, points: Floats) -> Floats:
        if not len(points):
            return np.empty((0, self._predictor.n_outputs))
        with np.errstate(over="ignore", invalid="ignore"):
            return self._predictor.predict(points, usable_cores())

    @property
    def _n_predictor_inputs(self) -> int:
        return len(self._space.owners)

    def _check(self) -> None:
        parts = {Reader: self._reader, InputColumns: self._columns, Space: self._space, Predictor: self._predictor}
        self._require(all(isinstance(part, kind) for kind, part in parts.items()), "a missing part")
        fits = (self._space.n_inputs, self._predictor.n_inputs) == (len(self._names), self._n_predictor_inputs)
        self._require(fits and type(self.rows) is int, "parts that do not fit its columns")


@dataclass(eq=False, repr=False)
class ClusterModel(UnlabelledModel):
    """Gives each row its cluster, counted from 0 and from the largest, and its `distance` from that centre."""

    _kind: ClassVar[str] = "cluster_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "cluster"

    def _answers_for(self, cells: Floats) -> pl.DataFrame:
        labels, distances = self._outputs(self._space.apply(cells)).T
        return pl.DataFrame([pl.Series("prediction", labels.astype(np.int64)), finite("distance", distances)])

    def _check(self) -> None:
        super()._check()
        self._require(self._predictor._kind == "centres", "no centres")


@dataclass(eq=False, repr=False)
class ProjectionModel(UnlabelledModel):
    """Gives each row its coordinates `pc1`, `pc2`..., and its `reconstruction_error`."""

    _kind: ClassVar[str] = "projection_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "reduce"

    def predict(self, rows: Any) -> Any:
        """The coordinates: (rows, components)."""
        return self.answers(rows)[:, :-1].to_numpy()

    def _answers_for(self, cells: Floats) -> pl.DataFrame:
        names = [*(f"pc{number}" for number in range(1, self._predictor.n_outputs)), "reconstruction_error"]
        return pl.DataFrame(list(map(finite, names, self._outputs(self._space.apply(cells)).T)))

    def _as_json(self, answers: pl.DataFrame) -> list[dict[str, Any]]:
        return [{"prediction": list(row[:-1]), "reconstruction_error": row[-1]} for row in answers.rows()]


@dataclass(eq=False, repr=False)
class DensityModel(UnlabelledModel):
    """Gives each row the density of its numbers times the chances of its categories, and the log of that."""

    _kind: ClassVar[str] = "density_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "density"

    _log_chances: list[Floats]  # for each category: of its levels, and then of a missing or new one

    @property
    def _n_predictor_inputs(self) -> int:
        return len(self._space.numbers)

    def _answers_for(self, cells: Floats) -> pl.DataFrame:
        numbers, codes = np.split(self._space.apply(cells), [self._n_predictor_inputs], axis=1)
        logs = self._outputs(np.ascontiguousarray(numbers))[:, 0] - np.log(self._space.scales).sum()
        for own, chances in zip(codes.T, self._log_chances, strict=True):
            logs += chances[np.nan_to_num(own, nan=-1).astype(np.intp)]
        logs[np.isnan(cells[:, self._space.numbers]).all(axis=1)] = np.nan
        with np.errstate(over="ignore"):
            return pl.DataFrame([finite("prediction", np.exp(logs)), finite("log_density", logs)])

    def _check(self) -> None:
        super()._check()
        sizes = [(len(self._columns.schema.levels(place)) + 1,) for place in self._space.kept]
        self._require([np.shape(chances) for chances in self._log_chances] == sizes, "chances of other categories")
