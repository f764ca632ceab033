"""Coordinate descent on an `l1_quadratic.Problem` whose H = AᵀA + diag(ridges) is too large to form.

A holds some of X's columns, centred, weighted and of length 1. Keeping the image A (x - x₀) makes a coordinate's step
cost two readings of its column (Friedman, Hastie and Tibshirani, 2010). Every few sweeps the iterates are extrapolated
(Anderson acceleration: Bertrand and Massias, 2021).

Memory bounds the speed, so dense columns are copied as float32. That blurs H but not the gradient at x₀: the error is
a millionth of the step, and the caller's next step mends it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.core import deadline, simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float32Matrix, Float32s, Float64s, Int32s, Int64s, aligned_empty
from fivefold.core.threads import parallel_map
from fivefold.engines.linear.design import Array, Design, round_up, shards
from fivefold.engines.linear.rows import Rows
from fivefold.engines.optimize.l1_quadratic import Problem

_SWEEPS_AN_EXTRAPOLATION = 5
_LANES = 32  # several registers, which hides the latency of each sum
_ROWS_AT_ONCE = 16  # a cache line of each copied column


class _State(NamedTuple):
    """By coordinate."""

    x: Float64s
    ridges: Float64s
    lengths: Float64s  # of X's columns, before they were scaled to 1


class _SparseColumns(NamedTuple):
    """Not centred: a column of A is the stored one less its mean times the roots of the weights."""

    values: Float64s
    starts: Int64s
    rows: Int32s
    means: Float64s


class Columns:
    def __init__(self, design: Design, shares: Array, means: Array, lengths: Array) -> None:
        """`shares` are weights that sum to 1. The means and lengths are those of the shifted and centred columns."""
        self._design, self._roots, self._means, self._lengths = design, np.sqrt(shares), means, lengths
        self._inverses = np.divide(1, lengths, np.zeros(len(lengths)), where=lengths > 0)
        if design.is_sparse:
            rows = design.rows
            X = sparse.csr_array((rows.values, design.X.indices, design.X.indptr), design.X.shape).tocsc()
            values = X.data * self._roots[X.indices] * np.repeat(self._inverses, np.diff(X.indptr))
            indices = X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False)
            self._sparse = _SparseColumns(values, *indices, means * self._inverses)
        else:
            # Columns are copied when first wanted. Room that is never written takes no memory.
            self._dense = aligned_empty((design.n_columns, round_up(design.n_rows, _LANES)), np.float32)
            self._slots = np.full(design.n_columns, -1)

    def minimize(
        self, columns: NDArray[np.intp], problem: Problem, ridge: float, slack: float, limit: int
    ) -> tuple[Array, bool]:
        """Sweep until no gradient breaks its condition by over `slack`, or `limit` times. Returns x, and whether that
        was met. The arguments and x are in the units of X."""
        lengths, inverses, n_rows = self._lengths[columns], self._inverses[columns], self._design.n_rows
        scaled = Problem(
            problem.start * lengths, problem.gradient * inverses, problem.thresholds * inverses, problem.floors
        )
        state = _State(scaled.start.copy(), ridge * inverses * inverses, lengths)
        sweep: Any
        source: Any
        if self._design.is_sparse:
            sweep, source, image = _sweep_sparse, (self._sparse, columns), np.zeros(n_rows + 1)
        else:
            sweep, source = _sweep_dense, (self._dense, self._slots_of(columns))
            image = aligned_empty(self._dense.shape[1], np.float32)
            image[:] = 0
        history = [(state.x.copy(), image.copy())]
        for _ in range(limit):
            is_met = sweep(*source, scaled, state, image) <= slack
            if is_met or deadline.expired():
                break
            history.append((state.x.copy(), image.copy()))
            if len(history) > _SWEEPS_AN_EXTRAPOLATION:
                history = [min(history[-1], _extrapolated(history), key=lambda one: self._value(scaled, state, *one))]
                state.x[:], image[:] = history[0]
        return state.x * inverses, is_met

    def _value(self, problem: Problem, state: _State, x: Array, image: Any) -> float:
        if not np.all(x >= problem.floors):
            return np.inf
        move, image = x - problem.start, image.astype(np.float64)
        square = image @ image - (2 * image[-1] ** 2 if self._design.is_sparse else 0)
        penalty = problem.thresholds @ (np.abs(x) - np.abs(problem.start))
        return float(move @ (problem.gradient + state.ridges * move / 2) + square / 2 + penalty)

    def _slots_of(self, columns: NDArray[np.intp]) -> NDArray[np.int64]:
        design, new, first = self._design, columns[self._slots[columns] < 0], self._slots.max() + 1
        self._slots[new], copies = first + np.arange(len(new)), self._dense[first : first + len(new)]
        copies[:, design.n_rows :] = 0
        by_column = new, self._means[new], self._inverses[new]

        def copy(shard: slice) -> None:
            _copy_columns(design.rows, shard.start, shard.stop, self._roots, *by_column, copies)

        parallel_map(copy, shards(design.n_rows, 8 * copies.size, 1), design.n_threads)
        return self._slots[columns]


def _extrapolated(history: list[tuple[Array, Any]]) -> tuple[Array, Any]:
    """The mix of the iterates, with shares that sum to 1, for which the same mix of their steps is shortest."""
    points, images = (np.array(part, np.float64) for part in zip(*history, strict=True))
    steps = np.diff(points, axis=0)
    products = steps @ steps.T
    try:
        shares = np.linalg.solve(products + 1e-10 * products.trace() * np.eye(len(steps)), np.ones(len(steps)))
    except np.linalg.LinAlgError:
        return history[-1]
    shares /= shares.sum()
    return shares @ points[1:], shares @ images[1:]


@kernel
def _copy_columns(
    rows: Rows,
    start: int,
    stop: int,
    roots: Float64s,
    columns: Int64s,
    means: Float64s,
    inverses: Float64s,
    copies: Float32Matrix,
) -> None:
    """Write these rows of A's columns, each column to a row of `copies`."""
    for first in range(start, stop, _ROWS_AT_ONCE):
        for place in range(len(columns)):
            cells, shift = rows.values[columns[place] :], rows.shift[columns[place]]
            for row in range(first, min(first + _ROWS_AT_ONCE, stop)):
                copies[place, row] = (cells[row * rows.n_columns] - shift - means[place]) * roots[row] * inverses[place]


