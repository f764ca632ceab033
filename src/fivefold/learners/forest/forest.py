"""A forest: the mean of deep trees, each grown on its own sample of rows and drawing features at every node.

Averaging trees whose errors are little correlated lowers their variance and keeps their bias (Breiman, 2001). A tree
costs about rows x features drawn x depth. Departure: numbers are split on `max_bins` bins, unless that is None.
"""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.estimator import Classifier, Regressor, TrainingData
from fivefold.base.parameters import FLAG, NONE, Rule, instance_of, one_of, real, seed_from, whole
from fivefold.base.tree_parameters import feature_count
from fivefold.core import deadline
from fivefold.core.errors import FivefoldWarning, InputError
from fivefold.core.threads import parallel_map, thread_count
from fivefold.engines.trees.cart.fitted import CartTree
from fivefold.engines.trees.ensemble import mean_of_both
from fivefold.engines.trees.nodes import extent
from fivefold.learners.tree.cart_estimator import CLASS_CRITERIA, VALUE_CRITERIA, CartEstimator
from fivefold.learners.tree.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor

_FEWEST_CELLS_FOR_THREADS = 1000  # smaller trees take less time in kernels than in Python
_BY_NODE = ("_node_rows", "_node_impurity", "_node_medians")
_FITTED_ALIKE = ("_schema", "classes_", "n_classes_", "n_outputs_", "n_features_in_", "feature_names_in_")


class Forest(CartEstimator):
    _rules: ClassVar = {
        "n_estimators": whole(1),
        "bootstrap": FLAG,
        "oob_score": FLAG | Rule("a function of y and the predictions", callable),
        "max_samples": whole(1) | real(0, ends="()") | NONE,
        "max_bins": whole(2) | NONE,
        "warm_start": FLAG,
    }
    _random_cuts: ClassVar[bool]
    _tree_class: ClassVar[Any]
    _tree_seeds: NDArray[np.int64]
    _tree_importances: NDArray[np.float64]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow `n_estimators` trees; with `warm_start`, only those that are not yet there."""
        earlier = dict(vars(self)) if self.warm_start and self.__sklearn_is_fitted__() else {}
        try:
            self._add_trees(self._weighted(self._training_data(X, y, sample_weight, keep_sparse=True)), earlier)
        except BaseException:
            if earlier:  # bad input or Ctrl-C must not cost the trees already grown
                self.__dict__ = earlier
            raise
        return self

    def _add_trees(self, data: TrainingData, earlier: Mapping[str, Any]) -> None:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise InputError("oob_score and max_samples need bootstrap=True")
        n_threads = thread_count(self.n_jobs)
        cart = self._pose(data, self.max_bins, self._random_cuts, n_threads)
        n_earlier = self._count_earlier_trees(earlier)
        generator = np.random.default_rng(seed_from(self.random_state))
        seeds = generator.integers(2**32, size=int(self.n_estimators))[n_earlier:]

        def grow(index: int) -> CartTree | None:
            if index and deadline.expired():
                return None
            return cart.grow(self._weights_of_tree(data, seeds[index]), int(seeds[index]))

        worth_threads = len(data.y) * cart.limits.features_a_node >= _FEWEST_CELLS_FOR_THREADS
        grown = parallel_map(grow, range(len(seeds)), n_threads if worth_threads else 1)

        trees = [tree for tree in grown if tree]
        self._tree_seeds = seeds[np.array([tree is not None for tree in grown], bool)]
        self._tree_importances = np.array([tree.importances for tree in trees]).reshape(-1, self.n_features_in_)
        if trees:
            self._store(cart, trees)
        if earlier:
            self._put_earlier_trees_first(earlier)
        importances = self._tree_importances.sum(axis=0)
        self.feature_importances_ = importances / (importances.sum() or 1.0)
        if self.oob_score:
            self._score_out_of_bag(data, n_threads)

    def _weighted(self, data: TrainingData) -> TrainingData:
        return data

    def _weights_of_tree(self, data: TrainingData, seed: int) -> NDArray[np.float64]:
        """How often each row is drawn, where weights are the chances; or without the bootstrap, the weights."""
        n_rows, weights = len(data.y), data.weights
        if not self.bootstrap:
            return np.ones(n_rows) if weights is None else weights
        share = self.max_samples or 1.0
        n_draws = int(share) if isinstance(share, numbers.Integral) else max(1, int(share * n_rows * (1 + 1e-12)))
        generator = np.random.default_rng(seed)
        if weights is None or weights.min() == weights.max():
            return np.bincount(generator.integers(n_rows, size=n_draws), minlength=n_rows).astype(np.float64)
        cumulative = np.cumsum(weights / weights.max())
        draws = np.sort(generator.random(n_draws)) * cumulative[-1]
        return np.diff(np.searchsorted(draws, cumulative), prepend=0).astype(np.float64)

    def _score_out_of_bag(self, data: TrainingData, n_threads: int) -> None:
        """Predict each row by the trees that did not draw it."""
        model, counts = self._predictor, np.zeros(len(data.y))
        sums = np.zeros((len(data.y), model.n_outputs))
        for index, seed in enumerate(self._tree_seeds):
            rows = np.flatnonzero(self._weights_of_tree(data, seed) == 0)
            sums[rows] += model.part(index, index + 1).predict(data.X[rows], n_threads)
            counts[rows] += 1
        scored = counts > 0
        if not scored.all():
            message = f"{np.count_nonzero(~scored):,} rows are in every tree's sample, so oob_score_ leaves them out"
            warnings.warn(f"{message}; use more trees", FivefoldWarning, stacklevel=4)
        with np.errstate(invalid="ignore"):
            y, predictions = self._keep_out_of_bag(data.y, sums / counts[:, None])
        score = self.oob_score if callable(self.oob_score) else self._default_score
        self.oob_score_ = float(score(y[scored], predictions[scored])) if scored.any() else np.nan

    def _keep_out_of_bag(self, y: NDArray[Any], outputs: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Store the outputs; return the true and the predicted targets."""
        raise NotImplementedError

    @staticmethod
    def _default_score(y: NDArray[Any], predictions: NDArray[Any]) -> float:
        raise NotImplementedError

    def _count_earlier_trees(self, earlier: Mapping[str, Any]) -> int:
        if not earlier:
            return 0
        n_trees, alike = len(earlier["_tree_seeds"]), ("n_features_in_", "feature_names_in_", "classes_", "n_outputs_")
        same_data = all(np.array_equal(earlier.get(name, ()), vars(self).get(name, ())) for name in alike)
        if n_trees > self.n_estimators or not same_data or earlier["_schema"] != self._schema:
            raise InputError(
                f"warm_start needs the same columns, categories and targets, and n_estimators >= {n_trees}"
            )
        if (self.criterion == "absolute_error") != (len(earlier["_node_medians"]) > 0):
            raise InputError("warm_start cannot change the criterion to or from 'absolute_error'")
        return n_trees

    def _put_earlier_trees_first(self, earlier: Mapping[str, Any]) -> None:
        grew = len(self._tree_seeds) > 0
        for name in (*_BY_NODE, "_tree_seeds", "_tree_importances"):
            setattr(self, name, np.concatenate([earlier[name], getattr(self, name)]) if grew else earlier[name])
        self._predictor = mean_of_both(earlier["_predictor"], self._predictor) if grew else earlier["_predictor"]

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the forest's parameters."""
        self._require_fitted()
        tree = self._tree_class(splitter="random" if self._random_cuts else "best")
        shared = (tree.get_params().keys() & self.get_params().keys()) - {"class_weight", "random_state"}
        return tree.set_params(**{name: getattr(self, name) for name in shared})

    @property
    def estimators_(self) -> list[Any]:
        """The trees as estimators of their own, made anew on each use."""
        shared = vars(self.estimator_) | {name: vars(self)[name] for name in _FITTED_ALIKE if name in vars(self)}
        shared["max_features_"] = feature_count(self.max_features, self.n_features_in_)
        trees = [self._tree_class() for _ in self._tree_seeds]
        for index, tree in enumerate(trees):
            own = extent(self._predictor.nodes, index, index + 1)
            vars(tree).update(shared, random_state=int(self._tree_seeds[index]))
            vars(tree).update({name: vars(self)[name][own] for name in _BY_NODE})
            tree.feature_importances_ = self._tree_importances[index]
            tree._predictor = self._predictor.part(index, index + 1)
        return trees

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node at which each row ends in each tree."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix with a 1 for each node that each row passes, and where each tree's columns begin."""
        paths = self._paths(X)
        return paths, np.append(self._predictor.roots, paths.shape[1])


