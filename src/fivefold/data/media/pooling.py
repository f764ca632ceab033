"""Soft bins: a value near a border counts on both sides, so that a small change moves the features little."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def shares(positions: Array, n_bins: int) -> Array:
    """How each position in [0, 1] is shared between the two nearest of `n_bins` equal bins: (n_bins, positions)."""
    places = np.clip(positions * n_bins - 0.5, 0, n_bins - 1)
    return np.maximum(0, 1 - np.abs(places - np.arange(n_bins, dtype=positions.dtype)[:, None]))
