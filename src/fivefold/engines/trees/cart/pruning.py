"""Cost-complexity pruning: the smallest subtree that minimises its loss plus alpha for each leaf.

Nodes are given by their left child (0 in a leaf), which comes after them, and their loss.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Bytes, Float64s, Int64s


def prune(
    left: NDArray[np.int64], losses: NDArray[np.float64], alpha: float
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Which nodes stay, and their left children in the new numbering."""
    left, kept = left.copy(), np.zeros(len(left), np.uint8)
    _collapse(left, losses + alpha, kept)
    return kept != 0, np.where(left, np.cumsum(kept, dtype=np.int64)[left] - 1, 0)[kept != 0]


@kernel
def _collapse(left: Int64s, costs: Float64s, kept: Bytes) -> None:
    for node in range(len(left) - 1, -1, -1):
        if left[node]:
            below = costs[left[node]] + costs[left[node] + 1]
            if costs[node] <= below * (1 + 1e-12):  # an alpha from the path sits exactly on such a tie
                left[node] = 0
            else:
                costs[node] = below
    kept[0] = 1
    for node in range(len(left)):
        if left[node] and kept[node]:
            kept[left[node]] = kept[left[node] + 1] = 1


def pruning_path(
    left: NDArray[np.int64], losses: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The alphas at which the weakest link is cut in turn, and the tree's loss after each, from the whole tree on.

    Each node passes up a heap of the cuts below it, as (-alpha, rise in loss, leaves lost). Its own cut absorbs those
    that would come later than itself.
    """
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    children, loss = left.tolist(), losses.tolist()
    for node in np.flatnonzero(left)[::-1].tolist():
        child = children[node]
        smaller, cuts = sorted((heaps.pop(child, []), heaps.pop(child + 1, [])), key=len)
        for cut in smaller:
            heapq.heappush(cuts, cut)
        rise, n_lost = max(loss[node] - loss[child] - loss[child + 1], 0.0), 1
        while cuts and -cuts[0][0] >= rise / n_lost:
            _, more_rise, more_lost = heapq.heappop(cuts)
            rise, n_lost = rise + more_rise, n_lost + more_lost
        heapq.heappush(cuts, (-rise / n_lost, rise, n_lost))
        heaps[node] = cuts
    path = np.array([(-0.0, losses[left == 0].sum(), 0), *sorted(heaps.get(0, []), reverse=True)])
    return -path[:, 0], np.cumsum(path[:, 1])