class ForestClassifier(Forest, Classifier):
    _rules: ClassVar = {
        "criterion": CLASS_CRITERIA,
        "class_weight": NONE
        | one_of("balanced", "balanced_subsample")
        | instance_of("a dict of weights by label", Mapping),
    }
    _tree_class = DecisionTreeClassifier

    def _weighted(self, data: TrainingData) -> TrainingData:
        if self.bootstrap and self.class_weight == "balanced_subsample":
            return data
        return data._replace(weights=self._with_class_weight(data.y, data.weights))

    def _weights_of_tree(self, data: TrainingData, seed: int) -> NDArray[np.float64]:
        weights = super()._weights_of_tree(data, seed)
        if self.bootstrap and self.class_weight == "balanced_subsample":
            return np.asarray(targets.with_class_weight("balanced", self.classes_, data.y, weights))
        return weights

    def _keep_out_of_bag(self, y: NDArray[Any], outputs: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
        self.oob_decision_function_ = outputs
        return self.classes_[y], self.classes_[outputs.argmax(axis=1)]

    @staticmethod
    def _default_score(y: NDArray[Any], predictions: NDArray[Any]) -> float:
        return float(np.mean(y == predictions))


class ForestRegressor(Forest, Regressor):
    _rules: ClassVar = {"criterion": VALUE_CRITERIA}
    _tree_class = DecisionTreeRegressor
    _multi_output = True

    def _keep_out_of_bag(self, y: NDArray[Any], outputs: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
        self.oob_prediction_ = outputs[:, 0] if outputs.shape[1] == 1 else outputs
        return y.reshape(self.oob_prediction_.shape), self.oob_prediction_

    @staticmethod
    def _default_score(y: NDArray[Any], predictions: NDArray[Any]) -> float:
        """R², averaged over the targets."""
        unit = np.where(y.any(axis=0), np.abs(y).max(axis=0), 1.0)  # keeps the squares in range
        errors, spread = np.mean(((y - predictions) / unit) ** 2, axis=0), np.var(y / unit, axis=0)
        return float(np.mean(np.where(spread > 0, 1 - errors / np.where(spread > 0, spread, 1), errors == 0)))
