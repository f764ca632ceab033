"""Weighted quantiles, for the losses whose best leaf value is not a Newton step."""

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel, subkernel
from fivefold.core.random import below
from fivefold.core.spans import Float32s, Float64s, Int32s, Int64s


def weighted_quantile(values: NDArray[np.float64], weights: NDArray[np.float32], level: float) -> float:
    """Over the rows of positive weight."""
    counted = weights > 0
    return _quantile_in_place(values[counted], weights[counted], level)


@subkernel
def _bring_forward(values: Float64s, weights: Float32s, pivot: float, with_equal: bool) -> tuple[int, float]:
    """Move the values below the pivot to the front, with no branch on them. Returns their number and weight."""
    n_front, mass = 0, 0.0
    for index in range(len(values)):
        value, weight = values[index], weights[index]
        forward = (value < pivot) | (with_equal & (value == pivot))
        values[index], weights[index] = values[n_front], weights[n_front]
        values[n_front], weights[n_front] = value, weight
        n_front, mass = n_front + forward, mass + np.float64(weight) * forward
    return n_front, mass


@kernel
def _quantile_in_place(values: Float64s, weights: Float32s, level: float) -> float:
    """The least value with at least this share of the weight at or below it, by quickselect (Hoare, 1961).

    Where the share is met exactly, any value up to the next is as good, and the result lies between the two.
    """
    wanted = 0.0
    for index in range(len(values)):
        wanted += np.float64(weights[index])
    slack, wanted, start, stop, above = 1e-12 * wanted, level * wanted, 0, len(values), np.inf
    while True:
        pivot = values[start + below(start, stop, stop - start)]
        n_below, mass = _bring_forward(values[start:stop], weights[start:stop], pivot, False)
        if n_below and mass >= wanted - slack:
            stop, above = start + n_below, pivot
            continue
        start, wanted = start + n_below, wanted - mass
        n_equal, mass = _bring_forward(values[start:stop], weights[start:stop], pivot, True)
        start, wanted = start + n_equal, wanted - mass
        if wanted <= slack or start == stop or n_equal == 0:
            break
    if wanted < -slack:
        return pivot
    for index in range(start, stop):
        above = min(above, values[index])
    return pivot if above == np.inf else pivot + (1 - level) * (above - pivot)


@kernel
def quantile_steps(
    leaves: Int32s,
    errors: Float64s,
    weights: Float32s,
    ends: Int64s,
    level: float,
    delta: float,
    residuals: Float64s,
    masses: Float32s,
    steps: Float64s,
) -> None:
    """For this member's nodes, the quantile of the residuals of their rows; `leaves` counts nodes from 1.

    A positive `delta` adds one step towards Huber's estimate (Friedman, 2001, section 4.4). `ends[node + 1]` starts as
    where the node's rows begin in the scratch arrays `residuals` and `masses`, or as -1 for another member's node.
    """
    for row in range(len(leaves)):
        at = ends[leaves[row]]
        if at >= 0:
            residuals[at], masses[at], ends[leaves[row]] = -errors[row], weights[row], at + 1
    start = 0
    for node in range(len(ends) - 1):
        if ends[node + 1] > start:
            own, own_masses = residuals[start : ends[node + 1]], masses[start : ends[node + 1]]
            step = _quantile_in_place(own, own_masses, level)
            pull = mass = 0.0
            for index in range(len(own) if delta > 0 else 0):
                pull += own_masses[index] * min(max(own[index] - step, -delta), delta)
                mass += own_masses[index]
            steps[node], start = step + pull / mass if delta > 0 else step, ends[node + 1]
