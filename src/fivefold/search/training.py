"""`train`: read, pose the problem, set a test part aside, search, test the winner, and refit it."""

import logging
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.catalog import Task
from fivefold.base.columns import Table, list_some, quote
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import usable_cores
from fivefold.data.features.inputs import Inputs
from fivefold.data.options import ReadOptions
from fivefold.data.sources import open_to_learn
from fivefold.model.decisions import Rule
from fivefold.model.evaluation import Evaluation, Truth, evaluate
from fivefold.model.trained import Model
from fivefold.model.truth import Warn, read_groups, read_truth, read_weights
from fivefold.search import options
from fivefold.search.candidates import BASELINE
from fivefold.search.fitting import Fitter, fit_baseline
from fivefold.search.problem import Problem, Rows, pose_problem
from fivefold.search.refitting import Fitted, refit
from fivefold.search.splits import Grouped, Ordered, Splitter, Stratified, sample
from fivefold.search.trials import Search

_log = logging.getLogger(__name__)

DEFAULT_SECONDS = 60
DEFAULT_HOLDOUT = 0.2

_SHORTEST_SEARCH = 1.0  # seconds, however long the reading took
# The size of a trial, as cells times outputs times folds, that the search takes on for each second that it has.
_CELLS_A_SECOND = 1_500_000
_FEWEST_ROWS_AN_OUTPUT = 200
_FEWEST_SAMPLED_ROWS = 2000
_SCORED_OUTPUTS_A_SECOND = 5_000_000


class _TestPart(NamedTuple):
    X: Inputs
    truth: Truth


def train(
    data: Any,
    target: str | None = None,
    *,
    time: float | None = None,
    trials: int | None = None,
    task: Task | None = None,
    metric: str | None = None,
    models: str | Iterable[str] | None = None,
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
    **reading: Any,
) -> Model:
    """Find and fit a model that predicts the column `target` of `data` from its other columns.

    `data` and `test` are each a file, a folder of class folders, a frame, or a bundled example such as `"iris"`. The
    search takes up to `time` seconds (60 unless `trials` is given) or `trials` trials. The options are those of
    `fivefold train`, and those of `read_table`. Progress goes to the logger `fivefold`; anything that the user should
    know is a `FivefoldWarning`, kept in `model.warnings`.
    """
    started = deadline.now()
    options.check_numbers(time, trials, folds, holdout, seed)
    options.check_task(task, metric)
    options.check_test(test, data, holdout)
    weight, group, order_by = (
        None if name is None else options.column_name(option, name)
        for option, name in (("weight", weight), ("group", group), ("order_by", order_by))
    )
    if group is not None and order_by is not None:
        raise InputError("give --group or --order-by, not both")
    seconds = time or (DEFAULT_SECONDS if trials is None else math.inf)
    holdout = 0 if test is not None else DEFAULT_HOLDOUT if holdout is None else holdout
    notes: list[str] = []  # held back until every check has passed, so that a refusal stands alone

    read_options = ReadOptions.of(reading)
    target = None if target is None else options.column_name("target", target)
    table, target, reader, derived = open_to_learn(data, target, read_options, notes.append, group)
    for flag, name in (("--weight", weight), ("--group", group), ("--order-by", order_by)):
        if name == target:
            raise InputError(f"{flag} cannot be the target, {target!r}")
    if group is not None:
        table.select([group], "group")
    ignored = [*options.column_names("ignore", ignore), *([] if group is None else [group])]
    problem = pose_problem(
        table,
        target=target,
        task=task,
        metric=metric,
        positive=positive,
        cost=cost,
        weight=weight,
        ignore=ignored,
        derived=derived,
        warn=notes.append,
    )
    size = options.Size(len(problem.rows), problem.X.width, problem.n_outputs)
    learners = options.choose_learners(models, problem.task, size, problem.weighted)
    strata = np.zeros(len(problem.y), np.intp) if problem.classes is None else problem.y
    splitter = _splitter(table, problem, strata, group, order_by, seed)
    groups = None if group is None else read_groups(table.select([group])[0])
    del table
    training, held_out = splitter.hold_out(problem.rows, holdout)
    if test is None:
        test_part = _TestPart(problem.X[held_out], Truth(problem.y, problem.weights, groups).of_rows(held_out))
    else:
        test_table = reader.read(test, read_options, labelled=True, warn=notes.append)
        test_part = _read_test_part(test_table, problem, target, weight, group, notes.append)
    if holdout and not len(held_out):
        notes.append("there is too little data to hold a test part out, so there is no test score")
    _note_rare_classes(problem, training, folds, notes.append)

    learners[0].load()  # now, so that the shortest search is not spent on imports
    scoring_seconds = (
        len(test_part.X) * (1 if problem.classes is None else problem.n_outputs + 12) / _SCORED_OUTPUTS_A_SECOND
    )
    end = max(started + 0.97 * seconds - scoring_seconds, deadline.now() + _SHORTEST_SEARCH)
    n_searched, n_folds = _affordable(problem, len(training), folds, end - deadline.now())
    searched = sample(training, n_searched, strata, seed)
    splits = splitter.folds(searched, folds)[:n_folds]
    if not splits:
        raise InputError(f"target {target!r} has no class with two rows, so nothing can be validated; add rows")
    _announce(problem, target, inferred=task is None, default_positive=positive is None)
    for note in notes:
        warn_user(note)
    announced = len(notes)
    _log.info(
        f"Searching on {len(searched):,} of {len(problem.rows):,} rows, with {len(splits)} of {folds} folds; "
        f"{len(test_part.X):,} rows are for the test"
    )

    refit_rows = [len(problem.rows), len(training)] if len(held_out) else [len(problem.rows)]
    search = Search(Fitter(problem, splitter, seed), splits, end, refit_rows, len(test_part.X))
    search.run(learners, trials)
    tested, kept = refit(search, training, strata, seed, end)
    rule = Rule(problem.positive, search.best.threshold, problem.costs)
    scores = _test(tested, rule, problem, training, test_part)
    _note_outcome(search, tested, kept, len(training), notes.append)
    for note in notes[announced:]:
        warn_user(note)
    return Model(
        task=problem.task,
        target=target,
        metric=problem.metric.name,
        positive=_positive_label(problem),
        threshold=rule.threshold,
        cost=None if rule.costs is None else rule.costs._asdict(),
        rows=len(problem.rows),
        leaderboard=[trial.as_row() for trial in search.ranked()],
        warnings=notes,
        _test=dict(scores),
        _confusion=scores.confusion and scores.confusion.counts,
        _classes=problem.classes,
        _weight=weight,
        _group=group,
        _reader=reader,
        _columns=problem.columns,
        _predictor=kept.predictor,
        _baseline=fit_baseline(problem, problem.rows),
    )


