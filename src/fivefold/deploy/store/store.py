"""The store. A file is put in place before its row is written and deleted after, so a kill can only leave a spare."""

import json
import os
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fivefold
from fivefold.core.errors import InputError
from fivefold.data.files import FilePath, shown
from fivefold.deploy.database import Database
from fivefold.deploy.store.files import ModelFiles, digest_of
from fivefold.deploy.store.names import checked_name, folder_of_store, split_reference

if TYPE_CHECKING:
    from fivefold.model.special.base import SpecialModel
    from fivefold.model.trained import Model

MIGRATIONS = (
    (
        """CREATE TABLE versions (name TEXT NOT NULL, version INTEGER NOT NULL, digest TEXT NOT NULL,
           created TEXT NOT NULL, about TEXT NOT NULL, PRIMARY KEY (name, version))""",
        # A stack for each name: the last row is live, and a rollback pops it.
        """CREATE TABLE promotions (id INTEGER PRIMARY KEY, name TEXT NOT NULL, version INTEGER NOT NULL,
           FOREIGN KEY (name, version) REFERENCES versions ON DELETE CASCADE)""",
        """CREATE TABLE history (id INTEGER PRIMARY KEY, time TEXT NOT NULL, name TEXT NOT NULL,
           version INTEGER NOT NULL, action TEXT NOT NULL)""",
        "CREATE INDEX promotions_by_name ON promotions (name, id)",
    ),
)

_LIVE = "(SELECT version FROM promotions WHERE name = versions.name ORDER BY id DESC LIMIT 1)"
_LATEST = "(SELECT max(version) FROM versions AS other WHERE name = versions.name)"
_IS_CURRENT = f"version = coalesce({_LIVE}, {_LATEST})"


@dataclass(frozen=True)
class Version:
    """One stored model. As text it is `name:3`, which every method and command takes."""

    name: str
    version: int
    live: bool
    created: str  # in UTC
    digest: str  # the SHA-256 of its file
    task: str
    target: str | None  # None, as is the metric, for a model that learnt without one
    metric: str | None
    rows: int
    test: dict[str, dict[str, Any]]  # as the model's
    options: dict[str, Any]  # those of `train` that were given; empty for a model that was loaded from a file
    fingerprint: str | None  # of the training data
    library: str  # the version of fivefold that stored it

    def __str__(self) -> str:
        return f"{self.name}:{self.version}"


