"""The entries of histograms: a value, a mass and a count of rows in two int64.

The value (a gradient, or a weighted target) is in fixed point; so is the mass (a hessian, or a weight), above the
count. One vector addition updates all three. Integers add exactly, so neither the order of rows nor their sharing among
threads changes a sum, and a node's histogram is exactly its parent's less its sibling's.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline
from fivefold.core.simd import bit_length, lane, pair, round_to_int64, splat, to_float64, view


class Units(NamedTuple):
    value: float  # what 1.0 becomes
    mass: float
    count_bits: int


@inline
def power_of_two_below(value: float) -> float:
    return lane(view(view(splat(value, 1), np.int64) & (0x7FF << 52), np.float64), 0)


@inline
def units_for(value_sum: float, mass_sum: float, n_rows: int) -> Units:
    """The finest fixed point in which no sum overflows, given the sums of the values' sizes and of the masses.

    Scaling by the sum, not by the largest value times the rows, keeps the digits of ordinary rows beside outliers.
    """
    count_bits = bit_length(n_rows)
    value = power_of_two_below(2.0**50 / max(value_sum, 1e-100))
    return Units(value, power_of_two_below((1 << min(50, 62 - count_bits)) / max(mass_sum, 1e-100)), count_bits)


@inline
def to_entry(value_and_mass: Any, units: Units) -> Any:
    return (round_to_int64(value_and_mass * pair(units.value, units.mass)) << pair(0, units.count_bits)) | pair(0, 1)


@inline
def masses_of(packed: Any, count_bits: int) -> Any:
    """The masses in a vector of entries' second halves, as float64."""
    return to_float64(view(view(packed, np.uint64) >> count_bits, np.int64))
