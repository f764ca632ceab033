"""One loss curve from those of several problems."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def summed(curves: Sequence[Sequence[float]]) -> NDArray[np.float64]:
    """A problem that has finished stays at its last value."""
    total = np.zeros(max(map(len, curves)))
    for curve in filter(len, curves):
        total[: len(curve)] += curve
        total[len(curve) :] += curve[-1]
    return total
