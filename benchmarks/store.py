"""python -m benchmarks.store: kill writers at random moments, four at a time, and see that nothing told is lost."""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fivefold as ff

WRITERS = 4


def write_for_ever(model: object, folder: Path) -> None:
    """Notes each version once `add` has returned, and each removal before it is asked for."""
    store, chance = ff.Store(folder / "store"), random.Random()
    notes = os.open(folder / "notes", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    while True:
        model.warnings = [str(chance.randrange(20))]  # so that some files are new, and some are twins
        version = store.add(model, "model")
        os.write(notes, f"added {version}\n".encode())
        if chance.random() < 0.3:
            store.promote(version)
        elif chance.random() < 0.5:
            os.write(notes, f"removing {version}\n".encode())
            store.remove(version)


def holds(n_kills: int, folder: Path) -> bool:
    x = np.random.default_rng(0).normal(size=200)
    model, context = ff.train({"x": x, "y": x**2}, "y", trials=1, models="tree"), multiprocessing.get_context("fork")
    writers, statuses = [], []
    for turn in range(n_kills + WRITERS - 1):
        if turn < n_kills:
            writers.append(context.Process(target=write_for_ever, args=(model, folder)))
            writers[-1].start()
        if turn >= WRITERS - 1:
            time.sleep(random.uniform(0, 0.1))
            (victim := writers.pop(random.randrange(len(writers)))).kill()
            victim.join()
            statuses.append(victim.exitcode)
    notes = [line.split() for line in (folder / "notes").read_text().splitlines()]
    added, removing = ([version for what, version in notes if what == word] for word in ("added", "removing"))
    store = ff.Store(folder / "store")
    kept = set(added) - set(removing)
    is_whole = all(np.array_equal(store.load(one).predict({"x": x}), model.predict({"x": x})) for one in kept)
    verified = subprocess.run([sys.executable, "-m", "fivefold", "models", "verify", "--store", store.path])
    print(f"{len(statuses)} kills; {len(added)} versions acknowledged, and {len(kept)} of them not removed")
    return is_whole and len(set(added)) == len(added) and set(statuses) == {-9} and not verified.returncode


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.store", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--folder", type=Path, help="where the store stays afterwards")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(not holds(given.kills, given.folder or Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
