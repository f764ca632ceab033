"""Kernel functions K(x, z), and the sums Σ c K(x, z) over some centres z that fitting and predicting are made of.

Rows x are packed into tiles, with a row in each SIMD lane. Four centres at a time meet a tile in registers, and their
values are summed at once, never stored. A lane's arithmetic is its own, so no result depends on batches or threads.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.single_precision import single_exp2
from fivefold.core.spans import Float32Matrix, Float32s, Float64Matrix, Float64s, aligned_zeros, on_stack
from fivefold.core.threads import blocks, parallel_map

Array = NDArray[np.float64]

NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")
LINEAR, POLYNOMIAL, RBF, SIGMOID, PRECOMPUTED = range(5)
ASYMMETRY = 1e-4  # of the largest value: the most that rounding may leave in a kernel that the user computes

# A tile is two registers wide.
LANES = 16 if simd.HAS_AVX512 else 8
_SINGLE_LANES = 2 * LANES
_GROUP = 4
_GROUP_VALUES = _GROUP * LANES
_CELLS_IN_CACHE = 2**14  # of the centres that all the tiles meet before the next ones
_WORK_OF_A_THREAD = 2**22  # multiplications: several times the cost of starting one
_WORK_OF_A_CALL = 2**30  # after which Ctrl-C gets its turn
_COST_OF_A_VALUE = 16  # beside one multiplication a column
# A floor that keeps the values clear of denormal numbers, which are slow.
_LEAST_EXPONENT = -300.0


class Function(NamedTuple):
    """x·z, (gamma x·z + coef0)^degree, exp(-gamma ‖x - z‖²) or tanh(gamma x·z + coef0)."""

    kind: int
    gamma: float
    coef0: float
    degree: int


def _tiled(rows: NDArray[Any], lanes: int, dtype: Any) -> NDArray[Any]:
    """(tiles, columns * lanes), with zeros after the last row."""
    whole, rest = divmod(len(rows), lanes)
    tiles = aligned_zeros((whole + (rest > 0), rows.shape[1], lanes), dtype)
    tiles[:whole] = rows[: whole * lanes].reshape(whole, lanes, rows.shape[1]).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = rows[whole * lanes :].T
    return tiles.reshape(len(tiles), rows.shape[1] * lanes)


def _share_out(run: Callable[[slice], None], tiles: NDArray[Any], lanes: int, n_centres: int, n_threads: int) -> None:
    work = n_centres * (tiles.size + len(tiles) * lanes * _COST_OF_A_VALUE)
    n_threads = max(1, min(n_threads, work // _WORK_OF_A_THREAD))
    n_parts = max(4 * n_threads if n_threads > 1 else 1, work // _WORK_OF_A_CALL)
    parallel_map(run, blocks(len(tiles), 1 + len(tiles) // n_parts), n_threads)


class Tiles:
    """Rows, ready to meet any centres in float64. Distances come from differences, so they are right anywhere."""

    def __init__(self, function: Function, rows: NDArray[Any], n_threads: int) -> None:
        self.function, self.n_rows, self.n_threads = function, len(rows), n_threads
        self.tiles = _tiled(rows, LANES, np.float64)

    def values(self, centres: Array) -> Array:
        """K, as (centres, rows)."""
        return self._run(centres, np.empty((0, 0)), len(centres))

    def sums(self, centres: Array, coefficients: Array) -> Array:
        """`coefficients` @ K, as (outputs, rows)."""
        return self._run(centres, np.ascontiguousarray(coefficients), len(coefficients))

    def _run(self, centres: Array, coefficients: Array, n_outputs: int) -> Array:
        out = np.zeros((n_outputs, len(self.tiles) * LANES))

        def run(part: slice) -> None:
            _add_sums(self.function, self.tiles, part.start, part.stop, centres, coefficients, out)

        _share_out(run, self.tiles, LANES, len(centres), self.n_threads)
        return out[:, : self.n_rows]


def lifted(rows: Array, gamma: float) -> NDArray[np.float32]:
    """Rows u, scaled so that the RBF kernel is 2^(u·v - ‖u‖²/2 - ‖v‖²/2), with -‖u‖²/2 as one more column."""
    result = np.empty((len(rows), rows.shape[1] + 1), np.float32)
    scaled = np.multiply(rows, np.sqrt(2 * gamma / np.log(2)), out=result[:, :-1], casting="same_kind")
    result[:, -1] = -0.5 * np.einsum("ij,ij->i", scaled, scaled, dtype=np.float64)
    return result


class SingleTiles:
    """`lifted` rows, for sums of the RBF kernel in float32: some four times as fast, and right only near the origin."""

    def __init__(self, rows: NDArray[np.float32], n_threads: int) -> None:
        self.n_rows, self.n_threads = len(rows), n_threads
        self.tiles = _tiled(rows, _SINGLE_LANES, np.float32)

    def sums(self, centres: NDArray[np.float32], coefficients: Array) -> Array:
        out, factors = np.empty(len(self.tiles) * _SINGLE_LANES), np.zeros(len(centres) + _GROUP, np.float32)
        factors[: len(centres)] = coefficients

        def run(part: slice) -> None:
            _write_single_sums(self.tiles, part.start, part.stop, centres, factors, out)

        _share_out(run, self.tiles, _SINGLE_LANES, len(centres) // 2, self.n_threads)
        return out[: self.n_rows]


def squared_lengths(rows: Any) -> Array:
    return np.einsum("ij,ij->i", rows, rows) if isinstance(rows, np.ndarray) else rows.power(2).sum(axis=1)


def diagonal(function: Function, rows: Any) -> Array:
    """A bound on the size of K(x, x), and so of every value."""
    if function.kind in (RBF, SIGMOID):
        return np.ones(rows.shape[0])
    squares = squared_lengths(rows)
    return squares if function.kind == LINEAR else (function.gamma * squares + abs(function.coef0)) ** function.degree


@inline
def _group(centres: Any, first: int) -> Any:
    """Four centres, the last repeated if they run out."""
    last = len(centres) - 1
    return centres[first], centres[min(first + 1, last)], centres[min(first + 2, last)], centres[min(first + 3, last)]


@inline
def _add_square(difference: Any, total: Any) -> Any:
    return simd.multiply_add(difference, difference, total)


@subkernel
def _measure_group(by_distance: bool, tile: Float64s, centres: Float64Matrix, first: int, out: Float64s) -> None:
    """Write the squared distances, or the products, of a tile's rows and four centres."""
    p, q, r, s = _group(centres, first)
    a = b = c = d = simd.splat(0.0, LANES)
    if by_distance:
        for column in range(len(p)):
            x = simd.load(tile, column * LANES, LANES)
            a, b = _add_square(x - p[column], a), _add_square(x - q[column], b)
            c, d = _add_square(x - r[column], c), _add_square(x - s[column], d)
    else:
        for column in range(len(p)):
            x = simd.load(tile, column * LANES, LANES)
            a, b = simd.multiply_add(x, p[column], a), simd.multiply_add(x, q[column], b)
            c, d = simd.multiply_add(x, r[column], c), simd.multiply_add(x, s[column], d)
    simd.store(out, 0, a)
    simd.store(out, LANES, b)
    simd.store(out, 2 * LANES, c)
    simd.store(out, 3 * LANES, d)


