"""The model of transduction. A row is a sequence to rewrite."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.threads import usable_cores
from fivefold.data import conll, sequences
from fivefold.data.formats.names import format_by_name
from fivefold.data.formats.opening import as_utf8
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.reading import table_to_apply, text_to_apply
from fivefold.learners.structured.sequences import as_list
from fivefold.learners.structured.transducer.joint import JointSequences, as_symbols, separator_of
from fivefold.metrics._figure import estimator_of
from fivefold.metrics._sequences import edit_distance, edit_error_rate, sequence_error_rate
from fivefold.model.special.structured import Judges, StructuredModel, scored

SOURCE, TARGET = "source", "target"

_UNNAMED = ["column_1", "column_2"]
_HEADING = re.compile(
    r"column_1|sources?|targets?|src|tgt|(in|out)puts?|from|to|x|y|words?|text|names?|labels?|lemma|form|spelling|sounds?|"
    r"pronunciation|phonemes?|graphemes?|singular|plural|present|past|english|latin|pinyin|原文|译文|汉字|拼音|词语?",
    re.IGNORECASE,
)


def headless_pairs(source: Any, options: ReadOptions, warn: Warn, to_learn: bool = False) -> Table | None:
    """A CSV file of two columns, if its first row is a pair like the rest. Among texts alone, no type shows that."""
    is_csv = sequences.is_path(source) and format_by_name(os.fspath(source)) == "csv"
    if not is_csv or options.header is not None or sequences.is_read_as_text(source, options):
        return None
    text, notes = conll.text_of_file(source, options.encoding), list[str]()
    with conll.naming(source):
        table = text_to_apply(text.encode(), {}, replace(options, encoding="utf-8", header=0), notes.append)
    if len(table.columns) > 2 or not table.n_rows or (to_learn and len(table.columns) < 2):
        return None
    for column in table.columns:
        first, *rest = cells = sequences.texts_or_lists(column)
        if _HEADING.fullmatch(str(first).strip()):
            return None
        if to_learn:  # there are then rows enough to show which symbols a pair may hold
            own, *others = as_symbols(column.name, cells, separator_of(list(filter(None, rest))))
            if not own or not set(own) <= set().union(*others):
                return None
    for note in notes:
        warn(note)
    if to_learn:
        warn(
            "no row names the columns, so they are named column_1, column_2 and so on; if the first row does, "
            "give --header 1"
        )
    return table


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
        if [self.source, self.target] == _UNNAMED and (table := headless_pairs(rows, options, warn)):
            return table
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

    def _kept_unasked(self, source: Any, table: Table) -> list[str]:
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