def _splitter(
    table: Table, problem: Problem, strata: NDArray[np.integer], group: str | None, order_by: str | None, seed: int
) -> Splitter:
    if group is not None:
        return Grouped(table.select([group])[0], seed)
    if order_by is not None:
        return Ordered(table.select([order_by], "--order-by column")[0], problem.rows)
    return Stratified(strata, seed)


def _read_test_part(
    table: Table, problem: Problem, target: str, weight: str | None, group: str | None, warn: Warn
) -> _TestPart:
    def warn_of_test(message: str) -> None:
        warn(f"in the test data, {message}")

    try:
        y, usable = read_truth(table.select([target], "target")[0], problem.classes, warn_of_test)
        weights = usable.astype(float) if weight is None else read_weights(table.select([weight], "weight")[0], usable)
        X = problem.columns.read(table, warn_of_test)
    except InputError as error:
        raise InputError(f"--test: {error}") from None
    groups = read_groups(table.select([group])[0]) if group is not None and table.has(group) else None
    return _TestPart(X[weights > 0], Truth(y, weights, groups).of_rows(weights > 0))


def _note_rare_classes(problem: Problem, training: Rows, folds: int, warn: Warn) -> None:
    if problem.classes is None:
        return
    rare = problem.classes[np.bincount(problem.y[training], minlength=problem.n_outputs) < folds].tolist()
    if rare:
        subject = f"classes {list_some(rare, 10)} have" if len(rare) > 1 else f"class {quote(rare[0])} has"
        warn(f"{subject} too few rows for {folds} folds: kept in the model, but the scores say little of rare classes")


def _affordable(problem: Problem, n_rows: int, folds: int, seconds: float) -> tuple[int, int]:
    """The rows and folds to search on. A large table gives up folds first, since each is precise enough alone."""
    cells: float = problem.X.width + 6 * problem.columns.schema.kinds.count("date")
    cells += sum(texts.lengths.mean() for texts in problem.X.texts) / 2
    rows = _CELLS_A_SECOND * seconds / (cells * (problem.n_outputs if problem.n_outputs > 2 else 1))
    rows = max(rows, _FEWEST_SAMPLED_ROWS, _FEWEST_ROWS_AN_OUTPUT * problem.n_outputs)
    return int(min(rows, n_rows)), int(np.clip(rows / n_rows, 1, folds))


def _positive_label(problem: Problem) -> Any:
    return None if problem.classes is None or problem.positive is None else problem.classes.tolist()[problem.positive]


def _announce(problem: Problem, target: str, inferred: bool, default_positive: bool) -> None:
    classes = "" if problem.classes is None else f" with classes {list_some(problem.classes.tolist())}"
    origin = " (inferred; --task overrides)" if inferred else ""
    columns = f"{problem.X.width:,} column{'s' * (problem.X.width > 1)}"
    _log.info(f"Task: {problem.task}{origin}, predicting {target!r}{classes} from {columns}")
    if problem.positive is not None:
        origin = " (by default; --positive overrides)" if default_positive else ""
        _log.info(f"The positive class is {_positive_label(problem)!r}{origin}")


def _test(tested: Fitted, rule: Rule, problem: Problem, training: Rows, part: _TestPart) -> Evaluation:
    if not len(part.X):
        return Evaluation()
    outputs, baseline = tested.predictor.predict(part.X, usable_cores()), fit_baseline(problem, training).outputs
    return evaluate(problem.task, problem.classes, rule, part.truth, outputs, baseline, problem.metric.name)


def _note_outcome(search: Search, tested: Fitted, kept: Fitted, n_training: int, warn: Warn) -> None:
    n_rows = len(search.problem.rows)
    if search.best.candidate is BASELINE:
        warn("no learner beat the baseline in cross-validation, so the model predicts the same for every row")
    for message in kept.warnings:
        warn(message)
    if kept.n_rows < n_rows:
        warn(f"there was time to learn from only {kept.n_rows:,} of the {n_rows:,} rows; raise --time to use them all")
    if tested is not kept and tested.n_rows < n_training / 2:
        warn(f"to save time, the test scores are of a fit on {tested.n_rows:,} rows, and probably understate the model")
