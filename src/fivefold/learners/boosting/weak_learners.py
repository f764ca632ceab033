"""Fitting AdaBoost's base estimator again and again to the same rows, with new weights each time."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from fivefold.base.estimator import TrainingData
from fivefold.core.step import Predictor
from fivefold.engines.trees.cart.fitted import CartTree, assemble
from fivefold.learners.boosting.stumps import Stumps
from fivefold.learners.tree.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor

# From weights and a seed: a fitted estimator, and what it predicts for each row, as a class's index or a value.
# A classifier's weights sum to 1. A regressor's are how often each row was drawn.
WeakLearner = Callable[[NDArray[np.float64], int], tuple[Any, NDArray[Any]]]

_OF_NO_MATTER_TO_A_STUMP = ("random_state", "n_jobs", "categorical_features")


@dataclass(eq=False)
class _Foreign(Predictor):
    """Another library's estimator as a predictor. A model file cannot hold it."""

    estimator: Any
    width: int
    classes: NDArray[Any] | None

    @property
    def n_inputs(self) -> int:
        return self.width

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        predictions = np.asarray(self.estimator.predict(X)).reshape(-1, 1)
        return (predictions if self.classes is None else predictions == self.classes).astype(np.float64)

    def _check(self) -> None:
        self._require(self.width > 0, "no columns")


def is_tree(estimator: Any) -> bool:
    return type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)


def predictor_of(estimator: Any, width: int, classes: NDArray[Any] | None) -> Predictor:
    is_ours = type(estimator).__module__.startswith("fivefold.learners.")
    return estimator._predictor if is_ours else _Foreign(estimator, width, classes)


def weak_learner(template: Any, data: TrainingData, classes: NDArray[Any] | None, n_threads: int) -> WeakLearner:
    """Our own trees sort the columns once for all rounds."""
    if not is_tree(template):
        return _any_estimator(template, data, classes, n_threads)
    blank = clone(template)
    data = blank._training_data(data.X, data.y if classes is None else classes[data.y], data.weights)
    if classes is not None and _is_plain_stump(blank) and not data.categorical.any() and not np.isnan(data.X.min()):
        return _stumps(blank, data, n_threads)
    return _trees(blank, data, classes, n_threads)


def _is_plain_stump(tree: Any) -> bool:
    own, plain = tree.get_params(), DecisionTreeClassifier(max_depth=1).get_params()
    return all(repr(own[name]) == repr(plain[name]) for name in plain if name not in _OF_NO_MATTER_TO_A_STUMP)


def _any_estimator(template: Any, data: TrainingData, classes: NDArray[Any] | None, n_threads: int) -> WeakLearner:
    seeded = [name for name in template.get_params() if name.rpartition("__")[2] == "random_state"]

    def fit(weights: NDArray[np.float64], seed: int) -> tuple[Any, NDArray[Any]]:
        estimator = clone(template).set_params(**dict.fromkeys(seeded, seed))
        if classes is None:
            rows = np.repeat(np.arange(len(weights)), weights.astype(np.intp))
            np.random.default_rng(seed).shuffle(rows)
            estimator.fit(data.X[rows], data.y[rows])
        else:
            estimator.fit(data.X, classes[data.y], sample_weight=weights)
        return estimator, _guesses(estimator, data.X, classes, n_threads)

    return fit


def _trees(blank: Any, data: TrainingData, classes: NDArray[Any] | None, n_threads: int) -> WeakLearner:
    cart = blank._pose(data, None, blank.splitter == "random", n_threads)
    blank.max_features_ = cart.limits.features_a_node
    factors: Any = 1.0
    if classes is not None and blank.class_weight is not None:
        # Fixed for all rounds: balancing each round's weights would undo what boosting has moved between classes.
        given = np.ones(len(data.y)) if data.weights is None else data.weights
        factors = blank._with_class_weight(data.y, given) / np.where(given > 0, given, 1)

    def fit(weights: NDArray[np.float64], seed: int) -> tuple[Any, NDArray[Any]]:
        tree = _as_estimator(blank, cart.grow(weights * factors, seed, n_threads), seed)
        return tree, _guesses(tree, data.X, classes, n_threads)

    return fit


def _stumps(blank: Any, data: TrainingData, n_threads: int) -> WeakLearner:
    blank.n_classes_, blank.n_outputs_, blank.max_features_ = len(blank.classes_), 1, blank.n_features_in_
    counted = np.ones(len(data.y), bool) if data.weights is None else data.weights > 0
    stumps = Stumps(data.X, data.y, blank.n_classes_, counted, n_threads)

    def fit(weights: NDArray[np.float64], seed: int) -> tuple[Any, NDArray[Any]]:
        grown, guesses = stumps.grow(weights)
        return _as_estimator(blank, grown, seed), guesses

    return fit


def _as_estimator(blank: Any, grown: CartTree, seed: int) -> Any:
    tree = copy.copy(blank)
    tree.random_state, tree.feature_importances_ = seed, grown.importances
    tree._node_rows, tree._node_impurity, tree._node_medians = grown.n_rows, grown.impurity, grown.medians
    tree._predictor = assemble([grown], getattr(tree, "n_classes_", 0), tree.n_features_in_)
    return tree


def _guesses(estimator: Any, X: Any, classes: NDArray[Any] | None, n_threads: int) -> NDArray[Any]:
    outputs = predictor_of(estimator, X.shape[1], classes).predict(X, n_threads)
    return outputs[:, 0] if classes is None else outputs.argmax(axis=1)
