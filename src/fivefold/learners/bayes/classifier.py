"""What the Bayesian classifiers share: priors, log probabilities, learning in batches, and columns of categories."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fivefold.base import targets, validation
from fivefold.base.columns import Table, list_some
from fivefold.base.estimator import Classifier, TrainingData
from fivefold.base.parameters import FLAG, NONE, Rule, one_of, real
from fivefold.base.schema import Schema, sorted_levels
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.learners.bayes.counting import Coded
from fivefold.learners.bayes.posterior import MOST_CELLS, Array, log, shares
from fivefold.learners.bayes.states import States

_LEAST_UNFORCED_ALPHA = 1e-10
_FEWEST_CELLS_FOR_THREADS = 2**17


def _are_amounts(values: Any) -> bool:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        return False
    return array.ndim == 1 and bool(((array >= 0) & (array < np.inf)).all())


AMOUNTS = Rule("a list of numbers that are not negative", _are_amounts)


class BayesClassifier(Classifier):
    _rules: ClassVar = {
        "alpha": real(0),
        "class_prior": NONE | AMOUNTS,
        "fit_prior": FLAG,
        "force_alpha": FLAG,
        "missing": one_of("informative", "ignore"),
    }

    class_count_: Array
    _booleans: Sequence[int] = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        self._learn(_weighted(self._first_batch(X, y, sample_weight)))
        return self

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(c) + log P(x | c), for each row and each of `classes_`."""
        X = self._prediction_data(X)
        return self._predictor.joint(X, self._threads_for(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, exact also where that is too small for a float."""
        joint = self.predict_joint_log_proba(X)
        joint[np.isnan(joint)] = -np.inf
        joint[~np.isfinite(joint.max(axis=1))] = self._predictor.log_prior
        joint -= joint.max(axis=1, keepdims=True)
        return joint - np.log(np.exp(joint).sum(axis=1, keepdims=True))

    def _learn(self, data: Any) -> None:
        """Add a batch, whose weights are all positive, to what is known. If that fails, change nothing."""
        raise NotImplementedError

    def _first_batch(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        data = self._training_data(X, y, sample_weight)
        if "categories" in self._inputs:
            self._booleans = validation.boolean_columns(X)
            data.categorical[self._booleans] = True
        return data

    def _threads_to_learn(self, data: Any) -> int:
        return 1 if data.X.size < _FEWEST_CELLS_FOR_THREADS else thread_count(self.n_jobs)

    def _class_counts(self, data: Any) -> Array:
        return np.bincount(data.y, data.weights, len(self.classes_)) + vars(self).get("class_count_", 0)

    def _log_prior(self, class_counts: Array, parameter: str = "class_prior") -> Array:
        given = getattr(self, parameter)
        if given is None:
            return log(shares(class_counts if getattr(self, "fit_prior", True) else np.ones(len(class_counts))))
        given = np.asarray(given, np.float64)
        if len(given) != len(class_counts):
            raise InputError(f"Number of priors must match number of classes: {len(class_counts)}, not {len(given)}")
        if not given.any() or (parameter == "priors" and not np.isclose(given.sum(), 1)):
            raise InputError(f"The sum of the priors should be 1, not {given.sum():g}")
        return log(shares(given))

    def _alpha(self) -> Array:
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.ndim and len(alpha) != self.n_features_in_:
            raise InputError(f"alpha has {len(alpha)} values, but X has {self.n_features_in_} columns")
        return alpha if getattr(self, "force_alpha", True) else np.maximum(alpha, _LEAST_UNFORCED_ALPHA)

    def _coded(self, data: Any, states: States, n_threads: int) -> Coded:
        if len(states.marks) * len(self.classes_) > MOST_CELLS:
            name = self._name_of(states.columns[states.sizes.argmax()])
            raise InputError(f"column {name!r} has too many categories for {len(self.classes_):,} classes; drop it")
        return Coded(states.encode(data.X, n_threads), states.sizes, data.weights)

    def _gap_chances(self, gaps: Array, present: Array) -> Array:
        """P(missing | class), or 0 where that says nothing. Classes are on the first axis.

        Each class gets enough rows at the overall rate to hold one of the rarer outcome. Laplace's rule would take a
        single gap in a large table as a sign of the smallest class.
        """
        if not gaps.any() or getattr(self, "missing", "ignore") == "ignore":
            return np.zeros(gaps.shape)
        rate = shares(np.array([gaps.sum(axis=0), present.sum(axis=0)]), axis=0)[0]
        rarer = np.minimum(rate, 1 - rate) * (gaps.sum(axis=0) > 0)
        return (rarer > 0) * (gaps * rarer + rate) / ((gaps + present) * rarer + 1)

    def _table(self, counts: Array) -> Array:
        return shares(counts[:, :-1] + self._alpha())

    def _name_of(self, column: int) -> str:
        return str(self.feature_names_in_[column]) if hasattr(self, "feature_names_in_") else f"x{column}"

    def _refuse_negative(self, column: int, advice: str) -> None:
        raise InputError(f"Negative values in data: column {self._name_of(column)!r} {advice}")


class IncrementalClassifier(BayesClassifier):
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, as if `fit` had seen them all. The first call must list all the `classes`."""
        listed = None if classes is None else targets.as_classes(classes, len(classes))[0]
        if self.__sklearn_is_fitted__():
            if listed is not None and not np.array_equal(listed, self.classes_):
                raise InputError(f"classes differs from that of the first batch: {list_some(self.classes_.tolist())}")
            data = self._later_batch(X, y, sample_weight)
        elif listed is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        else:
            data = self._first_batch(X, y, sample_weight)
            data, self.classes_ = data._replace(y=targets.places_among(self.classes_, listed)[data.y]), listed
        self._learn(_weighted(data))
        return self

    def _later_batch(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        self._check_parameters()
        if self._schema is not None and not sparse.issparse(X):
            self._schema = _with_new_categories(self._schema, validation.as_table(validation.framed(X)))
        X = self._prediction_data(X)
        labels, indices = targets.as_classes(y, X.shape[0])
        categorical = np.array(self._schema.categorical if self._schema else [False] * X.shape[1])
        weights = targets.as_weights(sample_weight, X.shape[0])
        return TrainingData(X, targets.places_among(labels, self.classes_)[indices], weights, categorical)


def _weighted(data: TrainingData) -> TrainingData:
    """A row of no weight goes, lest it add a category."""
    if data.weights is None:
        return data._replace(weights=np.ones(len(data.y)))
    if data.weights.all():
        return data
    kept = np.flatnonzero(data.weights)
    return TrainingData(data.X[kept], data.y[kept], data.weights[kept], data.categorical)


def _with_new_categories(schema: Schema, table: Table) -> Schema:
    """New categories follow the known ones, which so keep their codes."""
    kinds, categories = list(schema.kinds), list(schema.categories)
    for index, column in enumerate(schema._find_columns(table)):
        if kinds[index] == "empty":
            kinds[index] = column.kind
        if kinds[index] == "category":
            known = schema._matchers[index]
            new = [level for level in sorted_levels(column) if known.code(level) is None]
            categories[index] = categories[index] + new
    return replace(schema, kinds=kinds, categories=categories)
