"""One pass of the perceptron's rule over the rows, for one class against the rest.

A step touches only a row's cells that are not zero. So what concerns every weight is put off: the L2 penalty shrinks a
common factor, the L1 penalty is a debt that a weight pays when next touched (Langford, Li and Zhang, 2009), and
the sum of the weights over time is kept as corrections (Daumé, 2006).
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.random import below
from fivefold.core.spans import Float64Matrix, Float64s, Floats, Int32s, Int64s

# The rows of a `state`. Each has the intercept last.
WEIGHTS, TOTAL, L1_OWED, LONGEST_SURVIVOR = range(4)

_LANES = 8
_LEAST_FACTOR = 1e-4


class Table(NamedTuple):
    """As CSR. A dense matrix has no `starts` or `columns`."""

    cells: Floats
    starts: Int64s
    columns: Int32s
    labels: Int32s
    weights: Float64s

    @classmethod
    def of(cls, X: Any, labels: Int32s, weights: Float64s) -> "Table":
        if isinstance(X, np.ndarray):
            return cls(X.ravel(), np.empty(0, np.int64), np.empty(0, np.int32), labels, weights)
        return cls(X.data, X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False), labels, weights)


class Steps(NamedTuple):
    rate: float
    intercept_rate: float
    shrinkage: float  # multiplies the weights at each row
    l1: float  # is taken off their size
    has_pocket: bool


@kernel
def shuffle(order: Int64s, seed: int) -> None:
    """Fisher and Yates's."""
    for last in range(len(order) - 1, 0, -1):
        other = below(seed, last, last + 1)
        order[last], order[other] = order[other], order[last]


@inline
def _dot(table: Table, start: int, stop: int, weights: Float64s) -> float:
    if len(table.starts):
        total = 0.0
        for at in range(start, stop):
            total += table.cells[at] * weights[table.columns[at]]
        return total
    cells, sums = table.cells[start:stop], simd.splat(0.0, _LANES)
    for at in range(0, len(cells), _LANES):
        sums += simd.convert(simd.load_rest(cells, at, _LANES), np.float64) * simd.load_rest(weights, at, _LANES)
    return simd.total(sums)


@inline
def _settle(state: Float64Matrix, factor: float, factors: float, debt: float) -> None:
    """Apply what was put off. `factors` is the sum of the factor over the rows since this was last done."""
    for column in range(state.shape[1] - 1):
        state[TOTAL, column] += factors * state[WEIGHTS, column]
        state[WEIGHTS, column] *= factor
        state[L1_OWED, column] += debt


@kernel
def learn_pass(table: Table, order: Int64s, positive: int, steps: Steps, state: Float64Matrix) -> float:
    """Update `state`. Return the weighted sum of the margins on the wrong side."""
    weights, width = state[WEIGHTS], state.shape[1] - 1
    factor, factors, debt, loss = 1.0, 0.0, 0.0, 0.0
    run = longest_run = 0
    for place in range(len(order)):
        row = order[place]
        start, stop = (
            (table.starts[row], table.starts[row + 1]) if len(table.starts) else (row * width, (row + 1) * width)
        )
        ahead = order[min(place + 8, len(order) - 1)]
        simd.prefetch(table.cells, table.starts[ahead] if len(table.starts) else ahead * width)
        sign = 1.0 if table.labels[row] == positive else -1.0
        margin = sign * (factor * _dot(table, start, stop, weights[0:width]) + weights[width])
        if margin <= 0 and steps.has_pocket and run > longest_run:
            longest_run = run
            for column in range(width + 1):
                state[LONGEST_SURVIVOR, column] = weights[column] * (factor if column < width else 1.0)
        factor, debt, run = factor * steps.shrinkage, debt + steps.l1, run + 1
        if factor < _LEAST_FACTOR:
            _settle(state, factor, factors, debt)
            factor, factors, debt = 1.0, 0.0, 0.0
        push = 0.0
        if not margin > 0:
            push = sign * table.weights[row]
            loss, run = loss - margin * table.weights[row], 0
            weights[width] += steps.intercept_rate * push
        stride = push * steps.rate / factor
        for at in range(start, stop if push or steps.l1 else start):
            column = table.columns[at] if len(table.starts) else at - start
            new = weights[column] + stride * table.cells[at]
            if steps.l1 and table.cells[at]:
                paid = min(abs(new), (state[L1_OWED, column] + debt) / factor)
                new -= paid if new > 0 else -paid
                state[L1_OWED, column] = -debt
            state[TOTAL, column] -= (new - weights[column]) * factors
            weights[column] = new
        factors += factor
        state[TOTAL, width] += weights[width]
    _settle(state, factor, factors, debt)
    return loss
