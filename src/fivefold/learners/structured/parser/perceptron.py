"""Parsing with a vector of weights, and the perceptron's update of it (Collins, 2002).

The weights start with the dense ones of three tags, and the hashed ones follow. In training every wrong arc and label
gets a bonus, so that the right one must win by a margin.
"""

import math
from typing import NamedTuple

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Bytes, Float32s, Float64s, Int32s, Int64s
from fivefold.learners.structured.parser.eisner import Chart, best_tree
from fivefold.learners.structured.parser.features import (
    N_TAG_CODES,
    ROOT_TAG,
    Words,
    arc_features,
    label_features,
    sibling_features,
    triple,
    words_between,
)

N_TRIPLES = 2 * N_TAG_CODES**3
FOR_WORDS, FOR_THE_ROOT = 1, 2

_ARC_MARGIN, _LABEL_MARGIN = 100.0, 30.0


class Parser(NamedTuple):
    weights: Float32s
    mask: int  # of the hashed places
    uses: Bytes  # for each label: `FOR_WORDS`, `FOR_THE_ROOT`, or their sum
    chart: Chart
    places: Int64s  # room for features
    scores: Float64s  # and for each label's score


class Trees(NamedTuple):
    """Each sentence's rows start with its root's."""

    starts: Int64s
    words: Words
    heads: Int32s
    labels: Int32s


@inline
def _sum(parser: Parser, count: int) -> float:
    total = 0.0
    for at in range(count):
        total += parser.weights[N_TRIPLES + parser.places[at]]
    return total


@subkernel
def _score_pairs(parser: Parser, words: Words) -> None:
    """Fill the chart's three tables of scores."""
    chart, mask, places = parser.chart, parser.mask, parser.places
    for head in range(len(words.tags)):
        for child in range(1, len(words.tags)):
            if child != head:
                chart.arcs[head, child] = _sum(parser, arc_features(words, head, child, mask, places))
                chart.firsts[head, child] = _sum(parser, sibling_features(words, head, child, True, mask, places))
                chart.siblings[head, child] = _sum(parser, sibling_features(words, head, child, False, mask, places))


@subkernel
def _best_label(parser: Parser, count: int, is_root: bool, right: int) -> int:
    """From the features in `places`. `right` is -1 unless it is known."""
    scores, best, chosen = parser.scores, -math.inf, 0
    for label in range(len(scores)):
        scores[label] = -_LABEL_MARGIN * (label == right)
    for at in range(count):
        for label in range(len(scores)):
            scores[label] += parser.weights[N_TRIPLES + parser.places[at] + label]
    for label in range(len(scores)):
        if parser.uses[label] & (FOR_THE_ROOT if is_root else FOR_WORDS) and scores[label] > best:
            best, chosen = scores[label], label
    return chosen


@kernel
def parse(parser: Parser, trees: Trees, start: int, stop: int) -> None:
    """Writes the heads and labels of these sentences."""
    for sentence in range(start, stop):
        first, end = trees.starts[sentence], trees.starts[sentence + 1]
        words, heads = words_between(trees.words, first, end), trees.heads[first:end]
        if len(words.tags) > 1:
            _score_pairs(parser, words)
            best_tree(parser.chart, words, parser.weights, heads)
        for child in range(1, len(words.tags)):
            count = label_features(words, heads, child, parser.mask, parser.places)
            trees.labels[first + child] = _best_label(parser, count, heads[child] == 0, -1)


@subkernel
def _move(parser: Parser, lags: Float64s, time: int, offset: int, count: int, sign: float) -> None:
    """`lags` sums each change times when it was made, from which the average over time follows (Daumé, 2006)."""
    for at in range(count):
        parser.weights[offset + parser.places[at]] += sign
        lags[offset + parser.places[at]] += sign * time


@subkernel
def _inner_sibling(heads: Int32s, child: int) -> int:
    """Or the head, if there is none."""
    step = 1 if child < heads[child] else -1
    for other in range(child + step, heads[child], step):
        if heads[other] == heads[child]:
            return other
    return heads[child]


@subkernel
def _move_word(parser: Parser, lags: Float64s, time: int, words: Words, heads: Int32s, child: int, sign: float) -> None:
    """Add `sign` to the weights of a word's arc, and of its pairing with its inner sibling."""
    head, inner, places = heads[child], _inner_sibling(heads, child), parser.places
    _move(parser, lags, time, N_TRIPLES, arc_features(words, head, child, parser.mask, places), sign)
    if head:
        count = sibling_features(words, inner, child, inner == head, parser.mask, places)
        _move(parser, lags, time, N_TRIPLES, count, sign)
        inner_tag = ROOT_TAG if inner == head else words.tags[inner]
        places[0] = triple(words.tags[head], inner_tag, words.tags[child], head < child)
        _move(parser, lags, time, 0, 1, sign)


@kernel
def learn(parser: Parser, trees: Trees, order: Int64s, time: int, lags: Float64s, guesses: Int32s) -> int:
    """From these sentences in turn, the first at this `time`. Returns how many heads were wrong.

    Updates the parser's weights and their `lags`. `guesses` is room for the heads of one sentence.
    """
    n_wrong = 0
    for turn in range(len(order)):
        first, end = trees.starts[order[turn]], trees.starts[order[turn] + 1]
        words, heads, now = words_between(trees.words, first, end), trees.heads[first:end], time + turn
        _score_pairs(parser, words)
        for child in range(1, len(words.tags)):
            parser.chart.arcs[heads[child], child] -= _ARC_MARGIN
        best_tree(parser.chart, words, parser.weights, guesses)
        for child in range(1, len(words.tags)):
            n_wrong += guesses[child] != heads[child]
            if guesses[child] != heads[child] or _inner_sibling(guesses, child) != _inner_sibling(heads, child):
                _move_word(parser, lags, now, words, heads, child, 1.0)
                _move_word(parser, lags, now, words, guesses, child, -1.0)
            count, right = label_features(words, heads, child, parser.mask, parser.places), trees.labels[first + child]
            guess = _best_label(parser, count, heads[child] == 0, right)
            if guess != right:
                _move(parser, lags, now, N_TRIPLES + right, count, 1.0)
                _move(parser, lags, now, N_TRIPLES + guess, count, -1.0)
    return n_wrong
