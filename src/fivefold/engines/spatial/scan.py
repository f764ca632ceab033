"""Search by measuring every row: for wide rows under the distances that no product bounds closely."""

from typing import Any

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, FloatMatrix
from fivefold.core.threads import blocks
from fivefold.engines.spatial.distances import key_between
from fivefold.engines.spatial.found import Found, offer

_CELLS_OF_A_CALL = 2**20


class Scan:
    queries_of_a_block = 32  # they stay in the cache while the rows pass once

    def __init__(self, rows: Any, metric: float) -> None:
        self._rows, self._metric = rows, metric

    def search(self, queries: Any, found: Found) -> None:
        for block in blocks(len(self._rows), 1 + _CELLS_OF_A_CALL // self._rows.shape[1]):
            _offer_all(queries, self._rows[block], block.start, self._metric, found)


@kernel
def _offer_all(queries: Float64Matrix, rows: FloatMatrix, first_row: int, metric: float, found: Found) -> None:
    for row in range(len(rows)):
        for query in range(len(queries)):
            key = key_between(queries[query], rows[row], metric)
            if key <= found.limits[query]:
                offer(found, query, key, first_row + row)
