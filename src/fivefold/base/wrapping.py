"""What the estimators that wrap another share. They leave X as it is, so that the other may be any pipeline."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import check_cv

from fivefold.base import validation
from fivefold.base.parameters import Rule, seed_from, whole
from fivefold.core.errors import InputError

ESTIMATOR = Rule("an estimator", lambda value: hasattr(value, "get_params") and not isinstance(value, type))
CV = whole(2) | Rule("a splitter or a list of splits", lambda value: not np.isscalar(value) and value is not None)


def as_rows(X: Any) -> Any:
    """`X` in a form whose rows can be counted and picked: dicts and lazy frames as a frame, sparse matrices as CSR."""
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if validation.framed(X) is X:
        return X
    import polars as pl

    return X.collect() if hasattr(X, "collect") else pl.DataFrame(X, strict=False, infer_schema_length=None)


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def seeded_copy(estimator: Any, random_state: Any) -> Any:
    """Unfitted. Without a `random_state`, it keeps its own."""
    copy = clone(estimator)
    if random_state is not None and "random_state" in copy.get_params():
        copy.set_params(random_state=seed_from(random_state))
    return copy


def splits_of(
    cv: Any, X: Any, y: Any = None, groups: Any = None, *, stratified: bool = False
) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """The rows to fit on and those to hold out, for each fold."""
    try:
        splits = list(check_cv(cv, y, classifier=stratified).split(X, y, groups))
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot cross-validate: {' '.join(str(error).split())}") from None
    if not splits:
        raise InputError("cv gave no splits; pass a number, a splitter or a list")
    return splits
