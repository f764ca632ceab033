"""A search's finished trials on disk, so that `--resume` can go on from them. SQLite makes each write whole or none."""

import json
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fivefold
from fivefold.base.catalog import Learner
from fivefold.core.errors import InputError, Warn
from fivefold.data.files import FilePath, shown
from fivefold.search.candidates import Candidate, with_tuples
from fivefold.search.pace import Pace
from fivefold.search.problem import Problem
from fivefold.search.scoring import Score
from fivefold.search.trial import Trial

_APPLICATION = 0x35464C44  # marks the file as ours
_PLAIN_FIELDS = ("seconds", "finished", "error", "n_folds", "dropped", "correction", "n_bytes")


class Resumed(NamedTuple):
    n_searched: int  # rows
    trials: list[Trial]


def fingerprint(problem: Problem, options: Any, *arrays: Any) -> str:
    """Of all that a trial's result depends on."""
    texts = [array for own in problem.X.texts for array in own]
    arrays = problem.X.X, problem.y, problem.weights, *texts, *arrays
    sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    settings = problem.task, problem.metric.name, problem.positive, problem.costs, problem.columns.schema.kinds
    return json.dumps([fivefold.__version__, sums, settings, options], default=repr)


class Checkpoint:
    """The file is made with the first trial, so a refusal leaves none. Failing to write it only costs a warning."""

    def __init__(self, path: FilePath, fingerprint: str, warn: Warn) -> None:
        self._path, self._fingerprint, self._warn = Path(path).expanduser(), fingerprint, warn
        self._database: sqlite3.Connection | None = None
        self._has_failed = False

    def resume(self, learners: Sequence[Learner]) -> Resumed | None:
        if not self._path.exists():
            self._warn(f"there is no search to resume in {shown(self._path)}, so this one starts afresh")
            return None
        try:
            database = self._connect()
            rows = database.execute(
                "SELECT fingerprint, n_searched, trial, outputs FROM trials ORDER BY rowid"
            ).fetchall()
            if any(row[0] != self._fingerprint for row in rows):
                raise InputError(
                    f"--resume: the search in {shown(self._path)} had other data or options, or another version of "
                    "fivefold; repeat its command, or leave --resume out to start afresh"
                )
            by_name = {learner.name: learner for learner in learners}
            trials = [_trial_from(json.loads(trial), outputs, by_name) for _, _, trial, outputs in rows]
        except InputError:
            raise
        except (sqlite3.Error, ValueError, KeyError, TypeError):
            raise InputError(f"--resume: {shown(self._path)} is damaged; leave --resume out to start afresh") from None
        self._database = database
        return Resumed(rows[0][1], trials) if rows else None

    def record(self, trial: Trial, n_searched: int) -> None:
        if self._has_failed:
            return
        try:
            if self._database is None:
                remove_checkpoint(self._path)
                if self._path.exists():
                    raise FileExistsError("another file has that name")
                self._database = self._connect()
                self._database.execute(f"PRAGMA application_id = {_APPLICATION}")
                self._database.execute("CREATE TABLE trials (fingerprint, n_searched, trial, outputs)")
            outputs = None if trial.outputs is None else trial.outputs.tobytes()
            row = self._fingerprint, n_searched, json.dumps(_as_dict(trial)), outputs
            self._database.execute("INSERT INTO trials VALUES (?, ?, ?, ?)", row)
        except (sqlite3.Error, OSError) as error:
            self._has_failed = True
            self.close()
            remove_checkpoint(self._path)  # on a full disk, the model needs the room
            self._warn(f"cannot write {shown(self._path)} ({error}), so this search could not be resumed")

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        database.execute("PRAGMA synchronous = OFF")  # safe against a kill, and a search is not worth a sync a trial
        return database


def remove_checkpoint(path: FilePath) -> None:
    """Only a file that a search wrote, or had only begun to."""
    file = Path(path).expanduser()
    with suppress(OSError):
        with file.open("rb") as opened:
            header = opened.read(72)
        if not header or header[68:] == _APPLICATION.to_bytes(4):
            file.unlink()
            file.with_name(f"{file.name}-journal").unlink(missing_ok=True)


def _as_dict(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in (*_PLAIN_FIELDS, "parameters", "score", "pace")} | {
        "candidate": [trial.candidate.name, *trial.candidate[1:]],
        "shape": None if trial.outputs is None else trial.outputs.shape,
    }


def _trial_from(stored: dict[str, Any], outputs: bytes | None, learners: dict[str, Learner]) -> Trial:
    name, parameters, *rest = stored["candidate"]
    return Trial(
        Candidate(learners[name], with_tuples(parameters), *rest),
        with_tuples(stored["parameters"]),
        score=Score(*stored["score"]),
        pace=Pace(*stored["pace"]),
        outputs=None if outputs is None else np.frombuffer(outputs).reshape(stored["shape"]),
        **{name: stored[name] for name in _PLAIN_FIELDS},
    )
