"""Training on several targets, or on a column of tag lists: the whole search for each in turn, with one test part."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from fivefold.base.columns import Table, list_some
from fivefold.core import deadline
from fivefold.core.errors import InputError, Warn
from fivefold.data import sequences
from fivefold.data.profiling.target import is_regression
from fivefold.data.reading import table_to_learn
from fivefold.data.sampling import Rows, rows_of
from fivefold.data.sources import Reader, TrainingTable
from fivefold.model.special.structured import StructuredModel
from fivefold.model.special.vectors import VectorModel
from fivefold.model.trained import Model
from fivefold.search.interruption import learners_warnings
from fivefold.search.options import METRICS_OF_LABEL_SETS
from fivefold.search.request import Request, about_the_test, set_up, splitter_for
from fivefold.search.structured.contest import told
from fivefold.search.training import run_search

_log = logging.getLogger(__name__)

MOST_TARGETS = 300

_FEWEST_ROWS_OF_A_TAG = 3
_SHARE_FOR_THE_SEARCHES = 0.93
_SECONDS_FOR_A_SEARCH = 1.0  # with less, a target gets one trial of two folds


def train_vector(
    request: Request, end: float, opened: TrainingTable | None = None, held_back: Sequence[str] = ()
) -> tuple[StructuredModel, bool]:
    notes, options = list(held_back), request.read_options
    several = request.target if isinstance(request.target, list) else None
    names = several or [request.target or "label"]
    if opened:
        table, reader = opened.table, opened.reader
    else:
        as_written = [*filter(None, [request.group]), *([] if several else names)]
        table, spellings = table_to_learn(request.data, options, target=names, as_written=as_written, warn=notes.append)
        reader = Reader(spellings)
    if request.target is None and not table.has(names[0]):
        raise InputError("name the column of tags with --target, or repeat that for several columns")
    names = [column.name for column in table.select(names, "target")]
    if several and request.metric in METRICS_OF_LABEL_SETS:
        _require_labels(table, names, request)
    separator = None if several else sequences.separator_of_tags(table.select(names)[0])
    targets = {name: name for name in names}
    if separator:
        table, targets = _with_tag_columns(table, names[0], separator, notes.append)
    if len(targets) > MOST_TARGETS:
        raise InputError(
            f"there are {len(targets):,} targets or tags, and the limit is {MOST_TARGETS}; keep the common ones"
        )
    everything = np.arange(table.n_rows)
    splitter = splitter_for(table, np.zeros(table.n_rows, np.intp), everything, request)
    held_out = splitter.hold_out(everything, request.share_to_test).held_out
    test = rows_of(table, held_out)
    if request.test is not None:
        with about_the_test():
            (test := reader.read(request.test, options, warn=notes.append)).select(names, "target")
    data, ignored = TrainingTable(table, "", reader, {}), [*request.ignore, *names, *targets.values()]
    models, was_interrupted = _search_each(replace(request, ignore=ignored), data, targets, held_out, end, notes)
    model = VectorModel(
        target=names if several else names[0], rows=table.n_rows, models=models, _reader=reader, _separator=separator
    )
    if test.n_rows:
        tested = {name: replace(one, _predictor=one._evidence.tested) for name, one in models.items() if one._evidence}
        model.test = replace(model, models=tested)._scores(test, lambda note: notes.append(f"in the test data, {note}"))
    first = next(iter(models))
    chosen = request.metric if request.metric in METRICS_OF_LABEL_SETS else "hamming_loss"
    model.metric = str(chosen) if model.task == "multilabel" else f"{first}.{models[first].metric}"
    model.leaderboard = [_best_of(name, one) for name, one in models.items()]
    return told(model, notes), was_interrupted


def _require_labels(table: Table, names: list[str], request: Request) -> None:
    task = None if request.task == "multilabel" else request.task
    if numbers := [column.name for column in table.select(names) if is_regression(column, task, None)]:
        raise InputError(
            f"--metric {request.metric} is for targets of classes, unlike {list_some(numbers)}; leave it out, and each "
            "target gets its own"
        )


def _with_tag_columns(table: Table, name: str, separator: str, warn: Warn) -> tuple[Table, dict[str, str]]:
    """And each tag's column, which says whether a row has it."""
    rows = list(map(set, sequences.tag_lists(table.select([name])[0], separator)))
    counts = Counter(tag for row in rows for tag in row)
    usable = sorted(tag for tag, count in counts.items() if _FEWEST_ROWS_OF_A_TAG <= count < len(rows))
    if len(usable) < 2:
        raise InputError(
            f"target {name!r} has fewer than two tags that {_FEWEST_ROWS_OF_A_TAG} rows or more have and some lack; "
            "write each cell as a,b"
        )
    if len(usable) < len(counts):
        warn(
            f"target {name!r}: {list_some(sorted(counts.keys() - usable))} are in every row "
            f"or in under {_FEWEST_ROWS_OF_A_TAG}, and are never predicted"
        )
    columns = {tag: f"{name}: {tag}" for tag in usable}
    flags = {
        column: np.array([tag in row for row in rows]) for tag, column in list(columns.items())[: MOST_TARGETS + 1]
    }
    return sequences.with_columns(table, flags), columns


def _search_each(
    request: Request, data: TrainingTable, targets: dict[str, str], held_out: Rows, end: float, notes: list[str]
) -> tuple[dict[str, Model], bool]:
    models, was_interrupted, said = dict[str, Model](), False, dict[str, list[str]]()
    shared: dict[str, Any] = {"test": None, "holdout": 0, "checkpoint": None, "held_out": held_out}
    shared |= {
        "task": "binary" if request.task == "multilabel" else request.task,
        "metric": METRICS_OF_LABEL_SETS.get(request.metric or "", request.metric),
    }
    for name, column in targets.items():
        seconds = _SHARE_FOR_THE_SEARCHES * (end - deadline.now()) / (len(targets) - len(models))
        budget: dict[str, Any] = {"time": None if math.isinf(seconds) else max(seconds, _SECONDS_FOR_A_SEARCH)}
        if was_interrupted or seconds < _SECONDS_FOR_A_SEARCH:
            budget |= {"trials": 1, "folds": 2}
            notes.append("there was time for only one trial of some targets; raise --time")
        own, own_notes = (
            replace(request, data=data._replace(target=column), target=column, **shared, **budget),
            list[str](),
        )
        with _quiet_searches(), learners_warnings():
            its_end = deadline.now() + own.seconds
            model, stopped, _ = run_search(own, set_up(own, own_notes.append), its_end, own_notes)
        models[name], was_interrupted, best = model, was_interrupted or stopped, _best_of(name, model)
        for note in model.warnings:
            said.setdefault(note, []).append(name)
        _log.info(
            f"{len(models):>5} of {len(targets)}  {name}: {best['name']}, {model.metric} {best['score'] or 0:.5g}"
        )
    notes += [note if len(of) == len(targets) else f"for {list_some(of, 3)}: {note}" for note, of in said.items()]
    return models, was_interrupted


def _best_of(name: str, model: Model) -> dict[str, Any]:
    score = (model.ensemble or model.leaderboard[0])["score"]
    seconds = sum(trial["seconds"] for trial in model.leaderboard)
    return {
        "target": name,
        "name": model._name,
        "metric": model.metric,
        "score": score,
        "seconds": round(seconds, 3),
        "error": None,
    }


@contextmanager
def _quiet_searches() -> Iterator[None]:
    logger = logging.getLogger("fivefold.search")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
