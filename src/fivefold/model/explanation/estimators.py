"""Explaining an estimator, which has no encoding around it and keeps no summary of its training data."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_regressor

from fivefold.base import cells, targets, validation
from fivefold.base.estimator import Classifier, Regressor
from fivefold.base.schema import Schema
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.core.threads import thread_count
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.learners.boosting.adaboost import AdaBoostClassifier
from fivefold.learners.evolution.predictor import FormulaPredictor
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.learners.neighbors.predictor import NeighborPredictor
from fivefold.learners.rules.multiway_tree import MultiwayTree
from fivefold.learners.svm.predictor import SupportVectors
from fivefold.metrics._inputs import Floats
from fivefold.model.evaluation import Truth
from fivefold.model.explanation import exact, links
from fivefold.model.explanation.attribution import explainer_of_outputs
from fivefold.model.explanation.parts import Explainer, Setting
from fivefold.model.explanation.reference import shuffled
from fivefold.model.explanation.sampling import by_sampling

_MOST_BACKGROUND_CELLS = 2**24


class Method(NamedTuple):
    explainer: Explainer
    scale: str
    reference: str


@dataclass(eq=False)
class AsItPredicts(Predictor):
    """An estimator as a predictor, of a matrix or of `Inputs`."""

    estimator: Any
    fitted: Predictor  # whose size tells the cost
    margins: bool  # in the place of the rough probabilities of a classifier that offers none

    @classmethod
    def of(cls, estimator: Any, *, margins: bool = True) -> "AsItPredicts":
        return cls(estimator, estimator._predictor, margins and _gives_margins(estimator))

    @property
    def n_inputs(self) -> int:
        return self.fitted.n_inputs

    @property
    def n_outputs(self) -> int:
        return 1 if self.margins and self.fitted.n_outputs == 2 else self.fitted.n_outputs

    def predict(self, X: Any, n_threads: int = 1) -> Floats:
        X = X.X if isinstance(X, Inputs) else X
        if self.margins:
            return self.estimator.decision_function(X).reshape(X.shape[0], -1)
        if isinstance(self.fitted, NeighborPredictor):  # whose parameters count when it predicts
            return self.estimator._outputs(X)
        return self.fitted.predict(X, n_threads)

    def _check(self) -> None:
        self.fitted._check()


def require_explainable(estimator: Any) -> None:
    if not (isinstance(estimator, Classifier | Regressor) or hasattr(type(estimator), "model_")):
        raise InputError(
            f"cannot explain a {type(estimator).__name__}: only a trained model, or a classifier or regressor of "
            "fivefold's; from a Pipeline, pass the last step and the transformed rows"
        )
    estimator._require_fitted()


def names_of(estimator: Any) -> list[str]:
    numbered = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(vars(estimator).get("feature_names_in_", numbered))


def columns_of(estimator: Any) -> InputColumns:
    names = names_of(estimator)
    schema = estimator._schema or Schema(names, ["number"] * len(names), [[] for _ in names])
    return InputColumns(schema, [], schema.names)


def inputs_of(estimator: Any, rows: Any) -> Inputs:
    X = estimator._prediction_data(rows)
    dense: NDArray[Any] = validation.densify(X, "importance or dependence") if sparse.issparse(X) else X
    return Inputs(dense, [])


def truth_of(estimator: Any, y: Any, n_rows: int) -> Truth:
    if y is None:
        raise InputError(f"a {type(estimator).__name__} does not know its target's column; pass the true values as y")
    if is_regressor(estimator):
        n_targets = getattr(estimator._predictor, "n_outputs", 1)
        values = targets.as_values(y, n_rows, multi_output=True)
        if values.size != n_rows * n_targets:
            raise InputError(f"y must have a column for each target, and the model has {n_targets}")
        return Truth(values, np.ones(n_rows), None)
    if getattr(estimator._predictor, "is_multilabel", False):
        raise InputError("importance needs one label a row; for several, use explain")
    labels, indices = targets.as_classes(y, n_rows)
    codes = map(cells.Matcher(estimator.classes_.tolist()).code, labels.tolist())
    return Truth(np.array([-1 if code is None else code for code in codes])[indices], np.ones(n_rows), None)


def predicts_a_column(estimator: Any, X: Any) -> bool:
    """As in scikit-learn, a few regressors keep the second axis of a target that had one. None of them has a schema."""
    return isinstance(estimator, Regressor) and estimator._schema is None and estimator.predict(X[:1]).ndim == 2


def method_for(estimator: Any, X: Any, background: Any) -> Method:
    """`X` only tells the type of the matrices that are to be explained."""
    predictor, width = estimator._predictor, estimator.n_features_in_
    if background is None:
        reference, rows = _own_background(estimator)
    else:
        reference, rows = "the background", estimator._prediction_data(background)
    cells_a_row = 1 + rows.size // rows.shape[0] if sparse.issparse(X) else width
    rows = shuffled(rows, _MOST_BACKGROUND_CELLS // cells_a_row)
    rows = sparse.csr_array(rows) if sparse.issparse(X) else rows.toarray() if sparse.issparse(rows) else rows
    setting = Setting(
        rows, background is not None, np.arange(width), width, thread_count(vars(estimator).get("n_jobs"))
    )
    scale = "target" if isinstance(estimator, Regressor) else "margin" if _gives_margins(estimator) else "probability"
    if isinstance(predictor, TreeEnsemble | MultiwayTree):
        if hasattr(estimator, "decision_function"):
            return Method(*_of_tree_scores(estimator, setting), reference)
        return Method(explainer_of_outputs(predictor, setting), scale, reference)
    if plane := _plane_of(predictor, scale):
        return Method(exact.of_plane(plane, setting), "log odds" if scale == "probability" else scale, reference)
    setting = setting._replace(background=rows.astype(X.dtype, copy=False))
    return Method(by_sampling(AsItPredicts.of(estimator), setting), scale, reference)


def _of_tree_scores(estimator: Any, setting: Setting) -> tuple[Explainer, str]:
    """Of `decision_function`, which for AdaBoost of K classes is K - 1 times the log odds."""
    scores, n_classes = exact.of_trees(estimator._predictor, setting), len(estimator.classes_)
    scores = scores.centred(setting) if setting.is_given else scores
    if isinstance(estimator, AdaBoostClassifier) and n_classes > 2:
        return scores.then(lambda parts: links.divided(parts, 1 / (n_classes - 1))), "margin"
    return scores, "log odds"


def _gives_margins(estimator: Any) -> bool:
    return isinstance(estimator, Classifier) and not estimator._gives_probabilities()


def _plane_of(predictor: Predictor, scale: str) -> LinearPredictor | None:
    if isinstance(predictor, SupportVectors) and (plane := predictor.plane):
        if scale == "margin" and predictor.n_outputs == 2:  # whose score favours the first class
            return replace(plane, slopes=-plane.slopes, intercepts=-plane.intercepts)
        return plane if scale == "target" else None
    return predictor if isinstance(predictor, LinearPredictor) else None


def _own_background(estimator: Any) -> tuple[str, NDArray[Any]]:
    """The best that the estimator keeps, and the words for it."""
    predictor, shape = estimator._predictor, (1, estimator.n_features_in_)
    if isinstance(predictor, TreeEnsemble | MultiwayTree):
        return "the training rows", np.zeros(shape)  # they need only their counts
    if isinstance(predictor, NeighborPredictor) and predictor.index.metric != "cosine":
        return "the training rows", predictor.index._matrix() * 2.0**-predictor.index.exponent
    if isinstance(predictor, SupportVectors) and predictor.matrix.shape[0]:
        return "the support vectors", predictor.matrix
    if isinstance(predictor, FormulaPredictor):
        return "the middle of the training ranges", predictor.ranges.mean(axis=0, keepdims=True)
    if "missing" in estimator._inputs and "counts" not in estimator._inputs:
        return "a row of missing values", np.full(shape, np.nan)
    return "a row of zeros", np.zeros(shape)
