"""The information gain of every column at every node of a layer.

With f(x) = x log x, a set of weight N and class weights c has N H = f(N) - sum f(c). So a gain is a sum of such terms,
and moving a row across a threshold changes only a few of them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import clear
from fivefold.core.spans import Bytes, Float64Matrix, Float64s, Int32Matrix, Int32s, Int64s
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.rules.layer import EVERY_CODE, POSITION, Layer, sort_by_code

TIE = 1e-9  # closer gains, or weights, are equal, so that rounding does not choose between them
_CELLS_A_CALL = 2**17
_MOST_TABULATED = 2**20


class Questions(NamedTuple):
    """What a node may ask, by column."""

    codes: Int32Matrix  # (columns, rows)
    n_codes: Int32s
    unknown: Int32s  # the code of the rows that go down every branch, or -1
    by_threshold: Bytes  # otherwise there is a branch for each code
    n_classes: int
    min_branch: float  # the weight that at least two branches must have


class Scores(NamedTuple):
    """Each is (columns, nodes). Information is in nats a row."""

    gain: Float64Matrix  # minus infinity if the column cannot split the node
    split_information: Float64Matrix
    cut: Int32Matrix
    n_branches: Int32Matrix
    n_unknown: Int32Matrix


class _Scratch(NamedTuple):
    codes: Int32s  # these three list a node's known rows, or groups of like rows, in the order of their codes
    labels: Int32s
    weights: Float64s
    keys: Int64s
    spare: Int64s
    table: Float64s
    below: Float64s  # these three are by class; the first two are zero between uses
    above: Float64s
    terms: Float64s


def x_log_x_table(total_weight: float) -> NDArray[np.float64]:
    """For whole numbers, which most counts are."""
    counts = np.arange(min(int(total_weight), _MOST_TABULATED) + 1.0)
    return counts * np.log(np.maximum(counts, 1))


def score_columns(
    questions: Questions, layer: Layer, nodes: NDArray[np.int64], known: NDArray[np.float64], n_threads: int
) -> Scores:
    """`known` is the `x_log_x_table`."""
    shape, sizes = (len(questions.codes), len(nodes)), np.diff(layer.starts)[nodes]
    scores = Scores(np.full(shape, -np.inf), np.ones(shape), *np.zeros((3, *shape), np.int32))
    size = int(sizes.max())

    def score(columns: slice) -> None:
        cells = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
        sorting = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(2 * size + 16)
        scratch = _Scratch(*cells, *sorting, *np.zeros((3, questions.n_classes)))
        _score(questions, columns.start, columns.stop, layer, nodes, known, scratch, scores)

    parallel_map(score, blocks(shape[0], 1 + _CELLS_A_CALL // int(sizes.sum())), n_threads)
    return scores


@inline
def _f(x: float, known: Float64s) -> float:
    whole = int(x)
    if whole == x and 0 <= whole < len(known):
        return known[whole]
    return x * math.log(x) if x > 0 else 0.0


@kernel
def _score(
    questions: Questions,
    first: int,
    stop: int,
    layer: Layer,
    nodes: Int64s,
    known: Float64s,
    scratch: _Scratch,
    scores: Scores,
) -> None:
    """Writes the `scores` of the columns from `first` to `stop`, at each of the `nodes`. Overwrites `scratch`."""
    for column in range(first, stop):
        for slot in range(len(nodes)):
            n_cells, n_unknown, unknown_weight = _list_cells(questions, column, layer, nodes[slot], scratch)
            if n_cells == 0 or scratch.codes[0] == scratch.codes[n_cells - 1]:
                continue
            weight, class_terms = 0.0, 0.0
            for cell in range(n_cells):
                scratch.above[scratch.labels[cell]] += scratch.weights[cell]
                weight += scratch.weights[cell]
            cut, n_branches, cost = EVERY_CODE, 2, 0.0
            if questions.by_threshold[column]:
                # Quinlan's floor keeps a threshold from peeling off a row or two at a time.
                floor = max(questions.min_branch, min(0.1 * weight / questions.n_classes, 25.0))
                left, branch_terms, cut, cost = _best_threshold(scratch, n_cells, weight, floor - TIE, known)
            else:
                left, branch_terms, n_branches = _every_code(scratch, n_cells, questions.min_branch - TIE, known)
            for cell in range(min(n_cells, questions.n_classes)):
                label = scratch.labels[cell] if n_cells < questions.n_classes else cell
                class_terms += _f(scratch.above[label], known)
                scratch.above[label] = scratch.below[label] = 0.0
            # Only the known rows gain, and the unknown ones count as one more branch (Quinlan, 1993, chapter 3).
            total = weight + unknown_weight
            scores.gain[column, slot] = (_f(weight, known) - class_terms - left - cost) / total
            scores.split_information[column, slot] = (
                _f(total, known) - branch_terms - _f(unknown_weight, known)
            ) / total
            scores.cut[column, slot], scores.n_branches[column, slot] = cut, n_branches
            scores.n_unknown[column, slot] = n_unknown


@subkernel
def _list_cells(
    questions: Questions, column: int, layer: Layer, node: int, scratch: _Scratch
) -> tuple[int, int, float]:
    """Fill the scratch's list; return its length, and the number and weight of the unknown rows."""
    first, stop = layer.starts[node], layer.starts[node + 1]
    rows, labels, weights = layer.rows[first:stop], layer.labels[first:stop], layer.weights[first:stop]
    codes, n_classes = questions.codes[column], questions.n_classes
    n_cells, n_unknown, unknown_weight = 0, 0, 0.0
    is_counted = questions.n_codes[column] * n_classes <= 2 * len(rows) + 16  # a small table is quicker than a sort
    table = scratch.table[: questions.n_codes[column] * n_classes if is_counted else 0]
    clear(table)
    for position in range(len(rows)):
        code = np.int64(codes[rows[position]])
        if code == questions.unknown[column]:
            n_unknown, unknown_weight = n_unknown + 1, unknown_weight + weights[position]
        elif is_counted:
            table[code * n_classes + labels[position]] += weights[position]
        else:
            scratch.keys[n_cells] = (code << 32) | position
            n_cells += 1
    if is_counted:
        for level in range(questions.n_codes[column]):
            for label in range(n_classes):
                if table[level * n_classes + label] > 0:
                    scratch.codes[n_cells], scratch.labels[n_cells] = level, label
                    scratch.weights[n_cells] = table[level * n_classes + label]
                    n_cells += 1
    else:
        sort_by_code(scratch.keys[:n_cells], scratch.spare)
        for cell in range(n_cells):
            position = scratch.keys[cell] & POSITION
            scratch.codes[cell], scratch.labels[cell] = scratch.keys[cell] >> 32, labels[position]
            scratch.weights[cell] = weights[position]
    return n_cells, n_unknown, unknown_weight


