"""Splitting a node on a set of categories.

The levels are swept in the order of their mean target, which holds the best set for the squared error of one column and
for two classes (Breiman et al., 1984, section 9.4). Otherwise it is a heuristic, tried for a few classes or columns.
"""

import math

from fivefold.core.kernel import inline, subkernel
from fivefold.core.random import below, uniform
from fivefold.core.spans import Int32s, Int64s
from fivefold.engines.trees.binning import code_at, column_of
from fivefold.engines.trees.cart.criteria import heavier_side, sweep
from fivefold.engines.trees.cart.keys import LOW_HALF, clear_bins, keys_of_bins, sort_keys
from fivefold.engines.trees.cart.problem import ABSOLUTE, SUM, WEIGHT, WIDE_SUMS, Limits, Node, Problem, Scratch, Split
from fivefold.engines.trees.nodes import CATEGORY_SET, MISSING_RIGHT

_MAX_ORDERINGS = 8


@subkernel
def try_categories(
    problem: Problem, scratch: Scratch, limits: Limits, node: Node, feature: int, seed: int, best: Split, listed: Int32s
) -> tuple[bool, Split]:
    """Whether the feature varies here, and the better of `best` and its best set, which is written to `listed`."""
    levels = scratch.levels[: keys_of_bins(problem, scratch, node.rows, feature, scratch.levels)]
    n_orderings = 0 if len(levels) == 1 else 1 if limits.random_cuts else _MAX_ORDERINGS
    for step in range(problem.n_sums):
        column = (SUM if problem.width == 4 else WIDE_SUMS) + (below(seed, 0, problem.n_sums) + step) % problem.n_sums
        if n_orderings == 0 or (problem.one_hot and scratch.total[column] == 0):
            continue
        n_orderings -= 1
        _rank_levels(problem, scratch, levels, column, limits.random_cuts, seed)
        keys, only = levels, below(seed, 1, len(levels) - 1)
        if problem.criterion == ABSOLUTE:
            keys, only = scratch.keys[: len(node.rows)], _rank_rows(problem, scratch, node.rows, feature, only) - 1
        gain, place, weight = sweep(problem, scratch, limits, node, keys, True, only, best.bar)
        if place < 0:
            continue
        # List the side without the missing values; failing any, the lighter side, so that new levels join the heavier.
        n_low, has_missing = (keys[place] >> 32) + 1, scratch.histogram[WEIGHT] > 0
        list_low = scratch.ranks[0] >= n_low if has_missing else heavier_side(scratch, weight) == MISSING_RIGHT
        chosen = levels[:n_low] if list_low else levels[n_low:]
        for index in range(len(chosen)):
            listed[index] = chosen[index] & LOW_HALF
        best = Split(gain + node.margin, feature, CATEGORY_SET, len(chosen), 0, math.nan)
    clear_bins(problem, scratch, levels)
    return len(levels) > 1, best


@inline
def _rank_rows(problem: Problem, scratch: Scratch, rows: Int32s, feature: int, last_rank: int) -> int:
    """Fill `scratch.keys` with the rows in the order of their levels' ranks; return how many come up to `last_rank`."""
    column, n_low = column_of(problem.binned, feature), 0
    for place in range(len(rows)):
        rank = scratch.ranks[code_at(column, rows[place])]
        scratch.keys[place], n_low = (rank << 32) | place, n_low + (rank <= last_rank)
    sort_keys(scratch.keys[: len(rows)], scratch.spare_keys, scratch.spare_rows)
    return n_low


@subkernel
def _rank_levels(problem: Problem, scratch: Scratch, levels: Int64s, column: int, at_random: bool, seed: int) -> None:
    """Sort the keys of categories by their mean in one column; then put each one's rank in its high half."""
    histogram, lowest, highest = scratch.histogram, math.inf, -math.inf
    for index in range(len(levels)):
        at = problem.width * (levels[index] & LOW_HALF)
        mean = histogram[at + column] / histogram[at + WEIGHT]
        lowest, highest = min(lowest, mean), max(highest, mean)
    for index in range(len(levels)):
        code = levels[index] & LOW_HALF
        mean = histogram[problem.width * code + column] / histogram[problem.width * code + WEIGHT]
        position = uniform(seed, 2 + code) if at_random else (mean - lowest) / max(highest - lowest, 1e-300)
        levels[index] = (int(position * 2**30 + 0.5) << 32) | code
    sort_keys(levels, scratch.spare_keys, scratch.spare_rows)
    for rank in range(len(levels)):
        code = levels[rank] & LOW_HALF
        levels[rank], scratch.ranks[code] = (rank << 32) | code, rank
