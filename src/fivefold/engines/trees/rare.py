"""Rare features: those that are zero in nearly every row, as words and one-hot columns are.

Only their other cells are stored, by column and again by row, so time and memory go by the number of those. What a
node's zeros add up to is the node's total less those cells.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import where
from fivefold.core.spans import Float64Matrix, Float64s, Int32s, Int64s
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.bin_edges import bins_of_sorted

COST_OF_A_LOOKUP = 12  # by `rare_code`, in cells of a column read in order

_FULLEST = 0.1  # the share of a rare feature's cells that are not zero
_FEWEST_FEATURES = 32  # with fewer, or fewer than half of all, every feature is stored in full
_SAMPLED_ROWS = 256
_CELLS_A_TASK = 2**19
_VALUES_A_BIN, _BINS_IN_ANY_CASE = 8, 16  # a bin for every value would make histograms as long as the data


class Rare(NamedTuple):
    usual: Int32s  # by feature: the code of zero; or 0, if the feature is stored in full
    column_starts: Int64s  # by feature, into the next two, where its cells stand in the order of their codes
    rows: Int32s
    column_codes: Int32s
    row_starts: Int64s  # by row, into the next two, where its cells stand in the order of their features
    features: Int32s
    row_codes: Int32s

    @classmethod
    def none(cls, n_features: int) -> "Rare":
        no_starts, no_cells = np.zeros(0, np.int64), np.zeros(0, np.int32)
        return cls(np.zeros(n_features, np.int32), no_starts, no_cells, no_cells, no_starts, no_cells, no_cells)

    @property
    def n_rows(self) -> int:
        """0 if no feature is rare."""
        return max(len(self.row_starts) - 1, 0)


class Cells(NamedTuple):
    """Those that are not zero, row by row."""

    rows: Int32s
    features: Int32s
    values: Float64s


@inline
def rare_code(rare: Rare, row: int, feature: int) -> int:
    at, length = rare.row_starts[row], rare.row_starts[row + 1] - rare.row_starts[row]
    while length > 1:
        at, length = where(rare.features[at + (length >> 1)] <= feature, at + (length >> 1), at), length - (length >> 1)
    return rare.row_codes[at] if length and rare.features[at] == feature else rare.usual[feature]


def find_rare(
    X: Any, categorical: NDArray[np.bool_], weights: NDArray[np.float64] | None, n_threads: int
) -> tuple[NDArray[np.bool_], Cells] | None:
    """Which features are rare, and their cells in the rows that have weight. Dense and CSR input give the same."""
    (n_rows, n_features), candidates = X.shape, ~categorical
    needed = max(_FEWEST_FEATURES, n_features / 2)
    if isinstance(X, np.ndarray) and candidates.sum() >= needed:
        sample = X[np.random.default_rng(0).integers(n_rows, size=_SAMPLED_ROWS)] if n_rows > _SAMPLED_ROWS else X
        candidates &= np.count_nonzero(sample, axis=0) <= 2.5 * _FULLEST * len(sample)
    if candidates.sum() < needed:
        return None
    rows, features, values = _cells_of(X, candidates, n_threads)
    counts = np.bincount(features, minlength=n_features)
    is_rare = candidates & (counts <= _FULLEST * n_rows)
    if is_rare.sum() < needed:
        return None
    is_rare[counts.argmax()] &= not is_rare.all()  # the growers need one feature in full
    kept = is_rare[features] if weights is None else is_rare[features] & (weights > 0)[rows]
    return is_rare, Cells(rows[kept].astype(np.int32), features[kept].astype(np.int32), values[kept].astype(np.float64))


def _cells_of(X: Any, wanted: NDArray[np.bool_], n_threads: int) -> tuple[NDArray[Any], ...]:
    if not isinstance(X, np.ndarray):
        stored = X.data != 0
        return (
            np.arange(X.shape[0], dtype=np.int32).repeat(np.diff(X.indptr))[stored],
            X.indices[stored],
            X.data[stored],
        )

    def places_in(rows: slice) -> NDArray[np.intp]:
        return np.flatnonzero((X[rows] != 0) & wanted) + rows.start * X.shape[1]

    places = np.concatenate(parallel_map(places_in, blocks(len(X), 1 + _CELLS_A_TASK // X.shape[1]), n_threads))
    return *np.divmod(places, X.shape[1]), X.take(places)


def code_rare(
    is_rare: NDArray[np.bool_],
    cells: Cells,
    n_rows: int,
    weights: NDArray[np.float64] | None,
    max_bins: int | None,
    fewest_rows: int,
) -> tuple[Rare, NDArray[np.int64], NDArray[np.float64]]:
    """With each feature's number of codes; and their least and greatest values, as two rows.

    A feature with fewer cells than `fewest_rows` counts as all zeros.
    """
    counts = np.bincount(cells.features, minlength=len(is_rare))
    if fewest_rows > 1:
        kept = (counts >= fewest_rows)[cells.features]
        cells, counts = (
            Cells(cells.rows[kept], cells.features[kept], cells.values[kept]),
            counts * (counts >= fewest_rows),
        )
    row_starts = np.searchsorted(cells.rows, np.arange(n_rows + 1, dtype=np.int32))
    rows, column_codes, row_codes = np.empty((3, len(cells.rows)), np.int32)
    column_starts = np.append(0, np.cumsum(counts))
    rare = Rare(is_rare.astype(np.int32), column_starts, rows, column_codes, row_starts, cells.features, row_codes)
    in_order = np.argsort(cells.values)
    by_column = np.empty(len(in_order), np.int64)
    _group_by_feature(np.roll(in_order, np.isnan(cells.values).sum()), cells.features, column_starts.copy(), by_column)
    sizes = _most_bins(cells, by_column, len(is_rare), max_bins) if max_bins else counts + 1
    edges, room = np.empty((2, len(in_order) + 2 * len(is_rare))), counts.max() + 1
    weights = np.ones(n_rows) if weights is None else weights / weights.max()
    scratch = np.empty((3, room)), np.empty(room, np.int64)
    n_codes = _code_columns(cells, by_column, weights, float(weights.sum()), *scratch, rare, sizes, edges)
    return rare, sizes, edges[:, :n_codes]


def _most_bins(cells: Cells, by_column: NDArray[np.int64], n_features: int, max_bins: int) -> NDArray[np.int64]:
    """By each feature's distinct values and not its cells, so that repeating a row does what a weight does."""
    values, features = cells.values[by_column], cells.features[by_column]
    is_new = ((values[1:] != values[:-1]) | (features[1:] != features[:-1])) & ~np.isnan(values[1:])
    n_distinct = np.bincount(features[1:][is_new], minlength=n_features)
    n_distinct[features[:1]] += ~np.isnan(values[:1])
    return np.minimum(np.maximum(n_distinct // _VALUES_A_BIN, _BINS_IN_ANY_CASE), max_bins)


@kernel
def _group_by_feature(cells: Int64s, features: Int32s, starts: Int64s, grouped: Int64s) -> None:
    """A stable counting sort. Overwrites `starts`."""
    for index in range(len(cells)):
        feature = features[cells[index]]
        grouped[starts[feature]] = cells[index]
        starts[feature] += 1


@kernel
def _code_columns(
    cells: Cells,
    by_column: Int64s,
    weights: Float64s,
    total_weight: float,
    scratch: Float64Matrix,
    ends: Int64s,
    rare: Rare,
    sizes: Int64s,
    edges: Float64Matrix,
) -> int:
    """Fill `rare` and `edges`, and count the codes. `sizes` holds each feature's most bins, and then its codes.

    `by_column` lists each feature's cells by their values, with the missing first.
    """
    values, masses, n_codes = scratch[0], scratch[1], 0
    for feature in range(len(sizes)):
        if not rare.usual[feature]:
            continue
        start, stop = rare.column_starts[feature], rare.column_starts[feature + 1]
        n_values, n_negative, zeros = 0, 0, total_weight
        for at in range(start, stop):
            value, row = cells.values[by_column[at]], cells.rows[by_column[at]]
            place = n_values + (value > 0)  # leaves a place for zero
            values[place], masses[place], rare.rows[at], zeros = value, weights[row], row, zeros - weights[row]
            n_values, n_negative = n_values + (value == value), n_negative + (value < 0)
        values[n_negative], masses[n_negative] = 0.0, max(zeros, 0.0)
        edges[0, n_codes] = edges[1, n_codes] = np.nan
        end = n_codes + 1 + min(sizes[feature], n_values + 1)
        low, high = edges[0][n_codes + 1 : end], edges[1][n_codes + 1 : end]
        sizes[feature] = 1 + bins_of_sorted(values[: n_values + 1], masses, scratch[2], ends, low, high)
        n_codes, code = n_codes + sizes[feature], 0
        for at in range(start, stop):
            value = cells.values[by_column[at]]
            while value == value and (code == 0 or high[code - 1] < value):
                code += 1
            rare.column_codes[at] = rare.row_codes[by_column[at]] = code
        while high[rare.usual[feature] - 1] < 0:
            rare.usual[feature] += 1
    return n_codes
