"""A target in which some rows have no label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells, targets
from fivefold.base.estimator import Classifier
from fivefold.core.errors import InputError

NO_LABEL = -1


class SemiSupervised(Classifier):
    """-1 and a missing value mean no label. Beside the label 1 alone, -1 is the other class."""

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.int32]:
        y = targets.target_array(_as_objects_if_mixed(y), n_rows, multi_output=False)
        if y.dtype.kind in "biuf":
            is_missing, is_marked = y != y, y == -1
        else:
            listed = y.tolist()
            is_missing = np.fromiter(map(cells.is_missing, listed), bool, n_rows)
            is_marked = np.fromiter((cells.as_text(label) == "-1" for label in listed), bool, n_rows)
        others = y[~is_missing & ~is_marked]
        is_a_class = len(others) and all(cells.as_text(label) == "1" for label in set(others.tolist()))
        is_labelled = ~is_missing if is_a_class else ~is_missing & ~is_marked
        if not is_labelled.any():
            raise InputError("no row of y has a label; label at least one row of each class")
        labels = y[is_labelled]
        if y.dtype == object and not any(isinstance(label, str) for label in labels):
            labels = np.array(labels.tolist())  # numbers, which only a None had made objects
        codes = np.full(n_rows, NO_LABEL, np.int32)
        self.classes_, codes[is_labelled] = targets.as_classes(labels, len(labels))
        return codes


def _as_objects_if_mixed(y: Any) -> Any:
    """Among text, NumPy would make NaN the label "nan"; and polars gives whole numbers with a gap as floats."""
    if isinstance(y, list | tuple) and len({type(label) for label in y}) > 1:
        return np.array(y, object)
    return np.array(y.to_list(), object) if hasattr(y, "null_count") and y.null_count() else y
