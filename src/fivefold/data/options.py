"""What a user may say about a file, where detection is not enough. Each is a keyword in Python and a flag."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from fivefold.core.errors import InputError

Format = Literal["csv", "excel", "parquet", "json", "arff", "svmlight"]
DateOrder = Literal["dmy", "mdy", "ymd"]
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """
    Parameters
    ----------
    encoding
        The data's encoding, such as gb18030, if it is detected wrongly.
    separator
        The character between cells, or tab, or space, if it is detected wrongly.
    format
        The kind of file, if it is detected wrongly.
    sheet
        The sheet of a workbook, by name or counted from 1.
    header
        The row that names the columns, counted from 1; or 0 if none does.
    decimal
        The decimal mark, point or comma, for a column such as 1,234 that can be read both ways.
    date_order
        The order of day, month and year, for a column such as 01/02/2024 that can be read both ways.
    keep_rows
        Keep the rows under the header that look blank, or like totals, units or notes.
    """

    encoding: str | None = None
    separator: str | None = None
    format: Format | None = None
    sheet: str | None = None
    header: int | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    keep_rows: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("format", get_args(Format)), ("date_order", get_args(DateOrder)), ("decimal", _MARKS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
        for name in ("encoding", "separator"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} must be text, not {value!r}")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise InputError(f"header must be a row counted from 1, or 0 for none, not {self.header!r}")

    @property
    def decimal_mark(self) -> str | None:
        return None if self.decimal is None else _MARKS[self.decimal]

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "ReadOptions":
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in keywords if name not in names]:
            raise InputError(f"there is no option {unknown[0]!r}; those for reading a file are {', '.join(names)}")
        return cls(**keywords)


DETECT = ReadOptions()
