"""The grower of gradient trees as Python sees it: its memory, its team, and the trees that it has grown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s, Int32s, Int64Matrix, aligned_zeros, reinterpret
from fivefold.core.team import Member
from fivefold.engines.trees.binning import Binned, cuts_between
from fivefold.engines.trees.gradient import grow
from fivefold.engines.trees.gradient.columns import Columns
from fivefold.engines.trees.gradient.grow import COUNT, IDLE_STOP, LEFT, START, STEP, STRIPE, Limits
from fivefold.engines.trees.gradient.histogram import for_blocks, lay_out, new_batch
from fivefold.engines.trees.gradient.search import (
    CUT,
    FEATURE,
    GAIN,
    LISTED,
    MAX_LISTED,
    N_LISTED,
    PROPOSAL_WIDTH,
    RULE,
)
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, Nodes, category_sets, ranges

_FEWEST_ROWS_A_SHARD = 16_000  # with fewer, adding the members' histograms up costs more than sharing the rows saves
_FEWEST_CELLS_AN_ENTRY = 32  # likewise, of a histogram of rare features
_FEWEST_CELLS_FOR_A_TEAM = 30_000
_COST_OF_A_RARE_CELL = 3  # in cells that are stored in full
_HISTOGRAM_BYTES = 2**29


class GrownTree(NamedTuple):
    nodes: NDArray[np.int64]
    listed: NDArray[np.int32]

    @property
    def steps(self) -> NDArray[np.float64]:
        """Each node's Newton step, as a view that may be written."""
        return self.nodes[:, STEP].view(np.float64)


