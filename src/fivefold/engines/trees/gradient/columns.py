"""Column copies of the features that split the most rows.

Histograms read codes by row. Sending rows to their children reads one feature, which on a large matrix is three times
faster from a column. Columns of all features would double the memory, so only the first few to earn one get one.
"""

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Bytes
from fivefold.engines.trees.binning import Binned
from fivefold.engines.trees.gradient.grow import STRIPE

_PASSES_TO_EARN_A_COLUMN = 2


class Columns:
    """One member's reading of the codes. It copies only its own stripes of rows, so no member waits for another."""

    def __init__(self, binned: Binned, n_rows: int, rank: int, n_shards: int) -> None:
        self.binned = binned._replace(starts=binned.starts.copy(), strides=binned.strides.copy())
        self._n_rows, self._shard = n_rows, (rank, n_shards)
        self._rows_split = np.where((binned.shifts == 0) & (binned.rare.usual == 0), 0, -np.inf)
        self._free = list(binned.spare_starts)

    @property
    def has_room(self) -> bool:
        return bool(self._free)

    def note_splits(self, features: NDArray[np.int64], n_rows: NDArray[np.int64]) -> None:
        np.add.at(self._rows_split, features, n_rows)
        codes, starts, strides = self.binned[:3]
        while self._free and self._rows_split.max() >= _PASSES_TO_EARN_A_COLUMN * self._n_rows:
            feature, start = self._rows_split.argmax(), self._free.pop()
            _copy_column(codes[starts[feature] :], strides[feature], codes[start:][: self._n_rows], *self._shard)
            starts[feature], strides[feature], self._rows_split[feature] = start, 1, -np.inf


@kernel
def _copy_column(source: Bytes, stride: int, column: Bytes, rank: int, n_shards: int) -> None:
    for first in range(rank * STRIPE, len(column), n_shards * STRIPE):
        for row in range(first, min(first + STRIPE, len(column))):
            column[row] = source[row * stride]
