"""Growing one tree: split the leaf that gains most, until there are enough leaves.

Every member of a team runs the same loop and keeps its own copy of the tree. Each searches its own blocks of features,
and they agree on the best proposal. On large data each also has its own rows, and their histograms are added up.
"""

from typing import NamedTuple

import numpy as np

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import below, draw, uniform
from fivefold.core.simd import bitmask, clear, convert, copy, load, splat, store, store_chosen, view
from fivefold.core.spans import (
    Bytes,
    Float32s,
    Float64Matrix,
    Int32s,
    Int64Matrix,
    Int64s,
    on_stack,
    reinterpret,
)
from fivefold.core.team import Member, wait_for_team
from fivefold.engines.trees import heap
from fivefold.engines.trees.binning import Binned
from fivefold.engines.trees.fixed_point import Units, units_for
from fivefold.engines.trees.gradient.histogram import NO_FEATURE, Batch, Layout, add_rows
from fivefold.engines.trees.gradient.search import (
    CUT,
    FEATURE,
    GAIN,
    GRADIENT,
    HESSIAN,
    LEFT_GRADIENT,
    LEFT_HESSIAN,
    LISTED,
    N_LISTED,
    RULE,
    Demands,
    complete_cut,
    search_categories,
    search_numbers,
)
from fivefold.engines.trees.nodes import CATEGORY_SET
from fivefold.engines.trees.partition import partition

# A node is a row of int64: the fields of a proposal up to LISTED, which here is a place in `Growth.listed`, and these.
# LEFT is 0 in a leaf. STEP holds the bits of the float -G / (H + l2). Rows from START to STOP are fitted; those from
# IDLE_START to IDLE_STOP only follow the splits.
LEFT, STEP, COUNT, DEPTH, SLOT, START, STOP, IDLE_START, IDLE_STOP, NODE_WIDTH = range(LISTED + 1, LISTED + 11)

STRIPE = 2048  # rows are dealt to members in stripes, so that sorted data is shared evenly too
_NO_NODE = -1
PASSING_SLOT = 0  # for a histogram that there is no room to keep
_CATEGORY_SMOOTHING = 10.0


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_rows_to_split: int
    min_rows: int
    min_hessian: float
    l2: float
    features_a_node: int
    n_features: int  # in the layout
    row_fraction: float


class Shared(NamedTuple):
    """What the whole team sees."""

    binned: Binned
    layout: Layout
    weights: Float32s  # only rows of positive weight are fitted; padded with zeros to a multiple of eight
    histograms: Int64Matrix  # a slot for each leaf that may yet be split
    partials: Int64Matrix  # each member's histogram of its own rows; none if every member has all rows
    proposals: Int64Matrix  # [2 turns][member][2 nodes]: one turn's are read while the next turn's are written


class Growth(NamedTuple):
    """What one member owns."""

    first_block: int
    stop_block: int
    nodes: Int64Matrix
    listed: Int32s  # the codes of the category sets
    waiting: Float64Matrix
    free_slots: Int32s
    rows: Int32s
    spare: Int32s
    marks: Bytes
    batch: Batch


@kernel
def grow_tree(
    team: Member,
    shared: Shared,
    own: Growth,
    limits: Limits,
    gradients: Float32s,
    gradient_sum: float,
    hessian_sum: float,
    seed: int,
) -> tuple[int, int]:
    """Fill `own.nodes` and `own.listed`, and return how many of each there are."""
    units = units_for(gradient_sum, hessian_sum, shared.layout.n_rows)
    nodes, count_mask = own.nodes, (1 << units.count_bits) - 1
    demands = demands_of(limits, units)
    clear(nodes[0])
    nodes[0, STOP], nodes[0, IDLE_STOP] = deal_rows(team, shared, own, limits.row_fraction, draw(seed, -1))
    nodes[0, IDLE_START] = nodes[0, STOP]
    n_free = len(own.free_slots)
    for slot in range(n_free):
        own.free_slots[slot] = n_free - slot
    n_nodes, n_listed, n_waiting, turn = 1, 0, 0, 0
    # The histogram of `built` is added up from its rows, and that of `derived` is its parent's less this one.
    built, derived, built_next = 0, _NO_NODE, _NO_NODE
    while built != _NO_NODE or (n_waiting and n_nodes < 2 * limits.max_leaves - 1):
        if built == _NO_NODE:
            parent = nodes[heap.pop(own.waiting, n_waiting)]
            smaller = n_nodes + split_node(shared.binned, own, parent, n_nodes, count_mask)
            larger = 2 * n_nodes + 1 - smaller
            n_nodes, n_waiting = n_nodes + 2, n_waiting - 1
            if n_nodes < 2 * limits.max_leaves - 1 and _may_split(nodes[larger], limits, count_mask):
                built, nodes[larger, SLOT] = smaller, parent[SLOT]
                derived, built_next = (_NO_NODE, larger) if parent[SLOT] == PASSING_SLOT else (larger, _NO_NODE)
            else:
                n_free = _release(own.free_slots, n_free, parent[SLOT])
            continue
        nodes[built, SLOT] = own.free_slots[n_free - 1] if n_free else PASSING_SLOT
        n_free = max(n_free - 1, 0)
        _add_up(team, shared, own, gradients, units, built, derived)
        proposals = 2 * team.size * (turn & 1)
        for side in range(1 + (derived != _NO_NODE)):
            node = derived if side else built
            proposal = shared.proposals[proposals + 2 * team.rank + side]
            propose(shared, own, limits, demands, node, draw(seed, node), proposal)
        wait_for_team(team)
        for side in range(1 + (derived != _NO_NODE)):
            node = derived if side else built
            n_listed = adopt_best(shared.proposals, proposals + side, team.size, own, nodes[node], n_listed)
            gain = reinterpret(nodes[node], np.float64)[GAIN]
            if gain > 0:
                heap.push(own.waiting, n_waiting, gain, node)
                n_waiting += 1
            else:
                n_free = _release(own.free_slots, n_free, nodes[node, SLOT])
        built, derived, built_next, turn = built_next, _NO_NODE, _NO_NODE, turn + 1
    finish_nodes(nodes, n_nodes, limits, units)
    wait_for_team(team)  # or the next tree's first proposals could overwrite some that are still being read
    return n_nodes, n_listed


