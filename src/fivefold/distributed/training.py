"""`train` on a table in parts. A sample chooses the learner and its settings, which is then fitted in shards.

Each row has a fixed random draw. The highest draws are the test, which nothing learns from, and the lowest are the
sample.
"""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from fivefold.base import catalog
from fivefold.base.columns import Table
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import usable_cores
from fivefold.data import part_samples, parts
from fivefold.data.applying import spelt_table
from fivefold.data.column_types import type_columns
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.formats.source import Request as Reading
from fivefold.data.options import ReadOptions
from fivefold.data.sampling import rows_of, some_rows
from fivefold.data.sources import Reader, TrainingTable
from fivefold.distributed.applying import map_on
from fivefold.distributed.cluster import connected
from fivefold.distributed.fitting import fit_blocks
from fivefold.distributed.shards import Block, Floats
from fivefold.model.evaluation import Truth, evaluate
from fivefold.model.evidence import Evidence, Sample
from fivefold.model.predictors import Encoded, Smoothed
from fivefold.model.summary import Summary
from fivefold.model.trained import Model
from fivefold.model.truth import read_truth, read_weights
from fivefold.search.conformal import learn_intervals
from fivefold.search.fitting import Fitter
from fivefold.search.interruption import learners_warnings
from fivefold.search.options import STRUCTURED_TASKS
from fivefold.search.request import Request, Setup, set_up
from fivefold.search.training import Trained, run_search

_log = logging.getLogger(__name__)

_SHARDED = ("boosting", "logistic", "ridge", "linear")

_NOT_FOR_PARTS = ("grid", "group", "order_by", "semi_supervised", "exportable", "resume")
_MOST_TEST_ROWS, _MOST_TEST_CELLS, _MOST_EVIDENCE_ROWS = 200_000, 4_000_000, 20_000
_SHARE_TO_CHOOSE, _SHARE_TO_FIT, _LEAST_SHARE_TO_FIT = 0.2, 0.88, 0.3
_MOST_GROWTH_OF_ROUNDS, _RATE_IF_HURRIED = 3, 0.1


@dataclass
class _Rows:
    """Reads a part's rows that count, for the fit or for the test."""

    reader: Reader
    options: ReadOptions
    columns: InputColumns
    target: str
    classes: Any
    weight: str | None
    seed: int
    test_from: float  # the least draw

    def pieces(self, numbered: tuple[int, str], is_test: bool) -> list[tuple[Inputs, Any, Floats]]:
        (number, path), found, spellings = numbered, [], self.reader.spellings
        with parts.naming(path):
            for piece, source in enumerate(parts.pieces_of(path, Reading(self.options, _ignore, spellings))):
                is_wanted = (
                    part_samples.draws(number, piece, source.table.height, self.seed) >= self.test_from
                ) == is_test
                table = spelt_table(
                    replace(source, table=source.table.filter(is_wanted)), spellings, self.options, _ignore
                )
                if table.n_rows and (column := table.select([self.target], "target")[0]).kind != "empty":
                    y, usable = read_truth(column, self.classes, _ignore)
                    weights = self._weights(table, usable & (self.classes is None or y >= 0))
                    inputs, kept = self.columns.read(table, _ignore), np.flatnonzero(weights)
                    found.append((inputs if len(kept) == len(y) else inputs[kept], y[kept], weights[kept]))
        return found

    def _weights(self, table: Table, usable: Any) -> Floats:
        """As they are written, since a part knows nothing of the others' mean."""
        if self.weight is None:
            return usable.astype(np.float64)
        (column,) = table.select([self.weight], "weight")
        if (weights := np.where(usable, column.numbers(), 0)).any():
            read_weights(column, usable)  # which refuses a bad one
        return weights

    def block(self, numbered: tuple[int, str], encoding: Encoding, mean_weight: float) -> Block:
        if not (pieces := self.pieces(numbered, False)):
            return Block(np.empty((0, encoding.n_outputs)))
        X, y, weights = (
            np.concatenate(side) for side in zip(*((encoding.apply(X), y, w) for X, y, w in pieces), strict=True)
        )
        return Block(X, y, weights / mean_weight)


