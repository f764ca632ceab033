"""Exact Shapley values of the scores of trees and of linear models."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.shapley import TreeShap
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.learners.rules.multiway_tree import MultiwayTree
from fivefold.model.explanation import effort
from fivefold.model.explanation.links import divided
from fivefold.model.explanation.multiway import as_binary
from fivefold.model.explanation.parts import Explainer, Parts, Setting


def of_trees(trees: TreeEnsemble | MultiwayTree, setting: Setting) -> Explainer:
    """Of the mean of a forest, and of the sum of any others, before their link."""
    if isinstance(trees, MultiwayTree):
        return _of_multiway_tree(trees, setting)
    # Of two probabilities, one loses what the other gains, which halves the work.
    is_pair = trees.values.shape[1] == 2 and bool((np.abs(trees.values.sum(axis=1) - 1) < 1e-15).all())
    explained = replace(trees, values=trees.values[:, 1:].copy(), baseline=np.zeros(1)) if is_pair else trees
    shap = TreeShap(explained, setting.players, setting.n_players)
    expected = trees.baseline + np.append(len(trees.roots) - shap.expected, shap.expected) if is_pair else shap.expected

    def parts(X: Any) -> Parts:
        values = shap.values(X, setting.n_threads)
        contributions = np.concatenate([0 - values, values], axis=2) if is_pair else values
        sums = Parts(expected, contributions, trees.scores(X, setting.n_threads))
        return divided(sums, len(trees.roots)) if trees.link == "mean" else sums

    cells = trees.n_features + setting.n_players * trees.n_outputs
    seconds = effort.A_TREE_STEP * shap.steps + effort.A_CELL * cells + effort.seconds_to_predict(trees)
    return Explainer(parts, seconds, cells)


def _of_multiway_tree(tree: MultiwayTree, setting: Setting) -> Explainer:
    """Of its probabilities. A player gets the sum over its features, since some may be missing and others not."""
    binary, spreads = as_binary(tree)
    shap = TreeShap(binary, np.arange(tree.n_inputs), tree.n_inputs, spreads)

    def parts(X: Any) -> Parts:
        contributions = np.zeros((len(X), setting.n_players, tree.n_outputs))
        np.add.at(contributions.swapaxes(0, 1), setting.players, shap.values(X, setting.n_threads).swapaxes(0, 1))
        return Parts(shap.expected, contributions, tree.predict(X, setting.n_threads))

    cells = (tree.n_inputs + setting.n_players) * tree.n_outputs
    return Explainer(parts, effort.A_TREE_STEP * shap.steps + effort.A_CELL * cells, cells)


def of_plane(plane: LinearPredictor, setting: Setting) -> Explainer:
    """A feature gives its slope times its distance from the background's mean."""
    n_scores, background = len(plane.slopes), setting.background
    mean = np.asarray(background.astype(np.float64).mean(axis=0))
    places = (setting.players[:, None] * n_scores + np.arange(n_scores)).ravel()
    starts, width = np.arange(plane.n_inputs + 1) * n_scores, setting.n_players * n_scores
    # A sparse product adds in the order of the features, wherever a row stands in its batch. BLAS does not.
    slopes = sparse.csr_array((plane.slopes.T.ravel(), places, starts), (plane.n_inputs, width))
    baseline = plane.scores(mean[None])[0]

    def parts(X: Any) -> Parts:
        sums = (X @ slopes).toarray() - mean @ slopes if sparse.issparse(X) else (X - mean) @ slopes
        contributions = np.ascontiguousarray(sums).reshape(-1, setting.n_players, n_scores)
        return Parts(baseline, contributions, plane.scores(X))

    cells = width + plane.n_inputs * (not sparse.issparse(background))
    return Explainer(parts, effort.A_CELL * cells + effort.seconds_to_predict(plane), cells)
