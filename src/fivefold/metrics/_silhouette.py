"""The silhouette (Rousseeuw, 1987): how much nearer a row is to its own cluster than to the next one.

    s = (b − a) / max(a, b)

a is its mean distance from the other rows of its cluster, and b the least mean distance from those of another. A row
alone in its cluster has 0. The cost is rows² × columns, with memory only for the rows.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.errors import InputError
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s, FloatMatrix, Int64s
from fivefold.core.threads import usable_cores
from fivefold.engines.spatial import tiles
from fivefold.engines.spatial.distances import normalize
from fivefold.engines.spatial.tiles import BYTES, MOST_LANES, Measure, Scratch, measure_tile, pack_in_order
from fivefold.metrics._inputs import Floats, as_numbers, require_choice, require_count
from fivefold.metrics._labels import Codes, as_labels

_METRICS = ("euclidean", "l2", "sqeuclidean", "manhattan", "l1", "cityblock", "cosine", "hamming", "precomputed")
_ROWS_AT_ONCE = 64
_MOST_DENSIFIED_CELLS = 2**28


def silhouette_samples(X: Any, labels: Any, *, metric: str = "euclidean") -> Floats:
    """For each row, from -1 to 1, how much nearer it is to its own cluster than to the next one."""
    return _silhouettes(X, labels, metric, None, None)


def silhouette_score(
    X: Any, labels: Any, *, metric: str = "euclidean", sample_size: int | None = None, random_state: Any = None
) -> float:
    """The mean silhouette: of all the rows, or within `sample_size` of them drawn by `random_state`."""
    return float(_silhouettes(X, labels, metric, sample_size, random_state).mean())


def _silhouettes(X: Any, labels: Any, metric: str, sample_size: int | None, random_state: Any) -> Floats:
    require_choice("metric", metric, *_METRICS)
    is_sparse = hasattr(X, "tocsr")
    X = X.tocsr() if is_sparse else as_numbers("X", X, matrix=True)
    X, codes = X.reshape(X.shape[0], -1), as_labels("labels", labels).codes
    if len(codes) != X.shape[0] or (metric == "precomputed" and X.shape[1] != len(codes)):
        raise InputError(f"X has the shape {X.shape}, which does not fit {len(codes):,} labels and metric {metric!r}")
    if sample_size is not None:
        rows = _generator(random_state).permutation(len(codes))[: require_count("sample_size", sample_size, 3)]
        X, codes = X[rows][:, rows] if metric == "precomputed" else X[rows], codes[rows]
    codes = np.unique(codes, return_inverse=True)[1]
    if not 1 <= codes.max() < len(codes) - 1:
        raise InputError(f"a silhouette needs from 2 to {len(codes) - 1:,} clusters, not {codes.max() + 1:,}")
    if is_sparse:
        X = _densified(X if metric == "precomputed" else X[:, np.union1d(X.indices, [0])])
    if metric == "precomputed":
        return _of_distances(X, codes)
    X = np.ascontiguousarray(X if metric == "hamming" else np.ldexp(X, -math.frexp(np.abs(X).max())[1]))
    if metric == "cosine":
        normalize(X)  # the cosine distance is then half the squared one
        X = np.column_stack([X, ~X.any(axis=1)])  # a row of zeros is at right angles to all that are not
    measure = Measure(metric in ("manhattan", "l1", "cityblock"), X.shape[1] * (metric != "hamming"), 1.0)
    return silhouettes_by(X, codes, measure, rooted=metric in ("euclidean", "l2"))


def _generator(random_state: Any) -> np.random.RandomState | np.random.Generator:
    """A number draws the rows that it draws in scikit-learn."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return random_state
    if random_state is not None and not (isinstance(random_state, int | np.integer) and 0 <= random_state < 2**32):
        raise InputError(f"random_state must be a whole number from 0 to {2**32 - 1}, not {random_state!r:.60}")
    return np.random.RandomState(random_state)


def _densified(X: Any) -> Floats:
    if math.prod(X.shape) > _MOST_DENSIFIED_CELLS:
        raise InputError(f"a sparse X of {X.shape[0]:,} by {X.shape[1]:,} is too large; give a smaller sample_size")
    return as_numbers("X", X.toarray(), matrix=True).reshape(X.shape)


def _of_distances(distances: Floats, codes: Codes) -> Floats:
    if distances.min() < 0 or np.abs(distances.diagonal()).max() > 1e-7 * distances.max():
        raise InputError("precomputed distances must not be negative, and must be 0 from a row to itself")
    sizes, rows = np.bincount(codes), np.arange(len(codes))
    means = np.array([np.bincount(codes, row) for row in distances]) / sizes
    own = means[rows, codes]
    means[rows, codes] = np.inf
    return _from_means(own, means.min(axis=1), sizes[codes])


def silhouettes_by(X: NDArray[np.floating], codes: Codes, measure: Measure, rooted: bool) -> Floats:
    """A distance is the measure's cost or, if `rooted`, its square root. Every code up to the largest is in use."""
    sizes, grouped = np.bincount(codes), X[np.argsort(codes, kind="stable")]
    ends, padded = np.cumsum(sizes), np.pad(codes.astype(np.int64), (0, MOST_LANES))
    own, other = np.empty((2, len(padded)))

    def fill(rows: slice) -> None:
        scratch = Scratch.of(X, range(_ROWS_AT_ONCE))
        _mean_distances(X, rows.start, rows.stop, padded, grouped, ends, measure, rooted, scratch, own, other)

    tiles.for_blocks(fill, len(X), len(X) * (X.size + 8 * len(X)), usable_cores())
    return _from_means(own[: len(X)], other[: len(X)], sizes[codes])


def _from_means(own: Floats, other: Floats, sizes: Codes) -> Floats:
    """`own` counts the row itself, at distance 0."""
    own = own * sizes / np.maximum(sizes - 1, 1)
    larger = np.maximum(own, other)
    return np.divide(other - own, larger, out=np.zeros(len(own)), where=(sizes > 1) & (larger > 0))


@kernel
def _mean_distances(
    X: FloatMatrix,
    start: int,
    stop: int,
    codes: Int64s,
    grouped: FloatMatrix,
    ends: Int64s,
    measure: Measure,
    rooted: bool,
    scratch: Scratch,
    own: Float64s,
    other: Float64s,
) -> None:
    """Write some rows' mean distance from their own cluster, and from the nearest other. `grouped` is X by cluster."""
    lanes = simd.lanes_in(X, BYTES)
    for first in range(start, stop, lanes):
        pack_in_order(X, first, scratch.tile)
        clusters, inside, outside = simd.load(codes, first, lanes), simd.splat(0.0, lanes), simd.splat(math.inf, lanes)
        for cluster in range(len(ends)):
            members, total = ends[cluster - 1] if cluster else 0, simd.splat(0.0, lanes)
            for at in range(members, ends[cluster], _ROWS_AT_ONCE):
                count = min(_ROWS_AT_ONCE, ends[cluster] - at)
                for place in range(count):
                    scratch.chosen[place] = at + place
                measure_tile(scratch.tile, grouped, scratch.chosen[:count], measure, scratch.costs)
                for place in range(count):
                    costs = simd.load(scratch.costs[place], 0, lanes)
                    total += simd.convert(simd.square_root(costs) if rooted else costs, np.float64)
            mean = total / (ends[cluster] - members)
            inside = simd.where(clusters == cluster, mean, inside)
            outside = simd.where(clusters == cluster, outside, min(mean, outside))
        simd.store(own, first, inside)
        simd.store(other, first, outside)
