"""The predictors that the workflow puts beside and around a learner's own."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks
from fivefold.data.features.encoding import Encoding


@dataclass(eq=False)
class Constant(Predictor):
    """The baseline: the same outputs for every row."""

    _kind: ClassVar[str] = "constant"
    _version: ClassVar[int] = 1

    width: int
    outputs: NDArray[np.float64]

    @property
    def n_inputs(self) -> int:
        return self.width

    @property
    def n_outputs(self) -> int:
        return len(self.outputs)

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        return np.tile(self.outputs, (X.shape[0] if hasattr(X, "shape") else len(X), 1))

    def _check(self) -> None:
        self._require_array("outputs", np.float64, (None,))
        self._require(np.isfinite(self.outputs).all(), "an output that is not finite")


@dataclass(eq=False)
class Encoded(Predictor):
    """A learner behind the encoding that it was fitted on. It takes a table's `Inputs`."""

    _kind: ClassVar[str] = "encoded"
    _version: ClassVar[int] = 1

    encoding: Encoding
    learner: Predictor

    @property
    def n_inputs(self) -> int:
        return self.encoding.n_inputs

    @property
    def n_outputs(self) -> int:
        return self.learner.n_outputs

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        outputs = np.empty((len(X), self.n_outputs))
        for rows in blocks_to_encode(self.encoding, X):
            outputs[rows] = self.learner.predict(self.encoding.apply(X[rows]), n_threads)
        return outputs

    def _check(self) -> None:
        self._require(isinstance(self.encoding, Encoding) and isinstance(self.learner, Predictor), "a missing part")
        self._require(self.encoding.n_outputs == self.learner.n_inputs, "parts that do not fit together")


def blocks_to_encode(encoding: Encoding, X: Any) -> list[slice]:
    """One-hot rows and texts are wide."""
    row_size = encoding.n_dense + sum(int(texts.lengths.mean()) for texts in X.texts)
    return blocks(len(X), 1 + 2**23 // row_size)


@dataclass(eq=False)
class Unskewed(Predictor):
    """A learner of the target's log or square root, turned back into the target's own units."""

    _kind: ClassVar[str] = "unskewed"
    _version: ClassVar[int] = 1

    learner: Predictor
    transform: str  # "log" or "sqrt", of the target plus `shift`
    shift: float
    low: float  # the learner's outputs are clipped first, because a small error in a log is a large one after it
    high: float
    factor: float = 1.0  # makes up for the mean of a skewed target lying above its median (Duan, 1983)

    @property
    def n_inputs(self) -> int:
        return self.learner.n_inputs

    @property
    def n_outputs(self) -> int:
        return 1

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        return self.restored(self.learner.predict(X, n_threads))

    def restored(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        outputs = outputs.clip(self.low, self.high)
        return self.factor * ((np.exp(outputs) if self.transform == "log" else outputs**2) - self.shift)

    def _check(self) -> None:
        self._require(isinstance(self.learner, Predictor) and self.learner.n_outputs == 1, "no learner of one target")
        self._require(self.transform in ("log", "sqrt"), "an unknown transform")
        self._require(np.isfinite([self.shift, self.low, self.high, self.factor]).all(), "a bound that is not finite")


@dataclass(eq=False)
class Smoothed(Predictor):
    """A classifier's probabilities over all the classes, as if it had seen one more row, spread evenly among them.

    So no class has probability 0, not even one that its rows lacked or that no tree voted for.
    """

    _kind: ClassVar[str] = "smoothed"
    _version: ClassVar[int] = 1

    learner: Predictor
    known: NDArray[np.bool_]  # for each class, whether the learner has an output for it
    n_rows: int
    power: float = 1.0  # to which the probabilities are raised first: below 1 softens them, and above 1 sharpens

    @property
    def n_inputs(self) -> int:
        return self.learner.n_inputs

    @property
    def n_outputs(self) -> int:
        return len(self.known)

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        return smoothed(self.unsmoothed(X, n_threads), self.n_rows, self.power)

    def unsmoothed(self, X: Any, n_threads: int) -> NDArray[np.float64]:
        return self.over_all_classes(self.learner.predict(X, n_threads))

    def over_all_classes(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self.known.all():
            of_known, probabilities = probabilities, np.zeros((len(probabilities), self.n_outputs))
            probabilities[:, self.known] = of_known
        return probabilities

    def _check(self) -> None:
        self._require_array("known", np.bool_, (None,))
        self._require(isinstance(self.learner, Predictor) and self.n_rows > 0, "no learner or no rows")
        self._require(0 < self.power < np.inf, "a power that is not positive")
        self._require(self.known.sum() == self.learner.n_outputs, "classes that do not fit its learner")


def smoothed(probabilities: NDArray[np.float64], n_rows: int, power: float) -> NDArray[np.float64]:
    if power != 1:
        odds = (probabilities / probabilities.max(axis=1, keepdims=True)) ** power
        probabilities = odds / odds.sum(axis=1, keepdims=True)
    return (probabilities * n_rows + 1 / probabilities.shape[1]) / (n_rows + 1)
