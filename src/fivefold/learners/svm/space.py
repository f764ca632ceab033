"""The training rows as a kernel sees them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.svm import kept_columns, kernels
from fivefold.learners.svm.gram import AnyGram, GivenGram, Gram, Indices, WideGram
from fivefold.learners.svm.kernels import Array, Function
from fivefold.learners.svm.own_kernel import OwnGram, OwnKernel

_ROWS_OF_A_BLOCK, _CELLS_OF_A_BLOCK = 256, 2**16


class Space(NamedTuple):
    """The training rows, and the kernel that compares them."""

    X: Any  # dense; or float64 CSR, with a centre of zeros
    function: Function
    centre: Array  # taken from every row, where that changes only the intercept; it keeps their digits
    own: OwnKernel | None = None  # in the place of `function`

    def gram(self, rows: Indices, n_threads: int) -> AnyGram:
        if self.own:
            return OwnGram(self.own, self.X[rows])
        if self.function.kind == kernels.PRECOMPUTED:
            return GivenGram(self.X, rows)
        is_wide = self.X.shape[1] >= kept_columns.FEWEST_FEATURES
        return (WideGram if is_wide else Gram)(self.function, self.centred(rows, n_threads), n_threads)

    def centred(self, rows: Indices, n_threads: int = 1) -> Any:
        if not isinstance(self.X, np.ndarray):
            return self.X[rows]
        centred = np.empty((len(rows), self.X.shape[1]))
        parts = blocks(len(rows), 1 + _CELLS_OF_A_BLOCK // self.X.shape[1])
        parallel_map(lambda part: np.subtract(self.X[rows[part]], self.centre, out=centred[part]), parts, n_threads)
        return centred


def moments(X: Any, weights: Array | None) -> tuple[Array, Array]:
    """The columns' means and variances, with no copy of a dense X. A sparse X's are right only near the origin."""
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    if not isinstance(X, np.ndarray):
        means = shares @ X
        return means, np.maximum(shares @ X.power(2) - means**2, 0)
    origin, parts = X[shares.argmax()].astype(np.float64), blocks(len(X), 1 + _CELLS_OF_A_BLOCK // X.shape[1])
    means = origin + sum(shares[part] @ (X[part] - origin) for part in parts)
    variances = np.sum([shares[part] @ np.square(X[part] - means) for part in parts], axis=0)
    if not np.isfinite(variances.sum()):
        raise FloatingPointError
    return means, variances


def require_symmetric(matrix: NDArray[Any]) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a precomputed kernel must be a square matrix, not one of shape {matrix.shape}")
    allowed = kernels.ASYMMETRY * max(matrix.max(), -matrix.min())
    for part in blocks(len(matrix), _ROWS_OF_A_BLOCK):
        if np.abs(matrix[part, : part.stop] - matrix[: part.stop, part].T).max() > allowed:
            raise InputError("a precomputed kernel must be symmetric; pass the training rows' kernel with themselves")
