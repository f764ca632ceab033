"""Finding the character between cells."""

import csv
import re
from collections import Counter

from fivefold.core.errors import InputError
from fivefold.data.formats.aligned import split_aligned
from fivefold.data.formats.header import Row, is_value

SPACES = " "
NO_SEPARATOR = "\x1f"  # for a table of one column
_JUDGED_LINES = 100
_USUAL = "\t;|,，"  # of two that fit equally, the one that is rarer in text
_LEFT_OVER = re.compile(r"[\t;|,]|\d\s+-?\d")


def checked_separator(separator: str) -> str:
    separator = {"tab": "\t", r"\t": "\t", "space": SPACES}.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"the separator must be one character such as ';', or 'tab' or 'space', not {separator!r}")
    return separator


def likely_separator(lines: list[str]) -> str:
    """The one that cuts the lines most evenly, and leaves the fewest other separators inside cells."""
    if not (lines := [line for line in lines if line.strip()][:_JUDGED_LINES]):
        return NO_SEPARATOR
    lines = [line for line in lines if not line.startswith("# ")] or lines
    if (
        len(lines) > 1
        and not re.search(r"[\t;|,]", lines[0])
        and not is_value(lines[0])
        and all(map(is_value, lines[1:]))
    ):
        return NO_SEPARATOR  # a name over 1,5 or 1 200
    scores = {mark: _score(_split(lines, mark)) for mark in _USUAL if any(mark in line for line in lines)}
    if "," in scores and "," not in lines[0] and not any(re.search(r",\S|, [-\d]", line) for line in lines):
        scores[","] = 0  # a name over sentences
    if "，" in scores:  # in Chinese prose it is only a comma
        scores["，"] = scores["，"] - 0.1 if "，" in lines[0] and scores["，"] > 1.7 else 0
    if max(scores.values(), default=0) < 1.9 and _could_be_aligned(rows := split_aligned(lines), lines):
        scores[SPACES] = _score(rows) - 0.05
    best = max(scores, key=scores.__getitem__, default=NO_SEPARATOR)
    return best if scores.get(best, 0) > 0 else NO_SEPARATOR


def _split(lines: list[str], separator: str) -> list[Row]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line.split(separator) for line in lines]


def _score(rows: list[Row]) -> float:
    split = [index for index, row in enumerate(rows) if len(row) > 1]
    if not split:
        return 0
    core = rows[split[0] : split[-1] + 1]  # without titles and notes
    uses = max(Counter(len(rows[index]) for index in split).values())
    # Under a lone first cell, only a regular block is a table; a few scattered commas are prose.
    if split[0] and (uses < 2 or uses < 0.6 * len(core) or 3 * len(core) < len(rows)):
        return 0
    cells = [cell for row in core[:30] for cell in row[:100]]
    left_over = sum(bool(_LEFT_OVER.search(cell[:200])) and not is_value(cell) for cell in cells) / len(cells)
    return (uses + len(split)) / len(core) - left_over - 0.1 * (1 - len(core) / len(rows))


def _could_be_aligned(rows: list[Row], lines: list[str]) -> bool:
    """Names, addresses and sentences have spaces too."""
    width, uses = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or uses < 0.6 * len(rows):
        return False
    full = [row for row in rows if len(row) == width]
    padded = 2 * sum("  " in line.strip() for line in lines) > len(lines)
    numeric = any(all(map(is_value, column[1:][:3])) for column in zip(*full, strict=True)) and len(full) > 1
    headed = len(rows[0]) == width or (len(rows[0]) == width - 1 > 1) or not any(map(is_value, full[0]))
    if padded or all(map(is_value, full[-1])):
        return True
    return headed and (numeric or (width > 2 and uses == len(rows) > 3))
