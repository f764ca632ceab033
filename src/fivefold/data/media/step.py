"""What pictures, recordings and text files share: files in, a row for each out."""

import os
import stat
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.step import Step
from fivefold.core.threads import blocks, parallel_map, usable_cores
from fivefold.data.files import FilePath, shown
from fivefold.data.formats.source import counted
from fivefold.data.media import listing
from fivefold.data.media.listing import File
from fivefold.engines.blas import one_blas_thread

_NAMED_SKIPS = 10
_WORKING_BYTES = 2**30  # for all threads together


class UnreadableError(Exception):
    """Why a file is skipped."""


class PastLimitError(Exception):
    """Why a file stops the whole reading."""


@dataclass
class Media(Step):
    """Turns files of one kind into rows, in the way that was chosen at training. A row depends on its file alone."""

    classes: list[str]

    noun: ClassVar[str]  # "pictures", "recordings" or "text files"
    _library: ClassVar[str | None] = None

    @property
    @abstractmethod
    def feature_names(self) -> list[str]:
        """The columns computed from the files, which mean little to the user. Text files have none."""

    def read(
        self, source: FilePath | Iterable[FilePath], warn: Warn = warn_user, labelled: bool = False
    ) -> pl.DataFrame:
        """`file`, `label` if `labelled`, and the features, for a file, a folder, or a list of either in its order."""
        alone = isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)
        paths: Any = [source] if alone else source
        files = []
        for path in paths:
            if not isinstance(path, str | os.PathLike):
                raise InputError(f"the model takes paths of {self.noun} or their folders, not a {type(path).__name__}")
            found = self._files_at(path, warn, labelled)
            if not alone and _is_folder(path):
                found = [file._replace(parts=(listing.legible(Path(path)), *file.parts)) for file in found]
            files += found
        if not files:
            raise InputError(f"the list of {self.noun} is empty")
        skips = Skips()
        return self._table(self._survey(files, skips), skips, warn, labelled)

    def _files_at(self, path: FilePath, warn: Warn, labelled: bool) -> list[File]:
        if _is_folder(path):
            files = listing.of_kind(listing.files_under(path, warn), self.noun, path, warn)
            return listing.by_class_folder(files, path, warn, self.classes) if labelled else files
        file = File(Path(path).expanduser(), (listing.legible(path),))
        if not os.path.lexists(file.path):
            raise InputError(f"there is no file or folder {shown(path)}; check its name")
        return [listing.by_nearest_class(file, self.classes) if labelled else file]

    @classmethod
    @abstractmethod
    def _header(cls, path: Path) -> Any:
        """What can be known without decoding the file. Raises `PastLimitError`."""

    @classmethod
    @abstractmethod
    def _chosen(cls, classes: list[str], headers: list[tuple[File, Any]]) -> Self:
        """The step that suits these training files."""

    @abstractmethod
    def _load(self, path: Path) -> Any:
        """A small digest of a file. Raises `UnreadableError`."""

    def _describe(self, digests: list[Any]) -> Any:
        """A row for each digest."""
        return np.array(digests, np.float32)

    def _bytes_to_load(self, header: Any) -> int:
        return 2**26

    def _caution(self, headers: list[tuple[File, Any]], warn: Warn) -> None:
        """Warn of files that can be read but do not suit the model."""

    def _frame(self, pieces: list[Any]) -> pl.DataFrame:
        return pl.from_numpy(np.concatenate(pieces), self.feature_names, orient="row")

    def _check(self) -> None:
        self._require(isinstance(self.classes, list) and all(isinstance(n, str) for n in self.classes), "bad classes")

    @classmethod
    def _survey(cls, files: list[File], skips: "Skips") -> list[tuple[File, Any]]:
        """Read every header first, so that a file past a limit is refused before the long work."""
        cls._require_library()

        def header(path: Path) -> Any:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableError("it is not a regular file")
            if not status.st_size:
                raise UnreadableError("it is empty")
            return cls._header(path)

        with quiet_decoders():
            headers = skips.attempt(header, files)
        skips.require_some(headers)
        return headers

    def _table(self, headers: list[tuple[File, Any]], skips: "Skips", warn: Warn, labelled: bool) -> pl.DataFrame:
        def read_block(block: slice) -> tuple[list[File], Any]:
            loaded = skips.attempt(self._load, [file for file, _ in headers[block]])
            return [file for file, _ in loaded], self._describe([digest for _, digest in loaded]) if loaded else None

        largest = max(self._bytes_to_load(header) for _, header in headers)
        n_threads = max(1, min(usable_cores(), _WORKING_BYTES // largest))
        block_size = min(32, 1 + len(headers) // (4 * n_threads))
        with quiet_decoders(), one_blas_thread():
            pieces = parallel_map(read_block, blocks(len(headers), block_size), n_threads)
        files = [file for kept, _ in pieces for file in kept]
        skips.require_some(files)
        skips.report(warn)
        self._caution(headers, warn)
        names = {"file": [file.name for file in files]}
        if labelled:
            names["label"] = [file.label for file in files]
        return pl.DataFrame(names).hstack(self._frame([rows for kept, rows in pieces if kept]))

    @classmethod
    def _require_library(cls) -> None:
        try:
            if cls._library:
                import_module(cls._library)
        except (ImportError, OSError) as error:  # the latter when soundfile finds no libsndfile
            raise InputError(
                f'reading {cls.noun} needs the media extra ({error}); in a clone of fivefold: pip install ".[media]"'
            ) from None


class Skips:
    """The files that could not be read, and why."""

    def __init__(self) -> None:
        self._reasons: list[tuple[str, str]] = []

    def attempt(self, read: Callable[[Path], Any], files: list[File]) -> list[tuple[File, Any]]:
        results = []
        for file in files:
            try:
                results.append((file, read(file.path)))
            except PastLimitError as error:
                raise InputError(f"cannot read {shown(file.path)}: {error}") from None
            except (UnreadableError, OSError) as error:
                self._reasons.append((file.name, getattr(error, "strerror", None) or str(error)))
        return results

    def require_some(self, kept: list[Any]) -> None:
        if not kept:
            name, reason = min(self._reasons)
            others = f", nor {counted(len(self._reasons) - 1, 'other file')}" if self._reasons[1:] else ""
            raise InputError(f"cannot read {shown(name)}{others}: {reason}")

    def report(self, warn: Warn) -> None:
        for name, reason in sorted(self._reasons)[:_NAMED_SKIPS]:
            warn(f"skipped {shown(name)}: {reason}")
        if len(self._reasons) > _NAMED_SKIPS:
            warn(f"skipped {len(self._reasons):,} unreadable files in all")


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Pillow warns of odd metadata and large pictures without naming the file."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _is_folder(path: FilePath) -> bool:
    return os.path.isdir(Path(path).expanduser())  # noqa: PTH112  (`Path.is_dir` raises on a name that is too long)
