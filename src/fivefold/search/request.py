"""What `train` was asked, checked; and the problem, the splits and the test part that follow from it."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.catalog import Learner
from fivefold.base.columns import Table, list_some
from fivefold.core.errors import InputError, Warn
from fivefold.data.files import FilePath
from fivefold.data.options import ReadOptions
from fivefold.data.reading import table_to_study
from fivefold.data.sampling import Rows
from fivefold.data.sources import Reader, TrainingTable, is_folder, open_to_learn
from fivefold.model.evaluation import Truth
from fivefold.model.evidence import Sample
from fivefold.model.truth import read_groups, read_truth, read_weights
from fivefold.search import cautions, options
from fivefold.search.candidates import Candidate
from fivefold.search.exportable import require_exportable
from fivefold.search.grid import Grid, combinations, read_grid
from fivefold.search.problem import Problem, pose_problem
from fivefold.search.splits import Grouped, Ordered, Splitter, Stratified

_log = logging.getLogger(__name__)

_DEFAULT_SECONDS = 60
_DEFAULT_HOLDOUT = 0.2


@dataclass
class Request:
    """The arguments of `train`."""

    data: Any = None
    target: Any = None  # a column, or a list of several
    time: float | None = None
    trials: int | None = None
    task: Any = None
    metric: str | None = None
    models: Any = None
    grid: Any = None
    folds: int = 5
    holdout: float | None = None
    test: Any = None
    group: str | None = None
    order_by: str | None = None
    ignore: Any = ()
    weight: str | None = None
    positive: Any = None
    cost: Any = None
    seed: int = 0
    exportable: bool = False
    semi_supervised: bool = False
    cluster: Any = None
    checkpoint: FilePath | None = None
    resume: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    held_out: Rows | None = None  # the test part, where the searches of several targets share one
    n_to_label: int = 0  # how many of the rows without a target to offer for labelling

    def __post_init__(self) -> None:
        options.check_numbers(self.time, self.trials, self.folds, self.holdout, self.seed)
        options.check_task(self.task)
        options.check_test(self.test, self.data, self.holdout)
        for name in ("weight", "group", "order_by"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, options.column_name(name, value))
        self.target = options.target_names(self.target)
        if self.group is not None and self.order_by is not None:
            raise InputError("give --group or --order-by, not both")
        if self.semi_supervised and (self.weight is not None or self.exportable):
            flag = "--exportable" if self.exportable else "--weight"
            raise InputError(f"the semi-supervised learners cannot go with {flag}; leave one of the two out")
        if self.resume and self.checkpoint is None:
            raise InputError("resume needs checkpoint=, the file that the earlier search was given")
        self.ignore, self.models = options.column_names("ignore", self.ignore), options.model_names(self.models)

    @property
    def seconds(self) -> float:
        return self.time or (_DEFAULT_SECONDS if self.trials is None and self.grid is None else math.inf)

    @property
    def share_to_test(self) -> float:
        return 0 if self.test is not None else _DEFAULT_HOLDOUT if self.holdout is None else self.holdout

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.of(self.reading)

    @cached_property
    def parsed_grid(self) -> Grid | None:
        return None if self.grid is None else read_grid(self.grid, self.models)

    def given(self) -> dict[str, Any]:
        """What it takes to repeat the run. A frame stands as None."""
        usual, plain = Request(), str | int | float | list | dict | None
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.name not in _NOT_REPEATED}
        for name in ("data", "test", "grid"):
            if not isinstance(values[name], str | None) and not (name == "grid" and isinstance(values[name], dict)):
                values[name] = str(values[name]) if hasattr(values[name], "__fspath__") else ...
        changed = {name: value for name, value in values.items() if value != getattr(usual, name)}
        changed |= {name: value for name, value in self.reading.items() if value != getattr(ReadOptions(), name)}
        return {
            name: None if value is ... else value if isinstance(value, plain) else str(value)
            for name, value in changed.items()
        }


_NOT_REPEATED = ("cluster", "checkpoint", "resume", "reading", "held_out", "n_to_label")


class Setup(NamedTuple):
    problem: Problem
    target: str
    reader: Reader
    learners: list[Learner]
    grid: list[Candidate] | None
    splitter: Splitter
    groups: Rows | None  # for each row of the table
    training: Rows
    test: Sample

    @property
    def truth(self) -> Truth:
        return Truth(self.problem.y, self.problem.weights, self.groups)


def open_data(request: Request, warn: Warn) -> tuple[TrainingTable, Table | None]:
    """After the checks that need no data. The second is the table as it was written, if rows of it are to go back."""
    options.check_metric(request.metric)
    data, target, group, grid = request.data, request.target, request.group, request.parsed_grid
    if request.exportable:
        require_exportable(data, request.models, grid)
    if not request.n_to_label or target is None or is_folder(data):
        opened = open_to_learn(data, target, request.read_options, warn, group)
        return opened, opened.table if request.n_to_label else None
    typed, spellings, written = table_to_study(data, request.read_options, target, warn)
    pairs = zip(typed.columns, written.columns, strict=True)
    table = Table([cells if cells.name == group else column for column, cells in pairs], typed.n_rows)
    return TrainingTable(table, target, Reader(spellings), {}), written


def set_up(request: Request, warn: Warn, opened: TrainingTable | None = None) -> Setup:
    """Pose the problem and set the test part aside."""
    table, target, reader, derived = opened or open_data(request, warn)[0]
    options.check_metric_of_one_target(request.metric)
    weight, group, order_by, grid = request.weight, request.group, request.order_by, request.parsed_grid
    for flag, name in (("--weight", weight), ("--group", group), ("--order-by", order_by)):
        if name == target:
            raise InputError(f"{flag} cannot be the target, {target!r}")
    groups = None if group is None else read_groups(table.select([group], "group")[0])
    wanted = list(grid) if grid else request.models
    problem = pose_problem(
        table,
        target=target,
        task=request.task,
        metric=request.metric,
        positive=request.positive,
        cost=request.cost,
        weight=weight,
        ignore=[*request.ignore, *([] if group is None else [group])],
        derived=derived,
        exportable=request.exportable,
        semi_supervised=request.semi_supervised or options.names_semi_supervised(wanted),
        warn=warn,
    )
    if request.semi_supervised:
        _require_unlabelled(problem, target)
    size = options.Size(len(problem.rows), problem.X.width, problem.n_outputs)
    learners = options.choose_learners(wanted, problem.task, size, problem.weighted, request.semi_supervised)
    learners = [learner for learner in learners if learner.exports or not request.exportable]
    candidates = combinations(grid, learners) if grid else None
    splitter = splitter_for(table, problem.strata, problem.rows, request)
    training, held_out = splitter.hold_out(problem.rows, request.share_to_test)
    if (shared := request.held_out) is not None:
        training, held_out = np.setdiff1d(problem.rows, shared), np.intersect1d(problem.rows, shared)
    if request.test is None:
        test = Sample(problem.X[held_out], Truth(problem.y, problem.weights, groups).of_rows(held_out), held_out)
    else:
        with about_the_test():
            given = reader.read(request.test, request.read_options, labelled=True, warn=warn)
            test = _test_part(given, problem, target, request, warn)
    if request.share_to_test and not len(held_out):
        warn("there is too little data to hold a test part out, so there is no test score")
    others = [column for column in table.columns if column.name.strip() not in (target.strip(), weight)]
    entity = cautions.repeated_entity(others, problem) if group is None and order_by is None else None
    tags = cautions.lists_of_tags(problem, target) if request.task is None else None
    for caution in filter(None, (cautions.rare_classes(problem, training, request.folds), entity, tags)):
        warn(caution)
    return Setup(problem, target, reader, learners, candidates, splitter, groups, training, test)


def _require_unlabelled(problem: Problem, target: str) -> None:
    if problem.classes is None:
        raise InputError(
            f"--semi-supervised is for classes; if the numbers of {target!r} are classes, add --task multiclass"
        )
    if not len(problem.unlabelled):
        raise InputError(
            f"--semi-supervised: every row has a {target!r}; leave that cell empty where there is no label"
        )


def splitter_for(table: Table, strata: Any, rows: Rows, request: Request) -> Splitter:
    if request.group is not None:
        return Grouped(table.select([request.group])[0], request.seed)
    if request.order_by is not None:
        return Ordered(table.select([request.order_by], "--order-by column")[0], rows)
    return Stratified(strata, request.seed)


@contextmanager
def about_the_test() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"--test: {error}") from None


def _test_part(table: Table, problem: Problem, target: str, request: Request, warn: Warn) -> Sample:
    def warn_of_test(message: str) -> None:
        warn(f"in the test data, {message}")

    weight, group = request.weight, request.group
    y, usable = read_truth(table.select([target], "target")[0], problem.classes, warn_of_test)
    weights = usable.astype(float) if weight is None else read_weights(table.select([weight], "weight")[0], usable)
    X = problem.columns.read(table, warn_of_test)
    groups = read_groups(table.select([group])[0]) if group is not None and table.has(group) else None
    rows = np.flatnonzero(weights)
    return Sample(X[rows], Truth(y, weights, groups).of_rows(rows), rows)


def announce(setup: Setup, request: Request) -> None:
    problem = setup.problem
    classes = "" if problem.classes is None else f" with classes {list_some(problem.classes.tolist())}"
    origin = " (inferred; --task overrides)" if request.task is None else ""
    columns = f"{problem.X.width:,} column{'s' * (problem.X.width > 1)}"
    _log.info(f"Task: {problem.task}{origin}, predicting {setup.target!r}{classes} from {columns}")
    if len(problem.unlabelled):
        _log.info(f"{len(problem.rows):,} rows have a label, and {len(problem.unlabelled):,} have none")
    if problem.positive is not None:
        origin = " (by default; --positive overrides)" if request.positive is None else ""
        _log.info(f"The positive class is {problem.positive_label!r}{origin}")
