"""Telling rows of totals and means from data. `Total` is also a firm and a category, so its numbers must agree."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.columns import quote
from fivefold.data.durations import read_durations
from fivefold.data.formats.header import Row, is_value
from fivefold.data.formats.source import Request
from fivefold.data.number_formats import read_numbers
from fivefold.data.spelling import tidied

_SURE_TOTAL = r"grand total|sub-?total|[合总小共]\s*计"
_MEAN = r"average|mean|avg|平均值?|均值"
_TOTAL = rf"(?i)^\s*(?:{_SURE_TOTAL}|{_MEAN}|totals?|totale|sum|summe|gesamt|all|overall|总和|汇总|全国)\s*[:：]?\s*$"
_SUBTOTAL = r"(?i)\S(?: total| ?汇总| ?小计| ?合计)\s*$"
_MOST_COLUMNS_SUMMED = 50


def total_rows(body: pl.DataFrame, header: Row | None, keep: NDArray[np.bool_], request: Request) -> NDArray[np.bool_]:
    """Of the rows in `keep`: subtotals anywhere, and totals or means at the top or the foot."""
    totals = np.zeros(body.height, bool)
    if body.width < 2 or keep.sum() < 3:
        return totals
    labels: dict[int, tuple[pl.Series, str]] = {}
    for column in [column for column in body[:, :4] if column.dtype == pl.String and column.count()][:2]:
        rows = [row for row in column.str.contains(_TOTAL).arg_true().to_list() if keep[row]]
        found = [text.strip().rstrip(":：").lower() for text in column.gather(rows)]
        uses = Counter(found)
        for row, label in zip(rows, found, strict=True):
            if re.fullmatch(r"sub-?total|小\s*计", label):
                totals[row] = True
            elif uses[label] == 1:
                labels.setdefault(row, (column, label))
    kept = np.flatnonzero(keep)
    edges = {*kept[:1].tolist() * request.has_top, *kept[-3:].tolist() * request.has_foot}
    for row, (column, label) in labels.items():
        if row not in edges:
            continue
        groups = keep & column.str.contains(_SUBTOTAL).fill_null(False).to_numpy()
        groups[row] = False
        others = keep & ~totals & ~groups
        others[[other for other in labels if other in edges]] = False
        is_mean = bool(re.fullmatch(_MEAN, label))
        verdict = _adds_up(body, row, others, _other_pieces(body, header, request), mean=is_mean)
        neighbours = column.filter(others).drop_nulls().head(30).to_list()
        if verdict or re.fullmatch(_SURE_TOTAL, label) or all(map(is_value, neighbours)):
            totals[row] = True
            totals |= groups
        elif verdict is None and row == kept[-1]:
            request.warn(
                f"the last row, {quote(column[row])}, is not the sum of the others; remove it if it is a total"
            )
    last = int(kept[-1])
    lacks_a_label = body[last, 0] is None and body[:, 0].filter(keep).null_count() == 1
    if request.has_foot and lacks_a_label and not labels and len(kept) > 3:
        others = keep & ~totals
        others[last] = False
        totals[last] = bool(_adds_up(body, last, others, _other_pieces(body, header, request), unlabelled=True))
    return totals


def _other_pieces(body: pl.DataFrame, header: Row | None, request: Request) -> Iterator[dict[str, pl.Series]]:
    """Their columns under the names in `body`. A piece is narrower if it has lost an empty margin."""
    for piece in request.other_pieces():
        names = piece.columns if piece.width == body.width else [name.strip() for name in header or []]
        yield {own: piece[name] for own, name in zip(body.columns, names, strict=False) if name in piece}


def _numbers(cells: pl.Series) -> dict[str, NDArray[np.float64]]:
    """By each decimal mark with which the cells can be read."""
    if cells.dtype != pl.String:
        return dict.fromkeys(".,", cells.cast(pl.Float64).to_numpy())
    tidy = tidied(cells)
    return {
        mark: values.cast(pl.Float64).to_numpy()
        for values, spelling in read_numbers(tidy, wanted=True) or read_durations(tidy)
        for mark in spelling.get("decimal") or ".,"
    }


@dataclass
class _Sum:
    """A cell of the row in question, and the numbers in the rest of its column."""

    cell: float
    total: float = 0.0
    count: int = 0
    highest: float = -np.inf

    def add(self, numbers: NDArray[np.float64]) -> None:
        numbers = numbers[np.isfinite(numbers)]
        with np.errstate(over="ignore", invalid="ignore"):
            self.total += float(numbers.sum())
        self.count += len(numbers)
        self.highest = float(numbers.max(initial=self.highest))

    def agrees(self, as_mean: bool, slack: float) -> bool:
        return abs(self.total / (self.count if as_mean else 1) - self.cell) <= slack * abs(self.cell)


def _adds_up(
    body: pl.DataFrame,
    row: int,
    others: NDArray[np.bool_],
    pieces: Iterator[dict[str, pl.Series]],
    *,
    mean: bool = False,
    unlabelled: bool = False,
) -> bool | None:
    """Whether a row holds the others' sums or means; None if it does not, yet tops them in every column."""
    sums: dict[str, dict[str, _Sum]] = {}  # by column and decimal mark
    for column in body[:, :_MOST_COLUMNS_SUMMED]:
        if column[row] is None:
            continue
        readings = _numbers(pl.concat([column.filter(others), column[row : row + 1]]))
        if unlabelled and not readings:
            return False
        for mark, numbers in readings.items():
            if np.isfinite(numbers[-1]) and numbers[-1]:
                sums.setdefault(column.name, {})[mark] = _Sum(float(numbers[-1]))
                sums[column.name][mark].add(numbers[:-1])
    for piece in pieces if sums else ():
        for name in sums.keys() & piece.keys():
            for mark, numbers in _numbers(piece[name]).items():
                if mark in sums[name]:
                    sums[name][mark].add(numbers)
    columns = [own for by_mark in sums.values() if (own := [one for one in by_mark.values() if one.count > 1])]
    slack = 5e-3 if mean else 1e-9 if unlabelled else 2e-3
    agree = [any(one.agrees(mean, slack) for one in own) for own in columns]
    tops = [own[0].cell > own[0].highest for own in columns]
    if unlabelled:
        return bool(agree) and all(agree) and any(tops)
    if 2 * sum(agree) > len(agree) or (not mean and any(map(min, agree, tops))):
        return True
    return None if tops and all(tops) and not mean else False
