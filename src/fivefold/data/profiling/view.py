"""A profile as plain text."""

import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from fivefold.base.cells import as_text
from fivefold.data.formats.source import counted

if TYPE_CHECKING:
    from fivefold.data.profiling.profile import Profile

_MOST_COLUMNS = 100
_COLUMNS_OF_A_WIDE_TABLE = 40
_BARS = "▁▂▃▄▅▆▇█"


def lines(profile: "Profile", bars: bool = True) -> list[str]:
    kinds = Counter(column["kind"] for column in profile.columns)
    told = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    shown = worth_showing(profile)
    rows = [
        ["column", "kind", "missing", "distinct", "values"],
        *(_row(column, profile.rows, bars) for column in shown),
    ]
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    text = [f"{counted(profile.rows, 'row')}, {counted(len(profile.columns), 'column')}: {told}", ""]
    text += ["  " + "  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
    if hidden := len(profile.columns) - len(shown):
        text.append(f"  and {hidden:,} more, which --json and .columns list")
    if profile.target is not None:
        text += ["", f"Target {profile.target!r} ({profile.task})"]
    if classes := list((profile.classes or {}).items()):
        total, labels = sum(count for _, count in classes), [_short(label, 30) for label, _ in classes[:30]]
        width = max(map(cell_len, labels))
        for label, (_, count) in zip(labels, classes, strict=False):
            text.append(f"  {set_cell_size(label, width)}  {count:>{len(f'{total:,}')},}  {count / total:6.1%}")
        if len(classes) > len(labels):
            text.append(f"  and {len(classes) - len(labels):,} more")
    text += ["", "Findings" if profile.warnings else "No findings"]
    for finding in profile.warnings:
        text += textwrap.wrap(
            finding,
            118,
            initial_indent="  - ",
            subsequent_indent="    ",
            break_on_hyphens=False,
            break_long_words=False,
        )
    return text


def worth_showing(profile: "Profile") -> list[dict[str, Any]]:
    """Of a wide table: the target, then kinds that are rare in it, then columns with findings, then the first."""
    columns = profile.columns
    if len(columns) <= _MOST_COLUMNS:
        return columns
    kinds = Counter(column["kind"] for column in columns)

    def dullness(at: int) -> tuple[bool, ...]:
        column = columns[at]
        is_rare = kinds[column["kind"]] <= 10
        return column["name"] != profile.target, not is_rare, column["kind"] == "constant", not column["warnings"]

    return [columns[at] for at in sorted(sorted(range(len(columns)), key=dullness)[:_COLUMNS_OF_A_WIDE_TABLE])]


def _row(column: dict[str, Any], n_rows: int, bars: bool) -> list[str]:
    share = column["missing"]
    missing = "" if not share else "100%" if share == 1 else f"{min(max(share, 0.001), 0.999):.1%}"
    distinct = "" if column["distinct"] is None else f"{column['distinct']:,}"
    return [
        _short(column["name"], 30),
        column["kind"],
        missing.rjust(7),
        distinct.rjust(8),
        _values(column, n_rows, bars),
    ]


def _values(column: dict[str, Any], n_rows: int, bars: bool) -> str:
    statistics, commonest = column["statistics"], column["commonest"] or []
    if column["histogram"]:
        text = f"{_figure(statistics['min'])} to {_figure(statistics['max'])}"
        if column["kind"] == "number":
            text += f", median {_figure(statistics['median'])}"
        counts = column["histogram"]["counts"]
        drawn = "".join(_BARS[(len(_BARS) - 1) * count // max(counts)] if count else " " for count in counts)
        return f"{drawn:<20}  {text}" if bars else text
    if column["kind"] == "category":
        present = n_rows - column["missing_count"]
        return ", ".join(_level(level["value"], level["count"] / present) for level in commonest[:3])
    return _short(commonest[0]["value"], 50) if commonest else ""


def _level(value: Any, share: float) -> str:
    name = ("yes" if value else "no") if isinstance(value, bool) else _short(value, 16)
    return f"{name} {share:.0%}" if share > 0.005 else f"{name} <1%"


def _figure(value: float | str) -> str:
    if isinstance(value, str):
        return value.replace("T", " ")
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _short(value: Any, width: int) -> str:
    """On one line, and with no character that a terminal would obey."""
    start = as_text(value).strip()[: width + 1]
    text = "".join(character if character.isprintable() else " " for character in start)
    return text if cell_len(text) <= width else set_cell_size(text, width - 3) + "..."
