"""Titles above the baskets and notes under them. A basket may be one rare item, so each needs a sign beside that."""

import re
from collections import Counter
from itertools import takewhile

from fivefold.data.formats.header import NOTE, Row
from fivefold.data.options import ReadOptions

_MOST_LINES = 5
_JUDGED_ROWS = 5000
_FEW_ROWS = 20  # among fewer, the longest item may well come first
_TITLE = re.compile(
    r"(?i)\b(baskets|transactions|purchases|orders|sales|receipts|data ?set|data$|report|export|list of|table \d)\b"
    r"|\b20\d\d[-/.年]\d|购物篮|交易|销售|订单|数据(?![线包])|记录(?![仪本])|清单|明细|报表|[:：]$"
)


def without_margins(lines: list[Row], options: ReadOptions) -> tuple[list[Row], list[str]]:
    """The lines that are not blank, and apart from them the titles and notes."""
    places = [place for place, line in enumerate(lines) if any(line)]
    rows = [lines[place] for place in places]
    if options.keep_rows or len(rows) < 3:
        return rows, []
    top = _count_titles(rows[:_JUDGED_ROWS], places[:_JUDGED_ROWS]) if options.header is None else 0
    foot = len(rows)
    while foot > max(top + 1, len(rows) - _MOST_LINES) and NOTE.match(_text(rows[foot - 1])):
        foot -= 1
    return rows[top:foot], [_text(row) for row in rows[:top] + rows[foot:]]


def _count_titles(rows: list[Row], places: list[int]) -> int:
    """No cell of a title recurs. They end at the only blank line, or else each reads as a title."""
    uses = Counter(cell.casefold() for row in rows for cell in set(row))
    tops = rows[: min(_MOST_LINES, len(rows) - 2)]
    n_unique = len(list(takewhile(lambda row: all(uses[cell.casefold()] == 1 for cell in row if cell), tops)))
    above_notes = max(len(rows) - _MOST_LINES, n_unique + 1)
    gaps = [index for index in range(1, above_notes) if places[index] > places[index - 1] + 1]
    if gaps and gaps[-1] <= n_unique and 2 * gaps[-1] < len(rows):
        return gaps[-1]
    return next((index for index in range(n_unique) if not _reads_as_title(rows[index], rows[n_unique:])), n_unique)


def _reads_as_title(row: Row, baskets: list[Row]) -> bool:
    cells, items = [cell for cell in row if cell], [cell for basket in baskets for cell in basket if cell]
    if all(map(str.isdecimal, items)) and _TITLE.search(_text(row)):  # which spaces may have cut into words
        return True
    if len(cells) > 1:
        return bool(NOTE.match(cells[0]))
    is_long = len(baskets) >= _FEW_ROWS and len(cells[0]) > 1.2 * max(map(len, items))
    return bool(_TITLE.search(cells[0]) or NOTE.match(cells[0])) or (is_long and len(cells[0].split()) > 2)


def _text(row: Row) -> str:
    return " ".join(filter(None, row))
