"""The forward pass: each layer is h = f(h' W + b) of the one before, and the last, the scores, has no f."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import draw
from fivefold.core.simd import convert, exp, load, store, where
from fivefold.core.spans import Float32s, on_stack, reinterpret
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.neural.lanes import LANES, filled, fused
from fivefold.engines.neural.network import IDENTITY, RELU, SILU, TANH, Batch, Network, new_batch, units_of
from fivefold.engines.neural.product import TILE_ROWS, multiply
from fivefold.engines.spatial.distances import SparseLines

LARGEST_INPUT = 1e18  # leaves sums room in float32
_BLOCK_ROWS = 32 * TILE_ROWS
_WORK_OF_A_TASK = 2**25
_SATURATED = 30.0


def scores_of(network: Network, weights: Float32s, X: Any, n_threads: int) -> NDArray[np.float64]:
    """The last layer for each row of a dense or CSR matrix, whose cells are clipped to ±LARGEST_INPUT."""
    scores, lines, work = np.empty((X.shape[0], network.sizes[-1])), None, len(weights)
    if not isinstance(X, np.ndarray):
        lines = SparseLines.of(X.astype(np.float64, copy=False))
        work -= (X.shape[1] - X.nnz // X.shape[0]) * network.widths[1]

    def score(task: slice) -> None:
        rows, out = X[task] if lines is None else lines, scores[task]
        batch = new_batch(network, min(_BLOCK_ROWS, len(out)))
        inputs, outputs = units_of(network, batch, 0), units_of(network, batch, len(network.sizes) - 1)
        for block in blocks(len(out), _BLOCK_ROWS):
            n_rows = block.stop - block.start
            if isinstance(rows, np.ndarray):
                rows[block].clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs[:n_rows])
                forward(network, weights, batch, 0, n_rows, 0.0, 0)
            else:
                _forward_sparse(network, weights, batch, rows, task.start + block.start, n_rows)
            out[block] = outputs[:n_rows]

    parallel_map(score, blocks(len(scores), _BLOCK_ROWS * (1 + _WORK_OF_A_TASK // _BLOCK_ROWS // work)), n_threads)
    return scores


@inline
def start_of(network: Network, batch: Batch, layer: int, row: int) -> int:
    """Where a row of a layer begins in each of a batch's arrays."""
    return network.unit_starts[layer] * batch.capacity + row * network.steps[layer]


@inline
def _activated(activation: int, sums: Any) -> tuple[Any, Any]:
    """The activation function, and its slope."""
    if activation == RELU:
        return max(sums, 0.0), where(sums > 0.0, filled(1), 0.0)
    if activation == IDENTITY:
        return sums, filled(1)
    stretch = 2.0 if activation == TANH else 1.0  # tanh x = 2 logistic(2 x) - 1
    logistic = 1.0 / (1.0 + exp(convert(min(max(sums * -stretch, -_SATURATED), _SATURATED), np.float64)))
    units = convert(logistic * stretch - (stretch - 1.0), np.float32)
    if activation == SILU:  # x logistic(x) (Elfwing and others, 2018)
        return sums * units, units * (1.0 + sums * (1.0 - units))
    return units, (1.0 - units) * (units + (stretch - 1.0))


@inline
def _dropout_factors(dropout: float, seed: int, position: int) -> Any:
    """0 for a dropped unit; for the others, what keeps the mean as it was (Srivastava and others, 2014)."""
    bits = on_stack(4, np.int64)
    for word in range(4):
        bits[word] = draw(seed, position + word)
    draws = convert(load(reinterpret(bits, np.uint16), 0, LANES), np.float32)
    return where(draws < dropout * 2**16, 0.0, filled(1 / (1 - dropout)))


@kernel
def forward(
    network: Network, weights: Float32s, batch: Batch, first: int, n_rows: int, dropout: float, seed: int
) -> None:
    """From the inputs of `n_rows` rows from `first` on, fill in their other units and their slopes."""
    _fill_layers(network, weights, batch, first, n_rows, dropout, seed, False)


@kernel
def _forward_sparse(
    network: Network, weights: Float32s, batch: Batch, rows: SparseLines, first: int, n_rows: int
) -> None:
    """As `forward`, for the rows from `first` on: the same sums in the same order, less their zeros."""
    width = network.widths[1]
    for row in range(n_rows):
        for unit in range(0, width, LANES):
            sums = filled(0)
            for at in range(rows.starts[first + row], rows.starts[first + row + 1]):
                value = np.float32(min(max(rows.values[at], -LARGEST_INPUT), LARGEST_INPUT))
                sums = fused(value, load(weights, rows.places[at] * width + unit, LANES), sums)
            biases = load(weights, network.sizes[0] * width + unit, LANES)
            store(batch.units, start_of(network, batch, 1, row) + unit, sums + biases)
    _fill_layers(network, weights, batch, 0, n_rows, 0.0, 0, True)


@subkernel
def _fill_layers(
    network: Network,
    weights: Float32s,
    batch: Batch,
    first: int,
    n_rows: int,
    dropout: float,
    seed: int,
    has_first_sums: bool,
) -> None:
    units, last = batch.units, len(network.sizes) - 1
    for layer in range(1, last + 1):
        below, here = start_of(network, batch, layer - 1, first), start_of(network, batch, layer, first)
        fan_in, step_below = network.sizes[layer - 1], network.steps[layer - 1]
        width, step = network.widths[layer], network.steps[layer]
        if layer > 1 or not has_first_sums:
            for row in range(n_rows):
                units[below + row * step_below + fan_in] = 1.0
            matrix = weights[network.weight_starts[layer - 1] :]
            multiply(units[below:], step_below, 1, matrix, width, units[here:], step, n_rows, fan_in + 1, width)
        for row in range(n_rows if layer < last else 0):
            for at in range(here + row * step, here + row * step + width, LANES):
                values, slopes = _activated(network.activation, load(units, at, LANES))
                if dropout > 0:
                    factors = _dropout_factors(dropout, seed, at)
                    values, slopes = values * factors, slopes * factors
                store(units, at, values)
                store(batch.slopes, at, slopes)
