"""Starting or joining a cluster, and waiting for its work."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any

import distributed

import fivefold
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import on_cores, usable_cores

_log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_SECONDS_TO_CONNECT, _SECONDS_WITHOUT_WORKERS = 4, 60
_ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A client of "local" processes, of an address, or as given. For None, the current one, or threads here."""
    with ExitStack() as stack:
        if cluster is None:
            with suppress(ValueError):
                cluster = distributed.get_client()
        if isinstance(cluster, distributed.Client):
            client = cluster
        elif cluster is None or cluster == "local":
            client = stack.enter_context(distributed.Client(stack.enter_context(_local(cluster is not None))))
        else:
            client = stack.enter_context(_joined(getattr(cluster, "scheduler_address", cluster)))
        stack.enter_context(client.as_current())
        _require_fit_workers(client)
        if cluster is not None and client is not cluster:
            _log.info(
                f"On a cluster of {len(threads := client.nthreads()):,} workers with {sum(threads.values()):,} threads"
            )
        yield client


def _local(has_processes: bool) -> Any:
    n_workers, n_threads = (usable_cores(), 1) if has_processes else (1, usable_cores())
    options = {"processes": has_processes, "silence_logs": logging.CRITICAL, **_ON_LOOPBACK}
    options |= {} if has_processes else {"host": None}  # threads talk within the process, and open no port for it
    before = dict(os.environ)
    try:
        return distributed.LocalCluster(n_workers=n_workers, threads_per_worker=n_threads, **options)
    finally:  # Dask sets OMP_NUM_THREADS=1 here for its workers to inherit, which would slow this process for good
        os.environ.update(before)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]


def _joined(address: Any) -> Any:
    if not isinstance(address, str) or ":" not in address:
        raise InputError(
            f"--cluster must be local, or a scheduler's address such as tcp://10.0.0.5:8786; not {address!r}"
        )
    try:
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except Exception as error:  # a wrong scheme, port or certificate each fails in its own way
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"cannot reach a Dask scheduler at {address!r} ({reason}); start one, or use --cluster local"
        ) from None


def _require_fit_workers(client: Any) -> None:
    def version() -> str | None:
        """Sent whole, since a worker may lack this module."""
        try:
            return import_module("fivefold").__version__
        except ImportError:
            return None

    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
    except TimeoutError:
        raise InputError(
            f"the cluster has no workers; start some with: dask worker {client.scheduler.address}"
        ) from None
    for address, found in client.run(version, on_error="return").items():
        if found != fivefold.__version__ and not isinstance(found, OSError):  # one that has just gone does no harm
            has = f"fivefold {found}" if isinstance(found, str) else "no fivefold that it can run"
            raise InputError(f"worker {address} has {has}, and this is {fivefold.__version__}; install the same on all")


def wait_for(client: Any, futures: list[Any], goes_on: Callable[[], bool] = lambda: True) -> bool:
    """Whether they ended before `goes_on` said no. Dask runs a lost task again, while it has workers."""
    seen = deadline.now()
    while goes_on():
        with suppress(TimeoutError):
            for future in futures:
                if not future.done():
                    future.exception(POLL_SECONDS)
            return True
        raise_any_failure(futures)
        seen = deadline.now() if client.nthreads() else seen
        if deadline.now() - seen > _SECONDS_WITHOUT_WORKERS:
            raise InputError(
                f"the cluster has had no workers for {_SECONDS_WITHOUT_WORKERS} seconds; start some, and try again"
            )
    return False


def raise_any_failure(futures: list[Any]) -> None:
    for future in futures:
        if future.status == "error":
            result_of(future)


def result_of(future: Any) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker:
        raise InputError(
            "workers died again and again on one part of the work; give them more memory, or use smaller parts"
        ) from None


class Sealed:
    """Dask looks into a task's tuples and lists for other tasks, and may rebuild them. It leaves this alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _on_one_core(item: Any, call: Sealed) -> Any:
    function, *shared = call.value
    with on_cores(1):
        return function(item, *shared)


def submitted(client: Any, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Any]:
    """A task of `function(item, *shared)` for each item, which may be a future. Each takes one thread."""
    call = Sealed((function, *shared))
    return [client.submit(_on_one_core, item, call, pure=False) for item in items]


def gathered(client: Any, futures: list[Any]) -> list[Any]:
    """In order. An error or Ctrl-C cancels the rest."""
    with cancelling(futures):
        wait_for(client, futures)
        raise_any_failure(futures)
        return client.gather(futures)


@contextmanager
def cancelling(futures: list[Any]) -> Iterator[list[Any]]:
    """Those that are in the list at the end; a traceback would otherwise keep them alive."""
    try:
        yield futures
    finally:
        for future in futures:
            future.release()


@contextmanager
def until_cancelled() -> Iterator[threading.Event]:
    """Within a task. Dask cannot stop a thread, so this ends the task's time when nobody wants its result any more."""
    worker, stop, is_over = distributed.get_worker(), threading.Event(), threading.Event()
    key = worker.get_current_task()

    def watch() -> None:
        while not is_over.wait(POLL_SECONDS):
            if getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled":
                stop.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with deadline.until(stop):
            yield stop
    finally:
        is_over.set()


class Shared:
    """A value that is sent to the workers once; and again only if every copy is lost."""

    def __init__(self, client: Any, value: Any) -> None:
        self._client, self._value, self._future, self._lock = client, value, None, threading.Lock()

    @property
    def future(self) -> Any:
        with self._lock:
            if self._future is None or self._future.status != "finished":
                (self._future,) = self._client.scatter(
                    [self._value], broadcast=True, hash=False, timeout=_SECONDS_WITHOUT_WORKERS
                )
            return self._future

    def release(self) -> None:
        if self._future is not None:
            self._future.release()
