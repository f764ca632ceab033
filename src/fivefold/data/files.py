"""Opening and replacing files, with the system's complaints turned into one line."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fivefold.core.errors import InputError

FilePath = str | os.PathLike[str]

_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


def shown(path: FilePath) -> str:
    return repr(os.fspath(path))


def same_file(first: FilePath, second: FilePath) -> bool:
    return os.path.realpath(Path(first).expanduser()) == os.path.realpath(Path(second).expanduser())


def _names_a_folder(path: FilePath) -> bool:
    """`Path` drops a closing slash, and would make a file of that name."""
    return os.fspath(path).endswith(("/", os.sep))


def is_stream(path: Path) -> bool:
    """A device or a pipe is written to, not replaced. So is `/dev/stdout` when the shell has pointed it at a file."""
    return bool(_DESCRIPTOR.fullmatch(str(path))) or (path.exists() and not path.is_file())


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
    if _names_a_folder(path):
        raise InputError(f"cannot write {shown(path)}: it names a folder, not a file")
    target = Path(path).expanduser()
    try:
        if is_stream(target):
            with target.open("ab") as file:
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


def require_writable(path: FilePath, inputs: Sequence[FilePath], flag: str = "--out") -> None:
    """Refuse, before the work starts, an output that could not be written or would destroy an input."""
    target = Path(path).expanduser()
    try:
        if target.is_dir() or _names_a_folder(path):
            problem = "it is a folder"
        elif not target.parent.is_dir():
            problem = f"there is no folder {shown(target.parent)}"
        elif not os.access(target if target.exists() else target.parent, os.W_OK):
            problem = "permission denied"
        elif target.is_file() and any(same_file(target, source) for source in inputs):
            problem = "it is an input of this command"
        else:
            return
    except OSError as error:
        problem = error.strerror or str(error)
    raise InputError(f"cannot write {shown(path)}: {problem}; choose another file with {flag}")
