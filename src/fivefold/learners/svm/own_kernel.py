"""A kernel that the user gives as a function of two matrices of rows. It is asked for blocks, never for all of K."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.threads import blocks
from fivefold.learners.svm.gram import Indices, Product
from fivefold.learners.svm.kernels import ASYMMETRY, Array
from fivefold.learners.svm.predictor import SupportVectors

OwnKernel = Callable[[Any, Any], Any]

_CELLS_OF_A_BLOCK = 2**20
_ROWS_OF_A_DIAGONAL_BLOCK = 128


def _values(function: OwnKernel, left: Any, right: Any) -> Array:
    values, shape = function(left, right), (left.shape[0], right.shape[0])
    values = np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)
    if values.shape != shape:
        raise InputError(f"the kernel function must give a value for each pair of rows, {shape}, not {values.shape}")
    if not np.isfinite(values).all():
        raise InputError("the kernel function gave NaN or infinity")
    return values


def _sums(function: OwnKernel, rows: Any, centres: Any, coefficients: Array) -> Array:
    """`coefficients` @ K(centres, rows)."""
    total = np.zeros((len(coefficients), rows.shape[0]))
    for part in blocks(centres.shape[0] if total.size else 0, 1 + _CELLS_OF_A_BLOCK // (1 + rows.shape[0])):
        total += coefficients[:, part] @ _values(function, rows, centres[part]).T
    return total


class OwnGram:
    """Of rows and the user's function."""

    single_errors = None

    def __init__(self, function: OwnKernel, X: Any) -> None:
        self.function, self.X = function, X
        parts = (np.arange(part.start, part.stop) for part in blocks(X.shape[0], _ROWS_OF_A_DIAGONAL_BLOCK))
        self.diagonal = np.concatenate([np.abs(self.block(part).diagonal()) for part in parts])

    def block(self, rows: Indices, single: bool = False) -> Array:
        block = _values(self.function, self.X[rows], self.X[rows])
        if np.abs(block - block.T).max() > ASYMMETRY * np.abs(block).max():
            raise InputError("the kernel function must be symmetric: K(x, z) = K(z, x)")
        return np.ascontiguousarray(block + block.T) / 2

    def product(self, rows: Indices, single: bool = False) -> Product:
        chosen = self.X[rows]
        return lambda columns, coefficients: _sums(self.function, chosen, self.X[columns], coefficients[None])[0]


@dataclass(eq=False)
class OwnSupportVectors(SupportVectors):
    """`vectors` may be sparse. A model file cannot hold it."""

    function: OwnKernel

    def _sums_over(self, X: Any) -> Callable[[Any, Array], Array]:
        return lambda centres, coefficients: _sums(self.function, X, centres, coefficients)
