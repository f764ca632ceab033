"""All that a model's page may draw on: what the model stores, and the rows that it was scored on, if any."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fivefold.base.columns import Table
from fivefold.core import deadline
from fivefold.core.errors import warn_user
from fivefold.core.threads import blocks, usable_cores
from fivefold.data.sampling import Rows, fixed_random, some_rows
from fivefold.data.sources import FILE
from fivefold.metrics._inputs import Floats
from fivefold.model.decisions import Rule
from fivefold.model.evaluation import Evaluation
from fivefold.model.evidence import MOST_ROWS, Evidence, Sample
from fivefold.model.predictors import Constant
from fivefold.model.trained import Model
from fivefold.report.page.blocks import COLOURS
from fivefold.report.page.features import Feature, features_of, target_feature
from fivefold.report.page.language import Language, name_of, names_of
from fivefold.report.page.sheet import Sheet

_SCORING_SECONDS = 3.0
_ROWS_A_BLOCK = 2048
_MOST_CELLS, _CELLS_A_SECOND = 10_000_000, 400_000  # that the charts look at
_FEWEST_ROWS = 2000


class Given(NamedTuple):
    """Rows that the user gave, in place of the test in `train`."""

    table: Table
    n_usable: int
    warnings: list[str]
    options: dict[str, Any]  # of `evaluate`


@dataclass(eq=False)
class Case:
    model: Model
    rule: Rule
    scores: Evaluation  # empty if there was no test
    n_scored: int | None  # None where the model does not tell
    evidence: Evidence | None
    given: Given | None = None

    @classmethod
    def of_training(cls, model: Model) -> "Case":
        evidence, counts = model._evidence, model._confusion
        n_scored = int(counts.sum()) if counts is not None and counts.dtype.kind == "i" else None
        if evidence is not None and len(evidence.test.X) < MOST_ROWS:
            n_scored = n_scored or len(evidence.test.X)
        return cls(model, model._rule, model.test, n_scored, evidence and _affordable(evidence))

    @classmethod
    def of_rows(cls, model: Model, rows: Any) -> "Case":
        notes: list[str] = []
        table = model._reader.read(rows, labelled=True, warn=notes.append)
        usable = model._labelled(table, notes.append)
        for note in notes:
            warn_user(note)
        scored, outputs = _predict_in_time(model, usable)
        sample = usable.of_rows(scored)
        given = Given(table, len(usable.X), notes, {"model": None, "data": rows})
        return cls.of_outputs(
            model, model._rule, sample, outputs, model._scores(model._rule, sample.truth, outputs), given
        )

    @classmethod
    def of_outputs(
        cls, model: Model, rule: Rule, sample: Sample, outputs: Floats, scores: Evaluation, given: Given
    ) -> "Case":
        evidence = Evidence(sample, sample, outputs, model._predictor, {})
        return cls(model, rule, scores, len(outputs), _affordable(evidence), given)

    @property
    def test(self) -> Sample | None:
        return self.evidence.test if self.evidence is not None and len(self.evidence.test.X) else None

    @property
    def outputs(self) -> Floats:
        assert self.evidence is not None
        return self.evidence.test_outputs

    @property
    def target(self) -> str:
        return name_of(self.model.target)

    @cached_property
    def labels(self) -> list[str]:
        return [] if self.model._classes is None else names_of(self.model._classes.tolist())

    def label(self, code: int, say: Language) -> str:
        return self.labels[code] if 0 <= code < len(self.labels) else say("new-classes")

    @property
    def computed(self) -> bool:
        """Whether the model's inputs are features of pictures or recordings."""
        return self.model._reader.media is not None and bool(self.model._reader.media.feature_names)

    @property
    def is_constant(self) -> bool:
        return isinstance(self.model._predictor, Constant)

    @property
    def options(self) -> dict[str, Any]:
        """Of `evaluate` or else of `train`, as the user gave them. A loaded model knows none."""
        return self.given.options if self.given else self.model._evidence.options if self.model._evidence else {}

    @property
    def was_refitted(self) -> bool:
        return self.test is not None and self.evidence is not None and self.evidence.tested is not self.model._predictor

    def styles_of(self, codes: list[int]) -> dict[int, str]:
        """Colours for the first few of these classes. One that has a colour in the data's charts keeps it."""
        known, codes = self.sheet.class_styles if self.sheet else {}, codes[: len(COLOURS)]
        free = (style for style in COLOURS if style not in map(known.get, codes))
        return {code: known.get(code) or next(free) for code in codes}

    @cached_property
    def sheet(self) -> Sheet | None:
        if self.evidence is None:
            return None
        data, classes = self.evidence.data, None if self.model._classes is None else self.model._classes.tolist()
        if classes is not None and data.truth.y.min() < 0:
            data = data.of_rows(np.flatnonzero(data.truth.y >= 0))
        features = features_of(self.model._columns, data.X)
        target = target_feature(self.model.target, data.truth.y, classes)
        n_all = self.model.rows if self.given is None else self.given.n_usable
        n_all -= len(self.evidence.data.X) - len(data.X)
        return Sheet(features, len(data.X), n_all, target, data.truth, self.rule.positive, self.computed)

    @cached_property
    def test_features(self) -> list[Feature]:
        """The test rows' columns, those that say most of the target first; none that a reader would not know."""
        if self.test is None or self.sheet is None or self.computed:
            return []
        by_column = {feature.column: feature for feature in features_of(self.model._columns, self.test.X)}
        return [by_column[feature.column] for feature in self.sheet.ranked]

    def row_name(self, place: int, say: Language) -> str:
        if self.model._reader.media is None:
            return say("row-number", n=place + 1)
        if self.given is not None and self.given.table.has(FILE):
            return name_of(self.given.table.select([FILE])[0].data[place])
        return say("file-number", n=place + 1)


def _predict_in_time(model: Model, sample: Sample) -> tuple[Rows, Floats]:
    """All the rows; or if the model is too slow for that, as many as it can do, drawn at random."""
    order, pieces = fixed_random().permutation(len(sample.X)), []
    with deadline.within(min(_SCORING_SECONDS, deadline.remaining() / 3)):
        for block in blocks(len(order), _ROWS_A_BLOCK):
            pieces.append(model._predictor.predict(sample.X[order[block]], usable_cores()))
            if deadline.expired():
                break
    outputs = np.concatenate(pieces)
    ascending = np.argsort(order[: len(outputs)])
    return order[ascending], outputs[ascending]


def _affordable(evidence: Evidence) -> Evidence:
    """Fewer rows of a wide table, and in a hurry."""
    cells = min(_MOST_CELLS, _CELLS_A_SECOND * deadline.remaining())
    most = int(np.clip(cells / (evidence.data.X.width + evidence.tested.n_outputs), _FEWEST_ROWS, MOST_ROWS))
    data, test = some_rows(len(evidence.data.X), most), some_rows(len(evidence.test.X), most)
    return evidence._replace(
        data=evidence.data.of_rows(data), test=evidence.test.of_rows(test), test_outputs=evidence.test_outputs[test]
    )