@inline
def _step(problem: Problem, state: _State, j: int, product: float) -> tuple[float, float]:
    """Minimise over xⱼ, given its column's product with the image. Returns the move, and the gradient behind it."""
    x, curvature, threshold = state.x[j], 1 + state.ridges[j], problem.thresholds[j]
    pull = curvature * x - (problem.gradient[j] + product + state.ridges[j] * (x - problem.start[j]))
    state.x[j] = max((pull - min(max(pull, -threshold), threshold)) / curvature, problem.floors[j])
    return state.x[j] - x, abs(state.x[j] - x) * curvature * state.lengths[j]


@kernel
def _sweep_dense(copies: Float32Matrix, slots: Int64s, problem: Problem, state: _State, image: Float32s) -> float:
    """Update `state.x` and `image`. Returns the largest gradient behind a move."""
    largest = 0.0
    for j in range(len(slots)):
        column, sums = copies[slots[j]], simd.splat(np.float32(0), _LANES)
        upcoming = copies[slots[min(j + 1, len(slots) - 1)]]
        for at in range(0, len(image), _LANES):
            simd.prefetch(upcoming, at)
            simd.prefetch(upcoming, at + _LANES // 2)
            sums = simd.multiply_add(simd.load(column, at, _LANES), simd.load(image, at, _LANES), sums)
        move, gradient = _step(problem, state, j, np.float64(simd.total(sums)))
        largest = max(largest, gradient)
        for at in range(0, len(image) if move != 0 else 0, _LANES):
            simd.store(image, at, simd.multiply_add(simd.load(column, at, _LANES), move, simd.load(image, at, _LANES)))
    return largest


@kernel
def _sweep_sparse(stored: _SparseColumns, columns: Int64s, problem: Problem, state: _State, image: Float64s) -> float:
    """As `_sweep_dense`. The image is not centred, and its mean is in its last place."""
    largest, last = 0.0, len(image) - 1
    for j in range(len(columns)):
        start, stop, mean = stored.starts[columns[j]], stored.starts[columns[j] + 1], stored.means[columns[j]]
        product = -mean * image[last]
        for at in range(start, stop):
            product += stored.values[at] * image[stored.rows[at]]
        move, gradient = _step(problem, state, j, product)
        largest = max(largest, gradient)
        image[last] += move * mean
        for at in range(start, stop if move != 0 else start):
            image[stored.rows[at]] += move * stored.values[at]
    return largest
