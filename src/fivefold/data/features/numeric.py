"""Impute, scale and one-hot encode, for learners that take only finite numbers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step
from fivefold.core.threads import blocks

LARGEST = 1e100  # so that squares stay finite

_MOST_LEVELS = 100
_MOST_INDICATOR_CELLS = 2**26  # half a gigabyte


@dataclass(eq=False)
class Numeric(Step):
    """Standardised numbers with the mean where missing, then indicators: of a missing cell, or of a category."""

    _kind: ClassVar[str] = "numeric"
    _version: ClassVar[int] = 1

    n_inputs: int
    numbers: NDArray[np.int64]  # the columns that are numbers
    means: NDArray[np.float64]
    scales: NDArray[np.float64]
    indicated: NDArray[np.int64]  # for each indicator, its column
    levels: NDArray[np.float64]  # and the code that it stands for; NaN for a missing cell

    @classmethod
    def learn(cls, X: NDArray[np.float64], categorical: NDArray[np.bool_], by_range: bool = False) -> "Numeric":
        """Scaling `by_range` does not blow up a column that is seldom used, such as a pixel at a picture's edge."""
        numbers = np.flatnonzero(~categorical).astype(np.int64)
        values = _numbers_of(X, numbers)
        missing = np.isnan(values)
        counts = np.maximum(len(X) - missing.sum(axis=0), 1)
        values[missing] = 0
        means = values.sum(axis=0) / counts
        values -= means
        values[missing] = 0
        scales = np.ptp(values, axis=0) if by_range else np.sqrt(np.einsum("ij,ij->j", values, values) / counts)
        scales[scales <= 1e-13 * np.abs(means)] = np.inf  # a constant, but for rounding: it encodes as 0

        indicators = [(column, np.nan) for column in numbers[missing.any(axis=0)]]
        most = int(np.clip(_MOST_INDICATOR_CELLS // (len(X) * max(1, categorical.sum())), 2, _MOST_LEVELS))
        for column in np.flatnonzero(categorical):
            frequency = np.bincount(np.nan_to_num(X[:, column], nan=-1).astype(np.intp) + 1)
            commonest = np.argsort(-frequency, kind="stable")[:most]
            indicators += [(column, code - 1 if code else np.nan) for code in commonest if frequency[code]]
        indicated = np.array([column for column, _ in indicators], np.int64)
        return cls(X.shape[1], numbers, means, scales, indicated, np.array([code for _, code in indicators], float))

    @property
    def n_outputs(self) -> int:
        return len(self.numbers) + len(self.indicated)

    def apply(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        encoded = np.empty((len(X), self.n_outputs))
        levels = np.where(np.isnan(self.levels), np.inf, self.levels)
        for rows in blocks(len(X), 1 + 2**16 // self.n_outputs):  # temporaries that fit the cache
            scaled = (_numbers_of(X[rows], self.numbers) - self.means) / self.scales
            scaled[np.isnan(scaled)] = 0
            encoded[rows, : len(self.numbers)] = scaled
            cells = np.where(np.isnan(X[rows]), np.inf, X[rows])
            encoded[rows, len(self.numbers) :] = cells.take(self.indicated, axis=1) == levels
        return encoded

    def names(self, inputs: list[str], categories: list[list[Any]]) -> list[str]:
        """`categories` lists the levels of the first columns. In later ones a code stands for itself."""
        names = [inputs[column] for column in self.numbers]
        for column, code in zip(self.indicated, self.levels, strict=True):
            level = None if np.isnan(code) else categories[column][int(code)] if column < len(categories) else int(code)
            names.append(f"{inputs[column]}: missing" if level is None else f"{inputs[column]}={level}")
        return names

    def _check(self) -> None:
        for name in ("numbers", "indicated"):
            self._require_array(name, np.int64, (None,))
            columns = getattr(self, name)
            self._require(((columns >= 0) & (columns < self.n_inputs)).all(), "a column out of range")
        self._require_array("means", np.float64, self.numbers.shape)
        self._require_array("scales", np.float64, self.numbers.shape)
        self._require_array("levels", np.float64, self.indicated.shape)
        self._require(self.n_outputs and (self.scales > 0).all(), "no outputs, or a scale that is not positive")


def _numbers_of(X: NDArray[np.float64], columns: NDArray[np.int64]) -> NDArray[np.float64]:
    values = X.take(columns, axis=1)
    return np.clip(values, -LARGEST, LARGEST, out=values)
