"""Whether a target holds classes or numbers, and how its classes are balanced."""

from typing import Any

import numpy as np

from fivefold.base.catalog import Task
from fivefold.base.columns import Column, quote
from fivefold.core.errors import InputError
from fivefold.data.roles import holds_numbers

_IMBALANCE = 9  # rows of the commonest class to one of the rarest: of two classes, a tenth


def is_regression(column: Column, task: Task | None, numeric_metric: bool | None) -> bool:
    """The task decides, then the metric, then the values."""
    if column.kind == "empty":
        raise InputError(f"target {column.name!r} has no value in any row")
    if column.kind == "date":
        raise InputError(f"target {column.name!r} holds dates; predict a number instead, such as a count of days")
    if task is not None:
        return task == "regression"
    if numeric_metric is not None:
        return numeric_metric
    if column.kind != "number" and not holds_numbers(column):
        return False
    numbers = column.numbers()
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) <= 2:
        return False
    if (values % 1 != 0).any() or counts.mean() < 3:
        return True
    # Many whole numbers are labels only if they are numbered off and none is scarce, as the tail of a count would be.
    numbered_off = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1 and len(values) <= 30
    return not (len(values) <= 10 or (numbered_off and counts.min() >= max(5, counts.mean() / 3)))


def class_codes(column: Column) -> tuple[list[Any], np.ndarray]:
    """The labels, and each row's index among them or -1. Among numbers, infinity and marks such as `?` are no label."""
    values, codes = column.distinct
    if column.kind != "number" and not holds_numbers(column):
        return values, codes
    codes = np.where(np.isfinite(column.numbers()), codes, -1)
    used = np.bincount(codes + 1, minlength=len(values) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(used) - 1, -1)
    return [value for value, is_used in zip(values, used, strict=True) if is_used], renumbered[codes]


def imbalance(name: str, labels: list[Any], codes: np.ndarray) -> str | None:
    counts = np.bincount(codes + 1)[1:]
    if len(counts) < 2 or counts.max() < _IMBALANCE * counts.min():
        return None
    return (
        f"target {name!r} is imbalanced: {quote(labels[counts.argmin()])} has {counts.min():,} of {counts.sum():,} "
        f"rows, and always guessing {quote(labels[counts.argmax()])} is right in {counts.max() / counts.sum():.1%}; "
        + ("judge by ROC AUC or --cost" if len(counts) == 2 else "merge rare classes, or judge by log loss")
        + ", not by accuracy"
    )
