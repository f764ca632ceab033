"""Frequent itemsets by Eclat (Zaki, 2000): the baskets that hold a set are a bitset, and one more item is one AND.

No superset of a rare set is frequent (Agrawal and Srikant, 1994), so the search goes depth first through frequent sets
alone. Each item starts a search of its own, among its own baskets and the commoner items, so bitsets stay short however
many baskets and items there are.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.errors import InputError
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Int32s, Int64Matrix, Int64s, on_stack
from fivefold.core.threads import parallel_map
from fivefold.learners.association.baskets import Baskets

NO_ITEM = np.iinfo(np.int32).max

_DEEPEST = 64
_OUT_OF_WORDS, _OUT_OF_ROWS, _TOO_DEEP = -1, -2, -3
_PARENT, _ITEM, _COUNT = range(3)
_FEWEST_CELLS_FOR_THREADS = 2**15


class Itemsets(NamedTuple):
    """The commonest first; then the shorter, and then by their items."""

    items: list[object]
    codes: NDArray[np.int32]  # (sets, longest): each in order, and padded with NO_ITEM
    supports: NDArray[np.float64]


class _Index(NamedTuple):
    """Items are known by their rank, the commonest first."""

    starts: Int64s  # of each basket's frequent items, which ascend
    ranks: Int32s
    holder_starts: Int64s  # of each item's baskets
    holders: Int32s


class _Room(NamedTuple):
    counts: Int64s  # by rank; zeros between searches
    words: Int64s  # a stack of entries: an item, its count, and the bitset of the current set with it
    found: Int64Matrix  # each set as its last item, the row of the set before that, and its count


def mine(baskets: Baskets, min_support: float, max_length: int | None, most: int, n_threads: int) -> Itemsets:
    least = max(1, math.ceil(min_support * baskets.n_baskets * (1 - 1e-12)))  # so that 0.07 of 100 is 7
    counts = np.bincount(baskets.codes, minlength=len(baskets.items))
    frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= least)]
    index, tickets, totals = _indexed(baskets, frequent), itertools.count(), [0] * n_threads
    # A set of m items has 2^m − 1 subsets, all frequent.
    longest, deepest = min(max_length or _DEEPEST, _DEEPEST), min((most + 1).bit_length() - 1, _DEEPEST - 1)

    def search(thread: int) -> list[NDArray[np.int64]]:
        room = _Room(np.zeros(len(frequent), np.int64), np.empty(2**16, np.int64), np.empty((2**14, 3), np.int64))
        parts = []
        while sum(totals) <= most and (rank := next(tickets)) < len(frequent):
            while (count := _search(index, rank, least, longest, deepest, room)) < 0:
                if count == _OUT_OF_WORDS:
                    room = room._replace(words=np.empty(4 * len(room.words), np.int64))
                elif count == _OUT_OF_ROWS and len(room.found) <= most:
                    room = room._replace(found=np.empty((min(8 * len(room.found), most + 1), 3), np.int64))
                else:
                    raise _too_many(most, min_support)
            totals[thread] += count
            parts.append(room.found[:count].copy())
        return parts

    threads = range(n_threads if len(index.ranks) >= _FEWEST_CELLS_FOR_THREADS else 1)
    parts = list(itertools.chain.from_iterable(parallel_map(search, threads, n_threads)))
    if sum(totals) > most:
        raise _too_many(most, min_support)
    codes, counts = _spelt_out(parts, frequent)
    return Itemsets(baskets.items, codes, counts / max(baskets.n_baskets, 1))


def _too_many(most: int, min_support: float) -> InputError:
    return InputError(
        f"there are more than {most:,} frequent itemsets at a support of {min_support:g}; raise min_support, set "
        "max_length, or raise max_itemsets"
    )


def _indexed(baskets: Baskets, frequent: NDArray[np.intp]) -> _Index:
    rank_of = np.full(len(baskets.items), -1, np.int32)
    rank_of[frequent] = np.arange(len(frequent))
    ranks = rank_of[baskets.codes]
    starts = np.append(0, np.cumsum(ranks >= 0))[baskets.starts]
    ranks = ranks[ranks >= 0]
    holder_starts = np.append(0, np.cumsum(np.bincount(ranks, minlength=len(frequent))))
    holders = np.empty(len(ranks), np.int32)
    _transpose(starts, ranks, holder_starts.copy(), holders)
    _transpose(holder_starts, holders, starts.copy(), ranks)  # and back, which sorts each basket
    return _Index(starts, ranks, holder_starts, holders)


def _spelt_out(
    parts: list[NDArray[np.int64]], frequent: NDArray[np.intp]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The sets' codes and counts, in the order of `Itemsets`."""
    sizes = np.array([len(part) for part in parts], np.int64)
    found = np.concatenate([*parts, np.empty((0, 3), np.int64)])
    parents = np.append(
        np.where(found[:, _PARENT] < 0, -1, found[:, _PARENT] + (np.cumsum(sizes) - sizes).repeat(sizes)), -1
    )
    items, rows = np.append(frequent[found[:, _ITEM]], NO_ITEM).astype(np.int32), np.arange(len(found))
    columns = [items[rows]]
    while ((rows := parents[rows]) >= 0).any():
        columns.append(items[rows])
    codes = np.sort(np.column_stack(columns), axis=1)
    order = np.lexsort((*codes.T[::-1], (codes != NO_ITEM).sum(axis=1), -found[:, _COUNT]))
    return codes[order], found[order, _COUNT]


