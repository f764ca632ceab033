"""Elementary functions on float32 lanes, for work that needs seven digits: about four times as fast as `simd`'s."""

from typing import Any

import numpy as np

from fivefold.core.kernel import inline
from fivefold.core.simd import multiply_add, view

_LEAST_EXPONENT = -60.0  # keeps results and their products clear of denormal numbers, which are slow
_ROUNDER = 1.5 * 2.0**23


@inline
def single_exp2(x: Any) -> Any:
    """2**x on float32 lanes, to 2e-7: the whole part goes into the exponent's bits, the rest into a polynomial."""
    x = max(x, _LEAST_EXPONENT)
    shifted = x + _ROUNDER
    rest = x - (shifted - _ROUNDER)
    series = multiply_add(rest, 0.00132669704, 0.00967545975)
    series = multiply_add(multiply_add(series, rest, 0.0555074262), rest, 0.240221218)
    series = multiply_add(multiply_add(series, rest, 0.693146949), rest, 1.00000007)
    return view(view(series, np.int32) + (view(shifted, np.int32) << 23), np.float32)


@inline
def single_log1p(x: Any) -> Any:
    """log(1 + x) for x from 0 to 1, to 2e-7 of itself: 2 atanh z with z = x / (2 + x), by a polynomial in z²."""
    z = x / (2.0 + x)
    square = z * z
    series = multiply_add(
        multiply_add(multiply_add(square, 0.268669924, 0.282341558), square, 0.400076547), square, 0.6666664
    )
    return z * multiply_add(series, square, 2.0)
