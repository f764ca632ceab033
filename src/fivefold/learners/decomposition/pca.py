"""Principal component analysis (Pearson, 1901; Hotelling, 1933). Find k orthonormal directions W that minimise

    Σ ‖(x − μ) − WᵀW (x − μ)‖²        over the rows x, with their mean μ.

They are the leading eigenvectors of the covariance matrix. The eigenvalues are the variances along them, and the
minimum, over n − 1, is the sum of the eigenvalues left out. `solvers` has the methods and their costs.

Departures: every solver but the SVD takes sparse rows, with a share of variance too; whitening gives 0 along a
component that has no variance; and nothing cancels when the rows are far from the origin.
"""

import math
import numbers
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fivefold.base import validation
from fivefold.base.estimator import Unsupervised, is_in_shards
from fivefold.base.parameters import FLAG, NONE, Rule, one_of, real, seed_from, whole
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.engines.blas import one_blas_thread
from fivefold.learners.decomposition import solvers
from fivefold.learners.decomposition.centred import Array, Centred, SparseCentred
from fivefold.learners.decomposition.dimension import likeliest_dimension
from fivefold.learners.decomposition.predictor import Projection
from fivefold.learners.decomposition.solvers import Spectrum

_SMALL_WORK = 2**27  # multiplications that take an SVD about a tenth of a second
_MOST_COLUMNS_FOR_COVARIANCE = 16_000  # whose matrix takes 2 GB
_DIGITS_WANTED = 1e4  # of the least variance that is kept; with fewer, a small table gets the SVD
_DIGITS_TO_WHITEN = 1e2
_FIRST_GUESS = 32  # at the count that holds a share of the variance, where the spectrum comes a part at a time
_PASSES = 8
_REMOTE = 1e4  # a mean, in standard deviations of the rows


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Unsupervised):
    """Turns the columns into `n_components` uncorrelated ones that keep as much of their variance as any can.

    `n_components` is a count, a share of the variance between 0 and 1, "mle", or None for all. `whiten` scales each to
    a variance of 1. `svd_solver` is "covariance_eigh", "full" (the SVD), "randomized" or "arpack"; "auto" goes by the
    shape of X. A component's largest entry is positive.

    Fitted: `components_`, `mean_`, `explained_variance_`, `explained_variance_ratio_`, `singular_values_`,
    `noise_variance_`, `n_components_`, `n_samples_`, `solver_`, and `loadings_`: the components times their deviations.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": whole(1) | real(0, 1, "(]") | one_of("mle") | NONE,
        "copy": FLAG,
        "whiten": FLAG,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": real(0),
        "iterated_power": whole(0) | one_of("auto"),
        "n_oversamples": whole(1),
        "power_iteration_normalizer": one_of("auto", "QR", "LU", "none"),
    }
    _predictor: Projection

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        if is_in_shards(X):
            return self._fit_in_shards(X, None, None)
        X = self._training_data(X, None, check_finite=False).X
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore", under="ignore"):
            try:
                exponent, (rows, spectrum) = 0, self._solved(X, is_scaled=False)
            except FloatingPointError:
                self._require_finite(X)
                X, exponent = _near_one(X)
                rows, spectrum = self._solved(X, is_scaled=True)
            self._store(rows, spectrum, exponent)
        return self

    def transform(self, X: Any) -> Array:
        """The rows' coordinates along the components."""
        X = self._prediction_data(X, check_finite=False)
        with np.errstate(over="ignore", invalid="ignore"):
            coordinates = self._predictor.coordinates(X, self._threads_for(X))
        if not np.isfinite(coordinates).all():  # which spares a pass over X
            self._require_finite(X)
        return coordinates

    def inverse_transform(self, X: Any) -> Array:
        """The rows that have these coordinates, and lie in the plane of the components."""
        self._require_fitted()
        X = X.toarray() if sparse.issparse(X) else X  # no larger than the answer
        if np.ndim(X) == 1:
            return self.inverse_transform(np.asarray(X)[None])[0]
        if (coordinates := validation.as_matrix(X)).shape[1] != self.n_components_:
            raise InputError(f"X has {coordinates.shape[1]} columns, but there are {self.n_components_} components")
        return self._predictor.rows_at(coordinates, self._threads_for(coordinates))

    def reconstruction_error(self, X: Any) -> Array:
        """Each row's squared distance from its projection. Over the training rows, Σ / (n − 1) is the variance lost."""
        return self._outputs(X)[:, -1]

    def score_samples(self, X: Any) -> Array:
        """Each row's log density under probabilistic PCA (Tipping and Bishop, 1999)."""
        outputs, variances, n_left = self._outputs(X), self._model_variances(), self.n_features_in_ - self.n_components_
        if not variances.all() or (n_left and not self.noise_variance_):
            return np.full(len(outputs), -np.inf)
        costs = (np.square(outputs[:, :-1] * self._predictor.scales) / variances).sum(axis=1) + np.log(variances).sum()
        if n_left:
            costs += outputs[:, -1] / self.noise_variance_ + n_left * math.log(self.noise_variance_)
        return -(costs + self.n_features_in_ * math.log(2 * math.pi)) / 2

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Array:
        """That of probabilistic PCA: the variances along the components, and `noise_variance_` across them."""
        self._require_fitted()
        W, noise = self._predictor.components, self.noise_variance_
        return (W.T * (self._model_variances() - noise)) @ W + noise * np.eye(W.shape[1])

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`, or where there is none the pseudo-inverse."""
        return np.linalg.pinv(self.get_covariance(), hermitian=True)

    @property
    def components_(self) -> Array:
        """(components, columns): orthonormal directions, in falling order of their variance."""
        self._require_fitted()
        return self._predictor.components.astype(self.explained_variance_.dtype, copy=False)

    @property
    def mean_(self) -> Array:
        """The mean of each column in training."""
        self._require_fitted()
        return self._predictor.mean.astype(self.explained_variance_.dtype, copy=False)

    @property
    def loadings_(self) -> Array:
        """(columns, components). For standardised columns, their correlations with the components."""
        return self.components_.T * (self.singular_values_ / math.sqrt(max(self.n_samples_ - 1, 1)))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _model_variances(self) -> Array:
        return np.maximum(self.explained_variance_, self.noise_variance_, dtype=np.float64)

    def _solved(self, X: Any, is_scaled: bool) -> tuple[Centred, Spectrum]:
        """Raises `FloatingPointError` if squares leave the range of X's type, or X is not finite."""
        rows = (Centred if isinstance(X, np.ndarray) else SparseCentred)(X, thread_count(self.n_jobs))
        count, most = self._count(*X.shape), min(X.shape)
        self.solver_ = self._solver_for(X, count) if self.svd_solver == "auto" else self.svd_solver
        if self.solver_ == "full" and not isinstance(X, np.ndarray) and self.svd_solver != "auto":
            raise InputError("svd_solver='full' would make sparse X dense; leave it at 'auto', or pass X.toarray()")
        scatter = rows.scatter() if self.solver_ == "covariance_eigh" else None
        limits = np.finfo(rows.X.dtype)
        if not (is_scaled or X.shape[0] * float(limits.tiny / limits.eps**2) < rows.total < limits.max * limits.eps):
            raise FloatingPointError
        if scatter is not None:
            spectrum = self._kept(solvers.of_scatter(scatter, count or most), rows)
            is_blurred = spectrum.values[-1] < _DIGITS_WANTED * limits.eps * spectrum.values[0]
            # Whitening would blow up a variance that has hardly a digit, or drop it, so that is worth a slow SVD.
            is_lost = self.whiten and spectrum.values[-1] < _DIGITS_TO_WHITEN * limits.eps * spectrum.values[0]
            is_worth = math.prod(X.shape) * most <= _SMALL_WORK or (is_lost and isinstance(X, np.ndarray))
            if not (is_blurred and self.svd_solver == "auto" and is_worth):
                return rows, spectrum
            self.solver_ = "full"
        if self.solver_ == "full":
            return rows, self._kept(solvers.by_svd(rows, count or most), rows)
        return rows, self._kept(self._by_passes(rows, count), rows)

    def _count(self, n_rows: int, n_columns: int) -> int | None:
        """None where the spectrum decides."""
        if self.n_components == "mle" and n_rows < n_columns:
            raise InputError("n_components='mle' needs at least as many rows as columns; give a count or a share")
        if self.n_components is None:
            return min(n_rows, n_columns)
        if not isinstance(self.n_components, numbers.Integral):
            return None
        if int(self.n_components) > min(n_rows, n_columns):
            raise InputError(
                f"n_components={self.n_components} is more than X can have, with n_samples={n_rows} and "
                f"n_features={n_columns}; ask for at most {min(n_rows, n_columns)}"
            )
        return int(self.n_components)

    def _solver_for(self, X: Any, count: int | None) -> str:
        """The exact ones win unless passes are several times cheaper."""
        (n, d), is_dense = X.shape, isinstance(X, np.ndarray)
        if is_dense and d <= min(n // 10, 1000):  # scikit-learn is exact here
            return "covariance_eigh"
        cells = n * d if is_dense else 8 * X.nnz
        exact = {"covariance_eigh": cells * cells / n / 2 + 12 * d**3, "full": 20 * n * d * min(n, d)}
        if d > _MOST_COLUMNS_FOR_COVARIANCE:
            del exact["covariance_eigh"]
        if not is_dense and n * d * min(n, d) > _SMALL_WORK:
            del exact["full"]
        if exact and (count is None if is_dense else self.n_components == "mle"):
            return min(exact, key=exact.__getitem__)
        width = (count or 4 * _FIRST_GUESS) + self.n_oversamples
        passes = 2 * _PASSES * width * (cells + 2 * _PASSES * width * d)
        if is_dense:  # where passes are approximate, and so must save more
            costs = exact | {"randomized": max(6 * passes, 64 * _SMALL_WORK)}
        else:
            costs = exact | {"arpack": max(2 * passes, 8 * _SMALL_WORK)}
        return min(costs, key=costs.__getitem__)

    def _by_passes(self, rows: Centred, count: int | None) -> Spectrum:
        """For a share of the variance, more and more components until they hold it."""
        random, most = np.random.default_rng(seed_from(self.random_state)), min(rows.shape)
        k = count or (most if self.n_components == "mle" else min(_FIRST_GUESS, most))
        while True:
            if self.solver_ == "arpack" and k < rows.shape[1] and rows.total:
                spectrum = solvers.by_lanczos(rows, k, float(self.tol), random)
            else:
                n_passes = _PASSES if self.iterated_power == "auto" else int(self.iterated_power) + 2
                spectrum = solvers.by_random_block(rows, k, k + int(self.n_oversamples), n_passes, random)
            if count or k == most or spectrum.values.sum() >= float(self.n_components) * rows.total:
                return spectrum
            k = min(2 * k, most)

    def _kept(self, spectrum: Spectrum, rows: Centred) -> Spectrum:
        k = len(spectrum.values)
        if self.n_components == "mle":
            k = likeliest_dimension(spectrum.values, rows.shape[0])
        elif self._count(*rows.shape) is None:  # a share that is met exactly is not lost to rounding
            k = 1 + int(np.searchsorted(np.cumsum(spectrum.values), self.n_components * rows.total * (1 - 1e-12)))
        return Spectrum(spectrum.values[:k], spectrum.vectors[:k])

    def _store(self, rows: Centred, spectrum: Spectrum, exponent: int) -> None:
        (values, vectors), (n_rows, n_columns), dtype = spectrum, rows.shape, rows.X.dtype
        freedom, n_left = max(n_rows - 1, 1), min(n_rows, n_columns) - len(values)
        # Entries that tie but for rounding count as equal, so that every solver picks the same one.
        largest = (np.abs(vectors) > (1 - 1e-5) * np.abs(vectors).max(axis=1, keepdims=True)).argmax(axis=1)
        vectors = np.ascontiguousarray(vectors * np.sign(vectors[np.arange(len(values)), largest])[:, None])
        deviations, mean = np.ldexp(np.sqrt(values / freedom), -exponent), np.ldexp(rows.mean, -exponent)
        self.n_samples_, self.n_components_ = n_rows, len(values)
        self.explained_variance_ = np.square(deviations).astype(dtype)
        self.explained_variance_ratio_ = (values / (rows.total or 1)).astype(dtype)
        self.singular_values_ = (deviations * math.sqrt(freedom)).astype(dtype)
        lost = max(0.0, rows.total - values.sum()) / freedom
        self.noise_variance_ = float(np.ldexp(lost / n_left, -2 * exponent)) if n_left else 0.0
        eps = float(np.finfo(dtype).eps)
        rounding = (eps * max(rows.shape) ** 0.5) ** 2 if self.solver_ == "full" else eps
        scales = np.where(values > rounding * values[0], deviations, np.inf) if self.whiten else np.ones(len(values))
        self._predictor = Projection(mean, vectors, scales, np.abs(mean) > _REMOTE * deviations[0])

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, Projection), "kind")
        count = len(self._predictor.components)
        self._require_loaded(vars(self).get("n_components_") == count, "n_components_")
        variances = vars(self).get("explained_variance_")
        self._require_loaded(isinstance(variances, np.ndarray) and variances.shape == (count,), "explained_variance_")


def _near_one(X: Any) -> tuple[Any, int]:
    """A copy times the power of two that brings its largest cell near 1, and that power."""
    cells = X if isinstance(X, np.ndarray) else X.data
    exponent = -math.frexp(max(cells.max(initial=0), -cells.min(initial=0)))[1]
    scaled = np.ldexp(cells, exponent)
    return scaled if cells is X else type(X)((scaled, X.indices, X.indptr), X.shape), exponent
