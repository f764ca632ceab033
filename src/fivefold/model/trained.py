"""The model that `train` returns: from the user's own columns to the user's own labels."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.catalog import Task
from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.step import Predictor, Step
from fivefold.core.threads import usable_cores
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.files import FilePath
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.sources import FILE, Reader
from fivefold.metrics._registry import Costs
from fivefold.model.blend import Blend
from fivefold.model.decisions import Rule, read_costs
from fivefold.model.evaluation import Confusion, Evaluation, Truth, evaluate
from fivefold.model.evidence import Evidence, Sample
from fivefold.model.intervals import Intervals
from fivefold.model.labelling import rows_to_label
from fivefold.model.leaderboard import Leaderboard
from fivefold.model.predictors import Constant, Encoded, Smoothed, Unskewed
from fivefold.model.summary import Summary
from fivefold.model.truth import read_groups, read_truth, read_weights


@dataclass(eq=False, repr=False)
class Model(Step):
    """A trained model. `rows` may be a path, a frame, a list of dicts or a dict; columns are found by name.

    One trained on a folder takes a file, a folder or a list of paths.
    """

    _kind: ClassVar[str] = "model"
    _version: ClassVar[int] = 3

    task: Task
    target: str
    metric: str
    positive: Any  # the class that precision, recall and F1 speak of; None unless the task is binary
    threshold: float | None  # the least probability at which `positive` is predicted; None for the most probable
    cost: dict[str, float] | None  # of a missed positive, `fn`, and of a false alarm, `fp`
    rows: int  # that had a usable target
    leaderboard: list[dict[str, Any]]  # best first
    warnings: list[str]
    _test: dict[str, dict[str, Any]]
    _confusion: NDArray[Any] | None
    _classes: NDArray[Any] | None
    _weight: str | None
    _group: str | None
    _reader: Reader
    _columns: InputColumns
    _predictor: Predictor
    _baseline: Constant
    ensemble: dict[str, Any] | None = None  # its `score` in cross-validation, and how many `members`; None for one
    _intervals: Intervals | None = None
    _summary: Summary | None = None
    semi_supervised: dict[str, Any] | None = None  # whether the rows without a label `helped`; None if none were used
    _evidence: Evidence | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.leaderboard = Leaderboard(self.leaderboard, self.metric)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        if self._classes is None:
            raise AttributeError("a regression model has no classes_")
        return self._classes

    @property
    def test(self) -> Evaluation:
        """The scores on rows that played no part in choosing the model."""
        return Evaluation(self._test, None if self._confusion is None else Confusion.of(self.classes_, self._confusion))

    def predict(self, rows: Any) -> NDArray[Any]:
        """For each row, the predicted value or label: the most probable one, unless there is a `threshold`."""
        outputs = self._outputs(rows)
        return outputs[:, 0] if self._classes is None else self._classes[self._rule.decide(outputs)]

    def predict_proba(self, rows: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        if self._classes is None:
            raise InputError(f"this model predicts the number {self.target!r}, not classes; use predict")
        return self._outputs(rows)

    def predict_interval(self, rows: Any) -> NDArray[np.float64]:
        """For each row, the lower and upper end of a range that holds the true value 90% of the time."""
        if self._classes is not None:
            raise InputError(f"this model predicts the class {self.target!r}, not a number; use predict_proba")
        if self._intervals is None:
            raise InputError("this model's file is from before models had intervals; train it again")
        return self._outputs_for(self._columns.read(self._read(rows)))[:, 1:]

    def evaluate(self, rows: Any, *, positive: Any = None, cost: Any = None) -> Evaluation:
        """Score rows that hold the target: for each metric its `value`, `low` and `high` (95%), and `baseline`.

        `positive` and `cost` change how the predictions are scored, and not the predictions.
        """
        rule = self._rule.scored_for(positive, cost, self.task, self._classes)
        sample = self._labelled(self._reader.read(rows, labelled=True))
        return self._scores(rule, sample.truth, self._predictor.predict(sample.X, usable_cores()))

    def rows_to_label(self, rows: Any, count: int = 100) -> pl.DataFrame:
        """Of the rows whose target is empty, the `count` whose labels would teach most, best first.

        Each has its `row` from 1, its cells, the two likeliest classes, and the `margin` between their probabilities.
        """
        return rows_to_label(self, self._read(rows), count)

    def report(self, path: FilePath, rows: Any = None, lang: str = "en") -> None:
        """Write one HTML page about the model, in English (`"en"`) or Chinese (`"zh"`).

        With `rows` that hold the target, the page scores and explains the model on them. Without, it tells of the test
        in `train`: in full for a model fresh from there, and in short for a loaded one, which holds no rows.
        """
        import_module("fivefold.report.page.of_model").report(self, path, rows, lang)

    def _read(self, rows: Any, options: ReadOptions = DETECT) -> Table:
        return self._reader.read(rows, options)

    def _kept_unasked(self, source: Any, table: Table) -> list[str]:
        """This and the next are as `SpecialModel`'s."""
        return [FILE] * self._reader.takes_as_files(source)

    @property
    def _takes_pieces(self) -> bool:
        return self._reader.media is None

    def _labelled(self, table: Table, warn: Warn = warn_user) -> Sample:
        """The rows that count: those with a target and some weight."""
        if not table.n_rows:
            raise InputError("the data has no rows to score")
        y, usable = read_truth(table.select([self.target], "target")[0], self._classes, warn)
        weights = usable.astype(np.float64)
        if self._weight is not None and table.has(self._weight):
            weights = read_weights(table.select([self._weight])[0], usable)
        elif self._weight is not None:
            warn(f"weight {self._weight!r} is not in the data, so every row counts the same")
        grouped = self._group is not None and table.has(self._group)
        truth = Truth(y, weights, read_groups(table.select([str(self._group)])[0]) if grouped else None)
        X, counted = self._columns.read(table, warn), np.flatnonzero(weights)
        return Sample(X if len(counted) == len(X) else X[counted], truth.of_rows(counted), counted)

    def _scores(self, rule: Rule, truth: Truth, outputs: NDArray[np.float64]) -> Evaluation:
        return evaluate(self.task, self._classes, rule, truth, outputs, self._baseline.outputs, self.metric)

    @property
    def _rule(self) -> Rule:
        positive = None if self.positive is None else self.classes_.tolist().index(self.positive)
        return Rule(positive, self.threshold, None if self.cost is None else Costs(**self.cost), positive)

    def _outputs(self, rows: Any) -> NDArray[np.float64]:
        X = self._columns.read(self._read(rows))
        return self._predictor.predict(X, usable_cores()) if len(X) else np.empty((0, self._predictor.n_outputs))

    def _outputs_for(self, X: Inputs) -> NDArray[np.float64]:
        """The probabilities; or the value, and then the ends of its interval if the model has them."""
        if not len(X):
            return np.empty((0, 3 if self._intervals else self._predictor.n_outputs))
        outputs = self._predictor.predict(X, usable_cores())
        if self._intervals is None:
            return outputs
        return np.column_stack([outputs, self._intervals.around(X, outputs[:, 0], usable_cores())])

    @property
    def _name(self) -> str:
        return "ensemble" if self.ensemble else self.leaderboard[0]["name"]

    def __repr__(self) -> str:
        return f"<fivefold model of {self.target!r}: {self.task}, {self._name}>"

    def _repr_html_(self) -> str:
        return import_module("fivefold.report.page.notebook").model_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evidence": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def _check(self) -> None:
        self._require(self.task in get_args(Task) and isinstance(self.target, str), "an unknown task or target")
        self._require(
            isinstance(self._columns, InputColumns) and isinstance(self._baseline, Constant), "a missing part"
        )
        self._require(isinstance(self._reader, Reader), "no reader")
        self._require((self._classes is None) == (self.task == "regression"), "classes that do not fit its task")
        self._require(self._classes is None or self._classes.ndim == 1, "malformed classes")
        self._require(
            self.positive in self.classes_.tolist() if self.task == "binary" else self.positive is None,
            "a stray positive class",
        )
        self._require(self.threshold is None or (self.task == "binary" and self.threshold >= 0), "a stray threshold")
        self._require(self.cost is None or read_costs(self.cost, self.task) == Costs(**self.cost), "malformed costs")
        self._require(_takes_tables(self._predictor), "a predictor that takes no table")
        shape = (len(self._columns.names), 1 if self._classes is None else len(self._classes))
        for predictor in (self._predictor, self._baseline):
            fits = isinstance(predictor, Predictor) and (predictor.n_inputs, predictor.n_outputs) == shape
            self._require(fits, "a predictor that does not fit its columns or classes")
        if (summary := self._summary) is not None:
            fits = isinstance(summary, Summary) and (len(summary.marks), len(summary.output_means)) == shape
            self._require(fits, "a summary that does not fit its columns or classes")
        if self._intervals is not None:
            fits = isinstance(self._intervals, Intervals) and self._intervals.encoding.takes(self._columns)
            self._require(fits and self.task == "regression", "intervals that do not fit its columns or task")


def _takes_tables(predictor: Predictor) -> bool:
    """As opposed to matrices."""
    if isinstance(predictor, Smoothed | Unskewed):
        return _takes_tables(predictor.learner)
    return isinstance(predictor, Encoded | Blend | Constant)
