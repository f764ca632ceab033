"""What single trees and forests share: their parameters, and what they keep about their nodes."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.base.estimator import Classifier, TrainingData
from fivefold.base.parameters import NONE, one_of, real, whole
from fivefold.base.tree_parameters import MAX_FEATURES, ROW_COUNT, TreeEstimator, feature_count, limit, row_count
from fivefold.core.errors import InputError
from fivefold.engines.trees.bin_cache import bins_of
from fivefold.engines.trees.cart.fitted import Cart, CartTree, Penalties
from fivefold.engines.trees.cart.problem import Limits
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import LEAF

CLASS_CRITERIA = one_of("gini", "entropy", "log_loss")
VALUE_CRITERIA = one_of("squared_error", "friedman_mse", "absolute_error", "poisson")


class CartEstimator(TreeEstimator):
    _rules: ClassVar = {
        "max_depth": whole(1) | NONE,
        "min_samples_split": whole(2) | real(0, 1, "(]"),
        "min_samples_leaf": ROW_COUNT,
        "min_weight_fraction_leaf": real(0, 0.5),
        "max_features": MAX_FEATURES,
        "max_leaf_nodes": whole(2) | NONE,
        "min_impurity_decrease": real(0),
        "ccp_alpha": real(0),
        "monotonic_cst": NONE,
    }
    _predictor: TreeEnsemble
    # By node, as in the predictor. Only the absolute error has medians.
    _node_rows: NDArray[np.int32]
    _node_impurity: NDArray[np.float64]
    _node_medians: NDArray[np.float64]

    def _pose(self, data: TrainingData, max_bins: int | None, random_cuts: bool, n_threads: int) -> Cart:
        n_rows, n_classes = len(data.y), len(self.classes_) if isinstance(self, Classifier) else 0
        self.n_outputs_ = 1 if data.y.ndim == 1 else data.y.shape[1]
        if self.criterion == "absolute_error" and self.n_outputs_ > 1:
            raise InputError("criterion='absolute_error' takes one target; fit a model for each column of y")
        if self.criterion == "poisson" and (data.y.min() < 0 or not data.y.any()):
            raise InputError("criterion='poisson' needs a y that is not negative and not all zero")
        if n_classes:
            self.n_classes_ = n_classes
        min_rows = row_count(self.min_samples_leaf, n_rows)
        limits = Limits(
            max_depth=limit(self.max_depth),
            max_leaves=limit(self.max_leaf_nodes) if self.max_leaf_nodes else 0,
            min_rows_to_split=max(row_count(self.min_samples_split, n_rows), 2 * min_rows),
            min_rows=min_rows,
            min_weight=0.0,
            min_gain=0.0,
            features_a_node=feature_count(self.max_features, self.n_features_in_),
            random_cuts=random_cuts,
        )
        penalties = Penalties(self.min_weight_fraction_leaf, self.min_impurity_decrease, self.ccp_alpha)
        with_rare = self.criterion != "absolute_error"  # a median needs every row
        X = data.X if with_rare else self._dense_if_needed(data.X)
        binned = bins_of(X, data.categorical, data.weights, max_bins, n_threads, with_rare=with_rare)
        return Cart(binned, data.y, n_classes, self.criterion, limits, penalties, on_bins=max_bins is not None)

    def _store(self, cart: Cart, trees: Sequence[CartTree]) -> None:
        self._node_rows = np.concatenate([tree.n_rows for tree in trees])
        self._node_impurity = np.concatenate([tree.impurity for tree in trees])
        self._node_medians = np.concatenate([tree.medians for tree in trees])
        self._predictor = cart.assemble(trees)

    def _leaves(self, X: Any) -> NDArray[np.intp]:
        X = self._prediction_data(X, keep_sparse=True)
        return self._predictor.leaves(X, self._threads_for(X)).astype(np.intp)

    def _paths(self, X: Any) -> Any:
        """A sparse matrix with a 1 for each node that each row passes."""
        nodes, model = (self._leaves(X) + self._predictor.roots), self._predictor
        shape, inner = (len(nodes), len(model.feature)), np.flatnonzero(model.feature != LEAF)
        parent = np.full(len(model.feature), -1)
        parent[model.left[inner]] = parent[model.left[inner] + 1] = inner
        steps = [np.stack([np.repeat(np.arange(len(nodes)), nodes.shape[1]), nodes.ravel()])]
        while steps[-1].size:
            rows, above = steps[-1][0], parent[steps[-1][1]]
            steps.append(np.stack([rows, above])[:, above >= 0])
        places = np.concatenate(steps, axis=1)
        return sparse.csr_matrix((np.ones(places.shape[1], np.intp), tuple(places)), shape)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        for name in ("_node_rows", "_node_impurity"):
            self._require_loaded(np.shape(vars(self).get(name, 0)) == self._predictor.feature.shape, name)
        self._require_loaded(np.shape(vars(self).get("_node_medians", 0)) in ((0,), self._node_rows.shape), "medians")
