"""One pass over a table that gives each column its role and gathers the findings, for `profile` and `train` alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column, list_some, quote
from fivefold.core.threads import blocks, parallel_map, usable_cores
from fivefold.data.column_types import distinct_text, spoilt_numbers
from fivefold.data.counters import named_as_id, named_as_time
from fivefold.data.date_formats import first_non_date
from fivefold.data.profiling.duplicates import duplicate_rows
from fivefold.data.profiling.leaks import LeakTest
from fivefold.data.profiling.spellings import spellings
from fivefold.data.profiling.target import class_codes, imbalance, is_regression
from fivefold.data.profiling.wild import may_be_wild, wild_values
from fivefold.data.roles import Role, doubtful_codes, role_of, role_of_numbers, spoilt_dates, stand_in
from fivefold.data.sampling import Rows, part_of, some_rows
from fivefold.data.spelling import tidied

USABLE: tuple[Role, ...] = ("number", "category", "text", "date")

_MOSTLY_MISSING = 0.5
_LONG = 100_000  # rows: from here threads pay, and text is sampled
_MOST_SUSPECTS = 100
_MOST_OF_A_KIND = 10
_MOST_NAMES = 30

# What is said of one column, and of several at once. The most urgent come first.
_KINDS = {
    "leak": ("", "may leak the target too"),
    "id": (
        "is an id or a row number, so it is unused in training; rename or convert it if it is a measurement",
        "are ids or row numbers, so they are unused in training; rename or convert any that is a measurement",
    ),
    "spoilt": ("", "are read as text too, though they look like numbers or dates"),
    "strays": ("", "have words among their numbers or dates too, which count as missing"),
    "wild": ("", "have wild values too"),
    "spellings": ("", "have several spellings of one category too"),
    "constant": ("is constant, so it is unused in training", "are constant, so they are unused in training"),
    "empty": ("is empty in every row, so it is unused in training", "are empty, so they are unused in training"),
    "nested": (
        "holds lists or objects, so it is unused in training; give each part its own column",
        "hold lists or objects, so they are unused in training; give each part its own column",
    ),
    "missing": ("", "are mostly missing; check that they will be filled in for new rows, or drop them"),
}
_ALWAYS_TOGETHER = ("id", "constant", "empty", "nested", "missing")


@dataclass(frozen=True)
class Examination:
    roles: dict[str, Role]  # of the columns besides the target
    findings: list[str]  # many of one kind are told as one
    by_column: dict[str, list[str]]  # every finding about each of those columns


@dataclass
class _Seen:
    name: str
    role: Role
    findings: dict[str, str | None] = field(default_factory=dict)  # by kind
    sample: NDArray[np.float64] | None = None  # for the leak test
    ordered: bool = True


def examine(
    columns: Sequence[Column],
    target: Column | None = None,
    *,
    regression: bool | None = None,
    duplicates_matter: bool = True,
) -> Examination:
    """`columns` are those besides the target. Unless told, the target's values say whether it holds numbers."""
    everything = [*columns] if target is None else [*columns, target]
    n_rows = len(everything[0]) if everything else 0
    test, of_target = None, []
    if target is not None:
        regression = is_regression(target, None, None) if regression is None else regression
        labels, y = (None, target.numbers()) if regression else class_codes(target)
        of_target = [wild_values(target.name, y) if labels is None else imbalance(target.name, labels, y)]
        test = LeakTest(target.name, y, labels)
        test = test if test.is_possible else None

    rows = some_rows(n_rows, 4000)
    threads = usable_cores() if n_rows > _LONG else 1
    seen = parallel_map(lambda column: _look_at(column, rows, test, bool(regression)), columns, threads)
    _keep_a_lone_counter(columns, seen)
    if test:
        _find_leaks(test, seen)

    ids = [one.name for one in seen if one.role == "id"]
    compared = [column for column, one in zip(columns, seen, strict=True) if one.role in USABLE]
    aside = f" apart from {list_some(ids)}" if ids else ""
    duplicates = (
        duplicate_rows(compared + everything[len(columns) :], aside) if compared and duplicates_matter else None
    )
    for one in seen:
        if one.role not in USABLE:
            one.findings[one.role] = f"column {one.name!r} {_KINDS[one.role][0]}"
    return Examination(
        {one.name: one.role for one in seen},
        [*_summarised(seen), *filter(None, (duplicates, *of_target))],
        {one.name: list(filter(None, one.findings.values())) for one in seen},
    )


