"""The place and size of a regressor's target."""

import numpy as np
from numpy.typing import NDArray


def centre_and_spread(y: NDArray[np.float64], weights: NDArray[np.float64]) -> tuple[float, float]:
    """The mean and the standard deviation, which is 1 for a constant. Raises `FloatingPointError` on overflow."""
    origin = y[weights.argmax()]
    centre = origin + np.average(y - origin, weights=weights)
    spread = np.sqrt(np.average(np.square(y - centre), weights=weights))
    if not np.isfinite(spread):
        raise FloatingPointError
    return float(centre), float(spread) or 1.0
