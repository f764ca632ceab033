"""Contingency tables, and the conditional mutual information that chooses the edges of TAN and of a network.

    N I(A; B | G) = Σ N(g, a, b) log( N(g, a, b) N(g) / (N(g, a) N(g, b)) )

is the log-likelihood that A gains from having B as a parent besides G.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s, Int32Matrix, Int32s, Int64s
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.bayes.posterior import Array

_WORK_A_CALL = 2**21


class Coded(NamedTuple):
    """A table of states. A cell that equals its column's size is missing."""

    codes: NDArray[np.int32]  # (columns, rows)
    sizes: NDArray[np.int64]
    weights: Array

    def table(self, groups: NDArray[np.int32], n_groups: int, column: int) -> Array:
        """The weight in each group and state, with the missing last: (n_groups, size + 1)."""
        counts = np.empty((n_groups, self.sizes[column] + 1))
        _tally(groups, self.codes[column], counts.shape[1], self.weights, counts.reshape(-1))
        return counts

    def joint(self, columns: Sequence[int]) -> Array:
        """The weight in each combination of states, over the rows that have them all: an axis for each column."""
        codes, shape = self.codes[columns], self.sizes[columns]
        is_whole = (codes < shape[:, None]).all(axis=0)
        cells = np.ravel_multi_index(tuple(codes), shape, mode="clip")
        return np.asarray(np.bincount(cells, self.weights * is_whole, shape.prod()), np.float64).reshape(shape)

    def groups(self, columns: Sequence[int]) -> tuple[NDArray[np.int32], int]:
        """A number for each row's states in some columns that have no missing cell, and how many there can be."""
        groups = np.zeros(self.codes.shape[1], np.int32)
        for column in columns:
            groups *= int(self.sizes[column])
            groups += self.codes[column]
        return groups, math.prod(int(self.sizes[column]) for column in columns)

    def information(self, column: int, others: Any, groups: NDArray[np.int32], n_groups: int, n_threads: int) -> Array:
        """N I(column; other | groups) for each of the `others`, over the rows that have both."""
        size, gains = int(self.sizes[column]), np.zeros(len(others))
        others, keys = np.asarray(others, np.int64), groups * (size + 1) + self.codes[column]

        def measure(some: slice) -> None:
            width = int(self.sizes[others[some]].max()) + 1
            scratch = np.empty(n_groups * (size + 1) * width), np.empty(width)
            _information(keys, n_groups, size, *self, others[some], *scratch, gains[some])

        parallel_map(measure, blocks(len(others), 1 + _WORK_A_CALL // len(keys)), n_threads)
        return gains


@kernel
def _tally(keys: Int32s, codes: Int32s, width: int, weights: Float64s, counts: Float64s) -> None:
    """Overwrites `counts`, a flat (keys, width) table, with the weight of each pair of a key and a code."""
    for cell in range(len(counts)):
        counts[cell] = 0.0
    whole = len(keys) - len(keys) % 4
    for row in range(0, whole, 4):  # loads first: see `core.simd`
        a, b = keys[row] * width + codes[row], keys[row + 1] * width + codes[row + 1]
        c, d = keys[row + 2] * width + codes[row + 2], keys[row + 3] * width + codes[row + 3]
        counts[a] += weights[row]
        counts[b] += weights[row + 1]
        counts[c] += weights[row + 2]
        counts[d] += weights[row + 3]
    for row in range(whole, len(keys)):
        counts[keys[row] * width + codes[row]] += weights[row]


@kernel
def _information(
    keys: Int32s,
    n_groups: int,
    size: int,
    codes: Int32Matrix,
    sizes: Int64s,
    weights: Float64s,
    others: Int64s,
    counts: Float64s,
    margins: Float64s,
    gains: Float64s,
) -> None:
    """Adds to `gains`, and overwrites `counts` and `margins`."""
    for index in range(len(others)):
        width = sizes[others[index]] + 1
        _tally(keys, codes[others[index]], width, weights, counts[0 : n_groups * (size + 1) * width])
        for group in range(n_groups):
            first, total = group * (size + 1) * width, 0.0
            for b in range(width - 1):
                margins[b] = 0.0
                for a in range(size):
                    margins[b] += counts[first + a * width + b]
                total += margins[b]
            for a in range(size):
                line, margin = counts[first + a * width : first + (a + 1) * width - 1], 0.0
                for b in range(len(line)):
                    margin += line[b]
                for b in range(len(line)):
                    if line[b] > 0:
                        gains[index] += line[b] * math.log(line[b] / margin * (total / margins[b]))
