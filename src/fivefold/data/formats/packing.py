"""Unpacking a compressed file, within the limit on its size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from fivefold.base.columns import list_some
from fivefold.core import limits
from fivefold.core.errors import InputError

_OPENERS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_MOST_HELD_ON_TRUST = 2**27


def unpacked(raw: bytes) -> bytes:
    """A workbook is a zip too, and stays as it is."""
    for name, (signature, opener) in _OPENERS.items():
        if re.match(signature, raw):
            try:
                return _read_within_limit(raw, opener)
            except (OSError, EOFError, zlib.error, lzma.LZMAError):
                raise InputError(f"its {name} data is damaged or cut short; copy the file again") from None
    return _only_member(raw) if raw.startswith(b"PK\x03\x04") else raw


def _read_within_limit(raw: bytes, opener: Callable[[IO[bytes]], Any]) -> bytes:
    """A large stream is measured before it is held."""
    with opener(io.BytesIO(raw)) as stream:
        size = len(start := stream.read(_MOST_HELD_ON_TRUST))
        if size < _MOST_HELD_ON_TRUST:
            return bytes(start)
        del start
        while chunk := stream.read(2**20):
            limits.require_unpacked_size(size := size + len(chunk))
        stream.seek(0)
        return bytes(stream.read(size))


def _only_member(raw: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            if {"[Content_Types].xml", "content.xml"} & set(names):
                return raw
            if len(names) != 1:
                raise InputError(f"it is a zip of {list_some(names, 3) or 'nothing'}; unpack it and name one table")
            limits.require_unpacked_size(size := archive.getinfo(names[0]).file_size)
            with archive.open(names[0]) as member:
                return member.read(size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError("its zip data is damaged, cut short or has a password; copy or save it again") from None
