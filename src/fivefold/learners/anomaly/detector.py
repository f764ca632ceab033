"""What the detectors of anomalies share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.parameters import one_of, real

CONTAMINATION = one_of("auto") | real(0, 0.5, "(]")


def verdicts(decisions: NDArray[np.float64]) -> NDArray[np.int64]:
    """1 for an ordinary row, and -1 for an anomaly."""
    return np.where(decisions < 0, -1, 1)


def offset_for(contamination: Any, scores: NDArray[np.float64]) -> float:
    return float(np.quantile(scores, contamination))
