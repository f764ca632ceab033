"""Splitting a node on a number: the general way, for every criterion and with missing values."""

import math

from fivefold.core.kernel import inline, subkernel
from fivefold.core.random import uniform
from fivefold.core.simd import where, widen
from fivefold.engines.trees.binning import Binned
from fivefold.engines.trees.cart.criteria import heavier_side, sweep
from fivefold.engines.trees.cart.keys import LOW_HALF, clear_bins, keys_of_bins, keys_of_rows
from fivefold.engines.trees.cart.problem import ABSOLUTE, Limits, Node, Problem, Scratch, Split
from fivefold.engines.trees.cart.rare_keys import keys_of_rare
from fivefold.engines.trees.nodes import MISSING_LEFT, MISSING_RIGHT

MAX_HISTOGRAM_CODES = 256  # with more, sorting the rows is cheaper
_FEWEST_ROWS_FOR_HISTOGRAM = 16


@subkernel
def try_cuts(
    problem: Problem, scratch: Scratch, limits: Limits, node: Node, feature: int, seed: int, best: Split
) -> tuple[bool, Split]:
    """Whether the feature varies here, and the better of `best` and its best cut.

    Sweeps with the missing values first, and if there are any, again with them last.
    """
    n_codes, n_keys = problem.binned.offsets[feature + 1] - problem.binned.offsets[feature], len(node.rows)
    by_bins = problem.criterion != ABSOLUTE and n_codes <= MAX_HISTOGRAM_CODES and n_keys > _FEWEST_ROWS_FOR_HISTOGRAM
    if problem.binned.rare.usual[feature]:
        n_keys, by_bins = keys_of_rare(problem, scratch, node.rows, feature), True
    elif by_bins:
        n_keys = keys_of_bins(problem, scratch, node.rows, feature, scratch.keys)
    else:
        keys_of_rows(problem, scratch, node.rows, feature)
    highest, n_missing, n_left, drawn = scratch.keys[n_keys - 1] >> 32, 0, 0, math.nan
    varies = scratch.keys[0] >> 32 < highest
    while varies and scratch.keys[n_missing] >> 32 == 0:
        scratch.keys[n_keys + n_missing], n_missing = scratch.keys[n_missing], n_missing + 1
    if varies and limits.random_cuts:
        last_left, drawn = draw_cut(problem.binned, feature, scratch.keys[n_missing] >> 32, highest, seed)
        for index in range(n_keys):
            n_left += scratch.keys[index] >> 32 <= last_left
    for rule in range(MISSING_LEFT, (MISSING_RIGHT + (n_missing > 0)) * varies):
        keys, only = scratch.keys[rule * n_missing : rule * n_missing + n_keys], n_left - 1 - rule * n_missing
        if only == n_keys - 1:
            continue
        gain, place, weight = sweep(problem, scratch, limits, node, keys, by_bins, only, best.bar)
        if place >= 0:
            cut, following = keys[place] >> 32, keys[place + 1] >> 32
            side = rule if n_missing else heavier_side(scratch, weight)
            best = cut_split(gain + node.margin, feature, side, cut, following, drawn)
    if by_bins:
        clear_bins(problem, scratch, scratch.keys[:n_keys])
    return varies, best


@inline
def cut_split(bar: float, feature: int, rule: int, cut: int, following: int, drawn: float) -> Split:
    """A split between two codes. If one is 0, it parts the missing values from all others, and they go right."""
    if cut == 0 or following == 0:
        return Split(bar, feature, widen(MISSING_RIGHT), widen(LOW_HALF >> 1), widen(0), drawn)
    return Split(bar, feature, rule, cut, following, drawn)


@inline
def draw_cut(binned: Binned, feature: int, lowest: int, highest: int, seed: int) -> tuple[int, float]:
    """A uniform threshold over the range of these codes (Geurts et al., 2006), and the last code that it sends left.

    A bin goes by its middle. Over an infinite range, the code is drawn instead.
    """
    low, high, share = binned.low[binned.offsets[feature] :], binned.high[binned.offsets[feature] :], uniform(seed, 0)
    threshold = low[lowest] * (1 - share) + high[highest] * share
    if not math.isfinite(threshold):
        return lowest + int(share * (highest - lowest)), threshold
    code, length = lowest, highest - lowest
    while length > 1:
        further = code + (length >> 1)
        code, length = where(low[further] / 2 + high[further] / 2 <= threshold, further, code), length - (length >> 1)
    return code, threshold
