"""The best projective tree with one root, in words³ steps (Eisner, 1996), with siblings (McDonald and Pereira, 2006).

A tree scores, for each word, its arc; and either `firsts[head, word]`, if it is its head's nearest child on that side,
or `siblings[inner, word]`, with the child before it; and the weight of the three tags. Spans are of three kinds:

    whole[h, e]     h and all that hangs from it, as far as e
    arc[h, c]       the arc from h to c, and all between them
    meeting[a, b]   what hangs from two neighbouring siblings a < b, between them
"""

import math
from typing import NamedTuple

import numpy as np

from fivefold.core.kernel import kernel, subkernel
from fivefold.core.spans import Float32s, Float64Matrix, Int32Matrix, Int32s
from fivefold.learners.structured.parser.features import ROOT_TAG, Words, triple

_WHOLE, _ARC, _MEETING = range(3)


class Chart(NamedTuple):
    """Square, with the root as word 0."""

    arcs: Float64Matrix  # the scores, which the caller fills
    firsts: Float64Matrix
    siblings: Float64Matrix
    whole: Float64Matrix
    arc: Float64Matrix
    meeting: Float64Matrix
    whole_cuts: Int32Matrix
    arc_cuts: Int32Matrix
    meeting_cuts: Int32Matrix
    waiting: Int32Matrix  # spans to unfold: the kind and the two ends


def new_chart(side: int) -> Chart:
    scores, cuts = np.zeros((6, side, side)), np.zeros((3, side, side), np.int32)
    return Chart._make([*scores, *cuts, np.zeros((2 * side + 2, 3), np.int32)])


@subkernel
def _fill_span(chart: Chart, words: Words, triples: Float32s, head: int, end: int) -> None:
    """`arc[head, end]`, by the best child before `end`; and `whole[head, end]`, by the best last child."""
    step = 1 if head < end else -1
    tags = triple(words.tags[head], 0, words.tags[end], head < end)
    best, cut = chart.whole[end, head + step] + chart.firsts[head, end] + triples[tags + ROOT_TAG], head
    for inner in range(head + step, end, step):
        score = chart.arc[head, inner] + chart.meeting[min(inner, end), max(inner, end)]
        score += chart.siblings[inner, end] + triples[tags + words.tags[inner]]
        best, cut = (score, inner) if score > best else (best, cut)
    chart.arc[head, end], chart.arc_cuts[head, end] = best + chart.arcs[head, end], cut
    best, cut = -math.inf, end
    for child in range(head + step, end + step, step):
        score = chart.arc[head, child] + chart.whole[child, end]
        best, cut = (score, child) if score > best else (best, cut)
    chart.whole[head, end], chart.whole_cuts[head, end] = best, cut


@subkernel
def _push(chart: Chart, count: int, kind: int, first: int, second: int) -> int:
    chart.waiting[count, 0], chart.waiting[count, 1], chart.waiting[count, 2] = kind, first, second
    return count + (first != second)


@kernel
def best_tree(chart: Chart, words: Words, triples: Float32s, heads: Int32s) -> None:
    """Fills the chart from the narrowest spans up, then unfolds the best one. Writes each word's head."""
    last = len(words.tags) - 1
    for width in range(1, last):
        for left in range(1, last - width + 1):
            right, best, cut = left + width, -math.inf, left
            for middle in range(left, right):
                score = chart.whole[left, middle] + chart.whole[right, middle + 1]
                best, cut = (score, middle) if score > best else (best, cut)
            chart.meeting[left, right], chart.meeting_cuts[left, right] = best, cut
            _fill_span(chart, words, triples, left, right)
            _fill_span(chart, words, triples, right, left)
    best, root = -math.inf, 1
    for word in range(1, last + 1):
        score = chart.arcs[0, word] + chart.whole[word, 1] + chart.whole[word, last]
        best, root = (score, word) if score > best else (best, root)
    heads[root] = 0
    count = _push(chart, _push(chart, 0, _WHOLE, root, 1), _WHOLE, root, last)
    while count:
        count -= 1
        kind, first, second = int(chart.waiting[count, 0]), int(chart.waiting[count, 1]), int(chart.waiting[count, 2])
        if kind == _WHOLE:
            cut = int(chart.whole_cuts[first, second])
            count = _push(chart, _push(chart, count, _ARC, first, cut), _WHOLE, cut, second)
        elif kind == _MEETING:
            cut = int(chart.meeting_cuts[first, second])
            count = _push(chart, _push(chart, count, _WHOLE, first, cut), _WHOLE, second, cut + 1)
        else:
            heads[second], cut = first, int(chart.arc_cuts[first, second])
            if cut == first:
                count = _push(chart, count, _WHOLE, second, first + (1 if first < second else -1))
            else:
                count = _push(chart, count, _ARC, first, cut)
                count = _push(chart, count, _MEETING, min(cut, second), max(cut, second))
