"""Fewer points that draw the same picture."""

from itertools import pairwise

import numpy as np

from fivefold.metrics._inputs import Floats


def thinned(x: Floats, y: Floats, n_strips: int = 500) -> tuple[Floats, Floats]:
    """The first, last, lowest and highest point in each strip of `x`, which must not fall. No spike is lost."""
    if len(x) <= 4 * n_strips:
        return x, y
    edges = np.unique([0, *np.searchsorted(x, np.linspace(x[0], x[-1], n_strips + 1)), len(x)])
    kept = np.unique([(a, b - 1, a + y[a:b].argmin(), a + y[a:b].argmax()) for a, b in pairwise(edges)])
    return x[kept], y[kept]


def cells_of(values: Floats, n_cells: int) -> tuple[np.ndarray, Floats]:
    """Each value's cell among equal ones that span them all, and the edges."""
    low, high = values.min(), values.max()
    if high - low <= 1e-9 * abs(high):
        margin = 0.05 * abs(high) or 0.5
        low, high = low - margin, high + margin
    cells = np.minimum(((values - low) / (high - low) * n_cells).astype(np.intp), n_cells - 1)
    return cells, np.linspace(low, high, n_cells + 1)


def most_confused(matrix: Floats, most: int) -> list[int]:
    """Both classes of the largest cells off the diagonal; then, if there is room, the first classes."""
    true, predicted = np.nonzero(matrix)
    wrong = np.flatnonzero(true != predicted)
    wrong = wrong[np.argsort(-matrix[true[wrong], predicted[wrong]], kind="stable")]
    in_pairs = np.column_stack([true[wrong], predicted[wrong]]).ravel().tolist()
    return sorted(list(dict.fromkeys([*in_pairs, *range(len(matrix))]))[:most])
