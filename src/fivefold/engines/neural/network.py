"""How a network lies in memory.

Layer 0 is the input. Each layer's units are followed by a constant 1, so that the biases are one more row of weights.
All the weights are one flat array, in which each row is padded with zeros to whole vectors.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.spans import Float32s, Int64s, aligned_zeros
from fivefold.engines.neural.lanes import LANES

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "silu")
IDENTITY, LOGISTIC, TANH, RELU, SILU = range(5)

Matrix = NDArray[np.float32]


class Network(NamedTuple):
    activation: int  # of the hidden layers
    sizes: Int64s  # the units of each layer
    widths: Int64s  # those, padded
    steps: Int64s  # from one row's units to the next's: room for the constant too
    unit_starts: Int64s  # the sum of the earlier layers' steps
    weight_starts: Int64s  # of the (sizes[l] + 1, widths[l + 1]) matrix that leaves layer l; the last is the total


class Batch(NamedTuple):
    """A number for each unit and row. Those of layer l are a (capacity, steps[l]) matrix."""

    capacity: int
    units: Float32s
    slopes: Float32s  # of each hidden unit, by its weighted sum
    deltas: Float32s  # the slope of the loss, by each unit's weighted sum


def new_network(sizes: Sequence[int], activation: str) -> Network:
    units = np.array(sizes, np.int64)
    widths, steps = -(-units // LANES) * LANES, (units // LANES + 1) * LANES
    unit_starts, weight_starts = np.cumsum([0, *steps]), np.cumsum([0, *((units[:-1] + 1) * widths[1:])])
    return Network(ACTIVATIONS.index(activation), units, widths, steps, unit_starts, weight_starts)


def new_batch(network: Network, capacity: int) -> Batch:
    return Batch(capacity, *aligned_zeros((3, capacity * int(network.unit_starts[-1])), np.float32))


def units_of(network: Network, batch: Batch, layer: int) -> Matrix:
    """A (capacity, size) view."""
    start, stop = network.unit_starts[layer : layer + 2] * batch.capacity
    return batch.units[start:stop].reshape(batch.capacity, -1)[:, : network.sizes[layer]]


def unpacked(network: Network, weights: NDArray[Any]) -> list[NDArray[Any]]:
    """A view of the (inputs + 1, outputs) matrix between each two layers, with the biases last."""
    return [
        weights[start:stop].reshape(-1, network.widths[layer])[:, : network.sizes[layer]]
        for layer, (start, stop) in enumerate(pairwise(network.weight_starts), 1)
    ]


def packed(network: Network, matrices: Sequence[NDArray[Any]]) -> Float32s:
    weights = aligned_zeros(int(network.weight_starts[-1]), np.float32)
    for view, matrix in zip(unpacked(network, weights), matrices, strict=True):
        view[:] = matrix
    return weights


def random_weights(network: Network, random: np.random.Generator) -> Float32s:
    """Uniform, with a spread that keeps the variance of signals alike from layer to layer (Glorot and Bengio, 2010)."""
    gain = 2 if network.activation == LOGISTIC else 6
    shapes = pairwise(network.sizes)
    return packed(network, [random.uniform(-1, 1, (m + 1, n)) * np.sqrt(gain / (m + n)) for m, n in shapes])
