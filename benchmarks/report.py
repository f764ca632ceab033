"""python -m benchmarks.report CSV TARGET: the time and size of each report, on a table and on a million of its rows.

A report may take 10 s and 3 MB, or twice that for the million. Commands are timed whole, with their reading.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import polars as pl

import fivefold as ff

MOST_SECONDS, MOST_BYTES = 10, 3e6


def holds(data: Path, target: str, folder: Path, allowance: int) -> bool:
    page, saved = folder / "report.html", folder / "model.ffm"
    ff.save(model := ff.train(data, target, time=20), saved)

    def command(*words: object) -> Callable[[], object]:
        line = [sys.executable, "-m", "fivefold", *words, "--report", page]
        return lambda: subprocess.run(list(map(str, line)), check=True, capture_output=True)

    writers = {
        "after train": lambda: model.report(page),
        "evaluate": command("evaluate", saved, data),
        "profile": command("profile", data, "--target", target),
    }
    results = []
    for name, write in writers.items():
        started = time.monotonic()
        write()
        seconds, size = time.monotonic() - started, page.stat().st_size
        print(f"{model.rows:,} rows, {name}: {seconds:.1f} s, {size / 1e6:.2f} MB", flush=True)
        results.append(seconds < allowance * MOST_SECONDS and size < allowance * MOST_BYTES)
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("target")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ff.FivefoldWarning)
    with tempfile.TemporaryDirectory() as scratch:
        folder, large = Path(scratch), Path(scratch, "million.csv")
        pl.read_csv(given.table, infer_schema=False).sample(1_000_000, with_replacement=True, seed=0).write_csv(large)
        return int(not all([holds(given.table, given.target, folder, 1), holds(large, given.target, folder, 2)]))


if __name__ == "__main__":
    sys.exit(main())
