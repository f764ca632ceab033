"""The whole search as one estimator."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin

from fivefold.base import targets, validation
from fivefold.base.catalog import Task
from fivefold.base.columns import Table
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import COMMON_RULES, seed_from
from fivefold.core import deadline, limits
from fivefold.core.errors import InputError
from fivefold.data.options import ReadOptions
from fivefold.data.sources import open_to_learn
from fivefold.model.trained import Model
from fivefold.model.truth import read_truth
from fivefold.search.request import Request
from fivefold.search.target import learn_classes
from fivefold.search.training import run


class _Auto(Estimator):
    _predictor: Model

    def __init__(
        self,
        time: float | None = None,
        *,
        trials: int | None = None,
        metric: str | None = None,
        models: Any = None,
        grid: Any = None,
        folds: int = 5,
        holdout: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.non_deterministic = self.time is not None or (self.trials is None and self.grid is None)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same value in `groups` stay on one side of every split."""
        started = deadline.now()
        self._forget_fit()
        table = _as_table(X)
        self.n_features_in_ = len(table.columns)
        if table.named:
            self.feature_names_in_ = np.array(table.names, object)
        table = table.named_as(self._names)
        if groups is not None and np.shape(groups) != (table.n_rows,):
            raise InputError(f"groups must have one value for each of the {table.n_rows} rows")
        if table.n_rows == 1:
            raise InputError("X has one sample, and a search needs several to validate on")
        values, task = self._target(y, table.n_rows)
        given = {"target": values, "weight": targets.as_weights(sample_weight, table.n_rows), "group": groups}
        names = {role: _unused(role, table.names) for role, values in given.items() if values is not None}
        added = Table.of({name: np.asarray(given[role]) for role, name in names.items()})
        options = self.get_params() | {"data": Table([*table.columns, *added.columns], table.n_rows), "task": task}
        COMMON_RULES["random_state"].check("random_state", self.random_state)
        options["seed"] = seed_from(options.pop("random_state")) % 2**32
        self._predictor = run(Request(**options | names), started).model
        return self

    @property
    def model_(self) -> Model:
        """What `train` would return, with the `leaderboard`, `warnings` and `report`."""
        self._require_fitted()
        return self._predictor

    def _target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], Task]:
        raise NotImplementedError

    def _rows(self, X: Any) -> Table:
        self._require_fitted()
        table = _as_table(X)
        if table.named and hasattr(self, "feature_names_in_"):
            return table
        if len(table.columns) != self.n_features_in_:
            wanted = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise InputError(f"X has {len(table.columns)} features, but {wanted}")
        return table.named_as(self._names)

    @property
    def _names(self) -> list[str]:
        return list(map(str, vars(self).get("feature_names_in_", (f"x{j}" for j in range(self.n_features_in_)))))

    def _check_loaded(self) -> None:
        model = vars(self).get("_predictor")
        self._require_loaded(isinstance(model, Model) and isinstance(vars(self).get("n_features_in_"), int), "kind")
        ours, its = np.asarray(vars(self).get("classes_")), np.asarray(self._predictor._classes)
        self._require_loaded(ours.shape == its.shape, "classes_")


class AutoClassifier(ClassifierMixin, _Auto):
    """`fivefold.train` as a classifier, with the same options, except that no test part is held out unless asked for.

    Fitted: `classes_` and `model_`.
    """

    def _target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], Task]:
        self.classes_, codes = targets.as_classes(y, n_rows)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}; there is nothing to learn")
        labels = self.classes_[codes]
        return labels if _are_read_as(labels, codes) else codes, "binary" if len(self.classes_) == 2 else "multiclass"

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label for each row, unless the metric has chosen a threshold."""
        decisions = self.model_._rule.decide(self.predict_proba(X))
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        return self.model_.predict_proba(self._rows(X))


class AutoRegressor(RegressorMixin, _Auto):
    """`fivefold.train` as a regressor, with the same options, except that no test part is held out unless asked for.

    Fitted: `model_`.
    """

    def _target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], Task]:
        return targets.as_values(y, n_rows, multi_output=False), "regression"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row."""
        return self.model_.predict(self._rows(X))

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """For each row, the lower and upper end of a range that holds the true value 90% of the time."""
        return self.model_.predict_interval(self._rows(X))


def _are_read_as(labels: NDArray[Any], codes: NDArray[Any]) -> bool:
    """A table's reader may merge labels, order them otherwise, or take one such as "" for missing."""
    unheard: list[str] = []
    try:
        (column,) = open_to_learn(Table.of({"y": labels}), "y", ReadOptions(), unheard.append, None)[0].columns
        read, usable = read_truth(column, learn_classes(column, unheard.append), unheard.append)
    except InputError:
        return False
    return bool(usable.all() and (read == codes).all())


def _as_table(X: Any) -> Table:
    """The search works on a table, so a sparse matrix is filled out."""
    if sparse.issparse(X):
        if math.prod(X.shape) > limits.MOST_UNPACKED_CELLS or X.shape[-1] > limits.MOST_COLUMNS:
            raise InputError(
                f"a sparse X is made dense for the search, up to {limits.MOST_UNPACKED_CELLS:,} cells and "
                f"{limits.MOST_COLUMNS:,} columns, and its shape is {X.shape}; use a learner that keeps it sparse, "
                "such as LogisticRegression or Ridge"
            )
        X = X.toarray()
    return validation.as_table(validation.framed(X))


def _unused(name: str, names: list[str]) -> str:
    while name in map(str.strip, names):
        name += "_"
    return name
