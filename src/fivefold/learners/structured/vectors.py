"""Several targets at once, with a copy of one estimator for each.

Binary relevance takes the labels as independent. A chain (Read, Pfahringer, Holmes and Frank, 2011) gives each
classifier the labels before it as columns, and so learns which go together.
"""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.model_selection import KFold
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if

from fivefold.base import targets
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, Rule, one_of, seed_from
from fivefold.base.wrapping import CV, ESTIMATOR, as_rows, count_rows, seeded_copy, splits_of
from fivefold.core.errors import InputError
from fivefold.learners.forest.estimators import ExtraTreesClassifier, ExtraTreesRegressor
from fivefold.metrics._label_sets import as_label_sets

Floats = NDArray[np.float64]


class _OnePerTarget(Estimator):
    _rules: ClassVar[dict[str, Rule]] = {"estimator": NONE | ESTIMATOR}
    _default: ClassVar[Any]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def _base(self) -> Any:
        return type(self)._default() if self.estimator is None else self.estimator

    def _training_rows(self, X: Any, n_rows_of_y: int) -> Any:
        """Forget any earlier fit, then check the parameters and the number of rows."""
        self._forget_fit()
        self._check_parameters()
        if count_rows(X := as_rows(X)) != n_rows_of_y:
            raise InputError(f"X has {count_rows(X):,} rows, but Y has {n_rows_of_y:,}")
        if len(getattr(X, "shape", ())) == 2:
            self.n_features_in_ = X.shape[1]
        return X

    def _fitted(self, X: Any, y: NDArray[Any], sample_weight: Any) -> Any:
        """Where the target never varies, its one value."""
        if np.ptp(y) == 0:
            return float(y[0])
        estimator = seeded_copy(self._base(), self.random_state)
        return estimator.fit(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))

    def _store(self, estimators: list[Any]) -> Self:
        self.estimators_, self._predictor = estimators, None
        return self

    def _each_answer(self, X: Any, method: str) -> Floats:
        self._require_fitted()
        X = as_rows(X)
        return np.column_stack([_answer(one, X, method) for one in self.estimators_])

    def _check_loaded(self) -> None:
        members = vars(self).get("estimators_")
        self._require_loaded(
            isinstance(members, list) and bool(members) and all(map(_answers_in_numbers, members)), "estimators_"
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
        if len(truth) != len(predicted):
            raise InputError(f"X has {len(predicted):,} rows, but y has {len(truth):,}")
        if truth.shape == predicted.shape and (labels == self.classes_.tolist() or labels == list(range(len(labels)))):
            are_right = (truth == predicted).all(axis=1)
        else:
            named, rows = np.array(labels, object), zip(truth, predicted, strict=True)
            are_right = [set(named[true]) == set(self.classes_[ours > 0]) for true, ours in rows]
        return float(np.average(are_right, weights=sample_weight))

    def _answers(self, X: Any, method: str) -> Floats:
        raise NotImplementedError

    def _rows_and_labels(self, X: Any, Y: Any) -> tuple[Any, NDArray[np.int64]]:
        labels, flags = as_label_sets("Y", Y)
        X = self._training_rows(X, len(flags))
        if not labels:
            raise InputError("no row of Y has a label")
        self.classes_ = np.array(labels, object if isinstance(labels[0], str) else None)
        return X, flags.astype(np.int64)


class BinaryRelevance(_OfLabels):
    """A copy of `estimator`, by default extra trees with balanced classes, for each label.

    `Y` is a matrix or a frame of 0 and 1, or a list of each row's labels. Fitted: `classes_`, and `estimators_`, in
    which a label that never varied is its value.
    """

    def __init__(self, estimator: Any = None, *, random_state: Any = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """Fit a classifier to each label of `Y`."""
        X, Y = self._rows_and_labels(X, Y)
        return self._store([self._fitted(X, y, sample_weight) for y in Y.T])

    def _answers(self, X: Any, method: str) -> Floats:
        return self._each_answer(X, method)


class ClassifierChain(_OfLabels):
    """As `BinaryRelevance`, but each classifier also sees the labels before it in `order`: a list, or "random".

    It learns from the true labels; or with `cv`, from those predicted out of fold, which are as wrong as it will meet.
    `chain_method="predict_proba"` passes probabilities on. Fitted: also `order_`, which `estimators_` follow.
    """

    _rules: ClassVar[dict[str, Rule]] = {"cv": NONE | CV, "chain_method": one_of("predict", "predict_proba")}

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
        """Fit a classifier to each label of `Y` in turn."""
        X, Y = self._rows_and_labels(X, Y)
        if not hasattr(self._base(), self.chain_method):
            raise InputError(f"{type(self.estimator).__name__} has no {self.chain_method}; use chain_method='predict'")
        weights, seed = targets.as_weights(sample_weight, len(Y)), seed_from(self.random_state)
        self.order_ = self._order(Y.shape[1], seed)
        cv = KFold(self.cv, shuffle=True, random_state=seed) if isinstance(self.cv, Integral) else self.cv
        splits = [] if cv is None else splits_of(cv, Y)
        *earlier, last = Y.T[self.order_]
        estimators = []
        for place, y in enumerate(earlier):
            estimators.append(self._fitted(X, y, weights))
            X = _with_column(X, self._passed_on(X, y, weights, splits), place)
        return self._store([*estimators, self._fitted(X, last, weights)])

    def _order(self, n_labels: int, seed: int) -> NDArray[np.intp]:
        if self.order is None:
            return np.arange(n_labels)
        if isinstance(self.order, str) and self.order == "random":
            return np.random.default_rng(seed).permutation(n_labels)
        order = np.ravel(self.order)
        if order.dtype.kind not in "iuf" or sorted(order.tolist()) != list(range(n_labels)):
            raise InputError(f"order must be 'random', or hold each number from 0 to {n_labels - 1} once")
        return order.astype(np.intp)

    def _passed_on(self, X: Any, y: NDArray[np.int64], weights: Floats | None, splits: list[Any]) -> Floats:
        """A label as the later classifiers see it in training: true, or predicted where a split holds the row out."""
        values = y.astype(np.float64)
        for rows, held_out in splits:
            estimator = self._fitted(_safe_indexing(X, rows), y[rows], None if weights is None else weights[rows])
            values[held_out] = _answer(estimator, _safe_indexing(X, held_out), self.chain_method)
        return values

    def _answers(self, X: Any, method: str) -> Floats:
        self._require_fitted()
        answers = np.empty((count_rows(X := as_rows(X)), len(self.order_)))
        for place, (label, estimator) in enumerate(zip(self.order_, self.estimators_, strict=True)):
            answers[:, label] = own = _answer(estimator, X, method)
            X = _with_column(X, own if method == self.chain_method else _answer(estimator, X, self.chain_method), place)
        return answers

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._rules["chain_method"].check("chain_method", self.chain_method)
        order = vars(self).get("order_")
        is_order = isinstance(order, np.ndarray) and order.ndim == 1 and order.dtype.kind == "i"
        self._require_loaded(is_order and sorted(self.order_) == list(range(len(self.estimators_))), "order_")


class MultiOutputRegressor(RegressorMixin, _OnePerTarget):
    """A copy of `estimator`, by default extra trees, for each column of `y`.

    `random_state` seeds the copies. They are fitted in turn, each on its own threads, so `n_jobs` has no effect.

    Fitted: `estimators_`, in which a target that never varied is its value.
    """

    _default = ExtraTreesRegressor

    def __init__(self, estimator: Any = None, *, n_jobs: int | None = None, random_state: Any = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a regressor to each column of `y`."""
        n_rows = count_rows(X := as_rows(X))
        Y = targets.as_values(y, n_rows, multi_output=True).reshape(n_rows, -1)
        X = self._training_rows(X, n_rows)
        return self._store([self._fitted(X, column, sample_weight) for column in Y.T])

    def predict(self, X: Any) -> Floats:
        """A row of values for each row."""
        return self._each_answer(X, "predict")


def _answers_in_numbers(member: Any) -> bool:
    if not isinstance(member, Estimator):
        return isinstance(member, float)
    return "_predictor" in vars(member) and np.asarray(vars(member).get("classes_", 0)).dtype.kind in "biuf"


def _answer(estimator: Any, X: Any, method: str) -> Floats:
    if isinstance(estimator, float):
        return np.full(count_rows(X), estimator)
    answers = np.asarray(getattr(estimator, method)(X), np.float64)
    return answers[:, 1] if method == "predict_proba" else answers


def _with_column(X: Any, values: Floats, place: int) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, values[:, None]], format="csr")
    if hasattr(X, "with_columns"):
        return X.with_columns(**{f"label {place} of the chain": values})
    if hasattr(X, "assign"):
        return X.rename(columns=str).assign(**{f"label {place} of the chain": values})
    is_matrix = isinstance(X, np.ndarray) and X.dtype.kind not in "US"
    return np.column_stack([X if is_matrix else np.array(X, object), values])  # so that the values do not become text
