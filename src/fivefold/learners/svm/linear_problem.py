"""The one problem that the linear machines solve. For residuals r = t - w·x - b, minimise

    ½ l2 ‖w‖² + l1 ‖w‖₁ + Σ share loss(r),

where loss(r) is the largest value of u r - ε |u| - ½ softness u² for u from lower to upper:

| loss                    | u                    | softness |
| hinge, with t = y = ±1  | y u from 0 to 1      | 0        |
| ε-insensitive           | from -1 to 1         | 0        |
| the square of either    | without the bound 1  | ½        |

The u that attains a row's loss is its multiplier, and with no L1 term l2 w = Σ share u x and Σ share u = 0.
"""

from typing import NamedTuple

from fivefold.core.spans import Float64s
from fivefold.engines.linear.design import Array


class LinearProblem(NamedTuple):
    """The arrays have an entry for each row, and are `padded`."""

    targets: Float64s
    shares: Float64s
    lower: Float64s
    upper: Float64s
    epsilon: float
    softness: float
    l1: float
    l2: float


class Plane(NamedTuple):
    coefficients: Array  # one row, as `Design` has them
    multipliers: Array
    n_steps: int  # passes of descent, and then rounds of Newton's method
    converged: bool
