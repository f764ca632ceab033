"""SQLite files that several processes write to, and that later releases must open."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fivefold.core.errors import InputError
from fivefold.data.files import shown

_PATIENCE = 60  # seconds to wait for another writer


class StorageError(InputError):
    """A database cannot be read or written, through no fault of the request."""


@dataclass(frozen=True)
class Database:
    """`migrations[n]` holds the statements that take the schema from version n to n + 1. Only ever add to them."""

    path: Path
    migrations: Sequence[Sequence[str]]
    pragmas: Sequence[str] = ()  # for writers

    def exists(self) -> bool:
        """One that is out of reach must not pass for an empty one."""
        try:
            return bool(self.path.stat())
        except FileNotFoundError:
            return False
        except OSError as error:
            reason = f"{error.strerror}; a store must be a folder that you can open"
            raise StorageError(f"cannot read the store {shown(self.path.parent)}: {reason}") from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. A file that is not there reads as an empty one, and is not made."""
        with self._connected(self.path if self.exists() else ":memory:", "read") as connection:
            if self._version(connection) < len(self.migrations):
                with _transaction(connection, "BEGIN IMMEDIATE"):
                    self._migrate(connection)
            with _transaction(connection, "BEGIN"):
                yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. The lock is taken first, since SQLite does not wait to turn a reader into a writer."""
        with self._connected(self.path, "write to") as connection:
            for pragma in ("foreign_keys = ON", *self.pragmas):
                connection.execute(f"PRAGMA {pragma}")
            with _transaction(connection, "BEGIN IMMEDIATE"):
                self._migrate(connection)
                yield connection

    @contextmanager
    def _connected(self, path: Path | str, verb: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as connection:
                yield connection
        except sqlite3.Error as error:
            is_damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            advice = "restore it from a backup" if is_damaged else "check the disk's space and the permissions"
            raise StorageError(f"cannot {verb} {shown(self.path)}: {error}; {advice}") from None

    def _version(self, connection: sqlite3.Connection) -> int:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(self.migrations):
            raise StorageError(f"{shown(self.path)} needs a newer fivefold: its schema is version {version}; upgrade")
        return int(version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        for version in range(self._version(connection), len(self.migrations)):
            for statement in self.migrations[version]:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")


@contextmanager
def _transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    with connection:
        yield
