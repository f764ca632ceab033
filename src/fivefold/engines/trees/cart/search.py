"""The best split of a node among a random draw of features."""

import math
from typing import NamedTuple

from fivefold.core.kernel import inline, subkernel
from fivefold.core.random import below, draw, uniform
from fivefold.core.spans import Float64s, Int32s, Int64s
from fivefold.engines.trees.binning import code_at, column_of
from fivefold.engines.trees.cart.criteria import sweep_absolute, sweep_squared, sweep_wide
from fivefold.engines.trees.cart.keys import LOW_HALF, clear_bins, keys_of_bins, keys_of_rows, sort_keys
from fivefold.engines.trees.cart.problem import ABSOLUTE, SUM, WEIGHT, WIDE_SUMS, Limits, Problem, Scratch
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT, MISSING_RIGHT

MAX_HISTOGRAM_CODES = 256  # of a number; with more, sorting the rows is cheaper
_FEWEST_ROWS_FOR_HISTOGRAM = 16
_MAX_ORDERINGS = 8  # of categories, each by one class or column


class Split(NamedTuple):
    bar: float  # what another split's gain must exceed
    feature: int  # or LEAF
    rule: int
    cut: int  # the highest code that goes left; for a category set, the number of codes listed
    threshold: float


@subkernel
def best_split(
    problem: Problem,
    scratch: Scratch,
    rows: Int32s,
    limits: Limits,
    loss: float,
    margin: float,
    seed: int,
    listed: Int32s,
) -> Split:
    """Draw `features_a_node` features, and more while all are constant here. A category set is written to `listed`."""
    best, features, n_drawn, any_varied = Split(-margin, LEAF, 0, 0, 0.0), scratch.features, 0, False
    while n_drawn < len(features) and (n_drawn < limits.features_a_node or not any_varied):
        other = n_drawn + below(seed, n_drawn, len(features) - n_drawn)
        feature = features[other]
        features[other], features[n_drawn], n_drawn = features[n_drawn], feature, n_drawn + 1
        own_seed, n_codes = (
            draw(seed, -3 - feature),
            problem.binned.offsets[feature + 1] - problem.binned.offsets[feature],
        )
        categorical = problem.binned.categorical[feature]
        by_bins = (
            problem.criterion != ABSOLUTE and n_codes <= MAX_HISTOGRAM_CODES and len(rows) > _FEWEST_ROWS_FOR_HISTOGRAM
        )
        keys = scratch.levels if categorical else scratch.keys
        if categorical or by_bins:
            keys = keys[: keys_of_bins(problem, scratch, rows, feature, keys)]
        else:
            keys_of_rows(problem, scratch, rows, feature)
            keys = keys[: len(rows)]
        if keys[0] >> 32 != keys[len(keys) - 1] >> 32:
            any_varied = True
            if categorical:
                best = _try_categories(
                    problem, scratch, rows, keys, feature, limits, loss, margin, own_seed, best, listed
                )
            else:
                best = _try_cuts(
                    problem,
                    scratch,
                    rows[: 0 if by_bins else len(rows)],
                    len(keys),
                    feature,
                    limits,
                    loss,
                    margin,
                    own_seed,
                    best,
                )
        if categorical or by_bins:
            clear_bins(problem, scratch, keys)
    for undone in range(n_drawn - 1, -1, -1):
        other = undone + below(seed, undone, len(features) - undone)
        features[other], features[undone] = features[undone], features[other]
    return best


@inline
def _sweep(
    problem: Problem,
    scratch: Scratch,
    rows: Int32s,
    keys: Int64s,
    only: int,
    limits: Limits,
    loss: float,
    bar: float,
    margin: float,
) -> tuple[float, int, float]:
    """Try every cut, or `only` one. The keys are of `rows`, or of the histogram if there are none."""
    first, last = (only, only) if limits.random_cuts else (0, len(keys) - 2)
    if problem.criterion == ABSOLUTE:
        return sweep_absolute(scratch, keys, first, last, loss, limits, bar, margin)
    if problem.width > 4:
        return sweep_wide(problem, scratch, rows, keys, first, last, limits, bar, margin)
    return sweep_squared(
        scratch.entries if len(rows) else scratch.histogram, keys, first, last, scratch.total, limits, bar, margin
    )


