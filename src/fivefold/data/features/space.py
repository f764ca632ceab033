"""A table's columns as coordinates, for learners that have no target and go by distances."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step
from fivefold.data.features.numeric import LARGEST, Numeric

Floats = NDArray[np.float64]


@dataclass(eq=False)
class Space(Step):
    """The numbers, with the mean where one is missing; then indicators of categories; then columns as they are."""

    _kind: ClassVar[str] = "space"
    _version: ClassVar[int] = 1

    n_inputs: int
    numbers: NDArray[np.int64]
    means: Floats
    shifts: Floats  # these two standardise them, or are zeros and ones
    scales: Floats
    indicated: NDArray[np.int64]  # for each indicator, its column
    levels: Floats  # and the code that it stands for; NaN for a missing cell
    kept: NDArray[np.int64]

    @classmethod
    def learn(
        cls, cells: Floats, categorical: NDArray[np.bool_], categories: Literal["indicators", "codes"], scaled: bool
    ) -> "Space":
        found = Numeric.learn(cells, categorical)
        is_wanted = categorical[found.indicated] & (categories == "indicators")
        kept = np.flatnonzero(categorical & (categories == "codes"))
        scales = np.where(np.isfinite(found.scales) & scaled, found.scales, 1.0)
        numbers = found.numbers, found.means, found.means * scaled, scales
        return cls(cells.shape[1], *numbers, found.indicated[is_wanted], found.levels[is_wanted], kept)

    @classmethod
    def unchanged(cls, width: int) -> "Space":
        no_columns, nothing = np.empty(0, np.int64), np.empty(0)
        return cls(width, no_columns, nothing, nothing, nothing, no_columns, nothing, np.arange(width))

    def of_numbers(self) -> "Space":
        return replace(self, indicated=self.indicated[:0], levels=self.levels[:0], kept=self.kept[:0])

    @property
    def owners(self) -> NDArray[np.int64]:
        """The column that each coordinate comes from."""
        return np.concatenate([self.numbers, self.indicated, self.kept])

    def apply(self, cells: Floats) -> Floats:
        out = cells.take(self.owners, axis=1)
        numbers, indicators = np.split(out[:, : len(self.numbers) + len(self.indicated)], [len(self.numbers)], axis=1)
        np.copyto(numbers, self.means, where=np.isnan(numbers))
        np.clip(numbers, -LARGEST, LARGEST, out=numbers)
        numbers -= self.shifts
        numbers /= self.scales
        indicators[:] = np.where(np.isnan(self.levels), np.isnan(indicators), indicators == self.levels)
        return out

    def _check(self) -> None:
        for name in ("numbers", "indicated", "kept"):
            self._require_array(name, np.int64, (None,))
        for name in ("means", "shifts", "scales"):
            self._require_array(name, np.float64, self.numbers.shape)
        self._require_array("levels", np.float64, self.indicated.shape)
        self._require(((self.owners >= 0) & (self.owners < self.n_inputs)).all(), "a column out of range")
        self._require(np.isfinite(self.means + self.shifts).all() and (self.scales > 0).all(), "a bad mean or scale")
