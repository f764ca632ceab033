"""Search by blocked matrix products, for rows of many columns under the Euclidean or cosine distance.

BLAS multiplies the sketches of a block of queries by those of a block of rows. Each score bounds a key from below
(see `sketch`), which rules out nearly every row; the few that are left are measured exactly.
"""

from typing import Any

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float32Matrix, Float64Matrix, Float64s, FloatMatrix
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial.distances import key_between
from fivefold.engines.spatial.found import Found, offer
from fivefold.engines.spatial.sketch import Sketcher

_LANES = 32
_CELLS_SKETCHED_AT_ONCE = 2**18
_ROWS_OF_A_BLOCK = 1024  # whose scores stay in the cache
# Where measuring a row is dear, it pays more to choose the first rows measured from among many.
_ROWS_OF_A_PROJECTED_BLOCK = 2**15


class Products:
    """Hold BLAS to one thread while building or searching."""

    queries_of_a_block = 128

    def __init__(self, rows: Any, metric: float, n_threads: int) -> None:
        self._rows, self._metric, self.sketcher = rows, metric, Sketcher.suited_to(rows)
        self._sketches = np.empty((len(rows), self.sketcher.width), np.float32)

        def sketch(block: slice) -> None:
            self._sketches[block] = self.sketcher.of_rows(rows[block])

        parallel_map(sketch, blocks(len(rows), 64 + _CELLS_SKETCHED_AT_ONCE // rows.shape[1]), n_threads)

    def search(self, queries: Any, found: Found) -> None:
        sketches, squares = self.sketcher.of_queries(queries)
        size = _ROWS_OF_A_BLOCK if self.sketcher.directions is None else _ROWS_OF_A_PROJECTED_BLOCK
        size = min(size * (self.queries_of_a_block // len(queries)), len(self._rows))
        memory, unit = np.empty(len(queries) * size, np.float32), self.sketcher.scale**2
        for block in blocks(len(self._rows), size):
            rows = self._rows[block]
            scores = memory[: len(queries) * len(rows)].reshape(len(queries), -1)
            np.matmul(sketches, self._sketches[block].T, out=scores)
            _sift(scores, squares, unit, queries, rows, block.start, self._metric, found)


@inline
def _best_of_each_lane(scores: Any) -> Any:
    """Where the vector starts that holds each lane's highest score."""
    best, starts = simd.load(scores, 0, _LANES), simd.splat(np.int32(0), _LANES)
    for start in range(_LANES, len(scores) - _LANES + 1, _LANES):
        these = simd.load(scores, start, _LANES)
        best, starts = max(these, best), simd.where(these > best, start, starts)
    return starts


@inline
def _least_score(square: float, limit: float, unit: float) -> Any:
    return np.float32((square - limit * unit) / 2)


@kernel
def _sift(
    all_scores: Float32Matrix,
    squares: Float64s,
    unit: float,
    queries: Float64Matrix,
    rows: FloatMatrix,
    first_row: int,
    metric: float,
    found: Found,
) -> None:
    """Offer each query the rows that its scores do not rule out. Overwrites the scores."""
    for query in range(len(queries)):
        scores, point = all_scores[query], queries[query]
        if found.limits[query] == np.inf and len(rows) >= _LANES:
            # Measuring likely rows first brings the limit close to its final value at once.
            starts = _best_of_each_lane(scores)
            for lane in range(_LANES):
                row = simd.lane(starts, lane) + lane
                if scores[row] >= _least_score(squares[query], found.limits[query], unit):
                    offer(found, query, key_between(point, rows[row], metric), first_row + row)
                    scores[row] = np.nan
        least = _least_score(squares[query], found.limits[query], unit)
        for start in range(0, len(rows), _LANES):
            if start + _LANES <= len(rows):
                near = simd.bitmask(simd.load(scores, start, _LANES) >= least)
            else:
                near = (1 << len(rows) - start) - 1
            while near:
                row = start + simd.lowest_one(near)
                near &= near - 1
                if scores[row] >= least:
                    offer(found, query, key_between(point, rows[row], metric), first_row + row)
                    least = _least_score(squares[query], found.limits[query], unit)
