"""Keeping a regression from following a wild number, such as 999999 for "unknown", to a wild prediction."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fivefold.data.features.curves import Ramps
from fivefold.data.features.encoding import Encoding

_REACH = 1.0  # of a column's range, beyond each end: room for a trend to go on for as long again


def fenced(encoding: Encoding, X: Any) -> Encoding:
    """The encoding that gave `X`, but flat far from those rows. Trees, ranks and ramps are so already."""
    if encoding.numeric is None or encoding.curves is not None or not len(encoding.numeric.numbers):
        return encoding
    numbers = X[:, : len(encoding.numeric.numbers)]
    numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
    lows, highs = numbers.min(axis=0).astype(float), numbers.max(axis=0).astype(float)
    reach, no_ramps = _REACH * (highs - lows), (np.empty(0, np.int64), np.empty(0), np.empty(0))
    return replace(encoding, curves=Ramps(lows - reach, highs + reach, *no_ramps))
