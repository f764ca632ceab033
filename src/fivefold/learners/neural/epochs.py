"""What learners that pass over the rows again and again share: when to stop, and how to go on with more rows."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.estimator import Classifier, Estimator, TrainingData
from fivefold.base.parameters import FLAG, real, whole
from fivefold.core.errors import InputError

Rows = NDArray[np.int64]


@dataclass
class Progress:
    """Counts the epochs in a row whose loss has not beaten the best by `tol`."""

    tol: float
    best: float = math.inf
    stalled: int = 0

    def is_best(self, loss: float) -> bool:
        self.stalled = 0 if loss < self.best - self.tol else self.stalled + 1
        is_best, self.best = loss < self.best, min(self.best, loss)
        return is_best


class EpochLearner(Estimator):
    _rules: ClassVar = {
        "alpha": real(0),
        "max_iter": whole(1),
        "shuffle": FLAG,
        "verbose": whole(0) | FLAG,
        "warm_start": FLAG,
        "early_stopping": FLAG,
        "validation_fraction": real(0, 1, "()"),
        "n_iter_no_change": whole(1),
    }
    classes_: NDArray[Any]

    def _split(self, data: TrainingData, random: np.random.Generator) -> tuple[Rows, Rows]:
        """The rows to learn from, and those held out to stop early. Each class keeps a row; weightless rows go."""
        rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
        if not self.early_stopping:
            return rows, rows[:0]
        groups = data.y[rows] if isinstance(self, Classifier) and data.y.ndim == 1 else np.zeros(len(rows), np.int32)
        counts, order = np.bincount(groups), np.lexsort((random.random(len(rows)), groups))
        quotas = np.minimum(np.round(counts * self.validation_fraction), counts - 1)
        is_held = np.empty(len(rows), bool)
        is_held[order] = np.arange(len(rows)) < (np.cumsum(counts) - counts + quotas)[groups[order]]
        return rows[~is_held], rows[is_held]

    def _fit_data(self, X: Any, y: Any, sample_weight: Any, check_finite: bool = True) -> TrainingData:
        """For `fit`, which forgets an earlier one unless `warm_start` is set."""
        if self.warm_start and self.__sklearn_is_fitted__():
            return self._more_data(X, y, sample_weight)
        return self._training_data(X, y, sample_weight, check_finite=check_finite)

    def _partial_fit_data(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> TrainingData:
        if self.early_stopping:
            raise InputError("partial_fit holds no rows out; set early_stopping=False")
        if classes is not None:
            classes = targets.as_classes(classes, np.size(classes))[0]
        if self.__sklearn_is_fitted__():
            if classes is not None and classes.tolist() != self.classes_.tolist():
                raise InputError(f"classes={classes.tolist()} is not the same as before: {self.classes_.tolist()}")
            return self._more_data(X, y, sample_weight)
        if not isinstance(self, Classifier):
            return self._training_data(X, y, sample_weight)
        if classes is None:
            raise InputError("classes must be passed on the first call to partial_fit: list every label")
        data = self._training_data(X, y, sample_weight)
        if data.y.ndim > 1 and classes.tolist() != self.classes_.tolist():
            raise InputError(f"with a column for each label, classes must be their numbers: {self.classes_.tolist()}")
        places, self.classes_ = targets.places_among(self.classes_, classes), classes
        return data._replace(y=places[data.y])

    def _more_data(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        """As `_training_data`, but the fit, its columns and its classes stay."""
        self._check_parameters()
        X = self._prediction_data(X)
        y = self._more_targets(y, X.shape[0])
        return TrainingData(X, y, targets.as_weights(sample_weight, X.shape[0]), np.zeros(X.shape[1], bool))

    def _more_targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        if not isinstance(self, Classifier):
            return self._encode_target(y, n_rows)
        labels, indices = targets.as_classes(y, n_rows)
        return targets.places_among(labels, self.classes_)[indices]