class Store:
    """Versions of trained models, in the folder `path`: by default FIVEFOLD_STORE, or else `.fivefold`.

    A reference is `name:3`, or `name` for the live version, or the latest if none is live.
    """

    def __init__(self, path: FilePath | None = None) -> None:
        self._shown = shown(folder_of_store(path))
        self.path = folder_of_store(path).absolute()
        self._index, self._files = Database(self.path / "store.sqlite", MIGRATIONS), ModelFiles(self.path)

    def __repr__(self) -> str:
        return f"Store({self._shown})"

    def add(self, model: "Model | SpecialModel", name: str) -> Version:
        """Keep a model as the next version of `name`. No number is used twice."""
        from fivefold.model.file import is_model

        if not is_model(model):
            raise InputError(f"a store takes a model from train and then its name, not a {type(model).__name__}")
        name, about = checked_name(name), json.dumps(_about(model), default=str)
        with self._files.staged(model) as staged:
            digest = digest_of(staged)
            with self._index.writing() as index:
                self._files.install(staged, digest)  # under the lock, or a `remove` of its twin could delete it
                (last,) = index.execute("SELECT max(version) FROM history WHERE name = ?", [name]).fetchone()
                number = (last or 0) + 1
                index.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?)", [name, number, digest, _now(), about])
                return self._record(index, name, number, "add")

    def load(self, reference: str | Version) -> Any:
        return self._load(self.find(reference))

    def find(self, reference: str | Version) -> Version:
        with self._index.reading() as index:
            return self._find(index, *split_reference(reference))

    def versions(self, name: str | None = None) -> list[Version]:
        """Of one name or of all, oldest first."""
        with self._index.reading() as index:
            if name is None:
                return _select(index, "TRUE")
            return _select(index, "name = ?", self._find(index, checked_name(name), None).name)

    def promote(self, reference: str | Version) -> Version:
        """Make `name:3` the live version."""
        wanted = self._named_exactly(reference, "promote")
        self._load(wanted)  # so that a damaged one is refused
        with self._index.writing() as index:
            if (found := self._find(index, wanted.name, wanted.version)).live:
                return found
            index.execute("INSERT INTO promotions (name, version) VALUES (?, ?)", [found.name, found.version])
            return self._record(index, found.name, found.version, "promote")

    def rollback(self, name: str) -> Version:
        """Undo the last promotion that still stands, and return the version that is now live."""
        if split_reference(name)[1] is not None:
            raise InputError(f"rollback takes a name alone; to make {name} live, promote it")
        self.find(name)  # refuses an unknown name before writing makes a store
        with self._index.writing() as index:
            current = self._find(index, name, None)
            query = "SELECT id, version FROM promotions WHERE name = ? AND version != ? ORDER BY id DESC"
            if not (earlier := index.execute(query, [name, current.version]).fetchone()):
                state = f"no other version was live before {current}" if current.live else "no version is live"
                raise InputError(f"cannot roll {name!r} back: {state}; promote the one you want")
            self._load(self._find(index, name, earlier[1]))
            index.execute("DELETE FROM promotions WHERE name = ? AND id > ?", [name, earlier[0]])
            return self._record(index, name, earlier[1], "rollback")

    def remove(self, reference: str | Version) -> Version:
        """Delete `name:3` for good, unless it is live."""
        wanted = self._named_exactly(reference, "remove")
        with self._index.writing() as index:
            if (found := self._find(index, wanted.name, wanted.version)).live:
                raise InputError(f"cannot remove {found}: it is live; promote another version first")
            self._record(index, found.name, found.version, "remove")
            index.execute("DELETE FROM versions WHERE name = ? AND version = ?", [found.name, found.version])
        with self._index.writing() as index:
            if not _select(index, "digest = ?", found.digest):
                self._files.delete(found.digest)
        return found

    def history(self, name: str | None = None) -> list[dict[str, Any]]:
        """Each `add`, `promote`, `rollback` and `remove`, oldest first: its `time`, `name`, `version` and `action`."""
        keys = "time", "name", "version", "action"
        with self._index.reading() as index:
            query = f"SELECT {', '.join(keys)} FROM history WHERE name = coalesce(?, name) ORDER BY id"
            events = index.execute(query, [name and checked_name(name)]).fetchall()
            if name is not None and not events:
                self._find(index, name, None)
        return [dict(zip(keys, event, strict=True)) for event in events]

    def verify(self) -> list[str]:
        """Check the index and load every version. Returns what is wrong, which is nothing for a sound store."""
        if not self._index.exists():
            if self._files.digests():
                return [f"the index {shown(self._index.path)} is gone; restore it, or add the files in models/ anew"]
            return []
        with self._index.reading() as index:
            problems = [f"the index: {line}" for (line,) in index.execute("PRAGMA integrity_check") if line != "ok"]
            versions = _select(index, "TRUE")
        for version in versions:
            try:
                self._load(version)
            except InputError as error:
                problems += [str(error)] if str(version) in map(str, self.versions()) else []  # else just removed
        return problems

    def _require_writable(self) -> None:
        nearest = next(folder for folder in (self.path, *self.path.parents) if os.path.exists(folder))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(
                f"cannot write to the store {self._shown}: {shown(nearest)} bars it; choose another --store"
            )
        self._current()  # which refuses a damaged or a newer one

    def _current(self) -> list[Version]:
        """What each name alone stands for."""
        with self._index.reading() as index:
            return _select(index, _IS_CURRENT)

    def _file_of(self, version: Version) -> Path:
        return self._files.path_of(version.digest)

    def _load(self, version: Version) -> Any:
        from fivefold.model.file import load

        path = self._file_of(version)
        if not path.exists() or digest_of(path) != version.digest:
            fault = "has changed" if path.exists() else "is gone"
            raise InputError(f"{version} is damaged: its file {shown(path)} {fault}; restore it or use another version")
        return load(path)

    def _named_exactly(self, reference: str | Version, verb: str) -> Version:
        found = self.find(reference)
        if split_reference(reference)[1] is None:
            raise InputError(f"say which version to {verb}, such as {self.versions(found.name)[-1]}")
        return found

    def _find(self, index: sqlite3.Connection, name: str, number: int | None) -> Version:
        condition, values = (_IS_CURRENT, []) if number is None else ("version = ?", [number])
        if found := _select(index, f"name = ? AND {condition}", name, *values):
            return found[0]
        from fivefold.base.columns import list_some

        if numbers := [version.version for version in _select(index, "name = ?", name)]:
            raise InputError(f"there is no version {number} of {name!r}; it has {list_some(numbers[::-1])}")
        names = [version.name for version in _select(index, _IS_CURRENT)]
        advice = f"it has {list_some(names)}" if names else "train one, or name another store with --store"
        raise InputError(f"there is no model {name!r} in the store {self._shown}; {advice}")

    def _record(self, index: sqlite3.Connection, name: str, number: int, action: str) -> Version:
        index.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, ?)", [_now(), name, number, action])
        return self._find(index, name, number)


def _select(index: sqlite3.Connection, condition: str, *values: Any) -> list[Version]:
    query = f"SELECT name, version, version IS {_LIVE}, created, digest, about FROM versions WHERE {condition}"
    return [
        Version(name, number, bool(live), created, digest, **json.loads(about))
        for name, number, live, created, digest, about in index.execute(f"{query} ORDER BY name, version", values)
    ]


def _about(model: Any) -> dict[str, Any]:
    if model._kind != "model":
        return {"options": {}, "fingerprint": None, **model._about(), "library": fivefold.__version__}
    return {
        **{name: getattr(model, name) for name in ("task", "target", "metric", "rows", "test")},
        "options": {} if model._evidence is None else model._evidence.options,
        "fingerprint": None if model._summary is None else model._summary.fingerprint,
        "library": fivefold.__version__,
    }


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
