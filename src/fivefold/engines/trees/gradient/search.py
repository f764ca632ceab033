"""The best split of a node, from its histogram.

With gradient sums G, hessian sums H and the penalty l2, a split gains G_L²/(H_L + l2) + G_R²/(H_R + l2) - G²/(H + l2).
With a = H_L + l2 and b = H_R + l2, that is (G_L (a + b) - G a)² / (a b (a + b)) plus a constant of the node: one
division, and no difference of large squares. All quantities here are in the tree's fixed point.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import (
    bitmask,
    interleave,
    lane,
    largest,
    load,
    multiply_add,
    splat,
    to_float64,
    transpose_pairs,
    view,
    where,
)
from fivefold.core.spans import Int64s, on_stack, reinterpret
from fivefold.engines.trees.fixed_point import masses_of
from fivefold.engines.trees.nodes import CATEGORY_SET, MISSING_LEFT, MISSING_RIGHT

# A proposal is a row of int64. GAIN holds the bits of a float; the *_HESSIAN fields carry the count, as entries do.
GAIN, FEATURE, RULE, CUT, N_LISTED, GRADIENT, HESSIAN, LEFT_GRADIENT, LEFT_HESSIAN, LISTED = range(10)
MAX_LISTED = 32  # categories that one split may single out
PROPOSAL_WIDTH = 48  # whole cache lines

_FEW_LEVELS = 3  # so few have too few groupings to overfit, and are not smoothed
CATEGORY_ROWS = 10  # a level with fewer rows in a node is not ranked
_RANKING_ROOM = MAX_LISTED + 1
_ALL_BUT_ROUNDING = 1 - 1e-9


class Demands(NamedTuple):
    """What a split must satisfy, and how it is scored."""

    min_rows: int
    min_hessian: float
    l2: float
    smoothing: float  # a hessian's worth of doubt about each category
    count_bits: int


@inline
def _constant_of_node(proposal: Int64s, demands: Demands) -> float:
    """The part of the gain that is the same for all splits, less a margin that rounding cannot reach."""
    gradient, hessian = float(proposal[GRADIENT]), float(proposal[HESSIAN] >> demands.count_bits) + demands.l2
    return -gradient * gradient / hessian * (demands.l2 / (hessian + demands.l2) + 1e-14)


@inline
def _scan(block: Int64s, proposal: Int64s, demands: Demands, rule: int, bar: Any) -> Any:
    """The best (G_L (a + b) - G a)² / (a b) above `bar` of four features, each in two lanes: its odd and even cuts.

    The result is as int64 whose lowest byte is 255 less the cut. Most cuts fall below the bar, and cost no division.
    """
    count_mask, gradient = (1 << demands.count_bits) - 1, float(proposal[GRADIENT])
    both, best = float(proposal[HESSIAN] >> demands.count_bits) + 2 * demands.l2, splat(0.0, 8)
    second, last = load(block, 0, 8) & (rule - MISSING_RIGHT), min(len(block) >> 3, 256) - 1
    for cut in range(1, last + 1, 2):
        following = min(cut + 1, last)  # after the last cut it repeats that one, and adds nothing
        first = second + load(block, 8 * cut, 8)
        second = first + (load(block, 8 * following, 8) & (cut - following))
        left_gradient, packed = transpose_pairs(first, second)
        a = masses_of(packed, demands.count_bits) + demands.l2
        contrast, product = multiply_add(to_float64(left_gradient), both, a * -gradient), a * (both - a)
        if bitmask(contrast * contrast > bar * product):
            count = packed & count_mask
            allowed = (count >= demands.min_rows) & (count <= (proposal[HESSIAN] & count_mask) - demands.min_rows)
            allowed &= min(a, both - a) >= demands.min_hessian + demands.l2
            marks = interleave(splat(255 - cut, 4), splat(255 - following, 4))
            score = view((view(contrast * contrast / product, np.int64) & -256) | marks, np.float64)
            best = max(where(allowed, score, 0.0), best)
            bar = max(bar, largest(where(bar < np.inf, best, 0.0)) * _ALL_BUT_ROUNDING)
    return view(best, np.int64)


@subkernel
def search_numbers(block: Int64s, features: Int64s, demands: Demands, proposal: Int64s) -> None:
    """Improve `proposal` by the best cut of up to four features; a negative one is passed over."""
    gains = reinterpret(proposal, np.float64)
    both = float(proposal[HESSIAN] >> demands.count_bits) + 2 * demands.l2
    constant = _constant_of_node(proposal, demands)
    has_missing = bitmask(load(block, 0, 8) != 0) != 0
    wanted = interleave(load(features, 0, 4), load(features, 0, 4)) >= 0
    for rule in range(MISSING_RIGHT, MISSING_LEFT - has_missing, -1):
        bar = where(wanted, splat((gains[GAIN] - constant) * both * _ALL_BUT_ROUNDING, 8), np.inf)
        best = _scan(block, proposal, demands, rule, bar)
        for place in range(4):
            own = max(lane(best, 2 * place), lane(best, 2 * place + 1))
            gain = lane(view(splat(own & -256, 1), np.float64), 0) / both + constant
            if features[place] >= 0 and gain > gains[GAIN]:
                gains[GAIN], proposal[FEATURE], proposal[N_LISTED] = gain, features[place], 0
                proposal[RULE], proposal[CUT] = rule, 255 - (own & 255)


@subkernel
def complete_cut(entries: Int64s, n_codes: int, demands: Demands, proposal: Int64s) -> None:
    """Work out the left sums of the winning cut, and settle what the training rows leave open.

    The cut moves to the middle of the empty bins that follow it, and with no missing values here, any that come later
    go to the larger side. `entries` begins at the feature's code 0.
    """
    sums = splat(0, 2)  # as one vector, or LLVM gathers each half, which is several times slower
    for code in range(proposal[RULE], proposal[CUT] + 1):
        sums += load(entries, 8 * code, 2)
    gradient, hessian = lane(sums, 0), lane(sums, 1)
    proposal[LEFT_GRADIENT], proposal[LEFT_HESSIAN] = gradient, hessian
    next_code = proposal[CUT] + 1
    while next_code < n_codes and entries[8 * next_code + 1] == 0:
        next_code += 1
    proposal[CUT] = n_codes - 1 if next_code >= n_codes else (proposal[CUT] + next_code - 1) >> 1
    if entries[1] == 0:
        count_mask = (1 << demands.count_bits) - 1
        proposal[RULE] = MISSING_LEFT if 2 * (hessian & count_mask) > proposal[HESSIAN] & count_mask else MISSING_RIGHT


@subkernel
def search_categories(entries: Int64s, n_codes: int, feature: int, demands: Demands, proposal: Int64s) -> None:
    """Improve `proposal` by a set of categories. `entries` begins at the feature's code 0.

    The best set is a run from one end of the levels ranked by G/H (Fisher, 1958). Among many levels some rank high by
    chance, so small ones are shrunk towards the node's mean, and a set has at most MAX_LISTED.
    """
    gains, bits = reinterpret(proposal, np.float64), demands.count_bits
    count_mask = (1 << bits) - 1
    n_rows, hessian = proposal[HESSIAN] & count_mask, float(proposal[HESSIAN] >> bits)
    both, constant = hessian + 2 * demands.l2, _constant_of_node(proposal, demands)
    few = n_codes <= _FEW_LEVELS + 1
    smoothing, fewest_rows = (0.0, 1) if few else (demands.smoothing, min(CATEGORY_ROWS, demands.min_rows))
    mean = proposal[GRADIENT] / hessian
    keys, ranked = on_stack(_RANKING_ROOM, np.float64), on_stack(_RANKING_ROOM, np.int64)
    for direction in range(-1, 2, 2):
        n_ranked = 0
        for code in range(1, n_codes):
            if entries[8 * code + 1] & count_mask >= fewest_rows:
                own = float(entries[8 * code + 1] >> bits)
                key, place = direction * (entries[8 * code] - mean * own) / (own + smoothing + 1), n_ranked
                while place and keys[place - 1] < key:
                    keys[place], ranked[place] = keys[place - 1], ranked[place - 1]
                    place -= 1
                keys[place], ranked[place] = key, code
                n_ranked = min(n_ranked + 1, MAX_LISTED)
        gradient = packed = n_best = 0
        for place in range(n_ranked):
            gradient, packed = gradient + entries[8 * ranked[place]], packed + entries[8 * ranked[place] + 1]
            count, a = packed & count_mask, float(packed >> bits) + demands.l2
            b = both - a
            if min(count, n_rows - count) >= demands.min_rows and min(a, b) >= demands.min_hessian + demands.l2:
                excess = gradient - proposal[GRADIENT] * a / both
                gain = excess * excess * (1 / (a + smoothing) + 1 / (b + smoothing)) + constant
                gain *= 1 - 1e-9 * (2 * count > n_rows)  # of a set and its complement, unseen levels join the larger
                if gain > gains[GAIN]:
                    gains[GAIN], proposal[LEFT_GRADIENT], proposal[LEFT_HESSIAN] = gain, gradient, packed
                    n_best = place + 1
        if n_best:
            proposal[FEATURE], proposal[RULE], proposal[CUT], proposal[N_LISTED] = feature, CATEGORY_SET, 0, n_best
            for place in range(n_best):
                proposal[LISTED + place] = ranked[place]