def _look_at(column: Column, rows: Rows, test: LeakTest | None, regression: bool) -> _Seen:
    name = column.name
    numbers = column.numbers() if column.stored_as == "number" else None
    seen = _Seen(name, role_of(column) if numbers is None else role_of_numbers(column, numbers))
    if seen.role not in USABLE:
        return seen
    seen.findings["strays"] = column.remark
    if seen.role == "date":
        values = column.seconds()
    elif numbers is not None or seen.role == "number":
        values = column.numbers() if numbers is None else numbers
        ordered = np.sort(values if len(rows) == len(values) else values[rows])
        if may_be_wild(values, ordered[: np.searchsorted(ordered, np.inf)]):
            seen.findings["wild"] = wild_values(name, values)
    else:
        words = stand_in(column)
        seen.ordered = False
        seen.findings["spoilt"] = _spoilt(words, column)
        if seen.role == "category" and not seen.findings["spoilt"]:
            seen.findings["spellings"] = spellings(words)
        values = _codes(words)
    if (missing := np.count_nonzero(np.isnan(values)) / len(values)) > _MOSTLY_MISSING:
        seen.findings["missing"] = (
            f"column {name!r} is mostly missing ({min(missing, 0.999):.1%} of rows); check that it will be filled in "
            "for new rows, or drop it"
        )
    if test:
        sample = values[test.rows] if len(values) == len(column) else _codes(part_of(column, test.rows))
        if missing:
            seen.findings["leak"] = test.through_gaps(name, np.isnan(sample))
        # Neighbours in time have like values in any smooth series, and that is no leak.
        is_time = regression and (seen.role == "date" or (named_as_time(name) and _is_clock(values)))
        seen.sample = None if is_time or seen.findings.get("leak") else sample
    return seen


def _is_clock(values: NDArray[np.float64]) -> bool:
    steps = np.diff(np.unique(values))
    return bool(len(steps) and np.mean(steps == steps.min()) > 0.5)


def _codes(column: Column) -> NDArray[np.float64]:
    codes = column.distinct.codes
    return np.where(codes < 0, np.nan, codes)


def _spoilt(words: Column, whole: Column) -> str | None:
    if spoilt_dates(words):
        text = distinct_text(whole).gather(whole.distinct.codes)
        row = first_non_date(tidied(text))
        return (
            f"column {whole.name!r} looks like dates but is read as text, because row {row + 1} holds "
            f"{quote(text[row])}; write every cell like 2024-01-31, and leave unknown cells empty"
        )
    if spoilt_numbers(words):
        return spoilt_numbers(whole)  # which knows the row
    return doubtful_codes(words)


def _keep_a_lone_counter(columns: Sequence[Column], seen: list[_Seen]) -> None:
    """Where there is nothing else, 1, 2, 3... is the axis of a series, unless its name says otherwise."""
    if not any(one.role in USABLE for one in seen):
        for column, one in zip(columns, seen, strict=True):
            if one.role == "id" and column.stored_as == "number" and not named_as_id(one.name):
                one.role = "number"


def _find_leaks(test: LeakTest, seen: list[_Seen]) -> None:
    tried = [(one, one.sample) for one in seen if one.sample is not None]
    if not tried:
        return
    parts = ([sample for _, sample in tried[block]] for block in blocks(len(tried), 100))
    promise = np.concatenate([test.promise(np.array(part)) for part in parts])
    # A narrow table can afford the full test of every column.
    for index in np.argsort(-promise, kind="stable")[:_MOST_SUSPECTS]:
        one, sample = tried[index]
        if promise[index] > 0 or len(tried) <= _MOST_SUSPECTS / 2:
            one.findings["leak"] = test.through_values(one.name, sample, one.ordered)
    amounts = {one.name: sample for one, sample in tried if one.role == "number" and not one.findings.get("leak")}
    paired = test.through_a_pair(amounts)
    for one in seen:
        if one.name in paired:
            one.findings["leak"] = paired[one.name]


def _summarised(seen: list[_Seen]) -> list[str]:
    by_kind: dict[str, dict[str, str]] = defaultdict(dict)
    for one in seen:
        for kind, finding in one.findings.items():
            if finding:
                by_kind[kind][one.name] = finding
    findings: list[str] = []
    for kind, (_, of_several) in _KINDS.items():
        found = by_kind[kind]
        alone = 0 if kind in _ALWAYS_TOGETHER else _MOST_OF_A_KIND
        if len(found) <= alone + 1:
            findings += found.values()
        else:
            findings += list(found.values())[:alone]
            findings.append(f"columns {list_some(list(found)[alone:], _MOST_NAMES)} {of_several}")
    return findings
