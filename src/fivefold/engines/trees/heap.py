"""A binary heap of nodes that wait to be split, the highest priority first."""

from fivefold.core.kernel import subkernel
from fivefold.core.spans import Float64Matrix

_PRIORITY, _NODE = 0, 1


@subkernel
def push(heap: Float64Matrix, size: int, priority: float, node: int) -> None:
    """Add a node to a heap of `size` rows and two columns."""
    place = size
    while place and heap[(place - 1) >> 1, _PRIORITY] < priority:
        parent = (place - 1) >> 1
        heap[place, _PRIORITY], heap[place, _NODE] = heap[parent, _PRIORITY], heap[parent, _NODE]
        place = parent
    heap[place, _PRIORITY], heap[place, _NODE] = priority, node


@subkernel
def pop(heap: Float64Matrix, size: int) -> int:
    """Remove the first node from a heap of `size` rows."""
    first, last, place = int(heap[0, _NODE]), size - 1, 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += heap[child + 1, _PRIORITY] > heap[child, _PRIORITY]
        if heap[child, _PRIORITY] <= heap[last, _PRIORITY]:
            break
        heap[place, _PRIORITY], heap[place, _NODE] = heap[child, _PRIORITY], heap[child, _NODE]
        place = child
    heap[place, _PRIORITY], heap[place, _NODE] = heap[last, _PRIORITY], heap[last, _NODE]
    return first
