"""Where a column of numbers is cut into bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel, subkernel
from fivefold.core.spans import Float64s, FloatMatrix, Floats, Int64s
from fivefold.core.threads import blocks, parallel_map

Bins = tuple[NDArray[np.float64], NDArray[np.float64]]  # the least and the greatest value of each

_CELLS_A_GROUP, _FEWEST_COLUMNS_A_GROUP = 2**17, 8


def number_bins(
    X: NDArray[np.floating],
    rows: NDArray[np.int64],
    features: NDArray[np.int64],
    masses: NDArray[np.float64] | None,
    max_bins: int | None,
    n_threads: int,
) -> list[Bins]:
    """Of each feature, from these rows. Several columns are read in one pass, since they share cache lines."""

    def of_group(group: slice) -> list[Bins]:
        columns = np.empty((group.stop - group.start, len(rows)), X.dtype)
        _read_columns(X, rows, features[group], columns)
        cumulative, ends, found = np.empty(len(rows)), np.empty(len(rows), np.int64), []
        low, high = np.empty((2, min(len(rows), max_bins or len(rows))))
        for values in columns:
            in_order: Any = np.empty(0) if masses is None else masses[np.argsort(values)]
            values.sort()
            n_bins = bins_of_sorted(values, in_order, cumulative, ends, low, high)
            found.append((low[:n_bins].copy(), high[:n_bins].copy()))
        return found

    size = min(max(_CELLS_A_GROUP // max(len(rows), 1), _FEWEST_COLUMNS_A_GROUP), -(-len(features) // (2 * n_threads)))
    return [bins for group in parallel_map(of_group, blocks(len(features), size or 1), n_threads) for bins in group]


@kernel
def _read_columns(X: FloatMatrix, rows: Int64s, features: Int64s, columns: FloatMatrix) -> None:
    for first in range(0, len(rows), 64):
        for index in range(len(features)):
            for place in range(first, min(first + 64, len(rows))):
                columns[index, place] = X[rows[place], features[index]]


@kernel
def bins_of_sorted(
    values: Floats, masses: Float64s, cumulative: Float64s, ends: Int64s, low: Float64s, high: Float64s
) -> int:
    """Write at most `len(low)` bins, and count them. NaN comes last, and is in none. Empty `masses` stand for ones.

    Overwrites `cumulative`, and `ends` with the place of each bin's last value.
    """
    n_values, n_bins, mass = len(values), 0, 0.0
    while n_values and values[n_values - 1] != values[n_values - 1]:
        n_values -= 1
    for place in range(n_values):
        mass = mass + masses[place] if len(masses) else place + 1.0
        cumulative[n_bins], ends[n_bins] = mass, place
        n_bins += place == n_values - 1 or values[place] != values[place + 1]
    if n_bins > len(low):
        n_bins = _share_out(cumulative[:n_bins], len(low), ends)
    for number in range(n_bins):
        low[number], high[number] = values[ends[number - 1] + 1 if number else 0], values[ends[number]]
    return n_bins


@subkernel
def _share_out(cumulative: Float64s, max_bins: int, ends: Int64s) -> int:
    """Group distinct values, given by their cumulative mass, into at most `max_bins` bins of about equal mass.

    A value heavier than an even share has a bin to itself, and the rest share the other bins: plain quantiles would
    waste most bins on a column that is mostly zero. Keeps the `ends` that end a bin, and counts them.
    """
    slack = 1 - 1e-9  # so that rounding in the masses decides nothing
    light_mass, light_bins, before = cumulative[len(cumulative) - 1], max_bins, 0.0
    heavy = slack * light_mass / light_bins
    for value in range(len(cumulative)):
        if cumulative[value] - before >= heavy:
            light_mass -= cumulative[value] - before
            light_bins -= 1
        before = cumulative[value]
    n_bins, closed, before = 0, 0.0, 0.0
    share = slack * light_mass / max(light_bins, 1)
    for value in range(len(cumulative) - 1):
        here = cumulative[value]
        is_heavy, next_is_heavy = here - before >= heavy, cumulative[value + 1] - here >= heavy
        light_mass -= 0.0 if is_heavy else here - before
        before = here
        if n_bins < max_bins - 1 and (is_heavy or here - closed >= (share / 2 if next_is_heavy else share)):
            ends[n_bins] = ends[value]
            n_bins, closed = n_bins + 1, here
            light_bins -= not is_heavy
            share = slack * light_mass / max(light_bins, 1)
    ends[n_bins] = ends[len(cumulative) - 1]
    return n_bins + 1
