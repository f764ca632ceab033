"""Growing the same tree as `grow` does, where the rows are in other processes and each exchange is dear.

Best-first growth asks for one histogram at a time. Here each exchange splits all the leaves that the finished tree is
likely to split, and best-first growth is then played through on the gains that are known. A split that proves unwanted
is forgotten; its rows still lie together, within its node's range.
"""

import heapq
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.random import draw
from fivefold.core.simd import clear, copy
from fivefold.core.spans import Float32s, Float64s, Int64Matrix, Int64s
from fivefold.core.team import Member
from fivefold.engines.trees.fixed_point import units_for
from fivefold.engines.trees.gradient import grow
from fivefold.engines.trees.gradient.grow import IDLE_START, IDLE_STOP, LEFT, SLOT, START, STOP, Growth, Limits, Shared
from fivefold.engines.trees.gradient.grower import GrownTree, MemberGrower
from fivefold.engines.trees.gradient.histogram import add_rows
from fivefold.engines.trees.gradient.search import GAIN, LISTED, MAX_LISTED, N_LISTED

# An order to split a node is a row: its fields up to LISTED, these two, and then its set of categories.
NODE, FIRST_CHILD, CODES = range(LISTED, LISTED + 3)
ORDER_WIDTH = CODES + MAX_LISTED

_SPLITS_A_LEAF = 4  # the most that are made, wanted or not
_FEW, _MOST_AT_ONCE = 2, 32  # an exchange splits a few, and the better half of the rest

Ints = NDArray[np.int64]


def with_room(grower: MemberGrower) -> MemberGrower:
    n_nodes = 2 * _SPLITS_A_LEAF * grower.limits.max_leaves
    room = {"nodes": np.zeros((n_nodes, grow.NODE_WIDTH), np.int64), "listed": np.zeros(n_nodes * MAX_LISTED, np.int32)}
    return grower._replace(own=grower.own._replace(**room))  # type: ignore[arg-type]


@kernel
def deal_root(team: Member, shared: Shared, own: Growth, fraction: float, seed: int, stream: int) -> None:
    """Each shard draws its rows from a `stream` of its own."""
    root = own.nodes[0]
    clear(root)
    root[STOP], root[IDLE_STOP] = grow.deal_rows(team, shared, own, fraction, draw(draw(seed, -1), stream))
    root[IDLE_START] = root[STOP]


@kernel
def split_nodes(shared: Shared, own: Growth, orders: Int64Matrix, n_rows: int, smaller: Int64s) -> None:
    """Writes each one's smaller child, by its rows in all the shards."""
    count_mask = (1 << units_for(1.0, 1.0, n_rows).count_bits) - 1
    for at in range(len(orders)):
        order = orders[at]
        parent = own.nodes[order[NODE]]
        copy(order[:LISTED], parent)
        parent[LISTED] = order[NODE] * MAX_LISTED
        for index in range(order[N_LISTED]):
            own.listed[parent[LISTED] + index] = order[CODES + index]
        smaller[at] = order[FIRST_CHILD] + grow.split_node(shared.binned, own, parent, order[FIRST_CHILD], count_mask)


@kernel
def add_nodes(
    shared: Shared,
    own: Growth,
    gradients: Float32s,
    sums: Float64s,
    n_rows: int,
    nodes: Int64s,
    histograms: Int64Matrix,
) -> None:
    """`sums` are those of the gradients' sizes and of the hessians, over all the shards."""
    units, n_blocks = units_for(sums[0], sums[1], n_rows), len(shared.layout.starts) - 1
    for at in range(len(nodes)):
        rows = own.rows[own.nodes[nodes[at], START] : own.nodes[nodes[at], STOP]]
        add_rows(shared.binned, shared.layout, gradients, units, rows, 0, n_blocks, own.batch, histograms[at])


