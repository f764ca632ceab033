"""Solving (I − α S) F = Y on a sparse graph, and giving every row a distribution from it."""

from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from fivefold.core import deadline
from fivefold.core.threads import blocks, parallel_map

Floats = NDArray[np.float64]

_WORK_OF_A_THREAD = 2**20


def spread(weights: Any, seeds: Floats, alpha: float, tol: float, max_iter: int, n_threads: int) -> tuple[Floats, int]:
    """By conjugate gradients, which take about the square root of the steps that repeating F = α S F + Y does.

    Returns F, with zeros in a row that too little has reached to be trusted; and the number of steps.
    """
    scales = sparse.diags_array(1 / np.sqrt(weights.sum(axis=1)))
    smoothing = (alpha * scales @ weights @ scales).tocsr()
    n_parts = n_threads if smoothing.nnz * seeds.shape[1] > _WORK_OF_A_THREAD else 1
    parts = [smoothing[rows] for rows in blocks(len(seeds), -(-len(seeds) // n_parts))]
    scores, residuals, directions = np.zeros(seeds.shape), seeds.copy(), seeds.copy()
    squares = first = _products(residuals, residuals)
    for n_steps in range(1, max_iter + 1):  # noqa: B007
        effects = directions - np.concatenate(parallel_map(methodcaller("dot", directions), parts, n_parts))
        lengths = _ratio(squares, _products(directions, effects))
        scores += lengths * directions
        residuals -= lengths * effects
        before, squares = squares, _products(residuals, residuals)
        if (squares <= tol**2 * first).all() or deadline.expired():
            break
        directions *= _ratio(squares, before)
        directions += residuals
    scores = scores.clip(min=0)
    is_reached = scores.sum(axis=1) * (1 - alpha) > 3 * np.abs(residuals).sum(axis=1)
    return scores * (is_reached | seeds.any(axis=1))[:, None], n_steps


def _products(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def nearest_reached(lengths: Any, is_reached: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each row, the nearest along the graph that has been reached; negative if the graph leads to none."""
    return dijkstra(lengths, indices=np.flatnonzero(is_reached), min_only=True, return_predecessors=True)[2]
