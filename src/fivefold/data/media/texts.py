"""Text files, each a cell of one column."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
from charset_normalizer import from_bytes

from fivefold.data.media.listing import File
from fivefold.data.media.step import Media, PastLimitError, UnreadableError

MAX_BYTES = 10_000_000


@dataclass
class Texts(Media):
    _kind = "texts"
    _version = 1
    noun = "text files"

    @property
    def feature_names(self) -> list[str]:
        return []

    @classmethod
    def _header(cls, path: Path) -> None:
        if File(path, ()).kind not in (cls.noun, None):  # nearly any bytes pass for text in some encoding
            raise UnreadableError("the model takes text files, not pictures or recordings")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise PastLimitError(f"its {size:,} bytes are past the limit of {MAX_BYTES:,} for a text file; split it")

    @classmethod
    def _chosen(cls, classes: list[str], headers: list[tuple[File, Any]]) -> Self:
        return cls(classes)

    def _load(self, path: Path) -> str:
        match = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"]).best()
        if match is None:
            raise UnreadableError("it is not text in a usual encoding; save it as UTF-8")
        return str(match).replace("\r\n", "\n").replace("\r", "\n").strip()

    def _describe(self, digests: list[str]) -> pl.Series:
        return pl.Series("text", digests, pl.String)

    def _frame(self, pieces: list[pl.Series]) -> pl.DataFrame:
        return pl.concat(pieces, rechunk=True).to_frame()
