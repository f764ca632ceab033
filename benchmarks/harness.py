"""How a race is declared, run and judged.

The data is made once. Each contestant then gets a process of its own with two threads, one run to warm up, and several
timed runs of which the best counts. Functions travel between processes by name, so define them at module level;
`functools.partial` of such a function works too.
"""

import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

THREADS = 2
OURS = "fivefold"

# Given a number of rows and a seed, makes the data.
Workload = Callable[[int, int], Any]
# Given the data, does what is not timed (imports, or a fit before timing predictions) and returns the call to time.
Contestant = Callable[[Any], Callable[[], Any]]
# Given the data and what the timed call returned, a loss: lower is better.
Loss = Callable[[Any, Any], float]


class Settings(NamedTuple):
    size: float = 1.0  # multiplies the rows of every workload
    seed: int = 0
    runs: int = 3


class Result(NamedTuple):
    seconds: float
    loss: float
    peak_megabytes: float  # of the whole process, data and imports included


@dataclass(frozen=True)
class Race:
    """Our time against the fastest peer's. `contestants` holds ours under `OURS`."""

    name: str
    title: str
    workload: Workload
    rows: int
    contestants: Mapping[str, Contestant]
    loss_name: str
    loss: Loss
    must: float
    goal: float
    loss_slack: float = 1e-6  # by what fraction our loss may exceed that of the fastest peer
    loss_seeds: int = 1  # where the luck of one data set outweighs that slack, the loss is judged over several
    memory_peer: str | None = None  # whose peak memory ours must not exceed

    def run(self, settings: Settings) -> bool:
        rows = round(self.rows * settings.size)
        print(f"{self.name}: {self.title}; {rows:,} rows, seed {settings.seed}")
        results = {}
        with _stored(self.workload, rows, settings.seed) as path:
            for name, contestant in self.contestants.items():
                try:
                    results[name] = result = _in_new_process(_measure, contestant, self.loss, path, settings.runs)
                except ModuleNotFoundError as error:
                    print(f"  {name:<26}absent: {error}")
                    continue
                print(
                    f"  {name:<26}{result.seconds:9.4f} s   {self.loss_name} {result.loss:<16.9g}"
                    f"peak {result.peak_megabytes:,.0f} MB"
                )
        if len(results) < len(self.contestants):
            print("  UNDECIDED: a contestant is absent; install the `bench` extra")
            return False
        return self._judge(results, rows, settings.seed)

    def _loss_ratio(self, results: Mapping[str, Result], peer: str, rows: int, seed: int) -> float:
        """Our loss over the peer's: the geometric mean over this seed and the next ones."""
        ratios = [_over(results[OURS].loss, results[peer].loss)]
        for other in range(seed + 1, seed + self.loss_seeds):
            with _stored(self.workload, rows, other) as path:
                ours, theirs = (
                    _in_new_process(_measure, self.contestants[name], self.loss, path, 0) for name in (OURS, peer)
                )
            ratios.append(_over(ours.loss, theirs.loss))
        if len(ratios) > 1:
            each = ", ".join(f"{ratio:.3f}" for ratio in ratios)
            print(f"  {self.loss_name} over {peer}'s by seed: {each}; together {geometric_mean(ratios):.4f}")
        return geometric_mean(ratios)

    def _judge(self, results: Mapping[str, Result], rows: int, seed: int) -> bool:
        ours = results[OURS]
        fastest = min((name for name in results if name != OURS), key=lambda name: results[name].seconds)
        peer = results[fastest]
        ratio = peer.seconds / ours.seconds
        faults = []
        if ratio < self.must:
            faults.append("too slow")
        if not self._loss_ratio(results, fastest, rows, seed) <= 1 + self.loss_slack:
            faults.append(f"worse {self.loss_name}")
        if self.memory_peer and ours.peak_megabytes > results[self.memory_peer].peak_megabytes:
            faults.append(f"more memory than {self.memory_peer}")
        verdict = f"FAILED: {', '.join(faults)}" if faults else "goal met" if ratio >= self.goal else "must met"
        print(f"  {ratio:.2f} times as fast as {fastest} (must {self.must:g}, goal {self.goal:g}): {verdict}")
        return not faults


@dataclass(frozen=True)
class Scaling:
    """Our time on ten times the rows against our time on `rows`."""

    name: str
    title: str
    workload: Workload
    rows: int
    contestant: Contestant
    limit: float = 12

    def run(self, settings: Settings) -> bool:
        print(f"{self.name}: {self.title}; seed {settings.seed}")
        seconds = []
        for rows in (round(self.rows * settings.size) * factor for factor in (1, 10)):
            with _stored(self.workload, rows, settings.seed) as path:
                seconds.append(_in_new_process(_measure, self.contestant, None, path, settings.runs).seconds)
            print(f"  {f'{rows:,} rows':<26}{seconds[-1]:9.4f} s")
        ratio = seconds[1] / seconds[0]
        print(f"  {ratio:.1f} times the time (at most {self.limit:g}): {'met' if ratio <= self.limit else 'FAILED'}")
        return ratio <= self.limit


def _over(ours: float, theirs: float) -> float:
    """A loss may be 0, which a geometric mean cannot take."""
    return max(ours, 1e-100) / max(theirs, 1e-100)


def limit_threads() -> None:
    """Give every process started from now on the same threads, and no other setting of BLAS."""
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(THREADS)))
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])


def compile_kernels() -> None:
    """Ahead and elsewhere, so that the compiler's memory is in nobody's peak."""
    subprocess.run([sys.executable, "-m", "fivefold", "warmup"], check=True)


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def _stored(workload: Workload, rows: int, seed: int) -> Iterator[Path]:
    """A file of the data, made in another process because children inherit this one's peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.pickle")
        _in_new_process(_store, workload, rows, seed, path)
        yield path


def _store(workload: Workload, rows: int, seed: int, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(workload(rows, seed), file, protocol=5)


def _measure(contestant: Contestant, loss: Loss | None, path: Path, runs: int) -> Result:
    with path.open("rb") as file:
        data = pickle.load(file)
    call = contestant(data)
    seconds = []
    for _ in range(1 + runs):
        outcome = None  # so that two are never in memory at once
        started = time.perf_counter()
        outcome = call()
        seconds.append(time.perf_counter() - started)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Result(min(seconds[1:] or seconds), float(loss(data, outcome)) if loss else 0.0, peak_bytes / 1e6)
