"""`fivefold.profile`."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.columns import Column, Table
from fivefold.core.errors import InputError
from fivefold.core.threads import parallel_map, usable_cores
from fivefold.data import examples
from fivefold.data.column_types import spoilt_numbers
from fivefold.data.options import ReadOptions
from fivefold.data.profiling import view
from fivefold.data.profiling.examination import examine
from fivefold.data.profiling.spellings import spellings
from fivefold.data.profiling.summaries import plain, summary
from fivefold.data.profiling.target import class_codes, is_regression
from fivefold.data.reading import table_to_learn
from fivefold.data.roles import Role, role_of
from fivefold.data.sources import is_folder, open_to_learn


@dataclass(frozen=True, repr=False)
class Profile:
    """What `profile` found. Print it, or read its attributes."""

    rows: int
    columns: list[dict[str, Any]]
    warnings: list[str]
    target: str | None
    task: str | None
    classes: dict[Any, int] | None  # the rows of each class, commonest first

    def __repr__(self) -> str:
        return "\n".join(view.lines(self))

    def _repr_html_(self) -> str:
        return import_module("fivefold.report.page.notebook").profile_html(self)


class Profiled(NamedTuple):
    """A profile and the rows behind it, which a report draws."""

    profile: Profile
    table: Table  # of a folder, with the features that we computed
    roles: dict[str, Role]


def profile(data: Any, target: str | None = None, **reading: Any) -> Profile:
    """Describe each column of a table, and find what should be mended before learning from it.

    Parameters
    ----------
    data
        The path of a file or of a folder of class folders, a bundled example such as `"iris"`, or any frame.
    target
        The column to predict. With it come the balance of its classes and the search for columns that give it away.
    **reading
        The options of `read_table`.
    """
    return profile_of(data, target, ReadOptions.of(reading)).profile


def profile_of(data: Any, target: str | None, options: ReadOptions) -> Profiled:
    if target is not None and not isinstance(target, str | int):
        raise InputError(f"target must be the name of a column, not a {type(target).__name__}")
    notes: list[str] = []
    whole, target, ours = _open(data, None if target is None else str(target), options, notes)
    table = Table([column for column in whole.columns if column.name not in ours], whole.n_rows)
    if not table.n_rows or not table.columns:
        raise InputError(f"the table is empty: it has no {'rows' if table.columns else 'columns'}")
    columns = table.select(table.names)
    outcome = None if target is None else table.select([target], "target")[0]
    regression = outcome is not None and is_regression(outcome, None, None)
    found = examine([column for column in columns if column is not outcome], outcome, regression=regression)

    roles, by_column, findings = dict(found.roles), dict(found.by_column), found.findings
    task, classes = None, None
    if outcome is not None:
        classes = None if regression else _class_counts(outcome)
        task = "regression" if classes is None else "binary" if len(classes) <= 2 else "multiclass"
        roles[outcome.name] = _role_of_target(outcome, regression)
        findings = findings + _about_target(outcome, classes)
        by_column[outcome.name] = [
            finding
            for finding in findings
            if finding.startswith((f"target {outcome.name!r}", f"column {outcome.name!r}"))
        ]
    described = parallel_map(
        lambda column: summary(column, roles[column.name]) | {"warnings": by_column[column.name]},
        columns,
        usable_cores() if table.n_rows > 100_000 else 1,
    )
    warnings = list(dict.fromkeys([*notes, *findings]))
    result = Profile(table.n_rows, described, warnings, None if outcome is None else outcome.name, task, classes)
    return Profiled(result, whole, roles | ours)


def _open(
    data: Any, target: str | None, options: ReadOptions, notes: list[str]
) -> tuple[Table, str | None, dict[str, Role]]:
    """The table, its target, and the roles of the features that we computed from pictures or recordings."""
    if is_folder(data):
        table, target, _, derived = open_to_learn(data, target, options, notes.append)
        return table, target, {name: role for name, role in derived.items() if role == "number"}
    if target is None and examples.is_example(data):
        target = examples.TARGETS[data]
    return table_to_learn(data, options, target=target, warn=notes.append)[0], target, {}


def _class_counts(target: Column) -> dict[Any, int]:
    labels, codes = class_codes(target)
    counts = np.bincount(codes + 1)[1:]
    return {plain(labels[at]): int(counts[at]) for at in np.argsort(-counts, kind="stable")}


def _role_of_target(target: Column, regression: bool) -> Role:
    role = role_of(target)
    return "number" if regression and role == "id" else role


def _about_target(target: Column, classes: dict[Any, int] | None) -> list[str]:
    """What `train` says, or refuses, as it reads the target."""
    known = int(np.isfinite(target.numbers()).sum()) if classes is None else sum(classes.values())
    about, findings = f"target {target.name!r}", []
    if known < len(target):
        findings.append(
            f"{about} is missing in {len(target) - known:,} of {len(target):,} rows, which train leaves out"
        )
    if classes is None:
        return findings
    if target.kind == "category" and (fault := spoilt_numbers(target) or spellings(target)):
        findings.append(fault)
    elif len(classes) > max(2, known / 1.5):
        findings.append(f"{about} has {len(classes):,} classes, most with one row; choose another, or merge classes")
    if len(classes) == 1:
        findings.append(f"{about} is constant, so there is nothing to learn; choose another")
    return findings
