"""One category written in several ways."""

import re
import unicodedata
from collections import defaultdict

import numpy as np

from fivefold.base.cells import as_text
from fivefold.base.columns import Column, quote

# Marks between letters, a closing stop, and "province" or "city". Signs and digits are kept: `A-` is not `A`.
_DECORATION = re.compile(r"(?<=[^\W\d_])(?:[\s._'-]+(?=[^\W\d_])|[.。]$)|(?<=\w\w)[省市]$")
_MOST_LEVELS = 5000
_MOST_LEVELS_FOR_SLIPS = 100
_RARER = 20  # a slip of the hand is this much rarer than the word that was meant


def spellings(column: Column) -> str | None:
    values, codes = column.distinct
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    groups: dict[str, list[int]] = defaultdict(list)
    for level in np.argsort(-counts, kind="stable")[:_MOST_LEVELS].tolist():
        text = " ".join(unicodedata.normalize("NFKC", as_text(values[level])).casefold().split())
        groups[_DECORATION.sub("", text)].append(level)
    if len(groups) <= _MOST_LEVELS_FOR_SLIPS:
        sizes = {word: counts[group].sum() for word, group in groups.items() if word.isalpha() and word.isascii()}
        for word, size in sizes.items():
            commoner = (other for other in sizes if sizes[other] >= _RARER * size and other in groups)
            if meant := next((other for other in commoner if _is_slip(word, other)), None):
                groups[meant] += groups.pop(word)
    varied = [group for group in groups.values() if len(group) > 1]
    if not varied:
        return None
    shown = ", and ".join(" / ".join(quote(values[level]) for level in group[:4]) for group in varied[:3])
    more = f", and {len(varied) - 3:,} more" if len(varied) > 3 else ""
    return f"column {column.name!r} has several spellings of one category: {shown}{more}; unify them if they are one"


def _is_slip(word: str, meant: str) -> bool:
    """One letter dropped, added or swapped with the next. A changed letter is too often a word: Iceland, Ireland."""
    if len(meant) < 5 or word[0] != meant[0]:
        return False
    if len(word) == len(meant):
        return any(word[:at] + word[at + 1] + word[at] + word[at + 2 :] == meant for at in range(len(word) - 1))
    short, long = sorted((word, meant), key=len)
    return any(long[:at] + long[at + 1 :] == short for at in range(len(long)))
