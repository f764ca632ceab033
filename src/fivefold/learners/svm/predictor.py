"""A fitted kernel machine: a score Σ β K(x, z) + b over its support vectors z, for a target or each pair of classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.learners.svm import kernels, pairs
from fivefold.learners.svm.kernels import Array, Function, Tiles
from fivefold.learners.svm.sparse_rows import SparseRows

MOST_DEGREE = 1000

_ROWS_OF_A_BLOCK = 512
_CELLS_OF_A_BLOCK = 2**20


@dataclass(eq=False)
class SupportVectors(Predictor):
    """The layout is LIBSVM's. Vectors are grouped by class, and each has a coefficient against every other class."""

    _kind: ClassVar[str] = "support_vectors"
    _version: ClassVar[int] = 1

    kernel: str
    gamma: float
    coef0: float
    degree: int
    vectors: Array  # (vectors, inputs); none for a precomputed kernel
    counts: NDArray[np.int32]  # of each class's vectors; a regressor has one count
    coefficients: Array  # (classes - 1, vectors), or one row
    intercepts: Array  # of the pairs (0, 1), (0, 2), ... (1, 2), ...; a positive score favours the first class
    plane: LinearPredictor | None  # the scores, where they are linear in the input: linear and precomputed kernels
    sigmoids: Array | None  # (2, pairs): the slopes and offsets from scores to log odds

    @property
    def n_inputs(self) -> int:
        return self.vectors.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.counts)

    @property
    def matrix(self) -> Any:
        """The support vectors."""
        return self.vectors

    def _check(self) -> None:
        self._require(self.kernel in kernels.NAMES, "an unknown kernel")
        self._require(type(self.degree) is int and 0 <= self.degree <= MOST_DEGREE, "a bad degree")
        numbers = (self.gamma, self.coef0)
        self._require(all(type(one) is float and math.isfinite(one) for one in numbers), "a bad gamma or coef0")
        self._require_array("counts", np.int32, (None,))
        self._require(len(self.counts) and self.counts.min() >= 0, "bad counts")
        n_vectors, n_scores = int(self.counts.sum()), max(1, math.comb(self.n_outputs, 2))
        shapes: dict[str, tuple[int | None, ...]] = {
            "vectors": (n_vectors if self._has_dense_vectors() else 0, None),
            "coefficients": (max(1, self.n_outputs - 1), n_vectors),
            "intercepts": (n_scores,),
        }
        for name, shape in (shapes if self.sigmoids is None else shapes | {"sigmoids": (2, n_scores)}).items():
            self._require_array(name, np.float64, shape)
            self._require(np.isfinite(getattr(self, name)).all(), f"{name} that are not finite")
        if self.kernel in ("linear", "precomputed"):
            found = self.plane.slopes.shape if isinstance(self.plane, LinearPredictor) else None
            self._require(found == (n_scores, self.n_inputs), "a plane that does not fit")
        else:
            self._require(self.plane is None, "a plane that its kernel cannot have")

    def _has_dense_vectors(self) -> bool:
        return self.kernel != "precomputed"

    def predict(self, X: Any, n_threads: int = 1) -> Array:
        return self._by_blocks(lambda rows: self._outputs(self._scores(rows)), X, n_threads)

    def scores(self, X: Any, n_threads: int = 1) -> Array:
        """(rows, pairs), or one column."""
        return self._by_blocks(self._scores, X, n_threads)

    def votes(self, X: Any, n_threads: int = 1) -> Array:
        return self._by_blocks(lambda rows: pairs.votes(self._scores(rows), self.n_outputs), X, n_threads)

    def _by_blocks(self, function: Any, X: Any, n_threads: int) -> Array:
        size = min(_ROWS_OF_A_BLOCK, 1 + _CELLS_OF_A_BLOCK // self.n_outputs**2)
        return np.concatenate(parallel_map(lambda rows: function(X[rows]), blocks(X.shape[0], size), n_threads))

    def _scores(self, X: Any) -> Array:
        with np.errstate(all="ignore"):
            scores = self.plane.scores(X) if self.plane else self._kernel_sums(X) + self.intercepts
        return scores if np.isfinite(scores).all() else np.nan_to_num(scores)

    @property
    def _function(self) -> Function:
        return Function(kernels.NAMES.index(self.kernel), self.gamma, self.coef0, self.degree)

    def _sums_over(self, X: Any) -> Callable[[Any, Array], Array]:
        """From centres and coefficients to `coefficients` @ K(centres, X)."""
        return Tiles(self._function, X if isinstance(X, np.ndarray) else X.toarray(), 1).sums

    def _kernel_sums(self, X: Any) -> Array:
        sums_of, ends = self._sums_over(X), np.cumsum(self.counts)
        groups = map(slice, ends - self.counts, ends)
        sums = np.array([sums_of(self.matrix[group], self.coefficients[:, group]) for group in groups])
        if self.n_outputs <= 2:
            return sums.sum(axis=0).T
        first, second = np.triu_indices(self.n_outputs, 1)
        return np.ascontiguousarray((sums[first, second - 1] + sums[second, first]).T)

    def _outputs(self, scores: Array) -> Array:
        if self.n_outputs == 1:
            return scores
        if self.sigmoids is None:
            return pairs.rough_probabilities(scores, self.n_outputs)
        log_odds = np.clip(scores, -1e100, 1e100) * self.sigmoids[0] + self.sigmoids[1]
        return pairs.coupled_probabilities(log_odds, self.n_outputs)


@dataclass(eq=False)
class SparseSupportVectors(SupportVectors):
    """The vectors are the parts of a CSR matrix. `vectors` has no rows, and gives only their width."""

    _kind: ClassVar[str] = "sparse_support_vectors"
    _version: ClassVar[int] = 1

    values: Array
    columns: NDArray[np.int64]
    starts: NDArray[np.int64]

    @cached_property
    def matrix(self) -> Any:
        return sparse.csr_array((self.values, self.columns, self.starts), (len(self.starts) - 1, self.n_inputs))

    def _check(self) -> None:
        super()._check()
        self._require_array("values", np.float64, (None,))
        self._require_array("columns", np.int64, self.values.shape)
        self._require_array("starts", np.int64, (int(self.counts.sum()) + 1,))
        starts, columns = self.starts, self.columns
        is_tiled = starts[0] == 0 and starts[-1] == len(columns) and (starts[:-1] <= starts[1:]).all()
        self._require(is_tiled, "vectors that overlap")
        self._require(((columns >= 0) & (columns < self.n_inputs)).all(), "a column out of range")
        self._require(np.isfinite(self.values).all(), "values that are not finite")

    def _has_dense_vectors(self) -> bool:
        return False

    def _sums_over(self, X: Any) -> Callable[[Any, Array], Array]:
        return SparseRows(self._function, sparse.csr_array(X, dtype=np.float64), 1).sums
