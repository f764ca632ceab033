"""Fitted formulas: one for a value or for two classes' log odds, or one for each class against the rest."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.evolution.elementary import LANES
from fivefold.learners.evolution.programs import COLUMN, CONSTANT, DIV, FUNCTIONS, run

LONGEST = 500  # nodes
_BLOCK = 4096
_SUREST = 36.0  # log odds, beyond which the likelier class's probability would round to 1


@dataclass(eq=False)
class FormulaPredictor(Predictor):
    """Where a formula has no finite value, it is read with the row moved into the training ranges."""

    _kind: ClassVar[str] = "formulas"
    _version: ClassVar[int] = 1

    codes: NDArray[np.int32]  # a program with a tree for each formula
    values: NDArray[np.float64]
    ranges: NDArray[np.float64]  # (2, inputs): the least and the greatest in training
    fallbacks: NDArray[np.float64]  # for each formula, where even the moved row has no value
    logistic: bool

    @property
    def n_inputs(self) -> int:
        return self.ranges.shape[1]

    @property
    def n_outputs(self) -> int:
        return max(len(self.fallbacks), 2) if self.logistic else 1

    def _depths(self) -> NDArray[Any]:
        """The height of the interpreter's stack after each node."""
        return np.cumsum(1 - (self.codes[::-1] <= DIV) - (self.codes[::-1] < CONSTANT))

    def _check(self) -> None:
        self._require(isinstance(self.logistic, bool), "an unknown link")
        self._require_array("codes", np.int32, (None,))
        self._require_array("values", np.float64, self.codes.shape)
        self._require_array("ranges", np.float64, (2, None))
        self._require_array("fallbacks", np.float64, (None if self.logistic else 1,))
        finite = all(np.isfinite(array).all() for array in (self.values, self.ranges, self.fallbacks))
        self._require(finite, "a number that is not finite")
        is_leaf = (self.codes >= CONSTANT) & (self.codes < COLUMN + self.n_inputs)
        self._require((is_leaf | np.isin(self.codes, range(len(FUNCTIONS)))).all(), "an unknown function or column")
        depths, count = self._depths(), len(self.fallbacks)
        whole = len(depths) and depths.min() >= 1 and depths[-1] == count and depths.max() <= count + LONGEST
        self._require(whole, "a malformed formula")

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        scores = self.scores(X, n_threads)
        if not self.logistic:
            return scores
        scores = np.column_stack([-scores, scores]) if scores.shape[1] == 1 else scores
        chances = 1 / (1 + np.exp(-np.clip(scores, -_SUREST, _SUREST)))
        chances /= chances.sum(axis=1, keepdims=True)
        # Where large log odds round to one probability, the largest must still win.
        rows = np.flatnonzero(chances.argmax(axis=1) != scores.argmax(axis=1))
        chances[rows, scores[rows].argmax(axis=1)] = np.nextafter(chances[rows].max(axis=1), 1)
        return chances

    def scores(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """(rows, formulas)"""
        return np.concatenate(parallel_map(lambda block: self._scores(X[block]), blocks(len(X), _BLOCK), n_threads))

    def _scores(self, X: NDArray[Any]) -> NDArray[np.float64]:
        scores = self._evaluate(X)
        undefined = ~np.isfinite(scores)
        if undefined.any():
            moved = self._evaluate(np.clip(X, *self.ranges))
            scores = np.where(undefined, np.where(np.isfinite(moved), moved, self.fallbacks), scores)
        return scores

    def _evaluate(self, X: NDArray[Any]) -> NDArray[np.float64]:
        width = len(X) + -len(X) % LANES
        columns, stack = np.zeros((self.n_inputs, width)), np.empty((self._depths().max(), width))
        used = self.codes[self.codes >= COLUMN] - COLUMN
        columns[used, : len(X)] = X[:, used].T
        count = run(self.codes, self.values, columns, stack, 0, False)
        return stack[count - 1 :: -1, : len(X)].T.copy()
