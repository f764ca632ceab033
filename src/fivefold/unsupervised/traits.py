"""What sets each cluster apart: the columns in which it differs most from the other rows."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.data.features.space import Floats
from fivefold.unsupervised.study import Study

_MOST_TRAITS = 4
_LEAST_SIZE = 0.3  # for any but a cluster's first


class Trait(NamedTuple):
    size: float  # the gap, in standard deviations of all the rows; for a share, in those of a fair coin
    place: int  # of the column
    what: Literal["mean", "share"]
    inside: float
    outside: float
    code: float = np.nan  # of the category whose share it is; NaN for that of missing cells


def traits_of(study: Study, labels: NDArray[np.int64], weights: Floats | None) -> list[list[Trait]]:
    weights, k = np.ones(len(labels)) if weights is None else weights, int(labels.max()) + 1
    found: list[list[Trait]] = [[] for _ in range(k)]
    for place in range(len(study.names) if k > 1 else 0):
        with np.errstate(all="ignore"):  # a cluster with no value gives NaN, which is no trait
            options = _of_column(place, study.cells[:, place].copy(), study.categorical[place], labels, weights, k)
        best = dict(sorted((pair for pair in options if pair[1].size > 1e-9), key=lambda pair: pair[1].size))
        for cluster, trait in best.items():
            found[cluster].append(trait)
    ranked = (sorted(own, key=lambda trait: -trait.size)[:_MOST_TRAITS] for own in found)
    return [own[:1] + [trait for trait in own[1:] if trait.size >= _LEAST_SIZE] for own in ranked]


def _of_column(
    place: int, values: Floats, is_category: bool, labels: NDArray[np.int64], weights: Floats, k: int
) -> list[tuple[int, Trait]]:
    if is_category:
        return _of_shares(place, values, labels, weights, k)
    is_missing = np.isnan(values)
    gaps = _of_shares(place, values * 0, labels, weights, k) if is_missing.any() else []
    means = _of_means(place, np.nan_to_num(values), labels, weights * ~is_missing, k)
    return means + [(cluster, trait) for cluster, trait in gaps if np.isnan(trait.code)]


def _of_means(
    place: int, values: Floats, labels: NDArray[np.int64], weights: Floats, k: int
) -> list[tuple[int, Trait]]:
    masses = np.bincount(labels, weights, k)
    mean = (values * weights).sum() / masses.sum()
    sums = np.bincount(labels, (values - mean) * weights, k)
    deviation = np.sqrt((np.square(values - mean) * weights).sum() / masses.sum())
    inside, outside = sums / masses, -sums / np.where(masses < masses.sum(), masses.sum() - masses, np.nan)
    sizes = np.abs(inside - outside) / deviation
    return [
        (at, Trait(float(sizes[at]), place, "mean", float(mean + inside[at]), float(mean + outside[at])))
        for at in range(k)
    ]


def _of_shares(
    place: int, codes: Floats, labels: NDArray[np.int64], weights: Floats, k: int
) -> list[tuple[int, Trait]]:
    """Each cluster's most over-represented value, by the gap in its share, so that a rare one cannot stand for it."""
    levels, places = np.unique(codes, return_inverse=True)
    pairs, where = np.unique(labels * len(levels) + places, return_inverse=True)
    (clusters, owners), masses = np.divmod(pairs, len(levels)), np.bincount(where, weights)
    of_cluster, of_level, total = np.bincount(clusters, masses, k), np.bincount(owners, masses), masses.sum()
    inside, outside = masses / of_cluster[clusters], (of_level[owners] - masses) / (total - of_cluster[clusters])
    order = np.lexsort((np.nan_to_num(outside - inside), clusters))
    return [
        (
            int(clusters[at]),
            Trait(
                2 * float(inside[at] - outside[at]),
                place,
                "share",
                float(inside[at]),
                max(0.0, float(outside[at])),
                float(levels[owners[at]]),
            ),
        )
        for at in order[np.diff(clusters[order], prepend=-1) > 0]
    ]
