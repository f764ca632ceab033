"""A way out of a local minimum: move one centre from where it is least missed to where one is most wanted.

Rounds alone cannot take a centre across the data. This is the step of Lattanzi and Sohler (2019), from a few rows.
"""

import numpy as np

from fivefold.learners.cluster.points import Array, DensePoints

_CANDIDATES = 3
_MOST_COSTS = 2**22  # for more, a sample of the rows decides


def swapped(points: DensePoints, centres: Array, random: np.random.Generator) -> Array:
    if (size := max(_MOST_COSTS // len(centres), 10 * len(centres))) < len(points.weights):
        points = points.subset(np.sort(random.choice(len(points.weights), size, replace=False)))
    costs = points.costs(centres)
    rows, labels = np.arange(len(costs)), costs.argmin(axis=1)
    own = costs[rows, labels]
    if not (chances := own * points.weights).any():
        return centres
    costs[rows, labels] = np.inf
    next_best = costs.min(axis=1)
    candidates = points.rows(random.choice(len(rows), _CANDIDATES, p=chances / chances.sum()))
    errors = []
    for at_candidate in points.costs(candidates).T:
        kept = np.minimum(own, at_candidate)
        losses = np.bincount(labels, (np.minimum(next_best, at_candidate) - kept) * points.weights, len(centres))
        errors.append(points.error(kept) + losses)
    candidate, dropped = divmod(int(np.argmin(errors)), len(centres))
    centres = centres.copy()
    centres[dropped] = candidates[candidate]
    return centres
