"""Where rows come from: a table in any form, or files in class folders."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import polars as pl

from fivefold.base.columns import Table, list_some
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.step import Step
from fivefold.data import examples
from fivefold.data.files import shown
from fivefold.data.formats.names import named_as_table
from fivefold.data.media import Media, learn_media
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.reading import table_to_apply, table_to_learn
from fivefold.data.spelling import Spellings

FILE, LABEL = "file", "label"


@dataclass(eq=False)
class Reader(Step):
    """Reads new rows as the training rows were read."""

    _kind: ClassVar[str] = "reader"
    _version: ClassVar[int] = 1

    spellings: Spellings
    media: Media | None = None

    def read(
        self, rows: Any, options: ReadOptions = DETECT, *, labelled: bool = False, warn: Warn = warn_user
    ) -> Table:
        if self.media is not None and self.takes_as_files(rows):
            _note_idle_options(options, warn)
            return Table.of(self.media.read(rows, warn, labelled))
        return table_to_apply(rows, self.spellings, options, warn=warn)

    def takes_as_files(self, rows: Any) -> bool:
        """A model of text files also takes a table with a column `text`."""
        if self.media is None or isinstance(rows, Table):
            return False
        if isinstance(rows, str | os.PathLike):
            return bool(self.media.feature_names) or not (named_as_table(os.fspath(rows)) or rows == "-")
        is_table = hasattr(rows, "columns") or isinstance(rows, dict)
        return not (is_table or (isinstance(rows, list) and rows and isinstance(rows[0], dict)))

    def _check(self) -> None:
        self._require(isinstance(self.spellings, dict) and isinstance(self.media, Media | None), "a missing part")


class TrainingTable(NamedTuple):
    table: Table
    target: str
    reader: Reader
    roles: dict[str, Any]  # of the columns that we made, which need no examining


def is_folder(source: Any) -> bool:
    """A folder comes before an example of the same name. Unlike `Path`'s, this test bears a name that is too long."""
    return isinstance(source, str | os.PathLike) and os.path.isdir(Path(source).expanduser())  # noqa: PTH112


def open_to_learn(
    source: Any, target: str | None, options: ReadOptions, warn: Warn, group: str | None = None
) -> TrainingTable:
    if isinstance(source, TrainingTable):
        return source
    if is_folder(source):
        _note_idle_options(options, warn)
        return _folder_to_learn(source, target, warn)
    target = examples.TARGETS[source] if target is None and examples.is_example(source) else target
    table, spellings = table_to_learn(source, options, target=target, as_written=[group] if group else [], warn=warn)
    if target is None:
        raise InputError(f"name the column to predict with --target; the data has {list_some(table.names, 12)}")
    return TrainingTable(table, target, Reader(spellings), {})


def _note_idle_options(options: ReadOptions, warn: Warn) -> None:
    if options != DETECT:
        warn("the reading options are for tables, and do not apply to pictures, recordings or text files")


def _folder_to_learn(folder: Any, target: str | None, warn: Warn) -> TrainingTable:
    if target not in (None, LABEL):
        raise InputError(
            f"{shown(folder)} is a folder, whose classes are the folders in it; leave --target out, or name a file"
        )
    media, frame = learn_media(folder, warn)
    table = Table.of(frame.drop(FILE).cast({LABEL: pl.Categorical}))  # so that a class named 1.5 is no amount
    roles = dict.fromkeys(media.feature_names, "number") or {"text": "text"}
    return TrainingTable(table, LABEL, Reader(dict.fromkeys([LABEL, "text"]), media), roles)
