"""The model that `train` returns: from the user's own columns to the user's own labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray

from fivefold.base.catalog import Task
from fivefold.base.schema import Schema, warn_user
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor, Step
from fivefold.core.threads import usable_cores
from fivefold.data.reading import as_table
from fivefold.model.predictors import Constant
from fivefold.model.scoring import Scores, read_truth, read_weights, score


@dataclass(eq=False, repr=False)
class Model(Step):
    """A trained model. `rows` may be a path, a frame, a list of dicts or a dict; columns are found by name."""

    _kind: ClassVar[str] = "model"
    _version: ClassVar[int] = 1

    task: Task
    target: str
    metric: str
    positive: Any  # the class that precision, recall and F1 speak of; None unless the task is binary
    rows: int  # that had a usable target
    leaderboard: list[dict[str, Any]]  # best first
    test: Scores  # on rows that played no part in choosing the model
    warnings: list[str]
    _classes: NDArray[Any] | None
    _weight: str | None
    _schema: Schema
    _predictor: Predictor
    _baseline: Constant

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        if self._classes is None:
            raise AttributeError("a regression model has no classes_")
        return self._classes

    def predict(self, rows: Any) -> NDArray[Any]:
        """For each row, the most probable label or the predicted value."""
        outputs = self._outputs(rows)
        return outputs[:, 0] if self._classes is None else self._classes[outputs.argmax(axis=1)]

    def predict_proba(self, rows: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        if self._classes is None:
            raise InputError(f"this model predicts the number {self.target!r}, not classes; use predict")
        return self._outputs(rows)

    def evaluate(self, rows: Any) -> Scores:
        """Score rows that hold the target: for each metric its `value`, `low` and `high` (95%), and `baseline`."""
        table = as_table(rows)
        if not table.n_rows:
            raise InputError("the data has no rows to score")
        y, usable = read_truth(table.select([self.target], "target")[0], self._classes, warn_user)
        weights = usable.astype(np.float64)
        if self._weight is not None and self._weight.strip() in map(str.strip, table.names):
            weights = read_weights(table.select([self._weight])[0], usable)
        elif self._weight is not None:
            warn_user(f"weight {self._weight!r} is not in the data, so every row counts the same")
        counted = weights > 0
        positive = None if self.positive is None else self.classes_.tolist().index(self.positive)
        outputs = self._outputs(table)[counted]
        return score(self.task, y[counted], outputs, self._baseline.outputs, weights[counted], positive)

    def _outputs(self, rows: Any) -> NDArray[np.float64]:
        X = self._schema.encode(as_table(rows), inf_as_missing=True)
        return self._predictor.predict(X, usable_cores()) if len(X) else np.empty((0, self._predictor.n_outputs))

    def __repr__(self) -> str:
        return f"<fivefold model of {self.target!r}: {self.task}, {self.leaderboard[0]['name']}>"

    def _check(self) -> None:
        self._require(self.task in get_args(Task) and isinstance(self.target, str), "an unknown task or target")
        self._require(isinstance(self._schema, Schema) and isinstance(self._baseline, Constant), "a missing part")
        self._require((self._classes is None) == (self.task == "regression"), "classes that do not fit its task")
        self._require(self._classes is None or self._classes.ndim == 1, "malformed classes")
        self._require(
            self.positive in self.classes_.tolist() if self.task == "binary" else self.positive is None,
            "a stray positive class",
        )
        shape = (len(self._schema.names), 1 if self._classes is None else len(self._classes))
        for predictor in (self._predictor, self._baseline):
            fits = isinstance(predictor, Predictor) and (predictor.n_inputs, predictor.n_outputs) == shape
            self._require(fits, "a predictor that does not fit its columns or classes")
