"""The best split of a node among a random draw of features."""

import math

from fivefold.core.kernel import inline, subkernel
from fivefold.core.random import below, draw
from fivefold.core.simd import widen
from fivefold.core.spans import Int32s
from fivefold.engines.trees.binning import Binned
from fivefold.engines.trees.cart.categories import try_categories
from fivefold.engines.trees.cart.cuts import try_cuts
from fivefold.engines.trees.cart.problem import SQUARED, Limits, Node, Problem, Scratch, Split
from fivefold.engines.trees.cart.quick import FEW_ROWS, Scale, pack_rows, try_all_pairs, try_histogram
from fivefold.engines.trees.cart.rare_keys import mark_present, note_rows
from fivefold.engines.trees.cart.shortcuts import gather_codes, try_random_cut
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF


@subkernel
def best_split(problem: Problem, scratch: Scratch, limits: Limits, node: Node, listed: Int32s) -> Split:
    """Draw `features_a_node` features, and more while all are constant here. A category set is written to `listed`."""
    best, features, n_drawn, any_varies = Split(-node.margin, LEAF, 0, 0, 0, 0.0), scratch.features, 0, False
    binned, is_plain = problem.binned, problem.criterion == SQUARED and problem.width == 4
    is_quick, is_random = is_plain and problem.on_bins and not limits.random_cuts, is_plain and limits.random_cuts
    scale = pack_rows(scratch, limits, node) if is_quick else Scale(widen(0), 0.0, 0.0)
    knows_present = len(scratch.places) > 0 and note_rows(binned.rare, scratch, limits, node.rows)
    while n_drawn < len(features) and (n_drawn < limits.features_a_node or not any_varies):
        other = n_drawn + below(node.seed, n_drawn, len(features) - n_drawn)
        feature = features[other]
        features[other], features[n_drawn], n_drawn = features[n_drawn], feature, n_drawn + 1
        is_rare = binned.rare.usual[feature] != 0
        if is_rare and knows_present and not scratch.is_present[feature]:
            continue
        seed, is_category, lowest, highest = draw(node.seed, -3 - feature), binned.categorical[feature], 0, 0
        if not (is_category or is_rare) and (is_random or (is_quick and len(node.rows) <= FEW_ROWS)):
            lowest, highest = gather_codes(problem, scratch, node.rows, feature)
        varies = lowest < highest
        if lowest:  # gathered, and none is missing
            if varies and is_random:
                best = try_random_cut(binned, scratch, limits, node, feature, lowest, highest, seed, best)
            elif varies:
                best = try_all_pairs(scratch, limits, node, scale, feature, best)
        elif is_category:
            varies, best = try_categories(problem, scratch, limits, node, feature, seed, best, listed)
        elif is_quick and binned.shifts[feature] == 0 and not is_rare:
            varies, best = try_histogram(problem, scratch, limits, node, scale, feature, best)
        else:
            varies, best = try_cuts(problem, scratch, limits, node, feature, seed, best)
        any_varies |= varies
    for undone in range(n_drawn - 1, -1, -1):
        other = undone + below(node.seed, undone, len(features) - undone)
        features[other], features[undone] = features[undone], features[other]
    if knows_present:
        mark_present(binned.rare, scratch, node.rows, 0)
    return best


@inline
def threshold_of(binned: Binned, split: Split) -> float:
    """The one drawn if it parts the same rows, or else the middle of the gap, as `cuts_between` gives it."""
    if split.rule == CATEGORY_SET:
        return 0.0
    if split.following == 0:
        return math.inf
    start = binned.offsets[split.feature]
    last_left, first_right = binned.high[start + split.cut], binned.low[start + split.following]
    threshold = split.drawn if last_left <= split.drawn < first_right else last_left / 2 + first_right / 2
    return threshold if last_left <= threshold < first_right else last_left
