"""LambdaMART's gradients (Burges, 2010).

In each query, a pair of documents with unequal relevance pulls the better up and the worse down by

    |the change in NDCG if they swapped places| · sigmoid(the worse one's score − the better one's).

Only pairs with a document in the present top `TRUNCATION` count, so a query costs that many times its size. As in
LightGBM, a pull is divided by the gap in scores, and a query's pulls are damped to the logarithm of their sum.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel, subkernel
from fivefold.core.spans import Float32Matrix, Float32s, Float64Matrix, Float64s, Int32s, Int64s
from fivefold.core.team import Member, wait_for_team
from fivefold.engines.trees.gradient.grower import GrownTree, MemberGrower
from fivefold.learners.boosting.gradients import Sheet, totals
from fivefold.learners.boosting.losses import LARGEST_LOG_ODDS_STEP, Loss, Sums

TRUNCATION, TOP = 30, 10

_LANES = 8
_SCORE, _ODDS, _GAIN, _PULL, _CURVATURE = range(5)
_QUERIES_OF_A_TURN = 16


class Queries(NamedTuple):
    starts: Int64s
    members: Int32s  # the rows of each query, in the order that settles ties
    ranked: Int32s  # places among those, best first; kept between rounds, which change it little
    gains: Float32s  # of each member
    discounts: Float32s  # of each rank
    ideals: Float64Matrix  # for each query, the best DCG to `TRUNCATION` and to `TOP`
    sums: Float64Matrix  # for each query, as `Loss.write_gradients` returns them


@subkernel
def _rank(ranked: Int32s, members: Int32s, scores: Float64s) -> None:
    """By Shell's sort, which is quick on what is nearly sorted."""
    gap = 1
    while 9 * gap < len(ranked):
        gap = 3 * gap + 1
    while gap > 0:
        for at in range(gap, len(ranked)):
            member, place = ranked[at], at
            score = scores[members[member]]
            for before in range(at - gap, -1, -gap):
                other = scores[members[ranked[before]]]
                if other > score or (other == score and ranked[before] < member):
                    break
                ranked[place], place = ranked[before], before
            ranked[place] = member
        gap //= 3


@subkernel
def _pull_pairs(room: Float32Matrix, discounts: Float32s, size: int) -> float:
    """Fills the pulls and curvatures of a query in rank order, short of its ideal DCG. Returns their total size."""
    zero, total = simd.splat(np.float32(0), _LANES), 0.0
    is_tied = room[_SCORE, 0] == room[_SCORE, size - 1]
    least_gap, one = zero + np.float32(1 if is_tied else 0.01), zero + np.float32(1)
    for top in range(min(size - 1, TRUNCATION)):
        pulled = curved = moved = zero
        for at in range(top + 1, size, _LANES):
            gain, odds = simd.load(room[_GAIN], at, _LANES), simd.load(room[_ODDS], at, _LANES)
            lead = simd.where(gain < zero, zero, (zero + room[_GAIN, top]) - gain)  # past the end, gains are negative
            gap = least_gap + room[_SCORE, top] - simd.load(room[_SCORE], at, _LANES)
            swap = lead * ((zero + discounts[top]) - simd.load(discounts, at, _LANES)) / gap
            wrong = simd.where(lead > zero, odds, zero + room[_ODDS, top]) / (odds + room[_ODDS, top])
            pull = swap * wrong
            strength = max(pull, zero - pull)
            curvature = strength * (one - wrong)
            simd.store(room[_PULL], at, simd.load(room[_PULL], at, _LANES) + pull)
            simd.store(room[_CURVATURE], at, simd.load(room[_CURVATURE], at, _LANES) + curvature)
            pulled, curved, moved = pulled + pull, curved + curvature, moved + strength
        room[_PULL, top] -= simd.total(pulled)
        room[_CURVATURE, top] += simd.total(curved)
        total += 2 * simd.total(moved)
    return total


