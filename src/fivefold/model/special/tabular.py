"""A special model that reads the columns of a table, as a model of one target does."""

from typing import Any, ClassVar

import numpy as np

from fivefold.base.columns import Table
from fivefold.core.errors import Warn, warn_user
from fivefold.data.features.inputs import InputColumns
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.reading import text_to_apply
from fivefold.data.sources import Reader
from fivefold.model.special.base import SpecialModel


class Tabular(SpecialModel):
    _takes_pieces: ClassVar[bool] = True

    _reader: Reader
    _columns: InputColumns

    @property
    def _inputs(self) -> dict[str, str]:
        return kinds_of(self._columns)

    @property
    def _example(self) -> dict[str, Any]:
        return typical_row(self._columns)

    def _read(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        return self._reader.read(rows, options, warn=warn)

    def _read_text(self, text: bytes, options: ReadOptions, warn: Warn) -> Table:
        return text_to_apply(text, self._reader.spellings, options, warn)


def kinds_of(columns: InputColumns) -> dict[str, str]:
    kinds = dict(zip(columns.schema.names, columns.schema.kinds, strict=True))
    return {name: kinds.get(name, "text") for name in columns.names}


def typical_row(columns: InputColumns) -> dict[str, Any]:
    schema, row = columns.schema, dict.fromkeys(columns.names)
    for place, value in enumerate(() if columns.typical is None else columns.typical[0].tolist()):
        if not np.isnan(value) and schema.kinds[place] != "date":
            row[schema.names[place]] = schema.levels(place)[int(value)] if schema.categorical[place] else value
    return row