@inline
def demands_of(limits: Limits, units: Units) -> Demands:
    masses = limits.min_hessian * units.mass, limits.l2 * units.mass, _CATEGORY_SMOOTHING * units.mass
    return Demands(limits.min_rows, masses[0], masses[1], masses[2], units.count_bits)


@inline
def finish_nodes(nodes: Int64Matrix, n_nodes: int, limits: Limits, units: Units) -> None:
    """From fixed point to each node's gain, step and count."""
    count_mask = (1 << units.count_bits) - 1
    for node in range(n_nodes):
        floats, hessian = reinterpret(nodes[node], np.float64), nodes[node, HESSIAN] >> units.count_bits
        floats[GAIN] *= units.mass / units.value / units.value
        floats[STEP] = -nodes[node, GRADIENT] / units.value / max(hessian / units.mass + limits.l2, limits.min_hessian)
        nodes[node, COUNT] = nodes[node, HESSIAN] & count_mask


@inline
def _may_split(node: Int64s, limits: Limits, count_mask: int) -> bool:
    return (node[DEPTH] < limits.max_depth) & (node[HESSIAN] & count_mask >= limits.min_rows_to_split)


@inline
def _release(free_slots: Int32s, n_free: int, slot: int) -> int:
    if slot == PASSING_SLOT:
        return n_free
    free_slots[n_free] = slot
    return n_free + 1


@subkernel
def deal_rows(team: Member, shared: Shared, own: Growth, fraction: float, seed: int) -> tuple[int, int]:
    """List this member's rows, those to fit first. Returns their number, and the number of all."""
    n_rows, by_rows, n_fitted, n_idle = shared.layout.n_rows, len(shared.partials) > 0, 0, 0
    in_order = convert(view(splat(0x0706050403020100, 1), np.uint8), np.int32)
    for first in range(team.rank * STRIPE if by_rows else 0, n_rows, team.size * STRIPE if by_rows else STRIPE):
        for row in range(first, min(first + STRIPE, n_rows), 8):
            fitted = bitmask(load(shared.weights, row, 8) > 0)
            for place in range(8 if fraction < 1 else 0):
                fitted &= ~(int(uniform(seed, row + place) >= fraction) << place)
            n_fitted = store_chosen(own.rows, n_fitted, in_order + row, fitted)
            n_idle = store_chosen(own.spare, n_idle, in_order + row, bitmask(in_order + row < n_rows) - fitted)
    copy(own.spare[:n_idle], own.rows[n_fitted:])
    return n_fitted, n_fitted + n_idle


@subkernel
def _add_up(
    team: Member, shared: Shared, own: Growth, gradients: Float32s, units: Units, built: int, derived: int
) -> None:
    """Make this member's blocks of the two histograms."""
    layout, node, by_rows = shared.layout, own.nodes[built], len(shared.partials) > 0
    histogram = shared.histograms[node[SLOT]]
    target = shared.partials[team.rank] if by_rows else histogram
    first, stop = (0, len(layout.starts) - 1) if by_rows else (own.first_block, own.stop_block)
    clear(target[layout.starts[first] : layout.starts[stop]])
    add_rows(
        shared.binned, layout, gradients, units, own.rows[node[START] : node[STOP]], first, stop, own.batch, target
    )
    begin, end = layout.starts[own.first_block], layout.starts[own.stop_block]
    if by_rows:
        wait_for_team(team)
        for rank in range(1, team.size):
            so_far, partial = shared.partials[0] if rank == 1 else histogram, shared.partials[rank]
            for at in range(begin, end, 8):
                store(histogram, at, load(so_far, at, 8) + load(partial, at, 8))
    if derived != _NO_NODE:
        parent = shared.histograms[own.nodes[derived, SLOT]]
        for at in range(begin, end, 8):
            store(parent, at, load(parent, at, 8) - load(histogram, at, 8))


