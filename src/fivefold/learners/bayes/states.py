"""How the cells of a column become states, numbered from 0. One number more stands for a missing or unknown cell."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64s, FloatMatrix, Int32Matrix, Int64s
from fivefold.core.step import Step
from fivefold.core.threads import parallel_map
from fivefold.learners.bayes.posterior import Array, row_blocks

# A cell's state is its whole part; or the mark that equals it; or the first mark that is not below it.
CODE, LABEL, BIN = range(3)


@dataclass(eq=False)
class States(Step):
    _kind: ClassVar[str] = "states"
    _version: ClassVar[int] = 1

    columns: NDArray[np.int64]  # of X
    readings: NDArray[np.int64]  # CODE, LABEL or BIN for each
    starts: NDArray[np.int64]  # of each column's marks, and their end
    marks: Array  # one for each state, ascending within a column

    @classmethod
    def of(cls, columns: Any, readings: Any, marks: list[Array]) -> "States":
        starts = np.cumsum([0, *map(len, marks)], dtype=np.int64)
        return cls(np.array(columns, np.int64), np.array(readings, np.int64), starts, np.concatenate([[], *marks]))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def marks_of(self, index: int) -> Array:
        return self.marks[self.starts[index] : self.starts[index + 1]]

    def encode(self, X: Any, n_threads: int = 1) -> NDArray[np.int32]:
        """(columns, rows), since counting goes down the columns."""
        codes = np.empty((len(self.columns), len(X)), np.int32)

        def encode(rows: slice) -> None:
            _encode(X[rows], self.columns, self.readings, self.starts, self.marks, rows.start, codes)

        parallel_map(encode, row_blocks(X), n_threads)
        return codes

    def _check(self) -> None:
        self._require_array("columns", np.int64, (None,))
        self._require_array("readings", np.int64, self.columns.shape)
        self._require_array("starts", np.int64, (len(self.columns) + 1,))
        self._require_array("marks", np.float64, (int(self.starts[-1]),))
        self._require(self.starts[0] == 0 and (self.starts[1:] >= self.starts[:-1]).all(), "starts out of order")
        self._require((self.columns >= 0).all() and np.isin(self.readings, (CODE, LABEL, BIN)).all(), "a stray column")


def distinct(values: NDArray[np.floating]) -> Array:
    """The finite values of a column, ascending."""
    found = np.unique(values).astype(np.float64)
    return found[np.isfinite(found)]


@inline
def _state(cell: Any, reading: int, marks: Any) -> Any:
    size = len(marks)
    if not abs(cell) < math.inf:
        return size
    if reading != BIN and 0 <= cell < size and (reading == CODE or marks[int(cell)] == cell):
        return int(cell)
    if reading == CODE or size == 0:
        return size
    first, count = 0, size
    while count > 1:  # a binary search with no branch to mispredict
        half = count >> 1
        first += half * (marks[first + half - 1] < cell)
        count -= half
    return first if reading == BIN or marks[first] == cell else size


@kernel
def _encode(
    X: FloatMatrix, columns: Int64s, readings: Int64s, starts: Int64s, marks: Float64s, first: int, codes: Int32Matrix
) -> None:
    """Writes the states of X to `codes`, which is (columns, rows), from the row `first` on."""
    for index in range(len(columns)):
        own, column, reading = marks[starts[index] : starts[index + 1]], columns[index], readings[index]
        for row in range(len(X)):
            codes[index, first + row] = _state(np.float64(X[row, column]), reading, own)
