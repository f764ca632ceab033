"""Warnings that a score may not mean what it seems to."""

import re
from collections.abc import Sequence

import numpy as np

from fivefold.base.columns import CellTypeError, Column, list_some, quote
from fivefold.data.counters import named_as_entity, named_as_time
from fivefold.data.sampling import Rows, part_of, some_rows
from fivefold.data.sequences import TAG_SEPARATORS
from fivefold.metrics._figure import UndefinedError
from fivefold.metrics._inputs import Floats
from fivefold.metrics._intervals import by_group, critical, spread
from fivefold.model.evaluation import Evaluation, Truth
from fivefold.search.objective import Objective
from fivefold.search.problem import Problem

_SAMPLE_ROWS, _MOST_CELLS = 20_000, 1_000_000
_MOST_SUSPECTS = 20
_FEWEST_NAMED_ENTITIES, _FEWEST_ENTITIES = 5, 30
_LEAST_COMPANY = 0.5  # other rows of its entity, for the average row
_MOST_COMPANY = 200
_LEAST_LIKENESS = 0.5
_LEAST_RECALL = 0.25


def rare_classes(problem: Problem, training: Rows, folds: int) -> str | None:
    if problem.classes is None:
        return None
    rare = problem.classes[np.bincount(problem.y[training], minlength=problem.n_outputs) < folds].tolist()
    if not rare:
        return None
    subject = f"classes {list_some(rare, 10)} have" if len(rare) > 1 else f"class {quote(rare[0])} has"
    return f"{subject} too few rows for {folds} folds: kept in the model, but the scores say little of rare classes"


def lists_of_tags(problem: Problem, target: str) -> str | None:
    """Whether many classes are made of others, as `a,b` is of `a` and `b`."""
    labels = set() if problem.classes is None else set(map(str, problem.classes.tolist()))
    lists = [parts for label in labels if len(parts := re.split(TAG_SEPARATORS, label)) > 1]
    if 4 * sum(all(part.strip() in labels for part in parts) for parts in lists) <= len(labels):
        return None
    return f"target {target!r} seems to hold lists of tags, and each list counts as one class; use --task multilabel"


def is_clear_lead(objective: Objective, truth: Truth, outputs: Floats, baseline: Floats) -> bool:
    """Whether the 95% interval of the paired difference from the baseline's loss lies wholly below 0."""
    known = truth.y >= 0 if objective.kind == "log loss" else np.ones(len(truth.y), bool)
    truth = truth.of_rows(known)
    objective = Objective(objective.kind, truth.y, truth.weights)
    ours, theirs = (objective.row_losses(objective.gist(some[known])) for some in (outputs, baseline))
    shares = truth.weights / truth.weights.sum()
    lead = float((shares * (theirs - ours)).sum())
    try:
        influence = by_group(shares * (theirs - ours - lead), truth.groups)
        return bool(lead > critical(len(influence), 0.95) * spread(influence))
    except UndefinedError:
        return False


def no_clear_lead(objective: Objective, truth: Truth, outputs: Floats, baseline: Floats, where: str) -> str | None:
    if is_clear_lead(objective, truth, outputs, baseline):
        return None
    return (
        f"the model does not clearly beat the baseline: {where}, its {objective.kind} is no better than chance could "
        "make it; add rows or better columns before relying on it"
    )


def missed_positives(problem: Problem, scores: Evaluation, threshold: float | None) -> str | None:
    """Good probabilities of a rare class may seldom reach a half."""
    if problem.task != "binary" or threshold is not None or (scores["recall"]["high"] or 1) >= _LEAST_RECALL:
        return None
    return (
        f"the model finds {scores['recall']['value']:.0%} of the test rows of class {quote(problem.positive_label)}, "
        "since it predicts the likelier class; to find more, give --metric f1, or prices such as --cost fn=10,fp=1"
    )


def repeated_entity(columns: Sequence[Column], problem: Problem) -> str | None:
    """A column that names who a row is about, by its own name or by what its rows have in common.

    `columns` includes those that are ignored or unused, since other columns may give an entity away just as well.
    """
    schema = problem.columns.schema
    many = {
        name for name, levels in zip(schema.names, schema.categories, strict=True) if len(levels) >= _FEWEST_ENTITIES
    }
    many = {name for name in many if not named_as_time(name)}  # rows of one hour are alike, and it comes round again
    suspects = [column for column in columns if named_as_entity(column.name)]
    suspects += [column for column in columns if column.name in many and column not in suspects]
    rows = problem.rows[some_rows(len(problem.rows), _SAMPLE_ROWS)]
    for column in suspects[:_MOST_SUSPECTS]:
        try:
            values, codes = part_of(column, rows).distinct
        except CellTypeError:
            continue
        is_named, present = named_as_entity(column.name), codes >= 0
        if len(values) < (_FEWEST_NAMED_ENTITIES if is_named else _FEWEST_ENTITIES) or present.mean() < 0.5:
            continue
        if any(isinstance(value, float) and value % 1 for value in values[:100]):
            continue
        sizes = np.bincount(codes[present])
        company = sizes @ (sizes - 1) / sizes.sum() * len(problem.rows) / len(rows)
        if company < _LEAST_COMPANY:
            continue
        if is_named or (
            company <= _MOST_COMPANY and _rows_are_alike(problem, column.name, rows[present], codes[present])
        ):
            flag = column.name if re.fullmatch(r"[\w.-]+", column.name) else repr(column.name)
            return (
                f"column {column.name!r} repeats: a row shares its value with {company:.2g} others on average. If the "
                f"model is for new ones, such as new customers, the scores flatter it; use --group {flag}"
            )
    return None


def _rows_are_alike(problem: Problem, name: str, rows: Rows, codes: Rows) -> bool:
    """Whether neighbours of one value share much of the target, or all of some input that has many values."""
    order = np.argsort(codes, kind="stable")
    pairs = np.flatnonzero(np.diff(codes[order]) == 0)
    first, second = rows[order[pairs]], rows[order[pairs + 1]]
    stranger = np.roll(second, len(second) // 2)
    y, X = problem.y, problem.X.X
    some = slice(None, None, 1 + len(pairs) // max(_MOST_CELLS // X.shape[1], 100))

    def unlikeness(others: Rows) -> float:
        return float(np.mean((y[first] - y[others]) ** 2 if problem.classes is None else y[first] != y[others]))

    def agreement(others: Rows) -> Floats:
        return (X[first[some]] == X[others[some]]).mean(axis=0)

    is_shared = (agreement(second) > 0.95) & (agreement(stranger) < 0.1)
    is_shared &= np.array(problem.columns.schema.names) != name
    return len(pairs) >= _FEWEST_ENTITIES and bool(
        is_shared.any() or unlikeness(second) < _LEAST_LIKENESS * unlikeness(stranger)
    )
