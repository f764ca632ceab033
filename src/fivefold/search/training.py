"""`train`: set up, search, blend the best trials, test the blend once, and fit it on every row."""

import logging
import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fivefold.base.catalog import StructuredTask, Task
from fivefold.core import deadline
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.data.files import FilePath
from fivefold.data.parts import parts_of
from fivefold.model.labelling import most_worth_labelling
from fivefold.search.candidates import Proposer
from fivefold.search.checkpoint import Checkpoint, fingerprint, remove_checkpoint
from fivefold.search.finishing import finish
from fivefold.search.fitting import Fitter, is_skewed
from fivefold.search.interruption import first_interrupt_sets, learners_warnings
from fivefold.search.memory import room_for_fits
from fivefold.search.plan import Plan, repeated_folds, rows_to_search, seconds_to_close, unlabelled_to_use, workers_for
from fivefold.search.request import Request, Setup, announce, open_data, set_up
from fivefold.search.search import Search
from fivefold.search.splits import sample
from fivefold.search.standings import Standings
from fivefold.search.structured.choosing import holds_tag_lists, structured_task, train_structured
from fivefold.search.trial import Trial

_log = logging.getLogger(__name__)

_SHORTEST_SEARCH = 0.4  # seconds, however long the reading took


class Trained(NamedTuple):
    model: Any  # a `Model`, or for a structured target a `StructuredModel`
    was_interrupted: bool
    to_label: pl.DataFrame | None = None


def train(
    data: Any,
    target: str | list[str] | None = None,
    *,
    time: float | None = None,
    trials: int | None = None,
    task: Task | StructuredTask | None = None,
    metric: str | None = None,
    models: str | Iterable[str] | None = None,
    grid: FilePath | Mapping[str, Any] | None = None,
    folds: int = 5,
    holdout: float | None = None,
    test: Any = None,
    group: str | None = None,
    order_by: str | None = None,
    ignore: str | Iterable[str] = (),
    weight: str | None = None,
    positive: Any = None,
    cost: str | Mapping[str, float] | None = None,
    seed: int = 0,
    exportable: bool = False,
    semi_supervised: bool = False,
    cluster: Any = None,
    checkpoint: FilePath | None = None,
    resume: bool = False,
    **reading: Any,
) -> Any:
    """Find and fit a model that predicts the column `target` of `data` from its other columns.

    `data` and `test` are each a file, a folder of class folders, a frame, or a bundled example such as `"iris"`. The
    whole call takes up to `time` seconds (60 unless `trials` or `grid` is given) or `trials` trials; Ctrl-C ends it
    with the best model so far. The options are those of `fivefold train`, and those of `read_table`. Finished trials
    are kept in the file `checkpoint`, if one is named, until the search is over. Progress goes to the logger
    `fivefold`; anything that the user should know is a `FivefoldWarning`, kept in `model.warnings`.

    With a list of targets, or a `task` such as "ranking" or "tagging", the model is one of docs/structured.md.
    `cluster` is "local", a Dask scheduler's address or a client; with or without one, `data` may be a folder or a
    glob of parts (docs/cluster.md).
    """
    arguments, started = dict(locals()), deadline.now()
    model, was_interrupted, _ = run(Request(**arguments), started)
    if checkpoint is not None and not was_interrupted:
        remove_checkpoint(checkpoint)
    return model


def run(request: Request, started: float, share_for_later: float = 0.0) -> Trained:
    """The time counts from `started`, on the clock of `core.deadline`; a share of it may be left for the caller."""
    end = started + (1 - share_for_later) * request.seconds
    if files := parts_of(request.data):
        return import_module("fivefold.distributed.training").train_on_parts(files, request, end)
    if task := structured_task(request):
        if request.cluster is not None:
            raise InputError("--cluster is for one target of classes or numbers; leave it out")
        return Trained(*train_structured(task, request, end))
    notes: list[str] = []  # held back until every check has passed, so that a refusal stands alone
    opened, written = open_data(request, notes.append)
    if request.task is None and holds_tag_lists(opened):
        return Trained(*train_structured("multilabel", request, end, opened, notes))
    setup = set_up(request, notes.append, opened)
    del opened  # the search needs the memory
    trained, rows = run_search(request, setup, end, notes), setup.problem.unlabelled
    if written is None:
        return trained
    chances = trained.model._outputs_for(setup.problem.X[rows])
    return trained._replace(to_label=most_worth_labelling(trained.model, written, rows, chances, request.n_to_label))


