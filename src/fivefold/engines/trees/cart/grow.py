"""Growing a tree, or a branch of one, inside a kernel."""

import numpy as np

from fivefold.core.kernel import kernel
from fivefold.core.random import draw
from fivefold.core.simd import clear
from fivefold.core.spans import Float64Matrix, Int32s, Int64Matrix, reinterpret
from fivefold.engines.trees import heap
from fivefold.engines.trees.cart import problem as statistics
from fivefold.engines.trees.cart.criteria import summarise
from fivefold.engines.trees.cart.problem import DEVIANCE, Limits, Node, Problem, Scratch
from fivefold.engines.trees.cart.search import best_split, threshold_of
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF
from fivefold.engines.trees.partition import partition

# A node is a row of int64, of which the fields from THRESHOLD on hold the bits of floats. Its rows are those from START
# to STOP, and the left child's end at MIDDLE. LEFT is 0 in a leaf. Its category set is at LISTED in a list of codes.
START, STOP, DEPTH, SEED, MIDDLE, FEATURE, RULE, LEFT, LISTED, N_LISTED = range(10)
THRESHOLD, WEIGHT, LOSS, GAIN, MEDIAN, NODE_WIDTH = range(10, 16)
OUT_OF_ROOM = -1


@kernel
def grow_branch(
    problem: Problem,
    scratch: Scratch,
    limits: Limits,
    rows: Int32s,
    nodes: Int64Matrix,
    listed: Int32s,
    waiting: Float64Matrix,
    one_split: bool,
) -> tuple[int, int]:
    """Grow from `nodes[0]`, whose fields up to SEED are set; with `one_split`, its children get only those.

    Reorders the node's `rows`. Returns the numbers of nodes and of listed codes, or OUT_OF_ROOM for the codes.
    A node's seed comes from its parent's, so the tree does not depend on the order in which branches are grown.
    """
    n_nodes, n_searched, n_listed, n_waiting = 1, 0, 0, 0
    while True:
        while n_searched < n_nodes:
            node, floats = nodes[n_searched], reinterpret(nodes[n_searched], np.float64)
            own = rows[node[START] : node[STOP]]
            clear(node[MIDDLE:])
            n_searched, node[FEATURE] = n_searched + 1, LEAF
            floats[LOSS], floats[MEDIAN] = summarise(problem, scratch, own)
            floats[WEIGHT] = scratch.total[statistics.WEIGHT]
            full = n_nodes == 2 * limits.max_leaves - 1
            if full or floats[LOSS] == 0 or node[DEPTH] >= limits.max_depth or len(own) < limits.min_rows_to_split:
                continue
            if len(listed) - n_listed < len(scratch.levels):
                return 0, OUT_OF_ROOM
            # A deviance is a difference of terms as large as the node's weight, and is rounded as they are.
            margin = 1e-11 * floats[LOSS] + 1e-14 * floats[WEIGHT] * (problem.criterion == DEVIANCE and problem.one_hot)
            split = best_split(problem, scratch, limits, Node(own, floats[LOSS], margin, node[SEED]), listed[n_listed:])
            if split.feature == LEAF or split.bar + margin < limits.min_gain:
                continue
            node[FEATURE], node[RULE], floats[THRESHOLD] = (
                split.feature,
                split.rule,
                threshold_of(problem.binned, split),
            )
            node[LISTED], node[N_LISTED] = n_listed, split.cut if split.rule == CATEGORY_SET else 0
            codes, n_listed = listed[n_listed : n_listed + node[N_LISTED]], n_listed + node[N_LISTED]
            spare, marks = scratch.spare_rows, scratch.marks
            node[MIDDLE] = node[START] + partition(
                problem.binned, split.feature, split.rule, split.cut, codes, own, spare, marks, False
            )
            floats[GAIN] = max(split.bar - margin, 0.0)
            heap.push(waiting, n_waiting, floats[GAIN] if limits.max_leaves else float(n_searched), n_searched - 1)
            n_waiting += 1
        if n_waiting == 0 or n_nodes == 2 * limits.max_leaves - 1:
            return n_nodes, n_listed
        parent, left, right = nodes[heap.pop(waiting, n_waiting)], nodes[n_nodes], nodes[n_nodes + 1]
        left[START], left[STOP], right[START], right[STOP] = parent[START], parent[MIDDLE], parent[MIDDLE], parent[STOP]
        left[DEPTH] = right[DEPTH] = parent[DEPTH] + 1
        left[SEED], right[SEED] = draw(parent[SEED], -1), draw(parent[SEED], -2)
        parent[LEFT], n_nodes, n_waiting = n_nodes, n_nodes + 2, n_waiting - 1
        if one_split:
            return n_nodes, n_listed
