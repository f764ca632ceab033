"""Checking where a report goes, and writing it. Importing this loads nothing slow."""

import os
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from fivefold.core.errors import InputError
from fivefold.data.files import FilePath, replacing, require_writable, same_file, shown
from fivefold.data.formats.names import named_as_table

LANGUAGES = ("en", "zh")

_OTHER_FORMATS = (".ffm", ".pdf", ".doc", ".docx", ".ppt", ".pptx", ".png", ".jpg", ".jpeg", ".svg", ".md", ".py")


def check_report(path: FilePath | None, lang: str = "en", others: Iterable[Any] = ()) -> None:
    """Refuse a bad path or language before any work. With no path, only the language is checked.

    `others` are what the command reads or writes besides; any that is not a path is passed over.
    """
    if not isinstance(lang, str) or lang not in LANGUAGES:
        raise InputError(f"--lang must be en (English) or zh (Chinese), not {lang!r:.60}")
    if path is None:
        return
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a report takes the path of a file first, such as 'report.html', not a {type(path).__name__}")
    name = os.fspath(path)
    if name in ("", "-") or "\0" in name:
        raise InputError(f"--report takes the name of a file, such as report.html, not {name!r}")
    if any(isinstance(other, str | os.PathLike) and same_file(path, other) for other in others):
        raise InputError(f"cannot write {shown(path)}: this command uses it already; choose another file with --report")
    require_writable(path, [], "--report")
    if named_as_table(name) or PurePath(name).suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"--report {shown(path)} is named like another kind of file; end it in .html")


def write_page(path: FilePath, html: str) -> None:
    with replacing(path) as file:
        file.write(html.encode(errors="backslashreplace"))  # a file's name may hold bytes that are no text
