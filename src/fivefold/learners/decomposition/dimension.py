"""How many components the data supports: the Laplace approximation to the evidence (Minka, 2000, equation 30)."""

import math

import numpy as np
from scipy.special import gammaln

from fivefold.learners.decomposition.centred import Array


def likeliest_dimension(variances: Array, n_rows: int) -> int:
    """From the variances along all the components, descending."""
    candidates = range(1, int(np.count_nonzero(variances[:-1] > 1e-15 * variances[0])) + 1)
    relative = variances / (variances[0] or 1)
    return max(candidates, key=lambda k: _log_evidence(relative, k, n_rows), default=1)


def _log_evidence(variances: Array, k: int, n_rows: int) -> float:
    d, noise = len(variances), max(variances[k:].mean(), 1e-15)
    halves, n_angles = (d - np.arange(k)) / 2, d * k - k * (k + 1) / 2
    prior = (gammaln(halves) - halves * math.log(math.pi) - math.log(2)).sum()
    fit = -n_rows / 2 * (np.log(variances[:k]).sum() + (d - k) * math.log(noise))
    precisions, (i, j) = 1 / np.append(variances[:k], np.full(d - k, noise)), np.triu_indices(k, 1, d)
    curvatures = n_rows * (precisions[j] - precisions[i]) * (variances[i] - variances[j])
    if not (curvatures > 0).all():  # equal variances, between which no line can be drawn
        return -math.inf
    volume = (n_angles + k) * math.log(2 * math.pi) - np.log(curvatures).sum() - k * math.log(n_rows)
    return float(prior + fit + volume / 2)
