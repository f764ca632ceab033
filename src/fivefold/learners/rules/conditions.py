"""The kernels that grow one rule and count what it covers.

A condition is a row (column, lowest code, highest code) of a matrix. The next one is that of greatest FOIL gain,
p (log(p / (p + n)) - log(P / (P + N))), where the rule covers weights P and N of positive and negative rows before it
and p and n after. Thresholds are compared on at most 256 bins of ranks a column, and the winner is then placed exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import below
from fivefold.core.simd import clear, prefetch
from fivefold.core.spans import Bytes, Float64s, Int32Matrix, Int32s, Int64s, UInt32Matrix

_BIN_BITS = 8
_TIE = 1e-9


class Examples(NamedTuple):
    """Distinct rows. A column's cells in a histogram are its bins, then one for missing values."""

    codes: Int32Matrix  # (columns, rows)
    cells: UInt32Matrix  # (rows, columns)
    y: Int32s
    weights: Float64s
    n_levels: Int32s
    categorical: Bytes
    shifts: Int32s  # a bin is a code shifted down by this
    cell_starts: Int64s


def examples_of(codes: Int32Matrix, y: Int32s, weights: Float64s, n_levels: Int32s, categorical: Bytes) -> Examples:
    bits = np.array([int(max(count - 1, 0)).bit_length() for count in n_levels], np.int32)
    shifts = np.where(categorical, 0, np.maximum(bits - _BIN_BITS, 0))
    n_bins = ((n_levels - 1) >> shifts) + 1
    starts = np.cumsum(np.append(0, n_bins + 1))
    cells = np.empty(codes.shape[::-1], np.uint32)
    for column, values in enumerate(codes):
        cells[:, column] = starts[column] + np.where(
            values == n_levels[column], n_bins[column], values >> shifts[column]
        )
    return Examples(codes, cells, y, weights, n_levels, categorical, shifts, starts)