@subkernel
def _write_query(sheet: Sheet, scores: Float64s, queries: Queries, query: int, room: Float32Matrix) -> None:
    first, stop = queries.starts[query], queries.starts[query + 1]
    ranked, members, size, dcg = queries.ranked[first:stop], queries.members[first:stop], stop - first, 0.0
    _rank(ranked, members, scores)
    for rank in range(size + _LANES):
        score = scores[members[ranked[min(rank, size - 1)]]] - scores[members[ranked[0]]]
        room[_SCORE, rank], room[_PULL, rank], room[_CURVATURE, rank] = score, 0.0, 0.0
        room[_ODDS, rank] = math.exp(max(room[_SCORE, rank], np.float32(-80))) if rank < size else 1.0
        room[_GAIN, rank] = queries.gains[first + ranked[rank]] if rank < size else -1.0
        dcg += room[_GAIN, rank] * queries.discounts[rank] if rank < min(size, TOP) else 0.0
    total = _pull_pairs(room, queries.discounts, size) / queries.ideals[query, 0]
    factor = math.log2(1 + total) / total / queries.ideals[query, 0] if total > 0 else 0.0
    sums, loss = queries.sums[query], 1 - dcg / queries.ideals[query, 1]
    sums[0] = sums[1] = sums[2] = sums[3] = 0.0
    for rank in range(size):
        row = members[ranked[rank]]
        weight = max(sheet.weights[row], 0.0)
        sheet.gradients[2 * row], sheet.gradients[2 * row + 1] = (
            room[_PULL, rank] * factor * weight,
            room[_CURVATURE, rank] * factor * weight,
        )
        sums[0] += abs(sheet.gradients[2 * row])
        sums[1] += sheet.gradients[2 * row + 1]
        sums[2] += loss * weight
        sums[3] += loss * (weight - sheet.weights[row])


@kernel
def lambda_gradients(
    sheet: Sheet, scores: Float64s, queries: Queries, room: Float32Matrix
) -> tuple[float, float, float, float]:
    """The loss is one less a query's NDCG, for each of its rows."""
    n_queries, shard = len(queries.sums), sheet.shard
    wait_for_team(shard)
    for turn in range(shard.rank * _QUERIES_OF_A_TURN, n_queries, shard.size * _QUERIES_OF_A_TURN):
        for query in range(turn, min(turn + _QUERIES_OF_A_TURN, n_queries)):
            if queries.ideals[query, 0] > 0:
                _write_query(sheet, scores, queries, query, room)
    return totals(shard, queries.sums)


class LambdaLoss(Loss):
    """`codes` number the queries from 0. A row of no weight is in none."""

    def __init__(
        self, relevance: NDArray[np.float64], codes: NDArray[np.integer], weights: NDArray[np.float32]
    ) -> None:
        super().__init__(weights)
        self.baseline, self.scores = np.zeros(1), np.zeros((1, len(weights)))
        # Shuffled, or a file that is sorted by relevance would seem ranked already.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))
        members = rows[np.argsort(codes[rows], kind="stable")]
        own, gains = codes[members], np.exp2(relevance[members]) - 1
        starts = np.append(0, np.cumsum(np.bincount(own)))
        ranks, discounts = np.arange(len(own)) - starts[own], 1 / np.log2(2 + np.arange(np.diff(starts).max() + _LANES))
        best = gains[np.lexsort((-gains, own))] * discounts[ranks]
        ideals = np.column_stack([np.bincount(own, best * (ranks < depth)) for depth in (TRUNCATION, TOP)])
        self._queries = Queries(
            starts,
            members.astype(np.int32),
            ranks.astype(np.int32),
            gains.astype(np.float32),
            discounts.astype(np.float32),
            ideals.astype(np.float64),
            np.zeros((len(ideals), 4)),
        )

    def for_member(self, member: Member, shares_rows: bool) -> Self:
        own = super().for_member(member, shares_rows)
        own._room = np.zeros((5, len(self._queries.discounts)), np.float32)
        return own

    _room: NDArray[np.float32]

    def write_gradients(self, output: int) -> Sums:
        return lambda_gradients(self.sheet, self.scores[0], self._queries, self._room)

    def take_step(self, grower: MemberGrower, tree: GrownTree, output: int, rate: float) -> None:
        grower.add_steps(tree, rate, LARGEST_LOG_ODDS_STEP, self.scores[0])
