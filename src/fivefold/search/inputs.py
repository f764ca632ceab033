"""Choosing the columns to learn from, and saying why the others are left out."""

from collections.abc import Mapping, Sequence
from typing import Any

from fivefold.base.columns import Column
from fivefold.core.errors import InputError, Warn
from fivefold.data.features.inputs import InputColumns
from fivefold.data.profiling.examination import USABLE, examine
from fivefold.search.exportable import without_free_text


def choose_inputs(
    columns: Sequence[Column],
    target: Column,
    regression: bool,
    derived: Mapping[str, Any],
    warn: Warn,
    exportable: bool,
) -> InputColumns:
    """`derived` has the roles of the columns that we computed, as from pictures; the user can mend none of those."""
    found = examine([column for column in columns if column.name not in derived], target, regression=regression)
    roles = {column.name: derived.get(column.name) or found.roles[column.name] for column in columns}
    if not any(role in USABLE for role in roles.values()):
        reasons = "; ".join(found.findings[:2]) if roles else "the table has none besides the target and those ignored"
        raise InputError(f"no column to learn from: {reasons}")
    for finding in found.findings:
        warn(finding)
    return InputColumns.learn(columns, without_free_text(roles, warn) if exportable else roles)
