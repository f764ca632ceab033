"""What the detectors of anomalies share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.parameters import one_of, real

CONTAMINATION = one_of("auto") | real(0, 0.5, "(]")


def verdicts(decisions: NDArray[np.float64]) -> NDArray[np.int64]:
    """1 for an ordinary row, and -1 for an anomaly."""
    return np.where(decisions < 0, -1, 1)


def offset_for(contamination: Any, scores: NDArray[np.float64], weights: NDArray[np.float64] | None = None) -> float:
    """The score below which that share of the rows, or of their weight, lies."""
    if weights is not None:
        scores, weights = scores[weights > 0], weights[weights > 0]
        if np.ptp(weights):
            return float(np.quantile(scores, contamination, weights=weights, method="inverted_cdf"))
    return float(np.quantile(scores, contamination))
