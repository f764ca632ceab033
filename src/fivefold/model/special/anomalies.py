"""The model of `anomalies`: how odd a row is, and the columns that make it so."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.core.threads import blocks, usable_cores
from fivefold.data.features.space import Floats
from fivefold.engines.spatial.index import NeighborIndex
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.shapley import TreeShap
from fivefold.learners.anomaly.factors import OutlierFactors
from fivefold.learners.svm.predictor import SupportVectors
from fivefold.model.special.base import finite
from fivefold.model.special.unlabelled import UnlabelledModel

N_REASONS = 3

_LEAST_BLAME = 0.25  # of the first reason's, to be named beside it
_COMPARED_ROWS = 20
_CELLS_OF_A_BLOCK = 2**20


@dataclass(eq=False, repr=False)
class AnomalyModel(UnlabelledModel):
    """Gives each row a `score`, higher when odder; whether it is above the `threshold`; and if so, the reasons.

    A forest cannot tell a wild value from the largest that it sampled. So with z for how far a number is beyond the
    `fences`, in their own widths, a row's score is at least z / (z + ½).
    """

    _kind: ClassVar[str] = "anomaly_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "anomalies"

    threshold: float
    _fences: Floats  # (2, columns), for a forest; NaN where there are none

    def _answers_for(self, cells: Floats) -> pl.DataFrame:
        scores = self._scores(cells)
        return self._table(cells, scores, scores > self.threshold)

    def _table(self, cells: Floats, scores: Floats, to_explain: NDArray[np.bool_]) -> pl.DataFrame:
        places = np.full((len(cells), N_REASONS), len(self._names))
        rows = np.flatnonzero(to_explain)
        for block in blocks(len(rows), 1 + _CELLS_OF_A_BLOCK // (_COMPARED_ROWS * self._n_predictor_inputs)):
            blame = self._blame(cells[rows[block]])
            worst = np.argsort(-blame, axis=1, kind="stable")[:, :N_REASONS]
            sizes = np.take_along_axis(blame, worst, axis=1)
            is_named = (sizes > 0) & (sizes >= _LEAST_BLAME * sizes[:, :1])
            places[rows[block], : worst.shape[1]] = np.where(is_named, worst, len(self._names))
        names = pl.Series([*self._names, None], dtype=pl.String)
        reasons = [names.gather(own).alias(f"reason_{number}") for number, own in enumerate(places.T, 1)]
        return pl.DataFrame([pl.Series("prediction", scores > self.threshold), finite("score", scores), *reasons])

    def _scores(self, cells: Floats) -> Floats:
        outputs = self._outputs(self._space.apply(cells))[:, 0]
        if isinstance(self._predictor, TreeEnsemble):
            return np.maximum(np.exp2(-outputs), self._wildness(cells).max(axis=1))
        return -np.log(outputs) if isinstance(self._predictor, SupportVectors) else outputs

    def _wildness(self, cells: Floats) -> Floats:
        low, high = self._fences
        with np.errstate(over="ignore"):
            return 1 - 0.5 / (np.fmax(np.maximum(low - cells, cells - high) / (high - low), 0) + 0.5)

    def _blame(self, cells: Floats) -> Floats:
        """(rows, columns): Shapley values of the depth in a forest; otherwise squared gaps to the nearest kept rows."""
        points, width = self._space.apply(cells), len(self._names)
        if isinstance(self._predictor, TreeEnsemble):
            wildness, depth_saved = self._wildness(cells), -self._shapley.values(points, usable_cores())[:, :, 0]
            return depth_saved / len(self._predictor.roots) + np.where(wildness > 0.5, wildness, 0)
        nearest = self._index.nearest(points, min(_COMPARED_ROWS, self._index.n_rows), usable_cores())[1]
        gaps = np.square(self._index.values[nearest] - points[:, None]).mean(axis=1)
        return np.array([np.bincount(self._space.owners, own, width) for own in gaps])

    @cached_property
    def _shapley(self) -> TreeShap:
        assert isinstance(self._predictor, TreeEnsemble)
        return TreeShap(self._predictor, self._space.owners, len(self._names))

    @cached_property
    def _index(self) -> NeighborIndex:
        if isinstance(self._predictor, SupportVectors):
            return NeighborIndex.of(self._predictor.vectors, "euclidean")
        assert isinstance(self._predictor, OutlierFactors)
        return self._predictor.index

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_shapley", "_index")}

    def _check(self) -> None:
        super()._check()
        self._require(isinstance(self._predictor, TreeEnsemble | OutlierFactors | SupportVectors), "no detector")
        self._require(isinstance(self.threshold, float) and not math.isnan(self.threshold), "no threshold")
        self._require_array("_fences", np.float64, (2, len(self._names)))
