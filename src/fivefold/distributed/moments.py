"""Least squares and PCA from one pass: each shard gives its weight, its mean, and a triangle R with RᵀR its scatter.

Triangles are stacked and reduced again (Demmel, Grigori, Hoemmen and Langou, 2012), so no digits are lost to squaring.
"""

import math
from dataclasses import replace
from functools import reduce
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.threads import blocks
from fivefold.distributed.cluster import cancelling, gathered
from fivefold.distributed.shards import Floats, Shards
from fivefold.learners.decomposition.solvers import Spectrum

_CELLS_AT_ONCE, _MERGED_AT_ONCE = 2**20, 8


class _Moments(NamedTuple):
    weight: float
    mean: Floats  # less the shift that all share
    triangle: Any
    target_shape: tuple[int, ...]


def _joined(first: _Moments, second: _Moments) -> _Moments:
    weight, gap = first.weight + second.weight, second.mean - first.mean
    between = math.sqrt(first.weight / weight * second.weight) * gap
    triangle = np.linalg.qr(np.vstack([first.triangle, second.triangle, between]), "r")
    return _Moments(weight, first.mean + second.weight / weight * gap, triangle, first.target_shape)


def _all_joined(*parts: _Moments) -> _Moments:
    return reduce(_joined, parts)


def _of_shard(X: Any, y: Any, weights: Floats, _number: int, shift: Floats) -> _Moments:
    def of_rows(rows: slice) -> _Moments:
        cells, own = X[rows] - shift if y is None else np.column_stack([X[rows] - shift, y[rows]]), weights[rows]
        mean = own @ cells / own.sum()
        return _Moments(
            float(own.sum()), mean, np.linalg.qr((cells - mean) * np.sqrt(own)[:, None], "r"), np.shape(y)[1:]
        )

    size = max(_CELLS_AT_ONCE // X.shape[1], 8 * X.shape[1])
    return reduce(_joined, (of_rows(rows) for rows in blocks(len(X), size) if weights[rows].any()))


def _moments(shards: Shards) -> _Moments:
    shift = np.median(shards.sample.X.astype(np.float64), axis=0)
    with cancelling([]) as held:
        held += (futures := shards.mapped(_of_shard, shift))
        while len(futures) > 1:
            groups = blocks(len(futures), _MERGED_AT_ONCE)
            held += (futures := [shards.client.submit(_all_joined, *futures[some]) for some in groups])
        (found,) = gathered(shards.client, futures)
    if not np.isfinite(found.triangle).all():
        raise InputError("the data holds numbers too large to add up; rescale it")
    return found._replace(mean=found.mean + np.pad(shift, (0, len(found.mean) - len(shift))))


def fit_least_squares(estimator: Any, shards: Shards) -> None:
    """Twice as many rows as columns can have the same moments as all the data, and so the same fit."""
    weight, mean, triangle, target_shape = _moments(shards)
    offsets, width = math.sqrt(len(triangle) / weight) * triangle, estimator.n_features_in_
    rows, names = mean + np.vstack([offsets, -offsets]), vars(estimator).get("feature_names_in_")
    estimator.fit(rows[:, :width], rows[:, width:].reshape(-1, *target_shape), np.full(len(rows), weight / len(rows)))
    if names is not None:
        estimator.feature_names_in_ = names
    if known := vars(estimator).get("_uncertainty"):
        estimator._uncertainty = replace(
            known, degrees_of_freedom=max(0, shards.n_weighted - estimator.rank_ - known.has_intercept)
        )


def fit_components(estimator: Any, shards: Shards) -> None:
    shape = shards.n_rows, estimator.n_features_in_
    count, (_, mean, triangle, _) = estimator._count(*shape) or min(shape), _moments(shards)
    _, singular, vectors = np.linalg.svd(triangle, full_matrices=False)
    rows = SimpleNamespace(shape=shape, X=shards.sample.X, mean=mean, total=float(np.square(singular).sum()))
    estimator.solver_ = "full"
    estimator._store(rows, estimator._kept(Spectrum(np.square(singular[:count]), vectors[:count]), rows), 0)
