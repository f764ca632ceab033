"""All that the monitor finds in some rows. The command, its report, the dashboard and the metrics show this."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fivefold.base.columns import Column, Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.threads import usable_cores
from fivefold.data import part_samples, parts
from fivefold.data.applying import spelt_table
from fivefold.data.formats.source import Request
from fivefold.data.options import DETECT, ReadOptions
from fivefold.deploy.monitor import reasons
from fivefold.deploy.monitor.drift import ColumnDrift, OutputDrift, column_drift, level_for, output_drift
from fivefold.deploy.monitor.observing import observe, watched_columns
from fivefold.metrics._registry import metrics_for
from fivefold.model.evaluation import Evaluation, Truth
from fivefold.model.summary import Floats
from fivefold.model.trained import Model
from fivefold.model.truth import read_truth
from fivefold.report.page.language import Language

_FEWEST_ROWS_TO_JUDGE = 30
NO_SUMMARY = "this model's file is from before models kept a summary of their data; train it again to see drift"


@dataclass
class Performance:
    rows: int
    scores: Evaluation
    worse: bool  # than in the test, by more than the luck of both explains

    @classmethod
    def of(cls, model: Model, truth: Truth, outputs: Floats) -> "Performance":
        scores = model._scores(model._rule, truth, outputs)
        now, then = scores[model.metric], model.test.get(model.metric, {})
        if len(outputs) < _FEWEST_ROWS_TO_JUDGE or now["low"] is None or then.get("low") is None:
            return cls(len(outputs), scores, False)
        # Two independent margins add in squares (Zou and Donner, 2008).
        is_gain = metrics_for(model.task)[model.metric].higher_is_better
        sign, better, worse = (1, "high", "low") if is_gain else (-1, "low", "high")
        margin = np.hypot(now[better] - now["value"], then[worse] - then["value"])
        return cls(len(outputs), scores, bool(sign * (then["value"] - now["value"]) > margin))

    @classmethod
    def of_labels(cls, model: Model, labels: Column, outputs: Floats) -> "Performance":
        y, usable = read_truth(labels, model._classes, lambda _: None)
        return cls.of(model, Truth(y[usable], np.ones(usable.sum()), None), outputs[usable])


@dataclass
class Findings:
    model: Model
    rows: int
    columns: list[ColumnDrift]
    outputs: OutputDrift | None
    performance: Performance | None

    @classmethod
    def of(
        cls, model: Model, cells: Floats, outputs: Floats | None, performance: Performance | None, ignore: Any = ()
    ) -> "Findings":
        if (summary := model._summary) is None:
            return cls(model, len(cells), [], None, performance)
        watched, names = watched_columns(model), _names_in(ignore)
        known = Table.of({column.name: [] for column in watched})
        ignored = {column.name for column in known.select(names, "ignored column")}
        level, order = level_for(watched), {name: place for place, name in enumerate(model._columns.names)}
        columns = [
            column_drift(summary, column, place, cells[:, place], level)
            for place, column in enumerate(watched)
            if column.name not in ignored
        ]
        columns.sort(key=lambda found: order.get(found.column.name, len(order)))
        moved = None
        if outputs is not None and len(outputs):
            moved = output_drift(summary, outputs, level, model._rule.positive)
        return cls(model, len(cells), columns, moved, performance)

    @classmethod
    def of_rows(
        cls,
        model: Model,
        rows: Any,
        ignore: Any = (),
        options: ReadOptions = DETECT,
        warn: Warn = warn_user,
        mapped: Any = map,
    ) -> "Findings":
        """Of a table in parts, a sample is checked. `mapped` applies a function to each part."""
        if model._summary is None:
            raise InputError(NO_SUMMARY)
        if model._reader.media is None and (files := parts.parts_of(rows)):
            table, n_rows = _sample_of(files, model, options, warn, mapped)
            return replace(cls.of_rows(model, table, ignore, options, warn), rows=n_rows)
        table = model._reader.read(rows, options, warn=warn)
        if not table.n_rows:
            raise InputError("the data has no rows to check")
        if table.named and not any(map(table.has, model._columns.names)):
            table.select(model._columns.names)  # this is the wrong file, and not drift
        cells, inputs = observe(model, table, warn)
        outputs, performance = None if inputs is None else model._predictor.predict(inputs, usable_cores()), None
        if outputs is not None and table.has(model.target) and table.select([model.target])[0].kind != "empty":
            try:
                sample = model._labelled(table, lambda _: None)
                performance = Performance.of(model, sample.truth, outputs[sample.places])
            except InputError as reason:
                warn(f"the rows are not scored: {reason}")
        return cls.of(model, cells, outputs, performance, ignore)

    @property
    def drifted(self) -> list[ColumnDrift]:
        return [found for found in self.columns if found.changes]

    @property
    def drift(self) -> bool:
        return bool(self.drifted or (self.outputs and self.outputs.drifted))

    def as_json(self) -> dict[str, Any]:
        say, model = Language("en"), self.model
        columns = [
            {"name": found.column.name, "drifted": bool(found.changes), "reason": reasons.of_column(model, found, say)}
            | {name: getattr(found, name) for name in ("distance", "missing", "unseen")}
            for found in self.columns
        ]
        predictions: dict[str, Any] | None = None
        performance: dict[str, Any] | None = None
        if moved := self.outputs:
            predictions = {"drifted": moved.drifted, "reason": reasons.of_outputs(model, moved, say)}
            predictions |= {"mean": moved.now, "training_mean": moved.then}
            predictions["class"] = None if model._classes is None else model._classes.tolist()[moved.place]
        if live := self.performance:
            performance = {"rows": live.rows, "metric": model.metric, "worse": live.worse}
            performance |= {name: live.scores[model.metric][name] for name in ("value", "low", "high")}
            performance |= {"test": model.test.get(model.metric, {}).get("value"), "scores": dict(live.scores)}
        return {
            "rows": self.rows,
            "drift": self.drift,
            "columns": columns,
            "predictions": predictions,
            "performance": performance,
        }


def _sample_of(files: list[str], model: Model, options: ReadOptions, warn: Warn, mapped: Any) -> tuple[Table, int]:
    spellings = model._reader.spellings
    sampling = partial(
        part_samples.sample_part,
        request=Request(options, warn_user, spellings),
        n_parts=len(files),
        seed=0,
        with_levels=False,
    )
    sample = part_samples.joined_sample(mapped(sampling, enumerate(files)), warn, with_levels=False)
    if len(sample.draws) < sample.n_rows:
        warn(f"the checks and scores are of a random {len(sample.draws):,} of the {sample.n_rows:,} rows")
    return spelt_table(sample.source, spellings, options, warn), sample.n_rows


def _names_in(ignore: Any) -> list[str]:
    if ignore is None:
        return []
    return list(map(str, ignore if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]))


def monitor(model: Model, rows: Any, *, ignore: Any = ()) -> dict[str, Any]:
    """Compare `rows` with the data that a model from `train` learnt from, leaving out the columns in `ignore`.

    Returns what `fivefold monitor --json` prints: `rows`, `drift`, `columns`, `predictions`, and `performance` if the
    rows hold the target.
    """
    if not isinstance(model, Model):
        raise InputError(f"monitor takes a model from train, not a {type(model).__name__}")
    return Findings.of_rows(model, rows, ignore).as_json()
