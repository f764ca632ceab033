"""The n-grams of texts, hashed into buckets (Weinberger et al., 2009).

A token is a run of letters and digits, or else one character: a Chinese or Japanese one, or a sign. The n-grams are the
tokens, their pairs, and triples of Chinese characters, so Chinese needs no segmenter. "Subwords" are the runs of three
to five characters within a word and its ends, with all digits alike. Stored models depend on every detail of this.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.random import draw
from fivefold.core.spans import Int32s, Int64s, UInt32s

N_BUCKETS = 2**22
MOST_A_CHARACTER = 5  # n-grams

_SPACE, _LETTER, _IDEOGRAPH, _SIGN = range(4)


class Texts(NamedTuple):
    """Row i is the code points from starts[i] to stops[i]. Rows may share them."""

    characters: UInt32s
    starts: Int64s
    stops: Int64s

    def of_rows(self, rows: slice | NDArray[np.intp]) -> "Texts":
        return Texts(self.characters, self.starts[rows], self.stops[rows])

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        offsets = np.cumsum([0, *(len(part.characters) for part in parts)])
        characters, *ends = zip(*parts, strict=True)
        starts, stops = (np.concatenate(list(map(np.add, side, offsets))) for side in ends)
        return cls(np.concatenate(characters), starts, stops)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.stops - self.starts


@inline
def _class_of(point: int) -> int:
    """By fixed ranges, and not by Unicode's tables, which change with Python's version."""
    if point < 0xC0:
        is_letter = 97 <= (point | 32) <= 122 or 48 <= point <= 57
        return _LETTER if is_letter else _SPACE if point <= 32 or 0x7F <= point <= 0xA0 else _SIGN
    if 0x3040 <= point < 0xA000 or 0xF900 <= point < 0xFB00 or 0x20000 <= point < 0x40000:
        return _IDEOGRAPH
    return _SIGN if 0x2000 <= point < 0x3040 or 0xFE00 <= point < 0xFE70 or 0x1F000 <= point < 0x20000 else _LETTER


@inline
def _add_subwords(word: UInt32s, buckets: Int32s, count: int) -> int:
    for first in range(-1, len(word) - 1):
        digest = 1
        for place in range(first, min(first + 5, len(word) + 1)):
            point = int(word[place]) if 0 <= place < len(word) else 32
            digest = draw(digest, 48 if 48 <= point <= 57 else point)
            if place - first >= 2:
                buckets[count] = digest & (N_BUCKETS - 1)
                count += 1
    return count


@kernel
def hash_ngrams(texts: Texts, subwords: bool, buckets: Int32s, ends: Int64s) -> None:
    """Write each row's buckets, repeats included, and where they end. A character may need MOST_A_CHARACTER places."""
    count = 0
    for row in range(len(texts.starts)):
        text = texts.characters[texts.starts[row] : texts.stops[row]]
        at = last = last_pair = ideographs = 0
        while at < len(text):
            first, kind, token = at, _class_of(text[at]), draw(0, text[at])
            at += 1
            if kind == _SPACE:
                continue
            while kind == _LETTER and at < len(text) and _class_of(text[at]) == _LETTER:
                token, at = draw(token, text[at]), at + 1
            ideographs = ideographs + 1 if kind == _IDEOGRAPH else 0
            pair = draw(last + 2, token)  # the first token pairs with the start
            buckets[count], buckets[count + 1] = token & (N_BUCKETS - 1), pair & (N_BUCKETS - 1)
            count += 2
            if ideographs >= 3:
                buckets[count] = draw(last_pair, token) & (N_BUCKETS - 1)
                count += 1
            elif subwords and kind == _LETTER:
                count = _add_subwords(text[first:at], buckets, count)
            last, last_pair = token, pair
        ends[row] = count


@kernel
def count_rows(buckets: Int32s, ends: Int64s, first_row: int, tallies: Int32s) -> None:
    """For each bucket `tallies` holds the number of rows that have it, and then the last of them plus one."""
    start = 0
    for row in range(len(ends)):
        for place in range(start, ends[row]):
            at = 2 * buckets[place]
            tallies[at] += tallies[at + 1] != first_row + row + 1
            tallies[at + 1] = first_row + row + 1
        start = ends[row]


@kernel
def keep_known(buckets: Int32s, ends: Int64s, columns: Int32s, last_rows: Int32s) -> None:
    """In place, turn buckets into columns, each once a row. `columns` holds a bucket's column plus one, or 0."""
    start = count = 0
    for row in range(len(ends)):
        last_rows[0] = row + 1
        for place in range(start, ends[row]):
            column = columns[buckets[place]]
            buckets[count] = column - 1
            count += last_rows[column] != row + 1
            last_rows[column] = row + 1
        start, ends[row] = ends[row], count
