"""What SVC, SVR and OneClassSVM share: the kernel's parameters, the way to the solver, and the fitted attributes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from fivefold.base import catalog, validation
from fivefold.base.estimator import Classifier, Estimator, TrainingData
from fivefold.base.parameters import FLAG, Rule, one_of, real, whole
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.engines.blas import one_blas_thread
from fivefold.engines.spatial.distances import SparseLines
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.learners.svm import dual, kernels
from fivefold.learners.svm.gram import Indices
from fivefold.learners.svm.kernels import Array, Function
from fivefold.learners.svm.own_kernel import OwnSupportVectors
from fivefold.learners.svm.predictor import MOST_DEGREE, SparseSupportVectors, SupportVectors
from fivefold.learners.svm.space import Space, moments, require_symmetric

_MOST_STEPS, _MOST_STEPS_A_ROW = 10**7, 1000  # for max_iter=-1
_USELESS_SCALE = 1e4  # gamma="scale" this many times too small leaves every value of the RBF kernel about 1
_FULLEST_SPARSE = 0.1  # the share of cells above which dense rows are faster
_FARTHEST_SPARSE = 1e8  # a squared length, in variances or in 1 / gamma, that leaves distances eight digits


class Fit(NamedTuple):
    """One dual problem's solution, whose multipliers are those of `rows`."""

    rows: Indices
    solution: dual.Solution


