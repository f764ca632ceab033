"""Work on each part of a table as a task, with the results coming back in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from fivefold.core.errors import InputError, warn_user, warnings_kept
from fivefold.core.threads import on_cores
from fivefold.distributed.cluster import Sealed, Shared, connected, result_of, wait_for

_ATTEMPTS = 3


def _work(function: Sealed, item: Sealed) -> tuple[Any, list[str]]:
    token = warnings_kept.set(notes := list[str]())
    try:
        with on_cores(1):
            return function.value(item.value), notes
    finally:
        warnings_kept.reset(token)


def map_on(cluster: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
    """`function` is sent once. Only a few results are made ahead, so they need not all fit in memory."""
    with connected(cluster) as client:
        shared, waiting = Shared(client, Sealed(function)), deque(items)
        running, n_slots = deque[tuple[Any, Any]](), 2 * sum(client.nthreads().values())

        def submit(item: Any) -> Any:
            return client.submit(_work, shared.future, Sealed(item), pure=False)

        def outcome(item: Any, future: Any) -> tuple[Any, list[str]]:
            for _ in range(_ATTEMPTS):
                with suppress(CancelledError):  # every copy of the function was lost
                    wait_for(client, [future])
                    return result_of(future)
                future = submit(item)
            raise InputError("the cluster lost one part three times; check its workers")

        try:
            while waiting or running:
                while waiting and len(running) < n_slots:
                    running.append((waiting[0], submit(waiting.popleft())))
                result, notes = outcome(*running[0])
                running.popleft()[1].release()
                for note in notes:
                    warn_user(note)
                yield result
        finally:
            for _, future in running:
                future.release()
            shared.release()
