"""python -m benchmarks.deadline: whether `fivefold train` keeps its time and its memory on tables of awkward shapes."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Shape(NamedTuple):
    rows: int
    columns: int
    classes: int  # 0 for regression


SHAPES = {
    "long": Shape(1_000_000, 50, 2),
    "long-regression": Shape(1_000_000, 50, 0),
    "classes": Shape(50_000, 30, 100),
    "long-classes": Shape(1_000_000, 50, 100),
    "wide": Shape(3000, 5000, 2),
    "wide-regression": Shape(3000, 5000, 0),
}


def write_table(shape: Shape, path: Path) -> None:
    """The target follows from ten of the columns, and the last two are categories."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    X = random.standard_normal((shape.rows, shape.columns), np.float32).round(4)
    scores = np.tanh(X[:, :10] @ random.standard_normal((10, 12), np.float32) / 2)
    scores = scores @ random.standard_normal((12, max(shape.classes, 1)), np.float32)
    scores += random.standard_normal(scores.shape, np.float32)
    table = pl.DataFrame(X, [f"x{j}" for j in range(shape.columns)])
    levels = pl.format("level {}", (pl.col(table.columns[-1]) * 30).cast(int)).alias(table.columns[-1])
    signs = pl.format("sign {}", pl.col(table.columns[-2]).sign()).alias(table.columns[-2])
    table = table.with_columns(levels, signs, y=scores.argmax(axis=1) if shape.classes else scores[:, 0])
    table.write_csv(path) if path.suffix == ".csv" else table.write_parquet(path)


def holds(name: str, path: Path, seconds: float) -> bool:
    shape = SHAPES[name]
    task = {0: "regression", 2: "binary"}.get(shape.classes, "multiclass")
    options = ["--target", "y", "--task", task, "--time", str(seconds), "--json"]
    started = time.monotonic()
    with subprocess.Popen([sys.executable, "-m", "fivefold", "train", path, *options], stdout=subprocess.PIPE) as run:
        result, usage = json.load(run.stdout), os.wait4(run.pid, 0)[2]
    took, peak = time.monotonic() - started, usage.ru_maxrss / 1e6
    most_seconds, most_memory = 1.1 * seconds + 2, 4 * 8 * shape.rows * shape.columns / 1e9 + 1
    score, n_trials = result["test"][result["metric"]], len(result["leaderboard"]) - 1
    print(
        f"{name}: {took:.1f} s of {most_seconds:.1f}; {peak:.2f} GB of {most_memory:.2f}; "
        f"{n_trials} trials; {result['metric']} {score['value']:.3f} against {score['baseline']:.3f}",
        flush=True,
    )
    return took <= most_seconds and peak <= most_memory


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.deadline", description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--time", type=float, nargs="+", default=[30])
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the tables for later runs")
    given, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.shapes:
            path = Path(given.keep or scratch, f"{name}.{given.format}")
            if not path.exists():  # in a process of its own, since a child's peak starts at its parent's
                writer = multiprocessing.Process(target=write_table, args=(SHAPES[name], path))
                writer.start()
                writer.join()
            results += [holds(name, path, seconds) for seconds in given.time]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
