"""What a user may say about a file, where detection is not enough. Each is a keyword in Python and a flag."""

from dataclasses import dataclass, fields
from typing import Any

from fivefold.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """
    Parameters
    ----------
    encoding
        The data's encoding, such as gb18030, if it is detected wrongly.
    separator
        The character between cells, or tab, if it is detected wrongly.
    """

    encoding: str | None = None
    separator: str | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "ReadOptions":
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in keywords if name not in names]:
            raise InputError(f"there is no option {unknown[0]!r}; those for reading a file are {', '.join(names)}")
        return cls(**keywords)


DETECT = ReadOptions()