def run_search(request: Request, setup: Setup, end: float, notes: list[str]) -> Trained:
    """For one class or one number. `notes` are the warnings so far, which have not been said."""
    setup.learners[0].load()  # now, so that the shortest search is not spent on imports
    with ExitStack() as stack:
        search = _open_search(request, setup, end, stack, notes.append)
        announce(setup, request)
        for note in notes:
            warn_user(note)
        announced, standings = len(notes), search.standings
        tested = f"; {len(setup.test.X):,} are for the test" if len(setup.test.X) else ""
        _log.info(f"Searching on {len(standings.searched):,} of {len(setup.problem.rows):,} rows{tested}")
        if standings.trials:
            _log.info(f"Resuming after {len(standings.trials):,} finished trials")
        stack.enter_context(first_interrupt_sets(search.stop, lambda: standings.leader is not None))
        with learners_warnings():
            search.run()
        model = finish(search, setup, request, notes)
    for note in notes[announced:]:
        warn_user(note)
    return Trained(model, search.stop.is_set())


def _open_search(request: Request, setup: Setup, end: float, stack: ExitStack, warn: Warn) -> Search:
    problem, training, seed = setup.problem, setup.training, request.seed
    kind: Any = Search
    if request.cluster is not None:  # first, since joining takes some of the time
        client = stack.enter_context(import_module("fivefold.distributed.cluster").connected(request.cluster))
        kind = partial(import_module("fivefold.distributed.trials").ClusterSearch, client)
    checkpoint, unlabelled = None, unlabelled_to_use(problem, request.seconds)
    if request.checkpoint is not None:
        choices = request.folds, seed, [one.name for one in setup.learners], [one.key for one in setup.grid or ()]
        digest = fingerprint(
            problem, choices, training, setup.splitter.turns(training), *[unlabelled] * bool(len(unlabelled))
        )
        checkpoint = Checkpoint(request.checkpoint, digest, warn)
        stack.callback(checkpoint.close)
    resumed = checkpoint.resume(setup.learners) if checkpoint and request.resume else None

    seconds = max(end - deadline.now() - seconds_to_close(problem, len(setup.test.X)), _SHORTEST_SEARCH)
    n_searched = resumed.n_searched if resumed else rows_to_search(problem, len(training), seconds)
    searched = sample(training, n_searched, problem.strata, seed)
    folds = repeated_folds(
        setup.splitter, searched, request.folds, may_repeat=setup.grid is None and not len(problem.unlabelled)
    )
    if not folds:
        raise InputError(f"target {setup.target!r} has no class with two rows, so nothing can be validated; add rows")
    groups = np.arange(len(problem.y)) if setup.groups is None else setup.groups
    standings = Standings(problem, searched, folds, groups, blends=setup.grid is None)
    for trial in resumed.trials if resumed else ():
        if trial.outputs is not None and not standings.leader:
            standings.settle(folds[: trial.n_folds])
        standings.add(trial)

    n_workers = workers_for(problem, seconds)
    room = room_for_fits(problem, chosen_by_user=bool(request.models or setup.grid)) / n_workers
    end = deadline.now() + seconds if math.isfinite(seconds) else math.inf
    plan = Plan(end, seconds, n_workers, room, len(problem.rows), len(setup.test.X))
    traits = problem.classes is None, is_skewed(problem, searched), bool(problem.X.texts)
    source = setup.grid or Proposer(setup.learners, *traits, seed, are_named=bool(request.models))

    unwritten: list[Trial] = []

    def record(trial: Trial) -> None:
        """Failures wait for a success, so that a search in which all fail leaves no file."""
        unwritten.append(trial)
        while checkpoint and unwritten and (standings.leader or not trial.error):
            checkpoint.record(unwritten.pop(0), n_searched)

    # Whoever names one learner or a grid expects that learner's own behaviour, such as a line that goes on.
    fences = problem.classes is None and setup.grid is None and len(setup.learners) > 1
    fitter = Fitter(problem, setup.splitter, seed, fences, unlabelled, setup.groups)
    return kind(fitter, standings, plan, source, request.trials, record)
