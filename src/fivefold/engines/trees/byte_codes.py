"""Turning numbers into codes of one byte, for training and for prediction alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.simd import bitmask, count_ones, load, where
from fivefold.core.spans import Bytes, Float64Matrix, FloatMatrix, Int64s, aligned_zeros

MAX_BYTE_CODE = 255
_ROWS_IN_CACHE = 256


class ByteCoder(NamedTuple):
    """For some features, up to 255 sorted marks each: the cuts between bins, or the categories."""

    features: Int64s
    categorical: Bytes
    marks: Float64Matrix  # a row a feature: every 16th mark, then all of them; padded with NaN


def byte_coder(features: Sequence[int], categorical: NDArray[np.bool_], marks: Sequence[NDArray]) -> ByteCoder:
    table = aligned_zeros((len(features), 16 + 256), np.float64)
    table.fill(np.nan)
    for row, values in zip(table, marks, strict=True):
        row[16 : 16 + len(values)] = values
    table[:, :16] = table[:, 31::16]
    return ByteCoder(np.array(features, np.int64), categorical.astype(np.uint8), table)


@kernel
def encode_bytes(X: FloatMatrix, coder: ByteCoder, codes: Bytes, starts: Int64s, stride: int) -> None:
    """Write the codes of the coder's i-th feature from `codes[starts[i]]` on, `stride` apart.

    A code is 1 plus the number of marks below the value; or 0 for NaN and for a category that is not a mark.
    Two comparisons of 16 lanes replace the eight dependent steps of a binary search.
    """
    for first in range(0, len(X), _ROWS_IN_CACHE):
        for index in range(len(coder.features)):
            feature, marks, column = coder.features[index], coder.marks[index], codes[starts[index] :]
            coarse, categorical = load(marks, 0, 16), coder.categorical[index] != 0
            for row in range(first, min(first + _ROWS_IN_CACHE, len(X))):
                value = np.float64(X[row, feature])
                below = 16 * count_ones(bitmask(coarse < value))
                below += count_ones(bitmask(load(marks, 16 + below, 16) < value))
                known = marks[16 + below] == value if categorical else value == value
                column[row * stride] = where(known, below + 1, 0)
