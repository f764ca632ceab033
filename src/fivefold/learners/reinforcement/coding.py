"""From a state to the rows of a table of values.

A discrete state has one row. A continuous one has a row in each of several grids, which are shifted against each other
by odd multiples of a step (tile coding; Sutton and Barto, 2018, section 9.5.4), and its value is the sum of theirs. So
what is learnt of one state spreads to those near it. Grids with too many cells share rows by a hash.
"""

from typing import NamedTuple

from fivefold.core.kernel import kernel, subkernel
from fivefold.core.random import draw
from fivefold.core.spans import Float64Matrix, Float64s, Int64Matrix, Int64s


class Coder(NamedTuple):
    lows: Float64s  # for each number of a state
    scales: Float64s  # cells for each unit
    counts: Int64s  # of cells; a state beyond them is in the nearest
    n_tilings: int
    n_rows_each: int
    is_hashed: bool


@subkernel
def encode(coder: Coder, state: Float64s, rows: Int64s) -> None:
    """Write the state's row in each tiling."""
    for tiling in range(coder.n_tilings):
        row = 0
        for axis in range(len(state)):
            shift = tiling * (2 * axis + 1) % coder.n_tilings / coder.n_tilings
            place = (state[axis] - coder.lows[axis]) * coder.scales[axis] + shift
            cell = int(min(place, coder.counts[axis] - 1.0)) if place > 0 else 0
            row = draw(row, cell) if coder.is_hashed else row * coder.counts[axis] + cell
        rows[tiling] = tiling * coder.n_rows_each + row % coder.n_rows_each


@kernel
def encode_all(coder: Coder, states: Float64Matrix, rows: Int64Matrix) -> None:
    """`states` is (states, numbers). Overwrites `rows`, which is (states, tilings)."""
    for at in range(len(states)):
        encode(coder, states[at], rows[at])
