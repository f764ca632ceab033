"""A basket a line: splitting such text, and telling it from a table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from fivefold.base import cells
from fivefold.base.columns import quote
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.baskets.margins import without_margins
from fivefold.data.counters import FEWEST_IDS, named_as_id
from fivefold.data.formats.header import Row
from fivefold.data.formats.separators import checked_separator
from fivefold.data.options import ReadOptions

JUDGED_ROWS = 5000
FLAGS = {"1": True, "1.0": True, "0": False, "0.0": False, "x": True, "√": True, "✓": True} | cells.TRUTH_VALUES

_SEPARATORS = "\t,;|；、"
_WIDE_COMMA = "，"
_FEW_ROWS = 20  # too few for items to have changed places
_BASKET_HEADING = re.compile(r"(?i)t_?id|(basket|transaction|order)[ _.]?(id|no)?|(订单|交易|事务|小票)(编?号|id)?")
_ITEM_HEADING = re.compile(r"(?i)(item|product|article|商品|物品)[ _.]?\d+")
_HEADING = re.compile(
    r"(?i)((item|product|article|good|basket|transaction|order|col(umn)?|unnamed:?|v|x)(s|\(s\))?|商品|物品|购物篮|列)"
    r"[ _.]?(\d*|id|name|名称|list|列表|bought)"
)
_PREFACE = re.compile(r"\A(\s*(# |```).*\n)+|(?m:^)```\s*\Z")  # comments, and the fence of pasted text
_LABEL = re.compile(r"(?m)^([^\W\d]*\d+) *[:：](?!\d) *")


def _separator_of(text: str) -> str:
    """The one on most lines; or else a space."""
    lines = re.sub(r'"[^"\n]*"', "", text[:200_000]).replace(_WIDE_COMMA, ",").splitlines()
    uses = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    best = max(uses, key=uses.__getitem__)
    return best if uses[best] else "," if '"' in text[:200_000] else " "


def split_lines(text: str, options: ReadOptions) -> tuple[list[Row], list[str]]:
    """The rows, and the titles and notes around them.

    Cells have no outer spaces, and a blank line is no row. Unless told, both kinds of comma part cells.
    """
    separator = options.separator
    if hint := re.match(r"sep=(.)\r?\n", text):
        text, separator = text[hint.end() :], separator or hint[1]
    text = _PREFACE.sub("", text)
    mark = _separator_of(text) if separator is None else checked_separator(separator)
    if separator is None and mark == "," and _WIDE_COMMA in text:
        text = re.sub(rf'("[^"]*")|{_WIDE_COMMA}', lambda found: found[1] or ",", text)
    if separator is None and mark == " ":
        text = text.replace("\u3000", " ")  # the space of a Chinese keyboard
    if all(_LABEL.match(line) for line in text[:200_000].splitlines()[:100] if line.strip()):
        text = _LABEL.sub(lambda found: found[1] + mark, text)
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_CELL))
    reader = csv.reader(io.StringIO(text.rstrip("\x1a\r\n"), newline=None), delimiter=mark, skipinitialspace=True)
    try:
        rows, margins = without_margins([list(map(str.strip, row)) for row in reader], options)
    except csv.Error:
        raise limits.cell_too_long(f"line {reader.line_num},") from None
    return _without_padding(_as_listed(rows) if separator is None else rows), margins


def _as_listed(rows: list[Row]) -> list[Row]:
    """A line may be a list in brackets or in one pair of quotes; and one typed with 、 may stand among commas."""
    is_one_cell = all(len(row) == 1 for row in rows) and any(len(split_items(row[0])) > 1 for row in rows[:1])
    if is_one_cell or all(row[0][:1] + row[-1][-1:] in ("[]", "{}") for row in rows):
        return [split_items(",".join(row)) for row in rows]
    if any(len(row) > 1 for row in rows):
        return [split_items(row[0]) if len(row) == 1 and "、" in row[0] else row for row in rows]
    return rows


def _without_padding(rows: list[Row]) -> list[Row]:
    """R fills short rows with NA. An item of that name would not end a row twice, nor have others after it."""
    if len(set(map(len, rows))) != 1 or len(rows[0]) < 3:
        return rows
    marks = {row[-1] for row in rows if row[-1] and row[-1] == row[-2] and row[-1].lower() in cells.MISSING_MARKS}
    marks = {mark for mark in marks if all(set(row[row.index(mark) :]) == {mark} for row in rows if mark in row)}
    return [["" if cell in marks else cell for cell in row] for row in rows] if marks else rows


def require_closed_quotes(rows: list[Row]) -> None:
    for number, row in enumerate(rows, 1):
        if "\n" in "".join(row):
            raise InputError(f"basket {number} has a quotation mark that is not closed on its line; close or remove it")


def split_items(text: str) -> Row:
    """The items in one cell, such as `milk, bread` or `['milk', 'bread']`."""
    if re.fullmatch(r"(?s)\[.*\]|\{.*\}", text := text.strip()):
        return [item.strip().strip("'\"") for item in text[1:-1].split(",")]
    return list(map(str.strip, re.split("[,，;；|、]", text)))


def _trimmed(row: Row) -> Row:
    while row and not row[-1]:
        row = row[:-1]
    return row


def is_flag(cell: str) -> bool:
    return cell.lower() in FLAGS or cell.lower() in cells.MISSING_MARKS


def are_baskets(given: list[Row]) -> bool:
    """In baskets an item may stand at any place, and only once. A table's columns have values of their own."""
    rows = [_trimmed(row) for row in given[:JUDGED_ROWS]]
    body = rows[min(len(rows) // 2, 10) :]  # past any titles and header
    if not rows or _share(is_flag(cell) for row in body for cell in row[1:]) > 0.9:
        return False
    if 2 * rows[1:].count(rows[0]) > len(rows):  # no header is most of its table
        return True
    if len(rows) > 1 and _are_typed_baskets(given[:JUDGED_ROWS]):
        return True
    if len(rows) == 1 or _share("" in row for row in body) > 0.1:
        return len(rows) == 1
    (width, uses), written_width = Counter(map(len, body)).most_common(1)[0], Counter(map(len, given[:JUDGED_ROWS]))
    if uses <= 0.7 * len(body) and max(written_width.values()) <= 0.7 * len(rows):
        return True
    if _share(len(set(row)) < len(row) for row in body) > 0.1 or _share(map(_is_amount, (r[-1] for r in body))) > 0.5:
        return False
    elsewhere = {cell for row in rows for cell in (*row[:1], *row[2:])}
    is_shared = _share(row[1] in elsewhere for row in rows if len(row) > 1) > 0.3
    is_numbers = all(cell.isdecimal() for row in body for cell in row)
    if is_numbers and len(rows[0]) == width and not any(cell.isdecimal() or _is_heading(cell) for cell in rows[0]):
        return False
    if is_shared and is_numbers and uses == len(body):
        if not all(map(str.isdecimal, rows[0])):
            return all(map(_HEADING.fullmatch, rows[0])) and len({re.sub(r"\d", "", cell) for cell in rows[0]}) == 1
        if width == 2:
            raise InputError("it has two numbers on every line; say which they are, with --layout pairs or lines")
    if not is_shared and _may_be_pairs_or_lines(rows):
        raise InputError("it has two names on every line; say which they are, with --layout pairs or lines")
    return is_shared


def _are_typed_baskets(given: list[Row]) -> bool:
    """Words under `Item 1`, `Item 2`; or a few lines of words, which no header tops or whose lengths differ."""
    names = [row[0] for row in given[1:]]
    if are_numbered(names) and len(set(names)) == len(names) > 1 and max(map(len, given)) > 2:
        has_header = not are_numbered([given[0][0], *names])
        if has_header and len(set(map(len, given[1:]))) == 1 and not _ITEM_HEADING.fullmatch(given[0][-1]):
            return False
        given = [row[1:] for row in given[has_header and not _ITEM_HEADING.fullmatch(given[0][-1]) :]]
    rows = [[cell for cell in row if cell] for row in given]
    is_counted = given[0] == list(map(str, range(len(given[0]))))  # as pandas names columns
    words = [cell for row in rows[is_counted:] for cell in row]
    if any(is_flag(cell) or cells.as_number(cell) is not None for cell in words) or max(map(len, rows)) < 2:
        return False
    if all(map(_ITEM_HEADING.fullmatch, rows[0])):
        return True
    if len(rows) > _FEW_ROWS or any(len(set(row)) < len(row) for row in rows):
        return False
    if are_numbered([row[0] for row in rows[1:] if row]) or any(map(_is_heading, rows[0])):
        return False
    return is_counted or len({len(row) for row in given if len(row) > 1}) > 1 or (_recurs(rows) and _are_uneven(rows))


def _are_uneven(rows: list[Row]) -> bool:
    """Unlike pairs."""
    return any(len(row) != 2 for row in rows)


def _may_be_pairs_or_lines(rows: list[Row]) -> bool:
    if len(rows) > _FEW_ROWS or _are_uneven(rows) or not _recurs(rows):
        return False
    return not are_numbered([row[0] for row in rows]) and all(len(split_items(row[1])) == 1 for row in rows)


def _recurs(rows: list[Row]) -> bool:
    """Whether a cell of the first row does, as no column's name would."""
    return any(cell in rows[0] for row in rows[1:] for cell in row)


def are_numbered(names: list[str]) -> bool:
    """Like 1, 2 or T100, T200."""
    shapes = set(map(_shape, names))
    return len(shapes) == 1 and "0" in shapes.pop()


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _is_heading(cell: str) -> bool:
    return bool(_HEADING.fullmatch(cell)) or _heads_names(cell)


def _heads_names(cell: str) -> bool:
    return not cell or named_as_id(cell) or bool(_BASKET_HEADING.fullmatch(cell))


def without_labels(rows: list[Row], header: int | None, warn: Callable[[str], None]) -> tuple[list[Row], Row | None]:
    """Less any header; and less a first column that names the baskets, which is returned too."""
    if header is None:
        first = _trimmed(rows[0]) if len(rows) > 1 else []
        is_named = all(map(_is_heading, first))
        is_counted = first == list(map(str, range(len(first)))) and len(first) > 2 and not rows[1][0].isdecimal()
        is_unique = not {cell for row in rows[1:JUDGED_ROWS] for cell in row if cell}.intersection(first)
        header = int(bool(first) and is_unique and (is_named or is_counted))
    is_named_id = header > 0 and len(rows) >= header and _heads_names(rows[header - 1][0])
    firsts = [row[0] for row in rows[header:]]
    rows = rows[header:]
    has_ids = is_named_id or (
        len(set(firsts)) == len(rows) > 1
        and are_numbered(firsts)
        and (len(rows) >= FEWEST_IDS / 2 or _stands_out(firsts[0], rows))
        and not {cell for row in rows for cell in row[1:]}.intersection(firsts)
    )
    if not has_ids:
        return rows, None
    if not is_named_id:
        warn(f"the first cell of each line, such as {quote(firsts[0])}, is taken for the basket's name")
    return [row[1:] for row in rows], firsts


def _stands_out(name: str, rows: list[Row]) -> bool:
    shapes = {_shape(cell) for row in rows for cell in row[1:] if cell}
    return bool(shapes) and _shape(name) not in shapes


def rows_of(columns: Iterable[list[Any]]) -> list[Row]:
    return [
        ["" if cells.is_missing(cell) else cells.as_text(cell).strip() for cell in row]
        for row in zip(*columns, strict=True)
    ]


def _is_amount(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d*\.\d+", cell))


def _share(flags: Iterable[bool]) -> float:
    counts = Counter(flags)
    return counts[True] / max(counts.total(), 1)
