"""Where the true value of a regression probably lies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor, Step
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import Inputs
from fivefold.model.predictors import blocks_to_encode

Floats = NDArray[np.float64]

COVERAGE = 0.9


@dataclass(eq=False)
class Intervals(Step):
    """The prediction plus `below` and `above` times the size of error that is usual for such a row."""

    _kind: ClassVar[str] = "intervals"
    _version: ClassVar[int] = 1

    encoding: Encoding
    spread: Predictor  # from the features and then the prediction, the square root of that size
    least_root: float
    below: float
    above: float
    floor: float  # 0 if no target was negative, and otherwise minus infinity

    def usual_errors(self, X: Inputs, predictions: Floats, n_threads: int = 1) -> Floats:
        roots = np.empty(len(X))
        for rows in blocks_to_encode(self.encoding, X):
            features = np.column_stack([self.encoding.apply(X[rows]), predictions[rows]])
            roots[rows] = self.spread.predict(features, n_threads)[:, 0]
        return np.maximum(roots, self.least_root) ** 2

    def around(self, X: Inputs, predictions: Floats, n_threads: int = 1) -> Floats:
        """The lower and the upper end for each row. They always hold the prediction."""
        ends = predictions[:, None] + self.usual_errors(X, predictions, n_threads)[:, None] * (self.below, self.above)
        ends[:, 0] = np.maximum(ends[:, 0], np.minimum(self.floor, predictions))
        ends[:, 1] = np.maximum(ends[:, 1], self.floor)
        return ends

    def _check(self) -> None:
        self._require(isinstance(self.encoding, Encoding) and isinstance(self.spread, Predictor), "a missing part")
        shape = (self.spread.n_inputs, self.spread.n_outputs)
        self._require(shape == (self.encoding.n_outputs + 1, 1), "parts that do not fit together")
        self._require(not self.encoding.sparse, "a sparse encoding")
        self._require(-np.inf < self.below <= 0 <= self.above < np.inf, "ends out of order")
        self._require(0 < self.least_root < np.inf and self.floor <= 0, "a stray bound")
