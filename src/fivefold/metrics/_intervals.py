"""A figure's interval in closed form, laid out on the scale that suits it."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from fivefold.metrics._figure import Figure, UndefinedError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Codes

_WIDEST = 30.0  # on a log scale; keeps the ends finite
_WIDEST_LOGIT = (
    2.0  # a wider margin comes of one or two mistakes, and the logit would stretch it over most of the range
)


def interval(figure: Figure, level: float = 0.95, groups: Codes | None = None) -> tuple[float, float]:
    """Rows with the same code in `groups` may depend on each other."""
    assert figure.influence is not None
    base = figure.base
    if not math.isfinite(base):
        raise UndefinedError("the figure is infinite")
    if figure.scale == "share" and groups is None:
        low, high = _wilson(base, figure.n_rows(), level)
    elif figure.scale in ("share", "odds"):
        low, high = _bounded(figure, by_group(figure.influence(), groups), level)
    elif figure.scale == "size":
        low, high = _skewed(base, influence := by_group(figure.influence(), groups), level)
        if figure.unseen:  # two independent margins add in squares (Zou and Donner, 2008)
            share = _wilson(0, min(figure.n_rows(), len(influence)), level)[1]
            high = base + math.hypot(high - base, figure.unseen * share)
    else:
        margin = _margin(by_group(figure.influence(), groups), level)
        low, high = base - margin, base + margin
    ends = sorted((float(figure.shown(min(low, base))), float(figure.shown(max(high, base)))))
    return ends[0], ends[1]


def by_group(influence: Floats, groups: Codes | None) -> Floats:
    summed: Any = influence if groups is None else np.bincount(groups, influence)
    if len(summed) < 2:
        raise UndefinedError(f"there is only one {'row' if groups is None else 'group'}")
    return summed


def spread(influence: Floats) -> float:
    """The standard error."""
    largest, n = float(np.abs(influence).max()), len(influence)
    return largest and largest * math.sqrt(((influence / largest) ** 2).sum() * n / (n - 1))


def critical(n: float, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(n - 1, (1 + level) / 2))


def _margin(influence: Floats, level: float) -> float:
    """Where a few rows hold most of the variance it is poorly known, and t loses freedom (Satterthwaite, 1946)."""
    error, n = spread(influence), len(influence)
    unevenness = float((((influence / error) ** 2 - 1 / n) ** 2).sum()) if error else 0.0
    return error * critical(min(n, 1 + 2 / max(unevenness, 1 / n)), level)


def _wilson(share: float, n: float, level: float) -> tuple[float, float]:
    """Wilson (1927)."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre, half = share + z**2 / (2 * n), z * math.sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)
    return max(0.0, (centre - half) / (1 + z**2 / n)), min(1.0, (centre + half) / (1 + z**2 / n))


def _bounded(figure: Figure, influence: Floats, level: float) -> tuple[float, float]:
    """On the logit scale; or for a share, Wilson's on the rows that its variance is worth (Korn and Graubard, 1998).

    At 0 or 1 the rows show no variance, yet prove little if they are few.
    """
    base, margin = figure.base, _margin(influence, level)
    if not 1e-12 < base < 1 - 1e-12 or margin < 1e-12:
        return _wilson(min(max(base, 0), 1), min(figure.n_rows(), len(influence)), level)
    if figure.scale == "share" or margin > _WIDEST_LOGIT * base * (1 - base):
        worth = base * (1 - base) * (NormalDist().inv_cdf((1 + level) / 2) / margin) ** 2
        return _wilson(base, min(worth, figure.n_rows()), level)
    odds, factor = base / (1 - base), math.exp(margin / (base * (1 - base)))
    return odds / (odds + factor), odds / (odds + 1 / factor)


def _skewed(size: float, influence: Floats, level: float) -> tuple[float, float]:
    """On the log scale, for a figure that cannot be negative."""
    factor = math.exp(min(_margin(influence, level) / size, _WIDEST)) if size > 0 else 1.0
    return size / factor, size * factor
