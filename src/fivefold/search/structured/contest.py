"""The search over one learner's settings: validate each, test the best once, and fit it on every row."""

import logging
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.columns import Table
from fivefold.core import deadline
from fivefold.core.errors import FivefoldWarning, InputError, Warn, warn_user
from fivefold.data.options import ReadOptions
from fivefold.data.sampling import Rows, rows_of
from fivefold.model.special.structured import StructuredModel
from fivefold.search.interruption import first_interrupt_sets, learners_warnings
from fivefold.search.request import Request, about_the_test
from fivefold.search.splits import Split, Splitter

_log = logging.getLogger(__name__)

_SHARE_OF_A_FOLD, _SHARE_OF_THE_TEST_FIT, _SHARE_OF_THE_LAST_FIT = 0.22, 0.4, 0.85  # of the time that is left
_FOLDS_OF_THE_ENDING = 3.5  # what the last two fits and the test cost


class Entry(NamedTuple):
    name: str  # of the learner
    settings: Sequence[Mapping[str, Any]]  # the likeliest to do well first
    metrics: Sequence[str]  # the first is the default
    table: Table
    rows: Rows
    splitter: Splitter
    fit: Callable[[Mapping[str, Any], Rows], StructuredModel]
    read_test: Callable[[Any, ReadOptions, Warn], Table]


def hold_contest(entry: Entry, request: Request, end: float, notes: list[str]) -> tuple[StructuredModel, bool]:
    if (metric := request.metric or entry.metrics[0]) not in entry.metrics:
        raise InputError(f"--metric {metric} does not apply here; choose from {', '.join(entry.metrics)}")
    if request.models not in (None, [entry.name]):
        raise InputError(f"this task has one learner, {entry.name}; leave --models out")
    training, held_out = entry.splitter.hold_out(entry.rows, request.share_to_test)
    test = rows_of(entry.table, held_out)
    if request.test is not None:
        with about_the_test():
            test = entry.read_test(request.test, request.read_options, notes.append)
    elif request.share_to_test and not len(held_out):
        notes.append("there is too little data to hold a test part out, so there is no test score")
    stop, trials = threading.Event(), list[dict[str, Any]]()
    with first_interrupt_sets(stop, lambda: bool(trials)), deadline.until(stop), learners_warnings():
        folds = entry.splitter.folds(training, min(request.folds, len(training))) if len(entry.settings) > 1 else []
        _search(entry, metric, folds, request.trials, end, trials)
    sign = 1 if metric.endswith("error") else -1
    trials.sort(key=lambda trial: math.inf if trial["score"] is None else sign * trial["score"])
    settings = trials[0]["parameters"] if trials else entry.settings[0]

    def fitted(rows: Rows, is_last: bool) -> StructuredModel:
        share = _SHARE_OF_THE_LAST_FIT if is_last else _SHARE_OF_THE_TEST_FIT
        _log.info(f"Fitting {entry.name} on {len(rows):,} rows")
        with deadline.within(share * (end - deadline.now())), learners_warnings() as caught:
            model = entry.fit(settings, rows)
            if deadline.expired():
                notes.append("the time ran out during a final fit, so it is less good than it could be; raise --time")
        notes.extend(str(one.message) for one in caught if is_last and issubclass(one.category, FivefoldWarning))
        return model

    started, is_last = deadline.now(), not len(held_out)
    model = fitted(training, is_last)
    seconds = deadline.now() - started
    scores = model._evaluated(test, lambda note: notes.append(f"in the test data, {note}")) if test.n_rows else {}
    if not is_last and end - deadline.now() > seconds:
        model = fitted(entry.rows, is_last=True)
    elif not is_last:
        notes.append(
            f"there was time to learn from only {len(training):,} of the {len(entry.rows):,} rows; "
            "raise --time to use them all"
        )
    if stop.is_set():
        notes.append(f"the search was interrupted after {len(trials):,} trials, so this is the best model until then")
    model.metric, model.rows, model.test = metric, len(entry.rows), dict(scores)
    model.leaderboard = trials or [_trial(entry.name, settings, None, seconds, 0)]
    return told(model, notes), stop.is_set()


def told(model: StructuredModel, notes: list[str]) -> StructuredModel:
    model.warnings = list(dict.fromkeys(notes))
    for note in model.warnings:
        warn_user(note)
    return model


def _search(
    entry: Entry, metric: str, folds: list[Split], most: int | None, end: float, trials: list[dict[str, Any]]
) -> None:
    """The first fold's time settles how many folds each setting can have."""
    cost = 0.0  # of one fold
    for settings in entry.settings[:most] if folds else ():
        started, values = deadline.now(), list[float | None]()
        if trials and end - started < cost * (len(folds) + _FOLDS_OF_THE_ENDING):
            return
        while len(values) < len(folds):
            fold = folds[len(values)]
            with deadline.within(_SHARE_OF_A_FOLD * (end - deadline.now())):
                try:
                    model = entry.fit(settings, fold.fit)
                except InputError:  # a part may be too little to learn from; if the whole is, the final fit says so
                    return
                if deadline.expired() and trials:
                    return
            values.append(
                model._scores(rows_of(entry.table, fold.held_out), lambda _: None).get(metric, {}).get("value")
            )
            cost = max(cost, (deadline.now() - started) / len(values))
            if not trials and len(values) == 1:
                affordable = ((end - started) / cost - _FOLDS_OF_THE_ENDING) / len(entry.settings[:most])
                folds = folds[: int(np.clip(affordable, 1, len(folds)))]
        known = [value for value in values if value is not None]
        trials.append(
            _trial(entry.name, settings, float(np.mean(known)) if known else None, deadline.now() - started, len(folds))
        )
        _log.info(
            f"{len(trials):>5}  {entry.name:<14} {metric} {np.mean(known or math.nan):.5g}  "
            f"({deadline.now() - started:.2f} s)"
        )


def _trial(name: str, settings: Mapping[str, Any], score: float | None, seconds: float, n_folds: int) -> dict[str, Any]:
    return {
        "name": name,
        "score": score,
        "seconds": round(seconds, 3),
        "error": None,
        "parameters": dict(settings),
        "folds": n_folds,
    }