class KernelMachine(Estimator):
    _rules: ClassVar = {
        "kernel": one_of(*kernels.NAMES) | Rule("a function", callable),
        "degree": whole(0, MOST_DEGREE),
        "gamma": one_of("scale", "auto") | real(0),
        "coef0": real(-math.inf, math.inf, "()"),
        "tol": real(0, math.inf, "()"),
        "shrinking": FLAG,
        "cache_size": real(0, math.inf, "()"),
        "verbose": whole(0) | FLAG,
        "max_iter": whole(-1),
    }
    _predictor: SupportVectors

    @property
    def _inputs(self) -> tuple[catalog.Input, ...]:
        """The catalog leaves this out, so that `train` sends a few dense columns for a text, not its n-grams."""
        return ("sparse",)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def support_vectors_(self) -> Any:
        """The training rows whose multipliers are not zero, grouped by class."""
        self._require_fitted()
        return np.empty((0, 0)) if self._predictor.kernel == "precomputed" else self._predictor.matrix

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors in each class."""
        self._require_fitted()
        return self._predictor.counts

    @property
    def dual_coef_(self) -> Array:
        """The support vectors' multipliers, laid out as in scikit-learn."""
        return self._sign() * self._predictor.coefficients

    @property
    def intercept_(self) -> Array:
        """The constant of each score."""
        return self._sign() * self._predictor.intercepts

    @property
    def coef_(self) -> Array:
        """The slopes of each score. Only a linear kernel has them."""
        sign = self._sign()
        if self._predictor.kernel != "linear" or self._predictor.plane is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return sign * self._predictor.plane.slopes

    @property
    def _converged(self) -> bool:
        return not self.fit_status_

    @property
    def _kernel_name(self) -> str:
        return "given" if callable(self.kernel) else str(self.kernel)

    def _sign(self) -> int:
        """With two classes, scikit-learn's scores favour the second; with more, the first of each pair."""
        self._require_fitted()
        return -1 if self._predictor.n_outputs == 2 else 1

    @contextmanager
    def _solving(self, data: TrainingData) -> Iterator[Space]:
        try:
            with one_blas_thread(), np.errstate(all="ignore"):
                yield self._space(data.X, data.weights)
        except FloatingPointError:
            raise InputError(f"the data or C is too large for {type(self).__name__}'s kernel; rescale it") from None

    def _space(self, X: Any, weights: Array | None) -> Space:
        if callable(self.kernel):
            unused = Function(kernels.PRECOMPUTED, 0.0, 0.0, 0)
            return Space(X.astype(np.float64, copy=False), unused, np.zeros(X.shape[1]), self.kernel)
        kind, gamma, centre = kernels.NAMES.index(self.kernel), 0.0, np.zeros(X.shape[1])
        if not isinstance(X, np.ndarray):
            if kind != kernels.PRECOMPUTED and (space := self._sparse_space(kind, X, weights)):
                return space
            X = validation.densify(X, type(self).__name__)
        if kind == kernels.PRECOMPUTED:
            require_symmetric(X)
        else:
            means, variances = moments(X, weights)
            gamma = self._gamma_for(means, variances)
            centre = means if kind in (kernels.LINEAR, kernels.RBF) else centre
        return Space(X, Function(kind, gamma, float(self.coef0), int(self.degree)), centre)

    def _sparse_space(self, kind: int, X: Any, weights: Array | None) -> Space | None:
        """None if the rows are better dense: too full, or so far from the origin that they must be centred."""
        if X.nnz > _FULLEST_SPARSE * math.prod(X.shape):
            return None
        X = X.astype(np.float64, copy=False)
        means, variances = moments(X, weights)
        gamma, farthest = self._gamma_for(means, variances), kernels.squared_lengths(X).max()
        if not farthest * max(1 / variances.sum(), gamma * (kind == kernels.RBF)) < _FARTHEST_SPARSE:
            return None
        return Space(X, Function(kind, gamma, float(self.coef0), int(self.degree)), np.zeros(X.shape[1]))

    def _gamma_for(self, means: Array, variances: Array) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto":
            return 1 / len(means)
        within = variances.mean()
        variance = within + means.var()  # of all the cells together
        if self.kernel == "rbf" and variance > _USELESS_SCALE * within:
            variance = within
        return float(1 / (len(means) * variance)) if variance > 1e-300 else 1.0

    def _step_limit(self, n_rows: int) -> int:
        return _MOST_STEPS + _MOST_STEPS_A_ROW * n_rows if self.max_iter < 0 else min(int(self.max_iter), 2**62)

    def _store(self, space: Space, groups: NDArray[Any], fits: Sequence[Fit], sigmoids: Array | None = None) -> None:
        """`groups` has each row's class, and `fits` a fit for each pair of them; without classes, zeros and one."""
        X, n_groups = space.X, len(self.classes_) if isinstance(self, Classifier) else 1
        is_support = np.zeros(len(groups), bool)
        for rows, solution in fits:
            is_support[rows] |= solution.multipliers != 0
        support = np.flatnonzero(is_support)
        support = support[np.argsort(groups[support], kind="stable")]
        places = np.zeros(len(groups), np.intp)
        places[support] = np.arange(len(support))
        coefficients = np.zeros((max(1, n_groups - 1), len(support)))
        for (first, second), (rows, solution) in zip(combinations(range(max(2, n_groups)), 2), fits, strict=True):
            used = solution.multipliers != 0
            against = np.where(groups[rows[used]] == first, second - 1, first)
            coefficients[against, places[rows[used]]] = solution.multipliers[used]
        plane = _plane(space, fits)
        intercepts = plane.intercepts if plane else np.array([fit.solution.intercept for fit in fits])

        margins = 1 / np.sqrt(np.maximum([fit.solution.squared_norm for fit in fits], 0))
        self.margin_ = margins if len(fits) > 1 else float(margins[0])
        self.support_, self.shape_fit_ = support.astype(np.int32), X.shape
        self.loss_curve_ = _summed([fit.solution.objectives for fit in fits])
        self.fit_status_ = int(not all(fit.solution.converged for fit in fits))
        vectors = X[support[:0] if self.kernel == "precomputed" else support].astype(np.float64, copy=False)
        counts = np.bincount(groups[support], minlength=n_groups).astype(np.int32)
        stored = vectors if space.own or isinstance(vectors, np.ndarray) else np.empty((0, X.shape[1]))
        fields = (self._kernel_name, *space.function[1:], stored, counts, coefficients, intercepts, plane, sigmoids)
        if space.own:
            self._predictor = OwnSupportVectors(*fields, function=space.own)
        elif isinstance(vectors, np.ndarray):
            self._predictor = SupportVectors(*fields)
        else:
            values, columns, starts = SparseLines.of(vectors)
            self._predictor = SparseSupportVectors(*fields, values=values, columns=columns, starts=starts)
        if self.fit_status_ and not deadline.expired():
            advice = f"standardise the columns,{' lower C,' * hasattr(self, 'C')} or raise max_iter or tol"
            warn_user(f"{type(self).__name__} has not converged; {advice}", ConvergenceWarning)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, SupportVectors), "kind")
        self._require_loaded(np.shape(vars(self).get("support_", 0)) == (self._predictor.counts.sum(),), "support_")


def _summed(curves: Sequence[Sequence[float]]) -> Array:
    """One curve from those of several problems. A problem that has finished stays at its last value."""
    total = np.zeros(max(map(len, curves)))
    for curve in filter(len, curves):
        total[: len(curve)] += curve
        total[len(curve) :] += curve[-1]
    return total


def _plane(space: Space, fits: Sequence[Fit]) -> LinearPredictor | None:
    if space.own or space.function.kind not in (kernels.LINEAR, kernels.PRECOMPUTED):
        return None
    slopes = np.zeros((len(fits), space.X.shape[1]))
    for slope, (rows, solution) in zip(slopes, fits, strict=True):
        if space.function.kind == kernels.LINEAR:
            slope[:] = solution.multipliers @ space.centred(rows)
        else:
            slope[rows] = solution.multipliers
    return LinearPredictor(slopes, [fit.solution.intercept for fit in fits] - slopes @ space.centre, "identity")
