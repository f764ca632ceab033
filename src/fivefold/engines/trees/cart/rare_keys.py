"""A node's bins of a rare feature, from the few cells that are not zero."""

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import copy, load, store
from fivefold.core.spans import Int32s, Int64s
from fivefold.engines.trees.cart.keys import LOW_HALF, add_to_bin, sort_keys
from fivefold.engines.trees.cart.problem import Limits, Problem, Scratch
from fivefold.engines.trees.rare import COST_OF_A_LOOKUP, Rare, rare_code

_COST_OF_AN_ABSENT_FEATURE = 32  # in cells marked


@inline
def note_rows(rare: Rare, scratch: Scratch, limits: Limits, rows: Int32s) -> bool:
    """Fill `scratch.places`; and say whether `scratch.is_present` too, which pays in a small node."""
    for place in range(len(rows)):
        scratch.places[rows[place]] = place
    is_small = len(rows) * len(rare.rows) < _COST_OF_AN_ABSENT_FEATURE * limits.features_a_node * len(scratch.places)
    if is_small:
        mark_present(rare, scratch, rows, 1)
    return is_small


@inline
def mark_present(rare: Rare, scratch: Scratch, rows: Int32s, mark: int) -> None:
    for place in range(len(rows)):
        for at in range(rare.row_starts[rows[place]], rare.row_starts[rows[place] + 1]):
            scratch.is_present[rare.features[at]] = mark


@inline
def _find_unusual(rare: Rare, scratch: Scratch, rows: Int32s, feature: int, keys: Int64s) -> int:
    """Write in order the keys of the rows whose code is not the usual one, and count them. Overwrites one more."""
    start, stop, usual, n_keys = rare.column_starts[feature], rare.column_starts[feature + 1], rare.usual[feature], 0
    if stop - start < COST_OF_A_LOOKUP * len(rows):
        for at in range(start, stop):
            place, code = min(scratch.places[rare.rows[at]] & LOW_HALF, len(rows) - 1), rare.column_codes[at]
            keys[n_keys] = (code << 32) | place
            n_keys += (rows[place] == rare.rows[at]) & (code != usual)
        return n_keys
    for place in range(len(rows)):
        code = rare_code(rare, rows[place], feature)
        keys[n_keys] = (code << 32) | place
        n_keys += code != usual
    sort_keys(keys[:n_keys], scratch.spare_keys, scratch.spare_rows)
    return n_keys


@subkernel
def keys_of_rare(problem: Problem, scratch: Scratch, rows: Int32s, feature: int) -> int:
    """As `keys_of_bins`, but the bins are numbered as they come, after the zeros'. Needs `note_rows`."""
    keys, unusual, usual = scratch.keys, scratch.keys[len(rows) :], problem.binned.rare.usual[feature]
    n_unusual, histogram = _find_unusual(problem.binned.rare, scratch, rows, feature, unusual), scratch.histogram
    has_zeros, n_bins, n_below, last = n_unusual < len(rows), 0, 0, -1
    for index in range(n_unusual):
        code = unusual[index] >> 32
        n_bins, n_below, last = n_bins + (code != last), n_below + ((code != last) & (code < usual)), code
        keys[n_bins - 1 + (has_zeros & (code > usual))] = (code << 32) | n_bins
        add_to_bin(problem, scratch, rows, unusual[index] & LOW_HALF, n_bins)
    if has_zeros:
        keys[n_below] = usual << 32
        copy(scratch.total, histogram)
        for offset in range(0, problem.width, 4):
            zeros = load(histogram, offset, 4)
            for number in range(1, n_bins + 1):
                zeros -= load(histogram, number * problem.width + offset, 4)
            store(histogram, offset, zeros)
    return n_bins + has_zeros
