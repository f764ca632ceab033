"""Cutting rows into a test part and folds: at random, by group, or in order."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column, advising
from fivefold.core.errors import InputError
from fivefold.data.roles import holds_numbers
from fivefold.data.sampling import Rows
from fivefold.model.truth import read_groups


class Split(NamedTuple):
    fit: Rows
    held_out: Rows


class Splitter(ABC):
    @abstractmethod
    def hold_out(self, rows: Rows, share: float) -> Split:
        """About `share` of the rows held out; fewer, or none, if too few would remain."""

    @abstractmethod
    def folds(self, rows: Rows, count: int, repeat: int = 0) -> list[Split]:
        """Up to `count` splits, which hold out no row twice. Each `repeat` cuts them anew, where there is a choice."""

    @abstractmethod
    def turns(self, rows: Rows) -> Rows:
        """A number for each row, such that it may learn from the rows of a lower one."""


def _split(rows: Rows, held_out: NDArray[np.bool_]) -> Split:
    return Split(np.sort(rows[~held_out]), np.sort(rows[held_out]))


def _nonempty(splits: list[Split]) -> list[Split]:
    return [split for split in splits if len(split.fit) and len(split.held_out)]


class Stratified(Splitter):
    """At random, with each class in its proportion. No class is ever wholly held out."""

    def __init__(self, strata: NDArray[np.integer], seed: int) -> None:
        self._strata = strata
        self._seed = seed

    def _shuffled_by_class(self, rows: Rows, repeat: int = 0) -> Rows:
        rows = np.random.default_rng([self._seed, len(rows), repeat]).permutation(rows)
        return rows[np.argsort(self._strata[rows].astype(np.int16), kind="stable")]

    def hold_out(self, rows: Rows, share: float) -> Split:
        rows = self._shuffled_by_class(rows)
        strata = self._strata[rows]
        sizes = np.bincount(strata)
        ends = np.cumsum(sizes)
        # Rounding the running total, not each class, keeps the whole in proportion. Two rows stay for the folds.
        quotas = np.minimum(np.diff(np.round(ends * share), prepend=0), np.maximum(sizes - 2, 0))
        return _split(rows, np.arange(len(rows)) - (ends - sizes)[strata] < quotas[strata])

    def turns(self, rows: Rows) -> Rows:
        return np.random.default_rng(self._seed).permutation(len(rows))

    def folds(self, rows: Rows, count: int, repeat: int = 0) -> list[Split]:
        rows = self._shuffled_by_class(rows, repeat)
        has_company = np.bincount(self._strata[rows])[self._strata[rows]] > 1
        fold = np.where(has_company, (np.cumsum(has_company) - 1) % count, -1)
        return _nonempty([_split(rows, fold == index) for index in range(min(count, len(rows)))])


class Grouped(Splitter):
    """The rows of one group stay together. A row with no group is its own."""

    def __init__(self, column: Column, seed: int) -> None:
        self._name = column.name
        self._groups = np.random.default_rng(seed).permutation(len(column))[read_groups(column)]

    def _groups_of(self, rows: Rows) -> tuple[Rows, Rows]:
        """Each row's group, numbered in a random order, and the size of each."""
        _, groups, sizes = np.unique(self._groups[rows], return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise InputError(f"--group {self._name!r} has only one group; rows of another are needed to test on")
        return groups, sizes

    def hold_out(self, rows: Rows, share: float) -> Split:
        groups, sizes = self._groups_of(rows)
        count = np.abs(np.cumsum(sizes) - share * len(rows)).argmin() + 1 if share else 0
        return _split(rows, groups < min(count, len(sizes) - 2))

    def turns(self, rows: Rows) -> Rows:
        return self._groups[rows]

    def folds(self, rows: Rows, count: int, repeat: int = 0) -> list[Split]:
        groups, sizes = self._groups_of(rows)
        fold = np.argsort(np.argsort(-sizes, kind="stable"))  # the largest groups are dealt first, one to each fold
        if repeat:
            fold += np.random.default_rng(repeat).integers(count, size=len(sizes))[fold // count]
        fold %= count
        return _nonempty([_split(rows, fold[groups] == index) for index in range(min(count, len(sizes)))])


class Ordered(Splitter):
    """Always learn from earlier rows and test on later ones. Rows of the same moment stay together."""

    def __init__(self, column: Column, rows: Rows) -> None:
        self._name = column.name
        is_number = column.kind == "number" or holds_numbers(column)
        with advising("--order-by needs a number or such a date in every row"):
            self._moments: NDArray[Any] = column.numbers() if is_number else column.seconds()
        if (missing := np.isnan(self._moments[rows])).any():
            raise InputError(f"--order-by {column.name!r} is empty in row {rows[missing][0] + 1}; fill it in")

    def hold_out(self, rows: Rows, share: float) -> Split:
        moments = self._moments[rows]
        distinct = np.unique(moments)
        count = round(share * len(rows))
        if not count or len(distinct) < 3:
            return Split(rows, rows[:0])
        return _split(rows, moments >= max(np.sort(moments)[-count], distinct[2]))

    def turns(self, rows: Rows) -> Rows:
        return np.unique(self._moments[rows], return_inverse=True)[1]

    def folds(self, rows: Rows, count: int, repeat: int = 0) -> list[Split]:
        """The latest first, since it is most like what the model will meet."""
        moments = self._moments[rows]
        distinct = np.unique(moments)
        if len(distinct) < 2:
            raise InputError(f"--order-by {self._name!r} has the same value in every row, so it gives no order")
        count = min(count, len(rows))
        quantiles = np.sort(moments)[np.arange(1, count + 1) * len(rows) // (count + 1)]
        period = np.searchsorted(np.unique(np.maximum(quantiles, distinct[1])), moments, side="right")
        return [Split(rows[period < index], rows[period == index]) for index in range(period.max(), 0, -1)]


def sample(rows: Rows, size: int, strata: NDArray[np.integer], seed: int) -> Rows:
    """About `size` of the rows, at random but with every class."""
    return rows if size >= len(rows) else Stratified(strata, seed).hold_out(rows, 1 - size / len(rows)).fit
