"""Where the centres start."""

import math
from typing import Any

import numpy as np

from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64s, Floats, Int64s
from fivefold.learners.cluster.points import Array, DensePoints


def random_rows(points: DensePoints, k: int, random: np.random.Generator) -> Array:
    """Without replacement and by weight: those whose exponential clocks ring first."""
    with np.errstate(divide="ignore"):
        times = random.exponential(size=len(points.weights)) / points.weights
    return points.rows(np.sort(np.argpartition(times, k - 1)[:k]))


def spread_out(points: DensePoints, k: int, random: np.random.Generator) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007).

    Each centre is the best of a few rows, drawn with chances in proportion to their cost at the centres so far.
    """
    chosen = [_draw(points.weights, points.weights, random.random(1))[0]]
    (costs,), (totals,) = points.lowered(points.rows(chosen), None)
    for _ in range(1, k):
        if not totals.any():  # every row is at a centre
            return points.rows(chosen + chosen[:1] * (k - len(chosen)))
        candidates = _draw(costs, totals, random.random(2 + int(math.log(k))))
        each_costs, each_totals = points.lowered(points.rows(candidates), costs)
        best = int(each_totals.sum(axis=1).argmin())
        chosen.append(candidates[best])
        costs, totals = each_costs[best], each_totals[best]
    return points.rows(chosen)


def _draw(chances: Array, totals: Array, uniforms: Array) -> Array:
    _find_drawn(chances, totals, uniforms, rows := np.empty(len(uniforms), np.int64))
    return rows


@inline
def _place_of(wanted: float, chances: Any) -> tuple[int, float]:
    """Where the running sum passes it, or the last place with a chance; and what is left of it there."""
    found, rest = 0, wanted
    for place in range(len(chances)):
        if chances[place] > 0:
            found, rest, wanted = place, wanted, wanted - chances[place]
            if wanted < 0:
                break
    return found, rest


@kernel
def _find_drawn(chances: Floats, totals: Float64s, uniforms: Float64s, rows: Int64s) -> None:
    """Rows by their chances: first a group by its total, and then a row of it, so that no long sum is needed."""
    size, total = len(chances) // len(totals), 0.0
    for group in range(len(totals)):
        total += totals[group]
    for draw in range(len(rows)):
        group, rest = _place_of(uniforms[draw] * total, totals)
        rows[draw] = group * size + _place_of(rest, chances[group * size : (group + 1) * size])[0]


def farthest_rows(points: DensePoints, costs: Array, count: int, negligible: float) -> Array:
    """New places for centres that have lost their rows: up to so many, and all different."""
    costs = np.where(points.weights > 0, costs, 0)
    far = np.argsort(-costs, kind="stable")[:count]
    return np.unique(points.rows(far[costs[far] > negligible]), axis=0)
