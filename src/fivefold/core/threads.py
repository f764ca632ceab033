"""The one way to use threads.

Each call starts its own threads and joins them before it returns. There is no pool, so a fork inherits nothing stale
and concurrent calls share nothing. The caller works too, which is where Ctrl-C arrives; any failure stops the others.
"""

import contextvars
import itertools
import numbers
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from fivefold.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_share: contextvars.ContextVar[int | None] = contextvars.ContextVar("cores", default=None)


def _unlock_cached_properties() -> None:
    """In Python 3.11 each has one lock for all instances, which a forked child may inherit held by another thread."""
    modules = [module for name, module in sys.modules.items() if name.startswith("fivefold.")]
    for kind in {value for module in modules for value in vars(module).values() if isinstance(value, type)}:
        for attribute in vars(kind).values():
            if isinstance(attribute, cached_property):
                vars(attribute)["lock"] = threading.RLock()


if sys.version_info < (3, 12) and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_cached_properties)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """The enclosed work has only so many cores, because other work runs beside it."""
    token = _share.set(count)
    try:
        yield
    finally:
        _share.reset(token)


def usable_cores() -> int:
    """The cores that this process may run on, or OMP_NUM_THREADS if fewer, which joblib sets in its workers."""
    if share := _share.get():
        return share
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores


def thread_count(n_jobs: int | None) -> int:
    """`None` and -1 mean all usable cores, -2 all but one, and so on. More threads than cores would only wait."""
    cores = usable_cores()
    if n_jobs is None:
        return cores
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return min(int(n_jobs), cores) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


def run_together(work: Callable[[int], None], n_threads: int, stop: Callable[[], None]) -> None:
    """Run `work(rank)` on each of `n_threads` threads. When one fails, call `stop`, wait for the rest, and raise."""
    failures: list[BaseException] = []

    def guarded(rank: int) -> None:
        try:
            work(rank)
        except BaseException as failure:
            failures.append(failure)
            stop()

    started = []
    try:
        for rank in range(1, n_threads):
            thread = threading.Thread(target=contextvars.copy_context().run, args=(guarded, rank), daemon=True)
            thread.start()
            started.append(thread)
        guarded(0)
        for thread in started:
            thread.join()
    except BaseException:
        stop()
        for thread in started:
            thread.join()
        raise
    if failures:
        raise failures[0]


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """`[function(item) for item in items]`, with each thread taking the next item when it is free."""
    if n_threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    tickets, stopped = itertools.count(), threading.Event()

    def work(_rank: int) -> None:
        while not stopped.is_set() and (index := next(tickets)) < len(items):
            results[index] = function(items[index])

    run_together(work, min(n_threads, len(items)), stopped.set)
    return results


def blocks(length: int, size: int) -> list[slice]:
    """Cut a range into pieces that do not depend on the threads, so that sums over them do not either."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def pairs_of_blocks(length: int, size: int) -> list[tuple[slice, slice]]:
    """One triangle of a symmetric matrix. The blocks of the diagonal, which take half the work, come last."""
    parts = blocks(length, size)
    return [*itertools.combinations(parts, 2), *zip(parts, parts, strict=True)]
