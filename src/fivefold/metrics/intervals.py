"""A figure with its 95% interval, in closed form.

Shares use Wilson's interval (1927). Other figures use the delta method: each row's influence on the figure gives a
standard error, and the interval is laid out on a scale where the figure has no bounds. Weights are sampling weights:
multiplying them all by a constant changes nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_Z = 1.959963984540054
_WIDEST = 30.0  # on a log scale; keeps the ends finite


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class UndefinedError(ValueError):
    """These rows cannot give this figure; the message says why."""


def wilson(share: float, n: float) -> Estimate:
    centre = share + _Z**2 / (2 * n)
    spread = _Z * math.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2)
    low, high = (centre - spread) / (1 + _Z**2 / n), (centre + spread) / (1 + _Z**2 / n)
    return Estimate(share, max(0.0, min(low, share)), min(1.0, max(high, share)))


def share_of(hits: NDArray[np.bool_], weights: Floats) -> Estimate:
    """The weighted share of hits, counting as many rows as the weights are worth (Kish, 1965)."""
    share = min(1.0, float(weights[hits].sum() / weights.sum()))
    return wilson(share, float(weights.sum() ** 2 / (weights**2).sum()))


def positive_mean(values: Floats, weights: Floats) -> Estimate:
    mean = float(np.average(values, weights=weights))
    return on_log_scale(mean, (values - mean) * (weights / weights.sum()))


def on_log_scale(value: float, influence: Floats) -> Estimate:
    """For a figure that cannot be negative. `influence` is each row's share of its first-order error."""
    factor = math.exp(min(_margin(influence / value), _WIDEST)) if value > 0 else 1.0
    return Estimate(value, value / factor, value * factor)


def on_logit_scale(value: float, influence: Floats) -> Estimate:
    """For a figure strictly between 0 and 1."""
    odds = value / (1 - value)
    factor = math.exp(min(_margin(influence) / (value * (1 - value)), _WIDEST))
    return Estimate(value, min(value, odds / (odds + factor)), max(value, odds / (odds + 1 / factor)))


def _margin(influence: Floats) -> float:
    from scipy.special import stdtrit

    n = len(influence)
    return float(stdtrit(n - 1, 0.975)) * math.sqrt((influence**2).sum() * n / (n - 1)) if n > 1 else math.inf
