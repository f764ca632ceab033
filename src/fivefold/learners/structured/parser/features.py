"""The features of an arc, of two siblings, and of an arc's label (McDonald, Crammer and Pereira, 2005).

A sentence starts with its root. A feature is hashed to its place among the weights.
Changing any of this changes what a stored scorer computes, and so needs a new version of it.
"""

import re
import unicodedata
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

from fivefold.core.kernel import inline, subkernel
from fivefold.core.random import draw
from fivefold.core.simd import lowest_one
from fivefold.core.spans import Int32s, Int64s

MOST_TAGS, RARE_TAG, EDGE_TAG, ROOT_TAG, N_TAG_CODES = 61, 61, 62, 63, 64
MOST_LABELS = 256
MOST_FEATURES = 256  # of one arc
_PRIME = 0x2545F4914F6CDD1D


class Words(NamedTuple):
    forms: Int64s  # these three are from `word_codes`
    ends: Int64s
    beginnings: Int64s
    tags: Int64s


@inline
def words_between(words: Words, first: int, end: int) -> Words:
    return Words(words.forms[first:end], words.ends[first:end], words.beginnings[first:end], words.tags[first:end])


@lru_cache(2**16)
def word_codes(token: str) -> tuple[int, ...]:
    """Of the word, its end and its start: a character of Chinese, or three letters."""
    word = re.sub(r"\d", "0", unicodedata.normalize("NFKC", token).lower())
    size = 1 if word >= "\u2e80" else 3
    return tuple(zlib.crc32(part.encode(errors="replace")) for part in (word, word[-size:], word[:size]))


@inline
def _key(template: int, a: int, b: int, c: int, d: int) -> int:
    return draw((((template * _PRIME + a) * _PRIME + b) * _PRIME + c) * _PRIME + d, 0)


@inline
def _tag(words: Any, at: int) -> int:
    return words.tags[at] if 0 < at < len(words.tags) else EDGE_TAG


@inline
def _reach(first: int, second: int) -> int:
    distance = abs(first - second)
    return distance if distance <= 4 else 5 if distance <= 7 else 6 if distance <= 12 else 7


@inline
def _placed(out: Any, count: int, rightward: bool, reach: int, mask: int) -> int:
    """Each key counts with the direction, and with that and the distance too, which is next to it in memory."""
    for at in range(count):
        out[at] = (out[at] + 8 * rightward) & mask
        out[count + at] = out[at] + reach
    return 2 * count


@subkernel
def _pair_keys(words: Words, head: int, child: int, out: Int64s) -> int:
    """Of the head and the child: the word, its tag, the tags to its left and right, and the previous and next words."""
    hw, ht, cw, ct = words.forms[head], words.tags[head], words.forms[child], words.tags[child]
    hl, hr, cl, cr = _tag(words, head - 1), _tag(words, head + 1), _tag(words, child - 1), _tag(words, child + 1)
    last = len(words.tags) - 1
    hp, hn = words.forms[max(head - 1, 0)], words.forms[min(head + 1, last)]
    cp, cn = words.forms[max(child - 1, 0)], words.forms[min(child + 1, last)]
    parts = (
        (hw, ht, 0, 0), (ht, 0, 0, 0), (cw, ct, 0, 0), (ct, 0, 0, 0), (ht, ct, 0, 0),
        (hw, cw, 0, 0), (hw, ht, ct, 0), (ht, cw, ct, 0),
        (words.ends[head], ht, ct, 0), (words.ends[child], ht, ct, 0),
        (words.beginnings[head], ht, ct, 0), (words.beginnings[child], ht, ct, 0),
        (ht, hr, cl, ct), (ht, hl, cl, ct), (ht, hr, cr, ct), (ht, hl, cr, ct),
        (ht, hl, ct, 0), (ht, hr, ct, 0), (ht, cl, ct, 0), (ht, cr, ct, 0),
        (cp, ht, ct, 0), (cn, ht, ct, 0), (hp, ht, ct, 0), (hn, ht, ct, 0), (cp, hw, ct, 0), (hp, cp, ht, ct),
        (ht, ct, cl, _tag(words, child - 2)), (ht, ct, cr, _tag(words, child + 2)),
    )  # fmt: skip
    for template in range(len(parts)):
        a, b, c, d = parts[template]
        out[template] = _key(template, a, b, c, d)
    return len(parts)


@subkernel
def arc_features(words: Words, head: int, child: int, mask: int, out: Int64s) -> int:
    """Writes their places, and returns how many. Each tag between the two words is a feature."""
    count, between = _pair_keys(words, head, child, out), 0
    for at in range(min(head, child) + 1, max(head, child)):
        between |= 1 << words.tags[at]
    while between:
        out[count] = _key(50, words.tags[head], words.tags[child], lowest_one(between), 0)
        count, between = count + 1, between & (between - 1)
    return _placed(out, count, head < child, _reach(head, child), mask)


@subkernel
def sibling_features(words: Words, inner: int, child: int, is_first: bool, mask: int, out: Int64s) -> int:
    """`inner` is the last child of the same head on that side; or for the first, the head itself."""
    iw, it, cw, ct = words.forms[inner], words.tags[inner], words.forms[child], words.tags[child]
    template = 60 + 10 * is_first
    out[0], out[1] = _key(template, it, ct, 0, 0), _key(template + 1, iw, cw, 0, 0)
    out[2], out[3] = _key(template + 2, iw, ct, 0, 0), _key(template + 3, it, cw, 0, 0)
    return _placed(out, 4, inner < child, _reach(inner, child), mask)


@inline
def triple(head_tag: int, inner_tag: int, child_tag: int, rightward: bool) -> int:
    """The place of three tags among the dense weights of siblings."""
    return ((head_tag * N_TAG_CODES + child_tag) * 2 + rightward) * N_TAG_CODES + inner_tag


@subkernel
def label_features(words: Words, heads: Int32s, child: int, mask: int, out: Int64s) -> int:
    """The child's own children and its siblings count too. Each label adds its number to a place."""
    head = heads[child]
    count, ht, ct = _pair_keys(words, head, child, out), words.tags[head], words.tags[child]
    out[count] = _key(80, ht, ct, _reach(head, child), 0)
    out[count + 1] = _key(81, ht, ct, words.tags[heads[head]] if head else EDGE_TAG, 0)
    count += 2
    for other in range(1, len(words.tags)):
        kin = 1 if heads[other] == child else 2 if heads[other] == head and other != child else 0
        if kin and count + 2 <= len(out):
            side = 2 * (other < child) + (other < head)
            out[count], out[count + 1] = (
                _key(82, kin, ct, words.forms[other], side),
                _key(83 + side, kin, ct, words.tags[other], ht),
            )
            count += 2
    for at in range(count):
        out[at] = draw(out[at], head < child) & mask
    return count
