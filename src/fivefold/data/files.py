"""Opening and replacing files, with the system's complaints turned into one line."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fivefold.core.errors import InputError

FilePath = str | os.PathLike[str]


def shown(path: FilePath) -> str:
    return repr(os.fspath(path))


@contextmanager
def reading(path: FilePath) -> Iterator[BinaryIO]:
    try:
        with Path(path).expanduser().open("rb") as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"there is no file {shown(path)}; check its name and folder") from None
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror or error}") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Write under a temporary name, sync and rename, so that `path` is never half-written."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a device or a pipe must be written to, not replaced
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        temporary = target.with_name(f".fivefold-{secrets.token_hex(6)}.tmp")
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {shown(path)}: {error.strerror or error}") from None


def require_writable(path: FilePath, inputs: list[FilePath]) -> None:
    """Refuse, before the work starts, an output that could not be written or would destroy an input."""
    target = Path(path).expanduser()
    try:
        if target.is_dir():
            problem = "it is a folder"
        elif not target.parent.is_dir():
            problem = f"there is no folder {shown(target.parent)}"
        elif not os.access(target if target.exists() else target.parent, os.W_OK):
            problem = "permission denied"
        elif target.is_file() and target.resolve() in (Path(source).expanduser().resolve() for source in inputs):
            problem = "it is an input of this command"
        else:
            return
    except OSError as error:
        problem = error.strerror or str(error)
    raise InputError(f"cannot write {shown(path)}: {problem}; choose another file with --out")