@inline
def propose(
    shared: Shared, own: Growth, limits: Limits, demands: Demands, number: int, seed: int, proposal: Int64s
) -> None:
    """Write the best split among this member's blocks."""
    node, layout, binned = own.nodes[number], shared.layout, shared.binned
    histogram, numbers = shared.histograms[node[SLOT]], on_stack(4, np.int64)
    if number == 0 and own.first_block < own.stop_block:
        for at in range(layout.starts[own.first_block], layout.starts[own.first_block + 1], 8):
            node[GRADIENT] += histogram[at]
            node[HESSIAN] += histogram[at + 1]
    copy(node[:LISTED], proposal)
    if not _may_split(node, limits, (1 << demands.count_bits) - 1):
        return
    n_wanted, n_left, winner = limits.features_a_node, limits.n_features, 0
    for block in range(own.stop_block):
        for place in range(4):
            # Drawing each with probability wanted / left gives a uniform sample of just the size wanted.
            feature = layout.features[4 * block + place]
            drawn = feature != NO_FEATURE and (n_wanted >= n_left or below(seed, n_left, n_left) < n_wanted)
            n_wanted, n_left = n_wanted - drawn, n_left - (feature != NO_FEATURE)
            numbers[place] = feature if drawn else NO_FEATURE
        if block < own.first_block:
            continue
        entries, before = histogram[layout.starts[block] : layout.starts[block + 1]], proposal[GAIN]
        for place in range(4):
            feature = numbers[place]
            if feature != NO_FEATURE and binned.categorical[feature]:
                n_codes = binned.offsets[feature + 1] - binned.offsets[feature]
                search_categories(entries[2 * place :], n_codes, feature, demands, proposal)
                numbers[place] = NO_FEATURE
        if bitmask(load(numbers, 0, 4) != NO_FEATURE):
            search_numbers(entries, numbers, demands, proposal)
        winner = winner if proposal[GAIN] == before else block
    if proposal[GAIN] and proposal[RULE] != CATEGORY_SET:
        feature, place = proposal[FEATURE], 0
        while layout.features[4 * winner + place] != feature:
            place += 1
        n_codes = binned.offsets[feature + 1] - binned.offsets[feature]
        complete_cut(histogram[layout.starts[winner] + 2 * place :], n_codes, demands, proposal)


@subkernel
def adopt_best(proposals: Int64Matrix, first: int, n_members: int, own: Growth, node: Int64s, n_listed: int) -> int:
    """Of equal gains the lowest rank's wins, as it would if one member searched all the blocks in order."""
    best = proposals[first]
    for rank in range(1, n_members):
        if proposals[first + 2 * rank, GAIN] > best[GAIN]:  # positive floats order as their bits do
            best = proposals[first + 2 * rank]
    copy(best[:LISTED], node)
    node[LISTED] = n_listed
    for index in range(best[N_LISTED]):
        own.listed[n_listed + index] = best[LISTED + index]
    return n_listed + best[N_LISTED]


@subkernel
def split_node(binned: Binned, own: Growth, parent: Int64s, first_child: int, count_mask: int) -> bool:
    """Make the two children, and say whether the right is the smaller. Only the smaller's rows pass through `spare`."""
    left, right = own.nodes[first_child], own.nodes[first_child + 1]
    clear(left)
    clear(right)
    parent[LEFT], left[DEPTH], right[DEPTH] = first_child, parent[DEPTH] + 1, parent[DEPTH] + 1
    left[GRADIENT], right[GRADIENT] = parent[LEFT_GRADIENT], parent[GRADIENT] - parent[LEFT_GRADIENT]
    left[HESSIAN], right[HESSIAN] = parent[LEFT_HESSIAN], parent[HESSIAN] - parent[LEFT_HESSIAN]
    listed = own.listed[parent[LISTED] : parent[LISTED] + parent[N_LISTED]]
    mirrored = (right[HESSIAN] & count_mask) >= (left[HESSIAN] & count_mask)
    larger, smaller = own.nodes[first_child + mirrored], own.nodes[first_child + 1 - mirrored]
    feature, rule, cut = parent[FEATURE], parent[RULE], parent[CUT]
    for start in range(START, IDLE_STOP, 2):  # the fitted rows, then the idle ones
        rows = own.rows[parent[start] : parent[start + 1]]
        middle = parent[start] + partition(binned, feature, rule, cut, listed, rows, own.spare, own.marks, mirrored)
        larger[start], larger[start + 1] = parent[start], middle
        smaller[start], smaller[start + 1] = middle, parent[start + 1]
    return not mirrored
