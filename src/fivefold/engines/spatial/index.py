"""Rows kept for exact neighbour queries.

Only the rows are stored. The structure that searches them is chosen by their shape and built at the first query.
"""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.blas import one_blas_thread
from fivefold.engines.spatial.distances import CODES, Metric, distances_from, largest_key_within, normalize
from fivefold.engines.spatial.found import NO_ROW, Found, sort_heaps
from fivefold.engines.spatial.postings import Postings
from fivefold.engines.spatial.products import Products
from fivefold.engines.spatial.scan import Scan
from fivefold.engines.spatial.tree_search import TreeSearch

Method = Literal["auto", "tree", "brute"]

_LARGEST_CELL = 1e140  # so that sums of squares do not overflow
_SMALL_CELL = 1e-60  # if all cells are smaller, they are magnified, so that squares do not underflow
_CELLS_OF_A_BLOCK = 2**17
_MOST_PLACES_OF_A_BLOCK = 2**20  # in its heaps
_FIRST_ROOM = 64  # for the rows within a radius; a query that has more is asked again


class Neighborhoods(NamedTuple):
    """Query i has `rows[starts[i] : starts[i + 1]]`, nearest first."""

    distances: NDArray[np.float64]
    rows: NDArray[np.int64]
    starts: NDArray[np.int64]


