"""Sentences, pairs of sequences and lists of tags, from files and tables as people keep them."""

import ast
import json
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np

from fivefold.base import cells
from fivefold.base.columns import Column, Table, quote
from fivefold.core.errors import InputError
from fivefold.data import conll
from fivefold.data.formats.names import format_by_name
from fivefold.data.options import ReadOptions
from fivefold.learners.structured.sentence import Sentence

_CONLLU = re.compile(r"\.conllu(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_COLUMNS = re.compile(r"\.(conll[0-9]*|bio|iob2?|bmes|bioes)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_LEXICON = re.compile(r"\.(dict|dic|lex)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_BRACKETED = re.compile(r"\s*(?:set(?=\(\)))?[\[({]([^][(){}]*)[])}]\s*")
TAG_SEPARATORS = "[,;|，；、\n]"


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_list(rows: Any) -> bool:
    """Of sequences, and not of records: a Series or a flat array is one too."""
    return len(getattr(rows, "shape", ())) == 1 or (
        isinstance(rows, list | tuple) and not (rows and isinstance(rows[0], dict))
    )


def named_as_conllu(path: Any) -> bool:
    return bool(_CONLLU.search(os.fspath(path)))


def named_as_columns(path: Any) -> bool:
    return bool(_COLUMNS.search(os.fspath(path)))


def named_as_lexicon(path: Any) -> bool:
    return bool(_LEXICON.search(os.fspath(path)))


def is_read_as_text(source: Any, options: ReadOptions) -> bool:
    """A path that neither its name nor the options show to be a table. A .tsv or a .json file may be either."""
    if not is_path(source) or options.format or options.header:
        return False
    is_spaced = options.separator in (None, "tab", "space", "\t", "\\t", " ")
    return is_spaced and (format_by_name(name := os.fspath(source)) in (None, "json") or ".tsv" in name.lower())


def has_header(text: str, name: str, path: Any) -> bool:
    """Whether it is JSON rows, or a table whose first line names this column."""
    if named_as_columns(path) or named_as_lexicon(path) or conll.heading_of(text) or _starts_as_json_list(text):
        return False
    first = [cell.strip(' "').lower() for cell in re.split("[,;\t]", conll.lines_of(text.lstrip()[:10_000])[0])]
    return (
        name.lower() in first or bool(re.match(r'\s*(\[\s*)?\{\s*"', text)) or format_by_name(os.fspath(path)) == "json"
    )


def _starts_as_json_list(text: str) -> bool:
    return bool(re.match(r'\s*\[\s*(\[\s*\]\s*,\s*)*(\[\s*)?"([^"\\\n]|\\.)*"\s*[],]', text))


def json_lists(text: str, path: Any) -> list[Any] | None:
    """The texts or the lists in one JSON list; or the list on each line."""
    if not _starts_as_json_list(text):
        return None
    lines, number = conll.lines_of(text), 0
    try:
        if not re.search(r"\.(jsonl|ndjson)", os.fspath(path).lower()) and not re.search(r"\]\s*[\r\n]\s*\[", text):
            return json.loads(text)
        rows = []
        for number, line in enumerate(lines):  # noqa: B007 (the refusal needs it)
            rows += [json.loads(line)] if line.strip() else []
        return rows
    except json.JSONDecodeError as error:
        raise InputError(f"line {number + error.lineno:,} is not JSON ({error.msg}); correct it") from None


def sentences_in(
    text: str, name: Any, known_tags: Collection[str] | None, split: Callable[[str], list[str]]
) -> list[Sentence]:
    """CoNLL-U or CoNLL's columns; or, for a model of `known_tags` to tag, a sentence a line."""
    if named_as_conllu(name) or conll.looks_like_conllu(text):
        return conll.conllu_sentences(text)
    lines = conll.lines_of(text.rstrip("\r\n")) if text.strip() else []
    start = [line.split() for line in lines[:2000]]
    telling = {tag for tag in known_tags or () if re.search(r"\w", tag)}  # a full stop may be a tag, and end a text
    are_tagged = 2 * sum(len(row) > 1 and row[-1] in telling for row in start) > sum(map(bool, start))
    are_tokens = [] in start and all(len(row) <= 1 and len(split("".join(row))) <= 1 for row in start)
    if known_tags is None or named_as_columns(name) or are_tagged or are_tokens:
        return conll.column_sentences(text)
    return [Sentence(split(line)) for line in lines]


def pairs_in(text: str, name: Any, needs_targets: bool, splits_at_spaces: bool) -> tuple[list[str], list[str]]:
    """On each line the source, a tab and its target; or a space, in a file without tabs.

    A lexicon marks variants as `word(2)`.
    """
    sources, targets, is_lexicon = [], [], named_as_lexicon(name)
    lines = conll.lines_of(text.rstrip("\r\n")) if text.strip() else []
    have_targets = needs_targets or 2 * sum(len(line.split()) > 1 for line in lines) > len(lines)
    splits_at_spaces &= is_lexicon or (have_targets and not re.search(r"\t *\S", text))
    for number, line in enumerate(lines, 1):
        if line.startswith(";;;") or (needs_targets and not line.strip()):
            continue
        line = line.partition(" # ")[0] if is_lexicon else line
        line = line.rstrip() if len(line.rstrip().split("\t")) > 1 or splits_at_spaces else line
        parts = line.split("\t") if "\t" in line or not splits_at_spaces else line.split(None, 1) or [""]
        if needs_targets and len(parts) != 2:
            raise InputError(f"line {number:,} ({quote(line)}) is not a source, a tab and its target; correct it")
        sources.append(re.sub(r"(?<=.)\([0-9]+\)$", "", parts[0].strip()) if is_lexicon else parts[0].strip())
        targets.append(parts[1].strip() if len(parts) > 1 else "")
    return sources, targets


def texts_or_lists(column: Column) -> list[Any]:
    """Each cell as a text or a list of texts. A list may be written out, as `["a", "b"]`."""

    def one(row: int, cell: Any) -> Any:
        if isinstance(cell, str) and re.fullmatch(r"""\s*\[\s*(['"].*|[-0-9, ]*)\]\s*""", cell, re.DOTALL):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                spaced = r"""(?<=['"])\s+(?=['"])""" if re.search("['\"]", cell) else r"(?<=[0-9])\s+(?=[-0-9])"
                cell = ast.literal_eval(cell.strip() if "," in cell else re.sub(spaced, ",", cell.strip()))
        if isinstance(cell, list | tuple | set | np.ndarray):
            if any(item is None or isinstance(item, list | dict) for item in cell):
                raise InputError(f"column {column.name!r}, row {row + 1}: a list must hold texts, and none missing")
            return [item if type(item) is str else cells.as_text(item) for item in cell]
        return cell if isinstance(cell, str) else "" if cells.is_missing(cell) else cells.as_text(cell)

    data = column.data
    return [one(row, cell) for row, cell in enumerate(data.to_list() if hasattr(data, "to_list") else data.tolist())]


def separator_of_tags(column: Column) -> str:
    """Spaces part tags only where nothing else does."""
    texts = [cell for cell in texts_or_lists(column) if isinstance(cell, str)]
    return r"\s" if any(texts) and not re.search(TAG_SEPARATORS, " ".join(texts)) else TAG_SEPARATORS


def tag_lists(column: Column, separator: str) -> list[list[str]]:
    """Brackets round a whole cell, as in [a, b] or {'a', 'b'}, are no part of its tags."""

    def split(cell: str) -> list[str]:
        if found := _BRACKETED.fullmatch(cell):
            return [tag.strip(" '\"") for tag in re.split(separator, found[1])]
        return re.split(separator, cell)

    rows = (split(cell) if isinstance(cell, str) else cell for cell in texts_or_lists(column))
    return [list(dict.fromkeys(filter(None, map(str.strip, row)))) for row in rows]


def with_columns(table: Table, columns: dict[str, Any]) -> Table:
    """These first, in place of any of the same names."""
    added = Table.of(columns)
    return Table([*added.columns, *(one for one in table.columns if one.name not in columns)], added.n_rows)
