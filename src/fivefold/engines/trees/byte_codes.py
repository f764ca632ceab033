"""Turning numbers into codes of one byte, for training and for prediction alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.simd import bitmask, count_ones, load, where
from fivefold.core.spans import Bytes, Float32Matrix, Float64Matrix, Float64s, FloatMatrix, Int64s, aligned_empty

MAX_BYTE_CODE = 255
_ROWS_IN_CACHE = 256


class ByteCoder(NamedTuple):
    """For some features, up to 255 sorted marks each: the cuts between bins, or the categories."""

    features: Int64s
    categorical: Bytes
    marks: Float64Matrix  # a row a feature, padded with NaN
    origins: Float64s  # a mark in the middle of each row
    rough: Float32Matrix  # less the origin: every 16th mark, then all of them


def byte_coder(features: Sequence[int], categorical: NDArray[np.bool_], marks: Sequence[NDArray]) -> ByteCoder:
    table, rough = np.full((len(features), 256), np.nan), aligned_empty((len(features), 16 + 256), np.float32)
    for row, values in zip(table, marks, strict=True):
        row[: len(values)] = values
    middles = table[np.arange(len(table)), np.array([len(values) // 2 for values in marks], np.intp)]
    origins = np.where(np.isfinite(middles), middles, 0.0)
    with np.errstate(over="ignore"):
        rough[:, 16:] = table - origins[:, None]
    rough[:, :16] = rough[:, 31::16]
    return ByteCoder(np.array(features, np.int64), categorical.astype(np.uint8), table, origins, rough)


@kernel
def encode_bytes(X: FloatMatrix, coder: ByteCoder, codes: Bytes, starts: Int64s, stride: int) -> None:
    """Write the codes of the coder's i-th feature from `codes[starts[i]]` on, `stride` apart.

    A code is 1 plus the number of marks below the value; or 0 for NaN and for a category that is not a mark.
    Two comparisons of 16 float32 lanes replace the eight dependent steps of a binary search. Rounding keeps the order,
    so they miss only the marks that round to the same as the value.
    """
    for first in range(0, len(X), _ROWS_IN_CACHE):
        for index in range(len(coder.features)):
            feature, marks, column = coder.features[index], coder.marks[index], codes[starts[index] :]
            rough, origin, categorical = coder.rough[index], coder.origins[index], coder.categorical[index] != 0
            coarse = load(rough, 0, 16)
            for row in range(first, min(first + _ROWS_IN_CACHE, len(X))):
                value = np.float64(X[row, feature])
                below = 16 * count_ones(bitmask(coarse < value - origin))
                below += count_ones(bitmask(load(rough, 16 + below, 16) < value - origin))
                while marks[below] < value:
                    below += 1
                known = marks[below] == value if categorical else value == value
                column[row * stride] = where(known, below + 1, 0)
