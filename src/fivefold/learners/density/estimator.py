"""What the densities share."""

from typing import Any

import numpy as np

from fivefold.base.estimator import Unsupervised
from fivefold.base.parameters import COMMON_RULES, seed_from, whole
from fivefold.learners.density.predictors import Bins, Floats, KernelSum


class Density(Unsupervised):
    def score_samples(self, X: Any) -> Floats:
        """The logarithm of the density at each row."""
        return self._outputs(X)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The log likelihood of all the rows together."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None) -> Floats:
        """New rows, drawn from the density."""
        self._require_fitted()
        whole(0).check("n_samples", n_samples)
        COMMON_RULES["random_state"].check("random_state", random_state)
        return self._predictor.sample(int(n_samples), np.random.default_rng(seed_from(random_state)))

    def _rows_and_shares(self, X: Any, sample_weight: Any) -> tuple[Any, Floats]:
        """A copy of the rows that have weight, and their shares of it."""
        X, _, weights, _ = self._training_data(X, None, sample_weight)
        if weights is None:
            return X.copy(), np.full(len(X), 1 / len(X))
        shares = weights / weights.max()
        shares /= shares.sum()
        return X[shares > 0], shares[shares > 0]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, Bins | KernelSum), "kind")


def effective_count(shares: Floats) -> float:
    """As many rows of equal weight would give a mean as precise (Kish, 1965)."""
    return float(1 / np.square(shares).sum())


def spreads(rows: Any, shares: Floats) -> tuple[Floats, Floats]:
    """Each column's standard deviation, and the range between its quartiles."""
    offsets = np.subtract(rows, rows[0], dtype=np.float64)
    units = np.abs(offsets).max(axis=0)
    offsets /= np.where(units > 0, units, 1)  # so that squares stay in range
    offsets -= np.einsum("i,ij->j", shares, offsets)
    freedom = (shares * (1 - shares)).sum()  # as 1 − Σ shares², it would be 0 beside one very heavy row
    variances = np.einsum("i,ij->j", shares, np.square(offsets)) / max(freedom, 1e-300)
    weighted: Any = {"weights": shares, "method": "inverted_cdf"} if np.ptp(shares) else {}
    low, high = np.quantile(offsets, [0.25, 0.75], axis=0, **weighted)
    return np.sqrt(variances) * units, (high - low) * units
