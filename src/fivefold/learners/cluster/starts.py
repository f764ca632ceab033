"""Where the centres start."""

import math

import numpy as np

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
    """Rows by their chances: first a group by its total, and then a row of it, so that no long sum is needed."""
    ends, size = np.cumsum(totals), len(chances) // len(totals)
    wanted = (1 - uniforms) * ends[-1]  # above 0, so that nothing without a chance is drawn
    groups = np.searchsorted(ends, wanted)
    within = np.cumsum(chances.reshape(-1, size)[groups], axis=1, dtype=np.float64)
    rest = np.clip(wanted - (ends[groups] - totals[groups]), np.finfo(float).smallest_subnormal, within[:, -1])
    return groups * size + (within < rest[:, None]).sum(axis=1)


def farthest_rows(points: DensePoints, costs: Array, count: int, negligible: float) -> Array:
    """New places for centres that have lost their rows: up to so many, and all different."""
    costs = np.where(points.weights > 0, costs, 0)
    far = np.argsort(-costs, kind="stable")[:count]
    return np.unique(points.rows(far[costs[far] > negligible]), axis=0)
