"""Warnings, sorted under plain headings and put into the page's language.

A warning is an English string, and model files keep it as one. So `cautions.toml` knows each by its sentence. A test
reads the source and fails on a sentence that is missing there; one that slips through is shown in English, and marked.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from fivefold.report.page.blocks import Caution
from fivefold.report.page.language import Language, read_toml

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# By the name of a hole, less its digits. `rest` is a sentence of the catalogue, and `parts` several of them.
_HOLES = {
    "name": _QUOTED,
    "names": rf"{_QUOTED}(?:(?:, | / |, and ){_QUOTED})*(?:,? and [\d,]+ more)?",
    "n": r"[-+]?(?:\d(?:[\d,.]*\d)?(?:e[-+]?\d+)?%?|inf)",
    "word": r"[\w-]+",
    "text": r".+?",
    "rest": r".+",
    "parts": r".+?",
}
_MOST_LINES = 12  # under one heading


class _Sentence(NamedTuple):
    pattern: re.Pattern[str]
    chinese: str
    topic: str | None  # None: that of its `rest`


class _Reading(NamedTuple):
    chinese: str
    topic: str | None


@cache
def _sentences() -> list[_Sentence]:
    entries = read_toml("cautions.toml")["sentences"]
    return [_Sentence(_pattern(entry["en"]), entry["zh"], entry.get("topic")) for entry in entries]


def _pattern(template: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{\w+\})", template)
    pieces[::2] = [re.escape(piece).replace(r"\(s\)", "s?") for piece in pieces[::2]]
    pieces[1::2] = [f"(?P<{hole[1:-1]}>{_HOLES[_kind(hole[1:-1])]})" for hole in pieces[1::2]]
    return re.compile("".join(pieces), re.DOTALL)


def _kind(hole: str) -> str:
    return hole.rstrip("0123456789")


def _read(english: str) -> _Reading | None:
    for sentence in _sentences():
        if not (found := sentence.pattern.fullmatch(english)):
            continue
        holes = {hole: it for hole, text in found.groupdict().items() if (it := _filling(_kind(hole), text))}
        if len(holes) == len(found.groupdict()):
            topic = sentence.topic or (holes["rest"].topic if "rest" in holes else None)
            return _Reading(sentence.chinese.format(**{hole: it.chinese for hole, it in holes.items()}), topic)
    return None


def _filling(kind: str, text: str) -> _Reading | None:
    if kind == "rest":
        return _read(text)
    if kind == "parts":
        parts = [_read(part) for _, part in re.findall(rf"(^|, and |, )((?:{_QUOTED}|, like|(?!, ).)+)", text)]
        return _Reading("；".join(part.chinese for part in parts if part), None) if all(parts) else None
    if kind in ("name", "names"):
        text = re.sub(rf"({_QUOTED})|,? and ([\d,]+) more|, and |, ", _in_chinese_list, text)
    return _Reading(text, None)


def _in_chinese_list(found: re.Match[str]) -> str:
    if found[1]:
        return f"“{found[1][1:-1]}”"
    return f"及另外 {found[2]} 个" if found[2] else "、"


def in_chinese(warning: str) -> str | None:
    return reading.chinese if (reading := _read(warning)) else None


def topic_of(warning: str) -> str:
    if (reading := _read(warning)) and reading.topic:
        return reading.topic
    own_words, topics = re.sub(_QUOTED, "", warning), read_toml("cautions.toml")["topics"]
    return next((name for name, topic in topics.items() if "cue" in topic and topic["cue"] in own_words), "other")


def cautions_of(
    warnings: list[str], say: Language, ours: Iterable[tuple[str, str]] = (), n_new: int | None = None
) -> list[Caution]:
    """The gravest first. With `n_new`, so many warnings are of the rows at hand, and the rest are from training."""
    topics = read_toml("cautions.toml")["topics"]
    lines: dict[str, list[str]] = {name: [] for name in topics}
    for topic, line in ours:
        lines[topic].append(line)
    for at, warning in enumerate(warnings):
        if say.code == "en":
            line = f"{warning[:1].upper()}{warning[1:].rstrip('.')}."
        else:
            line = f"{chinese}。" if (chinese := in_chinese(warning)) else say("untranslated", text=warning)
        lines[topic_of(warning)].append(line if n_new is None or at < n_new else say("from-training", text=line))
    for told in lines.values():
        if len(told) > _MOST_LINES:
            told[_MOST_LINES - 1 :] = [say("more-warnings", n=len(told) - _MOST_LINES + 1)]
    return [
        Caution(topics[name][say.code], topics[name].get("grave", False), told) for name, told in lines.items() if told
    ]
