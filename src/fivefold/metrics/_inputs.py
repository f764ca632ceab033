"""Numbers and weights at the door of a metric. Every error names its argument."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError

Floats = NDArray[np.float64]


def as_array(name: str, values: Any, n_rows: int | None = None, *, matrix: bool = False) -> NDArray[Any]:
    """A vector, or if allowed a matrix. A single column counts as a vector."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "US" and isinstance(values, list | tuple):
            array = np.array(values, object)  # or numbers and NaN among text would become text
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 and not (matrix and array.ndim == 2):
        given = f"an array of shape {array.shape}" if array.ndim else f"a {type(values).__name__}"
        raise InputError(f"{name} must hold one value {'or one list of them ' * matrix}for each row, not {given}")
    if n_rows is not None and len(array) != n_rows:
        raise InputError(f"{name} has {len(array):,} rows, but there are {n_rows:,} true values")
    if not array.size:
        raise InputError(f"{name} is empty")
    return array


def as_numbers(
    name: str, values: Any, n_rows: int | None = None, *, matrix: bool = False, infinite: bool = False
) -> Floats:
    """float64 with no NaN, and unless allowed no infinity. It may be the caller's own array."""
    array = as_array(name, values, n_rows, matrix=matrix)
    if array.dtype.kind not in "biuf":
        for row, cell in enumerate(array.ravel().tolist()):
            if not isinstance(cell, numbers.Number | np.bool_) or isinstance(cell, complex):
                where = row * len(array) // array.size
                raise InputError(f"{name} must hold numbers, but at index {where} it holds {repr(cell)[:60]}")
    floats = np.asarray(array, np.float64)
    if math.isnan(lowest := floats.min()) or not (infinite or (math.isfinite(lowest) and floats.max() < math.inf)):
        place = tuple(np.argwhere(np.isnan(floats) if math.isnan(lowest) else np.isinf(floats))[0])
        what = "NaN" if math.isnan(lowest) else "infinity"
        raise InputError(f"{name} holds {what} at index {place[0]}; leave such rows out")
    return floats


def as_probabilities(name: str, values: Any, n_rows: int, advice: str = "") -> Floats:
    """A vector for the positive class, or a matrix whose rows sum to 1."""
    p = as_numbers(name, values, n_rows, matrix=True)
    if p.min() < 0 or p.max() > 1 + 1e-6:
        stray = p.min() if p.min() < 0 else p.max()
        raise InputError(f"{name} must hold probabilities from 0 to 1, not {stray:g}{advice}")
    if p.ndim == 2:
        sums = p @ np.ones(p.shape[1])
        row = int(np.abs(sums - 1).argmax())
        if abs(sums[row] - 1) > min(0.1, 0.005 * p.shape[1]):  # as far as rounding to two decimals can take it
            raise InputError(f"each row of {name} must sum to 1, but that at index {row} sums to {sums[row]:g}")
    return p


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_numbers("sample_weight", sample_weight, n_rows)
    if weights.min() < 0:
        raise InputError(f"sample_weight must not be negative, as it is at index {weights.argmin()}")
    if not weights.any():
        raise InputError("sample_weight is 0 in every row")
    return weights


def as_shares(sample_weight: Any, n_rows: int) -> Floats:
    """The weights times a power of two that brings the largest near 1, so that no sum or product overflows."""
    weights = as_weights(sample_weight, n_rows)
    return weights if sample_weight is None else np.ldexp(weights, 1 - math.frexp(weights.max())[1])


def require_number(name: str, value: Any, low: float, high: float = math.inf, *, ends: bool = True) -> float:
    """A finite number between two bounds, which `ends` includes."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_real or not (low <= value <= high if ends else low < value < high):
        lower = f"from {low:g}" if ends else f"above {low:g}"
        upper = " up" * ends if high == math.inf else f" to {high:g}" if ends else f" and below {high:g}"
        raise InputError(f"{name} must be a number {lower}{upper}, not {value!r}")
    return float(value)


def require_count(name: str, value: Any, low: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}")
    return int(value)


def require_choice(name: str, value: Any, *choices: str | None) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
