"""Where the store is, and what its models are called."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from fivefold.core.errors import InputError

_LONGEST_NAME = 100
_SIGN = re.compile(r"[\w.-]")
_NAME = re.compile(rf"\w{_SIGN.pattern}{{0,{_LONGEST_NAME - 1}}}")
_REFERENCE = re.compile(rf"({_NAME.pattern})(?:[:：]v?([0-9]{{1,9}}))?")


def folder_of_store(given: str | os.PathLike[str] | None) -> Path:
    if not isinstance(given, str | os.PathLike | None):
        raise InputError(f"a store takes the path of a folder, not a {type(given).__name__}")
    # Unlike Path's, this leaves a name such as ~old as it is.
    return Path(os.path.expanduser(given or os.environ.get("FIVEFOLD_STORE") or ".fivefold"))  # noqa: PTH111


def _spelt_in_letters(text: str) -> str:
    """To `re`, the vowels of Hindi and Thai and a detached accent are no letters. Each keeps its place."""
    return "".join("a" if unicodedata.category(sign).startswith("M") else sign for sign in text)


def checked_name(name: Any) -> str:
    """A name stands in addresses, so it has no slash, space or colon."""
    if not isinstance(name, str) or not _NAME.fullmatch(_spelt_in_letters(name)):
        raise InputError(
            f"a model cannot be called {name!r:.120}; use up to {_LONGEST_NAME} letters, digits, _, - and ., "
            "and start with neither of the last two"
        )
    return name


def name_for(path: str) -> str:
    """The stem of a file or a folder, made fit to be a name."""
    stem = Path(Path(os.path.abspath(path)).name.removesuffix(".gz")).stem if path != "-" else ""  # noqa: PTH100
    signs = (sign if _SIGN.match(_spelt_in_letters(sign)) else " " for sign in stem)
    return "-".join("".join(signs).split()).strip("-.")[:_LONGEST_NAME] or "model"


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(_spelt_in_letters(text)))


def split_reference(reference: Any) -> tuple[str, int | None]:
    if not (found := _REFERENCE.fullmatch(_spelt_in_letters(str(reference)))):
        raise InputError(f"{str(reference)!r:.120} names no stored model; write it like churn, or churn:3")
    return str(reference)[: found.end(1)], None if found[2] is None else int(found[2])
