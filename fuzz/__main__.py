"""Fuzz one of fivefold's parsers, and keep an input for each distinct fault. The status is 1 if there are any.

    python -m fuzz table --minutes 10
    python -m fuzz table --replay

Every time is processor time, so a run may be paused, or share its machine.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.folder import Folder
from fuzz.targets import TARGETS

# Kernels check their indices, so that a stray one raises instead of reading other memory.
_ENVIRONMENT = {"NUMBA_BOUNDSCHECK": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run_worker(folder: Folder, *arguments: str) -> str | None:
    """How the worker died, if an input killed it."""
    command = [sys.executable, "-m", "fuzz.worker", str(folder.path), *arguments]
    status = subprocess.run(command, env=_ENVIRONMENT | os.environ, check=False).returncode
    if status > 0:
        sys.exit(f"the worker itself failed, with status {status}")
    if status == 0:
        return None
    place = re.search(r'File ".*/fivefold/(.*)", line (\d+)', folder.last_words.read_text())
    return f"{signal.Signals(-status).name} at {':'.join(place.groups()) if place else 'an unknown place'}"


def fuzz(folder: Folder, minutes: float) -> bool:
    """A worker that dies is followed by another, which goes on from the corpus."""
    end = folder.tally().seconds + 60 * minutes
    while fault := run_worker(folder, "--until", str(end)):
        folder.keep(fault, folder.current.read_bytes(), folder.last_words.read_text())
    tally, findings = folder.tally(), folder.findings()
    print(f"{tally.inputs:,} inputs in {tally.seconds / 60:.1f} minutes; {len(findings)} findings in {folder.path}")
    return not findings


def replay(folder: Folder) -> bool:
    """Try the findings again, on the fivefold that Python imports."""
    folder.replayed.write_text("")
    while fault := run_worker(folder):
        with folder.replayed.open("a") as file:
            print(fault, file=file)
    results = folder.replayed.read_text()
    faults = [line for line in results.splitlines() if not line.endswith("\t")]
    print(*faults, f"{len(faults)} of {len(results.splitlines())} findings still fail", sep="\n")
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser("fuzz", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--replay", action="store_true", help="try the findings of earlier runs again")
    default = Path(tempfile.gettempdir(), "fivefold-fuzz")
    parser.add_argument("--folder", type=Path, default=default, help=f"for corpora and findings ({default})")
    arguments = parser.parse_args()
    folder = Folder(arguments.folder / arguments.target)
    sys.exit(not (replay(folder) if arguments.replay else fuzz(folder, arguments.minutes)))


if __name__ == "__main__":
    main()