@kernel
def _transpose(starts: Int64s, members: Int32s, places: Int64s, out: Int32s) -> None:
    """List, for each member, the lines that hold it. `places` has where each list starts, and is overwritten."""
    for line in range(len(starts) - 1):
        for at in range(starts[line], starts[line + 1]):
            out[places[members[at]]] = line
            places[members[at]] += 1


@inline
def _before(index: _Index, basket: int, rank: int) -> Any:
    """The items of a basket that come before this one, which it holds."""
    ranks, count = index.ranks[index.starts[basket] : index.starts[basket + 1]], 0
    for at in range(len(ranks)):
        count += ranks[at] < rank
    return ranks[:count]


@subkernel
def _project(index: _Index, rank: int, least: int, step: int, room: _Room) -> int:
    """Write an entry for each commoner item that is frequent in this one's baskets. Returns where they end."""
    holders, counts, end = index.holders[index.holder_starts[rank] : index.holder_starts[rank + 1]], room.counts, 0
    for place in range(len(holders)):
        commoner = _before(index, holders[place], rank)
        for at in range(len(commoner)):
            counts[commoner[at]] += 1
    for other in range(rank - 1, -1, -1):  # the rarer first, which keeps the branches few
        is_frequent = counts[other] >= least
        if is_frequent and end + step <= len(room.words):
            simd.clear(room.words[end : end + step])
            room.words[end], room.words[end + 1] = other, counts[other]
        counts[other], end = (end + 2) * is_frequent, end + step * is_frequent
    for place in range(len(holders) if 0 < end <= len(room.words) else 0):
        commoner = _before(index, holders[place], rank)
        for at in range(len(commoner)):
            if counts[commoner[at]]:
                room.words[counts[commoner[at]] + (place >> 6)] |= 1 << (place & 63)
    simd.clear(counts[:rank])
    return end


@kernel
def _search(index: _Index, rank: int, least: int, longest: int, deepest: int, room: _Room) -> int:
    """Write the frequent sets whose rarest item is this one. Returns how many, or why it stopped."""
    n_holders, words, found = index.holder_starts[rank + 1] - index.holder_starts[rank], room.words, room.found
    step, n_found, depth = 2 + (n_holders + 63) // 64, 1, 0
    found[0, _PARENT], found[0, _ITEM], found[0, _COUNT] = -1, rank, n_holders
    # At each depth: the next entry, the end of the entries, and the row of the set that they extend.
    nexts, ends, parents = on_stack(_DEEPEST, np.int64), on_stack(_DEEPEST, np.int64), on_stack(_DEEPEST, np.int64)
    nexts[0], ends[0], parents[0] = 0, _project(index, rank, least, step, room) if longest > 1 else 0, 0
    if ends[0] > len(words):
        return _OUT_OF_WORDS
    while depth >= 0:
        entry, end = nexts[depth], ends[depth]
        if entry == end:
            depth -= 1
            continue
        if n_found == len(found) or depth + 2 > deepest:
            return _OUT_OF_ROWS if n_found == len(found) else _TOO_DEEP
        found[n_found, _PARENT], found[n_found, _ITEM], found[n_found, _COUNT] = (
            parents[depth],
            words[entry],
            words[entry + 1],
        )
        nexts[depth], n_found, top, own = entry + step, n_found + 1, end, words[entry + 2 : entry + step]
        for other in range(entry + step, end if depth + 2 < longest else 0, step):
            if top + step > len(words):
                return _OUT_OF_WORDS
            theirs, count = words[other + 2 : other + step], 0
            for at in range(len(own)):
                count += simd.count_ones(own[at] & theirs[at])
            if count >= least:
                words[top], words[top + 1], both = words[other], count, words[top + 2 : top + step]
                for at in range(len(own)):
                    both[at] = own[at] & theirs[at]
                top += step
        depth += 1
        nexts[depth], ends[depth], parents[depth] = end, top, n_found - 1
    return n_found
