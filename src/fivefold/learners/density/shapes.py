"""The eight kernels, as functions of the distance r in bandwidths; their volumes, and draws from them.

gaussian      exp(−r² / 2)          epanechnikov  1 − r²            linear   1 − r
exponential   exp(−r)               biweight      (1 − r²)²         cosine   cos(π r / 2)
tophat        1                     triweight     (1 − r²)³

All but the first two are 0 from r = 1 on.
"""

import math

import numpy as np
from numpy.typing import NDArray

NAMES = ("gaussian", "exponential", "linear", "cosine", "tophat", "epanechnikov", "biweight", "triweight")
GAUSSIAN, EXPONENTIAL, LINEAR, COSINE, TOPHAT = range(5)  # and TOPHAT + p is (1 − r²)^p


def _log_moment(kind: int, d: int) -> float:
    """Of ∫ K(r) r^(d − 1) dr."""
    if kind == GAUSSIAN:
        return math.lgamma(d / 2) + (d / 2 - 1) * math.log(2)
    if kind == EXPONENTIAL:
        return math.lgamma(d)
    if kind == LINEAR:
        return -math.log(d * (d + 1))
    if kind == COSINE:  # the sine's series in 1 − r, whose terms only shrink, so nothing cancels
        term, total = math.pi / 2 / (d * (d + 1)), 0.0
        for step in range(2, 40, 2):
            total, term = total + term, -term * (math.pi / 2) ** 2 / ((d + step) * (d + step + 1))
        return math.log(total)
    return math.lgamma(d / 2) + math.lgamma(kind - TOPHAT + 1) - math.lgamma(d / 2 + kind - TOPHAT + 1) - math.log(2)


def log_volume(kind: int, d: int) -> float:
    """Of the kernel's integral over d dimensions: the unit sphere's surface times the integral along a radius."""
    return math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2) + _log_moment(kind, d)


def deviation(kind: int, d: int) -> float:
    """The kernel's standard deviation along one axis: 1 for the Gaussian."""
    return math.sqrt(math.exp(_log_moment(kind, d + 2) - _log_moment(kind, d)) / d)


def draws(kind: int, count: int, d: int, random: np.random.Generator) -> NDArray[np.float64]:
    """A direction and a radius for each."""
    normals = random.standard_normal((count, d))
    if kind == GAUSSIAN:
        return normals
    return normals * (_radii(kind, count, d, random) / np.linalg.norm(normals, axis=1))[:, None]


def _radii(kind: int, count: int, d: int, random: np.random.Generator) -> NDArray[np.float64]:
    if kind == EXPONENTIAL:
        return random.gamma(d, size=count)
    if kind >= TOPHAT:
        return np.sqrt(random.beta(d / 2, kind - TOPHAT + 1, count))
    radii = random.beta(d, 2, count)
    if kind == COSINE:  # which lies under (π / 2)(1 − r), so the linear kernel's draws are thinned
        is_refused = random.random(count) > np.sinc((1 - radii) / 2)
        if is_refused.any():
            radii[is_refused] = _radii(kind, int(is_refused.sum()), d, random)
    return radii