@kernel
def _search_node(shared: Shared, own: Growth, limits: Limits, sums: Float64s, node: int, seed: int) -> None:
    """From the first of the histograms."""
    demands = grow.demands_of(limits, units_for(sums[0], sums[1], shared.layout.n_rows))
    own.nodes[node, SLOT] = 0
    grow.propose(shared, own, limits, demands, node, draw(seed, node), shared.proposals[0])
    grow.adopt_best(shared.proposals, 0, 1, own, own.nodes[node], node * MAX_LISTED)


@kernel
def _finish(nodes: Int64Matrix, limits: Limits, sums: Float64s, n_rows: int) -> None:
    grow.finish_nodes(nodes, len(nodes), limits, units_for(sums[0], sums[1], n_rows))


def grow_from_shards(
    grower: MemberGrower, root: Ints, split: Callable[[Ints], Ints], sums: Float64s, seed: int
) -> tuple[GrownTree, Ints]:
    """From the root's histogram. `split` sends orders to the shards, and returns the smaller children's histograms.

    Returns the tree, and the number that each of its nodes has in the shards.
    """
    shared, own, limits = grower.shared, grower.own, grower.limits
    nodes, histograms, n_nodes, n_rows = own.nodes, dict[int, Ints](), 1, shared.layout.n_rows

    def search(node: int, histogram: Ints) -> None:
        histograms[node] = histogram
        _search_node(shared._replace(histograms=histogram[None]), own, limits, sums, node, seed)

    nodes[0] = 0
    search(0, root)
    while waiting := [node for node in _best_first(nodes, limits.max_leaves) if not nodes[node, LEFT]]:
        # Room is kept for the rest of the tree to be split a node at a time.
        spare = (len(nodes) - n_nodes) // 2 - limits.max_leaves
        waiting = waiting[: max(1, min(_MOST_AT_ONCE, spare, _FEW + len(waiting) // 2))]
        orders = np.zeros((len(waiting), ORDER_WIDTH), np.int64)
        orders[:, :LISTED], orders[:, CODES:] = nodes[waiting, :LISTED], own.listed.reshape(-1, MAX_LISTED)[waiting]
        orders[:, NODE], orders[:, FIRST_CHILD] = waiting, n_nodes + 2 * np.arange(len(waiting))
        split_nodes(shared, own, orders, n_rows, smaller := np.empty(len(waiting), np.int64))
        for order, child, histogram in zip(orders, smaller.tolist(), split(orders), strict=True):
            search(child, histogram)
            search(2 * int(order[FIRST_CHILD]) + 1 - child, histograms.pop(order[NODE]) - histogram)
        n_nodes += 2 * len(waiting)
    splits = _best_first(nodes, limits.max_leaves)
    numbers = np.array([0, *(nodes[node, LEFT] + side for node in splits for side in (0, 1))], np.int64)
    places, tree = np.zeros(n_nodes, np.int64), nodes[numbers]
    places[numbers] = np.arange(len(numbers))
    tree[:, LEFT], tree[:, LISTED] = (
        np.where(np.isin(numbers, splits), places[tree[:, LEFT]], 0),
        MAX_LISTED * places[numbers],
    )
    _finish(tree, limits, sums, n_rows)
    return GrownTree(tree, own.listed.reshape(-1, MAX_LISTED)[numbers].ravel()), numbers


def _best_first(nodes: Ints, max_leaves: int) -> list[int]:
    """The nodes that best-first growth splits, in order, as far as their children are known."""
    gains, lefts, splits = nodes[:, GAIN].view(np.float64), nodes[:, LEFT], list[int]()
    waiting = [(-gains[0], 0)]
    while waiting and len(splits) < max_leaves - 1 and waiting[0][0] < 0:
        splits.append(node := heapq.heappop(waiting)[1])
        for child in (int(lefts[node]), int(lefts[node]) + 1) if lefts[node] else ():
            heapq.heappush(waiting, (-gains[child], child))
    return splits
