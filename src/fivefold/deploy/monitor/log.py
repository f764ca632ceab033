"""The log of served predictions and their late labels: a SQLite file of bounded size, beside the store's index.

Rows are kept in runs. A prediction's id is its run's token and its number there, so that no index of rows is needed.
"""

import json
import re
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fivefold.deploy.database import Database, StorageError
from fivefold.model.summary import Floats

DEFAULT_WINDOW = 10_000

MIGRATIONS = (
    (
        # `cells` and `outputs` are C-ordered matrices of little-endian float64. The smaller comes first, to be quick.
        """CREATE TABLE runs (id INTEGER PRIMARY KEY, name TEXT NOT NULL, digest TEXT NOT NULL, token TEXT NOT NULL,
           first INTEGER NOT NULL, rows INTEGER NOT NULL, outputs BLOB NOT NULL, cells BLOB NOT NULL)""",
        """CREATE TABLE labels (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, place INTEGER NOT NULL,
           label TEXT NOT NULL, PRIMARY KEY (run, place)) WITHOUT ROWID""",
        "CREATE INDEX runs_by_model ON runs (name, digest, id)",
        "CREATE INDEX runs_by_token ON runs (token, first)",
    ),
)

_ID = re.compile(r"([0-9a-f]{12})-([0-9]{1,18})")
_MOST_LABELS = 100_000
_MOST_CELLS = 20_000_000


class Run(NamedTuple):
    name: str
    digest: str  # of the model's file
    token: str
    first: int
    outputs: Floats
    cells: Floats


class Traffic(NamedTuple):
    cells: Floats
    outputs: Floats
    labels: list[Any]
    labelled_outputs: Floats


class PredictionLog:
    def __init__(self, store: Path) -> None:
        # Without a sync at each commit, a power cut may cost the last rows. It cannot touch the store.
        pragmas = "journal_mode = WAL", "synchronous = NORMAL", f"journal_size_limit = {2**22}"
        self._database = Database(store / "predictions.sqlite", MIGRATIONS, pragmas)

    def append(self, runs: Sequence[Run], most_bytes: float) -> None:
        """The oldest runs make room, with their labels."""
        try:
            self._database.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"cannot write to {str(self._database.path.parent)!r}: {error.strerror}") from None
        with self._database.writing() as log:
            for *about, outputs, cells in runs:
                blobs = [matrix.astype("<f8", copy=False).tobytes() for matrix in (outputs, cells)]
                _make_room(log, most_bytes - sum(map(len, blobs)))
                log.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", [*about, len(cells), *blobs])

    def label(self, name: str, ids: Sequence[str], labels: Sequence[Any]) -> list[int]:
        """A later label replaces an earlier one. Returns the places of the ids that are not in the log."""
        if not self._database.exists():
            return list(range(len(ids)))
        query = "SELECT id, first, rows, name FROM runs WHERE token = ? AND first <= ? ORDER BY first DESC LIMIT 1"
        unknown = []
        with self._database.writing() as log:
            for place, (text, label) in enumerate(zip(ids, labels, strict=True)):
                parts = _ID.fullmatch(text.strip())
                run = parts and log.execute(query, [parts[1], int(parts[2])]).fetchone()
                if parts and run and int(parts[2]) < run[1] + run[2] and run[3] == name:
                    row = run[0], int(parts[2]) - run[1], json.dumps(label, default=str)
                    log.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", row)
                else:
                    unknown.append(place)
        return unknown

    def recent(self, name: str, digest: str, most: int, n_cells: int, n_outputs: int) -> Traffic:
        """A model's last rows; and its last labelled ones, however far back they lie."""
        most, runs, n_rows = min(most, max(_MOST_CELLS // n_cells, 1)), [], 0
        with self._database.reading() as log:
            query = "SELECT rows, outputs, cells FROM runs WHERE name = ? AND digest = ? ORDER BY id DESC"
            for count, *blobs in log.execute(query, [name, digest]):
                runs.append(blobs)
                if (n_rows := n_rows + count) >= most:
                    break
            query = """SELECT label, substr(outputs, place * :size + 1, :size) FROM runs JOIN labels ON run = id
                       WHERE name = :name AND digest = :digest ORDER BY id DESC LIMIT :most"""
            values = {"name": name, "digest": digest, "size": 8 * n_outputs, "most": _MOST_LABELS}
            labelled = log.execute(query, values).fetchall()
        return Traffic(
            _matrix([cells for _, cells in reversed(runs)], n_cells)[-most:],
            _matrix([outputs for outputs, _ in reversed(runs)], n_outputs)[-most:],
            json.loads(f"[{','.join(label for label, _ in labelled)}]"),
            _matrix([outputs for _, outputs in labelled], n_outputs),
        )


def _matrix(blobs: list[bytes], width: int) -> Floats:
    return np.frombuffer(b"".join(blobs), "<f8").reshape(-1, width)


def _make_room(log: sqlite3.Connection, most_bytes: float) -> None:
    used = """SELECT (page_count - freelist_count) * page_size
              FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    while log.execute(used).fetchone()[0] > most_bytes:
        if not log.execute("DELETE FROM runs WHERE id = (SELECT min(id) FROM runs)").rowcount:
            break
