"""Watching a learner that improves step by step, on rows that it does not learn from."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor

# From a step that was shown to the watch, the model as it was then.
Stages = Callable[[int], Predictor]


class Watch(Protocol):
    """A learner whose catalog entry names its `steps` has `_fit_watched(X, y, sample_weight, watch) -> Stages`."""

    X: Any
    next_step: int

    def see(self, step: int, outputs: NDArray[np.float64]) -> bool:
        """Take the outputs for `X` after `next_step` steps, or after the last. The answer is whether to go on."""