@inline
def _every_code(scratch: _Scratch, n_cells: int, floor: float, known: Float64s) -> tuple[float, float, int]:
    """The sum of N H over the branches (infinite unless two reach the floor), that of f(N), and their number."""
    class_terms, branch_terms, n_branches, n_heavy, start, weight = 0.0, 0.0, 0, 0, 0, 0.0
    for cell in range(n_cells):
        scratch.below[scratch.labels[cell]] += scratch.weights[cell]
        weight += scratch.weights[cell]
        if cell + 1 == n_cells or scratch.codes[cell + 1] != scratch.codes[cell]:
            for member in range(start, cell + 1):
                class_terms += _f(scratch.below[scratch.labels[member]], known)
                scratch.below[scratch.labels[member]] = 0.0
            branch_terms += _f(weight, known)
            n_branches, n_heavy, start, weight = n_branches + 1, n_heavy + (weight >= floor), cell + 1, 0.0
    return branch_terms - class_terms if n_heavy >= 2 else math.inf, branch_terms, n_branches


@inline
def _best_threshold(
    scratch: _Scratch, n_cells: int, total: float, floor: float, known: Float64s
) -> tuple[float, float, int, float]:
    """The least sum of N H over two sides, that of f(N), the cut, and the cost of naming it among those tried."""
    class_terms, n_classes = 0.0, len(scratch.terms)
    for cell in range(min(n_cells, n_classes)):
        scratch.terms[scratch.labels[cell] if n_cells < n_classes else cell] = 0.0
    for cell in range(min(n_cells, n_classes)):
        label = scratch.labels[cell] if n_cells < n_classes else cell
        class_terms -= scratch.terms[label]  # a class may come up twice
        scratch.terms[label] = _f(scratch.above[label], known)
        class_terms += scratch.terms[label]
    least, best_terms, cut, n_tried, weight = math.inf, 0.0, 0, 0, 0.0
    for cell in range(n_cells - 1):
        label = scratch.labels[cell]
        weight += scratch.weights[cell]
        scratch.below[label] += scratch.weights[cell]
        terms = _f(scratch.below[label], known) + _f(scratch.above[label] - scratch.below[label], known)
        class_terms += terms - scratch.terms[label]
        scratch.terms[label] = terms
        if scratch.codes[cell] != scratch.codes[cell + 1] and floor <= weight <= total - floor:
            n_tried += 1
            branch_terms = _f(weight, known) + _f(total - weight, known)
            if branch_terms - class_terms < least - TIE * total:
                least, best_terms, cut = branch_terms - class_terms, branch_terms, scratch.codes[cell]
    return least, best_terms, cut, math.log(max(n_tried, 1))
