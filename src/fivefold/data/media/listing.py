"""Which files a folder holds, of what kind, and in which class."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from fivefold.base.columns import list_some
from fivefold.core.errors import InputError, Warn
from fivefold.data.files import FilePath, shown
from fivefold.data.formats.source import counted

MAX_FILES = 500_000

# HEIC, M4A and the like cannot be read. They are listed so that they are named as unreadable, and not taken for strays.
_SUFFIXES = {
    "pictures": "png jpg jpeg jpe jfif mpo gif bmp dib tif tiff webp avif jp2 pbm pgm ppm pnm tga heic heif",
    "recordings": "wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf w64 rf64 sph m4a aac wma amr",
    "text files": "txt text md rst tex log eml htm html xml",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__", "@eadir", "$recycle.bin"}
_TRAINING = re.compile(r"(?<![a-z])train(ing)?(set|data)?(?![a-z])|训练", re.IGNORECASE)
_TESTING = re.compile(r"(?<![a-z])(test(ing)?|e?val|valid(ation)?|dev)(set|data)?(?![a-z])|测试|验证", re.IGNORECASE)


class File(NamedTuple):
    path: Path
    parts: tuple[str, ...]  # of its name in the table
    label: str = ""

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def kind(self) -> str | None:
        """By its suffix. Collections of mail and news give their files none, or a number or a hash."""
        suffix = self.path.suffix[1:].lower()
        return "text files" if re.fullmatch(r"\d*|[\da-f]{16,}", suffix) else _KIND_OF_SUFFIX.get(suffix)


def legible(name: FilePath) -> str:
    """A file's name as valid text, with accents spelt alike on every system and stray bytes as `\\xff`."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode("utf-8", "backslashreplace"))


def names_of(files: list[File]) -> str:
    """The first few, uncut, since a path's end tells most."""
    more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
    return ", ".join(shown(file.name) for file in files[:3]) + more


def files_under(folder: FilePath, warn: Warn) -> list[File]:
    """Every file at any depth but hidden ones and the system's clutter, sorted by name. Links are followed."""
    files, seen = [], 0
    pending: list[tuple[Path, tuple[str, ...], frozenset[Path]]] = [(Path(folder).expanduser(), (), frozenset())]
    while pending:
        path, parts, above = pending.pop()
        real = Path(os.path.realpath(path))
        if any(ancestor.is_relative_to(real) for ancestor in above):
            warn(f"passed over {shown('/'.join(parts))}, a link back to a folder that holds it")
            continue
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if (seen := seen + 1) > MAX_FILES:
                        raise InputError(f"{shown(folder)} is past the limit of {MAX_FILES:,} files; use a part of it")
                    if entry.name.startswith((".", "~$")) or entry.name.lower() in _CLUTTER:
                        continue
                    child = File(path / entry.name, (*parts, legible(entry.name)))
                    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                        pending.append((child.path, child.parts, above | {real}))
                    else:
                        files.append(child)
        except OSError as error:
            if not parts:
                raise InputError(f"cannot read the folder {shown(folder)}: {error.strerror}") from None
            warn(f"skipped the folder {shown('/'.join(parts))}: {error.strerror}")
    return sorted(files, key=lambda file: file.name)


def main_kind(files: list[File], folder: FilePath) -> str:
    """The kind of most of the files in class folders."""
    inside = [file for file in files if len(file.parts) > 1] or files
    counts = Counter(kind for file in inside if (kind := file.kind))
    if not counts:
        found = f", only {names_of(files)}" if files else ""
        raise InputError(
            f"{shown(folder)} holds no pictures, recordings or text files{found}; "
            "give a folder with a folder of those for each class, or a table's own file"
        )
    pictures, recordings = counts["pictures"], counts["recordings"]
    if 4 * min(pictures, recordings) > max(pictures, recordings):
        raise InputError(
            f"{shown(folder)} mixes {counted(pictures, 'picture')} and {counted(recordings, 'recording')}; "
            "a model learns from one kind, so move the other out"
        )
    if counts["text files"] > 3 * max(pictures, recordings):  # fewer would be captions, transcripts and notes
        return "text files"
    return "pictures" if pictures > recordings else "recordings"


def of_kind(files: list[File], kind: str, folder: FilePath, warn: Warn) -> list[File]:
    wanted: list[File] = []
    strays: list[File] = []
    for file in files:
        (wanted if file.kind == kind else strays).append(file)
    if not wanted:
        found = f", only {names_of(strays)}" if strays else ""
        raise InputError(f"the model takes {kind}, and {shown(folder)} holds none{found}")
    if strays:
        warn(f"reading {kind}; passed over {counted(len(strays), 'other file')}: {names_of(strays)}")
    return wanted


def by_class_folder(files: list[File], folder: FilePath, warn: Warn, known: Collection[str] = ()) -> list[File]:
    """Label each file with its class folder. `known` are a trained model's classes."""
    depth = 0
    while True:
        inside = [file for file in files if len(file.parts) > depth + 1]
        names = {file.parts[depth] for file in inside}
        deeper = sum(len(file.parts) > depth + 2 for file in inside)
        if len(names) != 1 or names.issubset(known) or 2 * deeper <= len(inside):
            break
        depth += 1  # a lone folder around the classes, as unpacking an archive leaves
    own_name = legible(Path(os.path.abspath(folder)).name)  # noqa: PTH100  (a link's name, not its target's)
    if own_name in known and names.isdisjoint(known):
        return [file._replace(label=own_name) for file in files]
    if not inside:
        raise InputError(f"{shown(folder)} has no class folders; put the files of each class in a folder named for it")
    root = Path(folder, *inside[0].parts[:depth])
    _refuse_split(inside, depth, root)
    if depth:
        warn(f"took the classes from the folders in {shown(root)}")
    if loose := [file for file in files if len(file.parts) <= depth + 1]:
        warn(f"passed over {counted(len(loose), 'file')} in no class folder: {names_of(loose)}")
    return [file._replace(label=file.parts[depth]) for file in inside]


def by_nearest_class(file: File, known: Collection[str]) -> File:
    """Label a file that was named on its own: by the nearest folder around it that is a class, or else its own."""
    folders = [legible(parent.name) for parent in Path(os.path.abspath(file.path)).parents]  # noqa: PTH100
    return file._replace(label=next((name for name in folders if name in known), folders[0]))


def _refuse_split(files: list[File], depth: int, root: Path) -> None:
    """Folders `train` and `test` are no classes; but `train` beside `car`, or `valid` beside `invalid`, are."""
    names = sorted({file.parts[depth] for file in files})
    training = [name for name in names if _TRAINING.search(name)]
    testing = [name for name in names if _TESTING.search(name) and name not in training]
    if not (training and testing):
        return
    nested = all(len(file.parts) > depth + 2 for file in files if file.parts[depth] == training[0])
    if nested or len(training) + len(testing) == len(names):
        raise InputError(
            f"the folders {list_some(training + testing)} are parts of a data set, not classes; "
            f"train on {shown(root / training[0])}, and test or evaluate on {shown(root / testing[0])}"
        )