def limits_for(limits: Limits, n_rows: int, n_features: int) -> Limits:
    """For the features in the layout. The same share of them is drawn at each node as was asked of all."""
    return limits._replace(
        features_a_node=-(-limits.features_a_node * n_features // limits.n_features),
        max_leaves=max(2, min(limits.max_leaves, n_rows // limits.min_rows, 2 ** min(limits.max_depth, 31))),
        min_rows_to_split=max(limits.min_rows_to_split, 2 * limits.min_rows),
        n_features=n_features,
    )


class Grower:
    """What a team shares. `weights` marks the rows to fit by being positive."""

    def __init__(
        self, binned: Binned, weights: NDArray[np.float32], n_rows: int, limits: Limits, n_threads: int
    ) -> None:
        layout = lay_out(binned, n_rows)
        n_blocks, length = len(layout.starts) - 1, int(layout.starts[-1])
        n_features = int(np.count_nonzero(layout.features >= 0))
        self.n_rows = n_rows
        self.limits = limits_for(limits, n_rows, n_features)
        cells = np.full(n_blocks, 4 * n_rows)
        rare_features = layout.features[4 * layout.n_full_blocks :]
        rare_cells = np.append(np.diff(binned.rare.column_starts), 0)[rare_features].reshape(-1, 4).sum(axis=1)
        cells[layout.n_full_blocks :] = _COST_OF_A_RARE_CELL * rare_cells
        by_features = min(n_threads, n_blocks) if cells.sum() + length >= _FEWEST_CELLS_FOR_A_TEAM else 1
        by_rows = min(n_threads, n_rows // _FEWEST_ROWS_A_SHARD)
        if len(rare_cells):
            by_rows = min(by_rows, int(cells.sum()) // (_FEWEST_CELLS_AN_ENTRY * length))
        self.shares_rows = by_rows >= max(by_features, 2)
        self.team_size = by_rows if self.shares_rows else by_features
        n_slots = 1 + min(self.limits.max_leaves, max(2, _HISTOGRAM_BYTES // (8 * length)))
        self.shared = grow.Shared(
            binned,
            layout,
            weights,
            aligned_zeros((n_slots, length), np.int64),
            aligned_zeros((self.team_size if self.shares_rows else 0, length), np.int64),
            aligned_zeros((4 * self.team_size, PROPOSAL_WIDTH), np.int64),
        )
        # A block costs its codes to search, and where members do not share rows, its rows to add up.
        costs = layout.starts + np.append(0, np.cumsum(cells)) // 8 * (not self.shares_rows)
        shares = np.arange(1, self.team_size) * costs[-1] / self.team_size
        self._first_blocks = [0, *np.maximum(1, np.searchsorted((costs[:-1] + costs[1:]) / 2, shares)), n_blocks]

    def for_member(self, member: Member) -> "MemberGrower":
        n_stripes, max_leaves = -(-self.n_rows // STRIPE), self.limits.max_leaves
        n_rows = -(-n_stripes // (member.size if self.shares_rows else 1)) * STRIPE
        binned, layout = self.shared.binned, self.shared.layout
        own = grow.Growth(
            int(self._first_blocks[member.rank]),
            int(self._first_blocks[member.rank + 1]),
            nodes=np.zeros((2 * max_leaves, grow.NODE_WIDTH), np.int64),
            listed=np.zeros(2 * max_leaves * MAX_LISTED, np.int32),
            waiting=np.zeros((max_leaves, 2)),
            free_slots=np.zeros(len(self.shared.histograms) - 1, np.int32),
            rows=np.zeros(n_rows, np.int32),
            spare=np.zeros(n_rows, np.int32),
            marks=np.zeros(max(np.diff(binned.offsets).max(), binned.rare.n_rows), np.uint8),
            batch=new_batch(),
        )
        shard = (member.rank, member.size) if self.shares_rows else (0, 1)
        columns = Columns(binned, self.n_rows, *shard)
        if member.size > 1 and not self.shares_rows:
            layout = for_blocks(layout, own.first_block, own.stop_block)
        return MemberGrower(
            member, self.shared._replace(binned=columns.binned, layout=layout), own, self.limits, columns
        )


class MemberGrower(NamedTuple):
    """One member's side of a `Grower`. All members must call `grow` together."""

    member: Member
    shared: grow.Shared
    own: grow.Growth
    limits: Limits
    columns: Columns

    def grow(self, gradients: NDArray[np.float32], gradient_sum: float, hessian_sum: float, seed: int) -> GrownTree:
        """The tree is a view, which the next call overwrites."""
        n_nodes, n_listed = grow.grow_tree(*self[:4], gradients, gradient_sum, hessian_sum, seed)
        nodes = self.own.nodes[:n_nodes]
        if self.columns.has_room:
            splits = nodes[nodes[:, LEFT] != 0]
            self.columns.note_splits(splits[:, FEATURE], splits[:, COUNT])
        return GrownTree(nodes, self.own.listed[:n_listed])

    def add_steps(self, tree: GrownTree, rate: float, largest: float, scores: NDArray[np.float64]) -> None:
        """Turn the steps into leaf values, and add those to the scores of this member's rows."""
        _add_steps(tree.nodes, self.own.rows, rate, largest, scores)

    def label_rows(self, tree: GrownTree, leaves: NDArray[np.int32]) -> None:
        """Write the leaf of each of this member's rows, or 0 for a row that was not fitted."""
        _label_rows(tree.nodes, self.own.rows, leaves)


@kernel
def _add_steps(nodes: Int64Matrix, rows: Int32s, rate: float, largest: float, scores: Float64s) -> None:
    for number in range(len(nodes)):
        node, floats = nodes[number], reinterpret(nodes[number], np.float64)
        floats[STEP] = value = rate * min(max(floats[STEP], -largest), largest)
        if node[LEFT] == 0:
            for start in range(START, IDLE_STOP, 2):
                for index in range(node[start], node[start + 1]):
                    scores[rows[index]] += value


@kernel
def _label_rows(nodes: Int64Matrix, rows: Int32s, leaves: Int32s) -> None:
    for number in range(len(nodes)):
        if nodes[number, LEFT] == 0:
            for start in range(START, IDLE_STOP, 2):
                for index in range(nodes[number, start], nodes[number, start + 1]):
                    leaves[rows[index]] = number + 1 if start == START else 0


class FlatTrees(NamedTuple):
    nodes: Nodes
    values: NDArray[np.float64]
    cover: NDArray[np.float64]
    gains: NDArray[np.float64]  # by feature


def flatten(trees: Sequence[GrownTree], binned: Binned) -> FlatTrees:
    table, listed = (np.concatenate(arrays) for arrays in zip(*trees, strict=True))
    sizes, listed_sizes = (np.array([len(tree[field]) for tree in trees]) for field in range(2))
    roots, is_leaf = np.cumsum(sizes) - sizes, table[:, LEFT] == 0
    rule = np.where(is_leaf, 0, table[:, RULE]).astype(np.uint8)
    at = binned.offsets[table[:, FEATURE]] + table[:, CUT]
    next_low = np.append(binned.low, np.nan)[at + 1]  # NaN past the feature's last bin, where only missing goes right
    threshold = np.where(is_leaf, 0, np.where(np.isnan(next_low), np.inf, cuts_between(binned.high[at], next_low)))
    sets = np.flatnonzero(rule == CATEGORY_SET)
    threshold[sets] = np.arange(len(sets))
    set_places = np.repeat(np.cumsum(listed_sizes) - listed_sizes, sizes)[sets] + table[sets, LISTED]
    codes = listed[ranges(set_places, table[sets, N_LISTED])]
    nodes = Nodes(
        roots.astype(np.int32),
        np.where(is_leaf, LEAF, table[:, FEATURE]).astype(np.int32),
        threshold,
        rule,
        np.where(is_leaf, np.cumsum(is_leaf) - 1, table[:, LEFT] + np.repeat(roots, sizes)).astype(np.int32),
        *category_sets(binned, table[sets, FEATURE], table[sets, N_LISTED], codes),
    )
    gains = np.zeros(len(binned.starts))
    np.add.at(gains, table[~is_leaf, FEATURE], table[~is_leaf, GAIN].view(np.float64))
    return FlatTrees(nodes, table[is_leaf, STEP].view(np.float64)[:, None], table[:, COUNT].astype(np.float64), gains)
