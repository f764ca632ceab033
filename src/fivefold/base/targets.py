"""Targets and weights at the door. Some messages hold the phrases that scikit-learn's estimator checks look for."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from fivefold.base.columns import list_some
from fivefold.base.parameters import real
from fivefold.core.errors import InputError


def target_array(y: Any, n_rows: int, multi_output: bool) -> NDArray[Any]:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise InputError("y must be dense, not a sparse matrix")
    try:
        y = np.asarray(y)
    except ValueError:
        raise InputError("the rows of y differ in length") from None
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported in y")
    if y.ndim == 2 and y.shape[1] == 1 and not multi_output:
        message = "A column-vector y was passed when a 1d array was expected; it is read as y.ravel()"
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        y = y[:, 0]
    if y.ndim != 1 and not (multi_output and y.ndim == 2 and y.shape[1]):
        raise InputError(f"y should be a {'1d or 2d' if multi_output else '1d'} array, not one of shape {y.shape}")
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(y)}")
    return y


def finite_numbers(values: Any, name: str) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers: {error}") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} contains NaN or infinity; leave those rows out")
    return numbers


def as_values(y: Any, n_rows: int, multi_output: bool) -> NDArray[np.float64]:
    """A regressor's target. It may be the caller's own array."""
    return finite_numbers(target_array(y, n_rows, multi_output), "y")


def as_classes(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted labels, in their own type, and each row's index among them."""
    given, y = y, target_array(y, n_rows, multi_output=False)
    if y.dtype.kind in "US" and isinstance(given, list | tuple):
        _distinct_labels(np.array(given, object).ravel())  # among text, NumPy has made NaN the label "nan"
    if y.dtype.kind in "biu" and y.min() >= 0 and y.max() < 2**16:  # counting is ten times faster than sorting
        small = y.astype(np.intp, copy=False)
        present = np.bincount(small) > 0
        return np.flatnonzero(present).astype(y.dtype), (np.cumsum(present, dtype=np.int32) - np.int32(1))[small]
    classes = _distinct_labels(y)
    if any(isinstance(label, float | np.floating) and not float(label).is_integer() for label in classes):
        raise InputError("Unknown label type: y is continuous or infinite; use a regressor, or give labels as text")
    return classes, np.searchsorted(classes, y).astype(np.int32)


def _distinct_labels(y: NDArray[Any]) -> NDArray[Any]:
    try:
        classes = np.array(sorted(set(y)), object) if y.dtype == object else np.unique(y)
        if classes.ndim == 1 and all(label is not None and label == label for label in classes):
            return classes
    except TypeError:
        raise InputError("Unknown label type: y has missing labels, or labels of several types") from None
    raise InputError("y contains NaN or missing labels; leave those rows out")


def require_two_classes(classes: NDArray[Any], learner: str) -> None:
    if len(classes) < 2:
        raise InputError(f"y holds only one class, {classes.tolist()[0]!r}; {learner} needs two")


def places_among(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.int32]:
    """Where each label of a batch stands among the classes of a model that learns in batches."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in places]:
        raise InputError(f"y holds {list_some(unknown)}, not among the classes that the model began with")
    return np.array([places[label] for label in labels.tolist()], np.int32)


def name_of(y: Any) -> str | None:
    """That of a series."""
    name = getattr(y, "name", None)
    return str(name) if isinstance(name, str) and name else None


def as_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """A weight for each row, or `None`. It may be the caller's own array."""
    if sample_weight is None:
        return None
    weights = finite_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), one for each row of X, not {weights.shape}")
    if weights.min() < 0:
        raise InputError("sample_weight must not be negative")
    if not weights.any():
        raise InputError("every sample_weight is zero; at least one must be positive")
    return weights


def with_class_weight(
    class_weight: Mapping[Any, float] | str | None,
    classes: NDArray[Any],
    y: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64] | None:
    """Each row's weight times its class's. "balanced" gives every class the same total, and keeps the grand total."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        totals = np.bincount(y, weights, len(classes))
        factors = np.divide(totals.sum() / np.count_nonzero(totals), totals, np.zeros(len(classes)), where=totals > 0)
    else:
        labels = classes.tolist()
        # A fold may lack a class, so an unknown label is a mistake only if some class goes without a weight.
        unknown = [label for label in class_weight if label not in labels]
        if unknown and any(label not in class_weight for label in labels):
            raise InputError(f"class_weight names {unknown[0]!r}, which is not a label in y")
        for label, factor in class_weight.items():
            real(0).check(f"class_weight[{label!r}]", factor)
        factors = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    combined = factors[y] if weights is None else factors[y] * weights
    if not combined.any():
        raise InputError("class_weight leaves every row with zero weight")
    return combined