@inline
def value_of(function: Any, measure: Any) -> Any:
    """K from `LANES` squared distances if it is the RBF kernel, or else from products."""
    if function.kind == RBF:
        return simd.exp(max(measure * -function.gamma, _LEAST_EXPONENT))
    if function.kind == LINEAR:
        return measure
    base = measure * function.gamma + function.coef0
    if function.kind == SIGMOID:
        return 1.0 - 2.0 / (simd.exp(min(2.0 * base, -_LEAST_EXPONENT)) + 1.0)
    power = simd.splat(1.0, LANES)
    for _ in range(function.degree):
        power = power * base
    return power


@inline
def _add_group(values: Any, first: int, stop: int, coefficients: Any, at: int, out: Any) -> None:
    for centre in range(first, first if len(coefficients) else stop):
        simd.store(out[centre], at, simd.load(values, (centre - first) * LANES, LANES))
    for output in range(len(coefficients)):
        total, factors = simd.load(out[output], at, LANES), coefficients[output][first:]
        for place in range(_GROUP):
            if first + place < stop:
                total = simd.multiply_add(simd.load(values, place * LANES, LANES), factors[place], total)
        simd.store(out[output], at, total)


@kernel
def _add_sums(
    function: Function,
    tiles: Float64Matrix,
    start: int,
    stop: int,
    centres: Float64Matrix,
    coefficients: Float64Matrix,
    out: Float64Matrix,
) -> None:
    """Add `coefficients` @ K to the columns of `out` for some tiles. Empty `coefficients` stand for the identity."""
    values, at_once = on_stack(_GROUP_VALUES, np.float64), _GROUP * (1 + _CELLS_IN_CACHE // (_GROUP * centres.shape[1]))
    for first_in_cache in range(0, len(centres), at_once):
        for tile in range(start, stop):
            for first in range(first_in_cache, min(first_in_cache + at_once, len(centres)), _GROUP):
                _measure_group(function.kind == RBF, tiles[tile], centres, first, values)
                for at in range(0, _GROUP_VALUES, LANES):
                    simd.store(values, at, value_of(function, simd.load(values, at, LANES)))
                _add_group(values, first, min(first + _GROUP, len(centres)), coefficients, tile * LANES, out)


@kernel
def _write_single_sums(
    tiles: Float32Matrix, start: int, stop: int, centres: Float32Matrix, coefficients: Float32s, out: Float64s
) -> None:
    """Rows and centres are `lifted`. `coefficients` go on with zeros to the end of the last group."""
    n_columns = centres.shape[1] - 1
    for index in range(start, stop):
        tile, total = tiles[index], simd.splat(0.0, _SINGLE_LANES)
        own = simd.load(tile, n_columns * _SINGLE_LANES, _SINGLE_LANES)
        for first in range(0, len(centres), _GROUP):
            p, q, r, s = _group(centres, first)
            a, b, c, d = own + p[n_columns], own + q[n_columns], own + r[n_columns], own + s[n_columns]
            for column in range(n_columns):
                x = simd.load(tile, column * _SINGLE_LANES, _SINGLE_LANES)
                a, b = simd.multiply_add(x, p[column], a), simd.multiply_add(x, q[column], b)
                c, d = simd.multiply_add(x, r[column], c), simd.multiply_add(x, s[column], d)
            part = simd.multiply_add(single_exp2(b), coefficients[first + 1], single_exp2(a) * coefficients[first])
            part = simd.multiply_add(single_exp2(c), coefficients[first + 2], part)
            total += simd.convert(simd.multiply_add(single_exp2(d), coefficients[first + 3], part), np.float64)
        simd.store(out, index * _SINGLE_LANES, total)
