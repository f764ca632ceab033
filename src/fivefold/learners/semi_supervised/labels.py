"""A target in which some rows have no label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score

from fivefold.base import cells, targets
from fivefold.base.estimator import Classifier
from fivefold.core.errors import InputError, warn_user

NO_LABEL = -1


class SemiSupervised(Classifier):
    """-1 and a missing value mean no label. Beside the label 1 alone, -1 is the other class."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        guesses = self.predict(X)
        y, is_missing, is_marked = _read_target(y, len(guesses))
        has_such_a_class = "-1" in map(cells.as_text, self.classes_.tolist())
        is_labelled = ~is_missing if has_such_a_class else ~is_missing & ~is_marked
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labelled]
        return float(accuracy_score(_given_labels(y, is_labelled), guesses[is_labelled], sample_weight=weights))

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.int32]:
        y, is_missing, is_marked = _read_target(y, n_rows)
        others = y[~is_missing & ~is_marked]
        is_a_class = len(others) and all(cells.as_text(label) == "1" for label in set(others.tolist()))
        is_labelled = ~is_missing if is_a_class else ~is_missing & ~is_marked
        labels, codes = _given_labels(y, is_labelled), np.full(n_rows, NO_LABEL, np.int32)
        if is_missing.any() and is_marked.any() and not is_a_class:
            warn_user("y has both -1 and missing values, and both mean no label; if -1 is a class, rename it")
        self.classes_, codes[is_labelled] = targets.as_classes(labels, len(labels))
        return codes


def _read_target(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.bool_], NDArray[np.bool_]]:
    """The target, which rows are missing, and which are -1."""
    y = targets.target_array(_as_objects_if_mixed(y), n_rows, multi_output=False)
    if y.dtype.kind in "biuf":
        return y, y != y, y == -1
    listed = y.tolist()
    is_marked = np.fromiter((cells.as_text(label) == "-1" for label in listed), bool, n_rows)
    return y, np.fromiter(map(cells.is_missing, listed), bool, n_rows), is_marked


def _given_labels(y: NDArray[Any], is_labelled: NDArray[np.bool_]) -> NDArray[Any]:
    if not is_labelled.any():
        raise InputError("no row of y has a label; label at least one row of each class")
    labels = y[is_labelled]
    if y.dtype == object and not any(isinstance(label, str) for label in labels):
        return np.array(labels.tolist())  # numbers, which only a None had made objects
    return labels


def _as_objects_if_mixed(y: Any) -> Any:
    """NumPy would make NaN among text the label "nan", whole numbers with a gap floats, and masked labels known."""
    if isinstance(y, list | tuple) and len({type(label) for label in y}) > 1:
        return np.array(y, object)
    if np.ma.is_masked(y):
        return np.array(y.tolist(), object)
    if hasattr(y, "rows") and hasattr(y, "null_count"):  # a polars frame
        return np.array(y.rows(), object)
    has_gaps = getattr(y, "hasnans", False) or (hasattr(y, "has_nulls") and y.has_nulls())
    return np.array(y.to_list(), object) if has_gaps else y
