"""The store's model files, each named by the SHA-256 of its bytes."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fivefold.data.files import FilePath, reading, shown
from fivefold.deploy.database import StorageError

_STALE_SECONDS = 24 * 3600


def digest_of(path: FilePath) -> str:
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


class ModelFiles:
    def __init__(self, store: Path) -> None:
        self._folder = store / "models"

    def path_of(self, digest: str) -> Path:
        return self._folder / f"{digest}.ffm"

    def digests(self) -> set[str]:
        return {path.stem for path in self._folder.glob("[!.]*.ffm")}

    @contextmanager
    def staged(self, model: Any) -> Iterator[Path]:
        """The model's file, whole and synced, under a hidden name that `install` changes."""
        from fivefold.model.file import save

        path = self._folder / f".staged-{secrets.token_hex(8)}.tmp"
        with self._complaints():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._sweep()
            try:
                save(model, path)
                yield path
            finally:
                path.unlink(missing_ok=True)

    def install(self, staged: Path, digest: str) -> None:
        """The new name is synced too, or a power cut could keep the index's row and lose its file."""
        staged.replace(self.path_of(digest))
        for folder in (self._folder, self._folder.parent) if os.name == "posix" else ():
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def delete(self, digest: str) -> None:
        with self._complaints():
            self.path_of(digest).unlink(missing_ok=True)

    def _sweep(self) -> None:
        """What killed writers left. A file with a digest for a name stays, since a lost index may have known it."""
        for path in self._folder.glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _STALE_SECONDS:
                    path.unlink()

    @contextmanager
    def _complaints(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise StorageError(f"cannot write to the store {shown(self._folder.parent)}: {reason}") from None
