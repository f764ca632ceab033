"""The true values and the weights in a table, which predictions are scored against."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import Column, advising, list_some
from fivefold.core.errors import InputError, Warn
from fivefold.metrics._inputs import Floats

_LARGEST_TARGET = 1e100


def read_truth(column: Column, classes: NDArray[Any] | None, warn: Warn) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Each row's value, or its index among `classes` (-1 if not there); and which rows have a target at all."""
    y: NDArray[Any]
    if classes is None:
        y = column.numbers()
        usable = np.isfinite(y)
        if (huge := usable & (np.abs(y) > _LARGEST_TARGET)).any():
            row = int(huge.argmax())
            raise InputError(f"target {column.name!r}, row {row + 1}: {y[row]:g} is too large; correct or rescale it")
    else:
        values, codes = column.distinct
        matcher = cells.Matcher(classes.tolist())
        indices = np.array([*(-1 if (code := matcher.code(value)) is None else code for value in values), -1])
        among_words = any(cells.as_number(label) is None for label in classes.tolist())
        present = (indices >= 0) | np.array([*(among_words or not cells.is_void(value) for value in values), False])
        y, usable = indices[codes], present[codes]
        if (unknown := usable & (y < 0)).any():
            labels = list_some([values[code] for code in np.unique(codes[unknown])], 3)
            if not (y >= 0).any():
                known = list_some(classes.tolist())
                raise InputError(f"target {column.name!r} holds {labels}, but the model's classes are {known}")
            warn(
                f"target {column.name!r}: {unknown.sum():,} rows of classes new to the model ({labels}) count as wrong"
            )
    if not usable.any():
        raise InputError(f"target {column.name!r} has no value in any row")
    if not usable.all():
        warn(f"target {column.name!r}: {(~usable).sum():,} of {len(y):,} rows are empty or infinite, and are left out")
    return y, usable


def read_weights(column: Column, usable: NDArray[np.bool_]) -> Floats:
    """Weights with a mean of 1 where they count, so that their unit does not matter; 0 in the rows not `usable`."""
    with advising("each row needs a weight of 0 or more"):
        weights = np.where(usable, column.numbers(), 0)
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(f"weight {column.name!r}, row {bad.argmax() + 1}: each row needs a finite weight of 0 or more")
    if not weights.any():
        raise InputError(f"weight {column.name!r} is 0 in every row that has a target")
    weights /= weights.max()
    return weights / weights[weights > 0].mean()


def read_groups(column: Column) -> NDArray[np.intp]:
    """A number for each row's group: that of its first row, whatever library holds it. An empty cell is a group."""
    values, codes = column.distinct
    codes = np.where(codes >= 0, codes, len(values) + np.arange(len(codes)))
    _, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
    return first_rows[codes]
