"""Splitting lines whose cells are divided by spaces."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from fivefold.data.formats.header import Row, is_value

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_GAP = re.compile(r"\s{2,}|\t")


def split_aligned(lines: list[str]) -> list[Row]:
    """At every space, if the rows then agree; else at wide gaps; else where every line has a space."""
    ways: list[Callable[[list[str]], list[Row]]] = [_at_spaces, _at_gaps, _at_gutters]
    for way in ways:
        rows = way(lines)
        if _are_even(rows):
            return rows
    return _at_spaces(lines)


def _are_even(rows: list[Row]) -> bool:
    """Whether all rows have one width, but for lines of words above and below them."""
    rows = [row for row in rows if row]
    widths = [len(row) for row in rows]
    usual = Counter(reversed(widths)).most_common(1)[0][0] if rows else 0
    if usual < 2:
        return False
    first, last = widths.index(usual), len(widths) - widths[::-1].index(usual)
    if first and widths[first - 1] > usual and any(map(is_value, rows[first])):
        return False  # names with spaces in them
    last_is_value = is_value(rows[last - 1][-1])
    stray_data = any(len(row) > 1 and is_value(row[-1]) == last_is_value for row in rows[last : last + 1])
    stray_data |= any(len(row) > 1 and is_value(row[-1]) for row in rows[1:first])
    return set(widths[first:last]) == {usual} and not stray_data


def _at_spaces(lines: list[str]) -> list[Row]:
    return [
        [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)] if '"' in line else line.split()
        for line in lines
    ]


def _at_gaps(lines: list[str]) -> list[Row]:
    return [_GAP.split(line.strip()) if line.strip() else [] for line in lines]


def _at_gutters(lines: list[str]) -> list[Row]:
    spaced = [line for line in lines if "  " in line]
    longest = max(map(len, spaced), default=0)
    if 2 * len(spaced) < len(lines) or longest * len(spaced) > 4 * sum(map(len, spaced)):
        return []
    inked = np.zeros(longest + 2, bool)
    for start in range(0, len(spaced), 10_000):
        characters = np.array(spaced[start : start + 10_000], f"U{longest}").view(np.uint32).reshape(-1, longest)
        inked[1:-1] |= (characters > ord(" ")).any(axis=0)
    starts = np.flatnonzero(inked[1:] & ~inked[:-1]).tolist()
    if not starts:  # only control characters
        return []
    # A single space may lie inside cells. It does if the first line has nothing on the side away from the alignment.
    named = [bool(spaced[0][start:stop].strip()) for start, stop in zip(starts, [*starts[1:], None], strict=True)]
    side = -1 if spaced[0].startswith(" ") else 0
    cuts = [0, *(start for k, start in enumerate(starts) if k and (named[k + side] or not inked[start - 1]))]
    spans = list(zip(cuts, [*cuts[1:], None], strict=True))

    def split(line: str) -> Row:
        if any(line[cut - 1 : cut].strip() for cut in cuts[1:]):
            return [line.strip()]
        return [line[start:stop].strip() for start, stop in spans]

    return [split(line) if line.strip() else [] for line in lines]
