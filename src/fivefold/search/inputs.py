"""Choosing the columns to learn from, and saying why the others are left out."""

from collections import defaultdict
from collections.abc import Sequence

from fivefold.base.columns import Column, list_some
from fivefold.core.errors import InputError
from fivefold.data.column_types import spoilt_numbers
from fivefold.data.features.inputs import InputColumns
from fivefold.data.roles import Role, counts_the_rows, doubtful_codes, role_of
from fivefold.model.truth import Warn

_REASONS: dict[Role, str] = {
    "id": "nearly every row has its own value, like an id",
    "constant": "every row has the same value",
    "empty": "every row is empty",
    "nested": "the cells are neither numbers nor text",
}


def choose_inputs(columns: Sequence[Column], warn: Warn) -> InputColumns:
    roles = {}
    unused: dict[Role, list[str]] = defaultdict(list)
    notes = []
    for column in columns:
        role = roles[column.name] = role_of(column)
        is_text = role in ("category", "id") and column.kind == "category"
        spoilt = (spoilt_numbers(column) or doubtful_codes(column)) if is_text else None
        if spoilt and role == "id":
            notes.append(f"{spoilt}; until then it is unused")
            continue
        if spoilt:
            notes.append(spoilt)
        if role == "number" and counts_the_rows(column):
            notes.append(f"column {column.name!r} counts the rows; if it is only a row number, --ignore it")
        if role in _REASONS:
            unused[role].append(column.name)
    left_out = [
        f"column{'s' * (len(group) > 1)} {list_some(group, 20)} {'are' if len(group) > 1 else 'is'} unused: "
        f"{_REASONS[role]}"
        for role, group in unused.items()
    ]
    if all(role in _REASONS for role in roles.values()):
        reasons = "; ".join([*left_out, *notes[:1]]) or "the table has none besides the target and those ignored"
        raise InputError(f"no column to learn from: {reasons}; add a column of numbers or categories")
    for message in (*left_out, *notes):
        warn(message)
    return InputColumns.learn(columns, roles)
