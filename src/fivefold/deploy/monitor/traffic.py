"""The monitor's work on served traffic: joining late labels, and judging the log."""

from contextlib import suppress
from typing import Any

import numpy as np

from fivefold.base import cells
from fivefold.base.columns import Table, list_some, quote
from fivefold.core.errors import InputError, Warn
from fivefold.data.spelling import Spellings
from fivefold.deploy.monitor.findings import Findings, Performance
from fivefold.deploy.monitor.log import PredictionLog
from fivefold.deploy.monitor.observing import watched_columns
from fivefold.model.trained import Model
from fivefold.model.truth import read_truth


def findings_in_log(log: PredictionLog, model: Model, name: str, digest: str, last: int, ignore: Any = ()) -> Findings:
    if last < 1:
        raise InputError(f"the number of rows to check must be 1 or more, not {last}")
    traffic = log.recent(name, digest, last, len(watched_columns(model)), model._predictor.n_outputs)
    performance = None
    if traffic.labels:
        with suppress(InputError):  # they were checked against another version, whose classes may differ
            labels = Table.of({model.target: traffic.labels}).columns[0]
            performance = Performance.of_labels(model, labels, traffic.labelled_outputs)
    return Findings.of(model, traffic.cells, traffic.outputs, performance, ignore)


def label_spellings(model: Model) -> Spellings:
    """A column named `label` is written as the target was."""
    spellings = model._reader.spellings
    return spellings | {"label": spellings.get(model.target)}


def read_labels(model: Model, table: Table, warn: Warn) -> tuple[list[str], list[Any]]:
    """From the columns `id`, and `label` or the target. Rows without a label are left out."""
    name = model.target if table.has(model.target) and model.target != "id" else "label"
    if not (table.has("id") and table.has(name)):
        raise InputError(f"labels need 'id', and 'label' or {quote(model.target)}; these have {list_some(table.names)}")
    ids, column = table.select(["id", name])
    y, usable = read_truth(column, model._classes, warn)
    (values, codes), (written, places) = ids.distinct, column.distinct
    if (codes[usable] < 0).any():
        raise InputError(f"column 'id', row {(usable & (codes < 0)).argmax() + 1}: give the id of the prediction")
    rows = np.flatnonzero(usable)
    labels = y[rows].tolist() if model._classes is None else [cells.as_text(written[place]) for place in places[rows]]
    return [cells.as_text(values[code]) for code in codes[rows]], labels
