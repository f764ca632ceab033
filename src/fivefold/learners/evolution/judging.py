"""The cross-validated score of an estimator on a set of columns."""

import copy
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.metrics import check_scoring

from fivefold.base import catalog, targets, validation
from fivefold.base.wrapping import splits_of
from fivefold.core.errors import InputError

_MOST_NUMBERED_CLASSES = 20


def default_tree(of_classes: bool) -> Any:
    """From the catalog, because families do not import each other."""
    name = "DecisionTreeClassifier" if of_classes else "DecisionTreeRegressor"
    return next(learner for learner in catalog.learners() if learner.estimator == name).load()(min_samples_leaf=5)


def _holds_classes(y: NDArray[Any]) -> bool:
    """Text does, and so do a few whole numbers that repeat."""
    if y.ndim > 1 or y.dtype.kind not in "iuf":
        return y.ndim == 1
    levels = np.unique(y)
    return len(levels) <= min(_MOST_NUMBERED_CLASSES, len(y) / 2) and bool((levels == np.round(levels)).all())


def columns_of(X: Any, places: NDArray[np.intp]) -> Any:
    return X.iloc[:, places] if hasattr(X, "iloc") else X[:, places.tolist()]


def _rows_of(X: Any, places: Any) -> Any:
    return X.iloc[places] if hasattr(X, "iloc") else X[places]


def _own_score(model: Any, X: Any, y: NDArray[Any]) -> float:
    """`model.score`. The usual two are worked out here: on a small table, their checks take longer than the fit."""
    if y.ndim == 1 and type(model).score is ClassifierMixin.score:
        return float(np.mean(np.ravel(model.predict(X)) == y))
    if y.ndim == 1 and type(model).score is RegressorMixin.score and y.dtype.kind in "iuf" and y.min() < y.max():
        y = y.astype(np.float64)
        return float(1 - np.mean((y - np.ravel(model.predict(X))) ** 2) / y.var())
    return float(model.score(X, y))


class Judge:
    """Every set meets the same folds, and the same seed."""

    def __init__(self, estimator: Any, X: Any, y: Any, groups: Any, scoring: Any, cv: Any, seed: int) -> None:
        y = targets.target_array(y, X.shape[0], multi_output=np.asarray(y, object).shape[1:] > (1,))
        if y.dtype == object and all(isinstance(label, numbers.Real) for label in y.flat):
            y = np.array(y.tolist())  # scikit-learn's scorers take objects only if they are text
        if y.dtype.kind == "f":
            targets.finite_numbers(y, "y")
        elif y.dtype == object and y.ndim == 1:
            targets.as_classes(y, len(y))  # raises if a label is missing
        estimator = default_tree(_holds_classes(y)) if estimator is None else clone(estimator)
        ours = {"random_state": seed, "n_jobs": 1}
        unset = {name: name.split("__")[-1] for name, value in estimator.get_params().items() if value is None}
        estimator.set_params(**{name: ours[last] for name, last in unset.items() if last in ours})
        try:
            scorer = check_scoring(estimator, scoring)
        except (TypeError, ValueError) as error:
            raise InputError(f"cannot cross-validate: {' '.join(str(error).split())}") from None
        self.folds = splits_of(cv, X, y, groups, stratified=is_classifier(estimator))
        self.estimator, self.X, self.y, self.scorer = estimator, X, y, _own_score if scoring is None else scorer
        listed = estimator.get_params().get("categorical_features")
        is_list = np.ndim(listed) == 1
        self.categorical = (
            validation.categorical_mask(listed, X.shape[1], validation.column_names(X)) if is_list else None
        )
        self.settings = get_config()  # scikit-learn keeps these for each thread

    def __call__(self, mask: NDArray[np.bool_]) -> float:
        chosen, scores = columns_of(self.X, np.flatnonzero(mask)), []
        with config_context(**self.settings):
            for train, test in self.folds:
                model = copy.deepcopy(self.estimator)  # of a clone; quicker than cloning again
                if self.categorical is not None:  # the list was of all the columns, which have now moved
                    model.set_params(categorical_features=self.categorical[mask])
                model.fit(_rows_of(chosen, train), self.y[train])
                scores.append(self.scorer(model, _rows_of(chosen, test), self.y[test]))
        return float(np.mean(scores))
