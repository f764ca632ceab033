"""Several targets at once, with a copy of one estimator for each.

Binary relevance takes the labels as independent. A chain (Read, Pfahringer, Holmes and Frank, 2011) gives each
classifier the labels before it as columns, and so learns which go together.
"""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if

from fivefold.base import targets, validation
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, Rule, one_of, seed_from
from fivefold.core.errors import InputError
from fivefold.learners.forest.estimators import ExtraTreesClassifier, ExtraTreesRegressor
from fivefold.metrics._label_sets import as_label_sets

Floats = NDArray[np.float64]


class _OnePerTarget(Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": NONE | Rule("an estimator", lambda value: hasattr(value, "fit") and not isinstance(value, type))
    }
    _default: ClassVar[Any]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def _base(self) -> Any:
        return type(self)._default() if self.estimator is None else self.estimator

    def _begin(self, X: Any, n_targets_rows: int) -> Any:
        """The rows stay as they are, so that the estimator may be a pipeline of any input."""
        self._forget_fit()
        self._check_parameters()
        if _count(X := _as_rows(X)) != n_targets_rows:
            raise InputError(f"X has {_count(X):,} rows, but Y has {n_targets_rows:,}")
        if len(getattr(X, "shape", ())) == 2:
            self.n_features_in_ = X.shape[1]
        return X

    def _fitted(self, X: Any, y: NDArray[Any], sample_weight: Any) -> Any:
        """Where the target never varies, its one value."""
        if np.ptp(y) == 0:
            return float(y[0])
        estimator = clone(self._base())
        if self.random_state is not None and "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed_from(self.random_state))
        return estimator.fit(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))

    def _finish(self, estimators: list[Any]) -> Self:
        self.estimators_, self._predictor = estimators, None
        return self

    def _check_loaded(self) -> None:
        members = vars(self).get("estimators_")
        self._require_loaded(
            isinstance(members, list) and all(isinstance(one, Estimator | float) for one in members), "estimators_"
        )


