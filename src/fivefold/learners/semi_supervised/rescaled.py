"""A network behind the scaling of its inputs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks
from fivefold.learners.neural.predictors import NetworkPredictor

Floats = NDArray[np.float64]

_CELLS_OF_A_BLOCK = 2**22
_FARTHEST = 1e9


@dataclass(eq=False)
class Rescaled(Predictor):
    _kind: ClassVar[str] = "rescaled"
    _version: ClassVar[int] = 1

    centres: Floats
    scales: Floats
    network: NetworkPredictor

    @property
    def n_inputs(self) -> int:
        return len(self.centres)

    @property
    def n_outputs(self) -> int:
        return self.network.n_outputs

    def predict(self, X: Any, n_threads: int = 1) -> Floats:
        parts = blocks(len(X), 1 + _CELLS_OF_A_BLOCK // self.n_inputs)
        return np.concatenate(
            [self.network.predict(scaled(X[rows], self.centres, self.scales), n_threads) for rows in parts]
        )

    def _check(self) -> None:
        self._require(isinstance(self.network, NetworkPredictor), "no network")
        for name in ("centres", "scales"):
            self._require_array(name, np.float64, (self.network.n_inputs,))
        self._require(np.isfinite(self.centres).all() and (self.scales > 0).all(), "a bad centre or scale")


def scaled(X: Any, centres: Floats, scales: Floats) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return ((X - centres) / scales).clip(-_FARTHEST, _FARTHEST).astype(np.float32)


def centres_and_scales(X: Any) -> tuple[Floats, Floats]:
    """Each column over its range, and all by one factor, to a mean variance of 1.

    Its own deviation would blow up a column that is seldom used, such as a pixel at a picture's edge.
    """
    low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    half_ranges = np.where(high > low, high / 2 - low / 2, np.inf)  # a whole one might overflow
    shares = (X[:: 1 + X.size // _CELLS_OF_A_BLOCK] / 2 - low / 2) / half_ranges
    spread = np.sqrt(shares.var(axis=0).sum() / max(1, np.count_nonzero(high > low))) or 1.0
    centres = low + shares.mean(axis=0) * (high - low) if np.isfinite(high - low).all() else low
    return centres, 2 * spread * half_ranges
