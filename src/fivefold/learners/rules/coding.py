"""A training table as small whole numbers, which is all that the searches for splits and conditions need."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.threads import parallel_map
from fivefold.engines.discretize import as_row_counts


class CodedTable(NamedTuple):
    codes: NDArray[np.int32]  # (columns, rows): an index into the column's levels, or their number if missing
    levels: list[NDArray[np.float64]]  # sorted
    categorical: NDArray[np.bool_]
    y: NDArray[np.int32]
    weights: NDArray[np.float64]  # positive
    n_classes: int

    @property
    def n_levels(self) -> NDArray[np.int32]:
        return np.array([len(levels) for levels in self.levels], np.int32)


def code_table(
    X: NDArray[np.floating],
    categorical: NDArray[np.bool_],
    y: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    n_classes: int,
    n_threads: int,
) -> CodedTable:
    """Rank each column's values, leaving out the rows of no weight."""
    weights = np.ones(len(y)) if weights is None else weights
    kept = slice(None) if weights.all() else np.flatnonzero(weights)
    y, weights = y[kept], as_row_counts(weights[kept])
    codes = np.empty((X.shape[1], len(y)), np.int32)

    def rank(column: int) -> NDArray[np.float64]:
        levels, codes[column] = np.unique(X[kept, column], return_inverse=True)  # NaN comes last, and once
        return levels[~np.isnan(levels)].astype(np.float64)

    return CodedTable(codes, parallel_map(rank, range(X.shape[1]), n_threads), categorical, y, weights, n_classes)
