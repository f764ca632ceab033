"""What the runs of one target keep on disk, where it outlives a worker that dies."""

import re
from pathlib import Path
from typing import NamedTuple


class Tally(NamedTuple):
    inputs: int
    seconds: float


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.corpus = self.path / "corpus"
        self.current = self.path / "current"  # the input that is being tried
        self.last_words = self.path / "last-words"  # the stack of a worker as it died
        self.replayed = self.path / "replayed"  # a line for each finding: its name, a tab, and its fault if any
        self._findings, self._tally = self.path / "findings", self.path / "tally"
        for folder in (self.corpus, self._findings):
            folder.mkdir(parents=True, exist_ok=True)

    def keep(self, fault: str, data: bytes, details: str) -> None:
        """Only the shortest input for each fault."""
        name = re.sub(r"\W+", "-", fault)
        path = self._findings / f"{name}.input"
        if not path.exists() or len(data) < path.stat().st_size:
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(details, errors="backslashreplace")

    def findings(self) -> list[Path]:
        return sorted(self._findings.glob("*.input"))

    def tally(self) -> Tally:
        inputs, _, seconds, _ = self._tally.read_text().split() if self._tally.exists() else "0000"
        return Tally(int(inputs), float(seconds))

    def note(self, tally: Tally) -> None:
        self._tally.write_text(f"{tally.inputs} inputs, {tally.seconds:.1f} seconds\n")
