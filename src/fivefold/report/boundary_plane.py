"""A plane through a table: two columns vary, and the rest are held at a typical value.

Made-up rows keep the kind of table and the types of the user's own, so that any estimator takes them.
"""

import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.base import validation
from fivefold.base.cells import as_text
from fivefold.base.columns import Column, quote
from fivefold.core.errors import InputError
from fivefold.core.threads import blocks
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Codes, in_order

MOST_LEVELS = 12
_PADDING = 0.06  # of a column's range, on each side
_CELLS_A_CALL = 2**22
_MOST_SHUFFLED, _MOST_PAIRED = 48, 6  # columns, in choosing two


class Axis(NamedTuple):
    """Categories stand at 0, 1, 2 and so on."""

    column: int
    places: Floats  # of each row; NaN if it cannot be drawn
    limits: tuple[float, float]
    levels: list[str]  # empty for numbers
    examples: Codes  # a row of each level
    n_levels: int  # with those not drawn


class Rows:
    """`X` as an array, a pandas frame or a polars one."""

    def __init__(self, X: Any) -> None:
        X = validation.densify(X, "decision_boundary") if sparse.issparse(X) else validation.framed(X)
        self.table, pandas = validation.as_table(X), sys.modules.get("pandas")
        self._is_pandas = bool(pandas and isinstance(X, pandas.DataFrame))
        if not self._is_pandas and self.table.named:
            import polars as pl

            if not isinstance(X, pl.DataFrame):
                X = pl.DataFrame({one.name: pl.Series(list(one.data), strict=False) for one in self.table.columns})
        elif not self._is_pandas:
            X = np.asarray(X) if hasattr(X, "__array__") else np.array(X, object)
            if X.dtype == object and all(column.kind == "number" for column in self.table.columns):
                X = validation.as_matrix(X)
        self.X = X

    def take(self, rows: Any, source: Any = None) -> Any:
        """A copy of these rows of `X`, or of `source`."""
        source = self.X if source is None else source
        if self._is_pandas:
            return source.iloc[rows].reset_index(drop=True)
        is_numeric = isinstance(source, np.ndarray) and source.dtype.kind in "iuf"
        return source[rows].astype(np.float64, copy=False) if is_numeric else source[rows]

    def cells(self, rows: Any, column: int) -> Any:
        return self.X.iloc[rows, column].array if self._is_pandas else self.X[rows, column]

    def put(self, target: Any, column: int, cells: Any) -> None:
        if self._is_pandas:
            target.isetitem(column, cells)
        elif isinstance(target, np.ndarray):
            target[:, column] = cells
        else:
            target.replace_column(column, sys.modules["polars"].Series(target.columns[column], cells))

    def typical(self, categories: Collection[int]) -> Any:
        """One row, of each column's median or commonest value."""
        row = self.take([0])
        for place, column in enumerate(self.table.columns):
            if column.kind == "category" or (place in categories and column.kind != "empty"):
                codes = column.distinct.codes
                example = np.argmax(codes == np.bincount(codes[codes >= 0]).argmax())
            else:
                values = column.seconds() if column.kind == "date" else column.numbers()
                middle = max(int(np.count_nonzero(~np.isnan(values))) - 1, 0) // 2
                example = np.argpartition(values, middle)[middle]
            self.put(row, place, self.cells([int(example)], place))
        return row


def axis_of(rows: Rows, place: int, is_category: bool, is_strict: bool) -> Axis:
    """A strict axis offers no value outside the column's range, and no fraction if it holds a few whole numbers."""
    column = rows.table.columns[place]
    if column.kind in ("date", "empty"):
        problem = "holds dates" if column.kind == "date" else "is empty"
        raise InputError(f"column {quote(column.name)} {problem}; name two of numbers or categories with columns=")
    if is_category or column.kind == "category":
        return _category_axis(place, column)
    values = np.where(np.abs(column.numbers()) < 1e100, column.numbers(), np.nan)  # or no axis could be laid out
    present = values[~np.isnan(values)]
    if is_strict and (present == present.round()).all() and len(np.unique(present)) <= MOST_LEVELS:
        return _category_axis(place, column)
    low, high = (float(present.min()), float(present.max())) if len(present) else (0.0, 0.0)
    pad = _PADDING * (high - low) * (not is_strict) if high > low else max(0.5, 1e-6 * abs(low))
    return Axis(place, values, (low - pad, high + pad), [], np.empty(0, np.intp), 0)


