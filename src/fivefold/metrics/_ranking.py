"""Scores of a ranking: each is a mean over the queries that have a relevant row.

`y_true` and `y_score` are flat, with a query id for each row in `groups`; or matrices with a row for each query.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.metrics._figure import Figure, metric, ratio_of
from fivefold.metrics._inputs import Floats, as_array, as_numbers, require_choice, require_count
from fivefold.metrics._labels import Codes, as_labels

MOST_RELEVANCE = 31


class _Ranked(NamedTuple):
    """Rows by query and then by score, with the less relevant first among equals."""

    queries: Codes
    relevance: Floats
    ranks: Codes  # from 1
    ties: Codes  # the same for rows of one query and score

    @classmethod
    def of(cls, y_true: Any, y_score: Any, groups: Any) -> "_Ranked":
        truth, scores = as_array("y_true", y_true, matrix=True), as_array("y_score", y_score, matrix=True)
        if truth.shape != scores.shape:
            raise InputError(f"y_true has the shape {truth.shape}, but y_score has {scores.shape}")
        if groups is None:
            groups = np.arange(len(truth)).repeat(truth.shape[1]) if truth.ndim == 2 else np.zeros(len(truth), int)
        truth, scores = as_numbers("y_true", truth.ravel()), as_numbers("y_score", scores.ravel())
        if truth.min() < 0:
            raise InputError(f"a relevance cannot be negative, as {truth.min():g} is")
        order = np.lexsort((truth, -scores, queries := as_labels("groups", groups, len(truth)).codes))
        queries, scores = queries[order], scores[order]
        ties = np.cumsum(np.append(False, (np.diff(queries) != 0) | (scores[1:] != scores[:-1])))
        return cls(queries, truth[order], 1 + np.arange(len(order)) - np.searchsorted(queries, queries), ties)

    def mean(self, values: Floats) -> Figure:
        counts = np.bincount(self.queries, self.relevance) > 0
        return ratio_of(np.where(counts, values, 0), counts, "no query has a relevant row")


@metric
def ndcg_score(y_true: Any, y_score: Any, *, groups: Any = None, k: int | None = None, gain: str = "linear") -> Figure:
    """The sum of the first `k` rows' gains, each over log2(1 + rank), as a share of the best possible.

    A gain is the relevance, or with `gain="exponential"` `2**relevance - 1`. Rows with the same score share their
    gains.

    `y_true` holds relevances and `y_score` what the rows are ranked by: flat, with each row's query in `groups`, or as
    matrices with a row for each query. The figure is the mean over the queries that have a relevant row.
    """
    require_choice("gain", gain, "linear", "exponential")
    ranked = _Ranked.of(y_true, y_score, groups)
    if gain == "exponential" and ranked.relevance.max() > MOST_RELEVANCE:
        raise InputError(
            f"a relevance is a grade from 0 to {MOST_RELEVANCE}, not {ranked.relevance.max():g}; rescale it"
        )
    gains = ranked.relevance if gain == "linear" else np.exp2(ranked.relevance) - 1
    discounts = (ranked.ranks <= (np.inf if k is None else require_count("k", k, 1))) / np.log2(1 + ranked.ranks)
    shared = (np.bincount(ranked.ties, gains) / np.bincount(ranked.ties))[ranked.ties]
    ours, best = (
        np.bincount(ranked.queries, some * discounts) for some in (shared, gains[np.lexsort((-gains, ranked.queries))])
    )
    return ranked.mean(np.minimum(ours / np.where(best > 0, best, 1), 1))


@metric
def mean_average_precision(y_true: Any, y_score: Any, *, groups: Any = None) -> Figure:
    """A query's mean precision at each row of relevance above 0. Rows with the same score come together.

    `y_true` holds relevances and `y_score` what the rows are ranked by: flat, with each row's query in `groups`, or as
    matrices with a row for each query. The figure is the mean over the queries that have a relevant row.
    """
    ranked = _Ranked.of(y_true, y_score, groups)
    hits = ranked.relevance > 0
    so_far = np.append(0, np.cumsum(hits))
    last = np.searchsorted(ranked.ties, ranked.ties, "right") - 1
    precisions = (so_far[last + 1] - so_far[last + 1 - ranked.ranks[last]]) / ranked.ranks[last]
    return ranked.mean(
        np.bincount(ranked.queries, precisions * hits) / np.maximum(np.bincount(ranked.queries, hits), 1)
    )


@metric
def mean_reciprocal_rank(y_true: Any, y_score: Any, *, groups: Any = None) -> Figure:
    """One over the rank of a query's first row of relevance above 0. It comes last among rows with its score.

    `y_true` holds relevances and `y_score` what the rows are ranked by: flat, with each row's query in `groups`, or as
    matrices with a row for each query. The figure is the mean over the queries that have a relevant row.
    """
    ranked = _Ranked.of(y_true, y_score, groups)
    best = np.zeros(ranked.queries[-1] + 1)
    np.maximum.at(best, ranked.queries, (ranked.relevance > 0) / ranked.ranks)
    return ranked.mean(best)