def _ignore(_: str) -> None:
    """The sample has had its say."""


class _Opened(NamedTuple):
    request: Request  # for the sample
    rows: _Rows
    setup: Setup
    notes: list[str]  # on the sample
    n_rows: int
    mean_weight: float


def train_on_parts(files: list[str], request: Request, end: float) -> Trained:
    if stray := [name for name in _NOT_FOR_PARTS if getattr(request, name) not in (None, False)]:
        raise InputError(f"--{stray[0].replace('_', '-')} does not apply to a table in parts; join them into one file")
    if not isinstance(request.target, str) or request.task in STRUCTURED_TASKS:
        raise InputError("a table in parts needs one --target, of classes or numbers")
    if not set(request.models or ()) <= set(_SHARDED):
        raise InputError(f"the --models for a table in parts are {', '.join(_SHARDED)}")
    with connected(request.cluster) as client:
        notes, numbered = list[str](), list(enumerate(files))
        opened = _open(client, numbered, request, notes)
        seconds = None if math.isinf(end) else max(_SHARE_TO_CHOOSE * (end - deadline.now()), 1.0)
        on_sample = replace(opened.request, time=seconds)
        with learners_warnings():
            chosen, was_interrupted, _ = run_search(
                on_sample, opened.setup, deadline.now() + on_sample.seconds, opened.notes
            )
        if was_interrupted:
            raise KeyboardInterrupt
        of_the_data = (note for note in chosen.warnings if "time to learn" not in note)  # that fit is not kept
        notes += [f"in a sample of the rows, {note}" for note in of_the_data]
        test = opened.setup.test if request.test is not None else _test_part(client, numbered, opened)
        _log.info(f"Of all the parts, {len(test.X):,} rows are for the test")
        with deadline.within(max(_SHARE_TO_FIT * (end - deadline.now()), _LEAST_SHARE_TO_FIT * request.seconds)):
            best, predictor = _fit(client, numbered, opened, chosen, notes)
    model = _finished(chosen, best, predictor, test, opened, request, notes)
    for note in notes:
        warn_user(note)
    return Trained(model, False)


