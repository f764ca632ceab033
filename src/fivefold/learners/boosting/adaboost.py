"""AdaBoost: weak learners fitted in turn, each with more weight on the rows that those before it got wrong.

A round gives each row a loss L from 0 to 1, with weighted mean e. Its learner gets the say a = log((1 - e) / e) +
log(K - 1), times the learning rate, and each row's weight is multiplied by exp(a L). For K classes L is 1 for a
mistake, and this minimises the exponential loss stage by stage (SAMME: Zhu, Zou, Rosset and Hastie, 2009). For numbers
K is 2, L is the error over the largest error, rows are drawn by weight, and the answer is the weighted median (R2:
Drucker, 1997). The cost is that of the learners. Departure: a first learner no better than chance is kept, alone.
"""

import copy
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fivefold.base import catalog, validation
from fivefold.base.estimator import Classifier, Estimator, Regressor, TrainingData
from fivefold.base.parameters import NONE, Rule, one_of, real, seed_from, whole
from fivefold.base.targets import require_two_classes
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.step import Predictor
from fivefold.core.threads import thread_count
from fivefold.engines.trees.ensemble import TreeEnsemble, to_probabilities
from fivefold.learners.boosting import committees
from fivefold.learners.boosting.committees import Array
from fivefold.learners.boosting.weak_learners import WeakLearner, is_tree, predictor_of, weak_learner
from fivefold.learners.tree.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor

_LEAST_WEIGHT = float(np.finfo(np.float64).eps)  # so that no row is forgotten for good
_ROUNDING = 1e-12  # the last learner is exactly as good as chance on the new weights, but for this


