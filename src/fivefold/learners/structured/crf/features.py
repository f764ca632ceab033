"""From tokens to numbered features: those that the user gives, or built-in ones for plain words."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.spans import Float64s, Int32s, Int64s
from fivefold.learners.structured.sequences import starts_of

_SHAPES = {"Lu": "A", "Ll": "a", "Lo": "字", "Nd": "0"}
_NUMERALS = frozenset("〇零一二两三四五六七八九十百千万亿")
_EDGE = "\n"


class Sentences(NamedTuple):
    starts: Int64s  # of each sentence's tokens
    firsts: Int64s  # of each token's features
    features: Int32s  # -1 for one that the model has not seen
    values: Float64s


class _Word(NamedTuple):
    plain: str
    shape: str
    own: list[str]


@lru_cache(2**16)
def _word(token: str) -> _Word:
    """A Chinese character means about as much as an English affix, so each is a feature wherever it stands."""
    token = unicodedata.normalize("NFKC", token)
    kinds = "".join("数" if one in _NUMERALS else _SHAPES.get(unicodedata.category(one), one) for one in token)
    plain, shape = token.lower(), re.sub(r"(.)\1+", r"\1", kinds)
    own = ["bias", f"word={plain}", f"shape={shape}", f"length={min(len(plain), 6)}"]
    for size in range(1, min(len(plain), 3 if "字" in shape else 5)):
        own += [f"prefix={plain[:size]}", f"suffix={plain[-size:]}"]
    if "字" in shape:
        own += [f"holds={one}" for one in dict.fromkeys(plain)] + ["doubled"] * (len(set(plain)) < len(plain))
    return _Word(plain, shape, own)


def word_features(tokens: list[str]) -> Iterator[list[str]]:
    """Changing these changes what a stored chain computes, and so needs a new version of it."""
    words = list(map(_word, [_EDGE, _EDGE, *tokens, _EDGE, _EDGE]))
    for far, before, word, after, beyond in zip(*(words[shift:] for shift in range(5)), strict=False):
        yield [
            *word.own,
            f"word-2={far.plain}",
            f"word-1={before.plain}",
            f"word+1={after.plain}",
            f"word+2={beyond.plain}",
            f"pair-1={before.plain} {word.plain}",
            f"pair+1={word.plain} {after.plain}",
            f"shapes={before.shape} {word.shape} {after.shape}",
            f"end-1={before.plain[-1 if '字' in before.shape else -3 :]}",
            f"end+1={after.plain[-1 if '字' in after.shape else -3 :]}",
        ]


def _add_features(token: Any, prefix: str, names: list[str], values: list[float]) -> None:
    """As in CRFsuite: a text is a feature of its own, a number is a weight, and dicts and lists may nest."""
    if isinstance(token, Mapping):
        for key, value in token.items():
            if isinstance(value, str):
                names.append(f"{prefix}{key}:{value}")
                values.append(1.0)
            elif isinstance(value, int | float | np.number | np.bool_):
                names.append(f"{prefix}{key}")
                values.append(float(value))
            elif value is not None:
                _add_features(value, f"{prefix}{key}:", names, values)
    elif isinstance(token, list | tuple | set | frozenset):
        names.extend(f"{prefix}{name}" for name in (sorted(token) if isinstance(token, set | frozenset) else token))
        values.extend(repeat(1.0, len(token)))
    else:
        raise InputError(
            f"a token must be a word, a dict of features or a list of them, the same throughout; not {token!r:.60}"
        )


def are_words(X: list[list[Any]]) -> bool:
    return isinstance(next((sentence[0] for sentence in X if sentence), ""), str)


def encoded(X: list[list[Any]], number: Callable[[list[str]], Any]) -> Sentences:
    """`number` turns all the features' names into their numbers."""
    names, values, firsts, has_words = list[str](), list[float](), [0], are_words(X)
    for at, sentence in enumerate(X):
        if has_words and not all(isinstance(token, str) for token in sentence):
            raise InputError(f"X[{at}] mixes words with other things; give texts throughout, or dicts of features")
        for token in word_features(sentence) if has_words else sentence:
            if has_words:
                names.extend(token)
            else:
                _add_features(token, "", names, values)
            firsts.append(len(names))
    weights = np.ones(len(names)) if has_words else np.array(values, np.float64)
    if (is_bad := ~(np.abs(weights) < 1e100)).any():
        raise InputError(f"feature {names[is_bad.argmax()]!r} has the value {weights[is_bad.argmax()]}; leave it out")
    return Sentences(
        starts_of(X), np.array(firsts, np.int64), np.fromiter(number(names), np.int32, len(names)), weights
    )
