"""A fitted list of rules, of which the first that holds decides."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32s, Int64s
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.rules.wording import Condition, Rule

_BLOCK_ROWS = 4096


@dataclass(eq=False)
class RuleList(Predictor):
    """A row gets the class shares of its rule, with one more row that is shared out as in the whole table."""

    _kind: ClassVar[str] = "rule_list"
    _version: ClassVar[int] = 1

    n_columns: int
    starts: NDArray[np.int64]  # of each rule's conditions; the last rule has none
    column: NDArray[np.int32]  # these three are by condition, as in `Condition`
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    counts: NDArray[np.float64]  # (rules, classes): the training rows that each rule decides
    prior: NDArray[np.float64]

    @property
    def n_inputs(self) -> int:
        return self.n_columns

    @property
    def n_outputs(self) -> int:
        return len(self.prior)

    @property
    def n_rules(self) -> int:
        return len(self.starts)

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        deciding = np.empty(len(X), np.int64)

        def fill(rows: slice) -> None:
            _first_rules(self.starts, self.column, self.low, self.high, np.asarray(X[rows], np.float64), deciding[rows])

        parallel_map(fill, blocks(len(X), _BLOCK_ROWS), n_threads)
        smoothed = self.counts[deciding] + self.prior
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def rules(self) -> Iterator[Rule]:
        conditions = list(map(Condition, self.column.tolist(), self.low.tolist(), self.high.tolist()))
        for start, stop, counts in zip(self.starts, [*self.starts[1:], None], self.counts, strict=True):
            yield Rule(conditions[start:stop], counts, int(np.argmax(counts + self.prior)))

    def _check(self) -> None:
        self._require(type(self.n_columns) is int, "malformed settings")
        self._require_array("starts", np.int64, (None,))
        self._require_array("column", np.int32, (None,))
        self._require_array("prior", np.float64, (None,))
        self._require_array("low", np.float64, self.column.shape)
        self._require_array("high", np.float64, self.column.shape)
        self._require_array("counts", np.float64, (self.n_rules, self.n_outputs))
        starts = self.starts
        self._require(len(starts) and (starts[0], starts[-1]) == (0, len(self.column)), "bad starts")
        self._require((starts[:-1] < starts[1:]).all(), "bad starts")
        self._require(((self.column >= 0) & (self.column < self.n_columns)).all(), "a column out of range")
        amounts = np.append(self.counts, self.prior)
        self._require(self.prior.any() and np.isfinite(amounts).all() and amounts.min() >= 0, "impossible counts")


@kernel
def _first_rules(
    starts: Int64s, column: Int32s, low: Float64s, high: Float64s, X: Float64Matrix, deciding: Int64s
) -> None:
    """Writes to `deciding` the first rule that holds for each row of X."""
    for row in range(len(X)):
        rule, index = 0, 0
        while rule + 1 < len(starts) and index < starts[rule + 1]:
            value = X[row, column[index]]
            if ((low[index] <= value) & (value <= high[index])) | (math.isnan(value) & math.isnan(low[index])):
                index += 1
            else:
                rule += 1
                index = starts[rule]
        deciding[row] = rule
