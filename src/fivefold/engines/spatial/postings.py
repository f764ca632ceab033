"""Search among sparse rows, through the list of the rows that use each column (an inverted index).

With t the term of the metric, key(q, x) = Σ t(q) + Σ t(x) − Σ [t(q) + t(x) − t(q − x)], and the last sum, the overlap,
runs only over the columns that both use. The subtraction cancels, so this serves only to rule rows out. A query costs
the length of its columns' lists, plus one step for each row.
"""

from typing import Any

import numpy as np

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s
from fivefold.engines.spatial.distances import (
    MANHATTAN,
    UNDERFLOW,
    SparseLines,
    rounding_of,
    sparse_key_between,
    term,
)
from fivefold.engines.spatial.found import NO_ROW, Found, offer, precedes


class Postings:
    def __init__(self, rows: Any, metric: float) -> None:
        self._rows, self._columns, self._metric = SparseLines.of(rows), SparseLines.of(rows.tocsc()), metric
        self._sizes = (abs(rows) if metric == MANHATTAN else rows.power(2)).sum(axis=1)
        self._longest = int(np.diff(rows.indptr).max())
        self.queries_of_a_block = int(np.clip(2**28 // (rows.nnz + rows.shape[0]), 4, 256))

    def search(self, queries: Any, found: Found) -> None:
        overlaps = np.zeros(len(self._sizes))
        lines, likely = SparseLines.of(queries), Found.empty(np.diff(found.starts), found.own_rows, None)
        _search(lines, self._rows, self._columns, self._sizes, self._longest, self._metric, overlaps, likely, found)


@kernel
def _search(
    queries: SparseLines,
    rows: SparseLines,
    columns: SparseLines,
    sizes: Float64s,
    longest: int,
    metric: float,
    overlaps: Float64s,
    likely: Found,
    found: Found,
) -> None:
    """`sizes` holds Σ t(x) for each row, and `longest` the most cells of any. `overlaps` is zero before and after.

    `likely` collects the rows with the lowest bounds. Once they are measured, hardly any other needs to be.
    """
    for query in range(len(found.limits)):
        size = 0.0
        for cell in range(queries.starts[query], queries.starts[query + 1]):
            a, column = queries.values[cell], queries.places[cell]
            size += term(a, metric)
            for at in range(columns.starts[column], columns.starts[column + 1]):
                b = columns.values[at]
                overlaps[columns.places[at]] += abs(a) + abs(b) - abs(a - b) if metric == MANHATTAN else 2 * a * b
        certain = 1 - rounding_of(longest + queries.starts[query + 1] - queries.starts[query])
        bounds = overlaps
        for row in range(len(sizes)):
            bounds[row] = certain * (size + sizes[row]) - overlaps[row] - UNDERFLOW
            if bounds[row] <= min(likely.limits[query], found.limits[query]):
                offer(likely, query, bounds[row], row)
        for place in range(likely.starts[query], likely.starts[query + 1]):
            row = likely.rows[place]
            if row != NO_ROW:
                offer(found, query, sparse_key_between(queries, query, rows, row, metric), row)
        for row in range(len(sizes)):
            if not bounds[row] > found.limits[query]:  # overflow gives NaN, which rules nothing out
                was_likely = precedes(bounds[row], row, likely.limits[query], likely.last_rows[query] + 1)
                if not was_likely:
                    offer(found, query, sparse_key_between(queries, query, rows, row, metric), row)
            overlaps[row] = 0.0