@inline
def _try_cuts(
    problem: Problem,
    scratch: Scratch,
    rows: Int32s,
    n_keys: int,
    feature: int,
    limits: Limits,
    loss: float,
    margin: float,
    seed: int,
    best: Split,
) -> Split:
    """Sweep with the missing values first, and if there are any, again with them last."""
    start = problem.binned.offsets[feature]
    low, high, n_missing = problem.binned.low[start:], problem.binned.high[start:], 0
    while scratch.keys[n_missing] >> 32 == 0:
        scratch.keys[n_keys + n_missing], n_missing = scratch.keys[n_missing], n_missing + 1
    only, drawn = 0, math.nan
    if limits.random_cuts:
        only, drawn = _random_cut(scratch.keys[n_missing:n_keys], low, high, seed)
    for rule in range(MISSING_LEFT, MISSING_RIGHT + (n_missing > 0)):
        keys = scratch.keys[rule * n_missing : rule * n_missing + n_keys]
        own_only = only + (1 - rule) * n_missing
        if own_only == n_keys - 1 and limits.random_cuts:
            continue
        gain, place, weight = _sweep(problem, scratch, rows, keys, own_only, limits, loss, best.bar, margin)
        if place < 0:
            continue
        cut, following = keys[place] >> 32, keys[place + 1] >> 32
        if cut == 0 or following == 0:
            best = Split(gain + margin, feature, MISSING_RIGHT, LOW_HALF >> 1, math.inf)
            continue
        threshold = drawn if high[cut] <= drawn < low[following] else high[cut] / 2 + low[following] / 2
        # With no missing values here, any that come later go to the heavier side.
        side = rule if n_missing else int(2 * weight <= scratch.total[WEIGHT] * (1 + 1e-12))
        best = Split(
            gain + margin, feature, side, cut, threshold if high[cut] <= threshold < low[following] else high[cut]
        )
    return best


@inline
def _random_cut(keys: Int64s, low: Float64s, high: Float64s, seed: int) -> tuple[int, float]:
    """A uniform threshold over the values present (Geurts et al., 2006), and the last key that it sends left."""
    lowest, highest, share = keys[0] >> 32, keys[len(keys) - 1] >> 32, uniform(seed, 0)
    threshold = low[lowest] * (1 - share) + high[highest] * share
    if lowest == highest:
        return len(keys) - 1, threshold
    finite, place, length = math.isfinite(threshold), 0, len(keys)
    while length > 1:
        half = length >> 1
        code = keys[place + half] >> 32
        left = low[code] / 2 + high[code] / 2 <= threshold if finite else code <= lowest + share * (highest - lowest)
        place, length = place + half * ((left & (code < highest)) | (code == lowest)), length - half
    return place, threshold


@inline
def _try_categories(
    problem: Problem,
    scratch: Scratch,
    rows: Int32s,
    levels: Int64s,
    feature: int,
    limits: Limits,
    loss: float,
    margin: float,
    seed: int,
    best: Split,
    listed: Int32s,
) -> Split:
    """Sweep the levels in the order of their mean target, which holds the best set for squared error of one column and
    for two classes (Breiman et al., 1984, section 9.4). Otherwise it is a heuristic, tried for a few columns."""
    n_tried, first_sum = 0, SUM if problem.width == 4 else WIDE_SUMS
    for step in range(problem.n_sums):
        column = first_sum + (below(seed, 0, problem.n_sums) + step) % problem.n_sums
        if n_tried == (1 if limits.random_cuts else _MAX_ORDERINGS) or (problem.one_hot and scratch.total[column] == 0):
            continue
        n_tried += 1
        _rank_levels(problem, scratch, levels, column, limits.random_cuts, seed)
        keys, swept, only = levels, rows[:0], below(seed, 1, len(levels) - 1)
        if problem.criterion == ABSOLUTE:
            keys, swept, codes, last_rank, only = (
                scratch.keys[: len(rows)],
                rows,
                column_of(problem.binned, feature),
                only,
                -1,
            )
            for place in range(len(rows)):
                rank = scratch.ranks[code_at(codes, rows[place])]
                keys[place], only = (rank << 32) | place, only + (rank <= last_rank)
            sort_keys(keys, scratch.spare_keys)
        gain, place, weight = _sweep(problem, scratch, swept, keys, only, limits, loss, best.bar, margin)
        if place < 0:
            continue
        # List the side without the missing values; failing any, the lighter side, so that new levels join the heavier.
        n_low, has_missing = (keys[place] >> 32) + 1, scratch.histogram[WEIGHT] > 0
        list_low = scratch.ranks[0] >= n_low if has_missing else 2 * weight <= scratch.total[WEIGHT] * (1 + 1e-12)
        chosen = levels[:n_low] if list_low else levels[n_low:]
        for index in range(len(chosen)):
            listed[index] = chosen[index] & LOW_HALF
        best = Split(gain + margin, feature, CATEGORY_SET, len(chosen), 0.0)
    return best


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
    sort_keys(levels, scratch.spare_keys)
    for rank in range(len(levels)):
        code = levels[rank] & LOW_HALF
        levels[rank], scratch.ranks[code] = (rank << 32) | code, rank
