"""Aligning pairs of sequences by EM (Ristad and Yianilos, 1998; Bisani and Ney, 2008).

Each source symbol gives a chunk of the target: none, one or a few symbols. A symbol with its chunk is a *unit*, and an
alignment is as likely as the product of its units. All alignments of a pair have as many units, so none is favoured for
being short. A round costs source length × target length × the longest chunk, for each pair.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import draw
from fivefold.core.spans import Float64Matrix, Float64s, Int64Matrix, Int64s
from fivefold.core.threads import parallel_map
from fivefold.learners.structured.sequences import even_parts

_MOST_UNITS = 2**23
_SYMBOLS_OF_A_PART, _MOST_PARTS = 20_000, 4
_UNEVENNESS = 0.3  # at first, each symbol more or fewer than one makes a chunk this much less likely


class Pairs(NamedTuple):
    starts: Int64s  # of the sources
    sources: Int64s
    target_starts: Int64s  # each target is followed by a place for its end
    chunks: Int64Matrix  # (places, longest + 1): the number of the chunk of each length that starts there
    n_chunks: int


class Room(NamedTuple):
    forward: Float64Matrix  # (source length + 1, target length + 1)
    backward: Float64Matrix
    sizes: Int64Matrix


@inline
def _slot(keys: Int64s, key: int) -> int:
    """Where a key is or would go, by linear probing. An empty slot holds -1."""
    slot = draw(key, 0) & (len(keys) - 1)
    for _ in range(len(keys)):
        if keys[slot] == key or keys[slot] < 0:
            break
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@inline
def _unit(pairs: Pairs, pair: int, done: int, place: int, size: int) -> int:
    return (
        pairs.sources[pairs.starts[pair] + done] * pairs.n_chunks
        + pairs.chunks[pairs.target_starts[pair] + place, size]
    )


@inline
def _band(pairs: Pairs, pair: int, done: int) -> tuple[int, int]:
    """The places in the target, after so many source symbols, that lie on some alignment: the first and the last."""
    n, m = pairs.starts[pair + 1] - pairs.starts[pair], pairs.target_starts[pair + 1] - pairs.target_starts[pair] - 1
    longest = pairs.chunks.shape[1] - 1
    return max(0, m - (n - done) * longest), min(m, done * longest)


@kernel
def _list_units(pairs: Pairs, keys: Int64s, chances: Float64s) -> bool:
    """Enter each possible unit in the hash table `keys`, with its first chance. Returns whether there was room."""
    n_units = 0
    for pair in range(len(pairs.starts) - 1):
        for done in range(pairs.starts[pair + 1] - pairs.starts[pair]):
            (first, last), (low, high) = _band(pairs, pair, done), _band(pairs, pair, done + 1)
            for place in range(first, last + 1):
                for size in range(max(0, low - place), min(pairs.chunks.shape[1], high - place + 1)):
                    key = _unit(pairs, pair, done, place, size)
                    slot = _slot(keys, key)
                    n_units += keys[slot] < 0
                    keys[slot], chances[slot] = key, _UNEVENNESS ** abs(size - 1)
                    if 2 * n_units > len(keys):
                        return False
    return True


@subkernel
def _forward(pairs: Pairs, pair: int, keys: Int64s, chances: Float64s, room: Room, best_only: bool) -> float:
    """Each row is scaled to sum to 1, and its scale kept at its end. Returns the log likelihood."""
    forward, log_likelihood = room.forward, 0.0
    forward[0, 0] = 1.0
    for done in range(pairs.starts[pair + 1] - pairs.starts[pair]):
        (first, last), (low, high), mass = _band(pairs, pair, done), _band(pairs, pair, done + 1), 0.0
        for end in range(low, high + 1):
            total = -1.0 if best_only else 0.0
            for place in range(max(first, end - pairs.chunks.shape[1] + 1), min(last, end) + 1):
                chance = forward[done, place] * chances[_slot(keys, _unit(pairs, pair, done, place, end - place))]
                if best_only and chance > total:
                    room.sizes[done + 1, end] = end - place
                total = max(total, chance) if best_only else total + chance
            forward[done + 1, end], mass = total, mass + total
        mass = max(mass, 1e-300)
        for end in range(low, high + 1):
            forward[done + 1, end] /= mass
        forward[done + 1, forward.shape[1] - 1], log_likelihood = mass, log_likelihood + math.log(mass)
    return log_likelihood


@kernel
def _expect(
    pairs: Pairs, start: int, stop: int, keys: Int64s, chances: Float64s, room: Room, counts: Float64s
) -> float:
    """The E step for these pairs. Adds each unit's expected count to `counts`, and returns the log likelihood."""
    total = 0.0
    for pair in range(start, stop):
        total += _forward(pairs, pair, keys, chances, room, False)
        n = pairs.starts[pair + 1] - pairs.starts[pair]
        room.backward[n, _band(pairs, pair, n)[1]] = 1.0
        for done in range(n - 1, -1, -1):
            (first, last), (low, high) = _band(pairs, pair, done), _band(pairs, pair, done + 1)
            scale = 1 / room.forward[done + 1, room.forward.shape[1] - 1]
            for place in range(first, last + 1):
                onward = 0.0
                for size in range(max(0, low - place), min(pairs.chunks.shape[1], high - place + 1)):
                    slot = _slot(keys, _unit(pairs, pair, done, place, size))
                    chance = min(chances[slot] * scale * room.backward[done + 1, place + size], 1e300)
                    counts[slot] += room.forward[done, place] * chance
                    onward += chance
                room.backward[done, place] = onward
    return total