class _AdaBoost(Estimator):
    _rules: ClassVar = {"n_estimators": whole(1), "learning_rate": real(0, 1e100, "()")}
    _members: list[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost for `n_estimators` rounds, or until a learner is perfect or too weak to boost."""
        data = self._training_data(X, y, sample_weight)
        self.estimator_ = self._template(data)
        learner = weak_learner(self.estimator_, data, vars(self).get("classes_"), thread_count(self.n_jobs))
        self._boost(learner, data)
        predictors = self._member_predictors()
        self._predictor = self._combine(predictors, self.estimator_weights_[: len(predictors)].copy())
        return self

    def _boost(self, learner: WeakLearner, data: TrainingData) -> None:
        self._members, n_classes = [], getattr(self, "n_classes_", 2)
        self.estimator_weights_, self.estimator_errors_ = np.zeros(self.n_estimators), np.ones(self.n_estimators)
        generator = np.random.default_rng(seed_from(self.random_state))
        weights = np.ones(len(data.y)) if data.weights is None else data.weights / data.weights.max()
        counted = np.ones(len(data.y), bool) if data.weights is None else data.weights > 0
        floors = _LEAST_WEIGHT * counted
        for number in range(self.n_estimators):
            weights = np.maximum(weights / weights.sum(), floors)
            member, guesses = learner(self._emphasis(weights, generator), int(generator.integers(2**31)))
            losses = self._losses(guesses, data.y, counted)
            error = float(np.sum(weights * losses))
            is_useless = error >= 1 - 1 / n_classes - _ROUNDING
            if is_useless and self._members:
                return
            is_last = is_useless or error == 0
            say = 1.0 if is_last else self.learning_rate * math.log((1 - error) / error * (n_classes - 1))
            self._members.append(member)
            self.estimator_weights_[number], self.estimator_errors_[number] = say, error
            if is_useless:
                advice = f"its first estimator's error is {error:.3g}, too high to boost; try a stronger estimator"
                warn_user(f"{type(self).__name__} stopped after one round: {advice}")
            if is_last or deadline.expired():
                return
            weights = weights * np.exp(say * (losses - losses.max()))  # no factor is above 1, so none overflows

    def _default_estimator(self) -> Any:
        raise NotImplementedError

    def _emphasis(self, weights: Array, generator: np.random.Generator) -> Array:
        """The weights that the learner is given."""
        return weights

    def _losses(self, guesses: NDArray[Any], y: NDArray[Any], counted: NDArray[np.bool_]) -> Array:
        raise NotImplementedError

    def _combine(self, predictors: list[Any], says: Array) -> Predictor:
        raise NotImplementedError

    def _template(self, data: TrainingData) -> Any:
        template = self._default_estimator() if self.estimator is None else clone(self.estimator)
        parameters = template.get_params(deep=False)
        if data.categorical.any():
            if "categorical_features" not in parameters:
                raise InputError(f"{type(template).__name__} takes no categorical_features; encode those columns")
            names = vars(self).get("feature_names_in_")
            own = validation.categorical_mask(parameters["categorical_features"], self.n_features_in_, names)
            template.set_params(categorical_features=data.categorical | own)
        if isinstance(template, Estimator) and parameters.get("n_jobs", 1) is None:
            template.set_params(n_jobs=self.n_jobs)
        return template

    @property
    def _base(self) -> Any:
        """The estimator that was boosted or is to be; `None` for the default, or for what `fit` will refuse."""
        base = vars(self).get("estimator_", self.estimator)
        return base if isinstance(base, BaseEstimator) else None

    @property
    def _inputs(self) -> tuple[catalog.Input, ...]:
        """Missing values and categories are taken if the base estimator takes them."""
        if (base := self._base) is None or is_tree(base):
            return super()._inputs
        lacks = {
            "missing": not get_tags(base).input_tags.allow_nan,
            "categories": "categorical_features" not in vars(base),
        }
        return tuple(kind for kind in super()._inputs if not lacks.get(kind))

    def _as_matrix(self, X: Any) -> Any:
        X, base = super()._as_matrix(X), self._base
        if sparse.issparse(X) and (
            base is None or getattr(base, "_densifies", False) or not get_tags(base).input_tags.sparse
        ):
            return validation.densify(X, type(self).__name__)
        return X

    def _member_predictors(self) -> list[Predictor]:
        return [predictor_of(member, self.n_features_in_, vars(self).get("classes_")) for member in self._members]

    @property
    def estimators_(self) -> list[Any]:
        """The fitted learners. Our trees among them know the table's names and categories."""
        self._require_fitted()
        if not is_tree(self.estimator_):
            return list(self._members)
        trees = [copy.copy(member) for member in self._members]
        for tree in trees:
            vars(tree).update(
                {name: vars(self)[name] for name in ("_schema", "feature_names_in_") if name in vars(self)}
            )
        return trees

    @property
    def feature_importances_(self) -> Array:
        """The mean of the learners' own, weighted by their say."""
        self._require_fitted()
        importances = [member.feature_importances_ for member in self._members]
        return np.average(importances, axis=0, weights=self.estimator_weights_[: len(importances)])

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        raise NotImplementedError

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        from sklearn.metrics import accuracy_score, r2_score  # slow to import, and a search never asks for this

        metric = accuracy_score if isinstance(self, Classifier) else r2_score
        return (float(metric(y, stage, sample_weight=sample_weight)) for stage in self.staged_predict(X))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        members, predictor = vars(self).get("_members"), self._predictor
        kinds = (TreeEnsemble, committees.Vote) if isinstance(self, Classifier) else (committees.Median,)
        self._require_loaded(isinstance(predictor, kinds), "kind")
        self._require_loaded(isinstance(members, list) and 0 < len(members) <= len(self.estimator_weights_), "rounds")
        shapes = {(member._predictor.n_inputs, member._predictor.n_outputs) for member in self._members}
        self._require_loaded(shapes == {(predictor.n_inputs, predictor.n_outputs)}, "estimators_")


def _is_weighted_classifier(value: Any) -> bool:
    return isinstance(value, BaseEstimator) and is_classifier(value) and has_fit_parameter(value, "sample_weight")


class AdaBoostClassifier(_AdaBoost, Classifier):
    """A weighted vote of classifiers, by default stumps. See docs/adaboost.md for the parameters."""

    _rules: ClassVar = {"estimator": NONE | Rule("a classifier whose fit takes sample_weight", _is_weighted_classifier)}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.int32]:
        indices = super()._encode_target(y, n_rows)
        require_two_classes(self.classes_, "boosting")
        self.n_classes_ = len(self.classes_)
        return indices

    def _default_estimator(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _losses(self, guesses: NDArray[Any], y: NDArray[Any], counted: NDArray[np.bool_]) -> Array:
        return ((guesses != y) & counted).astype(np.float64)

    def _combine(self, predictors: list[Any], says: Array) -> Predictor:
        return (committees.vote_of_trees if is_tree(self.estimator_) else committees.Vote)(predictors, says)

    def decision_function(self, X: Any) -> Array:
        """Each class's share of the vote, less 1 / (K - 1) of the others'; for two, the second's less the first's."""
        X = self._prediction_data(X)
        return self._decision(self._predictor.scores(X, self._threads_for(X)))

    def _decision(self, scores: Array) -> Array:
        return scores[:, 0] if self.n_classes_ == 2 else scores * (self.n_classes_ - 1)

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        X, tally, total = self._prediction_data(X), np.zeros(1), 0.0
        for predictor, say in zip(self._member_predictors(), self.estimator_weights_, strict=False):
            tally, total = tally + say * committees.ballots(predictor.predict(X, self._threads_for(X))), total + say
            yield tally / total

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return map(self._decision, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return map(to_probabilities, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return (self.classes_[stage.argmax(axis=1)] for stage in self.staged_predict_proba(X))


class AdaBoostRegressor(_AdaBoost, Regressor):
    """A weighted median of regressors, by default trees of depth 3. See docs/adaboost.md for the parameters."""

    _rules: ClassVar = {
        "estimator": NONE | Rule("a regressor", lambda value: isinstance(value, BaseEstimator) and is_regressor(value)),
        "loss": one_of("linear", "square", "exponential"),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _emphasis(self, weights: Array, generator: np.random.Generator) -> Array:
        rows, counts = np.flatnonzero(weights), np.zeros(len(weights))
        counts[rows] = generator.multinomial(len(rows), weights[rows] / weights.sum())
        return counts

    def _losses(self, guesses: NDArray[Any], y: NDArray[Any], counted: NDArray[np.bool_]) -> Array:
        errors = np.where(counted, np.abs(guesses / 2 - y / 2), 0.0)  # halves cannot overflow
        if not np.isfinite(errors.max()):
            raise InputError(f"{type(self.estimator_).__name__} predicted NaN or infinity, so it cannot be boosted")
        errors /= errors.max() or 1.0
        return errors if self.loss == "linear" else errors**2 if self.loss == "square" else -np.expm1(-errors)

    def _combine(self, predictors: list[Any], says: Array) -> Predictor:
        return (committees.median_of_trees if is_tree(self.estimator_) else committees.Median)(predictors, says)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        X = self._prediction_data(X)
        opinions, says = self._predictor.opinions(X), self._predictor.weights
        return (committees.weighted_median(opinions[:, :stop], says[:stop]) for stop in range(1, len(says) + 1))