def _category_axis(place: int, column: Column) -> Axis:
    values, codes = column.distinct
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_LEVELS]
    code_of = {values[code]: code for code in commonest}
    levels = in_order(code_of)
    kept, places = [code_of[level] for level in levels], np.full(len(values) + 1, np.nan)
    places[kept] = np.arange(len(kept))
    examples = np.array([np.argmax(codes == code) for code in kept])
    return Axis(place, places[codes], (-0.5, len(kept) - 0.5), [*map(as_text, levels)], examples, len(values))


class Plane(NamedTuple):
    rows: Rows
    typical: Any
    axes: tuple[Axis, Axis]

    def ask(self, function: Callable[[Any], Any], x: Floats, y: Floats, *, n_outputs: int = 1) -> NDArray[Any]:
        """What `function` says of the rows at these points."""
        answers = []
        for block in blocks(len(x), 1 + _CELLS_A_CALL // max(len(self.rows.table.columns), n_outputs)):
            made = self.rows.take(np.zeros(len(x[block]), np.intp), self.typical)
            for axis, at in zip(self.axes, (x[block], y[block]), strict=True):
                if axis.levels:
                    level = np.clip(at.round(), 0, len(axis.levels) - 1).astype(np.intp)
                    at = self.rows.cells(axis.examples[level], axis.column)
                self.rows.put(made, axis.column, at)
            answers.append(_quietly(function, made))
        return np.concatenate(answers)

    def grid(self, size: int) -> list[Floats]:
        return list(np.meshgrid(*(np.linspace(*axis.limits, size) for axis in self.axes)))

    def regions(self, classify: Callable[[Any], Codes], size: int, finest: int) -> Codes:
        """The class at each point of a grid, whose step is halved again and again where classes meet."""
        codes = self.ask(classify, *(part.ravel() for part in self.grid(size))).reshape(size, size)
        while size < finest:
            size = 2 * size - 1
            sides = np.arange(size) // 2, (np.arange(size) + 1) // 2
            nearby = np.array([codes[np.ix_(down, across)] for down in sides for across in sides])
            codes, unsure = nearby[0], (nearby != nearby[0]).any(axis=0)
            if unsure.any():
                codes[unsure] = self.ask(classify, *(part[unsure] for part in self.grid(size)))
        return codes


def _quietly(function: Callable[[Any], Any], made: Any) -> NDArray[Any]:
    """The estimator has had its say about the user's rows, and made-up ones are not their concern."""
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(function(made))


def best_pair(
    rows: Rows, typical: Any, candidates: Sequence[int], classify: Callable[[Any], Codes], sample: Codes, codes: Codes
) -> tuple[int, int]:
    """The two columns that, alone, best reproduce the classes `codes` predicted for the rows `sample`.

    Pairs are tried among the columns whose shuffling changes most predictions; and in a wide table, only the columns
    that differ most between the predicted classes are shuffled.
    """
    ranked = sorted(candidates, key=lambda place: -_separation(rows.table.columns[place], sample, codes))
    shuffled = np.random.default_rng(0).permutation(sample)

    def agreement(base: Any, places: Sequence[int], source: Codes) -> float:
        for place in places:
            rows.put(base, place, rows.cells(source, place))
        return float(np.mean(_quietly(classify, base) == codes))

    if len(ranked) > _MOST_PAIRED:
        ranked = sorted(ranked[:_MOST_SHUFFLED], key=lambda place: agreement(rows.take(sample), [place], shuffled))
    pairs, first_row = combinations(ranked[:_MOST_PAIRED], 2), np.zeros(len(sample), np.intp)
    first, second = sorted(max(pairs, key=lambda pair: agreement(rows.take(first_row, typical), pair, sample)))
    return first, second


def _separation(column: Column, sample: Codes, codes: Codes) -> float:
    """The share of a column's variance that lies between the classes. Categories come before any number."""
    if column.kind == "category":
        return 1.0
    values = column.numbers()[sample]
    usable = np.abs(values) < 1e100
    if not usable.any() or not np.ptp(values[usable]):
        return -1.0
    centred, codes = values[usable] - values[usable].mean(), codes[usable]
    centred /= np.abs(centred).max()
    return float((np.bincount(codes, centred) ** 2 / np.maximum(np.bincount(codes), 1)).sum() / (centred @ centred))
