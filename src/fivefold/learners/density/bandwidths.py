"""Choosing the bandwidth of a Gaussian kernel, for n rows of d columns."""

import math
from functools import cache

import numpy as np
from scipy.optimize import minimize_scalar

from fivefold.learners.density.estimator import effective_count, spreads
from fivefold.learners.density.predictors import Floats, KernelSum

_MOST_JUDGES, _FEWEST_JUDGES, _MOST_PAIRS = 5000, 500, 2**26
_TRIED_POWERS = np.arange(-7.0, 3.0)  # of two, times the rule's bandwidth
_JUDGING_TOLERANCE = 1e-6


def by_rule(rule: str, rows: Floats, shares: Floats) -> float:
    """Scott's σ n^(−1 / (d + 4)), or Silverman's, with n (d + 2) / 4 for n. Both are best for Gaussian data."""
    (deviations, _), n, d = spreads(rows, shares), effective_count(shares), rows.shape[1]
    if not (largest := deviations.max()):
        return 1.0
    spread = largest * math.sqrt(np.square(deviations / largest).mean())
    return float(spread * (n * (d + 2) / 4 if rule == "silverman" else n) ** (-1 / (d + 4)))


def by_cross_validation(rows: Floats, shares: Floats, n_threads: int) -> float:
    """The one under which each row is likeliest, given the others (Habbema, Hermans and van den Broek, 1974).

    A row's duplicates are left out with it, or rounded data would drive the bandwidth to 0. Of many rows, some judge.
    """
    start = by_rule("scott", rows, shares)
    if (rows == rows[0]).all():
        return start
    density = KernelSum(rows, shares, "gaussian", start, _JUDGING_TOLERANCE)
    count = int(np.clip(_MOST_PAIRS // len(rows), _FEWEST_JUDGES, _MOST_JUDGES))
    judges = np.random.default_rng(0x1EAF_0E07).permutation(len(rows))[:count]

    @cache
    def loss(power: float) -> float:
        logs = density.log_densities(rows[judges], start * 2**power, n_threads, of_others=True)
        return -float(np.einsum("i,i", shares[judges], logs))

    best = min(_TRIED_POWERS.tolist(), key=loss)
    while best > -40 and loss(best - 1) < loss(best):
        best -= 1
    return float(start * 2 ** minimize_scalar(loss, bounds=(best - 1, best + 1), options={"xatol": 0.005}).x)
