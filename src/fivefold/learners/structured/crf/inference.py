"""Exact inference on a chain, in tokens × tags² steps: the forward-backward recursions, and Viterbi's.

`transitions` has one more row and column than there are tags: for the start of a sentence, and for its end.
"""

import math
from typing import NamedTuple

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32Matrix, Int32s, Int64s
from fivefold.learners.structured.crf.features import Sentences


class Weights(NamedTuple):
    """Each feature has a weight only for the tags that it was seen with."""

    starts: Int64s
    tags: Int32s
    values: Float64s
    transitions: Float64Matrix


class Lattice(NamedTuple):
    """Room for one sentence: (tokens, tags) but for the first two."""

    odds: Float64Matrix  # exp(transitions)
    reversed_odds: Float64Matrix  # its transpose
    states: Float64Matrix
    forward: Float64Matrix
    backward: Float64Matrix
    sources: Int32Matrix


@inline
def _add_multiple(into: Float64s, factor: float, row: Float64s) -> None:
    for at in range(len(into)):
        into[at] += factor * row[at]


@inline
def _fill(row: Float64s, value: float) -> None:
    for at in range(len(row)):
        row[at] = value


@subkernel
def _score_states(data: Sentences, weights: Weights, first: int, count: int, states: Float64Matrix) -> None:
    """Write the score of each tag for `count` tokens from the `first`."""
    for token in range(count):
        scores = states[token]
        _fill(scores, 0.0)
        for at in range(data.firsts[first + token], data.firsts[first + token + 1]):
            feature, value = data.features[at], data.values[at]
            if feature >= 0:
                for pair in range(weights.starts[feature], weights.starts[feature + 1]):
                    scores[weights.tags[pair]] += value * weights.values[pair]


@subkernel
def _marginals(room: Lattice, count: int, edges: Float64Matrix) -> float:
    """From the scores in `states`, leaves each tag's probability in `forward`, and returns log Z.

    Adds to `edges` each transition's expected count, but for the factor of its odds. Each step is scaled to sum to 1.
    """
    k, log_z = room.states.shape[1], 0.0
    for token in range(count):
        states, forward, highest, mass = room.states[token], room.forward[token], -math.inf, 0.0
        for tag in range(k):
            highest, forward[tag] = max(highest, states[tag]), 0.0 if token else room.odds[k, tag]
        for before in range(k if token else 0):
            _add_multiple(forward, room.forward[token - 1, before], room.odds[before])
        for tag in range(k):
            states[tag] = math.exp(states[tag] - highest)
            mass += forward[tag] * states[tag]
        for tag in range(k):
            states[tag] /= mass
            forward[tag] *= states[tag]
        log_z += highest + math.log(mass)
    mass = 0.0
    for tag in range(k):
        mass += room.forward[count - 1, tag] * room.odds[tag, k]
    for tag in range(k):
        room.backward[count - 1, tag] = room.odds[tag, k] / mass
        edges[tag, k] += room.forward[count - 1, tag] / mass
    for token in range(count - 1, -1, -1):
        onward = room.states[token]
        for tag in range(k):
            onward[tag] *= room.backward[token, tag]
            room.forward[token, tag] *= room.backward[token, tag]
        if token == 0:
            _add_multiple(edges[k][:k], 1.0, onward)
            break
        _fill(room.backward[token - 1], 0.0)
        for tag in range(k):
            _add_multiple(room.backward[token - 1], onward[tag], room.reversed_odds[tag])
            _add_multiple(edges[tag][:k], room.forward[token - 1, tag], onward)
    return log_z + math.log(mass)


@kernel
def expect(
    data: Sentences, weights: Weights, room: Lattice, start: int, stop: int, counts: Float64s, edges: Float64Matrix
) -> float:
    """Adds up the expected count of each weight's feature over these sentences, and returns the sum of their log Z."""
    total = 0.0
    for sentence in range(start, stop):
        first, count = data.starts[sentence], data.starts[sentence + 1] - data.starts[sentence]
        if count:
            _score_states(data, weights, first, count, room.states)
            total += _marginals(room, count, edges)
        for token in range(count):
            chances = room.forward[token]
            for at in range(data.firsts[first + token], data.firsts[first + token + 1]):
                feature, value = data.features[at], data.values[at]
                for pair in range(weights.starts[feature], weights.starts[feature + 1]):
                    counts[pair] += value * chances[weights.tags[pair]]
    return total


@kernel
def marginals(
    data: Sentences, weights: Weights, room: Lattice, edges: Float64Matrix, chances: Float64Matrix, log_z: Float64s
) -> None:
    """Adds the probabilities to `chances`, which is (tokens, tags), and writes each sentence's `log_z`."""
    for sentence in range(len(log_z)):
        first, count = data.starts[sentence], data.starts[sentence + 1] - data.starts[sentence]
        if count:
            _score_states(data, weights, first, count, room.states)
            log_z[sentence] = _marginals(room, count, edges)
        for token in range(count):
            _add_multiple(chances[first + token], 1.0, room.forward[token])


@kernel
def viterbi(data: Sentences, weights: Weights, room: Lattice, tags: Int32s) -> None:
    """Writes each token's tag on its sentence's best path. Overwrites the `room`."""
    k, best = room.states.shape[1], room.states
    for sentence in range(len(data.starts) - 1):
        first, count = data.starts[sentence], data.starts[sentence + 1] - data.starts[sentence]
        if count == 0:
            continue
        _score_states(data, weights, first, count, best)
        _add_multiple(best[0], 1.0, weights.transitions[k])
        for token in range(1, count):
            for tag in range(k):
                highest, source = -math.inf, 0
                for before in range(k):
                    score = best[token - 1, before] + weights.transitions[before, tag]
                    highest, source = (score, before) if score > highest else (highest, source)
                best[token, tag] += highest
                room.sources[token, tag] = source
        highest, source = -math.inf, 0
        for tag in range(k):
            score = best[count - 1, tag] + weights.transitions[tag, k]
            highest, source = (score, tag) if score > highest else (highest, source)
        for token in range(count - 1, -1, -1):
            tags[first + token], source = source, room.sources[token, source]
