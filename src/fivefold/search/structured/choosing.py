"""Whether a request is for a structured target, and which."""

import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fivefold.base.columns import Column
from fivefold.core.errors import InputError
from fivefold.data import conll, examples, sequences
from fivefold.data.files import is_stream
from fivefold.data.formats.names import format_by_name
from fivefold.data.formats.opening import as_utf8
from fivefold.data.formats.packing import unpacked
from fivefold.data.reading import content_of
from fivefold.data.sampling import part_of, some_rows
from fivefold.data.sources import TrainingTable
from fivefold.learners.structured.sentence import Sentence
from fivefold.search.options import STRUCTURED_TASKS
from fivefold.search.request import Request

_TRAINERS = {
    "multilabel": "vectors.train_vector",
    "ranking": "ranking.train_ranker",
    "tagging": "sequences.train_tagger",
    "parsing": "sequences.train_parser",
    "transduction": "sequences.train_transducer",
}
_TELLING_BYTES, _TELLING_ROWS = 200_000, 50
_OF_ANY = ("data", "target", "task", "time", "trials", "metric", "models", "folds", "holdout", "test", "seed")
_OF_TABLES = (*_OF_ANY, "group", "ignore")
_OPTIONS = {"multilabel": (*_OF_TABLES, "order_by", "weight", "grid", "positive", "cost"), "ranking": _OF_TABLES}


def structured_task(request: Request) -> str | None:
    """What is asked for; or, where no one column is named, what the data plainly is."""
    data, target = request.data, request.target
    if isinstance(target, list):
        if request.task in STRUCTURED_TASKS and request.task != "multilabel":
            raise InputError(f"--task {request.task} takes one --target")
        return "multilabel"
    if request.task is not None:
        return request.task if request.task in STRUCTURED_TASKS else None
    if isinstance(data, list) and data and isinstance(data[0], Sentence):
        return "tagging" if target or data[0].heads is None else "parsing"
    if not sequences.is_path(data) or examples.is_example(data) or data == "-":
        return None
    if sequences.named_as_conllu(data):
        return "parsing" if target is None else "tagging"
    return None if target is not None else _by_content(data)


def _by_content(path: Any) -> str | None:
    if sequences.named_as_columns(path):
        return "tagging"
    if sequences.named_as_lexicon(path):
        return "transduction"
    with suppress(InputError, OSError):  # the reader of tables will say what is wrong
        if format_by_name(str(path)) in (None, "svmlight") and not is_stream(Path(path).expanduser()):
            start = _start_of(path)
            if conll.looks_like_conllu(start):
                return "parsing"
            if re.search(r"^\s*[0-9.]+\s+qid:", start, re.MULTILINE):
                return "ranking"
            if re.search(r"^[0-9]+(,[0-9]+)+\s+[0-9]+:", start, re.MULTILINE):
                return "multilabel"
            has_spans = re.search(r"^\S+[ \t](.*[ \t])?[BI]-\w+[ \t]*\r?$", start, re.MULTILINE)
            if has_spans and re.search(r"\n\r?\n.", start):
                return "tagging"
    return None


def _start_of(path: Any) -> str:
    """Whole lines, so that no character is cut."""
    raw = unpacked(content_of(path))
    return as_utf8(raw if len(raw) <= _TELLING_BYTES else raw[:_TELLING_BYTES].rpartition(b"\n")[0], None)[0].decode()


def holds_tag_lists(opened: TrainingTable) -> bool:
    """Whether the target's cells are lists, and not texts. One with a tag for each token beside it is refused."""
    table, rows = opened.table, some_rows(opened.table.n_rows, _TELLING_ROWS)
    (target,) = table.select([opened.target], "target")
    if target.stored_as != "other":
        return False
    lengths = _lengths_of_lists(sample := part_of(target, rows))
    for other in table.columns if len(set(lengths)) > 1 and None not in lengths else ():
        if other is not target and other.stored_as == "other" and _lengths_of_lists(part_of(other, rows)) == lengths:
            raise InputError(
                f"target {target.name!r} has a tag for each item of {other.name!r}; to learn those, add --task tagging"
            )
    return any(isinstance(cell, list | tuple | set | np.ndarray) for cell in _cells(sample))


def _cells(column: Column) -> list[Any]:
    return column.data.to_list() if hasattr(column.data, "to_list") else column.data.tolist()


def _lengths_of_lists(column: Column) -> list[int | None]:
    with suppress(InputError):  # lists of lists are no tokens
        return [len(cell) if isinstance(cell, list) else None for cell in sequences.texts_or_lists(column)]
    return []


def train_structured(task: str, request: Request, end: float, *read: Any) -> tuple[Any, bool]:
    """The model, and whether Ctrl-C cut the search short. `read` is the table and its warnings, if it is open."""
    allowed = (*_OPTIONS.get(task, _OF_ANY), *request.reading, *["ignore"] * (task != "parsing"))
    if stray := [name for name in (*request.given(), *["resume"] * request.resume) if name not in allowed]:
        what = "several targets or tags" if task == "multilabel" else task
        raise InputError(f"--{stray[0].replace('_', '-')} does not apply to {what}; leave it out")
    module, name = _TRAINERS[task].split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)(request, end, *read)