def _open(client: Any, numbered: list[tuple[int, str]], request: Request, notes: list[str]) -> _Opened:
    options, target = request.read_options, request.target
    sampling = partial(
        part_samples.sample_part,
        request=Reading(options, _ignore),
        n_parts=len(numbered),
        seed=request.seed,
        with_levels=True,
    )
    sample = part_samples.joined_sample(map_on(client, sampling, numbered), notes.append, with_levels=True)
    _log.info(f"Read {len(numbered):,} parts: {sample.n_rows:,} rows, {sample.source.table.width:,} columns")
    most = min(_MOST_TEST_ROWS, _MOST_TEST_CELLS // sample.source.table.width)
    test_from = 1 - min(request.share_to_test, most / sample.n_rows)
    table, spellings = type_columns(sample.source, options, notes.append, target=target, as_written=(), lossless=False)
    data = TrainingTable(rows_of(table, np.flatnonzero(sample.draws < test_from)), target, Reader(spellings), {})
    small = replace(request, data=data, holdout=0 if request.test is None else None, checkpoint=None, cluster=None)
    setup = set_up(small, (of_the_sample := list[str]()).append)
    problem = setup.problem
    small = replace(small, models=request.models or ["boosting", "ridge" if problem.classes is None else "logistic"])
    setup = setup._replace(learners=[learner for learner in setup.learners if learner.name in small.models])
    mean_weight = (
        1.0 if request.weight is None else float(data.table.select([request.weight])[0].numbers()[problem.rows].mean())
    )
    rows = _Rows(
        data.reader, options, problem.columns, target, problem.classes, request.weight, request.seed, test_from
    )
    return _Opened(small, rows, setup, of_the_sample, sample.n_rows, mean_weight)


def _test_part(client: Any, numbered: list[tuple[int, str]], opened: _Opened) -> Sample:
    wanted = numbered if opened.rows.test_from < 1 else []
    by_part = map_on(client, partial(opened.rows.pieces, is_test=True), wanted)
    if not (pieces := [piece for own in by_part for piece in own]):
        return opened.setup.test
    inputs, y, weights = zip(*pieces, strict=True)
    truth = Truth(np.concatenate(y), np.concatenate(weights) / opened.mean_weight, None)
    return Sample(Inputs.joined(inputs), truth, np.arange(len(truth.y)))


def _fit(
    client: Any, numbered: list[tuple[int, str]], opened: _Opened, chosen: Model, notes: list[str]
) -> tuple[dict[str, Any], Encoded]:
    problem, seed = opened.setup.problem, opened.request.seed
    trials = [trial for trial in chosen.leaderboard if trial["name"] in _SHARDED and not trial["error"]]
    best = next((trial for trial in trials if not trial["transform"]), trials[0])
    learner = next(one for one in catalog.learners() if one.name == best["name"] and problem.task in one.tasks)
    numbers = best["features"] if best["features"] in ("ranks", "ramps") else "dense"
    form: Any = "trees" if learner.name == "boosting" else numbers
    encoding = Encoding.learn(problem.X[problem.rows], problem.columns.schema.kinds, form, None).encoding
    estimator, growth = learner.load()(**best["parameters"]), opened.n_rows / len(problem.rows)
    if learner.name == "boosting":
        rounds = round(estimator.n_estimators * min(growth**learner.steps_growth, _MOST_GROWTH_OF_ROUNDS))
        rate = max(estimator.learning_rate, _RATE_IF_HURRIED * (growth > 5 and math.isfinite(deadline.remaining())))
        estimator.set_params(
            n_estimators=rounds, learning_rate=rate, categorical_features=encoding.category_flags, random_state=seed
        )
    _log.info(f"Fitting {learner.name} on all the parts")
    make = partial(opened.rows.block, encoding=encoding, mean_weight=opened.mean_weight)
    fit_blocks(estimator, client, [dask.delayed(partial(make, one))() for one in numbered])
    if deadline.expired() or getattr(estimator, "n_estimators_", 0) < getattr(estimator, "n_estimators", 0):
        notes.append("the time ran out during a final fit, so it is less good than it could be; raise --time")
    predictor = estimator._predictor
    if problem.classes is not None:
        predictor = Smoothed(predictor, np.isin(np.arange(problem.n_outputs), estimator.classes_), opened.n_rows)
    return best, Encoded(encoding, predictor)


def _finished(
    chosen: Model,
    best: dict[str, Any],
    predictor: Encoded,
    test: Sample,
    opened: _Opened,
    request: Request,
    notes: list[str],
) -> Model:
    problem, setup = opened.setup.problem, opened.setup
    outputs = predictor.predict(test.X, usable_cores()) if len(test.X) else np.empty((0, problem.n_outputs))
    changes: dict[str, Any] = {"rows": opened.n_rows, "warnings": notes, "ensemble": None, "_predictor": predictor}
    others = [trial | {"weight": 0.0} for trial in chosen.leaderboard if trial is not best]
    changes |= {"leaderboard": [best | {"weight": 1.0}, *others]}
    if len(test.X):
        scores = evaluate(
            problem.task, problem.classes, chosen._rule, test.truth, outputs, chosen._baseline.outputs, chosen.metric
        )
        changes |= {"_test": dict(scores), "_confusion": scores.confusion and scores.confusion.counts}
    if problem.classes is None and len(test.X) and request.test is None:
        fitted = predictor.predict(problem.X[problem.rows], usable_cores())[:, 0]
        held_out = test.X, outputs[:, 0], *test.truth[:2]
        changes["_intervals"] = learn_intervals(
            Fitter(problem, setup.splitter, request.seed), problem.rows, fitted, held_out
        )
    model = replace(
        chosen,
        **changes,
        _summary=Summary.learn(problem.columns, problem.X, problem.y, problem.rows, problem.constants, predictor),
    )
    some = some_rows(len(test.X), _MOST_EVIDENCE_ROWS)
    assert chosen._evidence is not None
    tested = Sample(test.X[some], test.truth.of_rows(some), test.places[some])
    model._evidence = Evidence(chosen._evidence.data, tested, outputs[some], predictor, request.given())
    return model
