"""What the linear estimators share: their coefficients, their scores and how a solver's failures reach the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.estimator import Classifier, Estimator, Regressor, TrainingData
from fivefold.base.parameters import FLAG, real
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.engines.blas import one_blas_thread
from fivefold.engines.linear.design import Array, Design
from fivefold.engines.linear.least_squares import LeastSquares
from fivefold.learners.linear.predictor import LinearPredictor, Link


class LinearModel(Estimator):
    """`coef_` and `intercept_` are those of the predictor, so that assigning to them changes the predictions."""

    _rules: ClassVar = {"fit_intercept": FLAG, "tol": real(0)}
    _predictor: LinearPredictor
    _column_target = False  # y was a matrix of one column: scikit-learn then flattens `coef_`, but not `intercept_`

    @property
    def coef_(self) -> Array:
        """The weight of each column. Assigning to it changes the predictions."""
        self._require_fitted()
        return self._predictor.slopes[0] if self._has_flat_coef() else self._predictor.slopes

    @coef_.setter
    def coef_(self, value: Any) -> None:
        self._assign("coef_", "slopes", value)

    @property
    def intercept_(self) -> Any:
        """The score of a row of zeros. Assigning to it changes the predictions."""
        self._require_fitted()
        is_scalar = self._has_flat_coef() and not self._column_target
        return self._predictor.intercepts[0] if is_scalar else self._predictor.intercepts

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._assign("intercept_", "intercepts", value)

    def _has_flat_coef(self) -> bool:
        return False

    def _assign(self, name: str, field: str, value: Any) -> None:
        self._require_fitted()
        shape = getattr(self._predictor, field).shape
        if np.size(value) != np.prod(shape) or (np.ndim(value) > 1 and np.shape(value) != shape):
            raise InputError(f"{name} must have shape {np.shape(getattr(self, name))}, not {np.shape(value)}")
        changes: dict[str, Any] = {field: np.array(value, np.float64, order="C").reshape(shape)}
        self._predictor = replace(self._predictor, **changes)

    @contextmanager
    def _solving(self, data: TrainingData) -> Iterator[Design]:
        """X has not been searched for NaN: a solver's first pass shows it, as it does overflow."""
        try:
            with one_blas_thread(), np.errstate(all="ignore"):
                yield Design.of(data.X, data.weights, bool(self.fit_intercept), thread_count(self.n_jobs))
        except FloatingPointError:
            self._require_finite(data.X)
            raise InputError(f"the data holds numbers too large for {type(self).__name__}; rescale it") from None

    def _store(self, coefficients: Array, link: Link) -> None:
        """From a row for each output, with the intercept last."""
        if not np.isfinite(coefficients).all():
            raise FloatingPointError
        self._predictor = LinearPredictor(np.ascontiguousarray(coefficients[:, :-1]), coefficients[:, -1].copy(), link)

    def _warn_unless(self, converged: bool, advice: str) -> None:
        if not converged and not deadline.expired():
            warn_user(f"{type(self).__name__} has not converged; {advice}", ConvergenceWarning)

    def _scores(self, X: Any) -> Array:
        X = self._prediction_data(X, check_finite=False)
        scores = self._predictor.scores(X, self._threads_for(X))
        if np.count_nonzero(np.isfinite(scores)) < scores.size:
            self._require_finite(X)
        return scores

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        scores = self._scores(X)
        return self._predictor.linked(scores)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, LinearPredictor), "kind")
        self._require_loaded((self._predictor.link == "identity") == isinstance(self, Regressor), "link")


class LinearClassifier(LinearModel, Classifier):
    def decision_function(self, X: Any) -> Array:
        """w·x + b, positive for the second class; or, of more than two classes, each one's own.

        In logistic regression these are the log odds, or the scores before the softmax.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class LeastSquaresModel(LinearModel, Regressor):
    _rules: ClassVar = {"copy_X": FLAG, "positive": FLAG}
    _multi_output = True

    @staticmethod
    def _problem(design: Design, data: TrainingData) -> LeastSquares:
        return LeastSquares(design, data.y.reshape(design.n_rows, -1), data.weights)

    @staticmethod
    def _default_step_limit(design: Design) -> int:
        return max(1000, 2 * min(design.X.shape))
