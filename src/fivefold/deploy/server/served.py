"""One model as it is served: from rows to answers."""

import secrets
import threading
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.columns import Table, quote
from fivefold.core.errors import InputError, Warn
from fivefold.data.features.inputs import Inputs
from fivefold.deploy.locating import Located
from fivefold.deploy.monitor.observing import UNSEEN, observe, watched_columns
from fivefold.deploy.server.answers import Answers, JsonWriter
from fivefold.deploy.server.examples import example_row
from fivefold.deploy.server.quick_rows import QuickRows
from fivefold.deploy.server.refusals import require_rows
from fivefold.model.summary import Floats
from fivefold.model.trained import Model


class Batch(NamedTuple):
    cells: Floats  # as the monitor sees them
    inputs: Inputs
    warnings: list[str]  # of all the rows
    row_warnings: dict[int, list[str]]


class AnyServed(ABC):
    kinds: dict[str, str]  # of the columns that a request gives
    example: dict[str, Any]

    def __init__(self, located: Located) -> None:
        self.located, self.name, self.number, self.digest = located, located.name, located.number, located.digest
        self.token = secrets.token_hex(6)  # begins the id of each prediction
        self._count, self._lock = 0, threading.Lock()

    @property
    @abstractmethod
    def about(self) -> dict[str, Any]:
        """Its `task`, `target` and `classes`."""

    @abstractmethod
    def require_rows(self, n_rows: int) -> None: ...

    def take_numbers(self, count: int) -> int:
        with self._lock:
            self._count += count
            return self._count - count


class Served(AnyServed):
    """A model of one class or one number, whose rows are logged and monitored."""

    def __init__(self, located: Located, model: Model) -> None:
        super().__init__(located)
        self.model = model
        if model._reader.media is not None and model._reader.media.feature_names:
            raise InputError(f"{located} takes {model._reader.media.noun}, which the server cannot; use predict")
        self.columns = watched_columns(model)
        self.example, kinds = example_row(model), dict(self.columns)
        self.kinds = {name: kinds[name] for name in model._columns.names}
        self.quick_rows = QuickRows(model, self.columns)
        self.labels = None if model._classes is None else model._classes.tolist()
        self.writer = JsonWriter(model, self.name, self.number, self.token)
        self.rule = model._rule
        for n_rows in (1, 300):  # trees have a kernel for few rows and one for many
            self.predict(self.read(self.table_of({name: [None] * n_rows for name in model._columns.names})).inputs)

    @property
    def about(self) -> dict[str, Any]:
        return {"task": self.model.task, "target": self.model.target, "classes": self.labels}

    def table_of(self, columns: dict[str, Any], warn: Warn = lambda _: None) -> Table:
        return self.model._reader.read(Table.of(columns), warn=warn)

    def require_rows(self, n_rows: int) -> None:
        require_rows(n_rows, len(self.columns) + self.model._predictor.n_outputs)

    def read(self, table: Table, warnings: list[str] | None = None) -> Batch:
        self.require_rows(table.n_rows)
        table.select(self.model._columns.names)  # so that one error names all that are absent
        warnings = [] if warnings is None else warnings
        cells, inputs = observe(self.model, table, warnings.append)
        assert inputs is not None
        row_warnings: dict[int, list[str]] = {}
        is_new = cells[:, : inputs.X.shape[1]] == UNSEEN
        for place in np.flatnonzero(is_new.any(axis=0)):
            name, rows = self.columns[place].name, np.flatnonzero(is_new[:, place])
            values, codes = table.select([name])[0].distinct
            for row, code in zip(rows.tolist(), codes[rows].tolist(), strict=True):
                line = f"column {name!r}: {quote(values[code])} was not seen in training, and counts as missing"
                row_warnings.setdefault(row, []).append(line)
        return Batch(cells, inputs, warnings, row_warnings)

    def predict(self, inputs: Inputs, n_threads: int = 1) -> Floats:
        model = self.model
        if not len(inputs):
            return np.empty((0, model._predictor.n_outputs + 2 * (model._intervals is not None)))
        with np.errstate(all="ignore"):  # `require_finite` names the row
            outputs = model._predictor.predict(inputs, n_threads)
            if model._intervals is None:
                return outputs
            return np.column_stack([outputs, model._intervals.around(inputs, outputs[:, 0], n_threads)])

    def require_finite(self, outputs: Floats, cells: Floats) -> None:
        if not np.isfinite(outputs).all():
            row = int(np.isfinite(outputs).all(axis=1).argmin())
            name = self.columns[np.where(np.isfinite(cells[row]), np.abs(cells[row]), 0).argmax()].name
            raise InputError(f"column {name!r}, row {row + 1}: the value is too large to predict from; correct it")

    def ids(self, answers: Answers) -> list[str]:
        return [f"{self.token}-{number}" for number in range(answers.first, answers.first + len(answers.outputs))]