@dataclass(eq=False)
class NeighborIndex(Step):
    """Queries are a finite C-ordered or CSR matrix, or `None` for each of the rows themselves among the others."""

    _kind: ClassVar[str] = "neighbor_index"
    _version: ClassVar[int] = 1

    values: NDArray[Any]  # the rows, or their cells as in CSR; for cosine, of length 1
    columns: NDArray[np.int64] | None  # as in CSR, if sparse
    starts: NDArray[np.int64] | None
    n_columns: int
    exponent: int  # rows and queries are multiplied by this power of two
    metric: Metric | float  # or, for dense rows, another p of Minkowski's
    method: Method  # of searching dense rows

    @classmethod
    def of(cls, X: Any, metric: Metric | float, method: Method = "auto", n_threads: int = 1) -> "NeighborIndex":
        """Keep a copy of a C-ordered or CSR matrix."""
        is_dense = isinstance(X, np.ndarray)
        cells = X if is_dense else X.data
        values, largest = _copied(cells, X.dtype if is_dense and metric != "cosine" else np.float64, n_threads)
        if not math.isfinite(largest) or (largest > _LARGEST_CELL and metric != "cosine"):
            raise InputError(f"X holds {largest:.3g}, and distances need numbers up to {_LARGEST_CELL:g}; rescale it")
        exponent = -math.frexp(largest)[1] if largest < _SMALL_CELL and metric != "cosine" else 0
        columns, starts = (None, None) if is_dense else (X.indices.astype(np.int64), X.indptr.astype(np.int64))
        index = cls(values, columns, starts, X.shape[1], exponent, metric, method)
        index._standardize(index._matrix())
        return index

    @property
    def n_rows(self) -> int:
        return len(self.values) if self.starts is None else len(self.starts) - 1

    @property
    def _code(self) -> float:
        return CODES[self.metric] if isinstance(self.metric, str) else self.metric

    def nearest(self, X: Any, k: int, n_threads: int = 1) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distances and numbers of the k nearest rows, nearest first: (queries, k) each."""
        assert 0 < k <= self.n_rows - (X is None)
        queries = self._in_search_order(X, n_threads)
        keys, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def keep(block: NDArray[np.int64], found: Found) -> None:
            keys[block], rows[block] = found.keys.reshape(-1, k), found.rows.reshape(-1, k)

        self._search(X, queries, np.full(len(queries), k), None, keep, n_threads)
        return self._distances(keys), rows

    def within(self, X: Any, radius: float, n_threads: int = 1) -> Neighborhoods:
        """The rows at a distance of at most `radius`."""
        with np.errstate(over="ignore"):
            limit = largest_key_within(float(np.ldexp(float(radius), self.exponent)), self._code, self.n_columns)
        queries = self._in_search_order(X, n_threads)
        counts, parts = np.empty(len(queries), np.int64), []

        def keep_if_whole(block: NDArray[np.int64], found: Found) -> None:
            counts[block], is_whole = found.counts, found.counts <= _FIRST_ROOM
            taken = (found.rows != NO_ROW) & is_whole.repeat(_FIRST_ROOM)
            parts.append((block[is_whole], found.keys[taken], found.rows[taken]))

        self._search(X, queries, np.full(len(queries), _FIRST_ROOM), limit, keep_if_whole, n_threads)
        starts = np.concatenate([[0], np.cumsum(counts)])
        keys, rows = np.empty(starts[-1]), np.empty(starts[-1], np.int64)

        def place(block: NDArray[np.int64], found_keys: NDArray[np.float64], found_rows: NDArray[np.int64]) -> None:
            shifts = starts[block + 1] - np.cumsum(counts[block])
            places = np.arange(len(found_rows)) + shifts.repeat(counts[block])
            keys[places], rows[places] = found_keys, found_rows

        while parts:
            place(*parts.pop())
        if len(crowded := queries[counts[queries] > _FIRST_ROOM]):
            self._search(
                X, crowded, counts, limit, lambda block, found: place(block, found.keys, found.rows), n_threads
            )
        return Neighborhoods(self._distances(keys), rows, starts)

    def searcher(self, n_threads: int = 1) -> TreeSearch | Products | Scan | Postings:
        if "_searcher" not in vars(self):
            self._searcher = self._build(n_threads)
        return self._searcher

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    def _build(self, n_threads: int) -> TreeSearch | Products | Scan | Postings:
        rows, metric = self._matrix(), self._code
        if self.starts is not None:
            return Postings(rows, metric)
        if self.method == "tree" or (self.method == "auto" and self._suits_a_tree()):
            return TreeSearch(rows, metric, n_threads)
        if self.metric not in ("euclidean", "cosine"):
            return Scan(rows, metric)
        with one_blas_thread():
            return Products(rows, metric, n_threads)

    def _suits_a_tree(self) -> bool:
        """A tree needs about 2^columns rows to skip any. For Manhattan, its leaves alone beat a scan of narrow rows."""
        return self.n_columns <= (32 if self.metric == "manhattan" else max(math.log2(self.n_rows) - 5, 4))

    def _in_search_order(self, X: Any, n_threads: int) -> NDArray[np.int64]:
        """The queries' numbers. In a tree, those of one leaf go together, and find the same nodes in the cache."""
        searcher = self.searcher(n_threads)
        queries = np.arange(self.n_rows if X is None else X.shape[0])
        if not isinstance(searcher, TreeSearch) or len(queries) <= searcher.queries_of_a_block:
            return queries
        pieces = blocks(len(queries), 1 + _CELLS_OF_A_BLOCK // self.n_columns)
        leaves = parallel_map(lambda piece: searcher.leaves_of(self._points(X, queries[piece])), pieces, n_threads)
        return np.argsort(np.concatenate(leaves))

    def _search(
        self,
        X: Any,
        queries: NDArray[np.int64],
        room: NDArray[np.int64],
        limit: float | None,
        keep: Any,
        n_threads: int,
    ) -> None:
        """Call `keep(block, found)` for blocks of these queries, where query i may find `room[i]` rows."""
        searcher = self.searcher(n_threads)

        def search(piece: slice) -> None:
            block = queries[piece]
            found = Found.empty(room[block], block if X is None else np.full(len(block), NO_ROW), limit)
            searcher.search(self._points(X, block), found)
            sort_heaps(found.keys, found.rows, found.starts)
            keep(block, found)

        size = min(searcher.queries_of_a_block, _MOST_PLACES_OF_A_BLOCK // room.max(), -(-len(queries) // n_threads))
        with one_blas_thread() if isinstance(searcher, Products) else nullcontext():
            parallel_map(search, blocks(len(queries), max(int(size), 1)), n_threads)

    def _matrix(self) -> Any:
        if self.starts is None:
            return self.values
        return sparse.csr_array((self.values, self.columns, self.starts), (self.n_rows, self.n_columns))

    def _points(self, X: Any, chosen: NDArray[np.int64]) -> Any:
        """A float64 copy of some queries, in the form of the rows."""
        points = (self._matrix() if X is None else X)[chosen].astype(np.float64, copy=False)
        if isinstance(points, np.ndarray) != (self.starts is None):
            points = points.toarray() if self.starts is None else sparse.csr_array(points)
        if X is not None:
            self._standardize(points)
        return points

    def _standardize(self, rows: Any) -> None:
        if self.metric == "cosine":
            normalize(rows)
        elif self.exponent:
            cells = rows if isinstance(rows, np.ndarray) else rows.data
            with np.errstate(over="ignore"):
                np.ldexp(cells, self.exponent, out=cells)

    def _distances(self, keys: NDArray[np.float64]) -> NDArray[np.float64]:
        distances = distances_from(keys, self._code, self.n_columns)
        return np.ldexp(distances, -self.exponent) if self.exponent else distances

    def _check(self) -> None:
        is_order = type(self.metric) is float and self.metric > 1 and self.starts is None
        self._require(is_order or self.metric in get_args(Metric), "an unknown metric")
        self._require(self.method in get_args(Method), "an unknown method")
        self._require(type(self.n_columns) is int and self.n_columns > 0, "no columns")
        self._require(type(self.exponent) is int and 0 <= self.exponent <= 1074, "an exponent out of range")
        if self.starts is None or self.columns is None:
            self._require(self.starts is None and self.columns is None, "half of a sparse matrix")
            is_single = getattr(self.values, "dtype", None) == np.float32
            self._require_array("values", np.float32 if is_single else np.float64, (None, self.n_columns))
        else:
            self._require_array("values", np.float64, (None,))
            self._require_array("columns", np.int64, self.values.shape)
            self._require_array("starts", np.int64, (None,))
            starts, columns = self.starts, self.columns
            is_tiled = len(starts) and starts[0] == 0 and starts[-1] == len(columns)
            self._require(is_tiled and (starts[:-1] <= starts[1:]).all(), "rows that overlap")
            self._require(((columns >= 0) & (columns < self.n_columns)).all(), "a column out of range")
            self._require(self._matrix().has_canonical_format, "columns out of order")
        self._require(self.n_rows > 0, "no rows")
        self._require(_largest(self.values) <= _LARGEST_CELL, "a value too large or not finite")


def _largest(cells: NDArray[Any]) -> float:
    """In size; NaN if any cell is."""
    return float(np.maximum(cells.max(initial=0), -cells.min(initial=0)))


def _copied(cells: NDArray[Any], dtype: Any, n_threads: int) -> tuple[NDArray[Any], float]:
    """A copy and its largest cell, in one pass through memory."""
    copy = np.empty(cells.shape, dtype)
    source, target = cells.reshape(-1), copy.reshape(-1)

    def copy_part(part: slice) -> float:
        largest = []
        for block in blocks(part.stop - part.start, _CELLS_OF_A_BLOCK):
            target[part][block] = source[part][block]
            largest.append(_largest(source[part][block]))
        return _largest(np.array(largest))

    # Parts are long, so that two threads seldom wait for the same fresh page.
    return copy, _largest(np.array(parallel_map(copy_part, blocks(cells.size, 16 * _CELLS_OF_A_BLOCK), n_threads)))
