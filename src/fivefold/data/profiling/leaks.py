"""Columns that give the target away.

Each row's target is predicted from one column and the *other* rows: those of the same value, or else the nearest in
value. So an id, or a category with a level for each row, predicts nothing. A column leaks if it leaves hardly any of
the error of a constant guess, with two standard errors added so that a small table does not get there by luck.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import quote
from fivefold.data.sampling import fixed_random

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

# The share of error that may be left. For two normal classes 5% is four standard deviations between their means (AUC
# 0.997), and for numbers 3% is a correlation of 0.985. A measurement is seldom so good; a record of the outcome is.
_LEFT_OF_CLASSES = 0.05
_LEFT_OF_VARIANCE = 0.03
_LEFT_BY_A_COPY = 0.15  # a column with one value for each class is suspect already: it may be wrong in 7% of rows

_SAMPLE_ROWS = 4000
_SCREEN_ROWS = 500
_SCREEN_RATIO = 0.85
_MOST_BANDS = 30
_PAIR_ROWS, _MOST_PAIRED = 50, 60
_ROUNDING = 0.01  # of the target's interquartile range
_OPERATIONS = {"sum": np.add, "difference": np.subtract, "product": np.multiply, "ratio": np.divide}
_ADVICE = "if it is not known at the time of predicting, leave it out with --ignore"


class LeakTest:
    """Columns are given as their values in `rows`: numbers, or codes of categories, with NaN where missing."""

    def __init__(self, name: str, y: NDArray[Any], labels: list[Any] | None) -> None:
        """`y` holds indices into `labels` and -1, or with no labels, numbers and NaN."""
        self._name, self._labels = name, labels
        random = fixed_random()
        known = np.flatnonzero(np.isfinite(y) if labels is None else y >= 0)
        if labels is not None and len(labels) > 1:
            # About as many rows of each class, so that a rare one counts.
            counts = np.bincount(y[known], minlength=len(labels))
            self._shares = counts / len(known)
            each = max(_SAMPLE_ROWS // len(labels), 10)
            each = min(each, max(counts.min(), 150)) if len(labels) == 2 else each
            known = known[random.random(len(known)) * counts[y[known]] < each]
        self.rows = random.choice(known, min(len(known), 3 * _SAMPLE_ROWS if labels else _SAMPLE_ROWS), replace=False)
        self._y = y[self.rows]
        self.is_possible = len(self.rows) >= 10 and self._y.min() < self._y.max()
        if labels is None and self.is_possible:
            self._ranks = _ranks(self._y)

    def promise(self, columns: Floats) -> Floats:
        """For each row of a matrix, above 0 if rows that are neighbours in it have like targets: a quick first test."""
        n_rows = max(_SCREEN_ROWS, 4 * len(self._labels or ()))
        y = (self._y if self._labels else self._ranks)[:n_rows]
        steps = np.diff(y[np.argsort(columns[:, :n_rows], axis=1)], axis=1)
        if self._labels:
            unlike, usual = (steps != 0).mean(axis=1), 1 - ((np.bincount(y) / len(y)) ** 2).sum()
        else:
            unlike, usual = (steps**2).mean(axis=1), 2 * y.var()
        return _SCREEN_RATIO * usual - unlike

    def through_values(self, name: str, x: Floats, ordered: bool) -> str | None:
        present = np.isfinite(x)
        x, y = x[present], self._y[present]
        if len(x) < 10 or y.min() == y.max():
            return None
        if self._labels is None:
            how = self._explains(x, y, ordered)
        else:
            right = _predicts(x, y, ordered)
            how = None if right is None else f"it alone gets the class right in {right:.1%} of held-out rows"
        return how and f"column {name!r} may leak the target {self._name!r}: {how}; {_ADVICE}"

    def through_gaps(self, name: str, empty: NDArray[np.bool_]) -> str | None:
        if not 5 <= np.count_nonzero(empty) <= len(empty) - 5:
            return None
        how = self._gaps_follow_class(empty) if self._labels else self._gaps_follow_value(empty)
        return how and f"column {name!r} may leak the target {self._name!r} by being empty: {how}; {_ADVICE}"

    def through_a_pair(self, columns: dict[str, Floats]) -> dict[str, str]:
        """Two columns of numbers from which the target was worked out, as a price is from a unit price and an area."""
        if self._labels is not None or len(self._y) < _PAIR_ROWS or not 2 <= len(columns) <= _MOST_PAIRED:
            return {}
        names, y = list(columns), self._y[:_PAIR_ROWS]
        X = np.array([values[:_PAIR_ROWS] for values in columns.values()])
        with np.errstate(all="ignore"):
            slack = _ROUNDING * np.ptp(np.quantile(y, [0.25, 0.75]))
            for word, operation in _OPERATIONS.items():
                made = operation(X[:, None], X)
                if word in ("product", "ratio"):  # in any unit
                    made *= np.sort(y / made)[..., _PAIR_ROWS // 2, None]
                fits = (np.abs(made - y) < slack).mean(axis=2) >= 0.9
                np.fill_diagonal(fits, False)
                if fits.any():
                    pair = [names[at] for at in np.argwhere(fits)[0]]
                    return {
                        name: f"column {name!r} may leak the target {self._name!r}: the target follows from the "
                        f"{word} of this column and {other!r}; {_ADVICE}"
                        for name, other in (pair, pair[::-1])
                    }
        return {}

    def _gaps_follow_value(self, empty: NDArray[np.bool_]) -> str | None:
        leap = abs(self._ranks[empty].mean() - self._ranks[~empty].mean())  # half the rows if the two do not overlap
        if leap > 0.4 * len(empty) and _predicts(self._y, empty.astype(np.intp), True):
            return f"it is empty where the target is {'low' if self._y[empty].mean() < self._y.mean() else 'high'}"
        return None

    def _gaps_follow_class(self, empty: NDArray[np.bool_]) -> str | None:
        assert self._labels
        sizes = np.bincount(self._y, minlength=len(self._labels))
        for state, rows in (("filled", ~empty), ("empty", empty)):
            counts = np.bincount(self._y[rows], minlength=len(sizes))
            label = counts.argmax()
            hits, strays, size = counts[label], counts.sum() - counts[label], sizes[label]
            if len(sizes) > 2 and self._shares[label] < 0.1:  # a small class says little of the whole target
                continue
            mirrors = _at_most(strays + size - hits) <= _LEFT_BY_A_COPY * min(size, len(rows) - size)
            implies = hits >= size / 2 and _at_most(strays) <= 0.03 * min(hits, len(rows) - size)
            if mirrors or implies:
                return (
                    f"it is {state} in {hits / size:.0%} of the rows of class {quote(self._labels[label])} and in "
                    f"{strays / (len(rows) - size):.0%} of the others"
                )
        return None

    @staticmethod
    def _explains(x: Floats, y: Floats, ordered: bool) -> str | None:
        order, start, stop = _neighbourhoods(x, ordered, max(2, int(np.sqrt(len(x)) / 3)))
        others, ranks = stop - start - 1, _ranks(y)
        # Ranks suit noise that grows with the target, and clipped values noise that does not.
        for target in (ranks, np.clip(y, *np.quantile(y, [0.02, 0.98], method="nearest"))):
            if target.min() == target.max():
                continue
            target = target[order] / np.abs(target).max()
            target -= target.mean()
            sums = np.append(0, np.cumsum(target))
            guesses = (sums[stop] - sums[start] - target) / np.maximum(others, 1)
            left = ((target - guesses) ** 2).sum() / (target**2).sum()
            if left * (1 + 2 * np.sqrt(2 / len(x))) <= _LEFT_OF_VARIANCE:
                return f"it alone explains {1 - left:.1%} of the target's variation in held-out rows"
        levels, bands = np.unique(x, return_inverse=True)
        if 1 < len(levels) <= _MOST_BANDS and _predicts(y, bands, True):
            return "its values are bands of the target"
        return None


def _ranks(values: Floats) -> Floats:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes]


def _at_most(errors: float) -> float:
    """An upper bound on the mean of a Poisson count."""
    return errors + 2 * np.sqrt(errors) + 1


def _neighbourhoods(x: Floats, ordered: bool, reach: int) -> tuple[Codes, Codes, Codes]:
    """The order of `x`, and in that order each row's range: its ties, or if they are few, `reach` rows either side."""
    order = np.argsort(x, kind="stable")
    x = x[order]
    start, stop = np.searchsorted(x, x), np.searchsorted(x, x, "right")
    if ordered:
        few = np.flatnonzero(stop - start <= reach)
        start[few], stop[few] = np.maximum(few - reach, 0), np.minimum(few + reach + 1, len(x))
    return order, start, stop


def _predicts(x: Floats, classes: Codes, ordered: bool) -> float | None:
    """The accuracy of the neighbours' vote, if it is too good to be true."""
    order, start, stop = _neighbourhoods(x, ordered, 3)
    _, classes, sizes = np.unique(classes[order], return_inverse=True, return_counts=True)
    own, best = np.zeros(len(x), np.intp), np.zeros(len(x), np.intp)
    for label in range(len(sizes)):
        members = classes == label
        seen = np.append(0, np.cumsum(members))
        votes = seen[stop] - seen[start] - members
        own[members] = votes[members]
        np.maximum(best, votes, out=best)
    # A drawn vote is right, or a clean cut between two classes would cost errors. With no vote, guess the commonest.
    errors = int(np.count_nonzero(np.where(best > 0, own < best, classes != sizes.argmax())))
    is_copy = np.count_nonzero(np.diff(x[order])) < len(sizes)
    allowed = (_LEFT_BY_A_COPY if is_copy else _LEFT_OF_CLASSES) * (len(x) - sizes.max())
    return 1 - errors / len(x) if _at_most(errors) <= allowed else None
