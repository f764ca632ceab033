"""Labels of any type at the door of a metric, as codes."""

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError, warn_user
from fivefold.metrics._inputs import as_array

Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]

_WIDEST_COUNTED_RANGE = 2**16


class Labels(NamedTuple):
    classes: list[Any]  # sorted, as Python values
    codes: Codes

    def among(self, classes: list[Any]) -> Codes:
        """Each row's index in another list of classes, or -1."""
        if classes == self.classes:
            return self.codes
        index = {label: code for code, label in enumerate(classes)}
        return np.array([index.get(label, -1) for label in self.classes])[self.codes]


def as_labels(name: str, values: Any, n_rows: int | None = None) -> Labels:
    array = as_array(name, values, n_rows)
    if array.dtype.kind in "bi" and int(array.max()) - int(lowest := array.min()) < _WIDEST_COUNTED_RANGE:
        offsets = np.subtract(array, lowest, dtype=np.intp)  # counting is ten times faster than sorting
        present = np.bincount(offsets) > 0
        classes = (np.flatnonzero(present) + int(lowest)).astype(array.dtype).tolist()
        return Labels(classes, offsets if present.all() else (np.cumsum(present) - 1)[offsets])
    if array.dtype.kind in "biufmM":
        distinct = np.unique(array)
        labels = Labels(distinct.tolist(), np.searchsorted(distinct, array))
    else:
        seen: dict[Any, int] = {}
        try:
            codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in array.tolist()), np.intp, len(array))
        except TypeError:
            raise InputError(f"{name} must hold one label for each row, not a list or a dict") from None
        labels = Labels([cell.item() if isinstance(cell, np.generic) else cell for cell in seen], codes)
    for code, label in enumerate(labels.classes):
        if label is None or type(label).__name__ == "NAType" or label != label:
            row = (labels.codes == code).argmax()
            raise InputError(f"{name} has a missing value at index {row}; leave such rows out, or give them a label")
    classes = in_order(labels.classes)
    return Labels(classes, labels.among(classes))


def in_order(labels: Iterable[Any]) -> list[Any]:
    distinct = list(dict.fromkeys(labels))
    try:
        return sorted(distinct)
    except TypeError:
        return sorted(distinct, key=lambda label: (type(label).__name__, str(label)))


def listed(labels: list[Any]) -> str:
    return ", ".join(repr(label)[:40] for label in labels[:5]) + f" and {len(labels) - 5:,} more" * (len(labels) > 5)


def as_classes(labels: Any) -> list[Any]:
    """The argument `labels`, in its own order."""
    given = as_labels("labels", labels)
    if len(given.classes) < len(given.codes):
        raise InputError("labels must name each class once")
    return [given.classes[code] for code in given.codes]


def columns_of(truth: Labels, labels: Any, name: str, n_columns: int) -> tuple[list[Any], Codes]:
    """The class of each column of the matrix `name`, and each row's column."""
    classes = truth.classes if labels is None else as_classes(labels)
    if labels is None and len(classes) == 1 and n_columns == 2 and classes[0] in (-1, 0, 1):
        classes = [0 if classes[0] == 1 else classes[0], 1]
    if len(classes) != n_columns:
        source = "y_true holds" if labels is None else "labels names"
        raise InputError(
            f"{name} is for {n_columns} classes, but {source} {len(classes)} ({listed(classes)}); "
            "give a column for each class, and name them in order with labels="
        )
    if unknown := [label for label in truth.classes if label not in classes]:
        raise InputError(f"y_true holds {listed(unknown)}, not among labels ({listed(classes)})")
    return classes, truth.among(classes)


def positive_label(classes: list[Any], pos_label: Any, *, prefer_one: bool = False) -> Any:
    """Of two classes, the one named, or else the greater. A lone class may leave the positive one absent.

    `prefer_one` keeps to scikit-learn where its default is the label 1, even beside 2; which it then points out.
    """
    if len(classes) > 2:
        raise InputError(f"y_true must hold two classes, not {len(classes):,} ({listed(classes)})")
    if pos_label is not None:
        if pos_label not in classes and (len(classes) == 2 or are_strangers(classes, [pos_label])):
            raise InputError(f"pos_label {pos_label!r} is not one of the labels, {listed(classes)}")
        return pos_label
    if prefer_one and len(classes) == 2 and classes[0] == 1:
        warn_user(
            f"of the labels {listed(classes)} this figure takes 1 as positive, whereas curves, AUC and thresholds take "
            f"{listed(classes[1:])}; name the class with pos_label="
        )
        return 1
    if len(classes) == 1 and classes[0] in (-1, 0, 1):
        return 1
    if len(classes) == 1:
        raise InputError(f"y_true holds only {listed(classes)}, so name the positive class with pos_label=")
    return classes[1]


def positive_rows(y_true: Any, pos_label: Any, *, prefer_one: bool = False, lone_is_fine: bool = False) -> Flags:
    """`lone_is_fine` is for figures that one class leaves undefined, whichever it is."""
    array = as_array("y_true", y_true)
    if array.dtype.kind in "biuf":  # two comparisons are quicker than coding
        ends = [array.min().item(), array.max().item()]
        is_low, is_high = array == ends[0], array == ends[1]
        if np.count_nonzero(is_low) + np.count_nonzero(is_high) == len(array) and ends[0] < ends[1]:
            return is_high if positive_label(ends, pos_label, prefer_one=prefer_one) == ends[1] else is_low
    truth = as_labels("y_true", array)
    if lone_is_fine and pos_label is None and len(truth.classes) == 1 and truth.classes[0] not in (-1, 0):
        pos_label = truth.classes[0]
    return truth.among([positive_label(truth.classes, pos_label, prefer_one=prefer_one)]) == 0


def are_strangers(classes: list[Any], others: list[Any]) -> bool:
    """Whether some of `others` are of a kind, number or text, that no class is of."""
    kinds = {isinstance(label, numbers.Number) for label in classes}
    return any(isinstance(label, numbers.Number) not in kinds for label in others)


class Decisions(NamedTuple):
    classes: list[Any]  # all that are true or predicted
    truth: Codes
    predicted: Codes


def as_decisions(y_true: Any, y_pred: Any) -> Decisions:
    truth = as_labels("y_true", y_true)
    guesses = as_labels("y_pred", y_pred, len(truth.codes))
    known = set(truth.classes)
    new = [label for label in guesses.classes if label not in known]
    if any(isinstance(label, float) and not label.is_integer() for label in new):
        raise InputError(f"y_pred must hold labels, not scores such as {listed(new[:3])}; apply a threshold first")
    recoded = {tuple(truth.classes), tuple(guesses.classes)} == {(-1, 1), (0, 1)}
    respelt = len(known) > 1 and len(new) == len(guesses.classes) > 1 and isinstance(new[0], str)
    if recoded or respelt or are_strangers(truth.classes, new):
        raise InputError(
            f"y_pred holds {listed(guesses.classes)}, but the labels of y_true are {listed(truth.classes)}"
        )
    classes = in_order([*truth.classes, *new])
    return Decisions(classes, truth.among(classes), guesses.among(classes))
