"""exp, log and sine on SIMD lanes, with the same bits on every processor.

Those of `core.simd` fuse multiplications with additions where the processor can. Evolution would turn that last bit
into another formula, so these never fuse.
"""

import math
from typing import Any

import numpy as np

from fivefold.core.kernel import inline
from fivefold.core.simd import round_to_int64, splat, to_float64, view, where

LANES = 8
LARGEST_ANGLE = 1e6  # up to which the reduction in `sine` is exact

# Taylor series, highest power first.
_EXP = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH = tuple(2 / power for power in range(19, 0, -2))
_SINE = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(21, 0, -2))
_SQRT_HALF_BITS = int(np.sqrt(np.float64(0.5)).view(np.int64))
_LEAST_NORMAL = float(np.finfo(np.float64).tiny)


@inline
def _polynomial(x: Any, coefficients: Any) -> Any:
    value = splat(0.0, LANES)
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@inline
def exp(x: Any) -> Any:
    """With x = k ln 2 + r, this is 2**k exp(r). ln 2 is split so that k times its first part is exact."""
    k = round_to_int64(x * 1.4426950408889634)
    r = x - to_float64(k) * 0.6931471803691238 - to_float64(k) * 1.9082149292705877e-10
    value = view(view(_polynomial(r, _EXP), np.int64) + (k << 52), np.float64)
    return where(x < -708.0, 0.0, where(x < 709.7, value, x * math.inf))


@inline
def log(x: Any) -> Any:
    """With x = m 2**k and m near 1, this is k ln 2 + 2 atanh((m - 1) / (m + 1)). NaN unless x is positive."""
    k = (view(x, np.int64) - _SQRT_HALF_BITS) >> 52
    m = view(view(x, np.int64) - (k << 52), np.float64)
    s = (m - 1.0) / (m + 1.0)
    value = to_float64(k) * 0.6931471805599453 + s * _polynomial(s * s, _ATANH)
    return where(x >= _LEAST_NORMAL, where(x < math.inf, value, x), math.nan)


@inline
def sine(x: Any, half_turns: float) -> Any:
    """sin(x + π half_turns). With that angle as k π + r, this is ±sin(r). π is split as ln 2 is in `exp`."""
    k = round_to_int64(x * (1 / math.pi) + half_turns)
    turns = to_float64(k) - half_turns
    r = x - turns * 3.1415926534682512 - turns * 1.2154201013012384e-10
    return view(view(r * _polynomial(r * r, _SINE), np.int64) + (k << 63), np.float64)
