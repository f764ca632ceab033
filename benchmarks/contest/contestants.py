"""Who takes part, and how each is installed and run."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contest.tables import Table

SECONDS = 30
# The boosters have no deadline. Anything still running after this long has failed.
_PATIENCE = 300


@dataclass(frozen=True)
class Peer:
    name: str
    environment: str
    packages: tuple[str, ...]

    def commands(self, table: Table, out: Path, work: Path) -> list[list[object]]:
        script = Path(__file__).with_name("peers.py")
        return [[self._python(work), script, self.name, table.folder, table.target, table.task, SECONDS, out]]

    def _python(self, work: Path) -> Path:
        folder = work / "envs" / self.environment
        if not (folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *self.packages], check=True)
            (folder / "installed").touch()
        return folder / "bin/python"


@dataclass(frozen=True)
class Fivefold:
    name: str
    seconds: int

    def commands(self, table: Table, out: Path, work: Path) -> list[list[object]]:
        program, model = [sys.executable, "-m", "fivefold"], out.with_suffix(".ffm")
        options = ["--target", table.target, "--task", table.task, "--time", self.seconds]
        return [
            [*program, "train", table.folder / "train.csv", *options, "--out", model],
            [*program, "predict", model, table.folder / "test.csv", "--out", out],
        ]


_AUTOGLUON = ("autogluon.tabular[lightgbm,catboost,xgboost]",)
PEERS = (
    Peer("lightgbm", "lightgbm", ("lightgbm", "scikit-learn", "pandas")),
    Peer("catboost", "catboost", ("catboost",)),
    Peer("flaml", "flaml", ("flaml[automl]",)),
    Peer("autogluon", "autogluon", _AUTOGLUON),
    Peer("autogluon-bagged", "autogluon", _AUTOGLUON),
)
OURS, OURS_HURRIED = Fivefold("fivefold", SECONDS), Fivefold("fivefold-5s", 5)


def predictions_of(contestant: Peer | Fivefold, table: Table) -> Path:
    return table.folder / f"{contestant.name}.csv"


def log_of(contestant: Peer | Fivefold, table: Table) -> Path:
    return table.folder / f"{contestant.name}.log"


def run(contestant: Peer | Fivefold, table: Table, work: Path) -> None:
    """Leave the contestant's log, and its predictions unless it fails."""
    out, said = predictions_of(contestant, table), []
    out.unlink(missing_ok=True)
    for command in contestant.commands(table, out, work):
        started = time.monotonic()
        try:
            done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=_PATIENCE)
            said += [done.stdout, done.stderr, f"exit status {done.returncode}"]
        except subprocess.TimeoutExpired:
            said.append("stopped")
        said.append(f"took {time.monotonic() - started:.1f} s")
    log_of(contestant, table).write_text("\n".join(said) + "\n")