@kernel
def hold_out(examples: Examples, label: int, rows: Int32s, seed: int, growing: Float64s) -> None:
    """Set each row's weight for `growing`; the rest of it is for pruning.

    One at random of every three positive rows is held out, and so of the negative. A weight counts as so many rows.
    """
    n_positive, n_negative = 0, 0
    for index in range(len(rows)):
        weight, is_positive = examples.weights[rows[index]], examples.y[rows[index]] == label
        copies = math.ceil(weight)
        n_held, n_left = copies // 3, copies % 3
        seen = n_positive if is_positive else n_negative
        for number in range(seen, seen + n_left):
            n_held += number % 3 == below(seed, 2 * (number // 3) + is_positive, 3)
        n_positive, n_negative = n_positive + n_left * is_positive, n_negative + n_left * (not is_positive)
        growing[rows[index]] = weight * ((copies - n_held) / copies)


@kernel
def keep_covered(examples: Examples, condition: Int32s, rows: Int32s, kept: Int32s) -> int:
    """Write the rows that meet the condition to the start of `kept`, which may be `rows`; return their number."""
    codes, low, high, count = examples.codes[condition[0]], condition[1], condition[2], 0
    for index in range(len(rows)):
        row = rows[index]
        kept[count] = row
        count += (low <= codes[row]) & (codes[row] <= high)
    return count


@kernel
def add_claims(rows: Int32s, amount: int, n_claims: Int32s) -> None:
    """`n_claims` holds, by row, the number of rules that cover it."""
    for index in range(len(rows)):
        n_claims[rows[index]] += amount


@kernel
def keep_unclaimed(rows: Int32s, n_claims: Int32s, kept: Int32s) -> int:
    """Write the rows that no rule covers to the start of `kept`; return their number."""
    count = 0
    for index in range(len(rows)):
        kept[count] = rows[index]
        count += n_claims[rows[index]] == 0
    return count


@kernel
def weigh_unclaimed(examples: Examples, label: int, rows: Int32s, n_claims: Int32s) -> tuple[float, float]:
    """The weights of the negative and of the positive rows that no rule covers."""
    n, p = 0.0, 0.0
    for index in range(len(rows)):
        row = rows[index]
        weight, is_positive = examples.weights[row] * (n_claims[row] == 0), examples.y[row] == label
        n, p = n + weight * (not is_positive), p + weight * is_positive
    return n, p


@kernel
def count_held_out(
    examples: Examples, label: int, rule: Int32Matrix, rows: Int32s, growing: Float64s, spare: Int32s, counts: Float64s
) -> None:
    """Add to `counts` the negative and the positive held-out weight that the first 1, 2, ... conditions cover."""
    for length in range(len(rule)):
        rows = spare[: keep_covered(examples, rule[length], rows, spare)]
        for index in range(len(rows)):
            row = rows[index]
            counts[2 * length + (examples.y[row] == label)] += examples.weights[row] - growing[row]


@inline
def _gain(p: float, n: float, precision: float, floor: float, best: float) -> float:
    """The FOIL gain if it beats `best`, or else 0."""
    if p <= 0 or p + n < floor or p * (p - precision * (p + n)) <= best * precision * (p + n):  # log x <= x - 1
        return 0.0
    gain = p * math.log(p / ((p + n) * precision))
    # Rounding grows with the weight, and must not let a condition that keeps every row gain for ever.
    return gain if gain > best + _TIE * p else 0.0


@subkernel
def _best_cut(pairs: Float64s, precision: float, floor: float, best: float) -> tuple[float, int, int, bool]:
    """Over (negative, positive) weights by bin: the gain, the bins beside the cut, and whether to keep those above."""
    all_n, all_p = 0.0, 0.0
    for cell in range(len(pairs) // 2):
        all_n, all_p = all_n + pairs[2 * cell], all_p + pairs[2 * cell + 1]
    n, p, previous, last_below, first_above, keeps_above = 0.0, 0.0, -1, -1, -1, False
    for cell in range(len(pairs) // 2):
        if pairs[2 * cell] + pairs[2 * cell + 1] == 0:
            continue
        under, over = _gain(p, n, precision, floor, best), _gain(all_p - p, all_n - n, precision, floor, best)
        if previous >= 0 and max(under, over) > 0:
            best, last_below, first_above, keeps_above = max(under, over), previous, cell, over > under
        n, p, previous = n + pairs[2 * cell], p + pairs[2 * cell + 1], cell
    return best, last_below, first_above, keeps_above


@kernel
def best_condition(
    examples: Examples, label: int, rows: Int32s, growing: Float64s, floor: float, pairs: Float64s, condition: Int32s
) -> bool:
    """Write the best condition that leaves a weight of `floor`, if any gains. `pairs` is scratch for a histogram."""
    n_columns, all_n, all_p = len(examples.n_levels), 0.0, 0.0
    clear(pairs[: 2 * examples.cell_starts[n_columns]])
    for index in range(len(rows)):
        ahead = examples.cells[rows[min(index + 8, len(rows) - 1)]]
        prefetch(ahead, 0)
        prefetch(ahead, n_columns - 1)
        cells, weight, is_positive = examples.cells[rows[index]], growing[rows[index]], examples.y[rows[index]] == label
        all_n, all_p = all_n + weight * (not is_positive), all_p + weight * is_positive
        for column in range(n_columns):
            pairs[2 * np.int64(cells[column]) + is_positive] += weight
    if all_p == 0 or all_n == 0:
        return False

    precision, best, chosen, low, high, is_cut = all_p / (all_p + all_n), 0.0, -1, 0, 0, False
    for column in range(n_columns):
        first, missing = examples.cell_starts[column], examples.cell_starts[column + 1] - 1
        n_levels, n, p = examples.n_levels[column], pairs[2 * missing], pairs[2 * missing + 1]
        gain = _gain(p, n, precision, floor, best)
        if gain > 0:
            best, chosen, low, high, is_cut = gain, column, n_levels, n_levels, False
        if examples.categorical[column]:
            for cell in range(first, missing):
                gain = _gain(pairs[2 * cell + 1], pairs[2 * cell], precision, floor, best)
                if gain > 0:
                    best, chosen, low, high, is_cut = gain, column, cell - first, cell - first, False
        else:
            gain, last_below, first_above, _ = _best_cut(pairs[2 * first : 2 * missing], precision, floor, best)
            if last_below >= 0:
                best, chosen, low, high, is_cut = gain, column, last_below, first_above, True
        gain = _gain(all_p - p, all_n - n, precision, floor, best)
        if n > 0 and gain > 0:
            best, chosen, low, high, is_cut = gain, column, 0, n_levels - 1, False
    if chosen < 0:
        return False

    if is_cut:  # count again by code, within the two bins beside the cut; the rows beyond them go into the end cells
        codes, n_levels, shift = examples.codes[chosen], examples.n_levels[chosen], examples.shifts[chosen]
        base, top = (low << shift) - 1, min((high + 1) << shift, n_levels)
        window = pairs[: 2 * (top - base + 1)]
        clear(window)
        for index in range(len(rows)):
            row = rows[index]
            if codes[row] < n_levels:
                window[2 * (min(max(codes[row], base), top) - base) + (examples.y[row] == label)] += growing[row]
        _, last_below, first_above, keeps_above = _best_cut(window, precision, floor, 0.0)
        if last_below < 0:
            return False
        cut = base + (last_below + first_above - 1) // 2
        low, high = (cut + 1, n_levels - 1) if keeps_above else (0, cut)
    condition[0], condition[1], condition[2] = chosen, low, high
    return True
