"""The rows of all the nodes at one depth of a growing tree, and how they move to the next."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import bit_length, clear, copy
from fivefold.core.spans import Float64s, Int32Matrix, Int32s, Int64s, on_stack

POSITION = 2**32 - 1  # a sort key is a code, shifted up by 32 bits, and a position
EVERY_CODE = -1  # in place of a cut: a branch for each code
# A row whose value is unknown goes down every branch, in parts. Dropping the smallest bounds the work.
MOST_PARTS = 100


class Layer(NamedTuple):
    """Parts of rows, node after node."""

    starts: Int64s  # of each node, with one more at the end
    rows: Int32s
    parts: Float64s  # 1 for a whole row
    labels: Int32s
    weights: Float64s  # the row's, times the part


class Splits(NamedTuple):
    """An entry for each node that splits."""

    nodes: Int64s
    columns: Int64s
    cuts: Int32s  # the last code of the first of two branches, or EVERY_CODE


class Branches(NamedTuple):
    """An entry for each node of the next layer: its parent, and the range of its known codes."""

    parents: Int64s
    lowest: Int32s
    highest: Int32s


def class_counts(layer: Layer, n_classes: int) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    """The weight of each class present in each node: where the nodes start, the classes, and their weights."""
    starts, labels, counts = np.zeros_like(layer.starts), np.empty_like(layer.labels), np.empty_like(layer.weights)
    _count(layer, np.zeros(n_classes), starts, labels, counts)
    return starts, labels[: starts[-1]].copy(), counts[: starts[-1]].copy()


@kernel
def _count(layer: Layer, totals: Float64s, starts: Int64s, labels: Int32s, counts: Float64s) -> None:
    """Writes the last three, as `class_counts` returns them. `totals` is zeros by class, before and after."""
    end = 0
    for node in range(len(starts) - 1):
        for index in range(layer.starts[node], layer.starts[node + 1]):
            if totals[layer.labels[index]] == 0:
                labels[end] = layer.labels[index]
                end += 1
            totals[layer.labels[index]] += layer.weights[index]
        for cell in range(starts[node], end):
            counts[cell], totals[labels[cell]] = totals[labels[cell]], 0.0
        starts[node + 1] = end


def next_layer(
    layer: Layer,
    codes: NDArray[np.int32],
    unknown: NDArray[np.int32],
    splits: Splits,
    n_branches: NDArray[np.int32],
    n_unknown: NDArray[np.int32],
) -> tuple[Layer, Branches]:
    """Send the rows down the splits, which have so many branches and rows whose code is the column's `unknown`."""
    sizes, n_children = np.diff(layer.starts)[splits.nodes], int(n_branches.sum())
    room = int(sizes.sum() + n_unknown @ np.minimum(n_branches, MOST_PARTS, dtype=np.int64))
    starts = np.zeros(n_children + 1, np.int64)
    below = Layer(starts, np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32), np.empty(room))
    branches = Branches(np.empty(n_children, np.int64), *np.empty((2, n_children), np.int32))
    keys, spare = np.empty((2, sizes.max()), np.int64)
    _distribute(layer, codes, unknown, splits, keys, spare, below, branches)
    return Layer(starts, *(array[: starts[-1]] for array in below[1:])), branches  # type: ignore[arg-type]


@inline
def _append(layer: Layer, index: int, share: float, below: Layer, end: int) -> int:
    below.rows[end], below.labels[end] = layer.rows[index], layer.labels[index]
    below.parts[end], below.weights[end] = share * layer.parts[index], share * layer.weights[index]
    return end + 1


@kernel
def _distribute(
    layer: Layer,
    codes: Int32Matrix,
    unknown: Int32s,
    splits: Splits,
    keys: Int64s,
    spare: Int64s,
    below: Layer,
    branches: Branches,
) -> None:
    """Writes `below` and `branches`. `keys` and `spare` are room to sort the rows of one node."""
    child, end = 0, 0
    for split in range(len(splits.nodes)):
        node, column, cut = splits.nodes[split], splits.columns[split], splits.cuts[split]
        first, size = layer.starts[node], layer.starts[node + 1] - layer.starts[node]
        n_known, known_weight = 0, 0.0
        for position in range(size):
            code = codes[column, layer.rows[first + position]]
            if code == unknown[column]:
                keys[size - 1 - (position - n_known)] = position
            else:
                keys[n_known] = (np.int64(code if cut == EVERY_CODE else code > cut) << 32) | position
                n_known, known_weight = n_known + 1, known_weight + layer.weights[first + position]
        sort_by_code(keys[:n_known], spare)
        place = 0
        while place < n_known:
            branch, weight, lowest, highest = keys[place] >> 32, 0.0, POSITION, 0
            while place < n_known and keys[place] >> 32 == branch:
                index = first + (keys[place] & POSITION)
                code = codes[column, layer.rows[index]]
                weight, lowest, highest = weight + layer.weights[index], min(lowest, code), max(highest, code)
                place, end = place + 1, _append(layer, index, 1.0, below, end)
            share = weight / known_weight
            if share * MOST_PARTS >= 1:
                for other in range(n_known, size):
                    if share * layer.parts[first + keys[other]] * MOST_PARTS >= 1:
                        end = _append(layer, first + keys[other], share, below, end)
            branches.parents[child], branches.lowest[child], branches.highest[child] = node, lowest, highest
            child += 1
            below.starts[child] = end


@subkernel
def sort_by_code(keys: Int64s, spare: Int64s) -> None:
    """A stable sort on the upper halves of keys whose lower halves ascend: by insertion if few, else by radix."""
    size = len(keys)
    if size <= 24:
        for index in range(1, size):
            key, place = keys[index], index
            while place > 0 and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
        return
    lowest, highest = keys[0], keys[0]
    for index in range(size):
        lowest, highest = min(lowest, keys[index]), max(highest, keys[index])
    lowest &= ~POSITION
    n_bits, widest = bit_length((highest - lowest) >> 32), min(11, bit_length(size) + 1)
    n_passes = (n_bits + widest - 1) // widest
    width = (n_bits + n_passes - 1) // max(n_passes, 1)
    places, mask = on_stack(2048, np.int32)[: 1 << width], (1 << width) - 1
    source, target = keys, spare[:size]
    for number in range(n_passes):
        shift, end = 32 + number * width, 0
        clear(places)
        for index in range(size):
            places[((source[index] - lowest) >> shift) & mask] += 1
        for digit in range(len(places)):
            places[digit], end = end, end + places[digit]
        for index in range(size):
            digit = ((source[index] - lowest) >> shift) & mask
            target[places[digit]] = source[index]
            places[digit] += 1
        source, target = target, source
    if n_passes & 1:
        copy(source, keys)
