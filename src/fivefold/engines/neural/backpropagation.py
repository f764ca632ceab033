"""Gradient descent on batches of rows, by backpropagation (Rumelhart, Hinton and Williams, 1986).

With δ the slope of the loss by a layer's weighted sums, the layer below has δ' = (δ Wᵀ) f', and W's gradient is h'ᵀ δ.
A team of threads shares a batch twice: by row for the forward and backward passes, then by weight for the gradient
and the update. No sum is split between threads, so their number changes no bit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import draw
from fivefold.core.simd import copy, load, store
from fivefold.core.spans import Float32Matrix, Float32s, Float64s, Int64s, aligned_zeros
from fivefold.core.team import Member, run_team, wait_for_team
from fivefold.core.threads import blocks
from fivefold.engines.neural.forward import forward, start_of
from fivefold.engines.neural.lanes import LANES
from fivefold.engines.neural.network import Batch, Network, new_batch, packed, unpacked
from fivefold.engines.neural.objectives import row_loss
from fivefold.engines.neural.product import TILE_ROWS, multiply
from fivefold.engines.neural.updates import ADD_UP, AVERAGE, FIRST_MOMENT, WEIGHTS, Rule, update

_GRADIENT_ROWS = 24 * TILE_ROWS  # few enough to be still in the cache for their update

# Work is counted in rows times weights.
_WORK_OF_A_CALL = 2**32  # between looks at the clock
_LEAST_WORK_OF_A_THREAD = 2**19  # in a batch
_LEAST_WORK_FOR_A_TEAM = 2**23  # in a call
_MOST_DENSIFIED_CELLS = 2**22


class Examples(NamedTuple):
    X: Float32Matrix  # outside kernels, it may be a CSR matrix
    targets: Float32Matrix
    weights: Float64s
    loss: int

    def take(self, rows: NDArray[np.int64]) -> "Examples":
        return Examples(self.X[rows], self.targets[rows], self.weights[rows], self.loss)


class Descent:
    """Holds the weights, the optimiser's memory of earlier steps, and the room to work in."""

    def __init__(self, network: Network, weights: Float32s, batch_size: int, n_threads: int) -> None:
        self.network, self.batch_size, self.n_steps = network, batch_size, 0
        self.memory = aligned_zeros((4, len(weights)), np.float32)
        self.memory[[WEIGHTS, AVERAGE]] = weights
        self._batch = new_batch(network, batch_size)
        self._n_threads = max(1, min(n_threads, batch_size * len(weights) // _LEAST_WORK_OF_A_THREAD))
        turned = network.sizes[2:] * network.widths[1:-1]
        scratch = max(_GRADIENT_ROWS * network.widths[1:].max(), turned.max(initial=0))
        self._scratch = aligned_zeros((self._n_threads, int(scratch)), np.float32)
        self._penalised = packed(network, [_all_but_last_row(matrix) for matrix in unpacked(network, weights)]) > 0

    def epoch(self, examples: Examples, order: NDArray[np.int64], rule: Rule, seed: int) -> float:
        """Take a step for each batch of the rows in `order`, until the deadline. Return the mean objective."""
        losses, capacity = np.empty(len(order)), self._batch.capacity
        is_dense, rows_of_a_call = isinstance(examples.X, np.ndarray), _WORK_OF_A_CALL // self.memory.shape[1]
        if not is_dense:
            rows_of_a_call = min(rows_of_a_call, _MOST_DENSIFIED_CELLS // examples.X.shape[1])
        for part in blocks(len(order), capacity * (1 + rows_of_a_call // capacity)):
            if is_dense:
                self._run(examples, order[part], rule, seed, losses[part])
            else:
                some: Any = examples.take(order[part])
                self._run(some._replace(X=some.X.toarray()), np.arange(len(some.weights)), rule, seed, losses[part])
            if rule.method != ADD_UP and deadline.expired():
                break
        penalty = np.square(self.memory[WEIGHTS][self._penalised], dtype=np.float64).sum()
        return float(losses[: part.stop].sum() / part.stop + 0.5 * rule.l2 * penalty)

    def gradient(self, examples: Examples, weights: Any, l2: float, dropout: float = 0.0) -> tuple[float, Float64s]:
        """The mean objective of all the rows at these weights, and its gradient. Any dropout repeats its draws."""
        self.memory[WEIGHTS], self.memory[FIRST_MOMENT], self.n_steps = weights, 0, 0
        n_rows = len(examples.weights)
        value = self.epoch(examples, np.arange(n_rows), Rule(ADD_UP, l2=l2, dropout=dropout), 0)
        return value, self.memory[FIRST_MOMENT].astype(np.float64) * (self._batch.capacity / n_rows)

    def _run(self, examples: Examples, order: NDArray[np.int64], rule: Rule, seed: int, losses: Float64s) -> None:
        def work(member: Member) -> None:
            room = self._batch, self._scratch[member.rank]
            _descend(member, self.network, self.memory, *room, examples, order, rule, self.n_steps, seed, losses)

        run_team(work, self._n_threads if len(order) * self.memory.shape[1] >= _LEAST_WORK_FOR_A_TEAM else 1)
        self.n_steps += -(-len(order) // self._batch.capacity)


def _all_but_last_row(matrix: NDArray[Any]) -> NDArray[np.bool_]:
    return np.arange(len(matrix))[:, None] < len(matrix) - 1


@inline
def _share(member: Member, length: int) -> tuple[int, int]:
    """This member's part of a range, in whole tiles."""
    tiles = (length + TILE_ROWS - 1) // TILE_ROWS
    start, stop = tiles * member.rank // member.size, tiles * (member.rank + 1) // member.size
    return start * TILE_ROWS, min(stop * TILE_ROWS, length)


@subkernel
def _backward(network: Network, weights: Float32s, batch: Batch, first: int, n_rows: int, turned: Float32s) -> None:
    """From the deltas of the scores, fill in those of the hidden layers. Overwrites `turned` with each Wᵀ."""
    deltas = batch.deltas
    for layer in range(len(network.sizes) - 2, 0, -1):
        here, above = start_of(network, batch, layer, first), start_of(network, batch, layer + 1, first)
        size, width, step = network.sizes[layer], network.widths[layer], network.steps[layer]
        fan_out, width_above, step_above = network.sizes[layer + 1], network.widths[layer + 1], network.steps[layer + 1]
        matrix = weights[network.weight_starts[layer] :]
        for corner in range(0, width, LANES):  # a cache line of each row of Wᵀ at a time
            for output in range(fan_out):
                for unit in range(corner, corner + LANES):
                    turned[output * width + unit] = matrix[unit * width_above + output] if unit < size else 0.0
        multiply(deltas[above:], step_above, 1, turned, width, deltas[here:], step, n_rows, fan_out, width)
        for row in range(n_rows):
            for at in range(here + row * step, here + row * step + width, LANES):
                store(deltas, at, load(deltas, at, LANES) * load(batch.slopes, at, LANES))


@subkernel
def _step(
    member: Member,
    network: Network,
    memory: Float32Matrix,
    batch: Batch,
    n_rows: int,
    rule: Rule,
    step: int,
    sums: Float32s,
) -> None:
    """Update this member's rows of each matrix. A short batch takes a short step, so that every row counts alike."""
    scale, fullness = 1 / batch.capacity, n_rows / batch.capacity
    for layer in range(len(network.sizes) - 1):
        fan_in, width, start = network.sizes[layer], network.widths[layer + 1], network.weight_starts[layer]
        units = batch.units[start_of(network, batch, layer, 0) :]
        deltas = batch.deltas[start_of(network, batch, layer + 1, 0) :]
        first, last = _share(member, fan_in + 1)
        for unit in range(first, last, _GRADIENT_ROWS):
            count = min(_GRADIENT_ROWS, last - unit)
            multiply(
                units[unit:],
                1,
                network.steps[layer],
                deltas,
                network.steps[layer + 1],
                sums,
                width,
                count,
                n_rows,
                width,
            )
            biases = min(count, fan_in - unit) * width  # where they begin, if they are here: they are not penalised
            at = start + unit * width
            update(rule, step, sums[0:biases], scale, rule.l2 * fullness, rule.decay, memory, at)
            update(rule, step, sums[biases : count * width], scale, 0.0, 0.0, memory, at + biases)


@kernel
def _descend(
    member: Member,
    network: Network,
    memory: Float32Matrix,
    batch: Batch,
    scratch: Float32s,
    examples: Examples,
    order: Int64s,
    rule: Rule,
    step: int,
    seed: int,
    losses: Float64s,
) -> None:
    """Overwrites `memory`, `batch`, this member's own `scratch`, and the weighted loss of each row in `order`."""
    top = len(network.sizes) - 1
    for begin in range(0, len(order), batch.capacity):
        step += 1
        n_rows = min(batch.capacity, len(order) - begin)
        first, last = _share(member, n_rows)
        for row in range(first, last):
            copy(examples.X[order[begin + row]], batch.units[start_of(network, batch, 0, row) :])
        forward(network, memory[WEIGHTS], batch, first, last - first, rule.dropout, draw(seed, step))
        for row in range(first, last):
            at, example = start_of(network, batch, top, row), order[begin + row]
            scores, targets = batch.units[at : at + network.sizes[top]], examples.targets[example]
            losses[begin + row] = row_loss(examples.loss, scores, targets, examples.weights[example], batch.deltas[at:])
        _backward(network, memory[WEIGHTS], batch, first, last - first, scratch)
        wait_for_team(member)
        _step(member, network, memory, batch, n_rows, rule, step, scratch)
        wait_for_team(member)
