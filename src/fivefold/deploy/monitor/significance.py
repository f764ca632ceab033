"""Two-sample tests. Each gives a p-value that errs on the high side, and counts the training rows' own luck."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc, chdtrc, gammaln, softmax, stdtr

from fivefold.model.summary import Floats

_LEAST_EXPECTED = 10  # rows of a category in the smaller sample, for the chi-squared test to hold far into its tail


def p_of_rise(then: ArrayLike, n_then: float, now: ArrayLike, n_now: float) -> Floats:
    """That a share is higher now. Given their sum, the rarer outcome's count is no more spread than a binomial."""
    then, now = np.ceil(then).astype(np.int64), np.asarray(now).astype(np.int64)
    total, is_rarer = n_then + n_now, 2 * (then + now) <= n_then + n_now
    among, high = np.where(is_rarer, then + now, total - then - now), np.where(is_rarer, now, n_then - then)
    return bdtrc(high - 1, among.astype(np.int64), np.where(is_rarer, n_now, n_then) / total)


def exact_p_of_rise(then: float, n_then: float, now: float, n_now: float) -> float:
    """Fisher's, for one share. It sees a smaller rise than the bound above, where neither outcome is rare."""
    total = then + now
    counts = np.arange(max(total - n_then, 0), min(total, n_now) + 1)
    cells = np.array([counts, n_now - counts, total - counts, n_then - total + counts])
    return float(softmax(-gammaln(cells + 1).sum(axis=0))[counts >= now].sum())


def p_of_gap(gap: float, n_then: float, n_now: float) -> float:
    """Smirnov's, for the largest gap between two distribution functions."""
    return 2 * math.exp(-2 * gap**2 * n_then * n_now / (n_then + n_now))


def p_of_shares(then: Floats, now: Floats) -> float:
    """For counts of categories: Pearson's test sees many small changes, and the exact ones a rare category's rise."""
    n_then, n_now = then.sum(), now.sum()
    each = np.minimum(p_of_rise(then, n_then, now, n_now), p_of_rise(now, n_now, then, n_then))
    shares = (then + now) / (n_then + n_now)
    common = shares * min(n_then, n_now) >= _LEAST_EXPECTED
    cells = np.array([then, now])[:, common]
    if shares[~common].sum() * min(n_then, n_now) >= _LEAST_EXPECTED:
        cells = np.column_stack([cells, [then[~common].sum(), now[~common].sum()]])
    together = 1.0
    if cells.shape[1] > 1 and cells.sum(axis=1).all():
        expected = np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum()
        together = chdtrc(cells.shape[1] - 1, ((cells - expected) ** 2 / expected).sum())
    return float(2 * min(together, 2 * len(each) * each.min()))


def p_of_means(difference: Floats, spread: Floats, n_then: int, n_now: int) -> Floats:
    """Student's, on the degrees of freedom of the smaller sample."""
    scores = np.abs(difference) / np.maximum(spread, 1e-300) / math.sqrt(1 / n_then + 1 / n_now)
    return 2 * stdtr(max(min(n_then, n_now) - 1, 1), -scores)
