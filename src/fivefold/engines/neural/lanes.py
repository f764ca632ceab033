"""Arithmetic on float32 lanes that rounds alike on every processor, because training amplifies any difference."""

from typing import Any

import numpy as np
from numba.core.registry import cpu_target

from fivefold.core.kernel import inline
from fivefold.core.simd import convert, multiply_add, splat, where

LANES = 16

_TARGET, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_HAS_FMA = "+fma" in _FEATURES or not _TARGET.startswith("x86")
_NEGLIGIBLE = 1e-15


@inline
def _fused_in_float64(factor: Any, vector: Any, addend: Any) -> Any:
    """The product of two float32 numbers is exact in float64, so this all but always rounds as the instruction does."""
    return convert(convert(vector, np.float64) * factor + convert(addend, np.float64), np.float32)


fused = multiply_add if _HAS_FMA else _fused_in_float64


@inline
def filled(value: float) -> Any:
    return splat(np.float32(value), LANES)


@inline
def flushed(x: Any) -> Any:
    """Zero for what is negligible. Left to decay, it would become denormal, and a hundred times slower to multiply."""
    return where(max(x, 0.0 - x) < _NEGLIGIBLE, 0.0, x)
