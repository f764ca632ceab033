"""What the target asks for: the task, the classes, and the one that counts as positive."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.catalog import Task
from fivefold.base.columns import Column, list_some, quote
from fivefold.base.schema import sorted_levels
from fivefold.core.errors import InputError, Warn
from fivefold.data.column_types import spoilt_numbers
from fivefold.data.roles import doubtful_codes, holds_numbers
from fivefold.data.sequences import TAG_SEPARATORS
from fivefold.model.decisions import named_class

MOST_CLASSES = 1000
_AFFIRMATIVE = ("1", "true", "yes", "y", "是")
_UNLIKELY_LABELS = cells.MISSING_MARKS - {"none", "-", "--"}  # those three are usual grades and signs


def is_numbered_off(column: Column) -> bool:
    """Whether it holds 0, 1, 2 and so on, or the same from 1, with none left out."""
    if column.kind != "number":
        return False
    values = np.unique((numbers := column.numbers())[np.isfinite(numbers)])
    return any(np.array_equal(values, first + np.arange(len(values))) for first in (0, 1))


def learn_classes(column: Column, warn: Warn, semi_supervised: bool = False, metric: str | None = None) -> NDArray[Any]:
    """The sorted labels, in their own type. `metric` is one that has made classes of them."""
    labels = [label for label in sorted_levels(column) if isinstance(label, str) or np.isfinite(float(label))]
    if column.kind == "category" and holds_numbers(column):
        labels = [label for label in labels if not cells.is_void(label)]
    n_rows = np.count_nonzero(column.distinct.codes >= 0)
    spoilt = spoilt_numbers(column) if column.kind == "category" else None
    if spoilt and len(labels) > 20:
        raise InputError(f"target {spoilt}")
    if len(labels) > MOST_CLASSES or (len(labels) > 2 and len(labels) > n_rows / 1.5):
        limit = f"the limit is {MOST_CLASSES:,}" if len(labels) > MOST_CLASSES else "most have one row"
        numeric = column.kind == "number" or all(cells.as_number(label) is not None for label in labels)
        advice = "choose another --target, or merge classes"
        if numeric:
            advice = (
                f"--metric {metric} is for classes, so choose one such as rmse" if metric else "use --task regression"
            )
        elif 2 * sum(bool(re.search(TAG_SEPARATORS, str(label))) for label in labels) > len(labels):
            advice += "; or if its cells are lists of tags, use --task multilabel"
        if semi_supervised and len(labels) <= MOST_CLASSES:
            advice = "label two rows or more of each class, so that the learners can be scored"
        raise InputError(f"target {column.name!r} has {len(labels):,} classes in {n_rows:,} rows ({limit}); {advice}")
    if not labels or not isinstance(labels[0], str):
        return np.array(labels)
    spellings: dict[str, str] = {}
    for label in labels:
        if (other := spellings.setdefault(label.strip().casefold(), label)) != label:
            warn(f"target {column.name!r}: {quote(other)} and {quote(label)} count as two classes; unify them if not")
            break
    if (doubt := spoilt or doubtful_codes(column)) and len(labels) > 2:
        warn(f"target {doubt}")
    if marks := [label for label in labels if label.strip().lower() in _UNLIKELY_LABELS]:
        warn(f"target {column.name!r}: {quote(marks[0])} counts as a class; if it means unknown, empty those cells")
    return np.array(labels, object)


def task_of(name: str, classes: NDArray[Any] | None, y: NDArray[Any], asked: Task | None) -> Task:
    if y.min() == y.max():
        only = y[0] if classes is None else classes[y[0]]
        raise InputError(f"target {name!r} is constant: every row holds {quote(only)}, so there is nothing to learn")
    if classes is None:
        return "regression"
    if asked == "binary" and len(classes) > 2:
        raise InputError(
            f"--task binary needs two classes, but target {name!r} has {len(classes)}: {list_some(classes.tolist())}"
        )
    return asked or ("binary" if len(classes) == 2 else "multiclass")


def positive_class(label: Any, task: Task, classes: NDArray[Any] | None, y: NDArray[Any]) -> int | None:
    """The index of the class asked for; by default the one that says yes, or else the rarer."""
    if label is not None:
        return named_class(label, task, classes)
    if task != "binary" or classes is None:
        return None
    matcher = cells.Matcher(classes.tolist())
    affirmative = [code for word in _AFFIRMATIVE if (code := matcher.code(word)) is not None]
    return affirmative[0] if affirmative and classes.tolist() != [1, 2] else int(y.mean() <= 0.5)
