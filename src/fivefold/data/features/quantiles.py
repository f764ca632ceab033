"""Every column as small whole numbers, for learners that only count."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step

_MOST_BINS = 16


@dataclass(eq=False)
class Quantiles(Step):
    """A missing value becomes 0, a category its code plus 1, and a number 1 plus the count of edges below it."""

    _kind: ClassVar[str] = "quantiles"
    _version: ClassVar[int] = 1

    edges: NDArray[np.float64]  # a row for each column, padded with infinity
    categorical: NDArray[np.bool_]

    @classmethod
    def learn(cls, X: NDArray[np.float64], categorical: NDArray[np.bool_]) -> "Quantiles":
        n_bins = int(np.clip(len(X) ** (1 / 3), 2, _MOST_BINS))
        edges = np.full((X.shape[1], n_bins - 1), np.inf)
        for column in np.flatnonzero(~categorical):
            if len(values := X[~np.isnan(X[:, column]), column]):
                own = np.unique(np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower"))
                own = np.minimum(own, values.max(where=values < values.max(), initial=-np.inf))  # the top has a bin
                edges[column, : len(np.unique(own))] = np.unique(own)
        return cls(edges, categorical.copy())

    def apply(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        codes = np.ones(X.shape)
        for edges in self.edges.T:
            codes += edges < X
        return np.where(np.isnan(X), 0, np.where(self.categorical, X + 1, codes))

    def levels(self, categories: list[list[Any]]) -> list[list[Any]]:
        """What each column's codes stand for, with `None` for missing. `categories` are those of the first columns."""
        return [
            [None, *(categories[column] if is_category else (f"bin {at + 1}" for at in range(len(edges) + 1)))]
            for column, (is_category, edges) in enumerate(zip(self.categorical, self.edges, strict=True))
        ]

    def _check(self) -> None:
        self._require_array("categorical", np.bool_, (None,))
        self._require_array("edges", np.float64, (len(self.categorical), None))
