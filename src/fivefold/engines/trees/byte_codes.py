"""Turning numbers into codes of one byte, for training and for prediction alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import lane, splat, view, where
from fivefold.core.spans import Bytes, FloatMatrix, Int64Matrix, Int64s

MAX_BYTE_CODE = 255
_ROWS_IN_CACHE = 256
_SIGN = -(2**63)
# A binary search asks first for mark 127, then for 63 or 191, and so on: place i is followed by 2i or 2i + 1.
_ORDER_OF_ASKING = np.concatenate([np.arange((128 >> depth) - 1, 255, 256 >> depth) for depth in range(8)])


class ByteCoder(NamedTuple):
    """For some features, up to 255 sorted marks each: the cuts between bins, or the categories."""

    features: Int64s
    categorical: Bytes
    marks: Int64Matrix  # a row a feature, as `key_of` gives them: from 1 on as they are asked for, from 256 on in order


def byte_coder(features: Sequence[int], categorical: NDArray[np.bool_], marks: Sequence[NDArray]) -> ByteCoder:
    padded = np.full((len(features), 256), np.nan)
    for row, values in zip(padded, marks, strict=True):
        row[: len(values)] = values
    bits = (padded + 0.0).view(np.int64)
    keys = bits ^ (bits >> 63 | _SIGN)
    table = np.concatenate([keys[:, :1], keys.take(_ORDER_OF_ASKING, axis=1), keys], axis=1)
    return ByteCoder(np.array(features, np.int64), categorical.astype(np.uint8), table)


@inline
def key_of(value: float) -> Any:
    """An unsigned integer that orders as the number does. Adding 0 turns -0 into it."""
    bits = lane(view(splat(np.float64(value) + 0.0, 1), np.int64), 0)
    return np.uint64(bits ^ (bits >> 63 | _SIGN))


@kernel
def encode_bytes(X: FloatMatrix, coder: ByteCoder, codes: Bytes, starts: Int64s, stride: int) -> None:
    """Write the codes of the coder's i-th feature from `codes[starts[i]]` on, `stride` apart.

    A code is 1 plus the number of marks below the value; or 0 for NaN and for a category that is not a mark. On
    unsigned keys a step of the search is two instructions and no branch, and four rows take their steps in turn.
    """
    for first in range(0, len(X), _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, len(X)) - 1
        for index in range(len(coder.features)):
            feature, marks, column = coder.features[index], coder.marks[index], codes[starts[index] :]
            categorical = coder.categorical[index] != 0
            for row in range(first, last + 1, 4):
                rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
                values = X[rows[0], feature], X[rows[1], feature], X[rows[2], feature], X[rows[3], feature]
                keys = key_of(values[0]), key_of(values[1]), key_of(values[2]), key_of(values[3])
                a = b = c = d = 1
                for _ in range(8):
                    a, b = 2 * a + (np.uint64(marks[a]) < keys[0]), 2 * b + (np.uint64(marks[b]) < keys[1])
                    c, d = 2 * c + (np.uint64(marks[c]) < keys[2]), 2 * d + (np.uint64(marks[d]) < keys[3])
                for at in range(4):
                    place = (a, b, c, d)[at]
                    known = (values[at] == values[at]) & (not categorical or np.uint64(marks[place]) == keys[at])
                    column[rows[at] * stride] = where(known, place - 255, 0)
