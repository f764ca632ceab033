"""The model of transduction. A row is a sequence to rewrite."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import usable_cores
from fivefold.data import conll, sequences
from fivefold.data.formats.opening import as_utf8
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.reading import table_to_apply, text_to_apply
from fivefold.learners.structured.sequences import as_list
from fivefold.learners.structured.transducer.joint import JointSequences, as_symbols
from fivefold.metrics._figure import estimator_of
from fivefold.metrics._sequences import edit_distance, edit_error_rate, sequence_error_rate
from fivefold.model.special.base import Warn
from fivefold.model.special.structured import Judges, StructuredModel, scored

SOURCE, TARGET = "source", "target"


@dataclass(frozen=True)
class PairReader:
    """Reads a table with these columns, or lines without a header."""

    source: str
    target: str
    is_labelled: bool
    splits_at_spaces: bool = True

    def read(self, rows: Any, options: ReadOptions, warn: Warn) -> Table:
        if sequences.is_list(rows):
            rows = as_list("the data", rows, "sequences")
            if not self.is_labelled:
                return Table.of({self.source: rows})
            if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in rows):
                raise InputError("the data must be a table, or a list of (source, target) pairs")
            return Table.of({self.source: [pair[0] for pair in rows], self.target: [pair[1] for pair in rows]})
        if not sequences.is_read_as_text(rows, options):
            return table_to_apply(rows, {}, options, warn=warn)
        text = conll.text_of_file(rows, options.encoding)
        with conll.naming(rows):
            return self.read_text(text, rows, options, warn)

    def read_text(self, text: str, name: Any, options: ReadOptions, warn: Warn) -> Table:
        names = self.source, self.target
        if (listed := sequences.json_lists(text, name)) is not None:
            return self.read(listed, options, warn)
        if any(sequences.has_header(text, one, name) for one in names[: 1 + self.is_labelled]):
            return text_to_apply(text.encode(), {}, replace(options, encoding="utf-8"), warn)
        sides = sequences.pairs_in(text, name, self.is_labelled, self.splits_at_spaces)
        return Table.of(pl.DataFrame([pl.Series(one, side, pl.String) for one, side in zip(names, sides, strict=True)]))


@dataclass(eq=False, repr=False, kw_only=True)
class TransductionModel(StructuredModel):
    """Gives each source its likeliest target, as a text. `rows` may also be a list of sources."""

    _kind: ClassVar[str] = "transduction_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "transduction"

    _source: str
    _sample: Any  # one source
    _joint: JointSequences

    @property
    def _inputs(self) -> dict[str, str]:
        return {self._source: "list"}

    @property
    def _example(self) -> dict[str, Any]:
        return {self._source: self._sample}

    def _pairs(self, is_labelled: bool) -> PairReader:
        has_spaces = self._joint.separators[0] != "" or " " in self._joint.alphabet
        return PairReader(self._source, self.target, is_labelled, not has_spaces)

    def _read(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        return self._pairs(False).read(rows, options, warn)

    def _read_labelled(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        return self._pairs(True).read(rows, options, warn)

    def _read_text(self, text: bytes, options: ReadOptions, warn: Warn) -> Table:
        return self._pairs(False).read_text(as_utf8(text, options.encoding)[0].decode(), "", options, warn)

    def _labels_of(self, table: Table) -> list[str]:
        return [self._source] * table.has(self._source)

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        outputs = self._joint.rewritten(sequences.texts_or_lists(table.select([self._source])[0]), usable_cores(), warn)
        separator = self._joint.separators[1]
        return pl.Series(
            "prediction", list(map((" " if separator is None else separator).join, outputs)), pl.String
        ).to_frame()

    def _scores(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        """A source with several targets counts once, against the nearest. The baseline copies the source."""
        columns = *table.select([self._source]), *table.select([self.target], "target")
        sides = zip(columns, self._joint.separators, strict=True)
        references: dict[tuple[str, ...], list[list[str]]] = {}
        for source, target in zip(
            *(as_symbols(one.name, sequences.texts_or_lists(one), gap) for one, gap in sides), strict=True
        ):
            if target:
                references.setdefault(tuple(source), []).append(target)
        if not references:
            raise InputError(f"target {self.target!r} has no value in any row")

        def with_nearest(outputs: list[Any]) -> tuple[list[Any], list[Any]]:
            pairs = zip(references.values(), outputs, strict=True)
            return [
                min((edit_distance(one, ours), one) for one in own)[1] if len(own) > 1 else own[0]
                for own, ours in pairs
            ], outputs

        judges: Judges = {
            "edit_error": lambda pair: estimator_of(edit_error_rate)(*pair),
            "sequence_error": lambda pair: estimator_of(sequence_error_rate)(*pair),
        }
        ours = self._joint.rewritten(list(references), usable_cores(), warn)
        return scored(judges, with_nearest(ours), with_nearest(list(references)))

    def _check(self) -> None:
        self._require(isinstance(self._joint, JointSequences) and isinstance(self._source, str), "a missing part")
