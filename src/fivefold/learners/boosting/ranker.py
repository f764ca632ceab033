"""LambdaMART (Burges, 2010): gradient boosting that puts the most relevant rows of each query first. See `lambdas`."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.tree_parameters import row_count
from fivefold.core.errors import InputError
from fivefold.learners.boosting.gradient_boosting import _GradientBoosting
from fivefold.learners.boosting.lambdas import TOP, LambdaLoss
from fivefold.metrics._labels import as_labels
from fivefold.metrics._ranking import MOST_RELEVANCE, ndcg_score


class GradientBoostingRanker(_GradientBoosting):
    """Scores rows, so that within a query the more relevant score higher. The parameters are those of boosting.

    Early stopping, if asked for, holds whole queries out. `train_score_` and `validation_score_` are one less NDCG@10.
    """

    def __init__(
        self,
        *,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: int | float | str | None = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        early_stopping: bool | str = False,
        validation_fraction: int | float = 0.1,
        n_iter_no_change: int | None = 30,
        tol: float = 1e-7,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """`y` is each row's relevance, from 0 up. `groups` has each row's query; the rows may be in any order."""
        if groups is None or np.shape(groups)[:1] != np.shape(y)[:1]:
            raise InputError(
                "groups must have a query id for each row; from their sizes, use np.arange(len(sizes)).repeat(sizes)"
            )
        self._queries = as_labels("groups", groups).codes
        try:
            return super().fit(X, y, sample_weight)
        finally:
            del self._queries

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's score. Only their order within a query means anything."""
        return self._outputs(X)[:, 0]

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """`predict` after each round."""
        return (scores[:, 0] for scores in self._staged_scores(X))

    def score(self, X: Any, y: Any, groups: Any = None) -> float:
        """NDCG@10, with exponential gains."""
        return ndcg_score(y, self.predict(X), groups=groups, k=TOP, gain="exponential")

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.float64]:
        y = targets.as_values(y, n_rows, False)
        if (is_bad := (y < 0) | (y > MOST_RELEVANCE)).any():
            raise InputError(
                f"a relevance is a grade from 0 to {MOST_RELEVANCE}, not {y[is_bad][0]:g}; turn the values into grades"
            )
        lowest = np.full(self._queries.max() + 1, np.inf)
        np.minimum.at(lowest, self._queries, y)
        if (y == lowest[self._queries]).all():
            raise InputError(
                "no query has rows of different relevance, so there is no order to learn; check the query ids"
            )
        return y

    def _make_loss(self, y: NDArray[Any], weights: NDArray[np.float32]) -> LambdaLoss:
        return LambdaLoss(y, self._queries, weights)

    def _held_out_rows(self, y: NDArray[Any], weights: NDArray[np.float32], seed: int) -> NDArray[np.int32]:
        queries = np.random.default_rng(seed).permutation(np.unique(self._queries[weights[: len(y)] > 0]))
        chosen = queries[: min(row_count(self.validation_fraction, len(queries)), len(queries) - 1)]
        return np.flatnonzero(np.isin(self._queries, chosen)).astype(np.int32)
