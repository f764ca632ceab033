"""Scores of rows that each have a set of labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.metrics._figure import Figure, average, metric, ratio_of
from fivefold.metrics._inputs import Floats, as_shares
from fivefold.metrics._labels import as_decisions

FlagMatrix = NDArray[np.bool_]

_MOST_CELLS = 2**28


def are_label_sets(y_true: Any, y_pred: Any) -> bool:
    """Rows that list one label each are classes, unless the other side lists more or fewer."""
    return _are_sets(y_true) or (_are_lists(y_true) and not _is_matrix(y_pred) and _are_sets(y_pred))


def _are_lists(y: Any) -> bool:
    return isinstance(y, list | tuple) and all(isinstance(row, list | tuple) for row in y)


def _are_sets(y: Any) -> bool:
    """A matrix of several columns, or a list of lists or sets."""
    if _is_matrix(y):
        return bool(y.shape[1] > 1)
    first = next(iter(y), None) if np.iterable(y) and not isinstance(y, str) else None
    is_column = isinstance(y, list | tuple) and isinstance(first, list | tuple) and all(np.size(row) == 1 for row in y)
    return np.iterable(first) and not isinstance(first, str | bytes) and not is_column


def as_label_sets(name: str, given: Any) -> tuple[list[Any], FlagMatrix]:
    """The labels, and who has each. Rows of one length that hold only 0 and 1 are flags; others list their labels."""
    return _read_sets(name, given, True)[:2]


def _read_sets(name: str, given: Any, lists_may_be_flags: bool) -> tuple[list[Any], FlagMatrix, bool]:
    """And whether they came as flags."""
    if hasattr(given, "toarray") or hasattr(given, "columns") or (isinstance(given, np.ndarray) and given.ndim == 2):
        cells = given.toarray() if hasattr(given, "toarray") else np.asarray(given)
        if not all(value in (0, 1) for value in set(cells.ravel().tolist())):
            raise InputError(f"{name} must hold 0 and 1 alone, with a column for each label; or list each row's labels")
        return list(getattr(given, "columns", range(cells.shape[1]))), cells.astype(bool), True
    rows: list[Any] = given.to_list() if hasattr(given, "to_list") else list(given) if np.iterable(given) else [None]
    if not all(np.iterable(row) and not isinstance(row, str) for row in rows):
        raise InputError(f"{name} must be a matrix of 0 and 1, or a list of each row's labels")
    try:
        labels = sorted({label.item() if isinstance(label, np.generic) else label for row in rows for label in row})
    except TypeError:
        raise InputError(f"the labels of {name} must be all texts or all numbers, and none missing") from None
    are_flags = labels and set(labels) <= {0, 1} and len(set(map(len, rows))) == 1
    if lists_may_be_flags and are_flags and not isinstance(rows[0], set | frozenset):
        return list(range(len(rows[0]))), np.array(rows, bool), True
    if len(rows) * len(labels) > _MOST_CELLS:
        raise InputError(
            f"{name} has {len(labels):,} labels in {len(rows):,} rows, which is too many; keep the common ones"
        )
    flags, places = np.zeros((len(rows), len(labels)), bool), {label: place for place, label in enumerate(labels)}
    for at, row in enumerate(rows):
        flags[at, [places[label] for label in row]] = True
    return labels, flags, False


def as_flag_matrices(y_true: Any, y_pred: Any) -> tuple[FlagMatrix, FlagMatrix]:
    """With the same columns: by place if either is a bare matrix, and otherwise by label."""
    sides = _read_sets("y_true", y_true, True), _read_sets("y_pred", y_pred, True)
    if any(not are_flags and not any(isinstance(one, str) for one in labels) for labels, _, are_flags in sides):
        # Beside lists of numbered labels, [0, 1] is two labels too.
        sides = _read_sets("y_true", y_true, False), _read_sets("y_pred", y_pred, False)
    (_, truth, _), (_, predicted, _) = sides
    if not any(are_flags and labels == list(range(len(labels))) for labels, _, are_flags in sides):
        places = {label: place for place, label in enumerate(dict.fromkeys(sides[0][0] + sides[1][0]))}
        truth, predicted = (np.zeros((len(flags), len(places)), bool) for _, flags, _ in sides)
        for matrix, (labels, flags, _) in zip((truth, predicted), sides, strict=True):
            matrix[:, [places[label] for label in labels]] = flags
    if truth.shape != predicted.shape or not len(truth):
        raise InputError(f"y_true has {truth.shape} rows and labels, but y_pred has {predicted.shape}")
    return truth, predicted


def _is_matrix(y: Any) -> bool:
    return len(getattr(y, "shape", ())) == 2


@metric
def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Figure:
    """The share of all the rows' labels that are wrong. For one class a row, the error rate."""
    if are_label_sets(y_true, y_pred):
        wrong = np.not_equal(*as_flag_matrices(y_true, y_pred))
    else:
        wrong = np.not_equal(*as_decisions(y_true, y_pred)[1:])[:, None]
    weights = as_shares(sample_weight, len(wrong))
    return ratio_of(wrong.sum(axis=1) * weights, wrong.shape[1] * weights, "there are no labels")


def rate_of_sets(
    above: Any, below: Any, y_true: Any, y_pred: Any, how: str | None, sample_weight: Any, fallback: float
) -> Figure | Floats:
    """A ratio of two sums of true positives, false positives, false negatives and true negatives."""
    if how == "binary":
        raise InputError("the rows hold sets of labels, so choose average='micro', 'macro', 'weighted' or None")
    truth, predicted = as_flag_matrices(y_true, y_pred)
    cell, weights = 2 * ~predicted + ~truth, as_shares(sample_weight, len(truth))[:, None]
    above, below = np.array(above)[cell] * weights, np.array(below)[cell] * weights
    if how == "micro":
        return ratio_of(above.sum(axis=1), below.sum(axis=1), "no row has a label that counts")
    nothing = Figure(fallback, lambda: np.zeros(len(truth)))
    figures = [ratio_of(a, b, "") if b.any() else nothing for a, b in zip(above.T, below.T, strict=True)]
    if how is None:
        return np.array([figure.value for figure in figures])
    parts = (truth * weights).sum(axis=0) if how == "weighted" else np.ones(len(figures))
    if not (kept := [at for at, figure in enumerate(figures) if parts[at] and figure.value == figure.value]):
        return ratio_of([], [], "no row has a label that counts")
    return average([figures[at] for at in kept], parts[kept], "odds")