@kernel
def _best_units(pairs: Pairs, keys: Int64s, chances: Float64s, room: Room, units: Int64s) -> None:
    """Writes each source symbol's unit in its pair's likeliest alignment."""
    for pair in range(len(pairs.starts) - 1):
        _forward(pairs, pair, keys, chances, room, True)
        n = pairs.starts[pair + 1] - pairs.starts[pair]
        end = _band(pairs, pair, n)[1]
        for done in range(n - 1, -1, -1):
            size = room.sizes[done + 1, end]
            end -= size
            units[pairs.starts[pair] + done] = _unit(pairs, pair, done, end, size)


def numbered_chunks(symbols: NDArray[np.int64], longest: int) -> NDArray[np.int64]:
    """`Pairs.chunks`, for the targets end to end. Equal chunks get the same number, and the empty one 0."""
    chunks, padded = np.zeros((len(symbols), longest + 1), np.int64), np.pad(symbols, (0, longest))
    for size in range(1, longest + 1):
        keys = chunks[:, size - 1] * (symbols.max() + 1) + padded[size - 1 : size - 1 + len(symbols)]
        chunks[:, size] = chunks[:, size - 1].max() + 1 + np.unique(keys, return_inverse=True)[1]
    return chunks


def spans_of_units(pairs: Pairs, units: NDArray[np.int64]) -> list[slice]:
    """For each unit, a stretch of the targets that spells its chunk."""
    met_at = np.empty(pairs.n_chunks, np.int64)
    met_at[pairs.chunks.ravel()] = np.arange(pairs.chunks.size)
    places, sizes = np.divmod(met_at[units % pairs.n_chunks], pairs.chunks.shape[1])
    return list(map(slice, places, places + sizes))


def aligned(pairs: Pairs, max_iter: int, tol: float, n_threads: int) -> tuple[NDArray[np.int64], list[float]]:
    """Each source symbol's unit, as symbol × `n_chunks` + chunk; and the log likelihood after each round."""
    size = 2**12
    while not _list_units(pairs, keys := np.full(size, -1, np.int64), chances := np.zeros(size)):
        if (size := 4 * size) > 2 * _MOST_UNITS:
            raise InputError(
                f"the pairs could be cut into more than {_MOST_UNITS:,} units; lower max_output, or use shorter pairs"
            )
    shape = int(np.diff(pairs.starts).max()) + 1, int(np.diff(pairs.target_starts).max()) + 1

    def room() -> Room:
        return Room(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64))

    def of_part(part: tuple[int, int]) -> tuple[float, NDArray[np.float64]]:
        return _expect(pairs, *part, keys, chances, room(), counts := np.zeros(size)), counts

    chances /= chances.sum()
    parts = even_parts(pairs.starts, _SYMBOLS_OF_A_PART, _MOST_PARTS)
    likelihoods: list[float] = []
    while len(likelihoods) < max_iter and not (likelihoods and deadline.expired()):
        totals, counts = zip(*parallel_map(of_part, parts, n_threads), strict=True)
        chances[:] = np.maximum(np.sum(counts, axis=0) / len(pairs.sources), 1e-30)
        likelihoods.append(sum(totals))
        if len(likelihoods) > 1 and likelihoods[-1] - likelihoods[-2] <= tol * abs(likelihoods[-1]):
            break
    _best_units(pairs, keys, chances, room(), units := np.empty(len(pairs.sources), np.int64))
    return units, likelihoods
