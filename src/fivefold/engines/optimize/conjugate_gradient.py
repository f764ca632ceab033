"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952): solve H x = b with one product by H a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline

Array = NDArray[np.float64]
Operator = Callable[[Array], Array]


class Solved(NamedTuple):
    x: Array
    remainder: float  # rᵀ M⁻¹ r for the residual r = b - H x
    n_steps: int
    converged: bool


def solve(times: Operator, precondition: Operator, b: Array, target: Callable[[float], float], limit: int) -> Solved:
    """`times` applies H ⪰ 0, and `precondition` M⁻¹ ≈ H⁻¹. Given the first remainder, `target` says when to stop."""
    x, residual = np.zeros_like(b), b.copy()
    direction = precondition(residual)
    remainder = float(np.vdot(residual, direction))
    enough = target(remainder)
    for n_steps in range(1, limit + 1):
        curved = times(direction)
        curvature = float(np.vdot(direction, curved))
        if not curvature > 0:  # nothing is left but rounding
            return Solved(x, remainder, n_steps, True)
        x += remainder / curvature * direction
        residual -= remainder / curvature * curved
        preconditioned = precondition(residual)
        previous, remainder = remainder, float(np.vdot(residual, preconditioned))
        if remainder <= enough or deadline.expired():
            break
        direction = preconditioned + remainder / previous * direction
    return Solved(x, remainder, n_steps, remainder <= enough)
