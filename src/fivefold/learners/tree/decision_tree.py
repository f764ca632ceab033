"""CART: one tree of yes-or-no questions, grown greedily on exact values.

Each node takes the split that most lowers the weighted impurity of its rows; pruning then minimises the impurity of the
leaves plus `ccp_alpha` for each (Breiman, Friedman, Olshen and Stone, 1984). Growing costs about rows x features x
depth. Departure: missing values go to whichever side suits them, rather than by surrogate splits.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch

from fivefold.base.estimator import Classifier, Regressor
from fivefold.base.parameters import one_of, seed_from
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.engines.trees.cart.pruning import pruning_path
from fivefold.learners.tree.cart_estimator import CLASS_CRITERIA, VALUE_CRITERIA, CartEstimator
from fivefold.learners.tree.structure import TreeStructure, as_text

_DEPTH_PRINTED = 6


class _DecisionTree(CartEstimator):
    _rules: ClassVar = {"splitter": one_of("best", "random")}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, and prune it by `ccp_alpha`."""
        data = self._training_data(X, y, sample_weight, keep_sparse=True)
        if isinstance(self, Classifier):
            data = data._replace(weights=self._with_class_weight(data.y, data.weights))
        n_threads = thread_count(self.n_jobs)
        cart = self._pose(data, None, self.splitter == "random", n_threads)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        tree = cart.grow(weights, seed_from(self.random_state), n_threads)
        self.max_features_, self.feature_importances_ = cart.limits.features_a_node, tree.importances
        self._store(cart, [tree])
        return self

    @property
    def tree_(self) -> TreeStructure:
        """The nodes as arrays, under scikit-learn's names."""
        self._require_fitted()
        details = self._node_rows, self._node_impurity, self._node_medians
        levels = self._schema.levels if self._schema else lambda _feature: ()
        return TreeStructure(self._predictor, *details, isinstance(self, Classifier), levels)

    def get_depth(self) -> int:
        """The most questions that a row can be asked."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node of `tree_` at which each row ends."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix with a 1 for each node of `tree_` that each row passes."""
        return self._paths(X)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree shrinks, and the total `impurities` of its leaves at each."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        losses = tree.impurity * (tree.weighted_n_node_samples / tree.weighted_n_node_samples[0])
        alphas, impurities = pruning_path(np.maximum(tree.children_left, 0), losses)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def export_text(self, *, feature_names: Sequence[str] | None = None, max_depth: int | None = None) -> str:
        """The tree's questions and answers, a line each, in the table's own names."""
        tree = self.tree_
        numbered = [f"feature_{index}" for index in range(tree.n_features)]
        names = list(vars(self).get("feature_names_in_", numbered) if feature_names is None else feature_names)
        if len(names) != tree.n_features:
            raise InputError(f"feature_names has {len(names)} names, but the tree has {tree.n_features} features")
        depth = math.inf if max_depth is None else max_depth
        return as_text(tree, names, lambda node: self._describe(tree.value[node].ravel()), depth)

    def _describe(self, value: NDArray[np.float64]) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self!r}\n{self.export_text(max_depth=_DEPTH_PRINTED)}" if self.__sklearn_is_fitted__() else repr(self)


class DecisionTreeClassifier(_DecisionTree, Classifier):
    """A decision tree for classes. See docs/trees.md for the parameters."""

    _rules: ClassVar = {"criterion": CLASS_CRITERIA}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _describe(self, value: NDArray[np.float64]) -> str:
        return f"class: {self.classes_[value.argmax()]}, {value.max():.0%}"


class DecisionTreeRegressor(_DecisionTree, Regressor):
    """A decision tree for one or more numbers. See docs/trees.md for the parameters."""

    _rules: ClassVar = {"criterion": VALUE_CRITERIA}
    _multi_output = True

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _describe(self, value: NDArray[np.float64]) -> str:
        return "value: " + ", ".join(f"{number:.10g}" for number in value)