class _OfLabels(ClassifierMixin, _OnePerTarget):
    # Most labels are rare, and unweighted trees would seldom dare to give one.
    _default = partial(ExtraTreesClassifier, 200, min_samples_leaf=2, class_weight="balanced")

    def predict(self, X: Any) -> NDArray[np.int64]:
        """0 or 1 for each row and each of `classes_`."""
        return self._answers(X, "predict").astype(np.int64)

    @available_if(lambda self: hasattr(self._base(), "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`. They need not sum to 1."""
        return self._answers(X, "predict_proba")

    def predict_labels(self, X: Any) -> list[list[Any]]:
        """Each row's labels, as a list."""
        return [self.classes_[row > 0].tolist() for row in self.predict(X)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows with every label right."""
        predicted, (labels, truth) = self.predict(X), as_label_sets("y", y)
        if truth.shape == predicted.shape and (labels == self.classes_.tolist() or labels == list(range(len(labels)))):
            return float(np.average((truth == predicted).all(axis=1), weights=sample_weight))
        rows = zip(truth, predicted, strict=True)
        named = np.array(labels, object)
        return float(
            np.average([set(named[true]) == set(self.classes_[ours > 0]) for true, ours in rows], weights=sample_weight)
        )

    def _answers(self, X: Any, method: str) -> Floats:
        raise NotImplementedError

    def _rows_and_labels(self, X: Any, Y: Any) -> tuple[Any, NDArray[np.int64]]:
        labels, flags = as_label_sets("Y", Y)
        X, self.classes_ = (
            self._begin(X, len(flags)),
            np.array(labels, object if labels and isinstance(labels[0], str) else None),
        )
        if not labels:
            raise InputError("no row of Y has a label")
        return X, flags.astype(np.int64)


class BinaryRelevance(_OfLabels):
    """A copy of `estimator`, by default extra trees with balanced classes, for each label.

    `Y` is a matrix or a frame of 0 and 1, or a list of each row's labels. Fitted: `classes_`, and `estimators_`, in
    which a label that never varied is its value.
    """

    def __init__(self, estimator: Any = None, *, random_state: Any = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        X, Y = self._rows_and_labels(X, Y)
        return self._finish([self._fitted(X, y, sample_weight) for y in Y.T])

    def _answers(self, X: Any, method: str) -> Floats:
        self._require_fitted()
        return np.column_stack([_answer(one, _as_rows(X), method) for one in self.estimators_])


class ClassifierChain(_OfLabels):
    """As `BinaryRelevance`, but each classifier also sees the labels before it in `order`: a list, or "random".

    It learns from the true labels; or with `cv`, from those predicted out of fold, which are as wrong as it will meet.
    `chain_method="predict_proba"` passes probabilities on. Fitted: also `order_`, which `estimators_` follow.
    """

    _rules: ClassVar[dict[str, Rule]] = {"chain_method": one_of("predict", "predict_proba")}

    def __init__(
        self,
        estimator: Any = None,
        *,
        order: Any = None,
        cv: Any = None,
        chain_method: str = "predict",
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        X, Y = self._rows_and_labels(X, Y)
        self.order_, seed = np.arange(Y.shape[1]), seed_from(self.random_state)
        if isinstance(self.order, str) and self.order == "random":
            self.order_ = np.random.default_rng(seed).permutation(self.order_)
        elif self.order is not None:
            if sorted(np.ravel(self.order).tolist()) != self.order_.tolist():
                raise InputError(f"order must be 'random', or hold each number from 0 to {Y.shape[1] - 1} once")
            self.order_ = np.array(self.order, np.intp)
        if not hasattr(self._base(), self.chain_method):
            raise InputError(f"{type(self.estimator).__name__} has no {self.chain_method}; use chain_method='predict'")
        cv = KFold(self.cv, shuffle=True, random_state=seed) if isinstance(self.cv, int) else self.cv
        splits, estimators = [] if cv is None else list(check_cv(cv).split(Y)), []
        for place, y in enumerate(Y.T[self.order_]):
            estimators.append(self._fitted(X, y, sample_weight))
            passed_on = y.astype(np.float64)
            for fit, held_out in splits if place < Y.shape[1] - 1 else ():
                part = self._fitted(
                    _safe_indexing(X, fit), y[fit], None if sample_weight is None else np.asarray(sample_weight)[fit]
                )
                passed_on[held_out] = _answer(part, _safe_indexing(X, held_out), self.chain_method)
            X = _with_column(X, passed_on, place)
        return self._finish(estimators)

    def _answers(self, X: Any, method: str) -> Floats:
        self._require_fitted()
        answers = np.empty((_count(X := _as_rows(X)), len(self.order_)))
        for place, (label, estimator) in enumerate(zip(self.order_, self.estimators_, strict=True)):
            answers[:, label] = own = _answer(estimator, X, method)
            X = _with_column(X, own if method == self.chain_method else _answer(estimator, X, self.chain_method), place)
        return answers


class MultiOutputRegressor(RegressorMixin, _OnePerTarget):
    """A copy of `estimator`, by default extra trees, for each column of `y`. Fitted: `estimators_`."""

    _default = ExtraTreesRegressor

    def __init__(self, estimator: Any = None, *, n_jobs: int | None = None, random_state: Any = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        Y = targets.as_values(y, n_rows := _count(_as_rows(X)), True).reshape(n_rows, -1)
        X = self._begin(X, n_rows)
        return self._finish([self._fitted(X, column, sample_weight) for column in Y.T])

    def predict(self, X: Any) -> Floats:
        """A row of values for each row."""
        self._require_fitted()
        return np.column_stack([_answer(one, _as_rows(X), "predict") for one in self.estimators_])


def _as_rows(X: Any) -> Any:
    return X.tocsr() if sparse.issparse(X) else validation.framed(X)


def _count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def _answer(estimator: Any, X: Any, method: str) -> Floats:
    if isinstance(estimator, float):
        return np.full(_count(X), estimator)
    answers = np.asarray(getattr(estimator, method)(X), np.float64)
    return answers[:, 1] if method == "predict_proba" else answers


def _with_column(X: Any, values: Floats, place: int) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, values[:, None]], format="csr")
    if hasattr(X, "with_columns"):
        return X.with_columns(**{f"label {place} of the chain": values})
    if hasattr(X, "assign"):
        return X.rename(columns=str).assign(**{f"label {place} of the chain": values})
    return np.column_stack(
        [X if isinstance(X, np.ndarray) and X.dtype.kind not in "US" else np.array(X, object), values]
    )
